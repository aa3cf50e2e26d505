/* SPDX-License-Identifier: GPL-2.0 */
/* What differs between kernel series in timers. */
#ifndef _KSU_COMPAT_TIME_H
#define _KSU_COMPAT_TIME_H

#include <ksu/compat/core.h>

#if KSU_LINUX_6_12

#define ksu_for_each_posix_timer(timer, sig)	hlist_for_each_entry(timer, &(sig)->posix_timers, list)
#define ksu_has_posix_timers(sig)		(!hlist_empty(&(sig)->posix_timers))
#define ksu_add_posix_timer(timer, sig)		hlist_add_head(&(timer)->list, &(sig)->posix_timers)

#define KSU_TIMERFD_FMODE			FMODE_NOWAIT

#else /* 6.1 */

/* A process keeps its timers on a list, not an hlist. */
#define ksu_for_each_posix_timer(timer, sig)	list_for_each_entry(timer, &(sig)->posix_timers, list)
#define ksu_has_posix_timers(sig)		(!list_empty(&(sig)->posix_timers))
#define ksu_add_posix_timer(timer, sig)		list_add(&(timer)->list, &(sig)->posix_timers)

#define posix_timer_free(timer)			release_posix_timer(timer, IT_ID_NOT_SET)
#define posix_timer_unhash_and_free(timer)	release_posix_timer(timer, IT_ID_SET)

/* A timerfd takes no RWF_NOWAIT. */
#define KSU_TIMERFD_FMODE			((__force fmode_t)0)

#endif
#endif /* _KSU_COMPAT_TIME_H */
