/* SPDX-License-Identifier: GPL-2.0 */
/* The image lists the pages of a mapping or a file as extents, which are runs of pages. */
#ifndef _KSU_MM_EXTENT_H
#define _KSU_MM_EXTENT_H

#include <ksu/engine/save.h>

/* The extent consists of whole huge pages. */
#define KSU_EXTENT_HUGE		0x01
/* The pages are anonymous, and other mappings of the same anon_family may have them too. */
#define KSU_EXTENT_SHARED	0x02
/* The pages are parts of a huge page that another mapping maps as a whole. */
#define KSU_EXTENT_IN_HUGE	0x04
/* The pages have not been written since MADV_FREE. */
#define KSU_EXTENT_LAZY_FREE	0x08
/* The pages were allocated by fallocate(), and have not been cleared yet. */
#define KSU_EXTENT_UNWRITTEN	0x10
/*
 * These bits hold the number of the payer record whose cgroup is charged. If no
 * record has that number, the root cgroup pays. 0 means that the payer is unknown.
 */
#define KSU_EXTENT_PAYER	0xffff0000U

/**
 * struct ksu_extent - a run of pages, as the image has it
 * @index: The first page's number in its mapping or file.
 * @pfn: The first page's frame. In a list of pages that are not kept, it equals @index.
 * @nr: The number of pages. Their indices are consecutive, and so are their frames.
 * @flags: KSU_EXTENT_*.
 */
struct ksu_extent {
	__le64 index;
	__le64 pfn;
	__le32 nr;
	__le32 flags;
};

/* A struct ksu_extent in the CPU's byte order. */
struct ksu_run {
	u64 index, pfn;
	u32 nr, flags;
};

/* Joins pages into extents in @blob. @run is the last extent, which is not written yet. */
struct ksu_extent_writer {
	struct ksu_save *s;
	struct ksu_blob *blob;
	struct ksu_run run;
};

/* Makes room so that ksu_extent_add() can be called @nr times under a spinlock. */
int ksu_extent_reserve(struct ksu_extent_writer *w, unsigned int nr);
void ksu_extent_add(struct ksu_extent_writer *w, u64 index, u64 pfn, u32 nr, u32 flags);
void ksu_extent_flush(struct ksu_extent_writer *w);

/* Reads extent @i of @blob into @run. Returns false if there is no such extent. */
static inline bool ksu_extent_read(const struct ksu_blob *blob, size_t i, struct ksu_run *run)
{
	const struct ksu_extent *extents = blob->data;

	if (i >= blob->len / sizeof(*extents))
		return false;
	run->index = le64_to_cpu(extents[i].index);
	run->pfn = le64_to_cpu(extents[i].pfn);
	run->nr = le32_to_cpu(extents[i].nr);
	run->flags = le32_to_cpu(extents[i].flags);
	return true;
}

#define ksu_for_each_extent(run, blob) \
	for (size_t __i = 0; ksu_extent_read(blob, __i, run); __i++)

/*
 * Returns what is wrong with the extents in @blob, or NULL. They must lie in order
 * below the index @limit, and have no flags other than @flags. A huge extent must
 * be aligned once @base is added to its index.
 */
const char *ksu_extents_validate(const struct ksu_blob *blob, u64 base, u64 limit, u32 flags);

#endif /* _KSU_MM_EXTENT_H */
