// SPDX-License-Identifier: GPL-2.0
/*
 * Scopes, and the logins that live in them. A scope is made again around its
 * processes. logind then starts as it does after a restart of its own: from its
 * files in /run, and with a FIFO that the login's leader still has open.
 */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "worker/ties.h"

#define LOGIND		"systemd-logind.service"
#define SESSIONS	"/run/systemd/sessions"
#define TRANSIENT	"/run/systemd/transient"

static void __printf(3, 4) add(struct record *rec, const char *list, const char *fmt, ...)
{
	char *text __autofree = format_rest(fmt);

	if (!has_text(ties_list(rec, list), text))
		set_text(ties_list(rec, list), "/-", text);
}

/* The path of logind's notes, or NULL if @scope is not a login's. */
static char *session_path(const char *scope)
{
	char *id __autofree = NULL;

	if (sscanf(scope, "session-%m[a-zA-Z0-9].scope", &id) != 1)
		return NULL;
	return format(SESSIONS "/%s", id);
}

static void plan_session(struct record *rec, const char *scope)
{
	char *path __autofree = session_path(scope);
	char *state __autofree = path ? read_file(path) : NULL;
	unsigned long uid;

	if (!state || !find_value(state, "UID"))
		return;
	uid = strtoul(find_value(state, "UID"), NULL, 10);

	add(rec, "fifos", "%s.ref", path);
	add(rec, "keep", "%s.ref", path);
	add(rec, "keep", "%s", path);
	add(rec, "keep", "/run/systemd/users/%lu", uid);
	add(rec, "keep", "/run/user/%lu", uid);
	add(rec, "omit", "/run/user/%lu/systemd", uid);
	add(rec, "omit", "/run/user/%lu/bus", uid);
	add(rec, "needed", "user-runtime-dir@%lu.service", uid);
	add(rec, "needed", LOGIND);
}

static void add_unit_file(char **text, const char *path)
{
	char *more __autofree = read_file(path);

	append(text, "%s\n", more ?: "");
}

/* Drop-ins elsewhere than in /run are still there after the boot. */
static void plan_scope(struct record *rec, json_object *unit)
{
	char *drop_ins __autofree = format("%s", get_text(unit, "/DropInPaths"));
	char *text __autofree = NULL;
	json_object *scope = add_item(ties_list(rec, "scopes"), "/-");

	add_unit_file(&text, get_text(unit, "/FragmentPath"));
	for (char *path = strtok(drop_ins, " "); path; path = strtok(NULL, " "))
		if (!strncmp(path, "/run/", strlen("/run/")))
			add_unit_file(&text, path);
	set_text(scope, "/name", name_of(unit));
	set_text(scope, "/text", text);
	plan_session(rec, name_of(unit));
}

void login_plan(struct record *rec, json_object *units)
{
	json_object *unit;

	for_each_item(unit, units)
		if (is_type(unit, ".scope") && get(unit, KEPT))
			plan_scope(rec, unit);
}

struct wanted {
	json_object *fifos;
	struct ties *ties;
};

static void attach_fifo(const struct borrowed *file, void *data)
{
	char *path __autofree = borrowed_path(file);
	struct wanted *wanted = data;

	if (path && has_text(wanted->fifos, path))
		ties_hold(wanted->ties, file);
}

void login_attach(struct record *rec, struct ties *ties)
{
	struct wanted wanted = { ties_list(rec, "fifos"), ties };

	if (json_object_array_length(wanted.fifos))
		borrow_each(unit_main_pid(LOGIND), attach_fifo, &wanted);
}

/*
 * systemd-run enters the scope's cgroup, where the kept processes are, and exits.
 * It is given those of the scope's settings that begin with @prefix. A login's
 * order is left out: that is after logind, which forgets one that has no scope.
 */
static int start_scope(json_object *scope, const char *prefix, char **output)
{
	char *text __autofree = format("%s", get_text(scope, "/text"));
	const char **argv __autofree = NULL;
	const char *const start[] = {
		"systemd-run", "--quiet", "--scope", "--unit", get_text(scope, "/name"),
	};
	size_t argc = ARRAY_SIZE(start);

	argv = must(calloc(argc + strlen(text) + 3, sizeof(*argv)));
	memcpy(argv, start, sizeof(start));
	for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n")) {
		if (*line == '#' || !strchr(line, '=') || find_value(line, "After") ||
		    strncmp(line, prefix, strlen(prefix)))
			continue;
		argv[argc++] = "--property";
		argv[argc++] = line;
	}
	argv[argc] = "true";
	return run_program(output, argv);
}

/* systemd-run does not know every setting. The reload that ends the update reads them all. */
static int resume_scope(json_object *scope)
{
	char *path __autofree = format(TRANSIENT "/%s", get_text(scope, "/name"));
	char *ignored __autofree = NULL, *output __autofree = NULL;

	if (start_scope(scope, "", &ignored) && start_scope(scope, "Slice=", &output)) {
		print_line(stderr, "cannot start %s: %s", get_text(scope, "/name"), output);
		return -1;
	}
	/* The file is gone if the last process has exited. */
	if (!access(path, F_OK) && replace_file(path, get_text(scope, "/text"))) {
		print_line(stderr, "cannot write %s: %m", path);
		return -1;
	}
	return 0;
}

/*
 * logind does not watch the scope of a session that it finds closing, and so would
 * list it for ever. It is shown an open session instead, whose FIFO has no writer,
 * and takes that for the logout. Of two lines with one key it believes the last.
 */
static int repeat_logout(const char *scope)
{
	char *path __autofree = session_path(scope), *fifo __autofree = NULL;
	char *state __autofree = path ? read_file(path) : NULL;

	if (!state || !strstr(state, "\nSTATE=closing\n"))
		return 0;
	fifo = format("%s.ref", path);
	append(&state, "\nSTATE=online\nFIFO=%s", fifo);
	if ((mkfifo(fifo, 0600) && errno != EEXIST) || replace_file(path, state)) {
		print_line(stderr, "cannot hand %s to logind: %m", scope);
		return -1;
	}
	return 0;
}

int login_resume(struct record *rec)
{
	json_object *scopes = ties_list(rec, "scopes"), *scope;
	int ret = 0;

	for_each_item(scope, scopes)
		ret |= resume_scope(scope) ?: repeat_logout(get_text(scope, "/name"));
	return ret;
}
