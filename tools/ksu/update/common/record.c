// SPDX-License-Identifier: GPL-2.0
/* The record of an update. Its fields are a public interface: see the manual. */
#include <err.h>
#include <errno.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "common/attend.h"
#include "common/store.h"
#include "common/syscalls.h"

#define QUOTE(...)	#__VA_ARGS__

static const char blank_record[] = QUOTE({
	"schema" : 1, "id" : null, "dry_run" : false,
	"outcome" : "none", "exit_code" : 0, "message" : null,
	"started" : null, "finished" : null, "caller_unit" : null, "dump" : null,
	"from" : { "release" : null, "boot_id" : null, "kernel_id" : null },
	"to" : {
		"release" : null, "boot_id" : null, "kernel_id" : null,
		"kernel" : null, "initrd" : null, "command_line" : null
	},
	"fallback" : {
		"kernel" : null, "initrd" : null, "command_line" : null, "deadline_s" : null
	},
	"failure" : null, "lost" : [], "selection" : null,
	"config" : { "units" : [], "restart" : [], "automatic" : false },
	"pids" : [], "disconnects" : [], "processes" : [], "kept" : null, "units" : [],
	"volumes" : [],
	"blockers" : [], "warnings" : [], "phases" : [], "pause_us" : null
});

static const struct {
	const char *name;
	int exit_code;
} outcomes[] = {
	[OUTCOME_NONE]		= { "none",	0 },
	[OUTCOME_READY]		= { "ready",	0 },
	[OUTCOME_UPDATED]	= { "updated",	0 },
	[OUTCOME_FAILED]	= { "failed",	1 },
	[OUTCOME_FELL_BACK]	= { "fell_back", 1 },
	[OUTCOME_INVALID]	= { "invalid",	2 },
	[OUTCOME_BLOCKED]	= { "blocked",	3 },
	[OUTCOME_BUSY]		= { "busy",	4 },
	[OUTCOME_RUNNING]	= { "running",	4 },
	[OUTCOME_LOST]		= { "lost",	5 },
};

static void set_now(json_object *json, const char *field)
{
	time_t now = time(NULL);
	char text[32];

	strftime(text, sizeof(text), "%FT%TZ", gmtime(&now));
	set_text(json, field, text);
}

static void set_outcome(struct record *rec, enum outcome outcome)
{
	set_text(rec->json, "/outcome", outcomes[outcome].name);
	set_number(rec->json, "/exit_code", outcomes[outcome].exit_code);
}

void record_init(struct record *rec)
{
	rec->json = must(json_tokener_parse(blank_record));
	rec->path = NULL;
}

void record_free(struct record *rec)
{
	json_object_put(rec->json);
	free(rec->path);
}

/* Fills in the fields that have been added since @json was written. */
static bool complete_record(json_object *json, json_object *blank)
{
	json_object *value;

	json_object_object_foreach(blank, name, model) {
		if (!json_object_object_get_ex(json, name, &value))
			json_object_object_add(json, name, json_object_get(model));
		else if (model && !json_object_is_type(value, json_object_get_type(model)))
			return false;
		else if (json_object_is_type(model, json_type_object) &&
			 !complete_record(value, model))
			return false;
	}
	return true;
}

/* Leaves @rec blank if it fails. */
int record_load(struct record *rec, const char *path)
{
	char *text __autofree = NULL;
	json_object *json;

	record_init(rec);
	rec->path = format("%s", path);
	text = store_read(path);
	if (!text)
		return -1;
	json = json_tokener_parse(text);
	if (!get(json, "/schema") || !complete_record(json, rec->json)) {
		json_object_put(json);
		errno = EBADMSG;
		return -1;
	}
	json_object_put(rec->json);
	rec->json = json;
	return 0;
}

int record_load_last(struct record *rec)
{
	char *path __autofree = store_path(store_last_id());

	return record_load(rec, path);
}

