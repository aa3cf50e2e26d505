/* SPDX-License-Identifier: GPL-2.0 */
/* What was within a limit once comes back, even if this boot has a lower one. */
#ifndef _KSU_LIFT_H
#define _KSU_LIFT_H

#include <linux/atomic.h>
#include <linux/user_namespace.h>

/*
 * Evaluates @call while the variable @limit is @ceiling, and yields its result.
 * If the boot sets the limit meanwhile, its value stays.
 */
#define ksu_without_limit(limit, ceiling, call) ({			\
	typeof(limit) *__limit = &(limit);			\
	typeof(limit) __ceiling = (ceiling);			\
	typeof(limit) __usual = xchg(__limit, __ceiling);	\
	__auto_type __result = (call);				\
								\
	cmpxchg(__limit, __ceiling, __usual);			\
	__result;						\
})

/* The same for a limit in /proc/sys/user. */
#define ksu_without_ucount_limit(type, call) ksu_without_limit(init_user_ns.ucount_max[type], INT_MAX, call)

unsigned long *ksu_file_max(void);

#endif /* _KSU_LIFT_H */
