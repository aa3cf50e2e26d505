/* SPDX-License-Identifier: GPL-2.0 */
/* The records of mount namespaces. The "mount" and "path" records are in fs.h. */
#if !defined(_KSU_SCHEMA_MOUNT_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_MOUNT_H

#include <linux/limits.h>
#include <ksu/image/schema.h>

/* What the owner of a namespace may not change about a mount. */
#define KSU_MOUNT_LOCK_ATIME	0x01
#define KSU_MOUNT_LOCK_NOEXEC	0x02
#define KSU_MOUNT_LOCK_NOSUID	0x04
#define KSU_MOUNT_LOCK_NODEV	0x08
#define KSU_MOUNT_LOCK_RDONLY	0x10
#define KSU_MOUNT_LOCK_PLACE	0x20

/*
 * A mount namespace. It is the initial one only if it has an init_ns record. Its mounts
 * are in the order of mountinfo.
 */
KSU_RECORD(mnt_ns, 476, none)
	KSU_OPT_REF(1, owner, user_ns)
KSU_END

/*
 * A mount in a namespace, described as a bind mount of @root on @point in the mount
 * @parent. Both paths are found through mounts outside the namespace. If one is
 * optional and gone, the mount is left out. Only the root of the namespace has no
 * @parent and no @point. @flags are MS_*, and @locks are KSU_MOUNT_LOCK_*. The mount is
 * a peer in @group or, if @slave is set, a slave of it.
 */
KSU_RECORD(ns_mount, 477, mnt_ns)
	KSU_REF(1, root, path)
	KSU_OPT_REF(2, parent, ns_mount)
	KSU_OPT_REF(3, point, path)
	KSU_STRING(4, source, PATH_MAX - 1)
	KSU_U32(5, flags)
	KSU_FLAGS(6, locks, 0x3f)
	KSU_OPT_REF(7, group, peer_group)
	KSU_BOOL(8, slave)
KSU_END

/*
 * Mounts that propagate to each other. @host is one of them that is in the initial
 * mount namespace. Only a group without such a mount records the @master that it is a
 * slave of. In an image of the whole system, no group has a @host.
 */
KSU_RECORD(peer_group, 478, none)
	KSU_OPT_REF(1, host, mount)
	KSU_OPT_REF(2, master, peer_group)
KSU_END

/*
 * The parent is the initial mount namespace, which only an image of the whole system
 * holds. @root is the machine's root mount, where the kernel's threads look up paths.
 */
KSU_RECORD(init_ns, 513, mnt_ns)
	KSU_REF(1, root, ns_mount)
KSU_END

/* The permissions and the owner of the root directory of one of the kernel's file systems. */
KSU_RECORD(fs_root, 514, mount)
	KSU_FLAGS(1, mode, 07777)
	KSU_U32(2, uid)
	KSU_U32(3, gid)
KSU_END

/*
 * A direct automount. The kernel writes its requests to @pipe, which the daemon passed as
 * the descriptor @fd; a catatonic mount has neither. @pgrp is the daemon's process group.
 * @timeout, and the time for which the mount has been @idle, are in seconds. @uid and @gid
 * made the last request. @ino is the number of the root directory.
 */
KSU_RECORD(autofs, 515, mount)
	KSU_OPT_REF(1, pipe, file)
	KSU_ENUM(2, fd, INT_MAX)
	KSU_REF(3, pgrp, pid)
	KSU_ENUM(4, min_protocol, INT_MAX)
	KSU_ENUM(5, max_protocol, INT_MAX)
	KSU_U64(6, timeout)
	KSU_U64(7, idle)
	KSU_BOOL(8, strict_expire)
	KSU_BOOL(9, ignore)
	KSU_U32(10, uid)
	KSU_U32(11, gid)
	KSU_U64(12, ino)
KSU_END

/* An open file through which a daemon controls automounts: /dev/autofs, or the root of one. */
KSU_RECORD(autofs_file, 516, none)
	KSU_REF(1, path, path)
KSU_END

/*
 * A descriptor of a network or IPC namespace, of @mnt_ns, of the initial namespace whose CLONE_
 * flag is @initial, or else of the initial mount namespace.
 */
KSU_RECORD(ns_file, 599, none)
	KSU_BOOL(1, is_network)
	KSU_OPT_REF(2, mnt_ns, mnt_ns)
	KSU_BOOL(3, is_ipc)
	KSU_U32(5, initial)
KSU_END

#endif /* _KSU_SCHEMA_MOUNT_H */
