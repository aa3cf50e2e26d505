/* SPDX-License-Identifier: GPL-2.0 */
/* Files, events and IPC: types 192 to 319. */
#if !defined(_KSU_SCHEMA_FS_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_FS_H

#include <ksu/schema.h>

KSU_RECORD(file, 192, none)
	KSU_REF(1, body, any)
KSU_END

KSU_RECORD(fd_table, 193, none)
KSU_END

KSU_RECORD(fs_context, 194, none)
KSU_END

#endif /* _KSU_SCHEMA_FS_H */
