/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_MM_EXTENT_H
#define _KSU_MM_EXTENT_H

#include <ksu/engine/save.h>

/* Whole huge pages. */
#define KSU_EXTENT_HUGE		0x01
/* Anonymous pages that other mappings of the family may have too. */
#define KSU_EXTENT_SHARED	0x02
/* Parts of a huge page that another mapping has whole. */
#define KSU_EXTENT_IN_HUGE	0x04
/* Not written since MADV_FREE. */
#define KSU_EXTENT_LAZY_FREE	0x08
/* Allocated by fallocate() and never cleared. */
#define KSU_EXTENT_UNWRITTEN	0x10
/* The number of a payer record. Without such a record, the root cgroup pays. 0 is unknown. */
#define KSU_EXTENT_PAYER	0xffff0000U

/**
 * struct ksu_extent - a run of pages, as the image has it
 * @index: The first page's number in its mapping or file.
 * @pfn: Its frame. Equal to @index where no frame is kept.
 * @nr: How many pages, with indices and frames that follow on.
 * @flags: KSU_EXTENT_*.
 */
struct ksu_extent {
	__le64 index;
	__le64 pfn;
	__le32 nr;
	__le32 flags;
};

/* The same in the CPU's byte order. */
struct ksu_run {
	u64 index, pfn;
	u32 nr, flags;
};

/* Joins pages into extents. @run is the one that may still grow. */
struct ksu_extent_writer {
	struct ksu_save *s;
	struct ksu_blob *blob;
	struct ksu_run run;
};

/* Makes room to add @nr runs under a spinlock. */
int ksu_extent_reserve(struct ksu_extent_writer *w, unsigned int nr);
void ksu_extent_add(struct ksu_extent_writer *w, u64 index, u64 pfn, u32 nr, u32 flags);
void ksu_extent_flush(struct ksu_extent_writer *w);

/* Reads extent @i of @blob, unless that is past its end. */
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
 * What is wrong with extents that should lie in order below the index @limit
 * and have only @flags. Huge ones are aligned once @base is added to the index.
 */
const char *ksu_extents_validate(const struct ksu_blob *blob, u64 base, u64 limit, u32 flags);

#endif /* _KSU_MM_EXTENT_H */
