/* SPDX-License-Identifier: GPL-2.0 */
/* The records for namespaces, AppArmor labels and device filters. */
#if !defined(_KSU_SCHEMA_SANDBOX_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_SANDBOX_H

#include <ksu/image/schema.h>

/*
 * A user namespace. Without a @parent it is a child of the initial one. A parent has
 * a lower id. Each entry of a map is three __le32: the first id inside the namespace,
 * the first id in the initial namespace, and the count. The max_ fields are the
 * rlimits of the namespace's creator, which apply to the namespace as a whole.
 */
KSU_RECORD(user_ns, 488, none)
	KSU_OPT_REF(1, parent, user_ns)
	KSU_U32(2, owner)
	KSU_U32(3, group)
	KSU_BLOB(4, uid_map)
	KSU_BLOB(5, gid_map)
	KSU_BLOB(6, projid_map)
	KSU_BOOL(7, setgroups_allowed)
	KSU_BOOL(8, parent_could_setfcap)
	KSU_S64(9, max_processes)
	KSU_S64(10, max_mqueue_bytes)
	KSU_S64(11, max_signals)
	KSU_S64(12, max_locked)
KSU_END

/* A limit in /proc/sys/user that has been lowered in this namespace. */
KSU_RECORD(user_ns_limit, 489, user_ns)
	KSU_STRING(1, name, 63)
	KSU_ENUM(2, value, 0x7fffffff)
KSU_END

/* The user namespace of a cred, an mm or a keyring, unless it is the initial one. */
KSU_RECORD(in_user_ns, 490, any)
	KSU_REF(1, ns, user_ns)
KSU_END

/* A UTS namespace. It counts against the limits of the user @creator. */
KSU_RECORD(uts_ns, 491, none)
	KSU_OPT_REF(1, owner, user_ns)
	KSU_U32(2, creator)
	KSU_STRING(3, hostname, 64)
	KSU_STRING(4, domainname, 64)
KSU_END

/* The namespaces of a task, as far as they are not the initial ones. */
KSU_RECORD(namespaces, 492, task)
	KSU_OPT_REF(1, uts, uts_ns)
KSU_END

/* A profile, or a stack of profiles, by its name. @enforced says that all are in enforce mode. */
KSU_RECORD(apparmor_label, 493, none)
	KSU_STRING(1, name, 4095)
	KSU_BOOL(2, enforced)
KSU_END

/* Credentials and files without a label are unconfined. */
KSU_RECORD(apparmor_cred, 494, cred)
	KSU_REF(1, label, apparmor_label)
KSU_END

/* @granted says that AppArmor has found @label to allow the access that the file is open for. */
KSU_RECORD(apparmor_file, 495, file)
	KSU_OPT_REF(1, label, apparmor_label)
	KSU_BOOL(2, granted)
	KSU_OPT_REF(3, socket_label, apparmor_label)
KSU_END

/*
 * @on_exec is the label that the task takes at its next exec, @before_hat the one
 * that it returns to from a hat, and @at_no_new_privs the one that it had when it set
 * no_new_privs. Each is 0 if there is none. @token is the secret for leaving the hat,
 * or says that @on_exec is to be stacked on the current label.
 */
KSU_RECORD(apparmor_task, 496, task)
	KSU_OPT_REF(1, on_exec, apparmor_label)
	KSU_OPT_REF(2, before_hat, apparmor_label)
	KSU_OPT_REF(3, at_no_new_privs, apparmor_label)
	KSU_U64(4, token)
KSU_END

/* A BPF_CGROUP_DEVICE program, as struct bpf_insn. @flags are BPF_F_ALLOW_*. */
KSU_RECORD(device_filter, 497, cgroup)
	KSU_STRING(1, name, 15)
	KSU_BLOB(2, program)
	KSU_FLAGS(3, flags, 0x3)
KSU_END

/* The inode number by which /proc/PID/ns shows a namespace. */
KSU_RECORD(ns_number, 498, any)
	KSU_U32(1, ino)
KSU_END

/* The lockdown level, unless it is none. 1 stands for integrity. */
#define KSU_LOCKDOWN_CONFIDENTIALITY	2

KSU_RECORD(lockdown, 572, none)
	KSU_ENUM(1, level, KSU_LOCKDOWN_CONFIDENTIALITY)
KSU_END

#endif /* _KSU_SCHEMA_SANDBOX_H */
