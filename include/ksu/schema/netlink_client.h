/* SPDX-License-Identifier: GPL-2.0 */
/* Describes what subsystems keep for the netlink sockets that have registered with them. */
#if !defined(_KSU_SCHEMA_NETLINK_CLIENT_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_NETLINK_CLIENT_H

#include <ksu/image/schema.h>

/*
 * A connector socket that may hear of processes. @request is its last PROC_CN_MCAST_* request
 * and @events its mask of PROC_EVENT_*, if the kernel keeps those. The other two fields are the
 * same for all sockets. @sequence has the number of each CPU's next event, as a __le32.
 */
KSU_RECORD(process_events, 685, netlink)
	KSU_ENUM(1, request, 2)
	KSU_U32(2, events)
	KSU_S32(3, nr_listeners)
	KSU_BLOB(4, sequence)
KSU_END

/* Says that the socket gets the taskstats of each task that exits on @cpu. */
KSU_RECORD(exit_statistics, 686, netlink)
	KSU_ENUM(1, cpu, 65535)
KSU_END

/* A group of the packet log that the socket is bound to. The fields are its NFULA_CFG_*. */
KSU_RECORD(nflog_group, 687, netlink)
	KSU_ENUM(1, group, 65535)
	KSU_ENUM(2, copy_mode, 2)
	KSU_ENUM(3, copy_range, 65535)
	KSU_FLAGS(4, flags, 0xffff)
	KSU_ENUM(5, buffer_size, 131072)
	KSU_U32(6, threshold)
	KSU_U32(7, timeout)			/* in hundredths of a second */
	KSU_U32(8, sequence)
	KSU_U32(9, global_sequence)
KSU_END

#endif /* _KSU_SCHEMA_NETLINK_CLIENT_H */
