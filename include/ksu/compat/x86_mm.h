/* SPDX-License-Identifier: GPL-2.0 */
/* What arch/x86/ksu/mm.c needs that depends on the series or the configuration. */
#ifndef _KSU_COMPAT_X86_MM_H
#define _KSU_COMPAT_X86_MM_H

#include <linux/mmu_context.h>
#include <linux/pkeys.h>
#include <ksu/compat/core.h>

/* The flags of mm->context, as masks. */
#if KSU_LINUX_6_12
#define KSU_CONTEXT_UPROBE_IA32	BIT(MM_CONTEXT_UPROBE_IA32)
#define KSU_CONTEXT_VSYSCALL	BIT(MM_CONTEXT_HAS_VSYSCALL)
#define KSU_CONTEXT_LOCK_LAM	BIT(MM_CONTEXT_LOCK_LAM)
#define KSU_CONTEXT_TAGGED_SVA	BIT(MM_CONTEXT_FORCE_TAGGED_SVA)
#else
#define KSU_CONTEXT_UPROBE_IA32	MM_CONTEXT_UPROBE_IA32
#define KSU_CONTEXT_VSYSCALL	MM_CONTEXT_HAS_VSYSCALL
/* No linear address masking. A bit that 6.1 ignores keeps its lock for the next kernel. */
#define KSU_CONTEXT_LOCK_LAM	BIT(2)
#define KSU_CONTEXT_TAGGED_SVA	0
#define mm_lam_cr3_mask(mm)	0
#endif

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
