// SPDX-License-Identifier: GPL-2.0
/* Stops the units that the plan says to, and starts them again on a roll-back. */
#include <string.h>
#include <unistd.h>

#include "worker/unit.h"

static bool is_to_stop(json_object *entry)
{
	return entry_is(entry, "stop");
}

static char *target_name(struct record *rec, const char *verb)
{
	return format("ksu-%s-%s.target", verb, get_text(rec->json, "/id"));
}

static int write_target(struct record *rec, const char *path, const char *tie, const char *extra)
{
	json_object *entries = get(rec->json, "/units"), *entry;
	FILE *file = fopen(path, "we");

	if (!file)
		return -1;
	fprintf(file, "[Unit]\nDefaultDependencies=no\nStopWhenUnneeded=yes\n%s\n", extra);
	for_each_item(entry, entries) {
		const char *name = get_text(entry, "/name");

		if (is_to_stop(entry))
			fprintf(file, "%s=%s\nAfter=%s\n", tie, name, name);
	}
	return ferror(file) | fclose(file) ? -1 : 0;
}

/*
 * Starts a target that has @tie to each unit to stop. That is one transaction,
 * like a shutdown: the jobs run side by side, yet in the units' own order.
 */
static int reach_target(struct record *rec, const char *verb, const char *tie, const char *extra)
{
	char *name __autofree = target_name(rec, verb);
	char *path __autofree = format("/run/systemd/system/%s", name);
	char *output __autofree = NULL;
	int ret = 0;

	if (write_target(rec, path, tie, extra))
		ret = fail(rec, "cannot write %s: %m", path);
	else if (run(&output, "systemctl", "start", name))
		ret = fail(rec, "cannot %s the services: %s", verb, output);
	unlink(path);
	return ret;
}

/* The worker's own time limit bounds this. */
int units_stop(struct record *rec)
{
	return reach_target(rec, "stop", "Conflicts", "");
}

/* If the worker ended in units_stop(), its target still waits. */
static void cancel_stop(struct record *rec)
{
	char *name __autofree = target_name(rec, "stop");
	char *path __autofree = format("/run/systemd/system/%s", name);
	char *output __autofree = NULL;

	if (!unlink(path))
		run(&output, "systemctl", "stop", name);
}

static void block_if_stopping(struct record *rec, json_object *unit)
{
	if (has(unit, "/ActiveState", "deactivating"))
		record_unit_blocker(rec, name_of(unit), "did not stop in time");
}

void units_name_stragglers(struct record *rec)
{
	revisit_units(rec, is_to_stop, block_if_stopping);
}

static void warn_if_down(struct record *rec, json_object *unit)
{
	if (!has(unit, "/ActiveState", "active"))
		record_warn(rec, "%s was stopped and is not running again", name_of(unit));
}

void units_restart(struct record *rec)
{
	cancel_stop(rec);
	if (reach_target(rec, "start", "Wants", "JobTimeoutSec=2min"))
		record_warn(rec, "%s", get_text(rec->json, "/message"));
	revisit_units(rec, is_to_stop, warn_if_down);
}
