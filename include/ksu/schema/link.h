/* SPDX-License-Identifier: GPL-2.0 */
/* The record for what user space can neither read nor set of a network namespace's links. */
#if !defined(_KSU_SCHEMA_LINK_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_LINK_H

#include <ksu/image/schema.h>

/* The @last index that a network namespace has given to a link. It may be the initial one. */
KSU_RECORD(link_cursor, 602, none)
	KSU_OPT_REF(1, ns, net_ns)
	KSU_ENUM(2, last, 0x7fffffff)
KSU_END

#endif /* _KSU_SCHEMA_LINK_H */
