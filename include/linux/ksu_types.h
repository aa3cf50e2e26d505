/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _LINUX_KSU_TYPES_H
#define _LINUX_KSU_TYPES_H

#include <linux/types.h>

/**
 * struct ksu_resume_state - how a system call goes on after a pause
 * @deadline: When the call in progress times out, in CLOCK_MONOTONIC.
 * @flags: Private to kernel/ksu/resume/.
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
 */
struct ksu_task_state {
	u8 marks;
	u8 park;
	u32 updates;
	struct ksu_resume_state resume;
};

#endif /* _LINUX_KSU_TYPES_H */
