/* SPDX-License-Identifier: GPL-2.0 */
/* KSU's hook in the driver of virtio serial ports. It is inline, since that may be a module. */
#ifndef _LINUX_KSU_PORT_H
#define _LINUX_KSU_PORT_H

#include <linux/sched.h>

#ifdef CONFIG_KSU
/* Returns whether a restore is opening the port. The host hears of that only at the commit. */
static inline bool ksu_port_is_reopening(void) { return current->ksu.restore; }
#else
static inline bool ksu_port_is_reopening(void) { return false; }
#endif

#endif /* _LINUX_KSU_PORT_H */
