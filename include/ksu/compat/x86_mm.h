/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how the x86 part of an address space differs between kernels and configurations. */
#ifndef _KSU_COMPAT_X86_MM_H
#define _KSU_COMPAT_X86_MM_H

#include <linux/mmu_context.h>
#include <linux/pkeys.h>
#include <ksu/compat/core.h>

/* These are flags of mm->context, as masks. Newer kernels define them as bit numbers. */
#ifdef CONFIG_KSU_HAS_MM_CONTEXT_BIT_NUMBERS
#define KSU_CONTEXT_UPROBE_IA32	BIT(MM_CONTEXT_UPROBE_IA32)
#define KSU_CONTEXT_VSYSCALL	BIT(MM_CONTEXT_HAS_VSYSCALL)
#else
#define KSU_CONTEXT_UPROBE_IA32	MM_CONTEXT_UPROBE_IA32
#define KSU_CONTEXT_VSYSCALL	MM_CONTEXT_HAS_VSYSCALL
#endif

/*
 * Older kernels have no linear address masking (LAM). If a process has locked its LAM
 * mode, a bit that those kernels ignore records that for the next kernel.
 */
#ifdef MM_CONTEXT_LOCK_LAM
#define KSU_CONTEXT_LOCK_LAM	BIT(MM_CONTEXT_LOCK_LAM)
#define KSU_CONTEXT_TAGGED_SVA	BIT(MM_CONTEXT_FORCE_TAGGED_SVA)
#else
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

/*
 * Protection key 0 is always allocated, so these leave it out of the map of keys. As
 * the execute-only key, 0 means that there is none.
 */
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
