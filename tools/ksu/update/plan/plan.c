// SPDX-License-Identifier: GPL-2.0
/* The plan for the whole system. Each unit that has processes or is to stop has an entry. */
#include <string.h>

#include "lib/systemd.h"
#include "plan/plan.h"
#include "plan/unit.h"

static void record_state(struct plan_entry *entry, struct unit *unit)
{
	bool service = ends_with(unit->name, ".service");

	entry->nr_processes = unit->nr_processes;
	entry->main_pid = service ? systemd_number(unit->name, "MainPID") : 0;
	entry->nr_restarts = service ? systemd_number(unit->name, "NRestarts") : 0;
	entry->busy = unit->busy;
}

static void record_entry(struct record *rec, struct unit *unit)
{
	static const enum action actions[] = {
		[FATE_STAYS]	= ACTION_KEEP,
		[FATE_STOPS]	= ACTION_STOP,
		[FATE_BLOCKS]	= ACTION_BLOCK,
	};
	char *cgroup __autofree = unit->nr_processes ?
				  systemd_text(unit->name, "ControlGroup") : NULL;
	bool connection = strchr(unit->name, '@') && serves_one_connection(unit);
	struct plan_entry *entry = list_add(&rec->units);

	*entry = (struct plan_entry){
		.name = intern(unit->name),
		.action = actions[unit->fate],
		.reason = intern(unit->reason),
		.in_table = true,
		.cgroup = intern(cgroup ?: ""),
		.connection = connection,
		.passive = connection || unit->unneeded || ends_with(unit->name, ".scope"),
		.pinned = unit->pinned,
	};
	record_state(entry, unit);
}

static int decide(struct record *rec, struct units *units, void *data __attr(unused))
{
	count_processes(units);
	if (select_units(rec, units))
		return -1;
	follow_dependencies(rec, units);
	for_each(unit, units)
		if (unit->fate != FATE_OPEN && strcmp(unit->name, WORKER_UNIT))
			record_entry(rec, unit);
	return 0;
}

int plan_make(struct record *rec)
{
	return units_decide(rec, ALL_UNITS, decide, NULL);
}

static void forget_ended(struct record *rec, struct units *units)
{
	for (size_t i = rec->units.count; i--;) {
		const struct plan_entry *entry = &rec->units.all[i];

		if (entry->action == ACTION_KEEP && !unit_find(units, entry->name))
			list_remove(&rec->units, i);
	}
}

static int look_again(struct record *rec, struct units *units, void *data __attr(unused))
{
	count_processes(units);
	forget_ended(rec, units);
	for_each(unit, units) {
		struct plan_entry *entry = plan_entry(rec, unit->name);

		if (entry && entry->action == ACTION_KEEP) {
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
	return units_decide(rec, ALL_UNITS, look_again, NULL);
}
