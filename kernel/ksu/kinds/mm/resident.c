// SPDX-License-Identifier: GPL-2.0
/*
 * Notes which pages of a mapped file are in use, and reads them in again.
 *
 * The page cache is not carried. The pages of a locked mapping are read before
 * the tasks run. Those of other mappings are read ahead after the commit.
 */
#include <linux/fadvise.h>
#include <linux/file.h>
#include <linux/pagewalk.h>
#include <linux/shmem_fs.h>
#include <linux/sizes.h>

#include "memory.h"

/* The restore does not end until all reads are queued, so more than this is left to page faults. */
#define READ_AHEAD_LIMIT PHYS_PFN(SZ_256M)
/* The kernel cuts a request down to the size that the device takes, which is at least this. */
#define READ_AHEAD_STEP PHYS_PFN(SZ_128K)

static void note_resident(struct mm_walk *walk, unsigned long addr, unsigned long end)
{
	u64 index = PHYS_PFN(addr - walk->vma->vm_start);

	ksu_extent_add(walk->private, index, index, PHYS_PFN(end - addr), 0);
}

static int save_pmd(pmd_t *pmd, unsigned long addr, unsigned long end, struct mm_walk *walk)
{
	pte_t *first, *pte;
	spinlock_t *ptl;
	int err;

	cond_resched();
	err = ksu_extent_reserve(walk->private, PTRS_PER_PTE);
	if (err)
		return err;
	first = ksu_lock_ptes(walk->mm, pmd, addr, &ptl);
	if (!first) {
		/* There is no page table, so this is a huge page. */
		note_resident(walk, addr, end);
		return 0;
	}
	for (pte = first; addr < end; pte++, addr += PAGE_SIZE) {
		if (!pte_none(ptep_get(pte)))
			note_resident(walk, addr, addr + PAGE_SIZE);
	}
	ksu_unlock_ptes(first, ptl);
	return 0;
}

static const struct mm_walk_ops save_ops = { .pmd_entry = save_pmd };

void ksu_resident_save(struct ksu_save *s, struct vm_area_struct *vma, struct ksu_blob *blob)
{
	struct ksu_extent_writer out = { s, blob };

	mmap_assert_locked(vma->vm_mm);

	if (vma_is_anonymous(vma))
		return;
	/* Shared memory stays in place, and is mapped again as it is touched. */
	if (shmem_mapping(vma->vm_file->f_mapping) && !(vma->vm_flags & VM_LOCKED))
		return;
	walk_page_vma(vma, &save_ops, &out);
	ksu_extent_flush(&out);
}

/* Faults in the pages of a locked mapping. Unlike mlock(), it only reads, and so copies none. */
void ksu_resident_lock(const struct ksu_vma_rec *rec)
{
	struct vm_area_struct *vma;
	struct ksu_run run;

	if (!(rec->flags & KSU_VMA_LOCKED))
		return;
	mmap_read_lock(current->mm);
	vma = vma_lookup(current->mm, rec->start);
	ksu_for_each_extent(&run, &rec->resident) {
		unsigned long addr = rec->start + PFN_PHYS(run.index);

		/* Errors are ignored. The task will get the same error if it touches the page. */
		for (; run.nr; run.nr--, addr += PAGE_SIZE) {
			handle_mm_fault(vma, addr, FAULT_FLAG_REMOTE, NULL);
			cond_resched();
		}
	}
	mmap_read_unlock(current->mm);
}

/* The number of pages that count against READ_AHEAD_LIMIT so far. */
DEFINE_KSU_RESTORE_SLOT(pages_read_ahead, unsigned long, NULL, NULL);

static void read_ahead(struct ksu_restore *r, struct file *file, pgoff_t index, unsigned long nr)
{
	unsigned long *done = pages_read_ahead(r);

	while (nr && *done < READ_AHEAD_LIMIT) {
		unsigned long step = min3(nr, READ_AHEAD_LIMIT - *done, READ_AHEAD_STEP);

		/* Many processes map the same libraries, so cached pages do not count again. */
		if (!xa_load(&file->f_mapping->i_pages, index))
			*done += step;
		vfs_fadvise(file, PFN_PHYS(index), PFN_PHYS(step), POSIX_FADV_WILLNEED);
		index += step;
		nr -= step;
		cond_resched();
	}
}

/*
 * Returns the file that is mapped at @addr, with a reference, or NULL. The process runs
 * again, and may have unmapped the file. If it has exited, @mm has no mappings.
 */
static struct file *get_mapped_file(struct mm_struct *mm, unsigned long addr)
{
	struct vm_area_struct *vma;
	struct file *file = NULL;

	mmap_read_lock(mm);
	vma = vma_lookup(mm, addr);
	if (vma && vma->vm_file)
		file = get_file(vma->vm_file);
	mmap_read_unlock(mm);
	return file;
}

void ksu_resident_read_ahead(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_vma_rec *rec = ksu_rec(obj, vma);
	struct mm_struct *mm = obj->parent->live;
	struct mem_cgroup *memcg, *old;
	struct ksu_run run;
	struct file *file;

	if (!rec->resident.len || (rec->flags & KSU_VMA_LOCKED))
		return;
	file = get_mapped_file(mm, rec->start);
	if (!file)
		return;
	memcg = get_mem_cgroup_from_mm(mm);
	old = set_active_memcg(memcg);
	ksu_for_each_extent(&run, &rec->resident)
		read_ahead(r, file, rec->pgoff + run.index, run.nr);
	set_active_memcg(old);
	mem_cgroup_put(memcg);
	fput(file);
}
