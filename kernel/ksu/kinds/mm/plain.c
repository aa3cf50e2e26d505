// SPDX-License-Identifier: GPL-2.0
/*
 * Restores plain pages, which are the small anonymous pages that only one mapping has.
 *
 * They are most of what a large process keeps, and the time to map them is part of the
 * pause. So the work is spread over the CPUs. Each fills one page table at a time, and
 * updates the charges and the statistics for many pages at once.
 */
#include <linux/slab.h>
#include <linux/workqueue.h>
#include <ksu/image/frames.h>

#include "memory.h"

/* It does not pay to wake another CPU for fewer pages than this. */
#define PAGES_PER_WORKER PHYS_PFN(SZ_8M)

/**
 * struct job - the work on one mapping, which all CPUs share
 * @vma: The mapping.
 * @blob: Its extents.
 * @memcg: Pays for the page tables, and for pages whose payer is unknown.
 * @payers: The table for ksu_run_payer().
 * @lock: Guards the fields below it.
 * @next: The extents before this one have been handed out in slices.
 * @index: The pages below this index have been handed out in slices.
 * @adopted: Receives the folios of each finished slice.
 * @failed: Receives the position of the first error.
 * @err: The first error.
 */
struct job {
	struct vm_area_struct *vma;
	const struct ksu_blob *blob;
	struct mem_cgroup *memcg;
	struct xarray *payers;
	struct mutex lock;
	size_t next;
	u64 index;
	struct list_head *adopted;
	struct ksu_run *failed;
	int err;
};

/**
 * struct slice - the part of a job that goes into one page table
 * @job: The job.
 * @next: The number of the next extent to read.
 * @index: The index of the first page.
 * @end: The index at which the next page table begins.
 * @run: The part of the current extent that is not mapped yet.
 * @adopted: The folios that have been mapped.
 * @uncounted: The number of folios at the end of @adopted that count_pages() has yet
 *	to charge and count. They are all on one node.
 * @memcg: The cgroup that pays for those folios.
 */
struct slice {
	struct job *job;
	size_t next;
	u64 index, end;
	struct ksu_run run;
	struct list_head adopted;
	unsigned int uncounted;
	struct mem_cgroup *memcg;
};

struct worker {
	struct work_struct work;
	struct job *job;
};

static unsigned long address_of(const struct job *job, u64 index)
{
	return job->vma->vm_start + PFN_PHYS(index);
}

static bool take_slice(struct job *job, struct slice *slice)
{
	struct ksu_run run;

	guard(mutex)(&job->lock);
	for (; !job->err && ksu_extent_read(job->blob, job->next, &run); job->next++) {
		if (!ksu_run_is_plain(&run) || run.index + run.nr <= job->index)
			continue;
		*slice = (struct slice){ job, job->next, max(run.index, job->index) };
		slice->end = slice->index + PTRS_PER_PTE - pte_index(address_of(job, slice->index));
		INIT_LIST_HEAD(&slice->adopted);
		job->index = slice->end;
		return true;
	}
	return false;
}

static void return_slice(struct slice *slice, int err)
{
	struct job *job = slice->job;

	guard(mutex)(&job->lock);
	list_splice_tail(&slice->adopted, job->adopted);
	if (err && !job->err) {
		job->err = err;
		*job->failed = slice->run;
	}
}

/* Reads the next plain extent, and trims it to the slice. Returns false if there is none. */
static bool next_run(struct slice *slice)
{
	struct ksu_run *run = &slice->run;
	u64 skip;

	do {
		if (!ksu_extent_read(slice->job->blob, slice->next++, run) ||
		    run->index >= slice->end)
			return false;
	} while (!ksu_run_is_plain(run));

	skip = slice->index - min(slice->index, run->index);
	run->index += skip;
	run->pfn += skip;
	run->nr = min(run->nr - skip, slice->end - run->index);
	return true;
}

static struct folio *last_folio(struct slice *slice)
{
	return list_last_entry(&slice->adopted, struct folio, lru);
}

static void count_pages(struct slice *slice)
{
	struct job *job = slice->job;

	if (!slice->uncounted)
		return;
	ksu_memcg_charge_marked(slice->memcg, slice->uncounted);
	__lruvec_stat_mod_folio(last_folio(slice), NR_ANON_MAPPED, slice->uncounted);
	add_mm_counter(job->vma->vm_mm, MM_ANONPAGES, slice->uncounted);
	slice->uncounted = 0;
}

