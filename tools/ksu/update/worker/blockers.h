/* SPDX-License-Identifier: GPL-2.0 */
/* Blockers as the kernel gives them. */
#ifndef KSU_BLOCKERS_H
#define KSU_BLOCKERS_H

#include "common/update.h"

void blocker_add(struct record *rec, const struct ksu_blocker *blocker, const char *reason);
void blocker_add_process(struct record *rec, struct ksu_blocker *where, const char *reason);

#endif /* KSU_BLOCKERS_H */
