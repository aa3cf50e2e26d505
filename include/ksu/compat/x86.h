/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_COMPAT_X86_H
#define _KSU_COMPAT_X86_H

#include <asm/processor.h>

static inline bool ksu_thread_has_shadow_stack(const struct thread_struct *thread)
{
#ifdef CONFIG_X86_USER_SHADOW_STACK
	return thread->features;
#else
	return false;
#endif
}

#endif /* _KSU_COMPAT_X86_H */
