/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how timers differ between kernels. */
#ifndef _KSU_COMPAT_TIME_H
#define _KSU_COMPAT_TIME_H

#include <ksu/compat/core.h>

/* A process keeps its POSIX timers on an hlist, or in older kernels on a list. */
#ifdef CONFIG_KSU_HAS_POSIX_TIMERS_HLIST
#define ksu_for_each_posix_timer(timer, sig) hlist_for_each_entry(timer, &(sig)->posix_timers, list)
#define ksu_has_posix_timers(sig)	(!hlist_empty(&(sig)->posix_timers))
#define ksu_add_posix_timer(timer, sig)	hlist_add_head(&(timer)->list, &(sig)->posix_timers)
#else
#define ksu_for_each_posix_timer(timer, sig) list_for_each_entry(timer, &(sig)->posix_timers, list)
#define ksu_has_posix_timers(sig)	(!list_empty(&(sig)->posix_timers))
#define ksu_add_posix_timer(timer, sig)	list_add(&(timer)->list, &(sig)->posix_timers)
#endif

/* Older kernels free a timer with one function, which is told whether the timer is hashed. */
#ifndef CONFIG_KSU_HAS_POSIX_TIMER_FREE
#define posix_timer_free(timer)			release_posix_timer(timer, IT_ID_NOT_SET)
#define posix_timer_unhash_and_free(timer)	release_posix_timer(timer, IT_ID_SET)
#endif

/* The mode bits that timerfd_create() adds. Only newer kernels support RWF_NOWAIT there. */
#ifdef CONFIG_KSU_HAS_TIMERFD_NOWAIT
#define KSU_TIMERFD_FMODE	FMODE_NOWAIT
#else
#define KSU_TIMERFD_FMODE	((__force fmode_t)0)
#endif

#endif /* _KSU_COMPAT_TIME_H */
