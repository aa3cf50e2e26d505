// SPDX-License-Identifier: GPL-2.0
/* The record's list of the processes that are kept. They come and go up to the pause. */
#include <string.h>

#include "boot/boot.h"
#include "common/process.h"
#include "worker/processes.h"

static void list_process(struct record *rec, const struct process *process, const char *unit)
{
	json_object *item = add_item(rec->json, "/processes/-");

	set_number(item, "/pid", process->pid);
	set_text(item, "/comm", process->comm);
	set_text(item, "/unit", unit);
}

/* With --pid alone. */
void list_process_trees(struct record *rec)
{
	size_t count;
	struct process *trees __autofree = process_trees(get(rec->json, "/pids"), &count);

	set_empty(rec->json, "/processes");
	for (size_t i = 0; i < count; i++) {
		char *unit __autofree = cgroup_home_unit(rec, trees[i].pid);

		list_process(rec, &trees[i], unit);
	}
}

/* The worker is carried too, but is no part of what the admin keeps. */
static bool is_kept(struct record *rec, const struct process *process, const char *unit)
{
	return !process->kernel_thread && !entry_is(plan_entry(rec, unit), "stop") &&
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

	set_empty(rec->json, "/pids");
	set_empty(rec->json, "/processes");
	for (size_t i = 0; i < count; i++) {
		char *unit __autofree = all[i].kernel_thread ? NULL : process_unit(all[i].pid);

		if (!is_kept(rec, &all[i], unit))
			continue;
		list_process(rec, &all[i], unit);
		if (has_pid(record_named_pids(rec), all[i].pid) || !has_kept_parent(rec, &all[i]))
			set_number(rec->json, "/pids/-", all[i].pid);
	}
}

/* Those of --pid. */
bool named_processes_are_alive(struct record *rec)
{
	json_object *named = record_named_pids(rec), *pid;
	struct process process;

	for_each_item(pid, named)
		if (process_read(json_object_get_int(pid), &process) || process.zombie)
			return false;
	return true;
}
