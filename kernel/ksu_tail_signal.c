// SPDX-License-Identifier: GPL-2.0
/*
 * Lets KSU fill and flush signal queues. This needs the static functions
 * __sigqueue_alloc() and flush_sigqueue_mask().
 */

#include <ksu/kinds/task_tails.h>

/* Returns a queue entry, or NULL. It is charged to @task's user, even past RLIMIT_SIGPENDING. */
struct sigqueue *ksu_sigqueue_alloc(int sig, struct task_struct *task)
{
	return __sigqueue_alloc(sig, task, GFP_KERNEL, true, 0);
}

/* Discards the signals in @mask that are pending for @task's process as a whole. */
void ksu_flush_shared_signals(struct task_struct *task, sigset_t *mask)
{
	lockdep_assert_held(&unrcu_pointer(task->sighand)->siglock);

	flush_sigqueue_mask(mask, &task->signal->shared_pending);
}
