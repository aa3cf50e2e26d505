/* SPDX-License-Identifier: GPL-2.0 */
/* The hook that keeps other processes from taking the file locks of kept processes. */
#ifndef _LINUX_KSU_LOCKS_H
#define _LINUX_KSU_LOCKS_H

#include <linux/types.h>

struct file_lock;

#ifdef CONFIG_KSU
int ksu_lock_wait(const struct file_lock *request, bool can_sleep);
#else
static inline int ksu_lock_wait(const struct file_lock *request, bool can_sleep)
{
	return 0;
}
#endif

#endif /* _LINUX_KSU_LOCKS_H */
