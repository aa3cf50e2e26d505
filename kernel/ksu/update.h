/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_UPDATE_H
#define _KSU_UPDATE_H

#include "engine/blockers.h"

struct kimage;
struct ksu_dump;
struct ksu_save;
struct ksu_update;

/* Why the last update was refused. ksu_lock guards it. */
extern struct ksu_blockers ksu_last_refusal;

/* update.c */
struct ksu_update *ksu_update_begin(struct kimage *image, bool for_pause);
struct ksu_save *ksu_update_save(struct ksu_update *u);
bool ksu_update_complete(struct ksu_update *u, struct kimage *image);
void ksu_update_abort(struct ksu_update *u);
int ksu_dry_run(struct ksu_blockers *blockers, const struct ksu_save_attr *target,
		struct ksu_dump *dump);

/* pause.c */
int ksu_pause_begin(void);
bool ksu_pause_is_open(void);

#endif /* _KSU_UPDATE_H */
