// SPDX-License-Identifier: GPL-2.0
/* All the booting that a kernel needs to validate an image. */
#include "test.h"

#include <asm/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <ksu/engine/kind.h>

static __attr(constructor) void boot(void)
{
	/* The stack protector has its canary at the start of the per-CPU data. */
	static char per_cpu[64];

	syscall(SYS_arch_prctl, ARCH_SET_GS, per_cpu);
	ksu_kinds_init();
}

int __cond_resched(void)
{
	return 0;
}
