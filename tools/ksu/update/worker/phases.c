// SPDX-License-Identifier: GPL-2.0
/*
 * Takes an update through its phases. However the worker ends, systemd then has it finish
 * the update. In the old kernel, that undoes the phases that the record lists. So a phase
 * is saved before it begins, and no phase undoes itself.
 */
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "advice/advice.h"
#include "plan/restart.h"
#include "record/attend.h"
#include "record/file.h"
#include "record/report.h"
#include "record/running.h"
#include "worker/phases.h"

static const struct phase *phases_of(struct record *rec)
{
	return rec->whole_system ? system_phases : pid_phases;
}

/* The last phase jumps, and after that the machine may boot. */
static int run_phase(struct record *rec, const struct phase *phase)
{
	record_phase(rec, phase->id, monotonic_us());
	if (phase[1].go ? record_save(rec) : record_save_for_next_boot(rec))
		return fail(rec, "cannot write %s: %m", rec->path);
	return phase->go(rec);
}

static void update(struct record *rec)
{
	for (const struct phase *phase = phases_of(rec); phase->go; phase++) {
		if (run_phase(rec, phase)) {
			if (rec->whole_system && phase->id != PHASE_CHECK)
				advise_on_failure(rec);
			record_end_phase(rec, monotonic_us());
			return;
		}
	}
	conclude_in_next_kernel(rec);
}

/* Why the update ended, as the worker said or else as systemd says. */
static char *cause_of_failure(struct record *rec)
{
	const char *result = getenv("SERVICE_RESULT") ?: "";
	const char *status = getenv("EXIT_STATUS") ?: "unknown";
	const char *phase = record_phase_name(rec);

	if (rec->message)
		return format("%s", rec->message);
	if (!strcmp(result, "timeout")) {
		units_name_stragglers(rec);
		return format("time ran out in the %s phase", phase);
	}
	if (!strcmp(status, "TERM"))
		return format("called off in the %s phase", phase);
	return format("the worker died (status %s) in the %s phase", status, phase);
}

static void undo_from(struct record *rec, const struct phase *phase)
{
	if (!phase->go || !record_has_phase(rec, phase->id))
		return;
	undo_from(rec, phase + 1);
	if (phase->undo)
		phase->undo(rec);
}

static void roll_back(struct record *rec)
{
	char *cause __autofree = cause_of_failure(rec);

	record_phase(rec, PHASE_ROLL_BACK, monotonic_us());
	record_save(rec);
	undo_from(rec, phases_of(rec));
	record_end_phase(rec, monotonic_us());
	record_conclude(rec, OUTCOME_FAILED, "%s; rolled back", cause);
}

static void finish(struct record *rec)
{
	if (is_this_kernel(&rec->from))
		roll_back(rec);
	else
		conclude_in_next_kernel(rec);
}

static int attend(void (*work)(struct record *rec))
{
	struct record rec __autorecord = RECORD_INIT;
	char path[PATH_MAX] = "";

	close(lock_records());
	if (readlink(JOB_RECORD, path, sizeof(path) - 1) < 0 || record_load(&rec, path) ||
	    rec.outcome != OUTCOME_RUNNING)
		return EXIT_SUCCESS;
	work(&rec);
	return save_and_report(&rec) ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Both return an exit status. */
int phases_run(void)
{
	return attend(update);
}

int phases_finish(void)
{
	return attend(finish);
}
