/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how loading and starting the fallback differ between kernels and configurations. */
#ifndef _KSU_COMPAT_KEXEC_H
#define _KSU_COMPAT_KEXEC_H

#include <linux/kexec.h>
#include <linux/reboot.h>
#include <ksu/compat/core.h>

/* Newer kernels can also limit the number of loads. Older ones can only disable loading. */
static inline bool ksu_kexec_load_permitted(void)
{
#ifdef CONFIG_KSU_HAS_KEXEC_LOAD_PERMITTED
	return kexec_load_permitted(KEXEC_TYPE_DEFAULT);
#else
	return !kexec_load_disabled;
#endif
}

/*
 * Shuts the machine down for the jump to the fallback. machine_crash_shutdown() is
 * the better way, as it also stops a hypervisor from writing to this kernel's memory.
 * Newer kernels have it only with CONFIG_CRASH_DUMP.
 *
 * It makes each CPU save its registers in crash_notes, which is NULL until an initcall
 * allocates it. Without @spare_notes, the registers would then land at the start of
 * the per-CPU area, on the stack canary.
 */
static inline void ksu_machine_crash_shutdown(struct pt_regs *regs,
					      note_buf_t __percpu *spare_notes)
{
#if defined(CONFIG_CRASH_DUMP) || !defined(CONFIG_KSU_HAS_OPTIONAL_CRASH_SHUTDOWN)
	if (!crash_notes)
		crash_notes = spare_notes;
	machine_crash_shutdown(regs);
#else
	machine_shutdown();
#endif
}

#endif /* _KSU_COMPAT_KEXEC_H */
