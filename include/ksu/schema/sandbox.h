/* SPDX-License-Identifier: GPL-2.0 */
/* User and UTS namespaces, and labels: types 488 to 499. */
#if !defined(_KSU_SCHEMA_SANDBOX_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_SANDBOX_H

#include <ksu/schema.h>

#endif /* _KSU_SCHEMA_SANDBOX_H */
