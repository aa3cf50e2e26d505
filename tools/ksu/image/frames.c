// SPDX-License-Identifier: GPL-2.0
/* Stands in for mm/ksu_reserve.c and the page allocator. */
#include <search.h>

#include "image.h"

struct ksu_region ksu_region;
unsigned long max_pfn;

static u8 *bitmap;
/* A tsearch() tree of struct page. */
static void *frames;

static int compare_frames(const void *a, const void *b)
{
	const struct page *left = a, *right = b;

	return (left->pfn > right->pfn) - (left->pfn < right->pfn);
}

struct page *pfn_to_page(u64 pfn)
{
	struct page **found = tfind(&(struct page){ .pfn = pfn }, &frames, compare_frames);

	return found ? *found : NULL;
}

static struct page *new_frame(u64 pfn, size_t room)
{
	struct page *page = must(calloc(1, sizeof(*page) + room));

	*page = (struct page){ .pfn = pfn, .data = page + 1, .len = room };
	must(tsearch(page, &frames, compare_frames));
	return page;
}

/* Makes @data the start of a frame, unless that has content already. */
void add_frame(u64 pfn, void *data, size_t len)
{
	if (!pfn_to_page(pfn))
		*new_frame(pfn, 0) = (struct page){ .pfn = pfn, .data = data, .len = len };
}

static bool is_kept(u64 pfn)
{
	return pfn < max_pfn && bitmap[pfn / BITS_PER_BYTE] & 1 << pfn % BITS_PER_BYTE;
}

struct page *alloc_frame(void)
{
	for (u64 pfn = 0; pfn < max_pfn; pfn++)
		if (!is_kept(pfn))
			return new_frame(pfn, PAGE_SIZE);
	return NULL;
}

void *copy_frames(struct page **pages, size_t nr)
{
	void *copy = calloc(nr, PAGE_SIZE);

	for (size_t i = 0; copy && i < nr; i++)
		memcpy(copy + i * PAGE_SIZE, pages[i]->data, pages[i]->len);
	return copy;
}

void ksu_frames_adopt(phys_addr_t addr, unsigned long nr_frames)
{
	ksu_frames_release();
	bitmap = phys_to_virt(addr);
	max_pfn = nr_frames;
}

void ksu_frames_begin(phys_addr_t addr, unsigned long nr_frames)
{
	ksu_frames_adopt(addr, nr_frames);
	memset(bitmap, 0, nr_frames / BITS_PER_BYTE);
}

int ksu_frames_keep(struct page *page)
{
	bitmap[page->pfn / BITS_PER_BYTE] |= 1 << page->pfn % BITS_PER_BYTE;
	return 0;
}

int ksu_frames_set_aside(u64 pfn)
{
	struct page *page = pfn_to_page(pfn);

	if (!is_kept(pfn) || !page || page->set_aside)
		return -EINVAL;
	page->set_aside = true;
	return 0;
}

bool ksu_frames_kept(u64 pfn, u64 nr)
{
	for (u64 i = 0; i < nr; i++)
		if (!is_kept(pfn + i) || pfn_to_page(pfn + i))
			return false;
	return nr;
}

unsigned long ksu_frames_count(void)
{
	unsigned long count = 0;

	for (size_t i = 0; i < max_pfn / BITS_PER_BYTE; i++)
		count += __builtin_popcount(bitmap[i]);
	return count;
}

bool ksu_frames_intact(void)
{
	return true;
}

void ksu_frames_release(void)
{
	tdestroy(frames, free);
	frames = NULL;
}
