// SPDX-License-Identifier: GPL-2.0
/*
 * The plan for the whole system, as the record has it. Each unit that has processes or is
 * to stop has an entry. These members of it are private:
 *
 * "busy"		It has yet to finish starting, which may take hours.
 * "connection"		It serves one connection.
 * "passive"		It stops, and the worker does not start it again.
 * "pinned"		It stays even if it is named for a restart.
 * "nr_restarts"	How often systemd had restarted the service before the pause.
 */
#include <string.h>

#include "common/systemd.h"
#include "worker/plan.h"
#include "worker/unit.h"

#define TYPES	"*.service *.scope *.socket *.timer *.path *.target *.mount *.automount *.swap *.slice"

static void record_state(json_object *entry, struct unit *unit)
{
	bool service = ends_with(unit->name, ".service");

	set_number(entry, "/processes", unit->nr_processes);
	set_number(entry, "/main_pid", service ? systemd_number(unit->name, "MainPID") : 0);
	set_number(entry, "/nr_restarts", service ? systemd_number(unit->name, "NRestarts") : 0);
	set_bool(entry, "/busy", unit->busy);
}

static void record_entry(struct record *rec, struct unit *unit)
{
	static const char *const actions[] = {
		[FATE_STAYS]	= "keep",
		[FATE_STOPS]	= "stop",
		[FATE_BLOCKS]	= "block",
	};
	char *cgroup __autofree = unit->nr_processes ?
				  systemd_text(unit->name, "ControlGroup") : NULL;
	bool connection = strchr(unit->name, '@') && serves_one_connection(unit);
	json_object *entry = add_item(rec->json, "/units/-");

	set_text(entry, "/name", unit->name);
	set_text(entry, "/action", actions[unit->fate]);
	set_text(entry, "/reason", unit->reason);
	record_state(entry, unit);
	set_text(entry, "/cgroup", cgroup ?: "");
	set_bool(entry, "/connection", connection);
	set_bool(entry, "/passive",
		 connection || unit->unneeded || ends_with(unit->name, ".scope"));
	set_bool(entry, "/pinned", unit->pinned);
}

static int decide(struct record *rec, struct units *units)
{
	count_processes(units);
	if (select_units(rec, units))
		return -1;
	follow_dependencies(rec, units);
	for_each_unit(unit, units)
		if (unit->fate != FATE_OPEN && strcmp(unit->name, WORKER_UNIT))
			record_entry(rec, unit);
	return 0;
}

int plan_make(struct record *rec)
{
	return units_decide(rec, TYPES, decide);
}

static void forget_ended(struct record *rec, struct units *units)
{
	json_object *entries = get(rec->json, "/units");

	for (size_t i = json_object_array_length(entries); i--;) {
		json_object *entry = json_object_array_get_idx(entries, i);

		if (entry_is(entry, "keep") && !unit_find(units, get_text(entry, "/name")))
			json_object_array_del_idx(entries, i, 1);
	}
}

static int look_again(struct record *rec, struct units *units)
{
	count_processes(units);
	forget_ended(rec, units);
	for_each_unit(unit, units) {
		json_object *entry = plan_entry(rec, unit->name);

		if (entry_is(entry, "keep")) {
			record_state(entry, unit);
		} else if (!entry && unit->nr_processes && strcmp(unit->name, WORKER_UNIT)) {
			unit_decide(unit, FATE_STAYS, "has started since the plan was made");
			record_entry(rec, unit);
		}
	}
	return 0;
}

/* While some units stopped, others may have started, ended or been restarted. */
int plan_refresh(struct record *rec)
{
	return units_decide(rec, TYPES, look_again);
}

static void blame(json_object *entry, json_object *blocker)
{
	char *advice __autofree = NULL;
	const char *name = get_text(entry, "/name");
	bool ends = ends_with(name, ".scope") || get_bool(entry, "/connection");

	advice = format("%s. To let %s %s, add --restart %s", get_text(blocker, "/message"), name,
			ends ? "end" : "restart", name);
	set_text(entry, "/action", "block");
	set_text(entry, "/reason", get_text(blocker, "/reason"));
	/* What the bus holds belongs to its clients, and few of them survive its restart. */
	if (!get_bool(entry, "/pinned") &&
	    !matches_any_of("dbus.service dbus-broker.service", name))
		set_text(blocker, "/message", advice);
}

/* Enters in the plan which of the kept units have blockers. */
void plan_blame(struct record *rec)
{
	json_object *blockers = get(rec->json, "/blockers"), *blocker;

	for_each_item(blocker, blockers) {
		json_object *entry = plan_entry(rec, get_text(blocker, "/unit"));

		if (entry_is(entry, "keep"))
			blame(entry, blocker);
	}
}
