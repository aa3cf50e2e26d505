/* SPDX-License-Identifier: GPL-2.0 */
/* What the tail of fs/namespace.c offers the kinds in kernel/ksu/kinds/mount/. */
#ifndef _KSU_KINDS_MOUNT_TAIL_H
#define _KSU_KINDS_MOUNT_TAIL_H

struct dentry;
struct mnt_namespace;
struct mount;
struct path;
struct rw_semaphore;
struct user_namespace;

/* Returns namespace_sem, for readers and for assertions. Writers use the next two functions. */
struct rw_semaphore *ksu_namespace_sem(void);
void ksu_namespace_lock(void);
void ksu_namespace_unlock(void);

/* Returns a new namespace that has no mounts yet, or an ERR_PTR(). */
struct mnt_namespace *ksu_alloc_mnt_ns(struct user_namespace *owner);
/* Does the same for a tree that is attached nowhere. dissolve_on_fput() frees the result. */
struct mnt_namespace *ksu_alloc_anon_mnt_ns(struct user_namespace *owner);

/*
 * Mounts @root on @where in the initial mount namespace, as "mount --bind" does, with
 * propagation. If something is mounted on @where already, it does nothing and returns 0.
 */
int ksu_bind_mount(const struct path *root, const struct path *where, unsigned int mnt_flags);

/* Tells those who poll the mountinfo of @ns that it has changed. */
void ksu_mnt_ns_notify(struct mnt_namespace *ns);

/*
 * Returns the mount that follows @prev in mountinfo, or the first if @prev is NULL, or
 * NULL at the end. The caller must hold namespace_sem.
 */
struct mount *ksu_mnt_ns_next(struct mnt_namespace *ns, struct mount *prev);
/* Does the same for the mounts of the tree below @top, parents first. @prev must not be NULL. */
struct mount *ksu_next_below(struct mount *prev, struct mount *top);

/* For the remaining functions, the caller must hold namespace_sem for writing. */

/* Returns a private bind mount of @root that is attached nowhere, or an ERR_PTR(). */
struct mount *ksu_clone_mount(const struct path *root, unsigned int mnt_flags);
/* Makes @root the first mount of the new @ns, which takes over the caller's reference. */
void ksu_mnt_ns_add_root(struct mnt_namespace *ns, struct mount *root);
/*
 * Detaches all mounts of @ns but its root, without propagation. They stay connected to each
 * other, for the tasks that still use them.
 */
void ksu_mnt_ns_clear(struct mnt_namespace *ns);
/*
 * Attaches @mnt to @dentry in @parent, without propagation and whatever fs.mount-max says.
 * The namespace takes a reference of its own. The caller must also have locked the inode
 * of @dentry.
 */
int ksu_attach_mount(struct mount *mnt, struct mount *parent, struct dentry *dentry);
/* Unmounts @mnt and all that is mounted on it, without propagation. */
void ksu_detach_mount(struct mount *mnt);
/* Makes @mnt show @root, which must be a file on the same file system, as its old root is. */
void ksu_mount_set_root(struct mount *mnt, struct dentry *root);
/* Moves @mnt to the end of mountinfo, unless the kernel lists mounts in order of allocation. */
void ksu_mnt_ns_move_last(struct mount *mnt);
/* Gives @mnt the id of a new peer group, unless it is in one already. */
int ksu_invent_group_id(struct mount *mnt);

#endif /* _KSU_KINDS_MOUNT_TAIL_H */
