// SPDX-License-Identifier: GPL-2.0
/* A record as JSON. The members are a public interface: see the manual. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "lib/text.h"
#include "record/json.h"
#include "record/mapper.h"

#define SCHEMA	1

static const char *const outcomes[NR_OUTCOMES] = {
	[OUTCOME_NONE]		= "none",
	[OUTCOME_RUNNING]	= "running",
	[OUTCOME_READY]		= "ready",
	[OUTCOME_UPDATED]	= "updated",
	[OUTCOME_FAILED]	= "failed",
	[OUTCOME_FELL_BACK]	= "fell_back",
	[OUTCOME_INVALID]	= "invalid",
	[OUTCOME_BLOCKED]	= "blocked",
	[OUTCOME_BUSY]		= "busy",
	[OUTCOME_LOST]		= "lost",
};

static const char *const actions[NR_ACTIONS] = {
	[ACTION_LEAVE]	= "leave",
	[ACTION_KEEP]	= "keep",
	[ACTION_STOP]	= "stop",
	[ACTION_BLOCK]	= "block",
};

static const char *const blocker_kinds[NR_BLOCKER_KINDS] = {
	[BLOCKER_OTHER]		= "other",
	[BLOCKER_SYSTEM]	= "system",
	[BLOCKER_TARGET]	= "target",
	[BLOCKER_TASK]		= "task",
	[BLOCKER_FD]		= "fd",
	[BLOCKER_MAPPING]	= "mapping",
	[BLOCKER_UNIT]		= "unit",
	[BLOCKER_LOCK]		= "lock",
};

static const char *const remedy_actions[NR_REMEDY_ACTIONS] = {
	[REMEDY_RETRY]		= "retry",
	[REMEDY_RESTART]	= "restart",
	[REMEDY_STOP]		= "stop",
	[REMEDY_END]		= "end",
	[REMEDY_UNMOUNT]	= "unmount",
};

/* A private member, which is left out unless it is true. */
static void map_flag(struct mapper *m, const char *name, bool *flag)
{
	if (map_if_set(m, name, *flag))
		map_bool(m, name, flag);
}

/* It is text, because many readers of JSON round beyond 53 bits. */
static void map_address(struct mapper *m, const char *name, uint64_t *address, bool applies)
{
	const char *text = applies ? internf("%" PRIx64, *address) : NULL;

	map_text(m, name, &text);
	*address = text ? strtoull(text, NULL, 16) : 0;
}

static void map_run(struct mapper *m, struct kernel_run *kernel)
{
	map_text(m, "release", &kernel->release);
	map_text(m, "boot_id", &kernel->boot_id);
	map_text(m, "kernel_id", &kernel->kernel_id);
}

static void map_files(struct mapper *m, struct boot_files *files)
{
	map_text(m, "kernel", &files->kernel);
	map_text(m, "initrd", &files->initrd);
	map_text(m, "command_line", &files->command_line);
}

static void map_kernels(struct mapper *m, struct record *rec)
{
	struct mapper from __automapper = map_object(m, "from");
	struct mapper to __automapper = map_object(m, "to");
	struct mapper fallback __automapper = map_object(m, "fallback");

	map_run(&from, &rec->from);
	map_run(&to, &rec->to);
	map_files(&to, &rec->next);
	map_files(&fallback, &rec->fallback);
	map_optional(&fallback, "deadline_s", &rec->deadline_s, NO_NUMBER);
}

static void map_failure(struct mapper *outer, const char *name, struct failure *failure)
{
	struct mapper m __automapper = map_object(outer, name);

	map_text(&m, "release", &failure->release);
	map_text(&m, "reason", &failure->reason);
	map_list(&m, "log", &failure->log, map_text);
}

static void map_loss(struct mapper *outer, const char *name, struct loss *loss)
{
	struct mapper m __automapper = map_object(outer, name);

	map_optional(&m, "pid", &loss->pid, 0);
	map_text(&m, "comm", &loss->comm);
	map_text(&m, "unit", &loss->unit);
	map_text(&m, "reason", &loss->reason);
}

