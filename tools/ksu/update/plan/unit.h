/* SPDX-License-Identifier: GPL-2.0 */
/* The units that run, or wait to, and what a plan has decided for each. */
#ifndef KSU_UNIT_H
#define KSU_UNIT_H

#include "record/record.h"

#define GETTYS		"getty@* *-getty@* console-getty.service"
#define ALL_UNITS \
	"*.service *.scope *.socket *.timer *.path *.target *.mount *.automount *.swap *.slice"

/* The properties that list names. Each group of five has its opposite in the other. */
enum unit_list {
	/* The unit stops when one of these does. */
	LIST_REQUIRES,
	LIST_REQUISITE,
	LIST_BINDS_TO,
	LIST_PART_OF,
	LIST_STOP_PROPAGATED_FROM,
	/* These stop when the unit does. */
	LIST_REQUIRED_BY,
	LIST_REQUISITE_OF,
	LIST_BOUND_BY,
	LIST_CONSISTS_OF,
	LIST_PROPAGATES_STOP_TO,

	LIST_NAMES,
	LIST_AFTER,
	LIST_CONFLICTS,
	LIST_WANTS,
	LIST_WANTED_BY,
	LIST_UPHOLDS,
	LIST_UPHELD_BY,
	LIST_TRIGGERS,
	LIST_TRIGGERED_BY,
	NR_UNIT_LISTS,
};

enum fate {
	FATE_OPEN,
	FATE_STAYS,
	FATE_STOPS,
	/* It is to stop, and cannot. */
	FATE_BLOCKS,
};

/**
 * struct unit - a unit that runs, or waits its turn to
 * @name: Its full name.
 * @busy: It has yet to finish starting.
 * @exited: It is a service whose commands have all ended.
 * @lists: Those that unit_list() has fetched.
 * @foundation: Why the rest of the system stands on it, or NULL.
 * @nr_processes: How many processes it has.
 * @has_work: It would be plumbing, but has a login or a user's own services.
 * @dismissed: The admin has named it for a restart.
 * @pinned: It stays even if it is named for a restart.
 * @unneeded: It stops for StopWhenUnneeded=, and so comes back by itself.
 * @visit: The last search that has come by it.
 * @fate: What the plan does with it.
 * @reason: Why, or NULL.
 */
struct unit {
	char *name;
	bool busy;
	bool exited;
	char **lists[NR_UNIT_LISTS];
	const char *foundation;
	unsigned int nr_processes;
	bool has_work;
	bool dismissed;
	bool pinned;
	bool unneeded;
	unsigned int visit;
	enum fate fate;
	char *reason;
};

/* They are sorted by name. */
struct units {
	LIST_MEMBERS(struct unit);
};

/* Goes through those of @units that @unit has in its @list. */
#define for_each_listed(other, units, unit, list)				\
	for (struct unit *other = unit_next_listed(units, unit, list, NULL); other;	\
	     other = unit_next_listed(units, unit, list, other))

/* unit.c */
int units_decide(struct record *rec, const char *types,
		 int (*decide)(struct record *rec, struct units *units, void *data), void *data);
struct unit *unit_find(struct units *units, const char *name);
struct unit *unit_of_process(struct units *units, pid_t pid);
char **unit_list(struct unit *unit, enum unit_list list);
struct unit *unit_next_listed(struct units *units, struct unit *unit, enum unit_list list,
			      struct unit *after);
bool unit_is_mount(const struct unit *unit);
void unit_decide(struct unit *unit, enum fate fate, const char *fmt, ...) __printf(3, 4);

/* select.c */
void count_processes(struct units *units);
int select_units(struct record *rec, struct units *units);

/* dependents.c */
bool serves_one_connection(struct unit *unit);
struct unit *find_needy(struct units *units, struct unit *unit);
void follow_dependencies(struct record *rec, struct units *units);

#endif /* KSU_UNIT_H */
