// SPDX-License-Identifier: GPL-2.0
/*
 * The memory that crosses the jump: the reserved region, and kept page frames.
 *
 * Kept frames lie anywhere, and far too many ranges of them for memblock to
 * list. So a bitmap in the region says which they are, and the new kernel's
 * two boot allocators consult it: memblock when it looks for room, and the page
 * allocator when it is handed its pages.
 */

#define pr_fmt(fmt) "ksu: " fmt

#include <linux/bitmap.h>
#include <linux/crash_dump.h>
#include <linux/io.h>
#include <linux/ksu.h>
#include <linux/memblock.h>
#include <linux/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/xarray.h>
#include <ksu/compat/folio.h>
#include <ksu/image/frames.h>

#define REGION_ALIGN	SZ_2M

struct ksu_region ksu_region __ro_after_init;

static unsigned long long region_request __initdata = (u64)CONFIG_KSU_REGION_MB * SZ_1M;

/**
 * struct kept_frames - the frames that are kept, on either side of the jump
 * @bitmap: A physical address, because the direct map may move during boot.
 * @copy: If it is set, it stands in for the bitmap. See ksu_frames_copy_bitmap().
 * @nr_bits: 0 while no frame is kept.
 * @count: The bits that are set.
 * @pooled: How many of those are hugetlb pages, in a save.
 * @missing: How many of those the page allocator has not yet offered in this boot.
 * @adopted: They come from the previous kernel.
 *
 * This is static because the boot allocators consult it.
 */
static struct kept_frames {
	phys_addr_t bitmap;
	unsigned long *copy;
	unsigned long nr_bits;
	unsigned long count;
	unsigned long pooled;
	atomic_long_t missing;
	bool adopted;
} kept;

/* The kept frames that hold the image's bulk data. */
static DEFINE_XARRAY(set_aside);

static int __init parse_region_size(char *arg)
{
	unsigned long long size;
	char *end;

	if (!arg)
		return -EINVAL;
	size = memparse(arg, &end);
	if (end == arg || *end || size > SZ_2G)
		return -EINVAL;

	region_request = size;
	return 0;
}
early_param("ksu_region", parse_region_size);

/* Takes over the previous kernel's region, which this kernel runs in. */
int __init ksu_region_adopt(phys_addr_t base, size_t size)
{
	if (!size || !IS_ALIGNED(base | size, REGION_ALIGN) || memblock_reserve(base, size))
		return -EINVAL;

	ksu_region = (struct ksu_region){ base, size };
	return 0;
}

/* Places a region between @start and @end, unless there is one. */
void __init ksu_region_reserve(phys_addr_t start, phys_addr_t end)
{
	size_t size = ALIGN(region_request, REGION_ALIGN);
	phys_addr_t base;

	if (ksu_region.size || !size || is_kdump_kernel())
		return;

	base = memblock_phys_alloc_range(size, REGION_ALIGN, start, end);
	if (!base) {
		pr_warn("no room for a region of %zu MiB: updates are off\n", size / SZ_1M);
		return;
	}

	/* RAM outlasts a reset, and so may the header of an old image. */
	memset(phys_to_virt(base), 0, PAGE_SIZE);
	ksu_region = (struct ksu_region){ base, size };
}

static bool region_overlaps(unsigned long pfn, unsigned long nr)
{
	return pfn < PHYS_PFN(ksu_region.base + ksu_region.size) &&
	       pfn + nr > PHYS_PFN(ksu_region.base);
}

/* A page of the region is never freed, even if it held this kernel's init code or initrd. */
bool ksu_region_has_page(struct page *page)
{
	return region_overlaps(page_to_pfn(page), 1);
}

static unsigned long *kept_bitmap(void)
{
	return kept.copy ?: phys_to_virt(kept.bitmap);
}

/* Returns the first kept frame in [pfn, end), or @end. */
static unsigned long first_kept(unsigned long pfn, unsigned long end)
{
	unsigned long limit = min(end, kept.nr_bits);

	pfn = find_next_bit(kept_bitmap(), limit, pfn);
	return pfn < limit ? pfn : end;
}

static bool all_kept(u64 pfn, u64 nr)
{
	return pfn < kept.nr_bits && nr <= kept.nr_bits - pfn &&
	       find_next_zero_bit(kept_bitmap(), pfn + nr, pfn) == pfn + nr;
}

bool ksu_frames_kept(u64 pfn, u64 nr)
{
	unsigned long index = pfn;

	return nr && all_kept(pfn, nr) && !xa_find(&set_aside, &index, pfn + nr - 1, XA_PRESENT);
}

/* Claims a kept frame for the image's bulk data, so that no record can claim it too. */
int ksu_frames_set_aside(u64 pfn)
{
	if (!all_kept(pfn, 1) || !pfn_valid(pfn))
		return -EINVAL;
	return xa_insert(&set_aside, pfn, xa_mk_value(0), GFP_KERNEL);
}

unsigned long ksu_frames_count(void)
{
	return kept.count;
}

unsigned long ksu_frames_count_pooled(void)
{
	return kept.pooled;
}

/* Starts a save, with no frame kept. @nr_frames is a multiple of BITS_PER_LONG. */
void ksu_frames_begin(phys_addr_t bitmap, unsigned long nr_frames)
{
	kept = (struct kept_frames){ .bitmap = bitmap, .nr_bits = nr_frames };
	bitmap_zero(kept_bitmap(), nr_frames);
}

