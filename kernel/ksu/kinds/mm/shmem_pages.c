// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the page cache of a shmem file. No page tables are restored for
 * it: the processes fault the pages in again.
 */
#include <linux/pagemap.h>
#include <ksu/image/frames.h>
#include <ksu/kinds/shmem.h>

#include "memory.h"

/* Reads in the swapped pages from @index up to, but not including, @end. Errors are ignored. */
void ksu_shmem_swap_in(struct inode *inode, pgoff_t index, pgoff_t end)
{
	struct folio *folio;
	unsigned long at;
	void *entry;

	xa_for_each_range(&inode->i_mapping->i_pages, at, entry, index, end - 1) {
		if (xa_is_value(entry) && !ksu_shmem_get_folio(inode, at, &folio, SGP_READ) &&
		    folio) {
			folio_unlock(folio);
			folio_put(folio);
		}
		cond_resched();
	}
}

/*
 * Returns the first folio from @index on, locked and with a reference; or NULL if there
 * is none; or an ERR_PTR(). A dry run skips the folios that are in swap.
 */
static struct folio *next_folio(struct ksu_save *s, struct inode *inode, unsigned long index)
{
	struct address_space *mapping = inode->i_mapping;
	struct folio *folio = ksu_lock_folio_at(mapping, index);

	for (; !folio; index++) {
		if (!xa_find(&mapping->i_pages, &index, ULONG_MAX, XA_PRESENT))
			return NULL;
		folio = ksu_lock_folio_at(mapping, index);
		if (!folio && !s->dry_run) {
			/* The folio is in swap. SGP_READ would stop at the end of the file. */
			int err = ksu_shmem_get_folio(inode, index, &folio, SGP_FALLOC);

			return err ? ERR_PTR(err) : folio;
		}
		cond_resched();
	}
	return folio;
}

/*
 * A small folio counts a pin as GUP_PIN_COUNTING_BIAS references, so that a thousand
 * mappings look like a pin to folio_maybe_dma_pinned(). Those are discounted here.
 */
static bool is_pinned(struct folio *folio)
{
	return folio_maybe_dma_pinned(folio) &&
	       (folio_test_large(folio) ||
		folio_ref_count(folio) - folio_mapcount(folio) >= (int)GUP_PIN_COUNTING_BIAS);
}

static bool save_folio(struct ksu_extent_writer *out, struct folio *folio)
{
	u32 flags = folio_test_uptodate(folio) ? 0 : KSU_EXTENT_UNWRITTEN;

	if (is_pinned(folio) || folio_test_hwpoison(folio) ||
	    (folio_test_large(folio) && folio_test_has_hwpoisoned(folio))) {
		ksu_refuse(out->s, "page %lu of the shared memory is %s", folio->index,
			   is_pinned(folio) ? "pinned for I/O" : "poisoned");
		return false;
	}
	if (folio_test_pmd_mappable(folio))
		flags |= KSU_EXTENT_HUGE;
	ksu_keep_folio(out->s, folio);
	ksu_extent_add(out, folio->index, folio_pfn(folio), folio_nr_pages(folio),
		       flags | ksu_folio_payer(folio));
	return true;
}

void ksu_shmem_pages_save(struct ksu_save *s, struct inode *inode, struct ksu_blob *blob)
{
	bool more = ksu_swap_check(s, NULL, READ_ONCE(SHMEM_I(inode)->swapped));
	struct ksu_extent_writer out = { s, blob };
	struct folio *folio;
	pgoff_t index = 0;

	while (more && (folio = next_folio(s, inode, index))) {
		if (ksu_refuse_error(s, PTR_ERR_OR_ZERO(folio),
				     "bring shared memory back from swap"))
			break;
		index = folio_next_index(folio);
		more = save_folio(&out, folio);
		folio_unlock(folio);
		folio_put(folio);
		cond_resched();
	}
	ksu_extent_flush(&out);
}

const char *ksu_shmem_pages_validate(const struct ksu_shmem_rec *rec)
{
	if (rec->size < 0 || rec->allocated_end > KSU_MAX_FILE_PAGES)
		return "shared memory has an impossible size";
	return ksu_extents_validate(&rec->pages, 0, KSU_MAX_FILE_PAGES,
				    KSU_EXTENT_HUGE | KSU_EXTENT_UNWRITTEN | KSU_EXTENT_PAYER);
}

/* The shmem folios that have been adopted, and are on no LRU list yet. */
DEFINE_KSU_RESTORE_LIST(adopted_folios);

static int restore_run(struct ksu_restore *r, struct inode *inode, const struct ksu_run *run,
		       struct ksu_payer *payer, struct list_head *adopted)
{
	bool huge = (run->flags & KSU_EXTENT_HUGE) && ksu_has_huge_pages();
	int err;

	if (!ksu_frames_kept(run->pfn, run->nr))
		return ksu_restore_fail(r, -EINVAL, "frame %#llx was not kept", run->pfn);
	for (u64 i = 0; i < run->nr; i += huge ? KSU_HUGE_NR : 1) {
		struct folio *folio = ksu_adopt(run->pfn + i, huge, payer);

		if (!folio)
			return ksu_restore_fail(r, -EINVAL, "frame %#llx is claimed twice",
						run->pfn + i);
		if (!(run->flags & KSU_EXTENT_UNWRITTEN))
			__folio_mark_uptodate(folio);
		err = ksu_shmem_add_folio(inode, folio, run->index + i);
		if (err)
			return err;
		list_add_tail(&folio->lru, adopted);
		cond_resched();
	}
	return 0;
}

int ksu_shmem_pages_restore(struct ksu_restore *r, struct inode *inode,
			    const struct ksu_blob *blob)
{
	struct list_head *adopted = adopted_folios(r);
	struct mem_cgroup *usual = NULL;
	struct ksu_payer payer;
	struct ksu_run run;
	long nr_pages = 0;
	int err;

	ksu_for_each_extent(&run, blob)
		nr_pages += run.nr;
	err = ksu_shmem_account(inode, nr_pages);
	if (err)
		return ksu_restore_fail(r, err, "no room on tmpfs for %ld KiB", K(nr_pages));

	ksu_payer_begin(r, &payer);
	ksu_for_each_extent(&run, blob) {
		if (IS_ENABLED(CONFIG_MEMCG) && !usual && !(run.flags & KSU_EXTENT_PAYER))
			usual = ksu_payer_without_limit(r, payer.own);
		ksu_payer_switch(&payer, ksu_run_payer(payer.table, &run, usual));
		/* The nodes of the page cache's XArray are charged to the same cgroup. */
		set_active_memcg(payer.memcg);
		err = restore_run(r, inode, &run, KSU_SHMEM_INSERT_CHARGES ? NULL : &payer,
				  adopted);
		if (err)
			break;
	}
	ksu_payer_end(&payer);
	return err;
}

/*
 * This cannot wait until the tasks run. F_ADD_SEALS would take the boot reference for
 * a pin, and fail.
 */
void ksu_shmem_pages_commit(struct ksu_restore *r)
{
	ksu_adopt_finish(adopted_folios(r));
}
