/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Page frames that stay in place through the jump.
 *
 * In the new kernel each is an order-0 page that looks freshly allocated, with
 * one reference: the boot reference. That is dropped after every
 * &ksu_kind.post_commit, once for each folio that the frames have become by then.
 */
#ifndef _KSU_IMAGE_FRAMES_H
#define _KSU_IMAGE_FRAMES_H

#include <linux/types.h>

struct folio;

/*
 * Returns whether all these frames were kept, and hold no part of the image. The
 * arguments may come unchecked from the image.
 */
bool ksu_frames_kept(u64 pfn, u64 nr);
/* Drops the boot reference of @folio ahead of time. Its frames no longer count as kept. */
void ksu_frames_put(struct folio *folio);
/* Call this before doing so ahead of the commit, because a fallback needs the image unchanged. */
int ksu_frames_copy_bitmap(void);

/* The kinds do not use the rest. */

/* The reserved region: the image in its first quarter, the next kernel in the rest. */
struct ksu_region {
	phys_addr_t base;
	size_t size;
};

extern struct ksu_region ksu_region;

static inline size_t ksu_region_image_size(void)
{
	return ksu_region.size / 4;
}

int ksu_region_adopt(phys_addr_t base, size_t size);
void ksu_region_reserve(phys_addr_t start, phys_addr_t end);

void ksu_frames_begin(phys_addr_t bitmap, unsigned long nr_frames);
void ksu_frames_adopt(phys_addr_t bitmap, unsigned long nr_frames);
int ksu_frames_keep(struct folio *folio);
int ksu_frames_set_aside(u64 pfn);
unsigned long ksu_frames_count(void);
unsigned long ksu_frames_count_pooled(void);
bool ksu_frames_intact(void);
void ksu_frames_release(void);

#endif /* _KSU_IMAGE_FRAMES_H */
