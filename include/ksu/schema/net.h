/* SPDX-License-Identifier: GPL-2.0 */
/* Sockets in general, TCP and UDP: types 320 to 383. */
#if !defined(_KSU_SCHEMA_NET_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_NET_H

#include <ksu/schema.h>

#endif /* _KSU_SCHEMA_NET_H */
