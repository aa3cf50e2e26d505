/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how address spaces and mappings differ between kernels and configurations. */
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

/* The KSU_MMF_* are bits of mm->flags. They are masks, so that a missing one can be 0. */
#ifdef MMF_HAS_MDWE
#define KSU_MMF_MDWE		BIT(MMF_HAS_MDWE)
#else
#define KSU_MMF_MDWE		0UL
#endif

#ifdef MMF_HAS_MDWE_NO_INHERIT
#define KSU_MMF_MDWE_NO_INHERIT	BIT(MMF_HAS_MDWE_NO_INHERIT)
#else
#define KSU_MMF_MDWE_NO_INHERIT	0UL
#endif

#ifdef MMF_VM_MERGE_ANY
#define KSU_MMF_MERGE_ANY	(IS_ENABLED(CONFIG_KSM) ? BIT(MMF_VM_MERGE_ANY) : 0)
#else
#define KSU_MMF_MERGE_ANY	0UL
#endif

/* The direction in which mmap() looks for room is a flag, or in older kernels a function. */
#ifdef MMF_TOPDOWN
#define KSU_MMF_TOPDOWN		BIT(MMF_TOPDOWN)

static inline bool ksu_mm_is_bottom_up(struct mm_struct *mm)
{
	return !test_bit(MMF_TOPDOWN, &mm->flags);
}

static inline void ksu_mm_set_bottom_up(struct mm_struct *mm, bool bottom_up)
{
	assign_bit(MMF_TOPDOWN, &mm->flags, !bottom_up);
}
#else
#define KSU_MMF_TOPDOWN		0UL

static inline bool ksu_mm_is_bottom_up(struct mm_struct *mm)
{
	return mm->get_unmapped_area == arch_get_unmapped_area;
}

static inline void ksu_mm_set_bottom_up(struct mm_struct *mm, bool bottom_up)
{
	mm->get_unmapped_area = bottom_up ? arch_get_unmapped_area : arch_get_unmapped_area_topdown;
}
#endif

/* In older kernels, no mapping is a shadow stack. */
#ifndef VM_SHADOW_STACK
#define VM_SHADOW_STACK		VM_NONE
#endif

/*
 * Older kernels can carry a droppable mapping as an ordinary one: its pages need never
 * be dropped, and its other properties have VM_* flags of their own. A bit that those
 * kernels ignore marks the mapping for the next kernel.
 */
#ifndef VM_DROPPABLE
#define VM_DROPPABLE		BIT(40)
#endif

/* Converts pages to KiB. Older kernels do not have it in mm/internal.h. */
#ifndef K
#define K(pages) ((pages) << (PAGE_SHIFT - 10))
#endif

/* Older kernels set these fields directly. */
#ifndef CONFIG_KSU_HAS_VMA_SET_RANGE
static inline void vma_set_range(struct vm_area_struct *vma, unsigned long start,
				 unsigned long end, pgoff_t pgoff)
{
	vma->vm_start = start;
	vma->vm_end = end;
	vma->vm_pgoff = pgoff;
}
#endif

/*
 * In older kernels, vma_link() is static. insert_vm_struct() calls it, but also
 * accounts for the memory and resets vm_pgoff, neither of which must happen here.
 */
#ifndef CONFIG_KSU_HAS_VMA_LINK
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
#endif

/* In older kernels, remove_vma() is static. */
#ifndef CONFIG_KSU_HAS_REMOVE_VMA
static inline void remove_vma(struct vm_area_struct *vma, bool unreachable)
{
	vma_close(vma);
	if (vma->vm_file)
		fput(vma->vm_file);
	vm_area_free(vma);
}
#endif

/* These two do what execve() does before and after it changes the task's address space. */
static inline void ksu_before_mm_switch(void)
{
#ifndef CONFIG_KSU_HAS_RSS_WITHOUT_TASK_CACHE
	/* In older kernels, a task caches its changes to the page counts of its address space. */
	sync_mm_rss(current->mm);
#endif
#ifdef CONFIG_KSU_HAS_MM_CID
	/* In newer kernels, a task has a concurrency id that belongs to its address space. */
	sched_mm_cid_before_execve(current);
#endif
}

static inline void ksu_after_mm_switch(void)
{
#ifdef CONFIG_KSU_HAS_MM_CID
	sched_mm_cid_after_execve(current);
#endif
}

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
 * Moves the current task into @mm. exec_mmap() cannot be used for that, because it
 * resets state that the other threads in @mm rely on.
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
	/* In older kernels, anon_name is in a union with the node for the file's i_mmap tree. */
	if (vma->vm_file && !IS_ENABLED(CONFIG_KSU_HAS_ANON_SHMEM_NAME))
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
