/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reduces the blockers of the whole system to their causes, and says what to do about each.
 *
 * The kernel names one process, thread or mount namespace at a time, and does not know of
 * units. So each of its blockers gets the steps that would lift it, going by its process,
 * descriptor and mount. Blockers that have a step in common are then reported as one.
 */
#ifndef KSU_ADVICE_H
#define KSU_ADVICE_H

#include "record/record.h"

int advise_on_check(struct record *rec, bool *excused);
void advise_on_failure(struct record *rec);

#endif /* KSU_ADVICE_H */
