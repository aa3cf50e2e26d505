// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the anonymous pages of a mapping. The most common sort of
 * page is restored by plain.c, and hugetlb pages are left to hugetlb_pages.c.
 *
 * Only page tables are walked, so the cost depends on the number of pages in use.
 * The zero page is left out, because a hole in anonymous memory reads the same.
 */
#include <linux/hugetlb_inline.h>
#include <linux/pagewalk.h>
#include <linux/swap.h>
#include <linux/swapops.h>
#include <ksu/image/frames.h>
#include <ksu/kinds/hugetlb.h>

#include "memory.h"

/* How often a page is faulted in again, if swap or KSM keeps taking it, before it is refused. */
#define MAX_FAULTS 64

/* Stops a page-table walk at a page that must be faulted in before it can be kept. */
#define STOP_FOR_FAULT 1

/**
 * struct anon_walk - a walk over the page tables of one mapping
 * @out: Receives the pages. If it has no struct ksu_save, the walk only faults pages in.
 * @vma: The mapping.
 * @addr: The address that the walk has reached.
 * @fault_flags: The FAULT_FLAG_* for the page at @addr, after STOP_FOR_FAULT.
 */
struct anon_walk {
	struct ksu_extent_writer out;
	struct vm_area_struct *vma;
	unsigned long addr;
	unsigned int fault_flags;
};

static int refuse_page(struct anon_walk *w, const char *what)
{
	if (w->out.s)
		ksu_refuse(w->out.s, "the page at %#lx is %s", w->addr, what);
	return -EBUSY;
}

/* A dry run must change nothing, so it skips the page instead. */
static int ask_for_fault(struct anon_walk *w, unsigned int flags)
{
	w->fault_flags = flags | FAULT_FLAG_REMOTE;
	return w->out.s && w->out.s->dry_run ? 0 : STOP_FOR_FAULT;
}

static int save_page(struct anon_walk *w, struct page *page, bool dirty, u32 flags)
{
	struct folio *folio = page_folio(page);

	if (!folio_test_anon(folio))
		return 0;
	if (folio_test_ksm(folio))
		return ask_for_fault(w, FAULT_FLAG_UNSHARE);
	if (!w->out.s)
		return 0;
	if (folio_is_zone_device(folio))
		return refuse_page(w, "in the memory of a device");
	if (PageHWPoison(page))
		return refuse_page(w, "poisoned");

	if (!PageAnonExclusive(page)) {
		flags |= KSU_EXTENT_SHARED;
		if (!(flags & KSU_EXTENT_HUGE) && folio_test_pmd_mappable(folio) &&
		    folio_entire_mapcount(folio))
			flags |= KSU_EXTENT_IN_HUGE;
	} else if (folio_maybe_dma_pinned(folio)) {
		return refuse_page(w, "pinned for I/O");
	} else if (!folio_test_swapbacked(folio) && !dirty && !folio_test_dirty(folio)) {
		flags |= KSU_EXTENT_LAZY_FREE;
	}

	ksu_keep_folio(w->out.s, folio);
	ksu_extent_add(&w->out, PHYS_PFN(w->addr - w->vma->vm_start), page_to_pfn(page),
		       flags & KSU_EXTENT_HUGE ? KSU_HUGE_NR : 1, flags | ksu_folio_payer(folio));
	return 0;
}

static int save_pte(struct anon_walk *w, pte_t pte)
{
	struct page *page;

	if (pte_none(pte))
		return 0;
	if (!pte_present(pte)) {
		swp_entry_t entry = pte_to_swp_entry(pte);

		if (non_swap_entry(entry) && !is_migration_entry(entry))
			return refuse_page(w, "poisoned or in use by a device");
		return ask_for_fault(w, 0);
	}
	page = vm_normal_page(w->vma, w->addr, pte);
	if (page)
		return save_page(w, page, pte_dirty(pte), 0);
	/*
	 * This is the zero page. KSM may have put it into a private mapping of a file,
	 * where a hole would show the file's contents, so there it has to be copied.
	 */
	return vma_is_anonymous(w->vma) ? 0 : ask_for_fault(w, FAULT_FLAG_WRITE);
}

static int save_huge_pmd(struct anon_walk *w, pmd_t pmd)
{
	struct page *page;

	if (!pmd_present(pmd))
		return ask_for_fault(w, 0);
	page = ksu_huge_page(w->vma, w->addr, pmd);
	return page ? save_page(w, page, pmd_dirty(pmd), KSU_EXTENT_HUGE) : 0;
}

