/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how kernels fill a pool of huge pages. Only the tail of mm/hugetlb.c can include this. */
#ifndef _KSU_COMPAT_HUGETLB_POOL_H
#define _KSU_COMPAT_HUGETLB_POOL_H

/* Older kernels keep their pools as pages. */
#ifndef CONFIG_KSU_HAS_HUGETLB_FOLIOS
static inline void enqueue_hugetlb_folio(struct hstate *h, struct folio *folio)
{
	enqueue_huge_page(h, &folio->page);
}

static inline struct folio *dequeue_hugetlb_folio_node_exact(struct hstate *h, int nid)
{
	struct page *page = dequeue_huge_page_node_exact(h, nid);

	return page ? page_folio(page) : NULL;
}
#endif

/*
 * Newer kernels add a whole list of folios to a pool, which is faster if their vmemmap is to be
 * freed. Older ones add each as it is set up, and so leave nothing to do for the list.
 */
#ifdef CONFIG_KSU_HAS_HUGETLB_BATCHES
static inline void ksu_hugetlb_prepare(struct hstate *h, struct folio *folio,
				       struct list_head *list)
{
	init_new_hugetlb_folio(h, folio);
	list_add_tail(&folio->lru, list);
}
#else
static inline void ksu_hugetlb_prepare(struct hstate *h, struct folio *folio,
				       struct list_head *list)
{
	prep_new_huge_page(h, &folio->page, folio_nid(folio));
	free_huge_page(&folio->page);
}

static inline void prep_and_add_allocated_folios(struct hstate *h, struct list_head *list) { }
#endif

#endif /* _KSU_COMPAT_HUGETLB_POOL_H */
