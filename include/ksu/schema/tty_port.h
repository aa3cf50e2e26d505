/* SPDX-License-Identifier: GPL-2.0 */
/* The settings that a terminal's driver keeps from one open to the next. */
#if !defined(_KSU_SCHEMA_TTY_PORT_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_TTY_PORT_H

#include <ksu/image/schema.h>

/* The port ttyS1 has the @name "ttyS" and the @number 1. The rest is as TCGETS2 returns it. */
KSU_RECORD(port_settings, 625, none)
	KSU_STRING(1, name, 63)
	KSU_U32(2, number)
	KSU_U32(3, iflag)
	KSU_U32(4, oflag)
	KSU_U32(5, cflag)
	KSU_U32(6, lflag)
	KSU_BYTES(7, cc, 32)
	KSU_U32(8, ispeed)
	KSU_U32(9, ospeed)
KSU_END

#endif /* _KSU_SCHEMA_TTY_PORT_H */
