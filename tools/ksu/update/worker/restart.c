// SPDX-License-Identifier: GPL-2.0
/*
 * Stops the units that the plan says to, and starts them again.
 *
 * Each is done by starting a target that names all of them. That is one transaction,
 * like a shutdown: the jobs run side by side, yet in the units' own order.
 */
#include <string.h>
#include <unistd.h>

#include "common/systemd.h"
#include "worker/restart.h"

/**
 * struct target - a unit that is written for one update
 * @verb: What it does to the units. Its name is made from that.
 * @settings: Its own settings.
 * @tie: Writes what it says of one unit.
 */
struct target {
	const char *verb;
	const char *settings;
	void (*tie)(FILE *file, json_object *entry, const char *name);
};

static void tie_to_hold(FILE *file, json_object *entry, const char *name)
{
	if (!get_bool(entry, "/passive"))
		fprintf(file, "Before=%s\n", name);
}

static void tie_to_stop(FILE *file, json_object *entry __attr(unused), const char *name)
{
	fprintf(file, "Conflicts=%s\nAfter=%s\n", name, name);
}

static void tie_to_start(FILE *file, json_object *entry, const char *name)
{
	if (get_bool(entry, "/passive"))
		return;
	fprintf(file, "Wants=%s\n", name);
	/* Nothing waits for a job that was under way, since it may take hours. */
	if (!get_bool(entry, "/busy"))
		fprintf(file, "After=%s\n", name);
}

/* systemd forgets a transient unit that has stopped, unless an active one refers to it. */
static const struct target hold = { "hold", "", tie_to_hold };
static const struct target stop = { "stop", "StopWhenUnneeded=yes", tie_to_stop };
static const struct target start = {
	"start", "StopWhenUnneeded=yes\nJobTimeoutSec=2min", tie_to_start
};

static char *path_of(struct record *rec, const struct target *target)
{
	return format("/run/systemd/system/ksu-%s-%s.target", target->verb,
		      get_text(rec->json, "/id"));
}

static bool any_stops(struct record *rec)
{
	json_object *entries = get(rec->json, "/units"), *entry;

	for_each_item(entry, entries)
		if (entry_is(entry, "stop"))
			return true;
	return false;
}

static int write_target(struct record *rec, const struct target *target, const char *path)
{
	json_object *entries = get(rec->json, "/units"), *entry;
	FILE *file = fopen(path, "we");

	if (!file)
		return -1;
	fprintf(file, "[Unit]\nDefaultDependencies=no\n%s\n", target->settings);
	for_each_item(entry, entries)
		if (entry_is(entry, "stop"))
			target->tie(file, entry, get_text(entry, "/name"));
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

static bool state_is(json_object *entry, const char *states)
{
	return systemd_text_is(get_text(entry, "/name"), "Unit.ActiveState", states);
}

void units_name_stragglers(struct record *rec)
{
	json_object *entries = get(rec->json, "/units"), *entry;

	for_each_item(entry, entries)
		if (entry_is(entry, "stop") && state_is(entry, "deactivating"))
			record_unit_blocker(rec, get_text(entry, "/name"), "did not stop in time");
}

/* What was to end is missed only if no update has been made. */
static bool is_missed(struct record *rec, json_object *entry)
{
	if (get_bool(entry, "/passive") && get(rec->json, "/kept"))
		return false;
	return get_bool(entry, "/busy") ? state_is(entry, "failed") : !state_is(entry, "active");
}

void units_restart(struct record *rec)
{
	json_object *entries = get(rec->json, "/units"), *entry;

	end_stop(rec);
	if (reach(rec, &start))
		record_warn(rec, "%s", get_text(rec->json, "/message"));
	drop(rec, &start);
	for_each_item(entry, entries)
		if (entry_is(entry, "stop") && is_missed(rec, entry))
			record_warn(rec, "%s was stopped and is not running again",
				    get_text(entry, "/name"));
	drop(rec, &hold);
}
