/* SPDX-License-Identifier: GPL-2.0 */
/* The records for pid namespaces, and for the pids in them. */
#if !defined(_KSU_SCHEMA_PID_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_PID_H

#include <linux/limits.h>
#include <ksu/image/schema.h>

/*
 * A pid namespace. Without a @parent it is a child of the initial one. A parent has a lower
 * id. It counts against the limits of the user @creator. The search for a free number goes on
 * at @next_pid. @memfd_noexec is its own value of that sysctl.
 *
 * A namespace without an @init has no pids. If it is @closed, it takes none either: its init
 * has been reaped if it @had_init, and otherwise could not be forked.
 */
KSU_RECORD(pid_ns, 720, none)
	KSU_OPT_REF(1, parent, pid_ns)
	KSU_OPT_REF(2, owner, user_ns)
	KSU_U32(3, creator)
	KSU_OPT_REF(4, init, process)
	KSU_ENUM(5, next_pid, S32_MAX)
	KSU_BOOL(6, closed)
	KSU_BOOL(7, had_init)
	KSU_ENUM(8, memfd_noexec, 2)
KSU_END

/* The number of a pid in a namespace other than the initial one. The outermost comes first. */
KSU_RECORD(inner_pid, 721, pid)
	KSU_REF(1, ns, pid_ns)
	KSU_ENUM(2, nr, 0x400000 - 1)
KSU_END

/* Says that the numbers of a pid have been freed, and may be those of other pids too. */
KSU_RECORD(freed_pid, 722, pid)
KSU_END

/* The pid namespace of a task's future children, unless it is the task's own. */
KSU_RECORD(pid_ns_for_children, 723, task)
	KSU_REF(1, ns, pid_ns)
KSU_END

#endif /* _KSU_SCHEMA_PID_H */
