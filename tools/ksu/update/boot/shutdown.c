// SPDX-License-Identifier: GPL-2.0
/*
 * The plan for --pid alone. The units stop that a shutdown would stop, but for those
 * that are needed up to the jump.
 */
#include <string.h>

#include "boot/boot.h"
#include "lib/systemd.h"
#include "plan/unit.h"

#define TYPES	"*.service *.scope *.socket *.timer *.path *.target *.mount *.swap"

static void need(struct units *units, struct unit *unit, const char *reason);

static void need_listed(struct units *units, struct unit *unit, enum unit_list list)
{
	char *reason __autofree = format("needed by %s", unit->name);

	for_each_listed(other, units, unit, list)
		need(units, other, reason);
}

/* @unit may be NULL. */
static void need(struct units *units, struct unit *unit, const char *reason)
{
	if (!unit || unit->fate == FATE_STAYS)
		return;
	unit_decide(unit, FATE_STAYS, "%s", reason);
	for (enum unit_list list = LIST_REQUIRES; list <= LIST_STOP_PROPAGATED_FROM; list++)
		need_listed(units, unit, list);
	if (ends_with(unit->name, ".socket"))
		need_listed(units, unit, LIST_TRIGGERS);
	if (unit_is_mount(unit))
		need_listed(units, unit, LIST_AFTER);
}

static void need_by_name(struct units *units, const char *name, const char *reason)
{
	need(units, unit_find(units, name), reason);
}

static void find_needed(struct record *rec, struct units *units)
{
	struct texts gettys __autoclear = terminal_gettys(rec);

	for_each(process, &rec->processes)
		need_by_name(units, process->unit, "started a kept process");
	for_each(getty, &gettys)
		need_by_name(units, *getty, "has a kept process's terminal");
	/* It should hear of a roll-back, and must not be made to ask again by one. */
	need_by_name(units, rec->caller_unit, "runs ksu-update");
	need_by_name(units, WORKER_UNIT, "runs the update");
	need_by_name(units, "systemd-journald.service", "keeps the journal");
	for_each(unit, units)
		if (unit->foundation)
			need(units, unit, unit->foundation);
	for_each(unit, units)
		if (unit_is_mount(unit))
			need(units, unit, "is mounted");
}

/*
 * A service that has done its work and has nothing to undo is not worth
 * stopping, and a roll-back would do harm by running it again.
 */
static bool is_spent(struct unit *unit)
{
	return unit->exited && systemd_text_is(unit->name, "ControlGroup", "") &&
	       !systemd_has_any(unit->name, "ExecStop") &&
	       !systemd_has_any(unit->name, "ExecStopPost");
}

static bool shutdown_would_stop(struct unit *unit)
{
	return !unit_is_mount(unit) && !ends_with(unit->name, ".target") &&
	       list_has(unit_list(unit, LIST_CONFLICTS), "shutdown.target") && !is_spent(unit);
}

static void plan_stop(struct units *units, struct unit *unit)
{
	if (unit->fate != FATE_OPEN)
		return;
	unit->fate = FATE_STOPS;
	for (enum unit_list list = LIST_REQUIRED_BY; list <= LIST_PROPAGATES_STOP_TO; list++)
		for_each_listed(other, units, unit, list)
			plan_stop(units, other);
}

static void record_entry(struct record *rec, struct unit *unit)
{
	*list_add(&rec->units) = (struct plan_entry){
		.name = intern(unit->name),
		.action = unit->fate == FATE_STOPS ? ACTION_STOP : ACTION_LEAVE,
		.reason = intern(unit->reason),
	};
}

static int decide(struct record *rec, struct units *units, void *data __attr(unused))
{
	find_needed(rec, units);
	for_each(unit, units)
		if (shutdown_would_stop(unit))
			plan_stop(units, unit);
	for_each(unit, units)
		if (strcmp(unit->name, WORKER_UNIT) &&
		    (unit->fate == FATE_STOPS || shutdown_would_stop(unit)))
			record_entry(rec, unit);
	return 0;
}

/* Fills in the record's plan. Goes by its processes. */
int shutdown_plan(struct record *rec)
{
	return units_decide(rec, TYPES, decide, NULL);
}
