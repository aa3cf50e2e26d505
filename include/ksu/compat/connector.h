/* SPDX-License-Identifier: GPL-2.0 */
/* Only newer kernels remember which events of processes each connector socket has asked for. */
#ifndef _KSU_COMPAT_CONNECTOR_H
#define _KSU_COMPAT_CONNECTOR_H

#include <linux/cn_proc.h>

/* Older kernels never have one of these in sk_user_data, and send all events to all sockets. */
#ifndef CONFIG_KSU_HAS_PROC_EVENT_FILTER
struct proc_input {
	enum proc_cn_mcast_op mcast_op;
	u32 event_type;
};

#define PROC_EVENT_ALL 0
#endif

#define ksu_filters_process_events() IS_ENABLED(CONFIG_KSU_HAS_PROC_EVENT_FILTER)

#endif /* _KSU_COMPAT_CONNECTOR_H */
