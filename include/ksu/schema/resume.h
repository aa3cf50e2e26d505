/* SPDX-License-Identifier: GPL-2.0 */
/* Interrupted system calls. */
#if !defined(_KSU_SCHEMA_RESUME_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_RESUME_H

#include <ksu/image/schema.h>

/*
 * The system call in the task's registers is to go on. What it has transferred
 * so far is its result there.
 */
KSU_RECORD(call, 96, task)
	/* In CLOCK_MONOTONIC. Without meaning if the call has no timeout. */
	KSU_S64(1, deadline)
	/* The timeout is the socket's or terminal's, not an argument of the call. */
	KSU_BOOL(2, timed)
	/* That timeout starts over whenever the call makes progress. */
	KSU_BOOL(3, renews)
	/* The errno when it expires before anything has been transferred. */
	KSU_ENUM(4, timeout_errno, 255)
	/* The bytes that a terminal waits for, or the room for control messages. */
	KSU_ENUM(5, room, 65535)
KSU_END

/* What restart_syscall() would do. A task has at most one of these three. */
KSU_RECORD(restart_sleep, 97, task)
	KSU_S32(1, clock)
	KSU_S64(2, deadline)
	KSU_U64(3, remain_addr)
KSU_END

KSU_RECORD(restart_futex, 98, task)
	KSU_U64(1, addr)
	KSU_U32(2, value)
	KSU_U32(3, bitset)
	KSU_BOOL(4, shared)
	KSU_BOOL(5, realtime)
	KSU_S64(6, deadline)
KSU_END

KSU_RECORD(restart_poll, 99, task)
	KSU_U64(1, addr)
	KSU_U32(2, nr_fds)
	KSU_BOOL(3, timed)
	KSU_S64(4, deadline)
KSU_END

#endif /* _KSU_SCHEMA_RESUME_H */
