/* SPDX-License-Identifier: GPL-2.0 */
/* Who may use KSU, and how callers take turns. */
#ifndef _KSU_ENGINE_ACCESS_H
#define _KSU_ENGINE_ACCESS_H

#include <linux/mutex.h>

/* This is locked for the whole of a system call or an update. */
extern struct mutex ksu_lock;

/* Returns whether the current task may mark and restore processes. */
bool ksu_is_privileged(void);

#endif /* _KSU_ENGINE_ACCESS_H */
