// SPDX-License-Identifier: GPL-2.0
/*
 * Lets the xsave state move between kernels that differ in whether it includes PKRU.
 *
 * PKRU is the only component that depends on the kernel's series and configuration.
 * Linux 6.1 enables it whenever the CPU has it, and later series only together with
 * protection keys. So PKRU is left out of the register sets in the image, and thread.c
 * carries it instead. It is also removed from a signal frame that returns in a kernel
 * without it.
 */

#include <linux/elf.h>
#include <linux/init.h>
#include <linux/sched.h>
#include <linux/uaccess.h>
#include <asm/fpu/xstate.h>
#include <asm/ksu.h>
#include <asm/sigcontext.h>
#include <ksu/kinds/registers.h>

static u32 pkru_offset __ro_after_init;

/* The offset is read only once, because CPUID is slow under a hypervisor. */
static int __init find_pkru(void)
{
	u32 size, ecx, edx;

	if (cpu_feature_enabled(X86_FEATURE_XSAVE))
		cpuid_count(XSTATE_CPUID, XFEATURE_PKRU, &size, &pkru_offset, &ecx, &edx);
	return 0;
}
arch_initcall(find_pkru);

void ksu_arch_trim_regset(unsigned int note, void *data)
{
	struct xregs_state *xsave = data;

	if (note != NT_X86_XSTATE || !(xsave->header.xfeatures & XFEATURE_MASK_PKRU))
		return;
	xsave->header.xfeatures &= ~XFEATURE_MASK_PKRU;
	memset(data + pkru_offset, 0, sizeof(struct pkru_state));
}

/* Without this, sigreturn() would fault on such a frame, or silently drop its AVX state. */
bool ksu_convert_sigframe(void __user *buf, const struct _fpx_sw_bytes *sw)
{
	u64 foreign = sw->xfeatures & ~current->thread.fpu.fpstate->user_xfeatures;
	struct xregs_state __user *frame = buf;
	u64 in_use;
	u32 magic;

	if (likely(foreign != XFEATURE_MASK_PKRU) || sw->magic1 != FP_XSTATE_MAGIC1)
		return false;
	if (get_user(magic, (u32 __user *)(buf + sw->xstate_size)) || magic != FP_XSTATE_MAGIC2)
		return false;
	return !get_user(in_use, &frame->header.xfeatures) &&
	       !put_user(in_use & ~XFEATURE_MASK_PKRU, &frame->header.xfeatures);
}
