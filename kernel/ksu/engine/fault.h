/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_FAULT_H
#define _KSU_FAULT_H

#include <linux/types.h>

bool __ksu_should_fail(void);

static inline bool ksu_should_fail(void)
{
	return IS_ENABLED(CONFIG_FAULT_INJECTION_DEBUG_FS) && __ksu_should_fail();
}

#endif /* _KSU_FAULT_H */
