/* SPDX-License-Identifier: GPL-2.0 */
/* The records of IPC namespaces. Those of the objects in them are in fs.h and mm.h. */
#if !defined(_KSU_SCHEMA_IPC_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_IPC_H

#include <ksu/image/schema.h>

/*
 * An IPC namespace. It counts against the limits of the user @creator. @number, @mode, @uid
 * and @gid describe its mqueue file system and the root of that, mounted or not.
 */
KSU_RECORD(ipc_ns, 575, none)
	KSU_OPT_REF(1, owner, user_ns)
	KSU_U32(2, creator)
	KSU_OPT_REF(3, number, fs_number)
	KSU_FLAGS(4, mode, 07777)
	KSU_U32(5, uid)
	KSU_U32(6, gid)
KSU_END

/* Says that a task, an IPC object, an mqueue or an ns_file is not of the initial namespace. */
KSU_RECORD(in_ipc_ns, 576, any)
	KSU_REF(1, ns, ipc_ns)
KSU_END

/* The namespace's sysctls in kernel/. The first four are the numbers in kernel.sem. */
KSU_RECORD(sysv_sysctls, 577, ipc_ns)
	KSU_S32(1, semmsl)
	KSU_S32(2, semmns)
	KSU_S32(3, semopm)
	KSU_ENUM(4, semmni, 0x1000000)
	KSU_ENUM(5, msgmax, 0x7fffffff)
	KSU_ENUM(6, msgmnb, 0x7fffffff)
	KSU_ENUM(7, msgmni, 0x1000000)
	KSU_U64(8, shmmax)
	KSU_U64(9, shmall)
	KSU_ENUM(10, shmmni, 0x1000000)
	KSU_BOOL(11, shm_rmid_forced)
KSU_END

/* The namespace's sysctls in fs/mqueue/. */
KSU_RECORD(mqueue_sysctls, 578, ipc_ns)
	KSU_U32(1, queues_max)
	KSU_ENUM(2, msg_max, 0x10000)
	KSU_ENUM(3, msgsize_max, 0x1000000)
	KSU_ENUM(4, msg_default, 0x10000)
	KSU_ENUM(5, msgsize_default, 0x1000000)
KSU_END

#endif /* _KSU_SCHEMA_IPC_H */
