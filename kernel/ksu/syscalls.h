/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_SYSCALLS_H
#define _KSU_SYSCALLS_H

#include <linux/types.h>

/* Whether the current task may mark and restore processes. */
bool ksu_is_privileged(void);

#endif /* _KSU_SYSCALLS_H */
