/* SPDX-License-Identifier: GPL-2.0 */
/* What arch/x86/ksu/mm.c needs that depends on the series or the configuration. */
#ifndef _KSU_COMPAT_X86_MM_H
#define _KSU_COMPAT_X86_MM_H

#include <linux/mmu_context.h>
#include <linux/pkeys.h>

#ifdef CONFIG_MODIFY_LDT_SYSCALL
static inline bool ksu_mm_has_ldt(struct mm_struct *mm)
{
	return READ_ONCE(mm->context.ldt);
}
#else
static inline bool ksu_mm_has_ldt(struct mm_struct *mm) { return false; }
#endif

#ifdef CONFIG_X86_INTEL_MEMORY_PROTECTION_KEYS
/* Key 0 is always there. */
static inline bool ksu_mm_has_pkeys(struct mm_struct *mm)
{
	return mm_pkey_allocation_map(mm) & ~1;
}
#else
static inline bool ksu_mm_has_pkeys(struct mm_struct *mm) { return false; }
#endif

#endif /* _KSU_COMPAT_X86_MM_H */