static void map_selection(struct mapper *outer, const char *name, struct selection *selection)
{
	struct mapper m __automapper = map_object(outer, name);

	map_list(&m, "pids", &selection->pids, map_number);
	map_list(&m, "units", &selection->units, map_text);
	map_list(&m, "restart", &selection->restart, map_text);
}

static void map_config(struct mapper *outer, const char *name, struct config *config)
{
	struct mapper m __automapper = map_object(outer, name);

	map_list(&m, "units", &config->units, map_text);
	map_list(&m, "restart", &config->restart, map_text);
	map_bool(&m, "automatic", &config->automatic);
}

static void map_disconnect(struct mapper *outer, const char *name, struct disconnect *disconnect)
{
	struct mapper m __automapper = map_object(outer, name);

	map_number(&m, "pid", &disconnect->pid);
	map_optional(&m, "fd", &disconnect->fd, NO_NUMBER);
	map_optional(&m, "inode", &disconnect->inode, 0);
}

static void map_process(struct mapper *outer, const char *name, struct kept_process *process)
{
	struct mapper m __automapper = map_object(outer, name);

	map_number(&m, "pid", &process->pid);
	map_text(&m, "comm", &process->comm);
	map_text(&m, "unit", &process->unit);
}

static void map_totals(struct mapper *outer, const char *name, struct totals *totals)
{
	struct mapper m __automapper = map_object(outer, name);

	map_number(&m, "processes", &totals->processes);
	map_number(&m, "threads", &totals->threads);
	map_number(&m, "files", &totals->files);
	map_number(&m, "memory_bytes", &totals->memory_bytes);
	map_number(&m, "image_bytes", &totals->image_bytes);
}

static void map_entry(struct mapper *outer, const char *name, struct plan_entry *entry)
{
	struct mapper m __automapper = map_object(outer, name);

	map_text(&m, "name", &entry->name);
	map_enum(&m, "action", &entry->action, actions);
	map_text(&m, "reason", &entry->reason);
	if (map_unless_missing(&m, "processes", &entry->in_table)) {
		map_number(&m, "processes", &entry->nr_processes);
		map_number(&m, "main_pid", &entry->main_pid);
		map_text(&m, "cgroup", &entry->cgroup);
	}
	if (map_unless_missing(&m, "adopted", &entry->judged))
		map_bool(&m, "adopted", &entry->adopted);
	map_flag(&m, "busy", &entry->busy);
	map_flag(&m, "connection", &entry->connection);
	map_flag(&m, "passive", &entry->passive);
	map_flag(&m, "pinned", &entry->pinned);
	if (map_if_set(&m, "nr_restarts", entry->nr_restarts))
		map_number(&m, "nr_restarts", &entry->nr_restarts);
	map_others(&m, &entry->others);
}

static void map_volume(struct mapper *outer, const char *name, struct volume *volume)
{
	struct mapper m __automapper = map_object(outer, name);

	map_text(&m, "device", &volume->device);
	map_text(&m, "point", &volume->point);
}

static void map_supervision(struct mapper *outer, const char *name, struct supervision *supervision)
{
	struct mapper m __automapper = map_object(outer, name);

	map_bool(&m, "services", &supervision->services);
	map_list(&m, "users", &supervision->users, map_number);
	map_list(&m, "containers", &supervision->containers, map_number);
}

static void map_remedy(struct mapper *outer, const char *name, struct remedy *remedy)
{
	struct mapper m __automapper = map_object(outer, name);

	map_enum(&m, "action", &remedy->action, remedy_actions);
	map_text(&m, "target", &remedy->target);
	map_text(&m, "command", &remedy->command);
}

static void map_blocker(struct mapper *outer, const char *name, struct blocker *blocker)
{
	struct mapper m __automapper = map_object(outer, name);

	map_enum(&m, "kind", &blocker->kind, blocker_kinds);
	map_text(&m, "unit", &blocker->unit);
	map_optional(&m, "pid", &blocker->pid, 0);
	map_optional(&m, "tid", &blocker->tid, 0);
	map_text(&m, "comm", &blocker->comm);
	map_optional(&m, "fd", &blocker->fd, NO_NUMBER);
	map_address(&m, "start", &blocker->start, blocker->end);
	map_address(&m, "end", &blocker->end, blocker->end);
	map_text(&m, "disconnect", &blocker->disconnect);
	map_text(&m, "reason", &blocker->reason);
	map_text(&m, "message", &blocker->message);
	map_number(&m, "repeats", &blocker->repeats);
	map_list(&m, "remedies", &blocker->remedies, map_remedy);
	map_list(&m, "also", &blocker->also, map_blocker);
	map_flag(&m, "passing", &blocker->passing);
	if (map_if_set(&m, "mount_id", blocker->mount_id))
		map_number(&m, "mount_id", &blocker->mount_id);
}

