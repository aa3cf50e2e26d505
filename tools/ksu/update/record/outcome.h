/* SPDX-License-Identifier: GPL-2.0 */
/* What has become of an update. */
#ifndef KSU_OUTCOME_H
#define KSU_OUTCOME_H

#include "record/record.h"

void outcome_note_boot(struct record *rec);
void outcome_judge(struct record *rec);
int outcome_settle(struct record *rec);

#endif /* KSU_OUTCOME_H */
