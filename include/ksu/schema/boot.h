/* SPDX-License-Identifier: GPL-2.0 */
/* What identifies a boot, and the kernel log. */
#if !defined(_KSU_SCHEMA_BOOT_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_BOOT_H

#include <ksu/image/schema.h>

#endif /* _KSU_SCHEMA_BOOT_H */
