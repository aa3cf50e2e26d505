/* SPDX-License-Identifier: GPL-2.0 */
/* Files in sysfs and cgroup2. */
#if !defined(_KSU_SCHEMA_KERNFS_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_KERNFS_H

#include <ksu/image/schema.h>

#endif /* _KSU_SCHEMA_KERNFS_H */
