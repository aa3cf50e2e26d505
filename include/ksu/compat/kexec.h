/* SPDX-License-Identifier: GPL-2.0 */
/* What loading and starting the fallback need that depends on the series or configuration. */
#ifndef _KSU_COMPAT_KEXEC_H
#define _KSU_COMPAT_KEXEC_H

#include <linux/kexec.h>
#include <linux/reboot.h>
#include <ksu/compat/core.h>

static inline bool ksu_kexec_load_permitted(void)
{
#if KSU_LINUX_6_12
	return kexec_load_permitted(KEXEC_TYPE_DEFAULT);
#else
	return !kexec_load_disabled;
#endif
}

/*
 * Only the first also stops a hypervisor from writing to this kernel's memory.
 * It has each CPU save its registers in crash_notes. Until an initcall has set
 * that, they would land at the start of the per-CPU area, on the stack canary.
 */
static inline void ksu_machine_crash_shutdown(struct pt_regs *regs,
					      note_buf_t __percpu *spare_notes)
{
#if defined(CONFIG_CRASH_DUMP) || !KSU_LINUX_6_12
	if (!crash_notes)
		crash_notes = spare_notes;
	machine_crash_shutdown(regs);
#else
	machine_shutdown();
#endif
}

#endif /* _KSU_COMPAT_KEXEC_H */
