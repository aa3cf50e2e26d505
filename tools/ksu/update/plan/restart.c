// SPDX-License-Identifier: GPL-2.0
/*
 * Stops the units that the plan says to, and starts them again.
 *
 * Each is done by starting a target that names all of them. That is one transaction,
 * like a shutdown: the jobs run side by side, yet in the units' own order.
 */
#include <string.h>
#include <unistd.h>

#include "lib/systemd.h"
#include "plan/restart.h"
#include "record/blocker.h"

/**
 * struct target - a unit that is written for one update
 * @verb: What it does to the units. Its name is made from that.
 * @settings: Its own settings.
 * @write_unit: Writes what it says of one unit.
 */
struct target {
	const char *verb;
	const char *settings;
	void (*write_unit)(FILE *file, const struct plan_entry *entry);
};

static void write_for_hold(FILE *file, const struct plan_entry *entry)
{
	if (!entry->passive)
		fprintf(file, "Before=%s\n", entry->name);
}

static void write_for_stop(FILE *file, const struct plan_entry *entry)
{
	fprintf(file, "Conflicts=%s\nAfter=%s\n", entry->name, entry->name);
}

static void write_for_start(FILE *file, const struct plan_entry *entry)
{
	if (entry->passive)
		return;
	fprintf(file, "Wants=%s\n", entry->name);
	/* Nothing waits for a job that was under way, since it may take hours. */
	if (!entry->busy)
		fprintf(file, "After=%s\n", entry->name);
}

/* systemd forgets a transient unit that has stopped, unless an active one refers to it. */
static const struct target hold = { "hold", "", write_for_hold };
static const struct target stop = { "stop", "StopWhenUnneeded=yes", write_for_stop };
static const struct target start = {
	"start", "StopWhenUnneeded=yes\nJobTimeoutSec=2min", write_for_start
};

static char *path_of(struct record *rec, const struct target *target)
{
	return format("/run/systemd/system/ksu-%s-%ld.target", target->verb, rec->id);
}

static bool any_stops(struct record *rec)
{
	for_each(entry, &rec->units)
		if (entry->action == ACTION_STOP)
			return true;
	return false;
}

static int write_target(struct record *rec, const struct target *target, const char *path)
{
	FILE *file = fopen(path, "we");

	if (!file)
		return -1;
	fprintf(file, "[Unit]\nDefaultDependencies=no\n%s\n", target->settings);
	for_each(entry, &rec->units)
		if (entry->action == ACTION_STOP)
			target->write_unit(file, entry);
	return ferror(file) | fclose(file) ? -1 : 0;
}

static int reach(struct record *rec, const struct target *target)
{
	char *path __autofree = path_of(rec, target);

	if (!any_stops(rec))
		return 0;
	if (write_target(rec, target, path))
		return fail(rec, "cannot write %s: %m", path);
	if (systemd_start_and_wait(basename(path)))
		return fail(rec, "cannot %s the services: %s", target->verb, systemd_error());
	return 0;
}

static void drop(struct record *rec, const struct target *target)
{
	char *path __autofree = path_of(rec, target);

	if (!unlink(path))
		systemd_stop(basename(path));
}

/* If the worker has ended in units_stop(), the target's job still waits. */
static void end_stop(struct record *rec)
{
	char *path __autofree = path_of(rec, &stop);

	if (!unlink(path))
		systemd_stop_and_wait(basename(path));
}

/* Keeps the units that are to stop loaded, until units_restart(). */
int units_hold(struct record *rec)
{
	return reach(rec, &hold);
}

/* The worker's own time limit bounds this. */
int units_stop(struct record *rec)
{
	int ret = reach(rec, &stop);

	end_stop(rec);
	return ret;
}

static bool state_is(const struct plan_entry *entry, const char *states)
{
	return systemd_text_is(entry->name, "Unit.ActiveState", states);
}

void units_name_stragglers(struct record *rec)
{
	for_each(entry, &rec->units)
		if (entry->action == ACTION_STOP && state_is(entry, "deactivating"))
			record_block_unit(rec, entry->name, "did not stop in time");
}

/* What was to end is missed only if no update has been made. */
static bool is_missed(struct record *rec, const struct plan_entry *entry)
{
	if (entry->passive && rec->restored)
		return false;
	return entry->busy ? state_is(entry, "failed") : !state_is(entry, "active");
}

void units_restart(struct record *rec)
{
	end_stop(rec);
	if (reach(rec, &start))
		record_warn(rec, "%s", rec->message);
	drop(rec, &start);
	for_each(entry, &rec->units)
		if (entry->action == ACTION_STOP && is_missed(rec, entry))
			record_warn(rec, "%s was stopped and is not running again",
				    entry->name);
	drop(rec, &hold);
}
