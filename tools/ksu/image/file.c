// SPDX-License-Identifier: GPL-2.0
/*
 * Presents a dump to the kernel's code as the region and the frames that it was
 * copied from. Functions that return a string return what is wrong, or NULL.
 */
#include "image.h"

void use_region(void *data, size_t size)
{
	/* The rest would hold the next kernel. */
	ksu_region = (struct ksu_region){ .base = (phys_addr_t)data, .size = 4 * size };
	assert(ksu_region_image_size() == size);
}

/* Needs no more than the first KSU_HEADER_ROOM bytes of a file of @size. */
const char *dump_identify(const void *data, size_t size)
{
	const struct ksu_header *header = data;
	__le64 magic = cpu_to_le64(KSU_MAGIC);

	if (!size)
		return "it is empty";
	if (memcmp(data, &magic, min(size, sizeof(magic))))
		return "it is not a KSU image";
	if (size < KSU_HEADER_ROOM)
		return "it is cut short";
	if (le32_to_cpu(header->state) != KSU_IMAGE_DUMPED || header->nonce)
		return "it is not the dump of a dry run";
	return NULL;
}

static u64 end_of(const struct ksu_section *section)
{
	return le64_to_cpu(section->offset) + le64_to_cpu(section->size);
}

static const char *check_layout(const struct ksu_header *header, size_t size)
{
	u64 bulk_at = le64_to_cpu(header->bulk.offset);
	const char *problem = ksu_header_check();

	if (le32_to_cpu(header->version) <= KSU_FORMAT_VERSION &&
	    (bulk_at > size || le64_to_cpu(header->bulk.size) > size - bulk_at))
		return "it is cut short";
	if (problem)
		return problem;
	if (bulk_at != end_of(&header->bulk_pages))
		return "its bulk data is out of place";
	return end_of(&header->bulk) < size ? "it goes on past its end" : NULL;
}

static void adopt_frames(void *data)
{
	const struct ksu_header *header = data;
	const __le64 *list = data + le64_to_cpu(header->bulk_pages.offset);
	size_t nr = le64_to_cpu(header->bulk_pages.size) / sizeof(*list);
	size_t left = le64_to_cpu(header->bulk.size);
	void *bulk = data + le64_to_cpu(header->bulk.offset);

	ksu_frames_adopt(ksu_region.base + le64_to_cpu(header->frames.offset),
			 le64_to_cpu(header->frames.size) * BITS_PER_BYTE);
	while (nr--) {
		size_t len = min(left, PAGE_SIZE);

		add_frame(le64_to_cpu(list[nr]), bulk, len);
		bulk += len;
		left -= len;
	}
}

/* @data must outlive @dump. Call dump_close() afterwards, whatever this returns. */
const char *dump_open(struct dump *dump, void *data, size_t size)
{
	const char *problem;

	*dump = (struct dump){};
	use_region(data, size);
	problem = dump_identify(data, size) ?: check_layout(data, size);
	if (problem)
		return problem;

	adopt_frames(data);
	return ksu_header_read(&dump->source, &dump->image, ksu_kind_validate, dump->why);
}

void dump_close(struct dump *dump)
{
	ksu_image_free(&dump->image);
	ksu_header_close(&dump->source);
	ksu_frames_release();
}
