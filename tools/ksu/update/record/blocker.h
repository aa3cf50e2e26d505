/* SPDX-License-Identifier: GPL-2.0 */
/* Puts blockers into the record, and into words. */
#ifndef KSU_BLOCKER_H
#define KSU_BLOCKER_H

#include "record/record.h"

struct blocker *record_block(struct record *rec, enum blocker_kind kind, const char *fmt, ...)
	__printf(3, 4);
struct blocker *record_block_unit(struct record *rec, const char *unit, const char *reason);
void record_block_process(struct record *rec, struct blocker where, const char *reason);
void record_block_as_kernel(struct record *rec, const struct ksu_blocker *refusal);
void blocker_describe(struct blocker *blocker, const char *advice);

#endif /* KSU_BLOCKER_H */
