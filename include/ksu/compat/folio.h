/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how folios, page tables and reverse maps differ between kernels and configurations. */
#ifndef _KSU_COMPAT_FOLIO_H
#define _KSU_COMPAT_FOLIO_H

#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/rmap.h>
#include <asm/pgalloc.h>
#include <ksu/compat/core.h>

#include "../../../mm/internal.h"

/* Older kernels have no public name for this order. */
#ifndef PMD_ORDER
#define PMD_ORDER (PMD_SHIFT - PAGE_SHIFT)
#endif

/* Newer kernels must be told whether the pages come from boot or from memory hotplug. */
#ifdef CONFIG_KSU_HAS_FREE_PAGES_CORE_CONTEXT
#define ksu_free_boot_pages(page, order) __free_pages_core(page, order, MEMINIT_EARLY)
#else
#define ksu_free_boot_pages(page, order) __free_pages_core(page, order)
#endif

/* Older kernels have another function to prepare a huge page for being mapped. */
#ifndef CONFIG_KSU_HAS_PAGE_RMAPPABLE_FOLIO
#define page_rmappable_folio(page) prep_transhuge_page(page)
#endif

/*
 * ksu_lock_ptes() locks the page table that @pmd points to and returns its entry
 * for @addr, or returns NULL if @pmd points to no page table. In older kernels,
 * pte_offset_map_lock() leaves that check to its caller.
 */
#ifdef CONFIG_KSU_HAS_FALLIBLE_PTE_MAP
#define ksu_lock_ptes(mm, pmd, addr, ptlp) pte_offset_map_lock(mm, pmd, addr, ptlp)
/* pte_offset_map_lock() enters an RCU section that sparse does not see. */
#define ksu_unlock_ptes(pte, ptl) ({ __acquire(RCU); pte_unmap_unlock(pte, ptl); })
#else
#define ksu_lock_ptes(mm, pmd, addr, ptlp) \
	(pmd_trans_unstable(pmd) ? NULL : pte_offset_map_lock(mm, pmd, addr, ptlp))
#define ksu_unlock_ptes(pte, ptl) pte_unmap_unlock(pte, ptl)
#endif

/*
 * Returns the folio at @index, locked, or NULL if there is none. For that case
 * filemap_lock_folio() returns an ERR_PTR() in newer kernels, and NULL in older ones.
 */
static inline struct folio *ksu_lock_folio_at(struct address_space *mapping, pgoff_t index)
{
	struct folio *folio = filemap_lock_folio(mapping, index);

	return IS_ERR(folio) ? NULL : folio;
}

/* Only newer kernels count the anonymous folios of each size. */
#ifdef CONFIG_KSU_HAS_MTHP_STAT_NR_ANON
#define ksu_count_anon_folio(folio) mod_mthp_stat(folio_order(folio), MTHP_STAT_NR_ANON, 1)
#else
static inline void ksu_count_anon_folio(struct folio *folio) { }
#endif

/* Newer kernels queue every huge page, to split it under memory pressure if it is mostly zero. */
#ifdef CONFIG_KSU_HAS_UNDERUSED_THP_SHRINKER
#define ksu_watch_huge_folio(folio) deferred_split_folio(folio, false)
#else
static inline void ksu_watch_huge_folio(struct folio *folio) { }
#endif

/* This is for a folio that is mapped whole, which older kernels must be told. */
#ifdef CONFIG_KSU_HAS_MLOCK_WITHOUT_COMPOUND
#define ksu_mlock_folio(folio, vma) mlock_vma_folio(folio, vma)
#else
#define ksu_mlock_folio(folio, vma) mlock_vma_folio(folio, vma, true)
#endif

/* Counts the first mapping of a new anonymous folio. Older kernels imply that it is exclusive. */
#ifdef CONFIG_KSU_HAS_NEW_ANON_RMAP_FLAGS
#define ksu_add_exclusive_rmap(folio, vma, addr) \
	folio_add_new_anon_rmap(folio, vma, addr, RMAP_EXCLUSIVE)
#else
#define ksu_add_exclusive_rmap(folio, vma, addr) page_add_new_anon_rmap(&(folio)->page, vma, addr)
#endif

