// SPDX-License-Identifier: GPL-2.0
/*
 * Stops the units that a shutdown would stop, but for those that are needed up
 * to the jump, and starts them again on a roll-back.
 */
#include <string.h>
#include <unistd.h>

#include "update.h"

/* A unit is a JSON object of its properties, and of the two that the plan adds. */
#define PROPERTIES	"Id,ActiveState,SubState,Job,ControlGroup,ExecStop,ExecStopPost," \
			"Conflicts,After,Triggers," \
			"Requires,Requisite,BindsTo,PartOf,StopPropagatedFrom"
#define NEEDED		"/needed"
#define STOPS		"/stops"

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

/* systemctl quotes a name that has a backslash, and doubles that. */
static void unquote(char *text)
{
	char *to = text;

	for (; *text; text++) {
		if (*text == '"')
			continue;
		text += text[0] == '\\' && text[1] == '\\';
		*to++ = *text;
	}
	*to = '\0';
}

static json_object *parse_units(char *text)
{
	json_object *units = must(json_object_new_array()), *unit = NULL;

	for (char *line; (line = strsep(&text, "\n"));) {
		char *field __autofree = format("/%s", strsep(&line, "="));

		if (!line) {
			unit = NULL;
			continue;
		}
		unit = unit ?: add_item(units, "/-");
		unquote(line);
		if (!strchr(field + 1, '/'))
			set_text(unit, field, line);
	}
	return units;
}

/* @names is an array of at least one. */
static int load_units(struct record *rec, json_object *names, json_object **units)
{
	const char **argv __autofree = NULL;
	char *output __autofree = NULL;
	const char *const start[] = { "systemctl", "show", "--property=" PROPERTIES, "--" };
	size_t argc = ARRAY_SIZE(start);
	json_object *name;

	argv = must(calloc(argc + json_object_array_length(names) + 1, sizeof(*argv)));
	memcpy(argv, start, sizeof(start));
	for_each_item(name, names)
		argv[argc++] = json_object_get_string(name);
	if (run_program(&output, argv))
		return fail(rec, "cannot read the units: %s", output);
	*units = parse_units(output);
	return 0;
}

/* Those that run or wait to. A pattern would fetch all others too, and that is slow. */
static int load_running_units(struct record *rec, json_object **units)
{
	char *output __autofree = NULL;
	json_object *names;
	int ret;

	if (run(&output, "systemctl", "list-units", "--plain", "--no-legend", "--full",
		"--type=service,scope,socket,timer,path,target,mount,swap"))
		return fail(rec, "cannot list the units: %s", output);
	names = must(json_object_new_array());
	for (char *line = strtok(output, "\n"); line; line = strtok(NULL, "\n"))
		set_text(names, "/-", strsep(&line, " "));
	for (size_t i = 0; i < ARRAY_SIZE(foundations); i++)
		set_text(names, "/-", foundations[i].target);
	ret = load_units(rec, names, units);
	json_object_put(names);
	return ret;
}

static const char *name_of(json_object *unit)
{
	return get_text(unit, "/Id");
}

static bool has(json_object *unit, const char *property, const char *word)
{
	const char *list = get_text(unit, property);
	size_t len = strlen(word);

	for (const char *s = list; len && (s = strstr(s, word)); s++)
		if ((s == list || s[-1] == ' ') && (!s[len] || s[len] == ' '))
			return true;
	return false;
}

static bool is_type(json_object *unit, const char *suffix)
{
	return ends_with(name_of(unit), suffix);
}

static bool is_mount(json_object *unit)
{
	return is_type(unit, ".mount") || is_type(unit, ".swap");
}

/* Whether it runs, or waits its turn to. */
static bool is_up(json_object *unit)
{
	if (has(unit, "/ActiveState", "inactive") || has(unit, "/ActiveState", "failed"))
		return *get_text(unit, "/Job");
	return !has(unit, "/ActiveState", "deactivating");
}