static void map_phase(struct mapper *outer, const char *name, struct phase_time *phase)
{
	struct mapper m __automapper = map_object(outer, name);

	map_enum(&m, "name", &phase->id, phase_names);
	map_number(&m, "start_us", &phase->start_us);
	map_optional(&m, "duration_us", &phase->duration_us, NO_NUMBER);
}

static void map_summary(struct mapper *m, struct record *rec)
{
	int schema = SCHEMA, exit_code = record_exit_code(rec);

	map_number(m, "schema", &schema);
	if (!schema)
		*m->malformed = true;
	map_optional(m, "id", &rec->id, 0);
	map_bool(m, "dry_run", &rec->dry_run);
	map_enum(m, "outcome", &rec->outcome, outcomes);
	map_number(m, "exit_code", &exit_code);
	map_text(m, "message", &rec->message);
	map_text(m, "started", &rec->started);
	map_text(m, "finished", &rec->finished);
	map_text(m, "caller_unit", &rec->caller_unit);
	map_text(m, "dump", &rec->dump);
}

static void map_record(struct mapper *m, struct record *rec)
{
	bool paused = rec->restored;

	map_summary(m, rec);
	map_kernels(m, rec);
	if (map_unless_null(m, "failure", &rec->fell_back))
		map_failure(m, "failure", &rec->failure);
	map_list(m, "lost", &rec->lost, map_loss);
	if (map_unless_null(m, "selection", &rec->whole_system))
		map_selection(m, "selection", &rec->selection);
	map_config(m, "config", &rec->config);
	map_list(m, "pids", &rec->pids, map_number);
	map_list(m, "disconnects", &rec->disconnects, map_disconnect);
	map_list(m, "processes", &rec->processes, map_process);
	if (map_unless_null(m, "kept", &rec->restored))
		map_totals(m, "kept", &rec->kept);
	map_list(m, "units", &rec->units, map_entry);
	map_list(m, "volumes", &rec->volumes, map_volume);
	map_list(m, "blockers", &rec->blockers, map_blocker);
	map_list(m, "warnings", &rec->warnings, map_text);
	map_list(m, "phases", &rec->phases, map_phase);
	if (map_unless_null(m, "pause_us", &paused))
		map_number(m, "pause_us", &rec->pause_us);
	if (map_unless_missing(m, "supervision", &rec->unsupervised))
		map_supervision(m, "supervision", &rec->supervision);
	map_others(m, &rec->others);
}

/* Replaces all of @rec, and leaves it blank if it fails. */
int record_from_json(struct record *rec, const char *text)
{
	struct mapper m __automapper = { .json = json_tokener_parse(text), .reading = true };
	bool malformed = !json_object_is_type(m.json, json_type_object);

	m.malformed = &malformed;
	record_clear(rec);
	if (!malformed)
		map_record(&m, rec);
	if (!malformed)
		return 0;
	record_clear(rec);
	errno = EBADMSG;
	return -1;
}

static struct mapper write_record(struct record *rec)
{
	struct mapper m = { .json = must(json_object_new_object()) };

	map_record(&m, rec);
	return m;
}

/* Returns one line, to be freed. */
char *record_to_json(struct record *rec)
{
	struct mapper m __automapper = write_record(rec);

	return must(strdup(must((char *)json_object_to_json_string(m.json))));
}

void record_print_json(FILE *out, struct record *rec)
{
	struct mapper m __automapper = write_record(rec);

	print_json(out, m.json);
}

/* The copy has no path. */
void record_copy(struct record *to, struct record *from)
{
	char *text __autofree = record_to_json(from);

	must(record_from_json(to, text) ? NULL : to);
}