/*
 * These count one more mapping of a shared anonymous folio: of one page by a PTE,
 * or of the whole folio by a PMD. The caller must hold the page table's lock.
 *
 * In older kernels only a split leaves a huge page mapped both by PMDs and by PTEs.
 * page_add_anon_rmap() cannot produce that state, so the counting is done here.
 */
#ifdef CONFIG_KSU_HAS_FOLIO_ADD_ANON_RMAP
#define ksu_add_shared_rmap_pte(folio, page, vma, addr) \
	folio_add_anon_rmap_pte(folio, page, vma, addr, RMAP_NONE)
#define ksu_add_shared_rmap_pmd(folio, vma, addr) \
	folio_add_anon_rmap_pmd(folio, &(folio)->page, vma, addr, RMAP_NONE)
#else
/*
 * Marks @folio as "double mapped": all its PMD mappings together then add one to
 * the map count of each page. Returns the number of pages that had no mapping of
 * their own, or 0 if the folio was marked already.
 */
static inline int ksu_double_map(struct folio *folio)
{
	int i, unmapped = 0;

	if (TestSetPageDoubleMap(&folio->page))
		return 0;
	for (i = 0; i < folio_nr_pages(folio); i++)
		unmapped += atomic_inc_and_test(&folio_page(folio, i)->_mapcount);
	return unmapped;
}

static inline void ksu_add_shared_rmap_pte(struct folio *folio, struct page *page,
					   struct vm_area_struct *vma, unsigned long addr)
{
	if (folio_test_large(folio) && folio_entire_mapcount(folio))
		ksu_double_map(folio);
	if (atomic_inc_and_test(&page->_mapcount))
		__lruvec_stat_mod_folio(folio, NR_ANON_MAPPED, 1);
	mlock_vma_folio(folio, vma, false);
}

static inline void ksu_add_shared_rmap_pmd(struct folio *folio, struct vm_area_struct *vma,
					   unsigned long addr)
{
	int nr = folio_nr_pages(folio);

	if (!folio_entire_mapcount(folio)) {
		__lruvec_stat_mod_folio(folio, NR_ANON_THPS, nr);
		__lruvec_stat_mod_folio(folio, NR_ANON_MAPPED,
					folio_mapped(folio) ? ksu_double_map(folio) : nr);
	}
	atomic_inc(folio_mapcount_ptr(folio));
}
#endif

/*
 * Does what ksu_add_exclusive_rmap() does for a small folio, except that the caller
 * must count the folio in NR_ANON_MAPPED.
 */
static inline void ksu_set_exclusive_rmap(struct folio *folio, struct anon_vma *anon_vma,
					  pgoff_t index)
{
	WRITE_ONCE(folio->mapping, (void *)anon_vma + PAGE_MAPPING_ANON);
	folio->index = index;
	atomic_set(&folio->_mapcount, 0);
	SetPageAnonExclusive(&folio->page);
}

#ifdef CONFIG_TRANSPARENT_HUGEPAGE
static inline bool ksu_has_huge_pages(void)
{
	return has_transparent_hugepage();
}

/* Returns the page that a huge entry maps, or NULL for the huge zero page. */
static inline struct page *ksu_huge_page(struct vm_area_struct *vma, unsigned long addr, pmd_t pmd)
{
	return vm_normal_page_pmd(vma, addr, pmd);
}

/*
 * Maps @folio with @pmd, which must be empty, and deposits @table for a later split.
 * The caller must hold the PMD's lock.
 */
static inline void ksu_set_huge_pmd(struct vm_area_struct *vma, unsigned long addr, pmd_t *pmd,
				    struct folio *folio, pgtable_t table)
{
	pmd_t entry = mk_huge_pmd(&folio->page, vma->vm_page_prot);

	lockdep_assert_held(pmd_lockptr(vma->vm_mm, pmd));
	if (folio_test_swapbacked(folio))
		entry = pmd_mkdirty(entry);
	if (PageAnonExclusive(&folio->page))
		entry = maybe_pmd_mkwrite(entry, vma);
	pgtable_trans_huge_deposit(vma->vm_mm, pmd, table);
	set_pmd_at(vma->vm_mm, addr, pmd, entry);
	update_mmu_cache_pmd(vma, addr, pmd);
	mm_inc_nr_ptes(vma->vm_mm);
	ksu_watch_huge_folio(folio);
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

#endif /* _KSU_COMPAT_FOLIO_H */
