/* SPDX-License-Identifier: GPL-2.0 */
/* Unix and netlink sockets: types 384 to 447. */
#if !defined(_KSU_SCHEMA_UNIX_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_UNIX_H

#include <ksu/schema.h>

#endif /* _KSU_SCHEMA_UNIX_H */
