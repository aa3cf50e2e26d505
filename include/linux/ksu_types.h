/* SPDX-License-Identifier: GPL-2.0 */
/* Kernel Seamless Update: the types that struct task_struct embeds. */
#ifndef _LINUX_KSU_TYPES_H
#define _LINUX_KSU_TYPES_H

#include <linux/types.h>

struct ksu_restore;

/**
 * struct ksu_resume_state - how an interrupted system call goes on after a pause
 * @deadline: When the call in progress times out, in CLOCK_MONOTONIC.
 * @flags: KSU_RESUME_* bits.
 */
struct ksu_resume_state {
	s64 deadline;
	unsigned long flags;
};

/**
 * struct ksu_task_state - KSU's part of struct task_struct
 * @marks: KSU_MARK_* bits, under tasklist_lock. Children inherit them.
 * @park: An enum ksu_park_state.
 * @updates: How many updates the process has come through.
 * @resume: Touched only by the task itself, or while it is parked.
 * @restore: The restore that the task is working for, or NULL. Only the task
 *	itself uses this.
 */
struct ksu_task_state {
	u8 marks;
	u8 park;
	u32 updates;
	struct ksu_resume_state resume;
	struct ksu_restore *restore;
};

#endif /* _LINUX_KSU_TYPES_H */
