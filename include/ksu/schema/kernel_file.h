/* SPDX-License-Identifier: GPL-2.0 */
/* Describes the rarer states of open files in /proc, sysfs, cgroup2 and their like. */
#if !defined(_KSU_SCHEMA_KERNEL_FILE_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_KERNEL_FILE_H

#include <linux/limits.h>
#include <ksu/image/schema.h>

/*
 * Says that the path goes on, from the directory that its own record names, with a @name
 * that no longer exists. That is the name of a task that has exited, or of a node that the
 * kernel has removed, and may have several components. The other fields describe the last.
 */
KSU_RECORD(gone_name, 681, path)
	KSU_STRING(1, name, PATH_MAX - 1)
	KSU_FLAGS(2, mode, 0177777)
	KSU_U32(3, uid)
	KSU_U32(4, gid)
	KSU_U64(5, ino)
KSU_END

/* The trigger of a file in /proc/pressure, as it would be written. See pressure_trigger. */
KSU_RECORD(system_trigger, 682, proc_file)
	KSU_STRING(1, text, 31)
	KSU_BOOL(2, has_fired)
KSU_END

/* The peak that an open memory.peak or memory.swap.peak has had since it was written to. */
KSU_RECORD(own_peak, 683, kernfs_file)
	KSU_U64(1, bytes)
KSU_END

/* An open file or directory in debugfs, tracefs or securityfs. See proc_file for the fields. */
KSU_RECORD(plain_file, 684, none)
	KSU_REF(1, path, path)
	KSU_S64(2, index)
	KSU_S64(3, read_pos)
	KSU_BLOB(4, unread)
KSU_END

#endif /* _KSU_SCHEMA_KERNEL_FILE_H */