static const char *text_of(struct record *rec)
{
	return must((char *)json_object_to_json_string(rec->json));
}

/* Succeeds if this boot can read it back, whatever the state of the disk. */
int record_save(struct record *rec)
{
	return store_write(rec->path, text_of(rec), false);
}

int record_save_for_next_boot(struct record *rec)
{
	return store_write(rec->path, text_of(rec), true);
}

int record_reserve_room(struct record *rec)
{
	return store_reserve(rec->path, text_of(rec));
}

static int save_as_last(struct record *rec)
{
	long id = store_last_id() + 1;

	store_make_way(id);
	set_number(rec->json, "/id", id);
	rec->path = store_path(id);
	return record_save(rec);
}

/* Saves the record of an update that is about to run. Needs lock_records(). */
int record_begin(struct record *rec)
{
	set_outcome(rec, OUTCOME_RUNNING);
	set_now(rec->json, "/started");
	if (!record_is_dry_run(rec))
		return save_as_last(rec);
	rec->path = format(RUN_DIR "/dry-run-%d.json", getpid());
	return record_save(rec);
}

/* Makes the dry run @trial, which no update follows, the outcome of the update @rec. */
void record_take_over(struct record *rec, struct record *trial)
{
	enum outcome outcome = record_outcome(trial);
	int lock = lock_records();

	record_free(rec);
	*rec = (struct record){ .json = trial->json };
	set_bool(rec->json, "/dry_run", false);
	if ((outcome == OUTCOME_BLOCKED || outcome == OUTCOME_FAILED) && !update_is_running())
		save_as_last(rec);
	close(lock);
}

static char *read_boot_id(void)
{
	char *id = read_file("/proc/sys/kernel/random/boot_id");

	if (!id)
		err(EXIT_FAILURE, "cannot read the boot id");
	return id;
}

/* @field is "/from" or "/to", here and below. */
void record_running_kernel(struct record *rec, const char *field)
{
	char *id __autofree = read_boot_id();
	char *kernel_id __autofree = ksu_kernel_id();
	struct utsname uts;

	uname(&uts);
	set_text(get(rec->json, field), "/release", uts.release);
	set_text(get(rec->json, field), "/boot_id", id);
	set_text(get(rec->json, field), "/kernel_id", kernel_id);
}

/* The boot id stays if the whole system is carried. The first release had no other id. */
bool record_has_this_kernel(struct record *rec, const char *field)
{
	char *kernel_id __autofree = ksu_kernel_id();
	char *id __autofree = read_boot_id();
	const char *recorded = get_text(get(rec->json, field), "/kernel_id");

	if (*recorded && kernel_id)
		return !strcmp(recorded, kernel_id);
	return !strcmp(get_text(get(rec->json, field), "/boot_id"), id);
}

bool record_is_dry_run(struct record *rec)
{
	return get_bool(rec->json, "/dry_run");
}

/* Whether the whole system is carried, and not only the processes of --pid. */
bool record_is_system(struct record *rec)
{
	return get(rec->json, "/selection");
}

/* Those of --pid. */
json_object *record_named_pids(struct record *rec)
{
	return get(rec->json, record_is_system(rec) ? "/selection/pids" : "/pids");
}

enum outcome record_outcome(struct record *rec)
{
	for (size_t i = 0; i < ARRAY_SIZE(outcomes); i++)
		if (!strcmp(get_text(rec->json, "/outcome"), outcomes[i].name))
			return i;
	return OUTCOME_NONE;
}

/* Returns -1, which tells the caller's caller that there is no more to do. */
int record_conclude(struct record *rec, enum outcome outcome, const char *fmt, ...)
{
	char *message __autofree = format_rest(fmt);

	set_outcome(rec, outcome);
	set_text(rec->json, "/message", message);
	if (get(rec->json, "/started"))
		set_now(rec->json, "/finished");
	return -1;
}

