/* SPDX-License-Identifier: GPL-2.0 */
/* The limits and timeouts of an update as a whole. Those of one kind are in its own files. */
#ifndef _KSU_LIMITS_H
#define _KSU_LIMITS_H

#include <linux/sizes.h>
#include <linux/threads.h>

/* Pids in one call of enable_save_state(). */
#define KSU_MAX_PIDS		PID_MAX_LIMIT
/* Connections that may be closed, in one such call. */
#define KSU_MAX_DISCONNECTS	SZ_1M
/* Ties, and subtrees of tmpfs, in one such call. */
#define KSU_MAX_TIES		SZ_64K
#define KSU_MAX_SUBTREES	SZ_64K
/* Blockers that are kept on record. */
#define KSU_MAX_BLOCKERS	16384
/* Entries in a manifest. */
#define KSU_MAX_MANIFEST	65536
/* Seconds that the kept tasks get to reach a point where they can be saved. */
#define KSU_PARK_TIMEOUT	10
/* How many of those seconds a task may wait for its asynchronous I/O. */
#define KSU_ASYNC_IO_TIMEOUT	8
/* Seconds that a sync, or the freeze of one file system, may take in the pause. */
#define KSU_DISK_TIMEOUT	30
/* How long a pause waits for a task that is in a system call that cannot be resumed. */
#define KSU_UNRESUMABLE_MS		100
/* Room in the region for what kexec adds to the next kernel: purgatory and the like. */
#define KSU_TARGET_SLACK	SZ_1M
/* Memory for the user space that boots before the restore. */
#define KSU_BOOT_MEMORY		SZ_64M
/* How many times its size an initrd is taken to need once it is unpacked. */
#define KSU_INITRD_GROWTH	4

#endif /* _KSU_LIMITS_H */
