/* SPDX-License-Identifier: GPL-2.0 */
/* The watchdogs of systemd's services, which the pause must not set off. */
#ifndef KSU_SUPERVISION_H
#define KSU_SUPERVISION_H

#include "record/record.h"

int supervision_turn_off(struct record *rec);
int supervision_suspend(struct record *rec);
void supervision_resume(struct record *rec);

#endif /* KSU_SUPERVISION_H */
