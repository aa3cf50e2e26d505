/* SPDX-License-Identifier: GPL-2.0 */
/* What containers add to the mounts and paths of mount.h and fs.h. */
#if !defined(_KSU_SCHEMA_CONTAINER_MOUNT_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_CONTAINER_MOUNT_H

#include <ksu/image/schema.h>

/* Says that the root of the mount is a namespace or a terminal, which may be restored later. */
KSU_RECORD(late_root, 760, ns_mount)
KSU_END

/*
 * The parent path has no name, and is the file of a namespace whose @type is a CLONE_NEW*. A
 * mount, pid, time or UTS namespace is @ns. For the others, a child such as in_net_ns names it.
 * Without either, it is the initial namespace.
 */
KSU_RECORD(ns_place, 761, path)
	KSU_U32(1, type)
	KSU_OPT_REF(2, ns, any)
KSU_END

/* The parent path has no name, and is the node in devpts of the slave of @pty. */
KSU_RECORD(pty_place, 762, path)
	KSU_REF(1, pty, pty)
KSU_END

/* The pid namespace that a proc shows, unless that is the initial one. */
KSU_RECORD(proc_instance, 763, mount)
	KSU_REF(1, ns, pid_ns)
KSU_END

/*
 * The permissions and the owner of the ptmx of a devpts. Unless the instance @uses_reserve, it
 * cannot have the ptys that kernel.pty.reserve sets aside.
 */
KSU_RECORD(devpts_instance, 764, mount)
	KSU_FLAGS(1, mode, 07777)
	KSU_U32(2, uid)
	KSU_U32(3, gid)
	KSU_BOOL(4, uses_reserve)
KSU_END

/*
 * The parent is no namespace that a task could enter, but a tree of mounts that is attached
 * nowhere. It has been unmounted, unless a tree_handle refers to it.
 */
KSU_RECORD(loose_tree, 765, mnt_ns)
KSU_END

/* The parent has come from open_tree() or fsmount(), and closing it unmounts @tree. */
KSU_RECORD(tree_handle, 766, file)
	KSU_REF(1, tree, mnt_ns)
KSU_END

#endif /* _KSU_SCHEMA_CONTAINER_MOUNT_H */
