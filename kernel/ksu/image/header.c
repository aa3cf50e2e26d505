// SPDX-License-Identifier: GPL-2.0
/*
 * The header of the image in the region, and the sections that it describes.
 * Functions that return a string return what is wrong, or NULL.
 */

#include <linux/crc32.h>
#include <linux/elf.h>
#include <linux/io.h>
#include <linux/mm.h>
#include <linux/vmalloc.h>
#include <ksu/image/frames.h>

#include "header.h"
#include "reader.h"

static_assert(sizeof(struct ksu_header) <= KSU_HEADER_ROOM);

struct ksu_header *ksu_header(void)
{
	return phys_to_virt(ksu_region.base);
}

static __le32 header_crc(const struct ksu_header *header)
{
	size_t start = offsetofend(struct ksu_header, crc);

	return cpu_to_le32(crc32(~0, (const void *)header + start, KSU_HEADER_ROOM - start));
}

static void stamp(struct ksu_header *header, u64 nonce, enum ksu_image_state state)
{
	header->version = cpu_to_le32(KSU_FORMAT_VERSION);
	header->machine = cpu_to_le32(ELF_ARCH);
	header->page_size = cpu_to_le32(PAGE_SIZE);
	header->crc = header_crc(header);
	header->magic = cpu_to_le64(KSU_MAGIC);
	header->nonce = cpu_to_le64(nonce);
	header->state = cpu_to_le32(state);
}

void ksu_header_seal(u64 nonce)
{
	stamp(ksu_header(), nonce, KSU_IMAGE_SEALED);
}

static struct ksu_bytes section_bytes(const struct ksu_section *section)
{
	return (struct ksu_bytes){
		.data = (void *)ksu_header() + le64_to_cpu(section->offset),
		.len = le64_to_cpu(section->size),
	};
}

/* Checks that @section starts at or after *@end and lies in the region. It moves *@end on. */
static bool section_follows(const struct ksu_section *section, u64 *end)
{
	u64 offset = le64_to_cpu(section->offset), size = le64_to_cpu(section->size);

	return offset >= *end && IS_ALIGNED(offset | size, KSU_ALIGN) &&
	       !check_add_overflow(offset, size, end) && *end <= ksu_region_image_size();
}

static bool crc_matches(const struct ksu_section *section, struct ksu_bytes bytes)
{
	return crc32(~0, bytes.data, bytes.len) == le32_to_cpu(section->crc);
}

static bool section_is_whole(const struct ksu_section *section)
{
	return crc_matches(section, section_bytes(section));
}

/* Checks the header and the frame bitmap, and needs no allocator. */
const char *__init ksu_header_check(void)
{
	const struct ksu_header *header = ksu_header();
	u32 version = le32_to_cpu(header->version);
	u64 end = KSU_HEADER_ROOM;

	if (header->crc != header_crc(header))
		return "its header fails its checksum";
	if (version < KSU_FORMAT_OLDEST || version > KSU_FORMAT_VERSION)
		return "its format is unknown";
	if (ksu_header_machine(header) != ELF_ARCH)
		return "it was written for another architecture";
	if (ksu_header_page_size(header) != PAGE_SIZE)
		return "it was written for another page size";
	if (!section_follows(&header->frames, &end) || !section_follows(&header->records, &end) ||
	    !section_follows(&header->bulk_pages, &end))
		return "its sections overlap or lie outside the region";
	if (!section_is_whole(&header->frames))
		return "its list of frames fails its checksum";
	return NULL;
}

static void *map_bulk(struct ksu_bytes list)
{
	size_t i, nr = list.len / sizeof(__le64);
	const __le64 *pfns = list.data;
	struct page **pages;
	void *addr = NULL;

	pages = kvmalloc_array(nr, sizeof(*pages), GFP_KERNEL | __GFP_NOWARN);
	if (!pages)
		return NULL;

	for (i = 0; i < nr; i++) {
		u64 pfn = le64_to_cpu(pfns[nr - 1 - i]);

		if (ksu_frames_set_aside(pfn))
			break;
		pages[i] = pfn_to_page(pfn);
	}
	if (i == nr)
		addr = vmap(pages, nr, VM_MAP, PAGE_KERNEL);
	kvfree(pages);
	return addr;
}

static const char *open_source(struct ksu_source *source)
{
	const struct ksu_header *header = ksu_header();
	struct ksu_bytes list = section_bytes(&header->bulk_pages);
	u64 bulk_size = le64_to_cpu(header->bulk.size);

	*source = (struct ksu_source){
		.records = section_bytes(&header->records),
		.nr_objects = le32_to_cpu(header->nr_objects),
	};
	if (!section_is_whole(&header->records) || !section_is_whole(&header->bulk_pages))
		return "its records fail their checksum";
	if (bulk_size > list.len / sizeof(__le64) * PAGE_SIZE)
		return "its bulk data is cut short";

	if (list.len) {
		source->bulk.data = map_bulk(list);
		if (!source->bulk.data)
			return "its bulk data cannot be mapped";
		source->bulk.len = bulk_size;
	}
	return crc_matches(&header->bulk, source->bulk) ? NULL : "its bulk data fails its checksum";
}

/* Reads and validates the image. Call ksu_header_close() afterwards, whatever this returns. */
const char *ksu_header_read(struct ksu_source *source, struct ksu_image *image,
			    ksu_validate_t validate, char why[KSU_REASON_LEN])
{
	const char *reason = open_source(source);

	if (reason)
		return reason;
	return ksu_image_read(image, source, validate, why) ? why : NULL;
}

/* Returns the image in one piece, as in a file, or NULL. Free it with kvfree_sensitive(). */
void *ksu_header_dump(const struct ksu_source *source, size_t *size)
{
	const struct ksu_header *header = ksu_header();
	struct ksu_bytes list = section_bytes(&header->bulk_pages);
	size_t list_at = le64_to_cpu(header->records.offset) + source->records.len;
	size_t bulk_at = list_at + list.len;
	struct ksu_header *copy;
	void *dump;

	*size = bulk_at + source->bulk.len;
	dump = __vmalloc(*size, GFP_KERNEL | __GFP_NOWARN);
	if (!dump)
		return NULL;

	copy = memcpy(dump, header, list_at);
	memcpy(dump + list_at, list.data, list.len);
	if (source->bulk.len)
		memcpy(dump + bulk_at, source->bulk.data, source->bulk.len);
	copy->bulk_pages.offset = cpu_to_le64(list_at);
	copy->bulk.offset = cpu_to_le64(bulk_at);
	stamp(copy, 0, KSU_IMAGE_DUMPED);
	return dump;
}

void ksu_header_close(struct ksu_source *source)
{
	vunmap(source->bulk.data);
	*source = (struct ksu_source){};
}

/* Erases the secrets of the processes. The frame bitmap stays, as the frames are still kept. */
void ksu_header_wipe(struct ksu_source *source)
{
	if (source->bulk.len && ksu_frames_intact())
		memset((void *)source->bulk.data, 0, source->bulk.len);
	if (source->records.len)
		memset((void *)source->records.data, 0, source->records.len);
	memset(ksu_header(), 0, KSU_HEADER_ROOM);
}
