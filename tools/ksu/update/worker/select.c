// SPDX-License-Identifier: GPL-2.0
/* Chooses which of the units that have processes are kept, and which restart. */
#include <string.h>

#include "worker/unit.h"

/* Why a unit that would be plumbing is not: it holds somebody's work. */
#define LOGIN		"/login"
#define TENANT		"/tenant"

/* These belong to one boot, and each boot starts its own. */
static const struct {
	const char *patterns;
	const char *reason;
} plumbing[] = {
	{ "init.scope systemd-*.service",			"part of the boot" },
	{ "dbus.service dbus-broker.service polkit.service",	"part of the boot" },
	{ "ksu-update.* ksu-automatic.* ksu-journal-hold.*",	"part of the update" },
	{ "ksu-terminal@* ksu-vm.service",			"part of the boot" },
	{ GETTYS,						"waits for a login" },
	{ "user@* user-runtime-dir@*",				"a user's service manager" },
	{ "networking.service ifup@* NetworkManager*.service connman.service dhcpcd*.service",
	  "manages the network" },
	{ "iwd.service wpa_supplicant*.service",		"manages the network" },
};

/* Returns why @unit starts afresh, or NULL if it is no plumbing. */
const char *plumbing_of(json_object *unit)
{
	if (get(unit, LOGIN) || get(unit, TENANT) || matches_any_of("systemd-nspawn@*", name_of(unit)))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(plumbing); i++)
		if (matches_any_of(plumbing[i].patterns, name_of(unit)))
			return plumbing[i].reason;
	if (get(unit, FOUNDATION))
		return get_text(unit, FOUNDATION);
	return is_type(unit, ".service") || is_type(unit, ".scope") ? NULL : "part of the boot";
}

/* A unit answers to its aliases too, and to the name of one that it is part of. */
static bool answers_to(json_object *unit, const char *pattern)
{
	char *names __autofree = format("%s %s", get_text(unit, "/Names"), get_text(unit, "/PartOf"));
	char *patterns __autofree = format("%s %s.service", pattern, pattern);

	for (char *rest = names, *name; (name = strsep(&rest, " "));)
		if (*name && matches_any_of(patterns, name))
			return true;
	return false;
}

static bool is_listed(struct record *rec, const char *field, json_object *unit)
{
	json_object *patterns = get(rec->json, field), *pattern;

	for_each_item(pattern, patterns)
		if (answers_to(unit, json_object_get_string(pattern)))
			return true;
	return false;
}

static bool is_caller(struct record *rec, json_object *unit)
{
	return !strcmp(name_of(unit), get_text(rec->json, "/caller_unit"));
}

static void dismiss(json_object *unit, const char *reason)
{
	set_text(unit, RESTARTS, reason);
	set_number(unit, DISMISSED, true);
}

/* The command line overrides the configuration, and in each a restart overrides keeping. */
static void choose(struct record *rec, json_object *unit)
{
	bool login = get(unit, LOGIN) || matches_any_of("session-*.scope", name_of(unit));

	/* A oneshot service that runs the command would wait for itself. */
	if (is_caller(rec, unit) && !has(unit, "/ActiveState", "active"))
		set_text(unit, RESTARTS, "runs ksu-update");
	else if (is_listed(rec, "/selection/restart", unit))
		dismiss(unit, "named by --restart");
	else if (is_listed(rec, "/selection/units", unit))
		set_text(unit, KEPT, "named by --unit");
	else if (is_listed(rec, "/config/restart", unit))
		dismiss(unit, "named by Restart=");
	else if (record_keeps_all(rec))
		set_text(unit, KEPT, login ? "a login" : "it runs");
	else if (is_empty(rec->json, "/selection/units") && is_listed(rec, "/config/units", unit))
		set_text(unit, KEPT, "named by Unit=");
	else
		set_text(unit, RESTARTS, "not named");
}

static const char *fault_of_name(json_object *units, const char *pattern)
{
	const char *fault = "no such service or login runs";
	json_object *unit;

	for_each_item(unit, units) {
		if (!get(unit, PROCESSES) || !answers_to(unit, pattern))
			continue;
		if (!plumbing_of(unit))
			return NULL;
		fault = "that belongs to the boot, and always starts afresh";
	}
	return fault;
}

/* A mistyped name must not cost the service that was meant. */
static int check_names(struct record *rec, json_object *units, const char *field, const char *option)
{
	json_object *patterns = get(rec->json, field), *item;

	for_each_item(item, patterns) {
		const char *pattern = json_object_get_string(item);
		const char *fault = fault_of_name(units, pattern);

		if (fault)
			return reject_or_fail(rec, "%s%s: %s", option, pattern, fault);
	}
	return 0;
}

