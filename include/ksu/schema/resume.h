/* SPDX-License-Identifier: GPL-2.0 */
/* Interrupted system calls: types 96 to 127. */
#if !defined(_KSU_SCHEMA_RESUME_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_RESUME_H

#include <ksu/schema.h>

#endif /* _KSU_SCHEMA_RESUME_H */
