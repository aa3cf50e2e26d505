/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The names on tmpfs, devtmpfs and ramfs. They disappear with the old kernel, so the
 * restore creates them again.
 */
#ifndef _KSU_KINDS_TMPFS_H
#define _KSU_KINDS_TMPFS_H

#include <ksu/engine/kind.h>

struct dentry;
struct inode;
struct path;
struct vfsmount;

/*
 * Saves a name once, with its inode and the directories that lead to it. The name must
 * not have been deleted, unless it is that of a regular file on tmpfs.
 */
ksu_id_t ksu_tmpfs_name_save(struct ksu_save *s, const struct path *path);
/* Saves every name of the file at @path. */
void ksu_tmpfs_links_save(struct ksu_save *s, const struct path *path);
/* Saves all that is on the file system of @mnt. */
void ksu_tmpfs_save_all(struct ksu_save *s, struct vfsmount *mnt);
/* Saves the subtrees that the caller of enable_save_state() has named. */
void ksu_tmpfs_save_subtrees(struct ksu_save *s);

/*
 * Returns the dentry that has the name @id now, without a reference, or an ERR_PTR().
 * Returns NULL if the name was dropped, as it is when the new boot's user space has put
 * a file of another type there.
 */
struct dentry *ksu_tmpfs_name_get(struct ksu_restore *r, ksu_id_t id);
/*
 * If the name @id is a FIFO, socket or device that the new boot has created, this gives
 * it the old owner, mode, ACLs and, except for a socket, inode number.
 */
int ksu_tmpfs_name_set_attributes(struct ksu_restore *r, ksu_id_t id);

/* The next three functions are what tmpfs_node.c offers tmpfs_name.c. */
ksu_id_t ksu_tmpfs_node_save(struct ksu_save *s, const struct path *path);
/* Creates the inode of @node at @dentry, or links it there. The parent must be locked. */
int ksu_tmpfs_node_make(struct ksu_object *node, struct dentry *dentry);
/* Gives the inode of @dentry the number, owner, mode and ACLs of @node. */
int ksu_tmpfs_node_apply(struct ksu_object *node, struct dentry *dentry, bool is_new);

/* Saves the ACLs of @inode as children of the record @id. */
void ksu_tmpfs_acls_save(struct ksu_save *s, struct inode *inode, ksu_id_t id);
/* Replaces the ACLs of @inode with those that are children of @obj. */
int ksu_tmpfs_acls_restore(const struct ksu_object *obj, struct inode *inode);

#endif /* _KSU_KINDS_TMPFS_H */
