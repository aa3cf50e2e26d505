/* SPDX-License-Identifier: GPL-2.0 */
/* The records for tasks and processes. Times are in nanoseconds. */
#if !defined(_KSU_SCHEMA_TASK_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_TASK_H

#include <ksu/image/schema.h>

/*
 * @nr is the number in the initial pid namespace. @ino is the inode number of the
 * pid's pidfds, if the kernel gives each pid an inode of its own.
 */
KSU_RECORD(pid, 16, none)
	KSU_ENUM(1, nr, 0x400000 - 1)
	KSU_U64(2, ino)
KSU_END

/* @groups is an array of __le32. */
KSU_RECORD(cred, 17, none)
	KSU_U32(1, uid)
	KSU_U32(2, euid)
	KSU_U32(3, suid)
	KSU_U32(4, fsuid)
	KSU_U32(5, gid)
	KSU_U32(6, egid)
	KSU_U32(7, sgid)
	KSU_U32(8, fsgid)
	KSU_BLOB(9, groups)
	KSU_FLAGS(10, securebits, 0xff)
	KSU_U64(11, cap_inheritable)
	KSU_U64(12, cap_permitted)
	KSU_U64(13, cap_effective)
	KSU_U64(14, cap_bounding)
	KSU_U64(15, cap_ambient)
KSU_END

/*
 * The first task of a process is its leader. Without a @parent, it becomes a child of
 * PID 1. @updates counts the updates that it has come through.
 */
KSU_RECORD(process, 18, none)
	KSU_OPT_REF(1, parent, task)
	KSU_REF(2, session, pid)
	KSU_REF(3, group, pid)
	KSU_BOOL(4, session_leader)
	KSU_ENUM(5, exit_signal, 255)
	KSU_BOOL(6, parent_has_execed)
	KSU_BOOL(7, subreaper)
	KSU_BOOL(8, below_subreaper)
	KSU_OPT_REF(9, cgroup, cgroup)
	KSU_U32(10, updates)
	KSU_S32(11, oom_score_adj)
	KSU_S32(12, oom_score_adj_min)
KSU_END

/* A dead task has an @exit_status, in the form that wait() returns, and no memory or files. */
KSU_RECORD(task, 19, process)
	KSU_REF(1, pid, pid)
	KSU_REF(2, cred, cred)
	KSU_BOOL(3, dead)
	KSU_ENUM(4, exit_status, 0xffff)
	KSU_OPT_REF(5, mm, mm)
	KSU_OPT_REF(6, fd_table, fd_table)
	KSU_OPT_REF(7, fs_context, fs_context)
	KSU_STRING(8, comm, 15)
	KSU_U64(9, start_time)
	KSU_U64(10, start_boottime)
KSU_END

#define KSU_TASK_NO_NEW_PRIVS		(1U << 0)
#define KSU_TASK_HAS_EXECED		(1U << 1)
#define KSU_TASK_RANDOMIZE		(1U << 2)
#define KSU_TASK_MCE_POLICY		(1U << 3)
#define KSU_TASK_MCE_EARLY		(1U << 4)
#define KSU_TASK_IO_FLUSHER		(1U << 5)
#define KSU_TASK_NPROC_EXCEEDED		(1U << 6)

/* Each spec_ field holds a PR_SPEC_* value, or 0 if the kernel gave the task no choice. */
KSU_RECORD(attributes, 20, task)
	KSU_FLAGS(1, flags, 0x7f)
	KSU_U32(2, personality)
	KSU_ENUM(3, parent_death_signal, 64)
	KSU_U64(4, clear_child_tid)
	KSU_U64(5, robust_list)
	KSU_U64(6, rseq)
	KSU_U32(7, rseq_len)
	KSU_U32(8, rseq_signature)
	KSU_U32(9, spec_store_bypass)
	KSU_U32(10, spec_indirect_branch)
	KSU_U32(11, spec_l1d_flush)
	KSU_BOOL(12, has_login)
	KSU_U32(13, login_uid)
	KSU_U32(14, login_session)
KSU_END

/*
 * The fields up to @util_max are those of sched_setattr(). @cpus is the affinity
 * mask, as an array of __le64. It is empty if the task may run on any CPU.
 */
KSU_RECORD(scheduling, 21, task)
	KSU_U32(1, policy)
	KSU_U64(2, flags)
	KSU_S32(3, nice)
	KSU_U32(4, priority)
	KSU_U64(5, runtime)
	KSU_U64(6, deadline)
	KSU_U64(7, period)
	KSU_U32(8, util_min)
	KSU_U32(9, util_max)
	KSU_BYTES(10, cpus, 8192)
	KSU_ENUM(11, io_priority, 0xffff)
	KSU_U64(12, timer_slack)
	KSU_U64(13, default_timer_slack)
