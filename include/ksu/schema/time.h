/* SPDX-License-Identifier: GPL-2.0 */
/* Timers and the vDSO: types 64 to 95. */
#if !defined(_KSU_SCHEMA_TIME_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_TIME_H

#include <ksu/schema.h>

#endif /* _KSU_SCHEMA_TIME_H */
