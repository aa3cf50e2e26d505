// SPDX-License-Identifier: GPL-2.0
/*
 * Lets KSU put existing frames into a pool of huge pages, and set up reservations.
 * Implements most of <ksu/kinds/hugetlb_tail.h>.
 *
 * From hugetlb.c this needs the functions that fill, empty and resize a pool, those that find
 * and extend a struct resv_map, the HPAGE_RESV_* flags and make_huge_pte().
 */
#include <linux/ksu.h>
#include <ksu/compat/hugetlb_pool.h>
#include <ksu/kinds/hugetlb_tail.h>

/* The value of hugepages= for each size. This is static because it is set before any initcall. */
static unsigned long ksu_requests[HUGE_MAX_HSTATE] __ro_after_init;

/*
 * Gigantic pages are requested while the command line is parsed. The image cannot be read that
 * early, so every request waits in a boot that has one, if it can still be met afterwards.
 */
bool __init ksu_hugetlb_request_is_deferred(struct hstate *h)
{
	return ksu_requests[hstate_index(h)] && ksu_frames_adopted() &&
	       (!hstate_is_gigantic(h) || IS_ENABLED(CONFIG_CONTIG_ALLOC));
}

/* The hook in hugetlb_hstate_alloc_pages(). Returns true if that is to allocate nothing. */
bool __init ksu_hugetlb_defer_request(struct hstate *h)
{
	ksu_requests[hstate_index(h)] = h->max_huge_pages;
	return ksu_hugetlb_request_is_deferred(h);
}

unsigned long ksu_hugetlb_request(struct hstate *h)
{
	return ksu_requests[hstate_index(h)];
}

void __init ksu_hugetlb_apply_request(struct hstate *h)
{
	unsigned long request = ksu_hugetlb_request(h);
	nodemask_t only;
	int node;

	if (!memchr_inv(h->max_huge_pages_node, 0, sizeof(h->max_huge_pages_node))) {
		set_max_huge_pages(h, request, NUMA_NO_NODE, &node_states[N_MEMORY]);
	} else {
		for_each_node_state(node, N_MEMORY) {
			init_nodemask_of_node(&only, node);
			set_max_huge_pages(h, h->max_huge_pages_node[node], node, &only);
		}
	}
	if (h->max_huge_pages < request)
		pr_warn("ksu: only %lu of the %lu %s could be allocated\n", h->max_huge_pages,
			request, h->name);
}

void __init ksu_hugetlb_add_folio(struct hstate *h, struct folio *folio, struct list_head *batch)
{
	ksu_hugetlb_prepare(h, folio, batch);
}

void __init ksu_hugetlb_add_batch(struct hstate *h, struct list_head *batch)
{
	prep_and_add_allocated_folios(h, batch);
	h->max_huge_pages = persistent_huge_pages(h);
}

struct folio *ksu_hugetlb_dequeue(struct hstate *h)
{
	struct folio *folio = NULL;
	int node;

	spin_lock_irq(&hugetlb_lock);
	for_each_online_node(node)
		folio = folio ?: dequeue_hugetlb_folio_node_exact(h, node);
	spin_unlock_irq(&hugetlb_lock);
	return folio;
}

void ksu_hugetlb_requeue(struct folio *folio)
{
	bool is_last;

	spin_lock_irq(&hugetlb_lock);
	is_last = folio_ref_freeze(folio, 1);
	if (is_last)
		enqueue_hugetlb_folio(folio_hstate(folio), folio);
	spin_unlock_irq(&hugetlb_lock);
	if (!is_last)
		folio_put(folio);
}

void __init ksu_hugetlb_make_surplus(struct hstate *h, int node, unsigned long nr)
{
	nodemask_t only = NODE_MASK_NONE;

	if (node < MAX_NUMNODES)
		node_set(node, only);
	spin_lock_irq(&hugetlb_lock);
	while (nr && (adjust_pool_surplus(h, &only, 1) ||
		      adjust_pool_surplus(h, &node_states[N_MEMORY], 1)))
		nr--;
	h->max_huge_pages = persistent_huge_pages(h);
	spin_unlock_irq(&hugetlb_lock);
}

void ksu_hugetlb_adjust_reserved(struct hstate *h, long delta)
{
	spin_lock_irq(&hugetlb_lock);
	if (delta < 0)
		return_unused_surplus_pages(h, -delta);
	else
		h->resv_huge_pages += delta;
	spin_unlock_irq(&hugetlb_lock);
}

unsigned long ksu_hugetlb_vmemmap_freed(struct folio *folio)
{
	if (!folio_test_hugetlb_vmemmap_optimized(folio))
		return 0;
	return hugetlb_vmemmap_optimizable_size(folio_hstate(folio)) >> PAGE_SHIFT;
}

struct resv_map *ksu_inode_resv_map(struct inode *inode)
{
	return inode_resv_map(inode);
}

struct resv_map *ksu_vma_resv_map(struct vm_area_struct *vma)
{
	if (vma->vm_flags & VM_MAYSHARE || !is_vma_resv_set(vma, HPAGE_RESV_OWNER))
		return NULL;
	return vma_resv_map(vma);
}

void ksu_vma_set_resv_map(struct vm_area_struct *vma, struct resv_map *map)
{
	set_vma_resv_map(vma, map);
	set_vma_resv_flags(vma, HPAGE_RESV_OWNER);
}

bool ksu_vma_has_lost_page(struct vm_area_struct *vma)
{
	return !(vma->vm_flags & VM_MAYSHARE) && is_vma_resv_set(vma, HPAGE_RESV_UNMAPPED);
}

long ksu_resv_map_add(struct resv_map *map, long from, long to)
{
	long needed, nr = region_chg(map, from, to, &needed);

	return nr < 0 ? nr : region_add(map, from, to, needed, NULL, NULL);
}

pte_t ksu_hugetlb_make_pte(struct vm_area_struct *vma, struct folio *folio, bool writable)
{
	return make_huge_pte(vma, &folio->page, writable);
}