/* Whether systemd stops @unit when it stops @other. */
static bool falls_with(json_object *unit, json_object *other)
{
	static const char *const ties[] = {
		"/Requires", "/Requisite", "/BindsTo", "/PartOf", "/StopPropagatedFrom",
	};

	for (size_t i = 0; i < ARRAY_SIZE(ties); i++)
		if (has(unit, ties[i], name_of(other)))
			return true;
	return false;
}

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

static json_object *find(json_object *units, const char *name)
{
	json_object *unit;

	for_each_item(unit, units)
		if (!strcmp(name_of(unit), name))
			return unit;
	return NULL;
}

static void need_by_name(json_object *units, const char *name, const char *reason)
{
	json_object *unit = find(units, name);

	if (unit)
		need(units, unit, reason);
}

static void need_foundation(json_object *units, const char *name, const char *reason)
{
	json_object *target = find(units, name), *unit;

	for_each_item(unit, units)
		if (target && has(target, "/After", name_of(unit)))
			need(units, unit, reason);
}

static void find_needed(struct record *rec, json_object *units)
{
	json_object *processes = get(rec->json, "/processes"), *item;

	for_each_item(item, processes)
		need_by_name(units, get_text(item, "/unit"), "started a kept process");
	/* It should hear of a roll-back, and must not be made to ask again by one. */
	need_by_name(units, get_text(rec->json, "/caller_unit"), "runs ksu-update");
	need_by_name(units, WORKER_UNIT, "runs the update");
	need_by_name(units, "systemd-journald.service", "keeps the journal");
	for (size_t i = 0; i < ARRAY_SIZE(foundations); i++)
		need_foundation(units, foundations[i].target, foundations[i].reason);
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

static void record_plan(struct record *rec, json_object *unit)
{
	bool stops = get(unit, STOPS);
	json_object *entry;

	if (!stops && (!shutdown_would_stop(unit) || !strcmp(name_of(unit), WORKER_UNIT)))
		return;
	entry = add_item(rec->json, "/units/-");
	set_text(entry, "/name", name_of(unit));
	set_text(entry, "/action", stops ? "stop" : "leave");
	set_text(entry, "/reason", stops ? NULL : get_text(unit, NEEDED));
}

static int by_name(const void *a, const void *b)
{
	return strcmp(name_of(*(json_object **)a), name_of(*(json_object **)b));
}

int units_plan(struct record *rec)
{
	json_object *units = NULL, *unit;

	if (load_running_units(rec, &units))
		return -1;
	json_object_array_sort(units, by_name);
	find_needed(rec, units);
	for_each_item(unit, units)
		if (shutdown_would_stop(unit))
			plan_stop(units, unit);
	for_each_item(unit, units)
		record_plan(rec, unit);
	json_object_put(units);
	return 0;
}

static bool is_to_stop(json_object *entry)
{
	return !strcmp(get_text(entry, "/action"), "stop");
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

/* Calls @visit with the present state of each unit to stop. */
static void revisit(struct record *rec, void (*visit)(struct record *rec, json_object *unit))
{
	json_object *entries = get(rec->json, "/units"), *units = NULL, *item;
	json_object *names = must(json_object_new_array());

	for_each_item(item, entries)
		if (is_to_stop(item))
			set_text(names, "/-", get_text(item, "/name"));
	if (json_object_array_length(names) && load_units(rec, names, &units))
		record_warn(rec, "%s", get_text(rec->json, "/message"));
	for (size_t i = 0; units && i < json_object_array_length(units); i++)
		visit(rec, json_object_array_get_idx(units, i));
	json_object_put(units);
	json_object_put(names);
}

static void block_if_stopping(struct record *rec, json_object *unit)
{
	char *message __autofree = format("%s: did not stop in time", name_of(unit));
	json_object *blocker;

	if (!has(unit, "/ActiveState", "deactivating"))
		return;
	blocker = record_blocker(rec, "unit", "did not stop in time");
	set_text(blocker, "/unit", name_of(unit));
	set_text(blocker, "/message", message);
}

void units_name_stragglers(struct record *rec)
{
	revisit(rec, block_if_stopping);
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
	revisit(rec, warn_if_down);
}