/* A damaged image may list a frame twice. Only one CPU can freeze its reference count. */
static bool claim_page(struct slice *slice, struct page *page)
{
	struct vm_area_struct *vma = slice->job->vma;
	struct folio *folio = (struct folio *)page;

	if (!ksu_frame_is_unclaimed(page) || !page_ref_freeze(page, 1))
		return false;
	if (slice->uncounted && folio_nid(folio) != folio_nid(last_folio(slice)))
		count_pages(slice);

	__folio_mark_uptodate(folio);
	if (!(slice->run.flags & KSU_EXTENT_LAZY_FREE))
		__folio_set_swapbacked(folio);
	ksu_memcg_mark(folio, slice->memcg);
	ksu_set_exclusive_rmap(folio, vma->anon_vma, vma->vm_pgoff + slice->run.index);
	/* One is the boot reference, and the other belongs to the page table entry. */
	page_ref_unfreeze(page, 2);

	list_add_tail(&folio->lru, &slice->adopted);
	slice->uncounted++;
	ksu_mlock_folio(folio, vma);
	return true;
}

static int map_run(struct slice *slice, pte_t *table)
{
	struct vm_area_struct *vma = slice->job->vma;
	struct ksu_run *run = &slice->run;
	pte_t model = maybe_mkwrite(pfn_pte(0, vma->vm_page_prot), vma);
	pgprot_t prot = pte_pgprot(run->flags & KSU_EXTENT_LAZY_FREE ? model : pte_mkdirty(model));
	struct mem_cgroup *memcg = ksu_run_payer(slice->job->payers, run, slice->job->memcg);

	if (!ksu_frames_kept(run->pfn, run->nr))
		return -ENXIO;
	if (memcg != slice->memcg)
		count_pages(slice);
	slice->memcg = memcg;
	for (; run->nr; run->nr--, run->index++, run->pfn++) {
		unsigned long addr = address_of(slice->job, run->index);

		if (!claim_page(slice, pfn_to_page(run->pfn)))
			return -EEXIST;
		set_pte_at(vma->vm_mm, addr, table + pte_index(addr), pfn_pte(run->pfn, prot));
	}
	return 0;
}

static int map_slice(struct slice *slice)
{
	unsigned long base = address_of(slice->job, slice->index) & PMD_MASK;
	struct mm_struct *mm = slice->job->vma->vm_mm;
	pmd_t *pmd = ksu_alloc_pmd(mm, base);
	spinlock_t *ptl;
	pte_t *table;
	int err = 0;

	table = pmd ? pte_alloc_map_lock(mm, pmd, base, &ptl) : NULL;
	if (!table)
		return -ENOMEM;
	while (!err && next_run(slice))
		err = map_run(slice, table);
	count_pages(slice);
	ksu_unlock_ptes(table, ptl);
	return err;
}

static void map_slices(struct job *job)
{
	struct slice slice;

	while (take_slice(job, &slice)) {
		return_slice(&slice, map_slice(&slice));
		cond_resched();
	}
}

static void run_worker(struct work_struct *work)
{
	struct job *job = container_of(work, struct worker, work)->job;
	struct mem_cgroup *outer = set_active_memcg(job->memcg);

	map_slices(job);
	set_active_memcg(outer);
}

static unsigned int count_workers(const struct ksu_blob *blob)
{
	u64 nr_pages = 0, most = num_online_cpus() - 1;
	struct ksu_run run;

	for (size_t i = 0; nr_pages < most * PAGES_PER_WORKER && ksu_extent_read(blob, i, &run);
	     i++)
		nr_pages += ksu_run_is_plain(&run) ? run.nr : 0;
	return min(nr_pages / PAGES_PER_WORKER, most);
}

/**
 * ksu_plain_restore() - adopt and map the plain pages of a mapping
 * @vma: The mapping. It must have its anon_vma already.
 * @blob: Its extents.
 * @payer: &ksu_payer.own pays for the page tables, and for pages whose payer is unknown.
 * @adopted: The list for ksu_adopt_finish().
 * @failed: Is set to the page at which an error occurs.
 *
 * The caller must hold the mmap lock for writing, also on behalf of the workers.
 *
 * Return: 0; -ENXIO if a frame was not kept; -EEXIST if it is claimed twice; or -ENOMEM.
 */
int ksu_plain_restore(struct vm_area_struct *vma, const struct ksu_blob *blob,
		      const struct ksu_payer *payer, struct list_head *adopted,
		      struct ksu_run *failed)
{
	struct job job = {
		.vma = vma,
		.blob = blob,
		.memcg = payer->own,
		.payers = payer->table,
		.adopted = adopted,
		.failed = failed,
	};
	unsigned int i, nr = count_workers(blob);
	struct worker *workers = kcalloc(nr, sizeof(*workers), GFP_KERNEL | __GFP_NOWARN);

	mmap_assert_write_locked(vma->vm_mm);

	mutex_init(&job.lock);
	for (i = 0; workers && i < nr; i++) {
		workers[i].job = &job;
		INIT_WORK(&workers[i].work, run_worker);
		queue_work(system_unbound_wq, &workers[i].work);
	}
	map_slices(&job);
	while (i--)
		cancel_work_sync(&workers[i].work);
	kfree(workers);
	return job.err;
}
