/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The names on tmpfs, devtmpfs, ramfs and hugetlbfs. They disappear with the old kernel,
 * so the restore creates them again.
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
 * Returns the entry of @dir after @prev, or the first if @prev is NULL, with a reference.
 * It drops the reference to @prev. It sees only the names that have a dentry.
 */
struct dentry *ksu_next_entry(struct dentry *dir, struct dentry *prev);
/*
 * Returns whether the whole system is saved, and a driver has put @inode in devtmpfs. The
 * restore leaves it to the next kernel to create such a node, which therefore may be gone.
 */
bool ksu_is_kernel_node(const struct ksu_save *s, const struct inode *inode);

/*
 * Returns the dentry that has the name @id now, without a reference, or an ERR_PTR().
 * Returns NULL if the name was dropped, as it is when the new boot's user space has put
 * a file of another type there, or when this kernel lacks the device.
 */
struct dentry *ksu_tmpfs_name_get(struct ksu_restore *r, ksu_id_t id);
/*
 * If the name @id is a FIFO, socket or device that the new boot has created, this gives
 * it the old owner, mode, attributes and, except for a socket, inode number.
 */
int ksu_tmpfs_name_set_attributes(struct ksu_restore *r, ksu_id_t id);

/* The next three functions are what tmpfs_node.c offers tmpfs_name.c. */
ksu_id_t ksu_tmpfs_node_save(struct ksu_save *s, const struct path *path);
/*
 * Creates the inode of @node at @dentry, or links it there. The parent must be locked. For
 * a node that only a driver may create, it returns 0 and leaves @dentry negative.
 */
int ksu_tmpfs_node_make(struct ksu_object *node, struct dentry *dentry);
/* Gives the inode of @dentry the number, owner, mode and extended attributes of @node. */
int ksu_tmpfs_node_apply(struct ksu_object *node, struct dentry *dentry, bool is_new);

/* Saves the ACLs and other extended attributes at @path as children of the record @id. */
void ksu_tmpfs_xattrs_save(struct ksu_save *s, const struct path *path, ksu_id_t id);
/*
 * Sets the attributes that are children of @obj, and removes any other ACL. The owner must have
 * been set already, since changing that removes a file capability.
 */
int ksu_tmpfs_xattrs_restore(const struct ksu_object *obj, struct dentry *dentry);

#endif /* _KSU_KINDS_TMPFS_H */
