/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_ENGINE_MARK_H
#define _KSU_ENGINE_MARK_H

#include <linux/bits.h>
#include <linux/types.h>

/* The bits of task->ksu.marks. This one keeps the task through the next update. */
#define KSU_MARK_KEEP	BIT(0)
/* This one keeps it only until the present system call returns, as for a dry run. */
#define KSU_MARK_CHECK	BIT(1)

int ksu_mark_trees(const pid_t *pids, size_t nr_pids, u8 mark, bool set);
int ksu_mark_system(u8 mark);
void ksu_unmark_all(u8 mark);
bool ksu_anything_marked(void);
bool ksu_init_is_kept(void);

#endif /* _KSU_ENGINE_MARK_H */
