/* SPDX-License-Identifier: GPL-2.0 */
/* Pages, page tables and reverse maps: what depends on the series or the configuration. */
#ifndef _KSU_COMPAT_FOLIO_H
#define _KSU_COMPAT_FOLIO_H

#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/rmap.h>
#include <asm/pgalloc.h>
#include <ksu/compat/core.h>

#include "../../../mm/internal.h"

#if KSU_LINUX_6_12

#define ksu_free_boot_pages(page, order) __free_pages_core(page, order, MEMINIT_EARLY)

/* The locked entry for @addr, or NULL if @pmd does not point to a page table. */
#define ksu_lock_ptes(mm, pmd, addr, ptlp) pte_offset_map_lock(mm, pmd, addr, ptlp)

/* pte_offset_map_lock() enters an RCU section that sparse does not see. */
#define ksu_unlock_ptes(pte, ptl) ({ __acquire(RCU); pte_unmap_unlock(pte, ptl); })

/* The locked folio at @index, or NULL. */
static inline struct folio *ksu_lock_folio_at(struct address_space *mapping, pgoff_t index)
{
	struct folio *folio = filemap_lock_folio(mapping, index);

	return IS_ERR(folio) ? NULL : folio;
}

#define ksu_count_anon_folio(folio) mod_mthp_stat(folio_order(folio), MTHP_STAT_NR_ANON, 1)

/* Huge pages that are mostly zero are split under pressure. */
#define ksu_watch_huge_folio(folio) deferred_split_folio(folio, false)

#define ksu_mlock_folio(folio, vma) mlock_vma_folio(folio, vma)

/* Count a mapping of a new folio whole, or of a shared folio: one page of it, or all. */
#define ksu_add_exclusive_rmap(folio, vma, addr) \
	folio_add_new_anon_rmap(folio, vma, addr, RMAP_EXCLUSIVE)
#define ksu_add_shared_rmap_pte(folio, page, vma, addr) \
	folio_add_anon_rmap_pte(folio, page, vma, addr, RMAP_NONE)
#define ksu_add_shared_rmap_pmd(folio, vma, addr) \
	folio_add_anon_rmap_pmd(folio, &(folio)->page, vma, addr, RMAP_NONE)

#else /* 6.1 */

#define PMD_ORDER (PMD_SHIFT - PAGE_SHIFT)

#define ksu_free_boot_pages(page, order) __free_pages_core(page, order)
#define page_rmappable_folio(page) prep_transhuge_page(page)

/* pte_offset_map_lock() takes it on trust that there is a page table. */
#define ksu_lock_ptes(mm, pmd, addr, ptlp) \
	(pmd_trans_unstable(pmd) ? NULL : pte_offset_map_lock(mm, pmd, addr, ptlp))
#define ksu_unlock_ptes(pte, ptl) pte_unmap_unlock(pte, ptl)

#define ksu_lock_folio_at(mapping, index) filemap_lock_folio(mapping, index)

static inline void ksu_count_anon_folio(struct folio *folio) { }
static inline void ksu_watch_huge_folio(struct folio *folio) { }

#define ksu_mlock_folio(folio, vma) mlock_vma_folio(folio, vma, true)
#define ksu_add_exclusive_rmap(folio, vma, addr) page_add_new_anon_rmap(&(folio)->page, vma, addr)

/*
 * page_add_anon_rmap() cannot make a huge page mapped both whole and in parts,
 * as only a split does. Such a page is "double mapped": its whole mappings, all
 * together, add one to the count of each part. Returns the parts that had none.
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

#endif /* 6.1 */

/* ksu_add_exclusive_rmap() for a small folio, but the caller counts it in NR_ANON_MAPPED. */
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
