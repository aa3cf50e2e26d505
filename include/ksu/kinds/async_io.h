/* SPDX-License-Identifier: GPL-2.0 */
/* Waiting for asynchronous I/O, which must have completed before a task can be saved. */
#ifndef _KSU_KINDS_ASYNC_IO_H
#define _KSU_KINDS_ASYNC_IO_H

#include <linux/sched.h>

struct ksu_save;

/*
 * Returns whether @task is a worker thread of io_uring. Such a thread is neither
 * parked nor saved. A signal would make its request fail, and an idle worker has no
 * state to save.
 */
static inline bool ksu_task_is_io_worker(const struct task_struct *task)
{
	return task->flags & PF_IO_WORKER;
}

/*
 * Waits until the current task's requests have completed, or @wanted() returns false,
 * or KSU_ASYNC_IO_TIMEOUT has passed.
 */
void ksu_wait_for_async_io(bool (*wanted)(void));

/*
 * These exist only if the kernel has the feature, so the caller must test
 * IS_ENABLED(). The two named _may_complete return true if the current task has requests
 * in flight that may yet complete if it waits.
 */
bool ksu_aio_may_complete(void);
bool ksu_io_uring_may_complete(void);
/* Returns whether @task has requests in flight. It must be parked, or be the current task. */
bool ksu_io_uring_in_flight(struct task_struct *task);
/* Blocks the update if @mm has requests in flight. */
void ksu_aio_check(struct ksu_save *s, struct mm_struct *mm);

#endif /* _KSU_KINDS_ASYNC_IO_H */