static json_object *unit_of(json_object *units, pid_t pid)
{
	char *name __autofree = process_unit(pid);

	return name ? find_unit(units, name) : NULL;
}

/* The caller's unit is never stopped. */
static bool is_ended_first(struct record *rec, json_object *unit)
{
	return get(unit, DISMISSED) && !is_caller(rec, unit);
}

/*
 * The kernel keeps a process with its descendants, and a login descends from
 * sshd. The other way round, a getty's main process has become the login's.
 */
static void keep_relatives(struct record *rec, json_object *units, const struct process *process)
{
	json_object *own = unit_of(units, process->pid), *parents = unit_of(units, process->parent);
	json_object *unit;

	if (!own || !is_type(own, ".scope") || is_ended_first(rec, own))
		return;
	if (!get(own, KEPT) && parents && get(parents, KEPT)) {
		char *reason __autofree = format("started by %s", name_of(parents));

		json_object_object_del(own, RESTARTS + 1);
		set_text(own, KEPT, reason);
	}
	for_each_item(unit, units)
		if (get(own, KEPT) && get_number(unit, "/MainPID") == process->pid)
			set_text(unit, KEPT, "has a kept login");
}

/* The next boot would start a second copy before anything could tell it not to. */
static bool may_start_early(json_object *unit)
{
	static const char *const later[] = {
		"sysinit.target", "basic.target", "multi-user.target", RESTORE_UNIT,
		"systemd-tmpfiles-setup.service",
	};

	for (size_t i = 0; i < ARRAY_SIZE(later); i++)
		if (has(unit, "/After", later[i]))
			return false;
	return is_type(unit, ".service") &&
	       (*get_text(unit, "/WantedBy") || *get_text(unit, "/RequiredBy"));
}

/* Returns why the next systemd could not take @unit back, or NULL. */
static char *obstacle_of(json_object *unit)
{
	if (!has(unit, "/ActiveState", "active") || *get_text(unit, "/Job"))
		return format("is busy (%s)", get_text(unit, "/SubState"));
	if (!has(unit, "/LoadState", "loaded"))
		return format("its unit file cannot be loaded (%s)", get_text(unit, "/LoadState"));
	if (has(unit, "/DynamicUser", "yes"))
		return format("a dynamic user cannot be carried");
	if (get(unit, TENANT))
		return format("a user's own units, such as %s, cannot be carried",
			      get_text(unit, TENANT));
	if (may_start_early(unit))
		return format("a boot may start it before the restore (DefaultDependencies=no)");
	return NULL;
}

static void check_kept(struct record *rec, json_object *unit)
{
	char *obstacle __autofree = obstacle_of(unit);

	if (obstacle)
		record_unit_blocker(rec, name_of(unit), obstacle);
}

/* What starts on demand is no loss. */
static void note_tenant(json_object *manager, pid_t pid)
{
	char *cgroup __autofree = process_cgroup(pid);

	if (cgroup && strstr(cgroup, "/app.slice/") &&
	    !matches_any_of("dbus.* dbus-broker.* dirmngr.* gpg-agent* ssh-agent.*", basename(cgroup)))
		set_text(manager, TENANT, basename(cgroup));
}

/* Without PAM's systemd module, a login stays in its getty's unit. */
static void count_process(json_object *units, const struct process *process)
{
	json_object *unit = unit_of(units, process->pid);

	if (!unit || !is_up(unit))
		return;
	set_number(unit, PROCESSES, get_number(unit, PROCESSES) + 1);
	if (matches_any_of(GETTYS, name_of(unit)) && !strstr(process->comm, "getty"))
		set_number(unit, LOGIN, true);
	if (matches_any_of("user@*", name_of(unit)))
		note_tenant(unit, process->pid);
}

int select_units(struct record *rec, json_object *units)
{
	size_t count;
	struct process *all __autofree = process_all(&count);
	json_object *unit;

	for (size_t i = 0; i < count; i++)
		count_process(units, &all[i]);
	if (check_names(rec, units, "/selection/units", "--unit ") ||
	    check_names(rec, units, "/selection/restart", "--restart ") ||
	    (is_empty(rec->json, "/selection/units") &&
	     check_names(rec, units, "/config/units", "Unit=")))
		return -1;

	for_each_item(unit, units)
		if (get(unit, PROCESSES) && !plumbing_of(unit))
			choose(rec, unit);
	for (size_t i = 0; i < count; i++)
		keep_relatives(rec, units, &all[i]);
	for_each_item(unit, units)
		if (get(unit, KEPT))
			check_kept(rec, unit);
	return 0;
}
