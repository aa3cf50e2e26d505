/* SPDX-License-Identifier: GPL-2.0 */
/* BPF programs that are attached to cgroups, and their maps. */
#if !defined(_KSU_SCHEMA_BPF_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_BPF_H

#include <ksu/image/schema.h>

/* BPF_F_NO_PREALLOC, BPF_F_RDONLY_PROG, BPF_F_WRONLY_PROG and BPF_F_MMAPABLE. */
#define KSU_BPF_MAP_FLAGS	0x581
/* BPF_F_STRICT_ALIGNMENT and BPF_F_ANY_ALIGNMENT. */
#define KSU_BPF_PROG_FLAGS	0x3

/* What BPF_BTF_LOAD was given. */
KSU_RECORD(bpf_btf, 700, none)
	KSU_BLOB(1, data)
KSU_END

/*
 * An array, a hash table or an LPM trie. Each of the @entries is a key and then its value,
 * without padding. The elements of an array that are all zeros are left out. @key_type and
 * @value_type are ids in @btf.
 */
KSU_RECORD(bpf_map, 530, none)
	KSU_ENUM(1, type, 11)			/* BPF_MAP_TYPE_* */
	KSU_STRING(2, name, 15)
	KSU_U32(3, key_size)
	KSU_U32(4, value_size)
	KSU_U32(5, max_entries)
	KSU_FLAGS(6, flags, KSU_BPF_MAP_FLAGS)
	KSU_BOOL(7, frozen)
	KSU_BLOB(8, entries)
	KSU_OPT_REF(9, btf, bpf_btf)
	KSU_U32(10, key_type)
	KSU_U32(11, value_type)
KSU_END

/*
 * A program, with its @insns as they were loaded. Where one had the descriptor of a map,
 * it has an index among the bpf_prog_map children. The user @uid loaded the program at
 * @load_time, in nanoseconds of CLOCK_BOOTTIME. @func_info and @line_info are arrays of the
 * uapi's structs, as they were loaded, and refer to @btf.
 */
KSU_RECORD(bpf_prog, 531, none)
	KSU_ENUM(1, type, 18)			/* BPF_PROG_TYPE_* */
	KSU_STRING(2, name, 15)
	KSU_BLOB(3, insns)
	KSU_FLAGS(4, flags, KSU_BPF_PROG_FLAGS)
	KSU_U32(5, expected_attach_type)
	KSU_BOOL(6, gpl_compatible)
	KSU_U32(7, uid)
	KSU_U64(8, load_time)
	KSU_OPT_REF(9, btf, bpf_btf)
	KSU_BLOB(10, func_info)
	KSU_BLOB(11, line_info)
KSU_END

/* A map is @bound if no instruction names it, and it comes from BPF_PROG_BIND_MAP. */
KSU_RECORD(bpf_prog_map, 532, bpf_prog)
	KSU_REF(1, map, bpf_map)
	KSU_BOOL(2, bound)
KSU_END

/* A link for a cgroup. It has been detached, unless a bpf_attachment names it. */
KSU_RECORD(bpf_link, 701, none)
	KSU_REF(1, prog, bpf_prog)
	KSU_ENUM(2, type, 9)			/* BPF_CGROUP_* */
KSU_END

/*
 * What BPF_PROG_ATTACH has done or, if there is a @link, BPF_LINK_CREATE. The attachments are
 * made again in the order of their ids.
 */
KSU_RECORD(bpf_attachment, 533, cgroup)
	KSU_REF(1, prog, bpf_prog)
	KSU_ENUM(2, type, 9)			/* BPF_CGROUP_* */
	KSU_FLAGS(3, flags, 0x3)		/* BPF_F_ALLOW_* */
	KSU_OPT_REF(4, link, bpf_link)
KSU_END

/* The cgroup whose programs filter a socket. Without this record, it is that of its first user. */
KSU_RECORD(socket_cgroup, 534, socket)
	KSU_REF(1, cgroup, cgroup)
KSU_END

#endif /* _KSU_SCHEMA_BPF_H */
