/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_HEADER_H
#define _KSU_HEADER_H

#include <linux/sizes.h>
#include <ksu/image/format.h>
#include <ksu/image/image.h>

#include "reader.h"

#define KSU_HEADER_ROOM	SZ_4K

struct ksu_header *ksu_header(void);
void ksu_header_seal(u64 nonce);
const char *ksu_header_check(void);
const char *ksu_header_read(struct ksu_source *source, struct ksu_image *image,
			    ksu_validate_t validate, char why[KSU_REASON_LEN]);
void *ksu_header_dump(const struct ksu_source *source, size_t *size);
void ksu_header_close(struct ksu_source *source);
void ksu_header_wipe(struct ksu_source *source);

#endif /* _KSU_HEADER_H */
