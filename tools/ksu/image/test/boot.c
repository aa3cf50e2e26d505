// SPDX-License-Identifier: GPL-2.0
/* All the booting that a kernel needs to validate an image. */
#include "test.h"

#include <ksu/kind.h>

static __attr(constructor) void boot(void)
{
	ksu_kinds_init();
}

int __cond_resched(void)
{
	return 0;
}
