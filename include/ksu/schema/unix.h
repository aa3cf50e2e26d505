/* SPDX-License-Identifier: GPL-2.0 */
/* Unix sockets. */
#if !defined(_KSU_SCHEMA_UNIX_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_UNIX_H

#include <ksu/image/schema.h>

/*
 * What others see of a socket: its SOCK_* type, and the start of a struct
 * sockaddr_un. Without a unix_endpoint it comes back closed, only to be the
 * peer or the sender that a kept one remembers.
 */
KSU_RECORD(unix_socket, 384, none)
	KSU_ENUM(1, type, 5)
	KSU_BYTES(2, name, 111)
KSU_END

/*
 * @state is TCP_*. An accepted socket has its listener's name, and is not
 * @bound. With @reconnect, the peer is looked up by its name. With
 * @disconnected it was not kept, and counts as having closed.
 */
KSU_RECORD(unix_endpoint, 385, unix_socket)
	KSU_REF(1, socket, socket)
	KSU_ENUM(2, state, 10)
	KSU_BOOL(3, bound)
	KSU_OPT_REF(4, path, path)
	KSU_U32(5, backlog)
	KSU_OPT_REF(6, peer, unix_socket)
	KSU_BOOL(7, reconnect)
	KSU_OPT_REF(8, peer_pid, pid)
	KSU_OPT_REF(9, peer_cred, cred)
	KSU_BOOL(10, disconnected)
KSU_END

/*
 * On a listener's queue, @sender is a connection that waits for accept(). A
 * @spent message marks where an urgent byte has been read. @passer is the user
 * who is charged for the files.
 */
KSU_RECORD(unix_message, 386, unix_endpoint)
	KSU_REF(1, sender, unix_socket)
	KSU_BLOB(2, data)
	KSU_OPT_REF(3, pid, pid)
	KSU_U32(4, uid)
	KSU_U32(5, gid)
	KSU_S64(6, stamp)
	KSU_BOOL(7, urgent)
	KSU_BOOL(8, spent)
	KSU_U32(9, passer)
KSU_END

KSU_RECORD(unix_passed_file, 387, unix_message)
	KSU_REF(1, file, file)
KSU_END

/*
 * The endpoint was a server's that is not kept. It, or as a datagram socket its
 * messages, goes to the socket that has its name now, after the @greeting.
 */
KSU_RECORD(unix_redelivery, 388, unix_endpoint)
	KSU_BYTES(1, greeting, 4096)
KSU_END

/* A file of any kind that the kernel holds for a process that starts afresh. */
KSU_RECORD(held_file, 389, none)
	KSU_REF(1, file, file)
KSU_END

#endif /* _KSU_SCHEMA_UNIX_H */
