// SPDX-License-Identifier: GPL-2.0
/*
 * Faults in the kept processes' pages that are swapped out or merged by KSM.
 *
 * Such pages have no frame of their own to keep. The save would fault them in too,
 * but what is done here is done before the pause.
 */
#include <linux/pid_namespace.h>
#include <linux/sizes.h>
#include <ksu/kinds/mm.h>

#include "memory.h"

/* The tasks still run, so their mmap lock is released after each range of this size. */
#define PREPARE_STEP SZ_16M

/* Returns the name of what has no room for @nr more pages, or NULL if they fit. */
static const char *lack_of_room(struct mm_struct *mm, unsigned long nr)
{
	if (!nr)
		return NULL;
	if (nr > si_mem_available())
		return "memory";
	return mm && !ksu_memcg_has_room(mm, nr) ? "the limit of its cgroup" : NULL;
}

/*
 * Returns whether @nr pages can be read in from swap, and blocks the update if not.
 * Unless @mm is NULL, they must also fit under the limits of its cgroup.
 */
bool ksu_swap_check(struct ksu_save *s, struct mm_struct *mm, unsigned long nr)
{
	const char *lack = lack_of_room(mm, nr);

	if (lack)
		ksu_refuse(s, "%lu KiB are swapped out, and do not fit in %s", K(nr), lack);
	else if (s->dry_run)
		s->nr_swapped += nr;
	return !lack;
}

/* Faults in one range of @vma from @start on, and returns the address at which to continue. */
static unsigned long prepare_vma(struct vm_area_struct *vma, unsigned long start, bool anon)
{
	unsigned long end = min(vma->vm_end, ALIGN(start + 1, PREPARE_STEP));
	bool shmem = vma->vm_file && shmem_mapping(vma->vm_file->f_mapping);

	mmap_assert_locked(vma->vm_mm);

	if (shmem) {
		unsigned long nr = READ_ONCE(SHMEM_I(file_inode(vma->vm_file))->swapped);

		shmem = nr && !lack_of_room(vma->vm_mm, nr);
	}
	anon = anon && vma->anon_vma;
	if (shmem)
		ksu_shmem_swap_in(file_inode(vma->vm_file), linear_page_index(vma, start),
				  linear_page_index(vma, end));
	if (anon)
		ksu_anon_fault_in(vma, start, end);
	return shmem || anon ? end : vma->vm_end;
}

static void prepare_mm(struct mm_struct *mm)
{
	unsigned long swapped = get_mm_counter(mm, MM_SWAPENTS), addr = 0;
	bool anon = (swapped || ksu_merged_pages(mm)) && !lack_of_room(mm, swapped);
	struct vm_area_struct *vma;

	while (!mmap_read_lock_killable(mm)) {
		vma = find_vma(mm, addr);
		if (vma)
			addr = prepare_vma(vma, max(addr, vma->vm_start), anon);
		mmap_read_unlock(mm);
		if (!vma || fatal_signal_pending(current))
			break;
		cond_resched();
	}
}

struct mm_struct *ksu_next_kept_mm(pid_t *nr)
{
	struct mm_struct *mm = NULL;
	struct task_struct *task;
	struct pid *pid;

	guard(rcu)();
	while (!mm && (pid = find_ge_pid(*nr, &init_pid_ns))) {
		*nr = pid_nr(pid) + 1;
		task = pid_task(pid, PIDTYPE_TGID);
		if (task && ksu_task_is_kept(task))
			mm = get_task_mm(task);
	}
	return mm;
}

void ksu_swap_prepare(struct ksu_save *s)
{
	struct mm_struct *mm;
	pid_t nr = 1;

	while ((mm = ksu_next_kept_mm(&nr))) {
		prepare_mm(mm);
		mmput(mm);
	}
}
