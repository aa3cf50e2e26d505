// SPDX-License-Identifier: GPL-2.0
/* The record's list of the processes that are kept. They come and go up to the pause. */
#include <string.h>

#include "lib/process.h"
#include "save/processes.h"

void list_process(struct record *rec, const struct process *process, const char *unit)
{
	*list_add(&rec->processes) =
		(struct kept_process){ process->pid, intern(process->comm), intern(unit) };
}

/* The worker is carried too, but is no part of what the admin keeps. */
static bool is_kept(struct record *rec, const struct process *process, const char *unit)
{
	return !process->kernel_thread && !plan_stops(rec, unit) &&
	       !(unit && !strcmp(unit, WORKER_UNIT));
}

static bool has_kept_parent(struct record *rec, const struct process *process)
{
	char *unit __autofree = process_unit(process->parent);
	struct process parent;

	return !process_read(process->parent, &parent) && is_kept(rec, &parent, unit);
}

/* With the whole system. */
void list_kept_processes(struct record *rec)
{
	size_t count;
	struct process *all __autofree = process_all(&count);

	list_clear(&rec->pids);
	list_clear(&rec->processes);
	for (size_t i = 0; i < count; i++) {
		char *unit __autofree = all[i].kernel_thread ? NULL : process_unit(all[i].pid);

		if (!is_kept(rec, &all[i], unit))
			continue;
		list_process(rec, &all[i], unit);
		if (pids_have(record_named_pids(rec), all[i].pid) || !has_kept_parent(rec, &all[i]))
			list_append(&rec->pids, all[i].pid);
	}
}

/* Those of --pid. */
bool named_processes_are_alive(struct record *rec)
{
	struct process process;

	for_each(pid, record_named_pids(rec))
		if (process_read(*pid, &process) || process.zombie)
			return false;
	return true;
}
