// SPDX-License-Identifier: GPL-2.0
/* Chooses which of the units that have processes are kept, and which restart. */
#include <string.h>

#include "lib/process.h"
#include "lib/systemd.h"
#include "plan/unit.h"

#define UNSTOPPABLE	"init.scope " WORKER_UNIT

/* These restart only if they are named one by one. */
static const struct {
	const char *patterns;
	const char *reason;
} plumbing[] = {
	{ "init.scope systemd-*.service ksu-vm.service",	"part of the system" },
	{ "dbus.service dbus-broker.service polkit.service",	"part of the system" },
	{ "ksu-update.* ksu-automatic.* ksu-terminal@*",	"part of the update" },
	{ GETTYS,						"waits for a login" },
	{ "user@* user-runtime-dir@*",				"a user's service manager" },
	{ "networking.service ifup@* NetworkManager*.service",	"manages the network" },
	{ "connman.service dhcpcd*.service",			"manages the network" },
	{ "iwd.service wpa_supplicant*.service",		"manages the network" },
};

/* Returns why @unit is plumbing, or NULL. */
static const char *plumbing_of(const struct unit *unit)
{
	if (unit->has_work || matches_any_of("systemd-nspawn@*", unit->name))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(plumbing); i++)
		if (matches_any_of(plumbing[i].patterns, unit->name))
			return plumbing[i].reason;
	if (unit->foundation)
		return unit->foundation;
	return matches_any_of("*.service *.scope", unit->name) ? NULL : "part of the system";
}

static bool any_matches(char **names, const char *pattern)
{
	char *patterns __autofree = format("%s %s.service", pattern, pattern);

	for (; *names; names++)
		if (matches_any_of(patterns, *names))
			return true;
	return false;
}

/* A unit answers to its aliases too, and to the name of one that it is part of. */
static bool answers_to(struct unit *unit, const char *pattern)
{
	if (plumbing_of(unit))
		return !strpbrk(pattern, "*?[") &&
		       any_matches(unit_list(unit, LIST_NAMES), pattern);
	return any_matches(unit_list(unit, LIST_NAMES), pattern) ||
	       any_matches(unit_list(unit, LIST_PART_OF), pattern);
}

static bool is_listed(const struct texts *patterns, struct unit *unit)
{
	for_each(pattern, patterns)
		if (answers_to(unit, *pattern))
			return true;
	return false;
}

static void dismiss(struct unit *unit, const char *option)
{
	unit_decide(unit, FATE_STOPS, "named by %s", option);
	unit->dismissed = true;
}

/* The command line overrides the configuration, and in each a restart overrides keeping. */
static void choose(struct record *rec, struct unit *unit)
{
	bool by_option = rec->selection.units.count;
	bool login = matches_any_of("session-*.scope " GETTYS, unit->name);

	if (is_listed(&rec->selection.restart, unit))
		dismiss(unit, "--restart");
	else if (is_listed(&rec->selection.units, unit))
		unit_decide(unit, FATE_STAYS, "named by --unit");
	else if (is_listed(&rec->config.restart, unit))
		dismiss(unit, "Restart=");
	else if (plumbing_of(unit))
		unit_decide(unit, FATE_STAYS, "%s", plumbing_of(unit));
	else if (!by_option && !rec->config.units.count)
		unit_decide(unit, FATE_STAYS, login ? "a login" : "it runs");
	else if (!by_option && is_listed(&rec->config.units, unit))
		unit_decide(unit, FATE_STAYS, "named by Unit=");
	else
		unit_decide(unit, FATE_STOPS, "not named");
}

/* @unit may be NULL. */
static void spare(struct unit *unit, const char *reason)
{
	if (unit && unit->fate == FATE_STOPS)
		unit_decide(unit, FATE_STAYS, "%s", reason);
}

static void pin(struct unit *unit, const char *reason)
{
	spare(unit, reason);
	if (unit)
		unit->pinned = true;
}

/* A service that was started again would ask for another update. A login may be ended. */
static void spare_caller(struct record *rec, struct units *units)
{
	struct unit *unit = unit_find(units, rec->caller_unit);

	if (unit && !ends_with(unit->name, ".scope"))
		pin(unit, "runs ksu-update");
	else if (unit && !unit->dismissed)
		spare(unit, "runs ksu-update");
}

