// SPDX-License-Identifier: GPL-2.0
/* Writes and validates lists of extents. Implements "extent.h". */
#include "memory.h"

int ksu_extent_reserve(struct ksu_extent_writer *w, unsigned int nr)
{
	return ksu_blob_reserve(w->s, nr * sizeof(struct ksu_extent));
}

void ksu_extent_flush(struct ksu_extent_writer *w)
{
	struct ksu_extent extent = {
		.index = cpu_to_le64(w->run.index),
		.pfn = cpu_to_le64(w->run.pfn),
		.nr = cpu_to_le32(w->run.nr),
		.flags = cpu_to_le32(w->run.flags),
	};

	if (w->run.nr)
		ksu_blob_append(w->s, w->blob, &extent, sizeof(extent));
	w->run.nr = 0;
}

void ksu_extent_add(struct ksu_extent_writer *w, u64 index, u64 pfn, u32 nr, u32 flags)
{
	struct ksu_run *run = &w->run;

	if (index != run->index + run->nr || pfn != run->pfn + run->nr || flags != run->flags ||
	    run->nr > U32_MAX - nr) {
		ksu_extent_flush(w);
		*run = (struct ksu_run){ .index = index, .pfn = pfn, .flags = flags };
	}
	run->nr += nr;
}

const char *ksu_extents_validate(const struct ksu_blob *blob, u64 base, u64 limit, u32 flags)
{
	struct ksu_run run;
	u64 next = 0;

	if (blob->len % sizeof(struct ksu_extent))
		return "a list of pages is cut short";
	ksu_for_each_extent(&run, blob) {
		if (!run.nr || run.index < next || run.index > limit || run.nr > limit - run.index)
			return "pages overlap or are out of range";
		if (run.flags & ~flags)
			return "pages have unknown flags";
		if ((run.flags & KSU_EXTENT_HUGE) &&
		    !IS_ALIGNED((base + run.index) | run.pfn | run.nr, KSU_HUGE_NR))
			return "huge pages are misaligned";
		next = run.index + run.nr;
	}
	return NULL;
}
