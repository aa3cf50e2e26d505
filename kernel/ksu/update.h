/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_UPDATE_H
#define _KSU_UPDATE_H

#include "engine/blockers.h"

struct ksu_dump;

/* Why the last update was refused. ksu_lock guards it. */
extern struct ksu_blockers ksu_last_refusal;

int ksu_dry_run(struct ksu_blockers *blockers, const struct ksu_save_attr *target,
		struct ksu_dump *dump);

#endif /* _KSU_UPDATE_H */
