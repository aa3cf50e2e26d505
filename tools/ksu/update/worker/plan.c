// SPDX-License-Identifier: GPL-2.0
/*
 * The plan. Of the units that are not kept, those stop that a shutdown would
 * stop, but for those that are needed up to the jump.
 */
#include <string.h>
#include <unistd.h>

#include "common/policy.h"
#include "worker/ties.h"
#include "worker/unit.h"

/* What is ordered before these is the ground that the kept processes stand on. */
static const struct {
	const char *target;
	const char *reason;
} foundations[] = {
	{ "sysinit.target",		"part of early boot" },
	{ "local-fs-pre.target",	"needed by the mounts" },
	{ "remote-fs-pre.target",	"needed by the mounts" },
	{ "network-pre.target",		"needed by the network" },
	{ "network.target",		"needed by the network" },
	{ "network-online.target",	"needed by the network" },
};

static bool needs(json_object *unit, json_object *other)
{
	return falls_with(unit, other) ||
	       (is_type(unit, ".socket") && has(unit, "/Triggers", name_of(other))) ||
	       (is_mount(unit) && has(unit, "/After", name_of(other)));
}

static void need(json_object *units, json_object *unit, const char *reason)
{
	char *inherited __autofree = format("needed by %s", name_of(unit));
	json_object *other;

	if (get(unit, NEEDED) || !is_up(unit))
		return;
	set_text(unit, NEEDED, reason);
	for_each_item(other, units)
		if (needs(unit, other))
			need(units, other, inherited);
}

static void need_by_name(json_object *units, const char *name, const char *reason)
{
	json_object *unit = find_unit(units, name);

	if (unit)
		need(units, unit, reason);
}

static void find_foundation(json_object *units, const char *name, const char *reason)
{
	json_object *target = find_unit(units, name), *unit;

	for_each_item(unit, units)
		if (target && has(target, "/After", name_of(unit)) && !get(unit, FOUNDATION))
			set_text(unit, FOUNDATION, reason);
}

/* A user's manager is the one part of the plumbing that has services of its own to stop. */
static void need_plumbing(json_object *units)
{
	json_object *unit;

	for_each_item(unit, units)
		if (get(unit, PROCESSES) && plumbing_of(unit) && strncmp(name_of(unit), "user@", 5))
			need(units, unit, plumbing_of(unit));
}

static void need_gettys(struct record *rec, json_object *units)
{
	json_object *names = terminal_gettys(rec), *name;

	for_each_item(name, names)
		need_by_name(units, json_object_get_string(name), "has a kept process's terminal");
	json_object_put(names);
}

/* A login that descends from a kept sshd is listed as kept until it has been ended. */
static void need_home(json_object *units, json_object *process)
{
	json_object *unit = find_unit(units, get_text(process, "/unit"));

	if (unit && !(get(unit, DISMISSED) && is_type(unit, ".scope")))
		need(units, unit, "started a kept process");
}

static void find_needed(struct record *rec, json_object *units)
{
	json_object *processes = get(rec->json, "/processes"), *item;

	need_plumbing(units);
	for_each_item(item, processes)
		need_home(units, item);
	need_gettys(rec, units);
	/* It should hear of a roll-back, and must not be made to ask again by one. */
	need_by_name(units, get_text(rec->json, "/caller_unit"), "runs ksu-update");
	need_by_name(units, WORKER_UNIT, "runs the update");
	need_by_name(units, "systemd-journald.service", "keeps the journal");
	for_each_item(item, units)
		if (get(item, FOUNDATION))
			need(units, item, get_text(item, FOUNDATION));
	for_each_item(item, units)
		if (is_mount(item))
			need(units, item, "is mounted");
}

/*
 * A service that has done its work and has nothing to undo is not worth
 * stopping, and a roll-back would do harm by running it again.
 */
static bool shutdown_would_stop(json_object *unit)
{
	bool spent = has(unit, "/SubState", "exited") && !*get_text(unit, "/ControlGroup") &&
		     !*get_text(unit, "/ExecStop") && !*get_text(unit, "/ExecStopPost");

	return has(unit, "/Conflicts", "shutdown.target") && is_up(unit) && !spent &&
	       !is_mount(unit) && !is_type(unit, ".target");
}

static void plan_stop(json_object *units, json_object *unit)
{
	json_object *other;

	if (get(unit, STOPS) || get(unit, NEEDED) || !is_up(unit))
		return;
	set_number(unit, STOPS, true);
	for_each_item(other, units)
		if (falls_with(other, unit))
			plan_stop(units, other);
}

/* The files in /run that make the unit what it is, and that no generator writes again. */
static void record_runtime_files(json_object *entry, json_object *unit)
{
	char *link __autofree = format("/run/systemd/system/%s", name_of(unit));
	char *paths __autofree = format("%s %s", access(link, F_OK) ? get_text(unit, "/FragmentPath") :
								      link,
					get_text(unit, "/DropInPaths"));

	set(entry, "/files", must(json_object_new_array()));
	for (char *path = strtok(paths, " "); path; path = strtok(NULL, " "))
		if (!strncmp(path, "/run/", 5) && !strstr(path, "/systemd/generator"))
			set_text(entry, "/files/-", path);
}

