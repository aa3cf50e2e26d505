/* SPDX-License-Identifier: GPL-2.0 */
/* The plan for the whole system. */
#ifndef KSU_PLAN_H
#define KSU_PLAN_H

#include "record/record.h"

int plan_make(struct record *rec);
int plan_refresh(struct record *rec);

/* failures.c */
void failures_find(struct record *rec);

#endif /* KSU_PLAN_H */
