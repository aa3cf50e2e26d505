/* SPDX-License-Identifier: GPL-2.0 */
/* What kernel/ksu/resume/ needs that differs between kernel series. */
#ifndef _KSU_COMPAT_RESUME_H
#define _KSU_COMPAT_RESUME_H

#include <linux/seccomp.h>

/* Asks the current task's filters about the system call in its registers. */
static inline bool ksu_seccomp_allows(void)
{
	return secure_computing() != -1;
}

#endif /* _KSU_COMPAT_RESUME_H */
