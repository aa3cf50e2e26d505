/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Mounts, paths and files on overlayfs. It counts as KSU_STORAGE_OTHER, but is carried with the
 * whole system, because nothing can then change its layers before the restore.
 */
#ifndef _KSU_KINDS_OVERLAY_H
#define _KSU_KINDS_OVERLAY_H

#include <linux/fs.h>
#include <linux/magic.h>
#include <ksu/engine/kind.h>

static inline bool ksu_is_overlay(const struct super_block *sb)
{
	return sb->s_magic == OVERLAYFS_SUPER_MAGIC;
}

/* Returns whether @sb is an overlay, and this save can carry it. */
bool ksu_carries_overlay(struct ksu_save *s, struct super_block *sb);
/* Returns why the overlay @sb cannot be carried with the whole system, or NULL. */
const char *ksu_overlay_blocker(struct ksu_save *s, struct super_block *sb);
/* Saves the overlay of @mnt as children of the mount record @id. */
void ksu_overlay_save(struct ksu_save *s, struct vfsmount *mnt, ksu_id_t id);
/* Returns a detached mount for the overlay record @obj, or an ERR_PTR(). */
struct vfsmount *ksu_overlay_mount(struct ksu_restore *r, const struct ksu_object *obj);

/* Returns the topmost file in a layer that @dentry stands for. It takes no reference. */
struct dentry *ksu_overlay_real(struct dentry *dentry);
/* Returns a dentry for @inode, which has outlived all of its own, with a reference; or NULL. */
struct dentry *ksu_overlay_find_name(struct inode *inode);
/* Completes the record @id, which is that of @path or of its nearest ancestor that exists. */
void ksu_overlay_name_save(struct ksu_save *s, const struct path *path, ksu_id_t id);
/* Returns what the overlay_name record @obj makes of @found with a reference, or an ERR_PTR(). */
struct dentry *ksu_overlay_name_restore(struct ksu_restore *r, struct dentry *found,
					const struct ksu_object *obj);

/* Returns the path by which programs know @file. For a backing file, that is on its overlay. */
const struct path *ksu_user_path(const struct file *file);
/* If @file is a backing file, this says so in a child of the named_file record @id. */
void ksu_overlay_backing_save(struct ksu_save *s, struct file *file, ksu_id_t id);
/* Opens the backing file for @path that the overlay_backing record @obj describes. */
struct file *ksu_overlay_backing_open(const struct ksu_object *obj, const struct path *path,
				      unsigned int flags, const struct cred *cred);
/* Saves what an overlay keeps for @file, if anything, as children of the file record @id. */
void ksu_overlay_save_file(struct ksu_save *s, struct file *file, ksu_id_t id);

#endif /* _KSU_KINDS_OVERLAY_H */
