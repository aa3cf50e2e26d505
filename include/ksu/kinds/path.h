/* SPDX-License-Identifier: GPL-2.0 */
/* More about paths than most kinds need. See ksu/kinds/file.h first. */
#ifndef _KSU_KINDS_PATH_H
#define _KSU_KINDS_PATH_H

#include <linux/fs.h>
#include <ksu/engine/kind.h>

/* The directory at the root of a file system that holds its deleted files meanwhile. */
#define KSU_STASH_NAME ".ksu-orphans"

/* Any name of @inode, for path_put(). Either half may be NULL. */
struct path ksu_inode_path(struct inode *inode);
/* As ksu_path_save(), under any name of @inode. */
ksu_id_t ksu_inode_save(struct ksu_save *s, struct inode *inode);

/*
 * Saves where something is mounted, or what: the dentry of @path, to be found
 * through the record @mount of its file system.
 */
ksu_id_t ksu_place_save(struct ksu_save *s, const struct path *path, ksu_id_t mount,
			bool optional);
/* As ksu_restore_get(), but NULL if the place is optional and is not there. */
const struct path *ksu_place_get(struct ksu_restore *r, ksu_id_t id);

/* Holds @path until the walk ends, since ids go by address. False if it cannot. */
bool ksu_save_path_get(struct ksu_save *s, const struct path *path);

/*
 * Saves the one mount through which the file system of @mnt is found again: the
 * host's if there is one, or else a mount that is attached nowhere. Only if it
 * is @needed does it block the update, or fail the restore, when that cannot be
 * done.
 */
ksu_id_t ksu_filesystem_save(struct ksu_save *s, struct vfsmount *mnt, bool required);
/* As ksu_restore_get() for a mount that is needed: never NULL. */
struct vfsmount *ksu_mount_get(struct ksu_restore *r, ksu_id_t id);

/* A mount of @sb, with a reference, or NULL. At best the host's, and of all of it. */
struct vfsmount *ksu_mount_of(struct super_block *sb);
/* Whether @mnt is neither the host's nor in the namespace of @task, if that is kept. */
bool ksu_is_foreign_mount(struct vfsmount *mnt, const struct task_struct *task);
bool ksu_is_mounted(struct vfsmount *mnt);
void ksu_refuse_mount(struct ksu_save *s, struct vfsmount *mnt, const char *why);

static inline struct ksu_bytes ksu_uuid_of(const struct super_block *sb)
{
	return (struct ksu_bytes){ &sb->s_uuid, UUID_SIZE };
}

static inline bool ksu_has_uuid(const struct super_block *sb, const struct ksu_bytes *uuid)
{
	return uuid->len == UUID_SIZE && !memcmp(&sb->s_uuid, uuid->data, UUID_SIZE);
}

/* Adds to the record @id, of a directory, the way on to the deleted @path. */
void ksu_deleted_save(struct ksu_save *s, const struct path *path, ksu_id_t id);
struct dentry *ksu_deleted_restore(struct ksu_restore *r, const struct path *dir,
				   const struct ksu_object *obj);

/* Refuses @name in /proc unless the next kernel will have it. */
void ksu_proc_check_name(struct ksu_save *s, const struct path *path, const char *name);

/* Makes anything that has no content, with no permissions. Its directory is locked. */
int ksu_make_node(struct dentry *dentry, umode_t type, dev_t dev);
int ksu_set_attributes(struct dentry *dentry, umode_t mode, uid_t uid, gid_t gid);

#endif /* _KSU_KINDS_PATH_H */
