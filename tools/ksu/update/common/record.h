/* SPDX-License-Identifier: GPL-2.0 */
/* The record of an update. */
#ifndef KSU_RECORD_H
#define KSU_RECORD_H

#include "common/json.h"

enum outcome {
	OUTCOME_NONE,
	OUTCOME_RUNNING,
	OUTCOME_READY,
	OUTCOME_UPDATED,
	OUTCOME_FAILED,
	OUTCOME_FELL_BACK,
	OUTCOME_INVALID,
	OUTCOME_BLOCKED,
	OUTCOME_BUSY,
	OUTCOME_LOST,
};

/**
 * struct record - all that is known of one update
 * @json: What --json prints.
 * @path: Where it is saved, or NULL.
 */
struct record {
	json_object *json;
	char *path;
};

void record_init(struct record *rec);
void record_free(struct record *rec);
int record_load(struct record *rec, const char *path);
int record_load_last(struct record *rec);
int record_save(struct record *rec);
int record_save_for_next_boot(struct record *rec);
int record_reserve_room(struct record *rec);
int record_begin(struct record *rec);
void record_take_over(struct record *rec, struct record *trial);
void record_running_kernel(struct record *rec, const char *field);
bool record_has_this_kernel(struct record *rec, const char *field);
bool record_is_dry_run(struct record *rec);
bool record_is_system(struct record *rec);
json_object *record_named_pids(struct record *rec);
enum outcome record_outcome(struct record *rec);
int record_conclude(struct record *rec, enum outcome outcome, const char *fmt, ...) __printf(3, 4);
int fail(struct record *rec, const char *fmt, ...) __printf(2, 3);
int reject_or_fail(struct record *rec, const char *fmt, ...) __printf(2, 3);
void record_warn(struct record *rec, const char *fmt, ...) __printf(2, 3);
json_object *record_blocker(struct record *rec, const char *kind, const char *reason);
void record_unit_blocker(struct record *rec, const char *unit, const char *reason);
json_object *plan_entry(struct record *rec, const char *name);
bool entry_is(json_object *entry, const char *action);
void record_phase(struct record *rec, const char *name, int64_t start_us);
void record_end_phase(struct record *rec, int64_t end_us);
void record_postpone_phase(struct record *rec, int64_t start_us);
const char *record_last_phase(struct record *rec);
bool record_has_phase(struct record *rec, const char *name);

#endif /* KSU_RECORD_H */
