/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_ATTACHMENT_H
#define _KSU_ATTACHMENT_H

#include <ksu/image/schema.h>

struct ksu_restore;
struct ksu_save;

void ksu_attachment_append(struct ksu_save *s, const void *data, size_t len);
struct ksu_blob ksu_attachment_get(const struct ksu_restore *r);

#endif /* _KSU_ATTACHMENT_H */
