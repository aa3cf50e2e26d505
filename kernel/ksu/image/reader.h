/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_READER_H
#define _KSU_READER_H

#include <ksu/image/image.h>
#include <uapi/linux/ksu.h>

/* Reads and validates all of @source, or says in @why what is wrong with it. */
int ksu_image_read(struct ksu_image *image, const struct ksu_source *source,
		   ksu_validate_t validate, char why[KSU_REASON_LEN]);
void ksu_image_free(struct ksu_image *image);

#endif /* _KSU_READER_H */
