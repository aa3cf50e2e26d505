/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_UPDATE_H
#define _KSU_UPDATE_H

#include <linux/mutex.h>

#include "engine/blockers.h"

struct ksu_dump;

/* Held for the whole of a system call or an update. */
extern struct mutex ksu_lock;

/* Why the last update was refused. */
extern struct ksu_blockers ksu_last_refusal;

int ksu_dry_run(struct ksu_blockers *blockers, const struct ksu_save_attr *target,
		struct ksu_dump *dump);

#endif /* _KSU_UPDATE_H */
