/* SPDX-License-Identifier: GPL-2.0 */
/* Stops the kept tasks for a save, and lets them go on. */
#ifndef _KSU_PARK_H
#define _KSU_PARK_H

#include <linux/types.h>

struct ksu_save;
struct task_struct;

int ksu_park_all(struct ksu_save *s);
bool ksu_process_is_parked(struct task_struct *process);
void ksu_unpark_all(void);

#endif /* _KSU_PARK_H */
