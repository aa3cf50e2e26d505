/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_IMAGE_WRITER_H
#define _KSU_IMAGE_WRITER_H

#include <ksu/image/schema.h>

/**
 * struct ksu_writer - an image that is being written into the region
 * @records: The first record.
 * @next: Where the next one goes.
 * @pages: The list of bulk pages. It grows down, towards @next.
 * @nr_pages: Its length.
 * @bulk_size: The bytes in use in those pages.
 */
struct ksu_writer {
	void *records;
	void *next;
	__le64 *pages;
	size_t nr_pages;
	size_t bulk_size;
};

/* The functions that return an errno return -ENOSPC when the region is full. */
int ksu_writer_begin(struct ksu_writer *w);
int ksu_writer_add_record(struct ksu_writer *w, u32 type, ksu_id_t id, ksu_id_t parent,
			  const void *rec);
int ksu_writer_reserve_bulk(struct ksu_writer *w, size_t len);
int ksu_writer_add_bulk(struct ksu_writer *w, struct ksu_blob *blob, const void *data, size_t len);
void ksu_writer_end(struct ksu_writer *w);
void ksu_writer_discard(struct ksu_writer *w);

#endif /* _KSU_IMAGE_WRITER_H */