int ksu_frames_keep(struct folio *folio)
{
	unsigned long pfn = folio_pfn(folio), nr = folio_nr_pages(folio);

	if (pfn + nr > kept.nr_bits || region_overlaps(pfn, nr))
		return -ERANGE;
	if (test_bit(pfn, kept_bitmap()))
		return 0;

	/* The reference keeps it from being migrated, split or reclaimed. */
	folio_get(folio);
	if (nr == 1)
		__set_bit(pfn, kept_bitmap());
	else
		bitmap_set(kept_bitmap(), pfn, nr);
	kept.count += nr;
	if (nr > 1 && folio_test_hugetlb(folio))
		kept.pooled += nr;
	return 0;
}

void __init ksu_frames_adopt(phys_addr_t bitmap, unsigned long nr_frames)
{
	kept = (struct kept_frames){ .bitmap = bitmap, .nr_bits = nr_frames, .adopted = true };
	kept.count = bitmap_weight(kept_bitmap(), nr_frames);
	atomic_long_set(&kept.missing, kept.count);
}

bool ksu_frames_adopted(void)
{
	return kept.adopted;
}

/* Whether the previous kernel has kept a frame in this range. */
bool __init ksu_frames_overlap(phys_addr_t start, phys_addr_t size)
{
	unsigned long end = PFN_UP(start + size);

	return kept.adopted && first_kept(PFN_DOWN(start), end) < end;
}

/* Steps down over whole words of kept frames. */
static unsigned long __init_memblock skip_kept_below(unsigned long pfn)
{
	while (IS_ALIGNED(pfn, BITS_PER_LONG) && pfn && kept_bitmap()[BIT_WORD(pfn - 1)] == ~0UL)
		pfn -= BITS_PER_LONG;
	return pfn;
}

/**
 * ksu_frames_avoid() - keep memblock off kept frames
 * @found: Where memblock has found room.
 * @size: How much.
 * @start: The start of the range that it searched.
 * @end: The end of that range.
 *
 * Return: true if it must search again, in the range as it has been narrowed.
 */
bool __init_memblock ksu_frames_avoid(phys_addr_t found, phys_addr_t size, phys_addr_t *start,
				      phys_addr_t *end)
{
	unsigned long limit = PFN_UP(found + size);
	unsigned long pfn;

	if (!found || !kept.adopted)
		return false;
	pfn = first_kept(PFN_DOWN(found), limit);
	if (pfn == limit)
		return false;

	if (memblock_bottom_up())
		*start = min(*end, PFN_PHYS(find_next_zero_bit(kept_bitmap(), kept.nr_bits, pfn)));
	else
		*end = max(*start, PFN_PHYS(skip_kept_below(pfn)));
	return true;
}

/*
 * Kept frames count as managed memory, allocated from the start. Left reserved,
 * they would shrink every limit that is sized at boot.
 */
static void withhold_block(struct page *page, unsigned long nr)
{
	unsigned long i;

	for (i = 0; i < nr; i++)
		__ClearPageReserved(page + i);
	atomic_long_add(nr, &page_zone(page)->managed_pages);
	atomic_long_sub(nr, &kept.missing);
}

/**
 * ksu_frames_withhold() - keep frames out of the page allocator at boot
 * @page: The start of a block that is being freed for the first time.
 * @order: Its order.
 *
 * Runs on many CPUs at once where the initialisation of struct pages is
 * deferred. It is __ref because the init code that it calls is also its caller.
 *
 * Return: true if the block has been dealt with, and its other pages freed.
 */
bool __ref ksu_frames_withhold(struct page *page, unsigned int order)
{
	unsigned long pfn = page_to_pfn(page), nr = 1UL << order;
	bool in_region = region_overlaps(pfn, nr);

	if (!in_region && (!kept.adopted || first_kept(pfn, pfn + nr) == pfn + nr))
		return false;

	if (!in_region && all_kept(pfn, nr)) {
		withhold_block(page, nr);
	} else if (order) {
		ksu_free_boot_pages(page, order - 1);
		ksu_free_boot_pages(page + nr / 2, order - 1);
	}
	return true;
}

/* Returns false if this kernel does not see a kept frame as RAM, or has put it to other use. */
bool ksu_frames_intact(void)
{
	return !atomic_long_read(&kept.missing);
}

int ksu_frames_copy_bitmap(void)
{
	size_t size = kept.nr_bits / BITS_PER_BYTE;
	unsigned long *copy;

	if (kept.copy)
		return 0;
	copy = kvmalloc(size, GFP_KERNEL);
	if (!copy)
		return -ENOMEM;
	kept.copy = memcpy(copy, kept_bitmap(), size);
	return 0;
}

void ksu_frames_put(struct folio *folio)
{
	bitmap_clear(kept_bitmap(), folio_pfn(folio), folio_nr_pages(folio));
	folio_put(folio);
}

static void put_kept_folios(void)
{
	unsigned long pfn = 0;

	while ((pfn = first_kept(pfn, kept.nr_bits)) < kept.nr_bits) {
		struct folio *folio = pfn_folio(pfn);

		pfn += folio_nr_pages(folio);
		folio_put(folio);
		cond_resched();
	}
}

/* Drops the reference that keeping or adopting took on each folio. */
void ksu_frames_release(void)
{
	if (ksu_frames_intact())
		put_kept_folios();
	else
		pr_err("%lu kept pages cannot be freed until the next boot\n", kept.count);

	xa_destroy(&set_aside);
	kvfree(kept.copy);
	kept = (struct kept_frames){};
}
