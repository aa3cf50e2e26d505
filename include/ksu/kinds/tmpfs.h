/* SPDX-License-Identifier: GPL-2.0 */
/* The names on tmpfs, devtmpfs and ramfs, which go with the old kernel and are made again. */
#ifndef _KSU_KINDS_TMPFS_H
#define _KSU_KINDS_TMPFS_H

#include <ksu/engine/kind.h>

struct dentry;
struct inode;
struct path;
struct vfsmount;

/*
 * Saves a name once, with what it names and the directories that lead to it.
 * Only a regular file on tmpfs may have been deleted.
 */
ksu_id_t ksu_tmpfs_name_save(struct ksu_save *s, const struct path *path);
/* Saves every name of the file at @path. */
void ksu_tmpfs_links_save(struct ksu_save *s, const struct path *path);
/* Saves all that is on the file system of @mnt. */
void ksu_tmpfs_save_all(struct ksu_save *s, struct vfsmount *mnt);
/* Saves the subtrees that the caller has named. */
void ksu_tmpfs_save_subtrees(struct ksu_save *s);

/*
 * What has that name now, without a reference; NULL if the boot has put
 * something of another type in its way; or an ERR_PTR().
 */
struct dentry *ksu_tmpfs_name_get(struct ksu_restore *r, ksu_id_t id);
/* Gives a FIFO, socket or device that the boot has made its old owner and mode. */
int ksu_tmpfs_name_set_attributes(struct ksu_restore *r, ksu_id_t id);

/* Between tmpfs_name.c and tmpfs_node.c. The directory of @dentry is locked for _make(). */
ksu_id_t ksu_tmpfs_node_save(struct ksu_save *s, const struct path *path);
int ksu_tmpfs_node_make(struct ksu_object *node, struct dentry *dentry);
int ksu_tmpfs_node_apply(struct ksu_object *node, struct dentry *dentry, bool is_new);

/* Saves the ACLs of @inode as children of @id, and makes those of @obj the only ones it has. */
void ksu_tmpfs_acls_save(struct ksu_save *s, struct inode *inode, ksu_id_t id);
int ksu_tmpfs_acls_restore(const struct ksu_object *obj, struct inode *inode);

#endif /* _KSU_KINDS_TMPFS_H */
