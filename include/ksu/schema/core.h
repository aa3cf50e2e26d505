/* SPDX-License-Identifier: GPL-2.0 */
/* The image as a whole. */
#if !defined(_KSU_SCHEMA_CORE_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_CORE_H

#include <ksu/image/schema.h>

/* An entry that the restoring kernel's manifest must have, with at least this @value. */
KSU_RECORD(need, 2, none)
	KSU_U32(1, what)
	KSU_U32(2, number)
	KSU_U64(3, value)
	KSU_STRING(4, name, 31)
KSU_END

#endif /* _KSU_SCHEMA_CORE_H */