KSU_END

KSU_RECORD(rlimit, 22, process)
	KSU_ENUM(1, resource, 15)
	KSU_U64(2, soft)
	KSU_U64(3, hard)
KSU_END

/*
 * The usage of one thread. The reported_ times are those that the kernel shows to
 * user space, and must never go backwards.
 */
KSU_RECORD(task_usage, 23, task)
	KSU_U64(1, user_time)
	KSU_U64(2, system_time)
	KSU_U64(3, guest_time)
	KSU_U64(4, run_time)
	KSU_U64(5, minor_faults)
	KSU_U64(6, major_faults)
	KSU_U64(7, voluntary_switches)
	KSU_U64(8, involuntary_switches)
	KSU_U64(9, reported_user_time)
	KSU_U64(10, reported_system_time)
KSU_END

/*
 * The usage of a process's dead threads or, if @children is set, of the children that
 * it has waited for.
 */
KSU_RECORD(process_usage, 24, process)
	KSU_BOOL(1, children)
	KSU_U64(2, user_time)
	KSU_U64(3, system_time)
	KSU_U64(4, guest_time)
	KSU_U64(5, run_time)
	KSU_U64(6, minor_faults)
	KSU_U64(7, major_faults)
	KSU_U64(8, voluntary_switches)
	KSU_U64(9, involuntary_switches)
	KSU_U64(10, blocks_in)
	KSU_U64(11, blocks_out)
	KSU_U64(12, max_rss_pages)
	KSU_U64(13, reported_user_time)
	KSU_U64(14, reported_system_time)
KSU_END

/* @data is what PTRACE_GETREGSET returns for the ELF note type @note, without trailing zeros. */
KSU_RECORD(regset, 25, task)
	KSU_U32(1, note)
	KSU_BLOB(2, data)
KSU_END

/*
 * The first three fields describe the thread's last CPU exception, which a signal
 * that is still pending will report. @pkru is here because the saved regsets leave it
 * out. A thread from a kernel without protection keys gets the default PKRU.
 */
KSU_RECORD(x86_thread, 26, task)
	KSU_U64(1, fault_address)
	KSU_U64(2, trap_number)
	KSU_U64(3, error_code)
	KSU_BOOL(4, no_tsc)
	KSU_BOOL(5, no_cpuid)
	KSU_BOOL(6, has_pkru)
	KSU_U32(7, pkru)
KSU_END

/* A signal that has no such record has the default action. */
KSU_RECORD(sigaction, 27, process)
	KSU_ENUM(1, signal, 64)
	KSU_U64(2, handler)
	KSU_U64(3, flags)
	KSU_U64(4, restorer)
	KSU_U64(5, mask)
KSU_END

#define KSU_JOB_STOPPED			(1U << 0)
#define KSU_JOB_CONTINUED		(1U << 1)
/* The parent has yet to be sent the SIGCHLD for a stop, or for a continue. */
#define KSU_JOB_TELL_STOPPED		(1U << 2)
#define KSU_JOB_TELL_CONTINUED		(1U << 3)

/*
 * @pending is the mask of the signals that are pending without a siginfo.
 * @unreported_stop is the stop signal that wait() has yet to report, or 0.
 */
KSU_RECORD(process_signals, 28, process)
	KSU_U64(1, pending)
	KSU_FLAGS(2, job, 0xf)
	KSU_ENUM(3, unreported_stop, 64)
KSU_END

/*
 * If @stop_signal is set, the task stops for that signal as soon as it runs. If
 * @stop_awaited is set too, a group stop is in progress and still waits for this
 * task.
 */
KSU_RECORD(task_signals, 29, task)
	KSU_U64(1, pending)
	KSU_U64(2, blocked)
	KSU_BOOL(3, restore_mask)
	KSU_U64(4, saved_mask)
	KSU_U64(5, stack)
	KSU_U64(6, stack_size)
	KSU_U32(7, stack_flags)
	KSU_ENUM(8, stop_signal, 64)
	KSU_BOOL(9, stop_awaited)
KSU_END

/*
 * A queued signal, as a child of process_signals or task_signals. @info is a
 * kernel_siginfo_t, which is the start of a siginfo_t.
 */
KSU_RECORD(siginfo, 30, any)
	KSU_BYTES(1, info, 128)
KSU_END

/*
 * @program is classic BPF. @previous is the filter that was installed before, and has
 * a lower id.
 */
KSU_RECORD(seccomp_filter, 31, none)
	KSU_OPT_REF(1, previous, seccomp_filter)
	KSU_BLOB(2, program)
	KSU_BOOL(3, log)
	KSU_BOOL(4, wait_killable)
KSU_END

