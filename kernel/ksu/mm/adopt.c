// SPDX-License-Identifier: GPL-2.0
/* Turns the frames that came through the jump into ordinary folios. */
#include <linux/swap.h>

#include "memory.h"

/* Folios that are on no LRU list yet. The boot reference keeps them alive and whole. */
static LIST_HEAD(adopted);

/* Whether nobody has claimed a frame that is known to be kept. */
bool ksu_frame_is_free(struct page *page)
{
	return !PageCompound(page) && page_ref_count(page) == 1 && !page->mapping;
}

static bool join_frames(struct page *head)
{
	unsigned int i;

	if (page_zone(head) != page_zone(nth_page(head, KSU_HUGE_NR - 1)))
		return false;
	for (i = 0; i < KSU_HUGE_NR; i++) {
		if (!ksu_frame_is_free(nth_page(head, i)))
			return false;
	}
	for (i = 1; i < KSU_HUGE_NR; i++)
		set_page_count(nth_page(head, i), 0);
	prep_compound_page(head, PMD_ORDER);
	page_rmappable_folio(head);
	return true;
}

/**
 * ksu_adopt() - claim kept frames as a folio
 * @pfn: The first frame.
 * @huge: Whether to take enough for a huge page, rather than one.
 * @mm: Whose cgroup pays, or NULL for the active one.
 *
 * Does not sleep. The caller gives the folio its mapping, and takes its own
 * references.
 *
 * Return: The folio, or NULL if a frame has been claimed before.
 */
struct folio *ksu_adopt(unsigned long pfn, bool huge, struct mm_struct *mm)
{
	struct page *page = pfn_to_page(pfn);
	struct folio *folio;

	if (huge ? !join_frames(page) : !ksu_frame_is_free(page))
		return NULL;
	folio = page_folio(page);
	/* The memory is in use already, so this is a charge that may exceed the limit. */
	if (folio_memcg(folio) || mem_cgroup_charge(folio, mm, GFP_ATOMIC))
		return NULL;
	list_add_tail(&folio->lru, &adopted);
	return folio;
}

/* A &ksu_kind.tidy. The first call hands all adopted folios to reclaim. */
void ksu_adopt_finish(struct ksu_restore *r, struct ksu_object *obj)
{
	struct folio *folio, *next;

	if (list_empty(&adopted))
		return;
	list_for_each_entry_safe(folio, next, &adopted, lru) {
		folio_add_lru(folio);
		cond_resched();
	}
	INIT_LIST_HEAD(&adopted);
	lru_add_drain_all();
}
