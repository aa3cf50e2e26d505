// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the backing files of an overlay.
 *
 * For each regular file that is opened on it, an overlay opens the file in a layer. A mapping
 * holds that backing file alone, and both stay with the lower file when it is copied up. So a
 * backing file has a file record of its own, and named.c checks its code and its write errors
 * as for any file on a disk.
 */

#include "internal.h"

const struct path *ksu_user_path(const struct file *file)
{
	const struct path *path = file_user_path(file);

	return ksu_is_overlay(path->dentry->d_sb) ? path : &file->f_path;
}

static bool is_backing(const struct file *file)
{
	struct dentry *dentry = ksu_user_path(file)->dentry;

	return ksu_is_overlay(dentry->d_sb) && d_inode(dentry) != file_inode(file);
}

void ksu_overlay_backing_save(struct ksu_save *s, struct file *file, ksu_id_t id)
{
	struct ksu_overlay_backing_rec rec;
	struct dentry *upper;

	if (!is_backing(file))
		return;
	upper = upper_of(d_inode(ksu_user_path(file)->dentry));
	rec.is_lower = !upper || d_inode(upper) != file_inode(file);
	ksu_emit(s, overlay_backing, 0, id, &rec);
}

/* This does not open the file on the overlay, which may be running as a program by now. */
struct file *ksu_overlay_backing_open(const struct ksu_object *obj, const struct path *path,
				      unsigned int flags, const struct cred *cred)
{
	struct dentry *dentry = path->dentry;
	struct path real = {};

	if (!ksu_is_overlay(dentry->d_sb) || !d_is_reg(dentry) || flags & O_PATH)
		return ERR_PTR(-EINVAL);
	if (!ksu_rec(obj, overlay_backing)->is_lower)
		real = upper_path(d_inode(dentry));
	else if (ksu_ovl_nr_lower(dentry) && !(OPEN_FMODE(flags) & FMODE_WRITE))
		real = lower_path(&ksu_ovl_lower_stack(dentry)[ksu_ovl_nr_lower(dentry) - 1]);
	if (!real.dentry)
		return ERR_PTR(-ESTALE);
	return overlay_driver()->open_backing(path, &real, flags, cred);
}

/* The record is plain data. The kind only tells the old kernel that this one acts on it. */
static const struct ksu_kind backing_kind = {};

ksu_register_kind(overlay_backing, backing_kind);

void ksu_overlay_save_file(struct ksu_save *s, struct file *file, ksu_id_t id)
{
	struct ksu_overlay_file_rec rec;

	if (!ksu_carries_overlay(s, file_inode(file)->i_sb))
		return;
	if (is_overlay_file(file, S_IFDIR)) {
		ksu_overlay_listing_save(s, file, id);
	} else if (is_overlay_file(file, S_IFREG)) {
		rec.backing = ksu_file_save(s, file->private_data);
		ksu_emit(s, overlay_file, 0, id, &rec);
	}
}

/* Replaces the backing file that the overlay has opened. No watch exists yet to see it close. */
static void *file_create(struct ksu_restore *r, struct ksu_object *obj)
{
	struct file *backing = ksu_restore_get(r, ksu_rec(obj, overlay_file)->backing);
	struct file *file = ksu_restore_get(r, obj->parent->id);

	if (IS_ERR(file) || IS_ERR(backing))
		return IS_ERR(file) ? file : backing;
	if (!is_overlay_file(file, S_IFREG) || !is_backing(backing) ||
	    !path_equal(ksu_user_path(backing), &file->f_path) ||
	    (file->f_flags ^ backing->f_flags) & O_ACCMODE)
		return ERR_PTR(-EINVAL);
	fput(xchg(&file->private_data, get_file(backing)));
	return NULL;
}

static const struct ksu_kind file_kind = {
	.create = file_create,
};

ksu_register_kind(overlay_file, file_kind);
