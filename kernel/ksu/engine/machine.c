// SPDX-License-Identifier: GPL-2.0
/* What an update asks of the machine, whichever processes it keeps. */

#include <linux/ioport.h>
#include <linux/memblock.h>
#include <linux/memory_hotplug.h>
#include <linux/mm.h>
#include <linux/sizes.h>
#include <linux/swap.h>
#include <ksu/engine/arch.h>
#include <ksu/image/frames.h>
#include <ksu/limits.h>

#include "phases.h"

/* Memory goes online a section at a time, so one frame stands for the rest of its section. */
static int check_ram_range(unsigned long pfn, unsigned long nr, void *data)
{
	unsigned long end = pfn + nr;
	struct ksu_save *s = data;

	while ((pfn = ksu_arch_next_unlisted_pfn(pfn)) < end) {
		if (pfn_to_online_page(pfn)) {
			ksu_refuse(s, "the memory at %#llx is not in the map that the next kernel is given: it was hot-added, or the map is too long",
				   PFN_PHYS(pfn));
			return -ERANGE;
		}
		pfn = SECTION_ALIGN_UP(pfn + 1);
	}
	return 0;
}

/*
 * Any page that can be allocated may turn out to be kept, for a process or for
 * the image. So the next kernel's memory map must list all of them as RAM.
 */
void ksu_machine_check(struct ksu_save *s)
{
	const char *blocker = ksu_arch_blocker();

	if (blocker)
		ksu_refuse(s, "%s", blocker);
	walk_system_ram_range(0, max_pfn, s, check_ram_range);
}

/* A page that several processes share has been counted for each, so the count is capped. */
static long nr_to_swap_in(const struct ksu_save *s)
{
	return min_t(long, s->nr_swapped, total_swap_pages - get_nr_swap_pages());
}

/*
 * Checks that the next boot will have enough memory. Call this after the frames of
 * the processes have been kept, and before those of the fallback are.
 *
 * The next kernel is assumed to use as much as this one for itself and for the
 * objects of the kept processes. That leaves the memory that is available now, and
 * that of the processes that are not kept. The pools of huge pages are part of neither.
 */
void ksu_machine_check_room(struct ksu_save *s)
{
	long available = si_mem_available(), swapped = nr_to_swap_in(s);
	long kept = ksu_frames_count() - ksu_frames_count_pooled();
	long room = available + global_node_page_state(NR_ANON_MAPPED) +
		    global_node_page_state(NR_SHMEM) - kept - swapped;
	long required = PFN_UP(KSU_BOOT_MEMORY) + s->nr_for_boot;

	if (swapped > available)
		ksu_refuse(s, "%ld KiB are swapped out, and do not fit in memory",
			   swapped * (PAGE_SIZE / SZ_1K));
	else if (room < required)
		ksu_refuse(s, "too little memory is left for the next boot: free another %ld MiB",
			   DIV_ROUND_UP(required - room, SZ_1M / PAGE_SIZE));
}