/* To stop the unit of a process would be to kill that. */
static void spare_named(struct record *rec, struct units *units)
{
	const struct pids *named = record_named_pids(rec);
	size_t count;
	struct process *trees __autofree = process_trees(named, &count);

	for (size_t i = 0; i < count; i++) {
		struct unit *unit = unit_of_process(units, trees[i].pid);

		if (pids_have(named, trees[i].pid))
			pin(unit, "has a process named by --pid");
		else if (unit && !unit->dismissed)
			spare(unit, "started by a process named by --pid");
	}
}

/* A login descends from sshd. The other way round, a getty's main process is in the login. */
static void spare_relatives(struct units *units, const struct process *process)
{
	struct unit *own = unit_of_process(units, process->pid), *parents;

	if (!own || !ends_with(own->name, ".scope") || own->dismissed)
		return;
	parents = unit_of_process(units, process->parent);
	if (own->fate == FATE_STOPS && parents && parents->fate == FATE_STAYS &&
	    !plumbing_of(parents))
		unit_decide(own, FATE_STAYS, "started by %s", parents->name);
	if (own->fate != FATE_STAYS || process->parent != 1)
		return;
	for_each(unit, units)
		if (unit->fate == FATE_STOPS && !unit->dismissed &&
		    ends_with(unit->name, ".service") &&
		    systemd_number(unit->name, "MainPID") == (uint64_t)process->pid)
			spare(unit, "has a kept login");
}

static const char *fault_of_name(struct units *units, const char *pattern, bool restarts)
{
	const char *fault = "no such service or login runs";

	for_each(unit, units) {
		if (!unit->nr_processes || !any_matches(unit_list(unit, LIST_NAMES), pattern))
			continue;
		if (restarts && matches_any_of(UNSTOPPABLE, unit->name))
			return "that cannot be stopped";
		fault = "a pattern does not match the parts of the system, so name each of them";
	}
	return fault;
}

static bool names_any(struct units *units, const char *pattern, bool restarts)
{
	for_each(unit, units)
		if (unit->nr_processes && answers_to(unit, pattern) &&
		    !(restarts && matches_any_of(UNSTOPPABLE, unit->name)))
			return true;
	return false;
}

/* A mistyped name must not cost the service that was meant. */
static int check_names(struct record *rec, struct units *units, const struct texts *patterns,
		       const char *option)
{
	bool restarts = patterns == &rec->selection.restart;

	for_each(pattern, patterns)
		if (!names_any(units, *pattern, restarts))
			return reject_or_fail(rec, "%s%s: %s", option, *pattern,
					      fault_of_name(units, *pattern, restarts));
	return 0;
}

/* What starts on demand is not the user's work. */
static bool is_users_own(pid_t pid)
{
	char *cgroup __autofree = process_cgroup(pid);

	return cgroup && strstr(cgroup, "/app.slice/") &&
	       !matches_any_of("dbus.* dbus-broker.* dirmngr.* gpg-agent* ssh-agent.*",
			       basename(cgroup));
}

/* Without PAM's systemd module, a login stays in its getty's unit. */
void count_processes(struct units *units)
{
	size_t count;
	struct process *all __autofree = process_all(&count);

	for (size_t i = 0; i < count; i++) {
		struct unit *unit = unit_of_process(units, all[i].pid);

		if (!unit)
			continue;
		unit->nr_processes++;
		if (matches_any_of(GETTYS, unit->name) && !strstr(all[i].comm, "getty"))
			unit->has_work = true;
		if (matches_any_of("user@*", unit->name) && is_users_own(all[i].pid))
			unit->has_work = true;
	}
}

/* After count_processes(). */
int select_units(struct record *rec, struct units *units)
{
	size_t count;
	struct process *all __autofree = process_all(&count);

	if (check_names(rec, units, &rec->selection.units, "--unit ") ||
	    check_names(rec, units, &rec->selection.restart, "--restart ") ||
	    (!rec->selection.units.count && check_names(rec, units, &rec->config.units, "Unit=")))
		return -1;

	for_each(unit, units) {
		if (unit->nr_processes)
			choose(rec, unit);
		if (matches_any_of(UNSTOPPABLE, unit->name))
			pin(unit, "cannot be stopped");
	}
	spare_caller(rec, units);
	spare_named(rec, units);
	for (size_t i = 0; i < count; i++)
		if (!all[i].kernel_thread)
			spare_relatives(units, &all[i]);
	return 0;
}
