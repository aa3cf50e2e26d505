/* SPDX-License-Identifier: GPL-2.0 */
/* Mount namespaces: types 476 to 487. */
#if !defined(_KSU_SCHEMA_MOUNT_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_MOUNT_H

#include <ksu/schema.h>

#endif /* _KSU_SCHEMA_MOUNT_H */
