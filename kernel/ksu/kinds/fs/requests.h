/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_FS_REQUESTS_H
#define _KSU_FS_REQUESTS_H

#include <ksu/engine/save.h>

struct ksu_tree;

/*
 * What enable_save_state() is given besides pids. Each entry that is proposed
 * counts until the call settles them all. Those that it does not @accept are
 * dropped, as are all others once their mark, or the last, has gone.
 */
int ksu_disconnect_propose(const void __user *from, size_t size);
int ksu_tie_propose(const void __user *from, size_t size);
int ksu_subtree_propose(const void __user *from, size_t size);

void ksu_disconnects_settle(bool accept);
void ksu_ties_settle(bool accept, bool marked);
void ksu_subtrees_settle(bool accept, bool marked);

void ksu_disconnects_apply(struct ksu_save *s, const struct ksu_tree *tree);
void ksu_ties_save(struct ksu_save *s);

struct file *ksu_get_file_of(struct task_struct *process, int fd);

#endif /* _KSU_FS_REQUESTS_H */
