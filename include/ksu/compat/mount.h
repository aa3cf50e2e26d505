/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How a mount namespace lists its mounts. This uses statics of fs/namespace.c, so only
 * its tail can include it. The caller must hold namespace_sem.
 */
#ifndef _KSU_COMPAT_MOUNT_H
#define _KSU_COMPAT_MOUNT_H

#include <ksu/compat/core.h>

/* Older kernels have no tree in which a namespace can be found by its id. */
#ifndef CONFIG_KSU_HAS_MNT_NS_TREE
static inline void mnt_ns_tree_add(struct mnt_namespace *ns)
{
}
#endif

/* Older kernels keep the mounts of a namespace on a list, and not in a tree. */
#ifdef CONFIG_KSU_HAS_MOUNT_RBTREE

/* Returns the mount after @prev in mountinfo, or the first if @prev is NULL. */
static inline struct mount *ksu_next_listed(struct mnt_namespace *ns, struct mount *prev)
{
	return node_to_mount(prev ? rb_next(&prev->mnt_node) : rb_first(&ns->mounts));
}

/* The tree is sorted by mount id, so mounts are listed in the order of their allocation. */
static inline void ksu_list_last(struct mount *mnt)
{
}

static inline void ksu_mnt_ns_set_root(struct mnt_namespace *ns, struct mount *root)
{
	ns->root = root;
	ns->nr_mounts = 1;
	mnt_add_to_ns(ns, root);
}

#else

static inline struct mount *ksu_next_listed(struct mnt_namespace *ns, struct mount *prev)
{
	return mnt_list_next(ns, prev ? &prev->mnt_list : &ns->list);
}

static inline void ksu_list_last(struct mount *mnt)
{
	lock_ns_list(mnt->mnt_ns);
	list_move_tail(&mnt->mnt_list, &mnt->mnt_ns->list);
	unlock_ns_list(mnt->mnt_ns);
}

static inline void ksu_mnt_ns_set_root(struct mnt_namespace *ns, struct mount *root)
{
	ns->root = root;
	ns->mounts = 1;
	root->mnt_ns = ns;
	list_add(&root->mnt_list, &ns->list);
}

#endif /* CONFIG_KSU_HAS_MOUNT_RBTREE */

#endif /* _KSU_COMPAT_MOUNT_H */
