/* SPDX-License-Identifier: GPL-2.0 */
/* io_uring and native AIO: types 500 to 511. */
#if !defined(_KSU_SCHEMA_RING_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_RING_H

#include <ksu/schema.h>

#endif /* _KSU_SCHEMA_RING_H */
