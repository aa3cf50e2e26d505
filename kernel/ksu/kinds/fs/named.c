// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the open files that can simply be opened again by their path:
 * regular files on disks and overlays, directories, stateless devices, and all O_PATH files.
 */

#include <linux/file.h>
#include <linux/fs.h>
#include <linux/major.h>
#include <linux/pagemap.h>
#include <ksu/compat/fs.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/overlay.h>
#include <ksu/kinds/shmem.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/overlay.h>

#include "code.h"

/* These are null, zero, full, random and urandom, which keep no state for an open file. */
static bool is_plain_device(const struct inode *inode)
{
	const unsigned long minors = BIT(3) | BIT(5) | BIT(7) | BIT(8) | BIT(9);

	return S_ISCHR(inode->i_mode) && imajor(inode) == MEM_MAJOR &&
	       iminor(inode) < BITS_PER_LONG && minors & BIT(iminor(inode));
}

static bool can_reopen(const struct inode *inode)
{
	enum ksu_storage storage = ksu_storage_of(inode->i_sb);

	if (S_ISREG(inode->i_mode))
		return storage == KSU_STORAGE_DISK || ksu_is_overlay(inode->i_sb);
	if (S_ISDIR(inode->i_mode))
		return storage != KSU_STORAGE_OTHER || ksu_is_overlay(inode->i_sb);
	return is_plain_device(inode);
}

static bool named_owns_file(struct file *file)
{
	return can_reopen(file_inode(file));
}

/* The next fsync() has to report a writeback error, but the new kernel would not know of it. */
static void check_write_errors(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct file *file = live;

	if (filemap_check_wb_err(file->f_mapping, file->f_wb_err))
		ksu_refuse_path(s, "file", ksu_user_path(file), "has an unreported write error");
}

/* A listing in memory has "." and ".." first, and its position is this one after them. */
#define AFTER_DOTS	2
/* Where a directory without a cursor has been read to its end. */
#define END_OF_LISTING	S32_MAX

static bool is_listing_in_memory(const struct file *file)
{
	return S_ISDIR(file_inode(file)->i_mode) && file->f_pos &&
	       ksu_storage_of(file_inode(file)->i_sb) == KSU_STORAGE_MEMORY;
}

static bool has_cursor(const struct file *file)
{
	return file->f_op->open == dcache_dir_open;
}

/* A cursor is among the entries only in the middle of a listing, so a new one is at the end. */
static bool is_between_entries(struct file *file)
{
	struct dentry *dir = file->f_path.dentry, *entry;

	if (file->f_pos <= AFTER_DOTS)
		return false;
	if (!has_cursor(file))
		return file->f_pos < END_OF_LISTING;

	spin_lock(&dir->d_lock);
	entry = d_first_child(dir);
	while (entry && entry != file->private_data)
		entry = d_next_sibling(entry);
	spin_unlock(&dir->d_lock);
	return entry;
}

static ksu_id_t named_save_file(struct ksu_save *s, struct file *file)
{
	struct ksu_named_file_rec rec = { .path = ksu_path_save(s, ksu_user_path(file)) };
	struct inode *inode = file_inode(file);
	ksu_id_t id;

	/* A regular file on tmpfs gets here only if it was opened with O_PATH. */
	if (ksu_is_shmem(inode))
		ksu_shmem_save(s, file);

	/* agetty reads its directory of credentials to the end, and never closes it. */
	if (is_listing_in_memory(file) && (!s->whole_system || is_between_entries(file))) {
		ksu_refuse_as_passing(s);
		ksu_refuse_path(s, "directory", &file->f_path, "is on tmpfs and is being read");
	}

	/*
	 * Only dnotify signals the owner of a directory, and the owner is its only
	 * visible trace.
	 */
	if (S_ISDIR(inode->i_mode) && f_getown(file))
		ksu_refuse_path(s, "F_NOTIFY on", &file->f_path, "cannot be carried");

	if (S_ISREG(inode->i_mode) && file->f_mode & FMODE_WRITE)
		ksu_save_on_seal(s, check_write_errors, file, 0);

	ksu_code_save(s, file, &rec);
	id = ksu_emit(s, named_file, 0, 0, &rec);
	ksu_overlay_backing_save(s, file, id);
	return id;
}

/* Returns @file, unless it is code that has changed or cannot be read. Then it closes @file. */
static struct file *verified(struct ksu_restore *r, struct file *file,
			     const struct ksu_named_file_rec *rec)
{
	int err = ksu_code_verify(file, rec);

	if (!err)
		return file;
	if (err == -ESTALE)
		ksu_restore_fail(r, err, "%pD4 has changed", file);
	fput(file);
	return ERR_PTR(err);
}

static struct file *named_open_file(struct ksu_restore *r, struct ksu_object *obj,
				    unsigned int flags, const struct cred *cred)
{
	const struct ksu_named_file_rec *rec = ksu_rec(obj, named_file);
	const struct ksu_object *backing = ksu_first_child(obj, overlay_backing);
	const struct path *path = ksu_restore_get(r, rec->path);
	struct inode *inode;
	struct file *file;

	if (IS_ERR(path))
		return ERR_CAST(path);
	inode = d_inode(path->dentry);
	if (!(flags & O_PATH) && !can_reopen(inode))
		file = ERR_PTR(-ENXIO);
	else if (S_ISDIR(inode->i_mode) && flags & O_ACCMODE)
		file = ERR_PTR(-EISDIR);
	else if (backing)
		file = ksu_overlay_backing_open(backing, path, flags, cred);
	else
		file = dentry_open(path, flags, cred);
	if (!IS_ERR(file) && S_ISDIR(inode->i_mode) && !obj->live)
		obj->live = get_file(file);
	if (!IS_ERR(file))
		return verified(r, file, rec);
	ksu_restore_fail(r, PTR_ERR(file), "cannot open %pd4: %pe", path->dentry, file);
	return file;
}

/* The old kernel may have had a cursor, with which any position can be the end. */
static void named_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	struct file *dir = obj->live;

	if (dir && is_listing_in_memory(dir) && dir->f_pos > AFTER_DOTS && !has_cursor(dir))
		dir->f_pos = END_OF_LISTING;
}

static void named_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		fput(obj->live);
}

static const struct ksu_kind named_kind = {
	.stage		= KSU_STAGE_FILES,
	.prepare	= ksu_code_prepare,
	.owns_file	= named_owns_file,
	.save_file	= named_save_file,
	.open_file	= named_open_file,
	.commit		= named_commit,
	.put		= named_put,
};

ksu_register_kind(named_file, named_kind);