/* A service for one connection ends with it. */
static bool is_started_again(json_object *unit)
{
	return get(unit, RESTARTS) && get(unit, STOPS) && !has(unit, "/StandardInput", "socket");
}

static void record_details(json_object *entry, json_object *unit)
{
	set_number(entry, "/processes", get_number(unit, PROCESSES));
	set_number(entry, "/main_pid", get_number(unit, "/MainPID"));
	set_text(entry, "/cgroup", get_text(unit, "/ControlGroup"));
	set_text(entry, "/notify_access", get_text(unit, "/NotifyAccess"));
	set(entry, "/restarts", must(json_object_new_boolean(is_started_again(unit))));
	set(entry, "/connection", must(json_object_new_boolean(has(unit, "/StandardInput", "socket"))));
	record_runtime_files(entry, unit);
}

static const char *reason_for(json_object *unit)
{
	if (get(unit, KEPT))
		return get_text(unit, KEPT);
	if (get(unit, PROCESSES) && plumbing_of(unit))
		return plumbing_of(unit);
	return get_text(unit, get(unit, STOPS) ? RESTARTS : NEEDED);
}

static void record_plan(struct record *rec, json_object *unit)
{
	bool stops = get(unit, STOPS), runs = get(unit, PROCESSES) || get(unit, KEPT);
	json_object *entry;

	if (!strcmp(name_of(unit), WORKER_UNIT) || !(stops || runs || shutdown_would_stop(unit)))
		return;
	entry = add_item(rec->json, "/units/-");
	set_text(entry, "/name", name_of(unit));
	set_text(entry, "/action", get(unit, KEPT) ? "keep" : stops ? "stop" : "leave");
	set_text(entry, "/reason", stops && !runs ? NULL : reason_for(unit));
	if (runs)
		record_details(entry, unit);
	else if (is_type(unit, ".socket") && ties_need_unit(rec, name_of(unit)))
		record_runtime_files(entry, unit);
}

/* To leave it running would be to end it at the jump, without a signal. */
static void block_if_needed(struct record *rec, json_object *unit)
{
	char *text __autofree = format("is not kept, and is %s. Keep both, or restart both",
				       get_text(unit, NEEDED));
	const char *name = name_of(unit), *reason = get_text(unit, NEEDED);

	if (get(unit, RESTARTS) && !strncmp(reason, "needed by", 9) &&
	    strcmp(name, get_text(rec->json, "/caller_unit")))
		record_unit_blocker(rec, name, text);
}

static int by_name(const void *a, const void *b)
{
	return strcmp(name_of(*(json_object **)a), name_of(*(json_object **)b));
}

/* The ties go by a plan of the kept units alone, and tell what else must stay up. */
static int plan_kept(struct record *rec, json_object *units)
{
	json_object *unit;

	if (select_units(rec, units))
		return -1;
	for_each_item(unit, units)
		if (get(unit, KEPT)) {
			need(units, unit, "is kept");
			record_plan(rec, unit);
		}
	if (ties_plan(rec, units))
		return -1;
	for_each_item(unit, units)
		if (ties_need_unit(rec, name_of(unit)))
			need(units, unit, plumbing_of(unit) ?: "serves a kept unit");
	return 0;
}

static int make_plan(struct record *rec, json_object *units)
{
	json_object *unit;

	json_object_array_sort(units, by_name);
	for (size_t i = 0; i < ARRAY_SIZE(foundations); i++)
		find_foundation(units, foundations[i].target, foundations[i].reason);
	if (record_keeps_units(rec) && plan_kept(rec, units))
		return -1;
	kept_list_processes(rec);
	set(rec->json, "/units", must(json_object_new_array()));
	find_needed(rec, units);
	for_each_item(unit, units)
		if (shutdown_would_stop(unit) || get(unit, RESTARTS))
			plan_stop(units, unit);
	for_each_item(unit, units) {
		record_plan(rec, unit);
		block_if_needed(rec, unit);
		if (get(unit, KEPT) && has(unit, "/NeedDaemonReload", "yes"))
			settings_check_changed_unit(rec, name_of(unit));
	}
	return 0;
}

/* Fills in the record's "units", and the "processes" that follow from them. */
int units_plan(struct record *rec)
{
	json_object *names = must(json_object_new_array()), *units = NULL;
	int ret;

	for (size_t i = 0; i < ARRAY_SIZE(foundations); i++)
		set_text(names, "/-", foundations[i].target);
	set(rec->json, "/units", must(json_object_new_array()));
	ret = load_running_units(rec, names, &units) ?: make_plan(rec, units);
	json_object_put(units);
	json_object_put(names);
	return ret;
}
