/* SPDX-License-Identifier: GPL-2.0 */
/* Describes the record of an MPTCP listener. */
#if !defined(_KSU_SCHEMA_MPTCP_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_MPTCP_H

#include <ksu/image/schema.h>

/* Says that the parent listener is the first subflow of the MPTCP socket @socket. */
KSU_RECORD(mptcp_listener, 680, tcp)
	KSU_REF(1, socket, socket)
KSU_END

#endif /* _KSU_SCHEMA_MPTCP_H */