static int save_pmd(pmd_t *pmd, unsigned long addr, unsigned long end, struct mm_walk *walk)
{
	struct anon_walk *w = walk->private;
	pte_t *first, *pte;
	spinlock_t *ptl;
	int ret;

	cond_resched();
	w->addr = addr;
	ret = w->out.s ? ksu_extent_reserve(&w->out, PTRS_PER_PTE) : 0;
	if (ret)
		return ret;

	ptl = pmd_trans_huge_lock(pmd, w->vma);
	if (ptl) {
		__acquire(ptl);
		ret = save_huge_pmd(w, *pmd);
		spin_unlock(ptl);
		return ret;
	}

	first = ksu_lock_ptes(walk->mm, pmd, addr, &ptl);
	if (!first) {
		walk->action = ACTION_AGAIN;
		return 0;
	}
	for (pte = first; w->addr < end; pte++, w->addr += PAGE_SIZE) {
		ret = save_pte(w, ptep_get(pte));
		if (ret)
			break;
	}
	ksu_unlock_ptes(first, ptl);
	return ret;
}

static const struct mm_walk_ops save_ops = { .pmd_entry = save_pmd };

static void walk_pages(struct anon_walk *w, unsigned long from, unsigned long end)
{
	unsigned int faults = 0;

	/* Droppable pages may vanish at any time, and the state of getrandom() in them must. */
	if (w->vma->vm_flags & VM_DROPPABLE)
		return;
	while (walk_page_range_vma(w->vma, from, end, &save_ops, w) == STOP_FOR_FAULT) {
		faults = w->addr == from ? faults + 1 : 0;
		from = w->addr;
		if (faults > MAX_FAULTS ||
		    handle_mm_fault(w->vma, from, w->fault_flags, NULL) & VM_FAULT_ERROR) {
			refuse_page(w, "swapped out or merged, and cannot be brought back");
			break;
		}
	}
}

/* Faults in the pages that are swapped out or merged by KSM. It stops at the first failure. */
void ksu_anon_fault_in(struct vm_area_struct *vma, unsigned long start, unsigned long end)
{
	struct anon_walk w = { .vma = vma };

	mmap_assert_locked(vma->vm_mm);

	walk_pages(&w, start, end);
}

static ksu_id_t save_anon_set(struct ksu_save *s, struct anon_vma *anon_vma)
{
	struct ksu_anon_family_rec family = {};
	struct ksu_anon_set_rec set = {};
	ksu_id_t id;

	if (!ksu_save_once(s, anon_set, anon_vma, &id))
		return id;
	if (ksu_save_once(s, anon_family, anon_vma->root, &set.family))
		ksu_emit(s, anon_family, set.family, 0, &family);
	return ksu_emit(s, anon_set, id, 0, &set);
}

void ksu_anon_save(struct ksu_save *s, struct vm_area_struct *vma, struct ksu_vma_rec *rec)
{
	struct anon_walk w = { .out = { s, &rec->pages }, .vma = vma };

	mmap_assert_locked(vma->vm_mm);

	if (!vma->anon_vma || (vma->vm_flags & VM_MAYSHARE))
		return;
	rec->anon_set = save_anon_set(s, vma->anon_vma);
	if (is_vm_hugetlb_page(vma)) {
		ksu_hugetlb_anon_save(s, vma, &rec->pages);
		return;
	}
	walk_pages(&w, vma->vm_start, vma->vm_end);
	ksu_extent_flush(&w.out);
}

const char *ksu_anon_validate(const struct ksu_vma_rec *rec)
{
	if (rec->anon_set && (rec->flags & KSU_VMA_SHARED))
		return "a shared mapping has anonymous pages";
	if (rec->pages.len && (rec->flags & KSU_VMA_DROPPABLE))
		return "a droppable mapping has pages";
	if (rec->pages.len && !rec->anon_set)
		return "a mapping has anonymous pages, but no anon_set record";
	return ksu_extents_validate(&rec->pages, PHYS_PFN(rec->start),
				    PHYS_PFN(rec->end - rec->start),
				    KSU_EXTENT_HUGE | KSU_EXTENT_SHARED | KSU_EXTENT_IN_HUGE |
				    KSU_EXTENT_LAZY_FREE | KSU_EXTENT_PAYER);
}

/*
 * The anonymous folios that have been adopted, and are on no LRU list yet. Further
 * mappings of the same anon_family may still map those that are shared.
 */
DEFINE_KSU_RESTORE_LIST(adopted_folios);

/**
 * struct anon_cursor - goes through the huge and the shared pages of a mapping
 * @vma: The mapping.
 * @blob: Its extents.
 * @next: The number of the next extent to read.
 * @run: The part of the current extent that is not mapped yet.
 * @payer: Charges the folios.
 * @adopted: The list to put the folios on.
 */
struct anon_cursor {
	struct vm_area_struct *vma;
	const struct ksu_blob *blob;
	size_t next;
	struct ksu_run run;
	struct ksu_payer payer;
	struct list_head *adopted;
};

