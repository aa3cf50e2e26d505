// SPDX-License-Identifier: GPL-2.0
/* The record of an update, in memory. */
#include <time.h>

#include "record/record.h"

const char *const phase_names[NR_PHASES] = {
	[PHASE_START]		= "start",
	[PHASE_CHECK]		= "check",
	[PHASE_MOVE]		= "move",
	[PHASE_LOAD]		= "load",
	[PHASE_PLAN]		= "plan",
	[PHASE_STOP]		= "stop",
	[PHASE_SYNC]		= "sync",
	[PHASE_QUIESCE]		= "quiesce",
	[PHASE_SAVE]		= "save",
	[PHASE_JUMP]		= "jump",
	[PHASE_BOOT]		= "boot",
	[PHASE_RESTORE]		= "restore",
	[PHASE_ROLL_BACK]	= "roll-back",
};

void blockers_clear(struct blockers *blockers)
{
	for_each(blocker, blockers) {
		list_clear(&blocker->remedies);
		blockers_clear(&blocker->also);
	}
	list_clear(blockers);
}

/* Frees all that @rec has, and leaves it blank. */
void record_clear(struct record *rec)
{
	list_clear(&rec->failure.log);
	list_clear(&rec->lost);
	list_clear(&rec->selection.pids);
	list_clear(&rec->selection.units);
	list_clear(&rec->selection.restart);
	list_clear(&rec->config.units);
	list_clear(&rec->config.restart);
	list_clear(&rec->pids);
	list_clear(&rec->disconnects);
	list_clear(&rec->processes);
	list_clear(&rec->units);
	list_clear(&rec->volumes);
	list_clear(&rec->supervision.users);
	list_clear(&rec->supervision.containers);
	blockers_clear(&rec->blockers);
	list_clear(&rec->warnings);
	list_clear(&rec->phases);
	*rec = RECORD_INIT;
}

int record_exit_code(const struct record *rec)
{
	static const int codes[NR_OUTCOMES] = {
		[OUTCOME_FAILED]	= 1,
		[OUTCOME_FELL_BACK]	= 1,
		[OUTCOME_INVALID]	= 2,
		[OUTCOME_BLOCKED]	= 3,
		[OUTCOME_BUSY]		= 4,
		[OUTCOME_RUNNING]	= 4,
		[OUTCOME_LOST]		= 5,
	};

	return codes[rec->outcome];
}

static const char *now_as_text(void)
{
	time_t now = time(NULL);
	char text[32];

	strftime(text, sizeof(text), "%FT%TZ", gmtime(&now));
	return intern(text);
}

void record_start(struct record *rec)
{
	rec->outcome = OUTCOME_RUNNING;
	rec->started = now_as_text();
}

/* Returns -1, which tells the caller's caller that there is no more to do. */
int record_conclude(struct record *rec, enum outcome outcome, const char *fmt, ...)
{
	char *message __autofree = format_rest(fmt);

	rec->outcome = outcome;
	rec->message = intern(message);
	if (rec->started)
		rec->finished = now_as_text();
	return -1;
}

/* Gives the reason for the roll-back that is to come. Returns -1. */
int fail(struct record *rec, const char *fmt, ...)
{
	char *reason __autofree = format_rest(fmt);

	rec->message = intern(reason);
	return -1;
}

/* For bad input. Once something has been changed, only the roll-back may conclude. */
int reject_or_fail(struct record *rec, const char *fmt, ...)
{
	char *reason __autofree = format_rest(fmt);

	if (record_last_phase(rec) != PHASE_CHECK)
		return fail(rec, "%s", reason);
	return record_conclude(rec, OUTCOME_INVALID, "%s", reason);
}

void record_warn(struct record *rec, const char *fmt, ...)
{
	char *warning __autofree = format_rest(fmt);

	texts_add_new(&rec->warnings, warning);
}

/* Those of --pid. */
const struct pids *record_named_pids(const struct record *rec)
{
	return rec->whole_system ? &rec->selection.pids : &rec->pids;
}

/* @unit may be NULL, here and below. */
struct plan_entry *plan_entry(const struct record *rec, const char *unit)
{
	for_each(entry, &rec->units)
		if (same_text(entry->name, unit))
			return entry;
	return NULL;
}

bool plan_stops(const struct record *rec, const char *unit)
{
	const struct plan_entry *entry = plan_entry(rec, unit);

	return entry && entry->action == ACTION_STOP;
}

static struct phase_time *last_phase(const struct record *rec)
{
	return rec->phases.count ? &rec->phases.all[rec->phases.count - 1] : NULL;
}

void record_end_phase(struct record *rec, int64_t end_us)
{
	struct phase_time *phase = last_phase(rec);

	if (phase)
		phase->duration_us = end_us - phase->start_us;
}

/* Ends the last phase and begins the next. */
void record_phase(struct record *rec, enum phase_id id, int64_t start_us)
{
	record_end_phase(rec, start_us);
	*list_add(&rec->phases) = (struct phase_time){ id, start_us, NO_NUMBER };
}

/* The last phase has begun later than was written, and the one before it has gone on. */
void record_postpone_phase(struct record *rec, int64_t start_us)
{
	enum phase_id id = record_last_phase(rec);

	rec->phases.count--;
	record_phase(rec, id, start_us);
}

enum phase_id record_last_phase(const struct record *rec)
{
	return last_phase(rec) ? last_phase(rec)->id : PHASE_START;
}

const char *record_phase_name(const struct record *rec)
{
	return phase_names[record_last_phase(rec)];
}

bool record_has_phase(const struct record *rec, enum phase_id id)
{
	for_each(phase, &rec->phases)
		if (phase->id == id)
			return true;
	return false;
}
