/* SPDX-License-Identifier: GPL-2.0 */
/* Files in sysfs and cgroup2. */
#if !defined(_KSU_SCHEMA_KERNFS_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_KERNFS_H

#include <linux/limits.h>
#include <ksu/image/schema.h>

/* An open file or directory. The other fields are those of a proc_file. */
KSU_RECORD(kernfs_file, 520, none)
	KSU_REF(1, path, path)
	KSU_S64(2, index)
	KSU_S64(3, read_pos)
	KSU_BLOB(4, unread)
KSU_END

/* What was written to a pressure file. @has_fired says that the next poll reports an event. */
KSU_RECORD(pressure_trigger, 574, kernfs_file)
	KSU_BOOL(1, is_full)
	KSU_U32(2, threshold_us)
	KSU_U32(3, window_us)
	KSU_BOOL(4, has_fired)
KSU_END

/* A watch on a file or directory that has been removed. It reports nothing, but is not ended. */
KSU_RECORD(inotify_idle_watch, 524, inotify)
	KSU_ENUM(1, wd, INT_MAX)
	KSU_U32(2, mask)
KSU_END

#endif /* _KSU_SCHEMA_KERNFS_H */
