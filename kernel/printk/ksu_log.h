/* SPDX-License-Identifier: GPL-2.0 */
/* Declares KSU's hook in printk.c. kernel/ksu/kinds/boot/log.c implements it. */
#ifndef _KSU_LOG_H
#define _KSU_LOG_H

#include <linux/types.h>

extern u64 __ksu_log_time_offset;

/* Returns what to add to local_clock(), so that the times in a carried log go on. */
static inline u64 ksu_log_time_offset(void)
{
	return IS_ENABLED(CONFIG_KSU) ? __ksu_log_time_offset : 0;
}

#endif /* _KSU_LOG_H */
