/* SPDX-License-Identifier: GPL-2.0 */
/* Describes the records of Unix sockets, and of held files. */
#if !defined(_KSU_SCHEMA_UNIX_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_UNIX_H

#include <ksu/image/schema.h>

/*
 * The part of a Unix socket that other sockets see. @type is a SOCK_* value, and @name
 * is the start of a struct sockaddr_un. A socket without a unix_endpoint is restored
 * as closed. It exists only because a kept socket has it as its peer, or as the sender
 * of a queued message.
 */
KSU_RECORD(unix_socket, 384, none)
	KSU_ENUM(1, type, 5)
	KSU_BYTES(2, name, 111)
KSU_END

/*
 * The rest of a Unix socket that is carried. @state is a TCP_* value. An accepted
 * socket has the name of its listener, but is not @bound. If @reconnect is set, the
 * restore looks the peer up by its name. If @disconnected is set, the peer was not
 * kept, and counts as having closed.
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
 * A queued message. On a listener's queue it stands for a connection that waits for
 * accept(), and @sender is the server's end of that connection. A @spent message marks
 * the place of an urgent byte that has been read. @passer is the uid that is charged
 * for the passed files.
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
 * Says that the parent endpoint belonged to a server that is not kept. The restore
 * finds the socket that has the same name now. A connection is queued there, to be
 * accepted again, and its new server reads @greeting first. Of a datagram socket, only
 * the messages are moved there.
 */
KSU_RECORD(unix_redelivery, 388, unix_endpoint)
	KSU_BYTES(1, greeting, 4096)
KSU_END

/* A file of any kind that the new kernel holds for a process that starts afresh. */
KSU_RECORD(held_file, 389, none)
	KSU_REF(1, file, file)
KSU_END

#endif /* _KSU_SCHEMA_UNIX_H */
