/* SPDX-License-Identifier: GPL-2.0 */
/* The records for address spaces, mappings and shared memory. */
#if !defined(_KSU_SCHEMA_MM_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_MM_H

#include <ksu/image/schema.h>

#define KSU_MM_BOTTOM_UP	0x01
#define KSU_MM_NO_THP		0x02
#define KSU_MM_MDWE		0x04
#define KSU_MM_MDWE_NO_INHERIT	0x08
#define KSU_MM_MERGE_ANY	0x10
#define KSU_MM_FLAGS		0x1f

#define KSU_VMA_READ		0x000001
#define KSU_VMA_WRITE		0x000002
#define KSU_VMA_EXEC		0x000004
#define KSU_VMA_SHARED		0x000008
#define KSU_VMA_MAY_READ	0x000010
#define KSU_VMA_MAY_WRITE	0x000020
#define KSU_VMA_MAY_EXEC	0x000040
#define KSU_VMA_GROWS_DOWN	0x000080
#define KSU_VMA_ACCOUNTED	0x000100
#define KSU_VMA_NO_RESERVE	0x000200
#define KSU_VMA_LOCKED		0x000400
#define KSU_VMA_LOCK_ON_FAULT	0x000800
#define KSU_VMA_SEQUENTIAL	0x001000
#define KSU_VMA_RANDOM		0x002000
#define KSU_VMA_DONT_FORK	0x004000
#define KSU_VMA_WIPE_ON_FORK	0x008000
#define KSU_VMA_DONT_DUMP	0x010000
#define KSU_VMA_HUGE		0x020000
#define KSU_VMA_NO_HUGE		0x040000
#define KSU_VMA_MERGEABLE	0x080000
#define KSU_VMA_DROPPABLE	0x100000
#define KSU_VMA_SEALED		0x200000
#define KSU_VMA_FLAGS		0x3fffff
#define KSU_VMA_DEFAULTS	(KSU_VMA_LOCKED | KSU_VMA_LOCK_ON_FAULT | KSU_VMA_NO_HUGE)

#define KSU_VMA_NAME_MAX	79

/* MPOL_WEIGHTED_INTERLEAVE, which not every series defines. */
#define KSU_MPOL_WEIGHTED_INTERLEAVE 6

/*
 * An address space. @dumpable is as in PR_GET_DUMPABLE, @dump_filter as in
 * /proc/PID/coredump_filter, @membarrier as in MEMBARRIER_CMD_GET_REGISTRATIONS.
 * New mappings get the flags in @vma_defaults. @peak_rss and @peak_size count pages.
 */
KSU_RECORD(mm, 128, none)
	KSU_U64(1, brk)
	KSU_U64(2, start_brk)
	KSU_U64(3, start_code)
	KSU_U64(4, end_code)
	KSU_U64(5, start_data)
	KSU_U64(6, end_data)
	KSU_U64(7, start_stack)
	KSU_U64(8, arg_start)
	KSU_U64(9, arg_end)
	KSU_U64(10, env_start)
	KSU_U64(11, env_end)
	KSU_U64(12, mmap_base)
	KSU_U64(13, mmap_legacy_base)
	KSU_BYTES(14, auxv, 1024)
	KSU_OPT_REF(15, exe, file)
	KSU_FLAGS(16, flags, KSU_MM_FLAGS)
	KSU_FLAGS(17, vma_defaults, KSU_VMA_DEFAULTS)
	KSU_ENUM(18, dumpable, 2)
	KSU_FLAGS(19, dump_filter, 0x1ff)
	KSU_FLAGS(20, membarrier, 0x154)
	KSU_U64(21, peak_rss)
	KSU_U64(22, peak_size)
KSU_END

/*
 * The mappings that descend from one mapping by fork(), and so may share anonymous
 * pages. In the kernel they have the same root anon_vma.
 */
KSU_RECORD(anon_family, 129, none)
KSU_END

/*
 * The mappings of a family that were split from one mapping, and may merge again.
 * In the kernel they have the same anon_vma.
 */
KSU_RECORD(anon_set, 130, none)
	KSU_REF(1, family, anon_family)
KSU_END

/*
 * A mapping. Those of an address space come in the order of their addresses. @pgoff is
 * the index of the first page in @file, or else in the anon_family. @pages lists the
 * anonymous pages, and @resident the pages of @file that are in use. Both are arrays of
 * struct ksu_extent, where the page at @start has the index 0. @name is from
 * PR_SET_VMA_ANON_NAME.
 */
KSU_RECORD(vma, 131, mm)
	KSU_U64(1, start)
	KSU_U64(2, end)
	KSU_FLAGS(3, flags, KSU_VMA_FLAGS)
	KSU_U64(4, pgoff)
	KSU_OPT_REF(5, file, file)
	KSU_OPT_REF(6, anon_set, anon_set)
	KSU_BLOB(7, pages)
	KSU_BLOB(8, resident)
	KSU_ENUM(9, pkey, 15)
	KSU_STRING(10, name, KSU_VMA_NAME_MAX)
