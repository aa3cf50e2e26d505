/* SPDX-License-Identifier: GPL-2.0 */
/* Terminals: types 448 to 459. */
#if !defined(_KSU_SCHEMA_TTY_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_TTY_H

#include <ksu/schema.h>

#endif /* _KSU_SCHEMA_TTY_H */
