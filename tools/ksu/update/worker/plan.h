/* SPDX-License-Identifier: GPL-2.0 */
/* The plan for the whole system, as the record has it. */
#ifndef KSU_PLAN_H
#define KSU_PLAN_H

#include "common/update.h"

int plan_make(struct record *rec);
int plan_refresh(struct record *rec);
void plan_blame(struct record *rec);

/* failures.c */
void failures_find(struct record *rec);

#endif /* KSU_PLAN_H */
