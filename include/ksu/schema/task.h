/* SPDX-License-Identifier: GPL-2.0 */
/* Tasks and processes: types 16 to 63. */
#if !defined(_KSU_SCHEMA_TASK_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_TASK_H

#include <ksu/schema.h>

KSU_RECORD(pid, 16, none)
	KSU_U32(1, nr)
KSU_END

KSU_RECORD(cred, 17, none)
	KSU_U32(1, uid)
KSU_END

KSU_RECORD(process, 18, none)
	KSU_OPT_REF(1, parent, task)
KSU_END

KSU_RECORD(task, 19, process)
	KSU_REF(1, pid, pid)
KSU_END

#endif /* _KSU_SCHEMA_TASK_H */
