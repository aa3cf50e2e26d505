/* SPDX-License-Identifier: GPL-2.0 */
/* BPF programs that are attached to cgroups, and their maps. */
#if !defined(_KSU_SCHEMA_BPF_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_BPF_H

#include <ksu/image/schema.h>

#endif /* _KSU_SCHEMA_BPF_H */