/* @filter is the task's newest filter. Without one, the task is in strict mode. */
KSU_RECORD(seccomp, 32, task)
	KSU_OPT_REF(1, filter, seccomp_filter)
KSU_END

/*
 * A cgroup of the unified hierarchy. Only the root has no @parent. A parent has a lower id.
 * With the whole system, the root has the @mount that stands for its file system.
 */
KSU_RECORD(cgroup, 33, none)
	KSU_OPT_REF(1, parent, cgroup)
	KSU_STRING(2, name, 255)
	KSU_U32(3, uid)
	KSU_U32(4, gid)
	KSU_FLAGS(5, mode, 07777)
	KSU_STRING(6, subtree_control, 4095)
	KSU_OPT_REF(7, mount, mount)
KSU_END

/* The text of one of a cgroup's files. */
KSU_RECORD(cgroup_setting, 34, cgroup)
	KSU_STRING(1, file, 63)
	KSU_STRING(2, value, 4095)
KSU_END

#define KSU_KEY_USER			0
#define KSU_KEY_KEYRING			1
/* These three are the keyrings that the kernel itself creates for the user @uid. */
#define KSU_KEY_USER_KEYRING		2
#define KSU_KEY_USER_SESSION_KEYRING	3
#define KSU_KEY_PERSISTENT_KEYRING	4

/* @expiry is in seconds of CLOCK_REALTIME, or 0 for never. */
KSU_RECORD(key, 35, none)
	KSU_ENUM(1, serial, 0x7fffffff)
	KSU_ENUM(2, type, KSU_KEY_PERSISTENT_KEYRING)
	KSU_STRING(3, description, 4095)
	KSU_U32(4, uid)
	KSU_U32(5, gid)
	KSU_FLAGS(6, permissions, 0x3f3f3f3f)
	KSU_S64(7, expiry)
	KSU_BLOB(8, payload)
	KSU_BOOL(9, revoked)
KSU_END

KSU_RECORD(key_link, 36, key)
	KSU_REF(1, target, key)
KSU_END

/* @default_keyring is a KEY_REQKEY_DEFL_* value. */
KSU_RECORD(keyrings, 37, cred)
	KSU_OPT_REF(1, session, key)
	KSU_OPT_REF(2, process, key)
	KSU_OPT_REF(3, thread, key)
	KSU_ENUM(4, default_keyring, 7)
KSU_END

/*
 * The counters of /proc/PID/io. As a child of a task, they are that task's own. As a
 * child of a process, they are those of its dead threads and reaped children.
 */
KSU_RECORD(io_usage, 38, any)
	KSU_U64(1, rchar)
	KSU_U64(2, wchar)
	KSU_U64(3, syscr)
	KSU_U64(4, syscw)
	KSU_U64(5, read_bytes)
	KSU_U64(6, write_bytes)
	KSU_U64(7, cancelled_write_bytes)
KSU_END

/* The tracer that PR_SET_PTRACER has allowed. Without a @tracer, any process is allowed. */
KSU_RECORD(ptracer, 39, process)
	KSU_OPT_REF(1, tracer, pid)
KSU_END

KSU_RECORD(cgroup_xattr, 40, cgroup)
	KSU_STRING(1, name, 255)
	KSU_BLOB(2, value)
KSU_END

/*
 * With the whole system, each cgroup has its @id, which is also its inode number. For the
 * root, whose id is always 1, this is the last id that any cgroup or file has been given.
 */
KSU_RECORD(cgroup_id, 521, cgroup)
	KSU_U64(1, id)
KSU_END

/* The owner and the mode of one of a cgroup's files, or of its directory if @file is empty. */
KSU_RECORD(cgroup_owner, 522, cgroup)
	KSU_STRING(1, file, 63)
	KSU_U32(2, uid)
	KSU_U32(3, gid)
	KSU_FLAGS(4, mode, 07777)
KSU_END

/* The counts in memory.events and memory.swap.events, or with @local in memory.events.local. */
KSU_RECORD(memory_events, 523, cgroup)
	KSU_BOOL(1, local)
	KSU_U64(2, low)
	KSU_U64(3, high)
	KSU_U64(4, max)
	KSU_U64(5, oom)
	KSU_U64(6, oom_kill)
	KSU_U64(7, oom_group_kill)
	KSU_U64(8, swap_high)
	KSU_U64(9, swap_max)
	KSU_U64(10, swap_fail)
KSU_END

/*
 * The image holds the whole system. The parent is the process with the pid 1. The search
 * for a free pid goes on at @next_pid, so that no pid of a recent process comes back early.
 */
KSU_RECORD(init, 512, process)
	KSU_ENUM(1, next_pid, S32_MAX)
KSU_END

#endif /* _KSU_SCHEMA_TASK_H */
