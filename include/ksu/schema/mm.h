/* SPDX-License-Identifier: GPL-2.0 */
/* Memory: types 128 to 191. */
#if !defined(_KSU_SCHEMA_MM_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_MM_H

#include <ksu/schema.h>

KSU_RECORD(mm, 128, none)
	KSU_U64(1, brk)
KSU_END

#endif /* _KSU_SCHEMA_MM_H */
