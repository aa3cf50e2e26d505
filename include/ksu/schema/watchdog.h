/* SPDX-License-Identifier: GPL-2.0 */
/* Hardware watchdogs. */
#if !defined(_KSU_SCHEMA_WATCHDOG_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_WATCHDOG_H

#include <ksu/image/schema.h>

/*
 * An open watchdog, whose node is in @directory. That is watchdog@index, or with @misc_node
 * just watchdog. @address is the name of its parent device, and tells apart those that have
 * the same @identity. The timeouts are in seconds. @may_close says that the last write had
 * the magic character.
 */
KSU_RECORD(watchdog_file, 620, none)
	KSU_REF(1, directory, path)
	KSU_BOOL(2, misc_node)
	KSU_U32(3, index)
	KSU_STRING(4, identity, 32)
	KSU_STRING(5, address, 63)
	KSU_U32(6, timeout)
	KSU_U32(7, pretimeout)
	KSU_STRING(8, governor, 31)
	KSU_U32(9, boot_status)
	KSU_BOOL(10, may_close)
	KSU_BOOL(11, active)
KSU_END

#endif /* _KSU_SCHEMA_WATCHDOG_H */
