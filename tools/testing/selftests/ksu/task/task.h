/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KSU_SELFTESTS_TASK_H
#define KSU_SELFTESTS_TASK_H

#include "harness.h"

/* Field numbers as in proc_pid_stat(5). */
enum stat_field {
	STAT_PPID	= 4,
	STAT_STARTTIME	= 22,
};

long long stat_field(pid_t tid, enum stat_field field);
char *status_field(pid_t tid, const char *key);

/*
 * A member is a thread or process of the case that has set itself up and calls
 * member_hold(), which returns after the update. update_with() waits for
 * members 0 to @nr_members - 1, updates and lets them go on.
 */
void member_hold(int member);
void update_with(int nr_members);

#endif /* KSU_SELFTESTS_TASK_H */
