/* SPDX-License-Identifier: GPL-2.0 */
/* What identifies a boot, and the kernel log. */
#if !defined(_KSU_SCHEMA_BOOT_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_BOOT_H

#include <ksu/image/schema.h>

#define KSU_LOG_TEXT_MAX 1024

/*
 * The boot id, which is all zeros if nobody has read it yet, and the numbers that the
 * last uevent and the last login session were given.
 */
KSU_RECORD(boot_identity, 540, none)
	KSU_BYTES(1, id, 16)
	KSU_U64(2, last_uevent)
	KSU_U32(3, last_session)
KSU_END

/*
 * The kernel log. @next is the sequence number of the message that comes next, and
 * @cleared that of the first one since the log was cleared. /proc/kmsg and syslog() go on
 * with the message @syslog_next. They have returned @syslog_offset bytes of it, which
 * include its time if @syslog_has_time is set.
 */
KSU_RECORD(kernel_log, 541, none)
	KSU_U64(1, next)
	KSU_U64(2, cleared)
	KSU_U64(3, syslog_next)
	KSU_U32(4, syslog_offset)
	KSU_BOOL(5, syslog_has_time)
KSU_END

/*
 * The newest messages of the log, in order and without a gap. @time is in nanoseconds.
 * @caller is a thread id, or the number of a CPU if @in_interrupt is set.
 */
KSU_RECORD(log_message, 542, kernel_log)
	KSU_BYTES(1, text, KSU_LOG_TEXT_MAX)
	KSU_U64(2, time)
	KSU_ENUM(3, facility, 255)
	KSU_ENUM(4, level, 7)
	KSU_BOOL(5, is_fragment)
	KSU_ENUM(6, caller, 0x7fffffff)
	KSU_BOOL(7, in_interrupt)
	KSU_STRING(8, subsystem, 15)
	KSU_STRING(9, device, 47)
KSU_END

/* An open /dev/kmsg. @next is the sequence number of the message that it reads next. */
KSU_RECORD(kmsg_file, 543, none)
	KSU_REF(1, path, path)
	KSU_U64(2, next)
KSU_END

/* What user space has attached to an image of the whole system. */
KSU_RECORD(attachment, 545, none)
	KSU_BLOB(1, bytes)
KSU_END

/* Process accounting is on, and writes to @file. */
KSU_RECORD(accounting, 707, none)
	KSU_REF(1, file, path)
KSU_END

/* The load averages, in units of 1/2048. */
KSU_RECORD(load_average, 708, none)
	KSU_U32(1, one_minute)
	KSU_U32(2, five_minutes)
	KSU_U32(3, fifteen_minutes)
KSU_END

#endif /* _KSU_SCHEMA_BOOT_H */
