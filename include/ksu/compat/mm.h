/* SPDX-License-Identifier: GPL-2.0 */
/* Address spaces and mappings: what depends on the series or the configuration. */
#ifndef _KSU_COMPAT_MM_H
#define _KSU_COMPAT_MM_H

#include <linux/mm.h>
#include <linux/file.h>
#include <linux/khugepaged.h>
#include <linux/ksm.h>
#include <linux/mm_inline.h>
#include <linux/mmu_context.h>
#include <linux/sched/coredump.h>
#include <linux/sched/mm.h>
#include <linux/sched/task.h>
#include <ksu/compat/core.h>

#include "../../../mm/internal.h"

#if KSU_LINUX_6_12

/* Bits of mm->flags, as masks, so that a series without one can say 0. */
#define KSU_MMF_MDWE		BIT(MMF_HAS_MDWE)
#define KSU_MMF_MDWE_NO_INHERIT	BIT(MMF_HAS_MDWE_NO_INHERIT)
#define KSU_MMF_MERGE_ANY	(IS_ENABLED(CONFIG_KSM) ? BIT(MMF_VM_MERGE_ANY) : 0)
#define KSU_MMF_TOPDOWN		BIT(MMF_TOPDOWN)

static inline bool ksu_mm_is_bottom_up(struct mm_struct *mm)
{
	return !test_bit(MMF_TOPDOWN, &mm->flags);
}

static inline void ksu_mm_set_bottom_up(struct mm_struct *mm, bool bottom_up)
{
	assign_bit(MMF_TOPDOWN, &mm->flags, !bottom_up);
}

/* Bracket a change of the current task's address space. */
static inline void ksu_before_mm_switch(void)
{
	sched_mm_cid_before_execve(current);
}

static inline void ksu_after_mm_switch(void)
{
	sched_mm_cid_after_execve(current);
}

#else /* 6.1 */

#define KSU_MMF_MDWE		0UL
#define KSU_MMF_MDWE_NO_INHERIT	0UL
#define KSU_MMF_MERGE_ANY	0UL
#define KSU_MMF_TOPDOWN		0UL
#define VM_SHADOW_STACK		VM_NONE

/*
 * Droppable memory need not ever be dropped, and has flags of their own for all
 * else that it promises. A bit that 6.1 ignores marks it for the next kernel.
 */
#define VM_DROPPABLE		BIT(40)

/* The layout is a function pointer. */
static inline bool ksu_mm_is_bottom_up(struct mm_struct *mm)
{
	return mm->get_unmapped_area == arch_get_unmapped_area;
}

static inline void ksu_mm_set_bottom_up(struct mm_struct *mm, bool bottom_up)
{
	mm->get_unmapped_area = bottom_up ? arch_get_unmapped_area : arch_get_unmapped_area_topdown;
}

/* A task caches changes to the page counts of its address space. */
static inline void ksu_before_mm_switch(void)
{
	sync_mm_rss(current->mm);
}

static inline void ksu_after_mm_switch(void) { }

static inline void vma_set_range(struct vm_area_struct *vma, unsigned long start,
				 unsigned long end, pgoff_t pgoff)
{
	vma->vm_start = start;
	vma->vm_end = end;
	vma->vm_pgoff = pgoff;
}

/* These two are static. insert_vm_struct() would also account and renumber the pages. */
static inline int vma_link(struct mm_struct *mm, struct vm_area_struct *vma)
{
	unsigned long account = vma->vm_flags & VM_ACCOUNT;
	pgoff_t pgoff = vma->vm_pgoff;
	int err;

	vma->vm_flags &= ~VM_ACCOUNT;
	err = insert_vm_struct(mm, vma);
	vma->vm_flags |= account;
	vma->vm_pgoff = pgoff;
	return err;
}

static inline void remove_vma(struct vm_area_struct *vma, bool unreachable)
{
	vma_close(vma);
	if (vma->vm_file)
		fput(vma->vm_file);
	vm_area_free(vma);
}

#define K(pages) ((pages) << (PAGE_SHIFT - 10))

#endif /* 6.1 */

#ifdef CONFIG_MEMBARRIER
static inline int ksu_membarrier_state(struct mm_struct *mm)
{
	return atomic_read(&mm->membarrier_state);
}

static inline void ksu_set_membarrier_state(struct mm_struct *mm, int state)
{
	atomic_set(&mm->membarrier_state, state);
}

#define KSU_MEMBARRIER_STATE(name) (MEMBARRIER_STATE_##name | MEMBARRIER_STATE_##name##_READY)
#else
static inline int ksu_membarrier_state(struct mm_struct *mm) { return 0; }
static inline void ksu_set_membarrier_state(struct mm_struct *mm, int state) { }
#define KSU_MEMBARRIER_STATE(...) 0
#endif

/*
 * Moves the current task into @mm. exec_mmap() will not do: it resets state
 * that the threads already there rely on.
 */
static inline void ksu_switch_mm(struct mm_struct *mm)
{
	struct mm_struct *old = current->mm;

	mmget(mm);
	ksu_before_mm_switch();
	task_lock(current);
	local_irq_disable();
	current->active_mm = mm;
	current->mm = mm;
	membarrier_update_current_mm(mm);
	switch_mm_irqs_off(old, mm, current);
	local_irq_enable();
	task_unlock(current);
	ksu_after_mm_switch();
	lru_gen_use_mm(mm);
	mm_update_next_owner(old);
	mmput(old);
}

#ifdef CONFIG_ANON_VMA_NAME
static inline const char *ksu_vma_name(struct vm_area_struct *vma)
{
	return anon_vma_name(vma) ? anon_vma_name(vma)->name : "";
}

static inline int ksu_vma_set_name(struct vm_area_struct *vma, const char *name)
{
	/* 6.1 keeps the name where a mapping of a file has its place in the file's tree. */
	if (vma->vm_file && !KSU_LINUX_6_12)
		return -EOPNOTSUPP;
	vma->anon_name = anon_vma_name_alloc(name);
	return vma->anon_name ? 0 : -ENOMEM;
}
#else
static inline const char *ksu_vma_name(struct vm_area_struct *vma) { return ""; }

static inline int ksu_vma_set_name(struct vm_area_struct *vma, const char *name)
{
	return -EOPNOTSUPP;
}
#endif

#ifdef CONFIG_KSM
static inline unsigned long ksu_merged_pages(struct mm_struct *mm)
{
	return READ_ONCE(mm->ksm_merging_pages);
}

static inline int ksu_enable_merging(struct mm_struct *mm)
{
	return test_bit(MMF_VM_MERGEABLE, &mm->flags) ? 0 : __ksm_enter(mm);
}
#else
static inline unsigned long ksu_merged_pages(struct mm_struct *mm) { return 0; }
static inline int ksu_enable_merging(struct mm_struct *mm) { return 0; }
#endif

#endif /* _KSU_COMPAT_MM_H */
