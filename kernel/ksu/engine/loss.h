/* SPDX-License-Identifier: GPL-2.0 */
/* What a fallback drops from an image, so as to restore the rest. */
#ifndef _KSU_UNRESUMABLE_H
#define _KSU_UNRESUMABLE_H

#include <ksu/engine/restore.h>

/* Nothing can be lost by itself before the first of these, or after the second. */
void ksu_loss_begin(const struct ksu_image *image);
void ksu_loss_end(void);

bool ksu_lose(const struct ksu_object *obj, const char *reason);
bool ksu_is_lost(const struct ksu_object *obj);

/* The report, which lasts for the whole boot. */
const char *ksu_loss_reason(void);
u32 ksu_loss_nr_processes(void);
const struct ksu_lost_process *ksu_loss_process(u32 index);

/* net/reset.c. Nothing is sent before the commit. */
void ksu_reset_lost_peers(struct ksu_restore *r);

#endif /* _KSU_UNRESUMABLE_H */
