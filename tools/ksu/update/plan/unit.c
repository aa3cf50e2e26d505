// SPDX-License-Identifier: GPL-2.0
/* The units that run, or wait to. Few of their properties are needed, so each is fetched then. */
#include <string.h>

#include "lib/process.h"
#include "lib/systemd.h"
#include "plan/unit.h"

static const char *const list_names[] = {
	[LIST_REQUIRES]			= "Unit.Requires",
	[LIST_REQUISITE]		= "Unit.Requisite",
	[LIST_BINDS_TO]			= "Unit.BindsTo",
	[LIST_PART_OF]			= "Unit.PartOf",
	[LIST_STOP_PROPAGATED_FROM]	= "Unit.StopPropagatedFrom",
	[LIST_REQUIRED_BY]		= "Unit.RequiredBy",
	[LIST_REQUISITE_OF]		= "Unit.RequisiteOf",
	[LIST_BOUND_BY]			= "Unit.BoundBy",
	[LIST_CONSISTS_OF]		= "Unit.ConsistsOf",
	[LIST_PROPAGATES_STOP_TO]	= "Unit.PropagatesStopTo",
	[LIST_NAMES]			= "Unit.Names",
	[LIST_AFTER]			= "Unit.After",
	[LIST_CONFLICTS]		= "Unit.Conflicts",
	[LIST_WANTS]			= "Unit.Wants",
	[LIST_WANTED_BY]		= "Unit.WantedBy",
	[LIST_UPHOLDS]			= "Unit.Upholds",
	[LIST_UPHELD_BY]		= "Unit.UpheldBy",
	[LIST_TRIGGERS]			= "Unit.Triggers",
	[LIST_TRIGGERED_BY]		= "Unit.TriggeredBy",
};

/* What is ordered before these is the ground that the other units stand on. */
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

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct unit *)a)->name, ((const struct unit *)b)->name);
}

/* NULL if @name is, or if that unit is not up. */
struct unit *unit_find(struct units *units, const char *name)
{
	const struct unit wanted = { .name = (char *)name };

	return name ? bsearch(&wanted, units->all, units->count, sizeof(wanted), by_name) : NULL;
}

struct unit *unit_of_process(struct units *units, pid_t pid)
{
	char *name __autofree = process_unit(pid);

	return unit_find(units, name);
}

char **unit_list(struct unit *unit, enum unit_list list)
{
	if (!unit->lists[list])
		unit->lists[list] = systemd_list(unit->name, list_names[list]);
	return unit->lists[list];
}

struct unit *unit_next_listed(struct units *units, struct unit *unit, enum unit_list list,
			      struct unit *after)
{
	struct unit *next = NULL;

	for (char **name = unit_list(unit, list); *name; name++) {
		struct unit *other = unit_find(units, *name);

		if (other && (!after || other > after) && (!next || other < next))
			next = other;
	}
	return next;
}

bool unit_is_mount(const struct unit *unit)
{
	return matches_any_of("*.mount *.automount *.swap", unit->name);
}

void unit_decide(struct unit *unit, enum fate fate, const char *fmt, ...)
{
	char *reason = format_rest(fmt);

	free(unit->reason);
	unit->reason = reason;
	unit->fate = fate;
}

static bool is_up(const char *state, bool has_job)
{
	return matches_any_of("inactive failed", state) ? has_job : strcmp(state, "deactivating");
}

/* Returns as sd_bus_message_read() does. */
static int read_unit(sd_bus_message *reply, const char *types, struct units *units)
{
	const char *name, *state, *sub_state;
	uint32_t job;
	int ret = sd_bus_message_read(reply, "(ssssssouso)", &name, NULL, NULL, &state, &sub_state,
				      NULL, NULL, &job, NULL, NULL);

	if (ret <= 0 || !matches_any_of(types, name) || !is_up(state, job))
		return ret;
	*list_add(units) = (struct unit){
		.name = format("%s", name),
		.busy = !matches_any_of("active reloading", state),
		.exited = !strcmp(sub_state, "exited"),
	};
	return ret;
}

static void find_foundation(struct units *units, const char *target, const char *reason)
{
	char **names __autolist = systemd_list(target, "Unit.After");

	for_each(unit, units)
		if (!unit->foundation && list_has(names, unit->name))
			unit->foundation = reason;
}

static int load_units(struct record *rec, const char *types, struct units *units)
{
	sd_bus_message *reply __automessage = NULL;
	int ret;

	if (systemd_call(&reply, "ListUnits", ""))
		return fail(rec, "cannot list the units: %s", systemd_error());
	ret = sd_bus_message_enter_container(reply, SD_BUS_TYPE_ARRAY, NULL);
	while (ret > 0)
		ret = read_unit(reply, types, units);
	if (ret < 0)
		return fail(rec, "cannot list the units: %s", strerror(-ret));
	qsort(units->all, units->count, sizeof(*units->all), by_name);
	for (size_t i = 0; i < ARRAY_SIZE(foundations); i++)
		find_foundation(units, foundations[i].target, foundations[i].reason);
	return 0;
}

static void free_units(struct units *units)
{
	for_each(unit, units) {
		for (size_t i = 0; i < NR_UNIT_LISTS; i++)
			free_list_indirect(&unit->lists[i]);
		free(unit->reason);
		free(unit->name);
	}
	free(units->all);
}

/*
 * Calls @decide with the units whose names match @types. That need not check each property
 * that it reads, since any error fails the whole.
 */
int units_decide(struct record *rec, const char *types,
		 int (*decide)(struct record *rec, struct units *units, void *data), void *data)
{
	struct units units = {};
	int ret;

	systemd_forget_error();
	ret = load_units(rec, types, &units) ?: decide(rec, &units, data);
	free_units(&units);
	if (!ret && systemd_error())
		return fail(rec, "cannot read the units: %s", systemd_error());
	return ret;
}