KSU_END

/* The x86 state of an address space. @pkeys has a bit for each protection key in use but 0. */
KSU_RECORD(x86_mm, 132, mm)
	KSU_BOOL(1, no_vsyscall)
	KSU_BOOL(2, lam_locked)
	KSU_FLAGS(3, pkeys, 0xfffe)
	KSU_ENUM(4, execute_only_pkey, 15)
KSU_END

/*
 * The NUMA policy of a task, of a vma, or of a shmem's pages from @start up to, but not
 * including, @end. @mode and @flags are as in set_mempolicy(). @home_node is the node's
 * number plus 1, or 0 for none. Node N is bit N % 8 of byte N / 8 of a mask. If any of
 * @flags is set, @basis is the mask that the program asked for. Otherwise it has the
 * nodes that the cpuset allowed.
 */
KSU_RECORD(numa_policy, 133, any)
	KSU_ENUM(1, mode, KSU_MPOL_WEIGHTED_INTERLEAVE)
	KSU_FLAGS(2, flags, 0xe000)
	KSU_BYTES(3, nodes, 128)
	KSU_BYTES(4, basis, 128)
	KSU_ENUM(5, home_node, 1024)
	KSU_U64(6, start)
	KSU_U64(7, end)
KSU_END

/* The pages whose extents have this @number in KSU_EXTENT_PAYER are charged to the parent. */
KSU_RECORD(payer, 134, cgroup)
	KSU_ENUM(1, number, 0xffff)
KSU_END

/*
 * A regular file that lives in memory. It is on the tmpfs @mount, or else it is a memfd
 * or other shared memory, and shows in /proc as @label. @pages is an array of struct
 * ksu_extent. @allocated_end is the highest end of any fallocate(), in pages. @seals are
 * F_SEAL_*. If @reserved is set, the whole size counts against the overcommit limit.
 * @kernel_private stands for S_PRIVATE. A file from O_TMPFILE is @linkable.
 */
KSU_RECORD(shmem, 136, none)
	KSU_OPT_REF(1, mount, mount)
	KSU_STRING(2, label, 255)
	KSU_S64(3, size)
	KSU_BLOB(4, pages)
	KSU_U64(5, allocated_end)
	KSU_FLAGS(6, seals, 0x3f)
	KSU_BOOL(7, reserved)
	KSU_BOOL(8, kernel_private)
	KSU_FLAGS(9, mode, 07777)
	KSU_U32(10, uid)
	KSU_U32(11, gid)
	KSU_U64(12, ino)
	KSU_S64(13, atime_sec)
	KSU_ENUM(14, atime_nsec, 999999999)
	KSU_S64(15, mtime_sec)
	KSU_ENUM(16, mtime_nsec, 999999999)
	KSU_S64(17, ctime_sec)
	KSU_ENUM(18, ctime_nsec, 999999999)
	KSU_S64(19, btime_sec)
	KSU_ENUM(20, btime_nsec, 999999999)
	KSU_BOOL(21, linkable)
KSU_END

/*
 * A kept process has the parent open or mapped. The restore therefore replaces any file
 * that the new boot has put under one of the parent's names.
 */
KSU_RECORD(shmem_held, 139, shmem)
KSU_END

/*
 * An open shmem file. @first marks one that was created with its inode, as by
 * memfd_create(). It does not count as a writer, so execve() does not fail with ETXTBSY.
 */
KSU_RECORD(shmem_file, 138, none)
	KSU_REF(1, inode, shmem)
	KSU_BOOL(3, first)
	KSU_OPT_REF(4, path, path)
KSU_END

/*
 * A System V segment, as in struct shmid64_ds, with an ipc_perm as its child.
 * If it is @locked, it counts against the RLIMIT_MEMLOCK of the user @lock_uid.
 * It has the size of its @memory, unless that was rounded up to huge pages from @size.
 */
KSU_RECORD(shm_segment, 140, none)
	KSU_REF(1, memory, shmem)
	KSU_S64(2, atime)
	KSU_S64(3, dtime)
	KSU_S64(4, ctime)
	KSU_OPT_REF(5, cpid, pid)
	KSU_OPT_REF(6, lpid, pid)
	KSU_OPT_REF(7, creator, task)
	KSU_BOOL(8, removed)
	KSU_BOOL(9, locked)
	KSU_U32(10, lock_uid)
	KSU_U64(11, size)
KSU_END

/* The file that one shmat() made. */
KSU_RECORD(shm_attachment, 141, none)
	KSU_REF(1, segment, shm_segment)
KSU_END

#endif /* _KSU_SCHEMA_MM_H */
