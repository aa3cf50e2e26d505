// SPDX-License-Identifier: GPL-2.0
/* Turns the frames that came through the jump into ordinary folios. */
#include <linux/swap.h>
#include <ksu/image/frames.h>

#include "memory.h"

/* Makes a compound page of the kept frames from @head on. Returns false if they cannot form one. */
bool ksu_join_frames(struct page *head, unsigned int order)
{
	unsigned int i, nr = 1U << order;

	if (page_zone(head) != page_zone(nth_page(head, nr - 1)))
		return false;
	for (i = 0; i < nr; i++) {
		if (!ksu_frame_is_unclaimed(nth_page(head, i)))
			return false;
	}
	for (i = 1; i < nr; i++)
		set_page_count(nth_page(head, i), 0);
	prep_compound_page(head, order);
	return true;
}

/*
 * Starts with the current task's cgroup as the payer. That is also made the active
 * cgroup, because the task may still be using the loader's address space.
 */
void ksu_payer_begin(struct ksu_restore *r, struct ksu_payer *payer)
{
	*payer = (struct ksu_payer){
		.table = IS_ENABLED(CONFIG_MEMCG) ? ksu_payer_table(r) : NULL,
		.own = get_mem_cgroup_from_current(),
	};
	payer->memcg = payer->own;
	payer->outer = set_active_memcg(payer->own);
}

/* Makes @memcg pay for the folios that follow. This does not sleep. */
void ksu_payer_switch(struct ksu_payer *payer, struct mem_cgroup *memcg)
{
	if (memcg == payer->memcg)
		return;
	if (payer->credit)
		mem_cgroup_cancel_charge(payer->memcg, payer->credit);
	payer->credit = 0;
	payer->memcg = memcg;
}

void ksu_payer_end(struct ksu_payer *payer)
{
	ksu_payer_switch(payer, NULL);
	set_active_memcg(payer->outer);
	mem_cgroup_put(payer->own);
}

static void charge(struct ksu_payer *payer, struct folio *folio)
{
	if (!payer || !payer->memcg)
		return;
	if (payer->credit < folio_nr_pages(folio)) {
		ksu_memcg_force_charge(payer->memcg, KSU_HUGE_NR);
		payer->credit += KSU_HUGE_NR;
	}
	payer->credit -= folio_nr_pages(folio);
	mem_cgroup_commit_charge(folio, payer->memcg);
}

/**
 * ksu_adopt() - claim kept frames as a folio
 * @pfn: The first frame.
 * @huge: Whether to claim the frames of a huge page, rather than a single frame.
 * @payer: Says which cgroup to charge. If it is NULL, the caller must charge the folio.
 *
 * This does not sleep. The caller must give the folio its mapping, take its own
 * references, and put the folio on a list for ksu_adopt_finish(). Until that is
 * called, the boot reference keeps the folio from being split, moved or freed.
 *
 * Return: The folio, or NULL if a frame has been claimed before.
 */
struct folio *ksu_adopt(unsigned long pfn, bool huge, struct ksu_payer *payer)
{
	struct page *page = pfn_to_page(pfn);

	if (huge ? !ksu_join_frames(page, PMD_ORDER) : !ksu_frame_is_unclaimed(page))
		return NULL;
	if (huge)
		page_rmappable_folio(page);
	charge(payer, page_folio(page));
	return page_folio(page);
}

/*
 * Puts the folios on the LRU lists, and drops their boot references. They can then
 * be reclaimed, moved and freed, so this must not be called before the commit.
 */
void ksu_adopt_finish(struct list_head *adopted)
{
	struct folio *folio, *next;

	list_for_each_entry_safe(folio, next, adopted, lru) {
		folio_add_lru(folio);
		ksu_frames_put(folio);
		cond_resched();
	}
	INIT_LIST_HEAD(adopted);
}
