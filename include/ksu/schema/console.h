/* SPDX-License-Identifier: GPL-2.0 */
/* Virtual consoles, framebuffers and input: types 460 to 475. */
#if !defined(_KSU_SCHEMA_CONSOLE_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_CONSOLE_H

#include <ksu/schema.h>

#endif /* _KSU_SCHEMA_CONSOLE_H */