static unsigned long cursor_addr(const struct anon_cursor *c)
{
	return c->vma->vm_start + PFN_PHYS(c->run.index);
}

/* Moves on by @nr pages, and skips plain extents. After the last page, @c->run is empty. */
static int cursor_advance(struct anon_cursor *c, unsigned int nr)
{
	c->run.index += nr;
	c->run.pfn += nr;
	c->run.nr -= nr;
	while (!c->run.nr && ksu_extent_read(c->blob, c->next++, &c->run)) {
		if (ksu_run_is_plain(&c->run)) {
			c->run.nr = 0;
			continue;
		}
		if (!ksu_frames_kept(c->run.pfn, c->run.nr))
			return -ENXIO;
		ksu_payer_switch(&c->payer, ksu_run_payer(c->payer.table, &c->run, c->payer.own));
	}
	return 0;
}

static struct folio *claim_exclusive(struct anon_cursor *c, bool huge)
{
	struct folio *folio = ksu_adopt(c->run.pfn, huge, &c->payer);

	if (!folio)
		return NULL;
	list_add_tail(&folio->lru, c->adopted);
	__folio_mark_uptodate(folio);
	ksu_add_exclusive_rmap(folio, c->vma, cursor_addr(c));
	if (c->run.flags & KSU_EXTENT_LAZY_FREE)
		folio_clear_swapbacked(folio);
	ksu_mlock_folio(folio, c->vma);
	return folio;
}

/*
 * The first mapping that comes to a shared page adopts it. If any mapping of the
 * family maps the page as part of a huge page, the whole huge page is adopted.
 */
static void adopt_shared(struct anon_cursor *c, pgoff_t index)
{
	unsigned long pfn = c->run.pfn, head = ALIGN_DOWN(pfn, KSU_HUGE_NR);
	struct folio *folio = NULL;

	if ((c->run.flags & (KSU_EXTENT_HUGE | KSU_EXTENT_IN_HUGE)) && ksu_has_huge_pages() &&
	    ksu_frames_kept(head, KSU_HUGE_NR))
		folio = ksu_adopt(head, true, &c->payer);
	if (!folio)
		folio = ksu_adopt(pfn, false, &c->payer);
	if (!folio)
		return;
	list_add_tail(&folio->lru, c->adopted);
	__folio_mark_uptodate(folio);
	__folio_set_swapbacked(folio);
	folio->index = index - (pfn - folio_pfn(folio));
	WRITE_ONCE(folio->mapping, (void *)c->vma->anon_vma->root + PAGE_MAPPING_ANON);
	ksu_count_anon_folio(folio);
}

/* Returns the folio of the cursor's page, or NULL if this mapping may not share that page. */
static struct folio *find_shared(struct anon_cursor *c)
{
	pgoff_t index = linear_page_index(c->vma, cursor_addr(c));
	struct page *page = pfn_to_page(c->run.pfn);
	struct folio *folio;

	if (ksu_frame_is_unclaimed(page))
		adopt_shared(c, index);
	folio = page_folio(page);
	if (folio_anon_vma(folio) != c->vma->anon_vma->root || PageAnonExclusive(&folio->page) ||
	    folio_test_hugetlb(folio) || folio->index + folio_page_idx(folio, page) != index)
		return NULL;
	return folio;
}

static int map_page(struct anon_cursor *c, pte_t *pte)
{
	bool shared = c->run.flags & KSU_EXTENT_SHARED;
	struct folio *folio = shared ? find_shared(c) : claim_exclusive(c, false);
	struct page *page = pfn_to_page(c->run.pfn);
	struct vm_area_struct *vma = c->vma;
	pte_t entry;

	if (!folio)
		return -EEXIST;
	folio_get(folio);
	entry = mk_pte(page, vma->vm_page_prot);
	if (folio_test_swapbacked(folio))
		entry = pte_mkdirty(entry);
	if (shared)
		ksu_add_shared_rmap_pte(folio, page, vma, cursor_addr(c));
	else
		entry = maybe_mkwrite(entry, vma);
	set_pte_at(vma->vm_mm, cursor_addr(c), pte, entry);
	return 0;
}

/* Maps the cursor's page, and all further pages that belong in the same page table. */
static int map_table(struct anon_cursor *c, pmd_t *pmd)
{
	unsigned long base = cursor_addr(c) & PMD_MASK;
	struct mm_struct *mm = c->vma->vm_mm;
	unsigned int mapped = 0;
	spinlock_t *ptl;
	pte_t *table;
	int err;

	table = pte_alloc_map_lock(mm, pmd, base, &ptl);
	if (!table)
		return -ENOMEM;
	do {
		err = map_page(c, table + pte_index(cursor_addr(c)));
		if (err)
			break;
		mapped++;
		err = cursor_advance(c, 1);
	} while (!err && c->run.nr && (cursor_addr(c) & PMD_MASK) == base);
	ksu_unlock_ptes(table, ptl);
	add_mm_counter(mm, MM_ANONPAGES, mapped);
	return err;
}

