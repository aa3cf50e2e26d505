// SPDX-License-Identifier: GPL-2.0
/* The processes of the kept units, which come and go up to the pause. */
#include <string.h>

#include "worker/unit.h"

/* A process is in no unit if an update has kept it by its pid, and then it is kept again. */
static bool is_kept(struct record *rec, const struct process *process)
{
	char *unit __autofree = process_unit(process->pid);

	if (process->pid == 1 || process->kernel_thread)
		return false;
	return unit ? entry_is_kept(plan_entry(rec, unit)) : record_keeps_all(rec);
}

static bool is_root(struct record *rec, const struct process *process)
{
	struct process parent;

	if (process->zombie)
		return false;
	return has_pid(get(rec->json, "/selection/pids"), process->pid) ||
	       (is_kept(rec, process) &&
		(process_read(process->parent, &parent) || !is_kept(rec, &parent)));
}

static void list_roots(struct record *rec)
{
	size_t count;
	struct process *all __autofree = process_all(&count);

	set(rec->json, "/pids", must(json_object_new_array()));
	for (size_t i = 0; i < count; i++)
		if (is_root(rec, &all[i]))
			set_number(rec->json, "/pids/-", all[i].pid);
}

void kept_list_processes(struct record *rec)
{
	struct process *trees __autofree = NULL;
	size_t count;

	if (record_keeps_units(rec))
		list_roots(rec);
	trees = process_trees(get(rec->json, "/pids"), &count);
	set(rec->json, "/processes", must(json_object_new_array()));
	for (size_t i = 0; i < count; i++) {
		char *unit __autofree = cgroup_home_unit(rec, trees[i].pid);
		json_object *process = add_item(rec->json, "/processes/-");

		set_number(process, "/pid", trees[i].pid);
		set_text(process, "/comm", trees[i].comm);
		set_text(process, "/unit", unit);
	}
}

static void note_main_pid(struct record *rec, json_object *unit)
{
	json_object *entry = plan_entry(rec, name_of(unit));

	if (has(unit, "/ActiveState", "active") && !*get_text(unit, "/Job"))
		set_number(entry, "/main_pid", get_number(unit, "/MainPID"));
	else if (is_up(unit))
		record_unit_blocker(rec, name_of(unit), "has become busy");
	else if (entry_may_end(entry))
		set_text(entry, "/action", "leave");
	else
		record_unit_blocker(rec, name_of(unit), "has ended since the plan was made");
}

/* It would end at the jump, and the admin has seen nothing of it. */
static void block_if_new(struct record *rec, pid_t pid)
{
	char *name __autofree = process_unit(pid);
	json_object *unit = must(json_object_new_object());

	set_text(unit, "/Id", name);
	if (name && !plan_entry(rec, name) && !plumbing_of(unit) && is_empty(rec->json, "/blockers"))
		record_unit_blocker(rec, name, "has started since the plan was made");
	json_object_put(unit);
}

/* While the others stopped, a unit may have started, ended or been restarted. */
void kept_look_again(struct record *rec)
{
	size_t count;
	struct process *all __autofree = process_all(&count);

	for (size_t i = 0; i < count && record_keeps_units(rec); i++)
		block_if_new(rec, all[i].pid);
	revisit_units(rec, entry_is_kept, note_main_pid);
}

static void blame(json_object *entry, json_object *blocker)
{
	char *advice __autofree = NULL;
	const char *name = get_text(entry, "/name");

	advice = format("%s. To let %s %s, add --restart %s", get_text(blocker, "/message"), name,
			ends_with(name, ".scope") ? "end" : "restart", name);
	set_text(entry, "/action", "block");
	set_text(entry, "/reason", get_text(blocker, "/reason"));
	set_text(blocker, "/message", advice);
}

/*
 * Enters in the plan which of the kept units have blockers. Those of a unit that
 * is to stop, such as a login that descends from a kept sshd, will be gone.
 */
void kept_blame(struct record *rec)
{
	json_object *blockers = get(rec->json, "/blockers");

	for (size_t i = 0; i < json_object_array_length(blockers);) {
		json_object *blocker = json_object_array_get_idx(blockers, i);
		json_object *entry = plan_entry(rec, get_text(blocker, "/unit"));

		if (entry_is(entry, "stop")) {
			json_object_array_del_idx(blockers, i, 1);
			continue;
		}
		if (entry_is_kept(entry))
			blame(entry, blocker);
		i++;
	}
}
