// SPDX-License-Identifier: GPL-2.0
/*
 * Scopes, and the logins that live in them. A scope is made again around its
 * processes. logind then starts as it does after a restart of its own: from its
 * files in /run, and with a FIFO that the login's leader still has open.
 */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "ties.h"

#define LOGIND		"systemd-logind.service"
#define SESSIONS	"/run/systemd/sessions"
#define TRANSIENT	"/run/systemd/transient"

static void __printf(3, 4) add(struct record *rec, const char *list, const char *fmt, ...)
{
	char *text __autofree = format_rest(fmt);

	if (!has_text(ties_list(rec, list), text))
		set_text(ties_list(rec, list), "/-", text);
}

static void plan_session(struct record *rec, const char *scope)
{
	char *id __autofree = NULL, *path __autofree = NULL, *state __autofree = NULL;
	unsigned long uid;

	if (sscanf(scope, "session-%m[a-zA-Z0-9].scope", &id) != 1)
		return;
	path = format(SESSIONS "/%s", id);
	state = read_file(path);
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

static void add_settings(json_object *scope, const char *path)
{
	char *text __autofree = read_file(path);

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		if (*line != '#' && *line != '[' && strchr(line, '='))
			set_text(scope, "/settings/-", line);
}

/* Drop-ins elsewhere than in /run are still there after the boot. */
static void plan_scope(struct record *rec, json_object *unit)
{
	char *drop_ins __autofree = format("%s", get_text(unit, "/DropInPaths"));
	json_object *scope = add_item(ties_list(rec, "scopes"), "/-");

	set_text(scope, "/name", name_of(unit));
	set(scope, "/settings", must(json_object_new_array()));
	add_settings(scope, get_text(unit, "/FragmentPath"));
	for (char *path = strtok(drop_ins, " "); path; path = strtok(NULL, " "))
		if (!strncmp(path, "/run/", strlen("/run/")))
			add_settings(scope, path);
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

static bool is_order(const char *setting)
{
	return !strncmp(setting, "After=", strlen("After="));
}

/* systemd-run enters the scope's cgroup, where the kept processes are, and exits. */
static int start_scope(json_object *scope, char **output)
{
	const char *const start[] = {
		"systemd-run", "--quiet", "--scope", "--unit", get_text(scope, "/name"),
	};
	json_object *settings = get(scope, "/settings"), *setting;
	size_t argc = ARRAY_SIZE(start);
	const char **argv __autofree = NULL;

	argv = must(calloc(argc + 2 * json_object_array_length(settings) + 2, sizeof(*argv)));
	memcpy(argv, start, sizeof(start));
	for_each_item(setting, settings) {
		if (is_order(get_text(setting, "")))
			continue;
		argv[argc++] = "--property";
		argv[argc++] = get_text(setting, "");
	}
	argv[argc] = "true";
	return run_program(output, argv);
}

/*
 * A login is ordered after logind, which would forget one that has no scope. So
 * the order comes last, to be read at the next reload. It is no news to systemd.
 */
static int restore_order(json_object *scope)
{
	char *path __autofree = format(TRANSIENT "/%s", get_text(scope, "/name"));
	json_object *settings = get(scope, "/settings"), *setting;
	int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	struct stat st;
	int ret;

	/* Its last process may have exited. */
	if (fd < 0)
		return 0;
	ret = fstat(fd, &st);
	for_each_item(setting, settings)
		if (!ret && is_order(get_text(setting, "")))
			ret = dprintf(fd, "\n[Unit]\n%s\n", get_text(setting, "")) < 0 ? -1 : 0;
	ret = ret ?: futimens(fd, (struct timespec[]){ st.st_atim, st.st_mtim });
	close(fd);
	return ret;
}

static int resume_scope(json_object *scope)
{
	char *output __autofree = NULL;

	if (start_scope(scope, &output))
		print_line(stderr, "cannot start %s: %s", get_text(scope, "/name"), output);
	else if (restore_order(scope))
		print_line(stderr, "cannot order %s: %m", get_text(scope, "/name"));
	else
		return 0;
	return -1;
}

int login_resume(struct record *rec)
{
	json_object *scopes = ties_list(rec, "scopes"), *scope;
	int ret = 0;

	for_each_item(scope, scopes)
		ret |= resume_scope(scope);
	return ret;
}
