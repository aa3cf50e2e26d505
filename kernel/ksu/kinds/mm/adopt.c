// SPDX-License-Identifier: GPL-2.0
/* Turns the frames that came through the jump into ordinary folios. */
#include <linux/swap.h>
#include <ksu/image/frames.h>

#include "memory.h"

static bool join_frames(struct page *head)
{
	unsigned int i;

	if (page_zone(head) != page_zone(nth_page(head, KSU_HUGE_NR - 1)))
		return false;
	for (i = 0; i < KSU_HUGE_NR; i++) {
		if (!ksu_frame_is_unclaimed(nth_page(head, i)))
			return false;
	}
	for (i = 1; i < KSU_HUGE_NR; i++)
		set_page_count(nth_page(head, i), 0);
	prep_compound_page(head, PMD_ORDER);
	page_rmappable_folio(head);
	return true;
}

/* The current task's cgroup pays at first, whether or not it has its own address space yet. */
void ksu_payer_begin(struct ksu_restore *r, struct ksu_payer *payer)
{
	*payer = (struct ksu_payer){
		.table = IS_ENABLED(CONFIG_MEMCG) ? ksu_payer_table(r) : NULL,
		.own = get_mem_cgroup_from_current(),
	};
	payer->memcg = payer->own;
	payer->outer = set_active_memcg(payer->own);
}

/* Has @memcg pay for the folios that follow. Does not sleep. */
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
 * @huge: Whether to take enough for a huge page, rather than one.
 * @payer: Who is charged, or NULL if the caller sees to that.
 *
 * Does not sleep. The caller gives the folio its mapping, takes its own
 * references, and keeps it on a list for ksu_adopt_finish(), which must not come
 * before the commit. Until then the boot reference keeps it whole and in place.
 *
 * Return: The folio, or NULL if a frame has been claimed before.
 */
struct folio *ksu_adopt(unsigned long pfn, bool huge, struct ksu_payer *payer)
{
	struct page *page = pfn_to_page(pfn);

	if (huge ? !join_frames(page) : !ksu_frame_is_unclaimed(page))
		return NULL;
	charge(payer, page_folio(page));
	return page_folio(page);
}

/* From here on the folios can be reclaimed, moved and freed, and claimed no more. */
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
