// SPDX-License-Identifier: GPL-2.0
/* What systemd says of its units. */
#include <string.h>

#include "worker/unit.h"

#define PROPERTIES	"Id,Names,LoadState,ActiveState,SubState,Result,Job,ControlGroup,ExecStop,ExecStopPost," \
			"Conflicts,After,Triggers,WantedBy,RequiredBy,StandardInput," \
			"Requires,Requisite,BindsTo,PartOf,StopPropagatedFrom," \
			"MainPID,NotifyAccess,DynamicUser,Restart,FragmentPath,DropInPaths," \
			"Listen,Accept,NFileDescriptorStore,RuntimeDirectory,PIDFile,NeedDaemonReload"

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

/* One that comes more than once has a line for each. */
static void add_property(json_object *unit, const char *field, const char *value)
{
	char *lines __autofree = get(unit, field) ? format("%s\n", get_text(unit, field)) : NULL;

	append(&lines, "%s", value);
	set_text(unit, field, lines);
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
			add_property(unit, field, line);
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

/* Those that run or wait to, added to @names. A pattern would fetch all, and that is slow. */
int load_running_units(struct record *rec, json_object *names, json_object **units)
{
	char *output __autofree = NULL;

	if (run(&output, "systemctl", "list-units", "--plain", "--no-legend", "--full",
		"--type=service,scope,socket,timer,path,target,mount,swap"))
		return fail(rec, "cannot list the units: %s", output);
	for (char *line = strtok(output, "\n"); line; line = strtok(NULL, "\n"))
		set_text(names, "/-", strsep(&line, " "));
	return load_units(rec, names, units);
}

/* Calls @visit with the present state of each unit of the plan that is @wanted. */
void revisit_units(struct record *rec, bool (*wanted)(json_object *entry),
		   void (*visit)(struct record *rec, json_object *unit))
{
	json_object *entries = get(rec->json, "/units"), *units = NULL, *item;
	json_object *names = must(json_object_new_array());

	for_each_item(item, entries)
		if (wanted(item))
			set_text(names, "/-", get_text(item, "/name"));
	if (json_object_array_length(names) && load_units(rec, names, &units))
		record_warn(rec, "%s", get_text(rec->json, "/message"));
	for (size_t i = 0; units && i < json_object_array_length(units); i++)
		visit(rec, json_object_array_get_idx(units, i));
	json_object_put(units);
	json_object_put(names);
}

json_object *find_unit(json_object *units, const char *name)
{
	json_object *unit;

	for_each_item(unit, units)
		if (!strcmp(name_of(unit), name))
			return unit;
	return NULL;
}

const char *name_of(json_object *unit)
{
	return get_text(unit, "/Id");
}

bool has(json_object *unit, const char *property, const char *word)
{
	const char *list = get_text(unit, property);
	size_t len = strlen(word);

	for (const char *s = list; len && (s = strstr(s, word)); s++)
		if ((s == list || s[-1] == ' ') && (!s[len] || s[len] == ' '))
			return true;
	return false;
}

bool is_type(json_object *unit, const char *suffix)
{
	return ends_with(name_of(unit), suffix);
}

bool is_mount(json_object *unit)
{
	return is_type(unit, ".mount") || is_type(unit, ".swap");
}

/* Whether it runs, or waits its turn to. */
bool is_up(json_object *unit)
{
	if (has(unit, "/ActiveState", "inactive") || has(unit, "/ActiveState", "failed"))
		return *get_text(unit, "/Job");
	return !has(unit, "/ActiveState", "deactivating");
}

/* Whether systemd stops @unit when it stops @other. */
bool falls_with(json_object *unit, json_object *other)
{
	static const char *const ties[] = {
		"/Requires", "/Requisite", "/BindsTo", "/PartOf", "/StopPropagatedFrom",
	};

	for (size_t i = 0; i < ARRAY_SIZE(ties); i++)
		if (has(unit, ties[i], name_of(other)))
			return true;
	return false;
}
