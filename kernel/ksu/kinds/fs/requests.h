/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The disconnects, ties and subtrees that the admin passes to enable_save_state(). The
 * caller of all but ksu_get_file_of() must hold ksu_lock.
 */
#ifndef _KSU_FS_REQUESTS_H
#define _KSU_FS_REQUESTS_H

#include <ksu/engine/save.h>

struct ksu_tree;

/*
 * These copy one request from user space and look it up. They return 0 or an errno. The
 * process that a disconnect names must already be marked. A proposed request counts at
 * once, and the system call must settle it before it returns, even after an error.
 */
int ksu_disconnect_propose(const void __user *from, size_t size);
int ksu_tie_propose(const void __user *from, size_t size);
int ksu_subtree_propose(const void __user *from, size_t size);

/*
 * These keep the proposed requests if @accept is true, and otherwise drop them. They
 * also drop the disconnects whose process is no longer marked, and all ties and
 * subtrees if no process is @marked.
 */
void ksu_disconnects_settle(bool accept);
void ksu_ties_settle(bool accept, bool marked);
void ksu_subtrees_settle(bool accept, bool marked);

/* Finds the sockets and pipes that the disconnects cover. The kept tasks must be parked. */
void ksu_disconnects_apply(struct ksu_save *s, const struct ksu_tree *tree);
/*
 * Queues the files of the ties to be saved. Call it after the kept tasks have been
 * saved, so that a blocker names one of those tasks if it can.
 */
void ksu_ties_save(struct ksu_save *s);

/*
 * Returns the file at the descriptor @fd of @process, with a reference, or NULL. The
 * caller must hold the RCU read lock.
 */
struct file *ksu_get_file_of(struct task_struct *process, int fd);

#endif /* _KSU_FS_REQUESTS_H */
