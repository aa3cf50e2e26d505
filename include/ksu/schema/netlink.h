/* SPDX-License-Identifier: GPL-2.0 */
/* Describes the records of netlink sockets. */
#if !defined(_KSU_SCHEMA_NETLINK_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_NETLINK_H

#include <ksu/image/schema.h>

/*
 * A netlink socket. Bit N of @groups stands for group N + 1. @port is 0 if the socket
 * is not bound. @devices is the value of ksu_devices_digest(); a kernel that does not
 * know this field assumes that the devices have changed.
 */
KSU_RECORD(netlink, 432, none)
	KSU_REF(1, socket, socket)
	KSU_U32(2, port)
	KSU_FLAGS(3, groups, 0xfffffffffULL)
	KSU_BOOL(4, connected)
	KSU_U32(5, peer_port)
	KSU_ENUM(6, peer_group, 32)
	KSU_U64(7 | KSU_TAG_OPTIONAL, devices)
KSU_END

/*
 * A queued message. These records are in the order of the queue. @pid, @uid and @gid
 * are the sender's. They are plain numbers, as they are in netlink itself. A message that
 * is saved at the seal, when no blob can be written, has @late_data in place of @data.
 */
KSU_RECORD(netlink_message, 433, netlink)
	KSU_BLOB(1, data)
	KSU_U32(2, port)
	KSU_U32(3, group)
	KSU_U32(4, pid)
	KSU_U32(5, uid)
	KSU_U32(6, gid)
	KSU_BOOL(7, has_nsid)
	KSU_S32(8, nsid)
	KSU_BYTES(9, late_data, 65536)
KSU_END

/* A family of generic netlink, with its id and those of its groups. */
KSU_RECORD(genl_family, 596, none)
	KSU_STRING(1, name, 15)
	KSU_ENUM(2, id, 1023)
	KSU_ENUM(3, first_group, 65535)
	KSU_ENUM(4, nr_groups, 255)
KSU_END

/* A group of generic netlink that the socket has joined. It is not in the socket's @groups. */
KSU_RECORD(genl_membership, 597, netlink)
	KSU_STRING(1, family, 15)
	KSU_STRING(2, group, 15)
	KSU_ENUM(3, id, 65535)
KSU_END

/* Says that the process @pid has registered the socket as that of the audit daemon. */
KSU_RECORD(audit_daemon, 598, netlink)
	KSU_REF(1, pid, pid)
KSU_END

/*
 * The messages of a dump of those objects of @family that the @group of NETLINK_ROUTE
 * reports on.
 */
KSU_RECORD(rtnl_state, 434, none)
	KSU_U32(1, group)
	KSU_BLOB(2, messages)
	KSU_U32(3, family)
KSU_END

#endif /* _KSU_SCHEMA_NETLINK_H */
