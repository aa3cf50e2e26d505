/* SPDX-License-Identifier: GPL-2.0 */
/* Asynchronous I/O, which must have ended before a task can be saved. */
#ifndef _KSU_KINDS_DRAIN_H
#define _KSU_KINDS_DRAIN_H

#include <linux/sched.h>

struct ksu_save;

/*
 * A thread that io_uring has started. It is neither parked nor saved: a signal
 * would fail its request, and without one it has no state.
 */
static inline bool ksu_task_is_io_worker(const struct task_struct *task)
{
	return task->flags & PF_IO_WORKER;
}

/* Waits a limited time for the current task's requests, for as long as @wanted(). */
void ksu_drain(bool (*wanted)(void));

/*
 * These exist only if the kernel has the feature: test IS_ENABLED() first.
 * Those named _draining say whether waiting may yet end the current task's requests.
 */
bool ksu_aio_draining(void);
bool ksu_io_uring_draining(void);
/* Of a task that is held, or the current one. */
bool ksu_io_uring_in_flight(struct task_struct *task);
/* Blocks the update if @mm has requests in flight. */
void ksu_aio_check(struct ksu_save *s, struct mm_struct *mm);

#endif /* _KSU_KINDS_DRAIN_H */
