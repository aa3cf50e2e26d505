/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_READER_H
#define _KSU_READER_H

#include <ksu/image/image.h>
#include <uapi/linux/ksu.h>

/* An image as bytes. They must outlive the struct ksu_image that is read from them. */
struct ksu_source {
	struct ksu_bytes records;
	struct ksu_bytes bulk;
	u32 nr_objects;
};

/* Reads and validates all of @source, or says in @why what is wrong with it. */
int ksu_image_read(struct ksu_image *image, const struct ksu_source *source,
		   char why[KSU_REASON_LEN]);
void ksu_image_free(struct ksu_image *image);

#endif /* _KSU_READER_H */
