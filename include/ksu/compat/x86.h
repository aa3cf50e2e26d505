/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how kexec and threads on x86 differ between kernels and configurations. */
#ifndef _KSU_COMPAT_X86_H
#define _KSU_COMPAT_X86_H

#include <linux/kexec.h>
#include <asm/processor.h>
#include <ksu/compat/core.h>

/*
 * Returns the root of the identity map that machine_kexec_prepare() has made. Older
 * kernels keep it in the first control page.
 */
static inline pgd_t *ksu_kimage_pgd(const struct kimage *image)
{
#ifdef CONFIG_KSU_HAS_KIMAGE_ARCH_PGD
	return image->arch.pgd;
#else
	return page_address(image->control_code_page);
#endif
}

static inline bool ksu_thread_has_shadow_stack(const struct thread_struct *thread)
{
#ifdef CONFIG_X86_USER_SHADOW_STACK
	return thread->features;
#else
	return false;
#endif
}

#endif /* _KSU_COMPAT_X86_H */
