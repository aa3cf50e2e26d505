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
static inline unsigned long mm_lam_cr3_mask(struct mm_struct *mm) { return 0; }
#endif

#ifdef CONFIG_MODIFY_LDT_SYSCALL
static inline bool ksu_mm_has_ldt(struct mm_struct *mm)
{
	return READ_ONCE(mm->context.ldt);
}
#else
static inline bool ksu_mm_has_ldt(struct mm_struct *mm) { return false; }
#endif

/* Key 0 is left out of the map, and stands for no execute-only key. */
#ifdef CONFIG_X86_INTEL_MEMORY_PROTECTION_KEYS
static inline u16 ksu_mm_pkeys(struct mm_struct *mm)
{
	return mm_pkey_allocation_map(mm) & ~1;
}

static inline int ksu_mm_execute_only_pkey(struct mm_struct *mm)
{
	return max_t(int, mm->context.execute_only_pkey, 0);
}

static inline void ksu_mm_set_pkeys(struct mm_struct *mm, u16 keys, int execute_only)
{
	mm_pkey_allocation_map(mm) |= keys;
	mm->context.execute_only_pkey = execute_only ?: -1;
}
#else
static inline u16 ksu_mm_pkeys(struct mm_struct *mm) { return 0; }
static inline int ksu_mm_execute_only_pkey(struct mm_struct *mm) { return 0; }
static inline void ksu_mm_set_pkeys(struct mm_struct *mm, u16 keys, int execute_only) { }
#endif

#endif /* _KSU_COMPAT_X86_MM_H */
