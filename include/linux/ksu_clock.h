/* SPDX-License-Identifier: GPL-2.0 */
/* KSU's hooks in the timekeeping code. */
#ifndef _LINUX_KSU_CLOCK_H
#define _LINUX_KSU_CLOCK_H

#include <linux/types.h>

#ifdef CONFIG_KSU
/* Starts the clocks where the previous kernel left them, if this boot is an update. */
void ksu_clock_start(void);
/* Returns whether the clocks come from the previous kernel, so the RTC must not set them. */
bool ksu_clock_carried(void);
/* Returns what times() must add to this kernel's ticks to go on from the previous kernel's. */
long ksu_clock_times_offset(void);
#else
static inline void ksu_clock_start(void) { }
static inline bool ksu_clock_carried(void) { return false; }
static inline long ksu_clock_times_offset(void) { return 0; }
#endif

#endif /* _LINUX_KSU_CLOCK_H */
