// SPDX-License-Identifier: GPL-2.0
/*
 * Puts a deleted name back in its directory, if that has been deleted too.
 *
 * Nothing can be created in a deleted directory, so the restore first makes such a name in
 * one that exists. A watch could tell that: the wrong directory would report the writes to
 * the file, and the right one would end while the file is still open.
 */

#include <linux/namei.h>
#include <ksu/engine/restore.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/overlay.h>
#include <ksu/kinds/path.h>
#include <ksu/schema/notify.h>

#include "internal.h"

static bool has_marks(const struct dentry *dentry)
{
#ifdef CONFIG_FSNOTIFY
	return rcu_access_pointer(d_inode(dentry)->i_fsnotify_marks);
#else
	return false;
#endif
}

/* Returns whether an unhashed name on @sb has been deleted, and comes back as such. */
bool ksu_keeps_deleted_names(struct ksu_save *s, struct super_block *sb)
{
	enum ksu_storage storage = ksu_storage_of(sb);

	return storage == KSU_STORAGE_DISK || storage == KSU_STORAGE_MEMORY ||
	       ksu_carries_overlay(s, sb);
}

/* The parent of a deleted name is stable, since such a name cannot be renamed. */
bool ksu_needs_deleted_dir(struct ksu_save *s, const struct dentry *dentry)
{
	enum ksu_storage storage = ksu_storage_of(dentry->d_sb);

	if (!d_unlinked(dentry) || !d_unlinked(dentry->d_parent) ||
	    !ksu_keeps_deleted_names(s, dentry->d_sb))
		return false;
	/* There a deleted directory has one dentry, however many names lead through it. */
	if (ksu_is_overlay(dentry->d_sb))
		return true;
	/* That is where tmpfs_name.c makes such names. */
	if (storage == KSU_STORAGE_MEMORY && has_marks(dentry->d_sb->s_root))
		return true;
	do {
		dentry = dentry->d_parent;
	} while (d_unlinked(dentry) && !has_marks(dentry));
	return has_marks(dentry);
}

static int move_deleted(struct dentry *dentry, struct dentry *dir)
{
	struct dentry *target;

	guard(mutex)(&dir->d_sb->s_vfs_rename_mutex);
	if (dentry->d_sb != dir->d_sb || !d_unlinked(dentry) || !d_unlinked(dir) ||
	    !d_is_dir(dir) || is_subdir(dir, dentry))
		return -EINVAL;
	target = d_alloc(dir, &dentry->d_name);
	if (!target)
		return -ENOMEM;
	d_move(dentry, target);
	d_drop(dentry);
	dput(target);
	return 0;
}

/* Either path may be an optional one that is gone. */
static int deleted_dir_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct path *dir = ksu_place_get(r, ksu_rec(obj, deleted_dir)->dir);
	const struct path *path = ksu_place_get(r, obj->parent->id);

	return dir && path ? move_deleted(path->dentry, dir->dentry) : 0;
}

static const struct ksu_kind deleted_dir_kind = {
	.link = deleted_dir_link,
};

ksu_register_kind(deleted_dir, deleted_dir_kind);
