/* SPDX-License-Identifier: GPL-2.0 */
/* The records for leases, for fanotify, and for what watches of deleted files need. */
#if !defined(_KSU_SCHEMA_NOTIFY_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_NOTIFY_H

#include <linux/limits.h>
#include <ksu/image/schema.h>

/* The parent path has been deleted from @dir, which has been deleted too. */
KSU_RECORD(deleted_dir, 640, path)
	KSU_REF(1, dir, path)
KSU_END

/*
 * A lease that @pid has taken through the descriptor @fd. If it is being broken, it is
 * @downgrading or @ending or both. The kernel takes those steps itself after @downgrade_ns
 * and @end_ns, unless they are 0. @mtime_ns is that of the file.
 */
KSU_RECORD(lease, 641, file)
	KSU_BOOL(1, exclusive)
	KSU_ENUM(2, pid, INT_MAX)
	KSU_S32(3, fd)
	KSU_BOOL(4, downgrading)
	KSU_BOOL(5, ending)
	KSU_U64(6, downgrade_ns)
	KSU_U64(7, end_ns)
	KSU_S64(8, mtime_ns)
KSU_END

/*
 * The file causes no events, as holds for those that fanotify opens for its listener. With
 * @only_permissions, it causes all but permission events.
 */
KSU_RECORD(quiet_file, 642, file)
	KSU_BOOL(1, only_permissions)
KSU_END

/*
 * A fanotify group. @flags and @event_flags are the arguments of fanotify_init(), whose
 * caller lacked CAP_SYS_ADMIN if the group is @unprivileged.
 */
KSU_RECORD(fanotify, 643, none)
	KSU_FLAGS(1, flags, 0x3fff)
	KSU_U32(2, event_flags)
	KSU_BOOL(3, unprivileged)
	KSU_U32(4, max_events)
KSU_END

/*
 * A mark on the inode at @path, or on @mount, or on the file system of @mount. @flags and
 * the masks are FAN_MARK_* and FAN_*, as fdinfo shows them. @digest comes from
 * ksu_watched_digest(), and is 0 if nothing can change the inode during the update.
 */
KSU_RECORD(fanotify_mark, 644, fanotify)
	KSU_OPT_REF(1, path, path)
	KSU_OPT_REF(2, mount, mount)
	KSU_FLAGS(3, flags, 0x750)
	KSU_FLAGS(4, mask, 0x58079fff)
	KSU_FLAGS(5, ignore_mask, 0x58079fff)
	KSU_U64(6, digest)
KSU_END

/*
 * A queued event. It has a @path if its group reports descriptors. Otherwise it has an @fsid,
 * and file handles with their types: of an object, of the directory that has the entry @name,
 * and of the directory to which that was renamed as @new_name. Only FAN_FS_ERROR has an @error.
 */
KSU_RECORD(fanotify_event, 645, fanotify)
	KSU_FLAGS(1, mask, 0x5800dfff)
	KSU_OPT_REF(2, pid, pid)
	KSU_OPT_REF(3, path, path)
	KSU_U64(4, fsid)
	KSU_ENUM(5, object_type, 255)
	KSU_BYTES(6, object, 128)
	KSU_ENUM(7, dir_type, 255)
	KSU_BYTES(8, dir, 128)
	KSU_STRING(9, name, NAME_MAX)
	KSU_ENUM(10, new_dir_type, 255)
	KSU_BYTES(11, new_dir, 128)
	KSU_STRING(12, new_name, NAME_MAX)
	KSU_S32(13, error)
	KSU_U32(14, error_count)
KSU_END

#endif /* _KSU_SCHEMA_NOTIFY_H */