static struct folio *claim_huge(struct anon_cursor *c)
{
	struct folio *folio;

	if (!(c->run.flags & KSU_EXTENT_SHARED))
		return claim_exclusive(c, true);
	folio = find_shared(c);
	if (!folio || !folio_test_large(folio))
		return NULL;
	ksu_add_shared_rmap_pmd(folio, c->vma, cursor_addr(c));
	ksu_mlock_folio(folio, c->vma);
	return folio;
}

/* Returns false if the frames cannot be mapped as a huge page. The caller then tries small ones. */
static bool map_huge(struct anon_cursor *c, pmd_t *pmd)
{
	struct mm_struct *mm = c->vma->vm_mm;
	struct folio *folio;
	spinlock_t *ptl;
	pgtable_t table;

	if (!(c->run.flags & KSU_EXTENT_HUGE) || !ksu_has_huge_pages() ||
	    !vma_is_anonymous(c->vma) || !pmd_none(*pmd))
		return false;
	table = pte_alloc_one(mm);
	if (!table)
		return false;

	ptl = pmd_lock(mm, pmd);
	folio = claim_huge(c);
	if (folio) {
		folio_get(folio);
		ksu_set_huge_pmd(c->vma, cursor_addr(c), pmd, folio, table);
		add_mm_counter(mm, MM_ANONPAGES, KSU_HUGE_NR);
	} else {
		pte_free(mm, table);
	}
	spin_unlock(ptl);
	return folio;
}

pmd_t *ksu_alloc_pmd(struct mm_struct *mm, unsigned long addr)
{
	p4d_t *p4d = p4d_alloc(mm, pgd_offset(mm, addr), addr);
	pud_t *pud = p4d ? pud_alloc(mm, p4d, addr) : NULL;

	return pud ? pmd_alloc(mm, pud, addr) : NULL;
}

static int map_pages(struct anon_cursor *c)
{
	int err = cursor_advance(c, 0);

	while (!err && c->run.nr) {
		pmd_t *pmd = ksu_alloc_pmd(c->vma->vm_mm, cursor_addr(c));

		if (!pmd)
			return -ENOMEM;
		err = map_huge(c, pmd) ? cursor_advance(c, KSU_HUGE_NR) : map_table(c, pmd);
		cond_resched();
	}
	return err;
}

/*
 * Gives @vma its anon_vma. The live object of a set, and of a family, is the first of
 * its mappings to be restored. That is safe because no mapping changes before the commit.
 */
static int join_anon_set(struct ksu_restore *r, struct vm_area_struct *vma, struct ksu_object *set)
{
	struct ksu_object *family = ksu_image_object(&r->image, ksu_rec(set, anon_set)->family);
	struct vm_area_struct *sibling = set->live;
	int err;

	if (sibling) {
		vma->anon_vma = sibling->anon_vma;
		return anon_vma_clone(vma, sibling);
	}
	err = family->live ? anon_vma_fork(vma, family->live) : anon_vma_prepare(vma);
	if (err)
		return err;
	set->live = vma;
	family->live = family->live ?: vma;
	return 0;
}

int ksu_anon_restore(struct ksu_restore *r, struct vm_area_struct *vma,
		     const struct ksu_vma_rec *rec)
{
	struct anon_cursor c = { .vma = vma, .blob = &rec->pages, .adopted = adopted_folios(r) };
	struct ksu_object *set = ksu_image_object(&r->image, rec->anon_set);
	int err;

	mmap_assert_write_locked(vma->vm_mm);

	if (!set)
		return 0;
	if (is_vm_hugetlb_page(vma))
		return join_anon_set(r, vma, set) ?: ksu_hugetlb_anon_restore(r, vma, c.blob);
	ksu_payer_begin(r, &c.payer);
	err = join_anon_set(r, vma, set);
	if (!err)
		err = ksu_plain_restore(vma, c.blob, &c.payer, c.adopted, &c.run);
	if (!err)
		err = map_pages(&c);
	ksu_payer_end(&c.payer);
	if (err == -ENXIO || err == -EEXIST)
		return ksu_restore_fail(r, -EINVAL, "frame %#llx, for the page at %#lx, %s",
					c.run.pfn, cursor_addr(&c),
					err == -ENXIO ? "was not kept" : "is claimed twice");
	return err;
}

/* Lets the anonymous pages of all address spaces be reclaimed. A second call does nothing. */
void ksu_anon_add_to_lru(struct ksu_restore *r)
{
	if (list_empty(adopted_folios(r)))
		return;
	ksu_adopt_finish(adopted_folios(r));
	lru_add_drain_all();
}
