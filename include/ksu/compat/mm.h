/* SPDX-License-Identifier: GPL-2.0 */
/* What kernel/ksu/mm/ needs that depends on the series or the configuration. */
#ifndef _KSU_COMPAT_MM_H
#define _KSU_COMPAT_MM_H

#include <linux/mm.h>
#include <linux/khugepaged.h>
#include <linux/ksm.h>
#include <linux/memcontrol.h>
#include <linux/mm_inline.h>
#include <linux/mmu_context.h>
#include <linux/rmap.h>
#include <linux/sched/mm.h>
#include <linux/sched/task.h>
#include <linux/shmem_fs.h>
#include <asm/pgalloc.h>

#include "../../../mm/internal.h"
#ifdef CONFIG_MEMCG
#include "../../../mm/memcontrol-v1.h"
#endif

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
	sched_mm_cid_before_execve(current);
	task_lock(current);
	local_irq_disable();
	current->active_mm = mm;
	current->mm = mm;
	membarrier_update_current_mm(mm);
	switch_mm_irqs_off(old, mm, current);
	local_irq_enable();
	task_unlock(current);
	sched_mm_cid_after_execve(current);
	lru_gen_use_mm(mm);
	mm_update_next_owner(old);
	mmput(old);
}

/* pte_offset_map_lock() enters an RCU section that sparse does not see. */
static inline void ksu_unlock_ptes(pte_t *pte, spinlock_t *ptl)
{
	__acquire(RCU);
	pte_unmap_unlock(pte, ptl);
}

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

#ifdef CONFIG_MEMCG
/* Whether the cgroup of @mm has room for @nr more pages, without swapping others out. */
static inline bool ksu_memcg_has_room(struct mm_struct *mm, unsigned long nr)
{
	struct mem_cgroup *leaf = get_mem_cgroup_from_mm(mm), *memcg;

	if (leaf)
		mem_cgroup_flush_stats(leaf);
	for (memcg = leaf; memcg; memcg = parent_mem_cgroup(memcg)) {
		if (memcg_page_state(memcg, NR_ANON_MAPPED) + memcg_page_state(memcg, NR_SHMEM) +
		    nr > READ_ONCE(memcg->memory.max))
			break;
	}
	mem_cgroup_put(leaf);
	return !memcg;
}

/* For memory that is in use already. An atomic charge may exceed the limit, and never fails. */
static inline void ksu_memcg_force_charge(struct mem_cgroup *memcg, unsigned int nr)
{
	try_charge(memcg, GFP_ATOMIC, nr);
}
#else
static inline void ksu_memcg_force_charge(struct mem_cgroup *memcg, unsigned int nr) { }
static inline bool ksu_memcg_has_room(struct mm_struct *mm, unsigned long nr) { return true; }
#endif

static inline bool ksu_shmem_has_policy(struct inode *inode)
{
#ifdef CONFIG_NUMA
	return !RB_EMPTY_ROOT(&SHMEM_I(inode)->policy.root);
#else
	return false;
#endif
}

static inline bool ksu_shmem_has_xattrs(struct inode *inode)
{
	return !RB_EMPTY_ROOT(&SHMEM_I(inode)->xattrs.rb_root);
}

/* Makes a folio that is not mapped yet one that all of the family of @vma may map. */
static inline void ksu_folio_set_shared_anon(struct folio *folio, struct vm_area_struct *vma,
					     pgoff_t index)
{
	__folio_set_swapbacked(folio);
	folio->index = index;
	WRITE_ONCE(folio->mapping, (void *)vma->anon_vma->root + PAGE_MAPPING_ANON);
	mod_mthp_stat(folio_order(folio), MTHP_STAT_NR_ANON, 1);
}

#ifdef CONFIG_TRANSPARENT_HUGEPAGE
static inline bool ksu_has_huge_pages(void)
{
	return has_transparent_hugepage();
}

/* The page that a huge entry maps, or NULL for the huge zero page. */
static inline struct page *ksu_huge_page(struct vm_area_struct *vma, unsigned long addr, pmd_t pmd)
{
	return vm_normal_page_pmd(vma, addr, pmd);
}

/* Fills the empty, locked @pmd, and keeps @table for when it is split. */
static inline void ksu_set_huge_pmd(struct vm_area_struct *vma, unsigned long addr, pmd_t *pmd,
				    struct folio *folio, pgtable_t table)
{
	pmd_t entry = mk_huge_pmd(&folio->page, vma->vm_page_prot);

	if (folio_test_swapbacked(folio))
		entry = pmd_mkdirty(entry);
	if (PageAnonExclusive(&folio->page))
		entry = maybe_pmd_mkwrite(entry, vma);
	pgtable_trans_huge_deposit(vma->vm_mm, pmd, table);
	set_pmd_at(vma->vm_mm, addr, pmd, entry);
	update_mmu_cache_pmd(vma, addr, pmd);
	mm_inc_nr_ptes(vma->vm_mm);
	deferred_split_folio(folio, false);
}
#else
static inline bool ksu_has_huge_pages(void) { return false; }

static inline struct page *ksu_huge_page(struct vm_area_struct *vma, unsigned long addr, pmd_t pmd)
{
	return NULL;
}

static inline void ksu_set_huge_pmd(struct vm_area_struct *vma, unsigned long addr, pmd_t *pmd,
				    struct folio *folio, pgtable_t table)
{
}
#endif

#endif /* _KSU_COMPAT_MM_H */
