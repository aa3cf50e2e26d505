/* SPDX-License-Identifier: GPL-2.0 */
/* The records of interrupted system calls. */
#if !defined(_KSU_SCHEMA_RESUME_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_RESUME_H

#include <ksu/image/schema.h>

/*
 * The task is in a system call that must be resumed. The call's number and arguments
 * are in the task's registers, and so is the count of what it has transferred so far.
 */
KSU_RECORD(call, 96, task)
	/* When the call times out, in CLOCK_MONOTONIC. It means nothing if there is no timeout. */
	KSU_S64(1, deadline)
	/* The timeout is a setting of the socket or terminal, not an argument of the call. */
	KSU_BOOL(2, timed)
	/* That timeout starts over whenever the call makes progress. */
	KSU_BOOL(3, renews)
	/* The errno to return if that timeout expires before anything has been transferred. */
	KSU_ENUM(4, timeout_errno, 255)
	/* How many more bytes a terminal waits for, or the size of a receive's control buffer. */
	KSU_ENUM(5, room, 65535)
KSU_END

/*
 * The next three records hold a task's restart block, which tells restart_syscall()
 * what to do. A task has at most one of them.
 */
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