/* Gives the reason for the roll-back that is to come. Returns -1. */
int fail(struct record *rec, const char *fmt, ...)
{
	char *reason __autofree = format_rest(fmt);

	set_text(rec->json, "/message", reason);
	return -1;
}

/* For bad input. Once something has been changed, only the roll-back may conclude. */
int reject_or_fail(struct record *rec, const char *fmt, ...)
{
	char *reason __autofree = format_rest(fmt);

	if (strcmp(record_last_phase(rec), "check"))
		return fail(rec, "%s", reason);
	return record_conclude(rec, OUTCOME_INVALID, "%s", reason);
}

void record_warn(struct record *rec, const char *fmt, ...)
{
	char *warning __autofree = format_rest(fmt);
	json_object *warnings = get(rec->json, "/warnings"), *known;

	for_each_item(known, warnings)
		if (!strcmp(json_object_get_string(known), warning))
			return;
	set_text(rec->json, "/warnings/-", warning);
}

/* Adds a blocker that concerns no process, unless the caller then says so. */
json_object *record_blocker(struct record *rec, const char *kind, const char *reason)
{
	static const char *const details[] = {
		"/unit", "/pid", "/tid", "/comm", "/fd", "/start", "/end", "/disconnect",
	};
	json_object *blocker = add_item(rec->json, "/blockers/-");

	set_text(blocker, "/kind", kind);
	for (size_t i = 0; i < ARRAY_SIZE(details); i++)
		set(blocker, details[i], NULL);
	set_text(blocker, "/reason", reason);
	set_text(blocker, "/message", reason);
	return blocker;
}

void record_unit_blocker(struct record *rec, const char *unit, const char *reason)
{
	char *message __autofree = format("%s: %s", unit, reason);
	json_object *blocker = record_blocker(rec, "unit", reason);

	set_text(blocker, "/unit", unit);
	set_text(blocker, "/message", message);
}

json_object *plan_entry(struct record *rec, const char *name)
{
	json_object *entries = get(rec->json, "/units"), *entry;

	for_each_item(entry, entries)
		if (name && !strcmp(get_text(entry, "/name"), name))
			return entry;
	return NULL;
}

bool entry_is(json_object *entry, const char *action)
{
	return entry && !strcmp(get_text(entry, "/action"), action);
}

static json_object *last_phase(struct record *rec)
{
	json_object *phases = get(rec->json, "/phases");
	size_t count = json_object_array_length(phases);

	return count ? json_object_array_get_idx(phases, count - 1) : NULL;
}

void record_end_phase(struct record *rec, int64_t end_us)
{
	json_object *phase = last_phase(rec);

	if (phase)
		set_number(phase, "/duration_us", end_us - get_number(phase, "/start_us"));
}

/* Ends the last phase and begins the next. */
void record_phase(struct record *rec, const char *name, int64_t start_us)
{
	json_object *phase;

	record_end_phase(rec, start_us);
	phase = add_item(rec->json, "/phases/-");
	set_text(phase, "/name", name);
	set_number(phase, "/start_us", start_us);
	set(phase, "/duration_us", NULL);
}

/* The last phase has begun later than was written, and the one before it has gone on. */
void record_postpone_phase(struct record *rec, int64_t start_us)
{
	char *name __autofree = format("%s", record_last_phase(rec));
	json_object *phases = get(rec->json, "/phases");

	json_object_array_del_idx(phases, json_object_array_length(phases) - 1, 1);
	record_phase(rec, name, start_us);
}

const char *record_last_phase(struct record *rec)
{
	return last_phase(rec) ? get_text(last_phase(rec), "/name") : "start";
}

bool record_has_phase(struct record *rec, const char *name)
{
	json_object *phases = get(rec->json, "/phases"), *phase;

	for_each_item(phase, phases)
		if (!strcmp(get_text(phase, "/name"), name))
			return true;
	return false;
}
