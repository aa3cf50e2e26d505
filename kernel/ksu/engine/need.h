/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_NEED_H
#define _KSU_NEED_H

#include <ksu/engine/save.h>

struct ksu_manifest;
struct ksu_needs;

bool ksu_needs_begin(struct ksu_save *s);
void ksu_needs_set_target(struct ksu_save *s, const struct ksu_manifest *target);
void ksu_need_record(struct ksu_save *s, unsigned int type, const void *rec);

#endif /* _KSU_NEED_H */
