/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Lifts a limit for the duration of one call. What a process had within the old
 * kernel's limits is restored even if the new boot has set lower ones.
 */
#ifndef _KSU_KINDS_WITHOUT_LIMIT_H
#define _KSU_KINDS_WITHOUT_LIMIT_H

#include <linux/atomic.h>
#include <linux/user_namespace.h>

/*
 * Sets the variable @limit to @ceiling, evaluates @call, puts the limit back, and
 * yields the result. If the new boot's user space sets the limit meanwhile, that
 * value stays.
 */
#define ksu_without_limit(limit, ceiling, call) ({		\
	typeof(limit) *__limit = &(limit);			\
	typeof(limit) __ceiling = (ceiling);			\
	typeof(limit) __usual = xchg(__limit, __ceiling);	\
	__auto_type __result = (call);				\
								\
	cmpxchg(__limit, __ceiling, __usual);			\
	__result;						\
})

/* Does the same for a limit in /proc/sys/user. */
#define ksu_without_ucount_limit(type, call) \
	ksu_without_limit(init_user_ns.ucount_max[type], INT_MAX, call)

/* Returns the variable behind the sysctl fs.file-max. */
unsigned long *ksu_file_max(void);

#endif /* _KSU_KINDS_WITHOUT_LIMIT_H */
