// SPDX-License-Identifier: GPL-2.0
/* Writes records into the region, and bulk data into kept pages. */

#include <linux/crc32.h>
#include <linux/memblock.h>
#include <linux/mm.h>
#include <ksu/image/frames.h>
#include <ksu/image/writer.h>

#include "header.h"
#include "schema.h"

static size_t offset_in_region(const void *addr)
{
	return addr - (void *)ksu_header();
}

int ksu_writer_begin(struct ksu_writer *w)
{
	unsigned long nr_frames = ALIGN(max_pfn, BITS_PER_LONG);
	size_t records = KSU_HEADER_ROOM + nr_frames / BITS_PER_BYTE;
	void *region = ksu_header();

	if (records > ksu_region_image_size())
		return -ENOSPC;

	memset(region, 0, KSU_HEADER_ROOM);
	ksu_frames_begin(ksu_region.base + KSU_HEADER_ROOM, nr_frames);
	*w = (struct ksu_writer){
		.records = region + records,
		.next = region + records,
		.pages = region + ksu_region_image_size(),
	};
	return 0;
}

static int put(struct ksu_writer *w, const void *data, size_t len)
{
	size_t padded = ALIGN(len, KSU_ALIGN);

	if (padded > (void *)w->pages - w->next)
		return -ENOSPC;
	memcpy_and_pad(w->next, padded, data, len, 0);
	w->next += padded;
	return 0;
}

static int put_bytes(struct ksu_writer *w, u32 tag, const void *data, size_t len)
{
	struct ksu_wire_field wire = { cpu_to_le32(tag), cpu_to_le32(len) };

	if (!len)
		return 0;
	return put(w, &wire, sizeof(wire)) ?: put(w, data, len);
}

static int put_number(struct ksu_writer *w, u32 tag, u64 number)
{
	__le64 wire = cpu_to_le64(number);

	return number ? put_bytes(w, tag, &wire, sizeof(wire)) : 0;
}

static int put_string(struct ksu_writer *w, u32 tag, const char *string)
{
	return string && *string ? put_bytes(w, tag, string, strlen(string) + 1) : 0;
}

static int put_blob(struct ksu_writer *w, u32 tag, const struct ksu_blob *blob)
{
	struct ksu_wire_blob wire = { cpu_to_le64(blob->offset), cpu_to_le64(blob->len) };

	return blob->len ? put_bytes(w, tag, &wire, sizeof(wire)) : 0;
}

static int put_field(struct ksu_writer *w, const struct ksu_field *field, const void *value)
{
	const struct ksu_bytes *bytes = value;

	switch (field->type) {
	case KSU_FIELD_BOOL:
		return put_number(w, field->tag, *(const bool *)value);
	case KSU_FIELD_S32:
		return put_number(w, field->tag, *(const s32 *)value);
	case KSU_FIELD_U64:
		return put_number(w, field->tag, *(const u64 *)value);
	case KSU_FIELD_STRING:
		return put_string(w, field->tag, *(const char *const *)value);
	case KSU_FIELD_BYTES:
		return put_bytes(w, field->tag, bytes->data, bytes->len);
	case KSU_FIELD_BLOB:
		return put_blob(w, field->tag, value);
	default:
		return put_number(w, field->tag, *(const u32 *)value);
	}
}

int ksu_writer_add_record(struct ksu_writer *w, u32 type, ksu_id_t id, ksu_id_t parent,
			  const void *rec)
{
	struct ksu_wire_record head = {
		.type = cpu_to_le32(type),
		.id = cpu_to_le32(id),
		.parent = cpu_to_le32(parent),
	};
	struct ksu_wire_record *wire = w->next;
	const struct ksu_field *field;
	int err = put(w, &head, sizeof(head));

	ksu_for_each_field(field, ksu_schema_of(type))
		if (!err)
			err = put_field(w, field, rec + field->offset);
	if (!err)
		wire->size = cpu_to_le32(w->next - (void *)(wire + 1));
	return err;
}

static int add_bulk_page(struct ksu_writer *w)
{
	struct folio *folio;
	int err;

	if (w->next == w->pages)
		return -ENOSPC;
	folio = folio_alloc(GFP_KERNEL | __GFP_ZERO | __GFP_NOWARN, 0);
	if (!folio)
		return -ENOMEM;

	err = ksu_frames_keep(folio);
	if (!err) {
		*--w->pages = cpu_to_le64(folio_pfn(folio));
		w->nr_pages++;
	}
	folio_put(folio);
	return err;
}

static void *bulk_address(const struct ksu_writer *w, size_t offset)
{
	u64 pfn = le64_to_cpu(w->pages[w->nr_pages - 1 - offset / PAGE_SIZE]);

	return page_address(pfn_to_page(pfn)) + offset_in_page(offset);
}

static int grow_bulk(struct ksu_writer *w, size_t size)
{
	int err = 0;

	while (!err && w->nr_pages * PAGE_SIZE < size)
		err = add_bulk_page(w);
	return err;
}

int ksu_writer_reserve_bulk(struct ksu_writer *w, size_t len)
{
	return grow_bulk(w, ALIGN(w->bulk_size, KSU_ALIGN) + len);
}

int ksu_writer_add_bulk(struct ksu_writer *w, struct ksu_blob *blob, const void *data, size_t len)
{
	int err;

	if (!len)
		return 0;
	if (!blob->len) {
		w->bulk_size = ALIGN(w->bulk_size, KSU_ALIGN);
		blob->offset = w->bulk_size;
	}
	if (WARN_ON_ONCE(blob->offset + blob->len != w->bulk_size))
		return -EINVAL;
	err = grow_bulk(w, w->bulk_size + len);
	if (err)
		return err;

	blob->len += len;
	while (len) {
		size_t chunk = min(len, PAGE_SIZE - offset_in_page(w->bulk_size));

		memcpy(bulk_address(w, w->bulk_size), data, chunk);
		w->bulk_size += chunk;
		data += chunk;
		len -= chunk;
	}
	return 0;
}

static struct ksu_section section(const void *start, const void *end)
{
	return (struct ksu_section){
		.offset = cpu_to_le64(offset_in_region(start)),
		.size = cpu_to_le64(end - start),
		.crc = cpu_to_le32(crc32(~0, start, end - start)),
	};
}

/* Describes the sections in the header. */
void ksu_writer_end(struct ksu_writer *w)
{
	struct ksu_header *header = ksu_header();
	size_t offset;
	u32 crc = ~0;

	for (offset = 0; offset < w->bulk_size; offset += PAGE_SIZE)
		crc = crc32(crc, bulk_address(w, offset), min(PAGE_SIZE, w->bulk_size - offset));

	header->frames = section((void *)header + KSU_HEADER_ROOM, w->records);
	header->records = section(w->records, w->next);
	header->bulk_pages = section(w->pages, w->pages + w->nr_pages);
	header->bulk.size = cpu_to_le64(w->bulk_size);
	header->bulk.crc = cpu_to_le32(crc);
}

/* An image holds the secrets of its processes, so it is wiped. */
void ksu_writer_discard(struct ksu_writer *w)
{
	size_t i;

	for (i = 0; i < w->nr_pages; i++)
		clear_page(bulk_address(w, i * PAGE_SIZE));
	ksu_frames_release();
	memset(ksu_header(), 0, offset_in_region(w->next));
}
