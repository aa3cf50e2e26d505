/* SPDX-License-Identifier: GPL-2.0 */
/* The ids of kernfs nodes, which are their inode numbers. See fs/kernfs/ksu_tail_dir.c. */
#ifndef _KSU_KINDS_KERNFS_TAIL_H
#define _KSU_KINDS_KERNFS_TAIL_H

#include <linux/types.h>

struct kernfs_node;
struct kernfs_root;

/* Returns the id that was given out last. */
u64 ksu_kernfs_last_id(struct kernfs_root *root);
/* Makes the next id follow @last, unless it is past that already. */
void ksu_kernfs_skip_ids(struct kernfs_root *root, u64 last);

/*
 * Keeps @id from new nodes. A file that has it already gets another, so the hierarchy must
 * not have been mounted yet.
 */
int ksu_kernfs_reserve_id(struct kernfs_root *root, u64 id);
/* Ends the reservation of @id, unless a node has it by now. */
void ksu_kernfs_release_id(struct kernfs_root *root, u64 id);
/* Gives the reserved @id to @kn, which must not have been looked up yet. */
int ksu_kernfs_set_id(struct kernfs_node *kn, u64 id);

#endif /* _KSU_KINDS_KERNFS_TAIL_H */
