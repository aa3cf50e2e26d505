// SPDX-License-Identifier: GPL-2.0
/*
 * Finds all that stops along with the units that restart. Only what has no process may
 * do so, because the admin has chosen for the others.
 */
#include "lib/systemd.h"
#include "plan/unit.h"
#include "record/blocker.h"

static struct unit *search_needy(struct units *units, struct unit *unit, unsigned int visit)
{
	unit->visit = visit;
	for_each_listed(other, units, unit, LIST_UPHELD_BY)
		if (other->fate != FATE_STOPS)
			return other;
	for (enum unit_list list = LIST_REQUIRED_BY; list <= LIST_PROPAGATES_STOP_TO; list++) {
		for_each_listed(other, units, unit, list) {
			struct unit *needy = other;

			if (other->fate != FATE_STAYS && !unit_is_mount(other))
				needy = other->visit == visit ? NULL :
								 search_needy(units, other, visit);
			if (needy)
				return needy;
		}
	}
	return NULL;
}

/* Returns a unit that is kept, and that would stop with @unit or start it again; or NULL. */
struct unit *find_needy(struct units *units, struct unit *unit)
{
	static unsigned int visit;

	return search_needy(units, unit, ++visit);
}

/* Returns whether that has changed the fate of @unit. */
static bool spare_if_needed(struct record *rec, struct units *units, struct unit *unit)
{
	struct unit *needy = find_needy(units, unit);

	if (needy && unit->dismissed) {
		unit_decide(unit, FATE_BLOCKS,
			    "is not kept, and is needed by %s", needy->name);
		record_block_unit(rec, unit->name, unit->reason);
	} else if (needy) {
		unit_decide(unit, FATE_STAYS, "needed by %s", needy->name);
	}
	return needy;
}

/* Such a service ends with its connection, and its socket would not start it again. */
bool serves_one_connection(struct unit *unit)
{
	for (char **name = unit_list(unit, LIST_TRIGGERED_BY); *name; name++)
		if (ends_with(*name, ".socket") && systemd_number(*name, "Accept"))
			return true;
	return false;
}

static bool is_unneeded(struct units *units, struct unit *unit)
{
	static const enum unit_list users[] = {
		LIST_REQUIRED_BY, LIST_REQUISITE_OF, LIST_BOUND_BY, LIST_WANTED_BY, LIST_UPHELD_BY,
	};

	if (!systemd_number(unit->name, "Unit.StopWhenUnneeded"))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(users); i++)
		for_each_listed(user, units, unit, users[i])
			if (user->fate != FATE_STOPS)
				return false;
	return true;
}

static void stop_along(struct units *units, struct unit *unit);

static void stop_if_open(struct units *units, struct unit *unit, const char *why, const char *cause)
{
	if (unit->fate != FATE_OPEN)
		return;
	unit_decide(unit, FATE_STOPS, "%s %s", why, cause);
	stop_along(units, unit);
}

/* systemd stops these whatever the admin has chosen. */
static void stop_unneeded(struct units *units, struct unit *unit)
{
	static const enum unit_list needs[] = {
		LIST_REQUIRES, LIST_REQUISITE, LIST_BINDS_TO, LIST_WANTS, LIST_UPHOLDS,
	};

	for (size_t i = 0; i < ARRAY_SIZE(needs); i++) {
		for_each_listed(other, units, unit, needs[i]) {
			if (other->fate == FATE_STOPS || !is_unneeded(units, other))
				continue;
			other->unneeded = true;
			unit_decide(other, FATE_STOPS, "is not needed without %s", unit->name);
			stop_along(units, other);
		}
	}
}

static void stop_along(struct units *units, struct unit *unit)
{
	for (enum unit_list list = LIST_REQUIRED_BY; list <= LIST_PROPAGATES_STOP_TO; list++)
		for_each_listed(other, units, unit, list)
			stop_if_open(units, other, "stops with", unit->name);
	for_each_listed(trigger, units, unit, LIST_TRIGGERED_BY)
		if (!serves_one_connection(unit) && !find_needy(units, trigger))
			stop_if_open(units, trigger, "would start", unit->name);
	stop_unneeded(units, unit);
}

/* After select_units(). */
void follow_dependencies(struct record *rec, struct units *units)
{
	bool changed;

	do {
		changed = false;
		for_each(unit, units)
			if (unit->fate == FATE_STOPS && spare_if_needed(rec, units, unit))
				changed = true;
	} while (changed);
	for_each(unit, units)
		if (unit->fate == FATE_STOPS)
			stop_along(units, unit);
}
