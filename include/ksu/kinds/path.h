/* SPDX-License-Identifier: GPL-2.0 */
/* Paths and mounts, for the kinds that need more than <ksu/kinds/file.h> offers. */
#ifndef _KSU_KINDS_PATH_H
#define _KSU_KINDS_PATH_H

#include <linux/fs.h>
#include <ksu/engine/kind.h>

/* The stash: a directory at the root of a file system, for its deleted files in an update. */
#define KSU_STASH_NAME ".ksu-orphans"

/* Looks up @name from the root of @sb. Returns a dentry with a reference, or an ERR_PTR(). */
struct dentry *ksu_follow_name(struct super_block *sb, const char *name);
/* Returns a path to @inode, which the caller must path_put(). Either member may be NULL. */
struct path ksu_inode_path(struct inode *inode);
/*
 * Works like ksu_path_save(), with any one of the names of @inode. If ksu_is_kernel_node()
 * holds for it, the result is an optional place.
 */
ksu_id_t ksu_inode_save(struct ksu_save *s, struct inode *inode);

/*
 * Saves a place: the dentry of @path, without its mount. Mount points and the roots of
 * bind mounts are places. The restore finds the dentry through @mount, the record of
 * its file system. If the place is @optional, the restore does not fail when it is
 * gone.
 */
ksu_id_t ksu_place_save(struct ksu_save *s, const struct path *path, ksu_id_t mount,
			bool optional);
/* Works like ksu_restore_get(), but returns NULL for an optional place that is gone. */
const struct path *ksu_place_get(struct ksu_restore *r, ksu_id_t id);

/*
 * Takes a reference to @path for the rest of the save. Ids are looked up by address, so
 * a saved object must not be freed. If it returns false, it has blocked the update.
 */
bool ksu_save_path_get(struct ksu_save *s, const struct path *path);

/*
 * Saves the one mount through which the restore finds the file system of @mnt. That is
 * a mount in the initial mount namespace if one shows the whole file system, or else a
 * detached mount. If the file system cannot be mounted again, that blocks the update or
 * fails the restore only if it is @required.
 */
ksu_id_t ksu_filesystem_save(struct ksu_save *s, struct vfsmount *mnt, bool required);
/* Works like ksu_restore_get() for a required mount, and never returns NULL. */
struct vfsmount *ksu_mount_get(struct ksu_restore *r, ksu_id_t id);

/*
 * Returns a mount of @sb with a reference, or NULL. It prefers one in the initial mount
 * namespace, and among those one that shows the whole file system.
 */
struct vfsmount *ksu_mount_of(struct super_block *sb);
/*
 * Returns true unless @mnt is in the initial mount namespace, or @task is kept and @mnt
 * is in its namespace. @task may be NULL.
 */
bool ksu_is_foreign_mount(struct vfsmount *mnt, const struct task_struct *task);
bool ksu_is_mounted(struct vfsmount *mnt);
/* Blocks the update, saying "the <type> mount <path> @why". */
void ksu_refuse_mount(struct ksu_save *s, struct vfsmount *mnt, const char *why);
/*
 * Returns true if the whole system cannot be carried with the file system of @mnt. That is one
 * blocker, however many mounts and files it has.
 */
bool ksu_refuse_filesystem(struct ksu_save *s, struct vfsmount *mnt);

static inline struct ksu_bytes ksu_uuid_of(const struct super_block *sb)
{
	return (struct ksu_bytes){ &sb->s_uuid, UUID_SIZE };
}

static inline bool ksu_has_uuid(const struct super_block *sb, const struct ksu_bytes *uuid)
{
	return uuid->len == UUID_SIZE && !memcmp(&sb->s_uuid, uuid->data, UUID_SIZE);
}

/* Saves the deleted @path as a child of the record @id, its nearest ancestor that exists. */
void ksu_deleted_save(struct ksu_save *s, const struct path *path, ksu_id_t id);
/* Recreates the deleted name @obj in @dir. Returns it with a reference, or an ERR_PTR(). */
struct dentry *ksu_deleted_restore(struct ksu_restore *r, const struct path *dir,
				   const struct ksu_object *obj);

/* Refuses @name in /proc unless the next kernel will have it. */
void ksu_proc_check_name(struct ksu_save *s, const struct path *path, const char *name);
/* Returns whether @inode is in /proc/sys, and belongs to a namespace other than the initial one. */
bool ksu_is_private_sysctl(const struct inode *inode);

/*
 * Creates a directory, FIFO, socket or device with no permissions. The caller must have
 * locked the parent of @dentry.
 */
int ksu_make_node(struct dentry *dentry, umode_t type, dev_t dev);
/* Sets the permissions and the owner. It locks the inode itself. */
int ksu_set_attributes(struct dentry *dentry, umode_t mode, uid_t uid, gid_t gid);

#endif /* _KSU_KINDS_PATH_H */
