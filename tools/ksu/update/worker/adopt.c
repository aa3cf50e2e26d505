// SPDX-License-Identifier: GPL-2.0
/*
 * Has the new systemd take the kept services for its own.
 *
 * Their processes are back in their cgroups, and run. For one start, a drop-in
 * turns each unit into a forking service that has nothing left to do and names
 * its main process in a pid file. Once the drop-in is gone the unit is what it
 * always was, and still active. A generator writes the drop-ins, so that one
 * unlink() and a reload remove them all.
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "worker/ties.h"
#include "worker/unit.h"

#define ADOPT_UNIT	"ksu-adopt.service"
#define GENERATORS	"/run/systemd/system-generators"
#define UNIT_FILES	STATE_DIR "/unit-files"
#define TRANSIENT	"/run/systemd/transient/"

/* Nothing here may fail, since systemd kills what is left of a start that has. */
static const char disguise[] =
	"[Unit]\nConditionPathExists=\nAssertPathExists=\n"
	"[Service]\nType=forking\nGuessMainPID=no\nRestart=no\nSendSIGKILL=yes\n"
	"EnvironmentFile=\nExecCondition=\nExecStartPre=\nExecStartPost=\n"
	"ExecStart=\nExecStart=-+true\n"
	"StandardInput=null\nStandardOutput=null\nStandardError=null\n"
	"TTYReset=no\nTTYVHangup=no\nTTYVTDisallocate=no\nUtmpIdentifier=\nPAMName=\n";

static bool is_service(json_object *entry)
{
	return ends_with(get_text(entry, "/name"), ".service");
}

/* Whether the new boot is to see to it that the service runs, enabled or not. */
static bool is_wanted(json_object *entry)
{
	return is_service(entry) &&
	       (entry_is_kept(entry) || json_object_get_boolean(get(entry, "/restarts")));
}

/* The plan lists the files of the kept services' socket units too. */
static bool has_files_to_keep(json_object *entry)
{
	return is_wanted(entry) ||
	       (ends_with(get_text(entry, "/name"), ".socket") && get(entry, "/files"));
}

static int run_or_fail(struct record *rec, const char *const argv[])
{
	char *output __autofree = NULL;

	return run_program(&output, argv) ? fail(rec, "%s", output) : 0;
}

#define must_run(rec, ...) run_or_fail(rec, (const char *const[]){ __VA_ARGS__, NULL })

static int save_unit_files(struct record *rec, json_object *entry)
{
	json_object *files = get(entry, "/files"), *file;

	for_each_item(file, files)
		if (must_run(rec, "cp", "--parents", "--preserve", "--", json_object_get_string(file),
			     UNIT_FILES))
			return -1;
	return 0;
}

void adopt_forget(struct record *rec)
{
	char *output __autofree = NULL;

	/* On a disk that is read-only, they are left for the next update to remove. */
	if (!access(UNIT_FILES, W_OK) && run(&output, "rm", "-r", UNIT_FILES))
		record_warn(rec, "%s", output);
}

/* In the old boot. Units that were made or changed at run time have files in /run. */
int adopt_prepare(struct record *rec)
{
	json_object *entries = get(rec->json, "/units"), *entry;

	adopt_forget(rec);
	mkdir(UNIT_FILES, 0700);
	for_each_item(entry, entries)
		if (has_files_to_keep(entry) && save_unit_files(rec, entry))
			return -1;
	return 0;
}

static char *pid_file(const char *unit)
{
	return format(RUN_DIR "/%s.pid", unit);
}

static void write_disguise(const char *dir, json_object *entry)
{
	char *path __autofree = pid_file(get_text(entry, "/name"));

	ties_drop_in(dir, get_text(entry, "/name"), "%sNotifyAccess=%s\nPIDFile=%s", disguise,
		     get_text(entry, "/notify_access"), get_number(entry, "/main_pid") ? path : "");
}

/* The generator. */
int adopt_generate(struct record *rec, const char *dir)
{
	json_object *entries = get(rec->json, "/units"), *entry;

	ties_drop_in(dir, ADOPT_UNIT, "[Unit]\nWants=" TIES_UNIT "\nAfter=" TIES_UNIT);
	for_each_item(entry, entries) {
		const char *name = get_text(entry, "/name");

		if (entry_is_adopted(entry))
			write_disguise(dir, entry);
		if (is_wanted(entry))
			ties_drop_in(dir, ADOPT_UNIT, "Wants=%s\nAfter=%s", name, name);
	}
	ties_generate(rec, dir);
	return 0;
}

static void offer(struct record *rec, json_object *entry, bool restored)
{
	char *path __autofree = pid_file(get_text(entry, "/name"));
	bool adopted = restored && entry_has_survived(entry);

	set(entry, "/adopted", must(json_object_new_boolean(adopted)));
	if (!adopted && restored && !entry_may_end(entry))
		losses_add_unit(rec, entry, LOSS_ENDED);
	if (!adopted)
		record_warn(rec, "%s did not come through, and starts afresh", get_text(entry, "/name"));
	else if (replace_file(path, get_text(entry, "/main_pid")))
		record_warn(rec, "cannot write %s: %m", path);
}

/*
 * Only a unit that systemd has made itself is transient, and goes away when it
 * stops. This one waits for the reload, which finds its old file.
 */
static void remake_if_transient(struct record *rec, json_object *entry)
{
	char *unit __autofree = format("--unit=%s", get_text(entry, "/name"));
	char *output __autofree = NULL;

	if (!strncmp(get_text(entry, "/files/0"), TRANSIENT, strlen(TRANSIENT)) &&
	    run(&output, "systemd-run", "--quiet", "--no-block", unit,
		"--property=After=" RESTORE_UNIT, "true"))
		record_warn(rec, "%s: %s", get_text(entry, "/name"), output);
}

static int begin(struct record *rec, bool restored)
{
	json_object *entries = get(rec->json, "/units"), *entry;

	for_each_item(entry, entries) {
		if (is_service(entry) && entry_is_kept(entry))
			offer(rec, entry, restored);
		if (is_wanted(entry))
			remake_if_transient(rec, entry);
	}
	if (!access(UNIT_FILES "/run", F_OK) && must_run(rec, "cp", "-RT", UNIT_FILES "/run", "/run"))
		return -1;
	mkdir(GENERATORS, 0755);
	if (record_save(rec) || symlink(WORKER_PATH, GENERATORS "/" GENERATOR))
		return fail(rec, "%m");
	return must_run(rec, "systemctl", "daemon-reload") ?:
	       must_run(rec, "systemctl", "start", "--no-block", ADOPT_UNIT);
}

/* Before sysinit.target, and so before any service starts. False if no adopt_finish() follows. */
bool adopt_begin(struct record *rec, bool restored)
{
	char *reason __autofree = NULL;
	json_object *entries = get(rec->json, "/units"), *entry;

	if (!begin(rec, restored))
		return true;
	reason = format("systemd cannot be given the kept services: %s",
			get_text(rec->json, "/message"));
	for_each_item(entry, entries)
		if (entry_is_kept(entry))
			losses_add(rec, 0, get_text(entry, "/name"), reason);
	if (!get(rec->json, "/kept"))
		record_conclude(rec, OUTCOME_LOST, "%s", reason);
	return false;
}

/* Anyone may make a directory of such a name. */
static bool is_roots_alone(const char *path)
{
	struct stat st;

	return !lstat(path, &st) && st.st_mode == (S_IFDIR | 0700) && !st.st_uid;
}

/* Returns the directory that systemd made under @base, in the boot of @field. */
static char *find_private_tmp(struct record *rec, const char *field, const char *base,
			      const char *unit)
{
	char *prefix __autofree = format("%s/systemd-private-", base);
	char *found = NULL;
	glob_t all;

	for (const char *c = get_text(rec->json, field); *c; c++)
		append(&prefix, "%.*s", *c != '-', c);
	append(&prefix, "-%s-??????", unit);
	if (glob(prefix, GLOB_NOESCAPE, NULL, &all))
		return NULL;
	for (size_t i = 0; i < all.gl_pathc && !found; i++)
		if (is_roots_alone(all.gl_pathv[i]))
			found = format("%s", all.gl_pathv[i]);
	globfree(&all);
	return found;
}

/* The processes' own /tmp takes the place of the empty one, so that a stop cleans it up. */
static void hand_over_private_tmp(struct record *rec, const char *base, const char *unit)
{
	char *old __autofree = find_private_tmp(rec, "/from/boot_id", base, unit);
	char *new __autofree = find_private_tmp(rec, "/to/boot_id", base, unit);
	char *from __autofree = format("%s/tmp", old ?: "");
	char *to __autofree = format("%s/tmp", new ?: "");

	if (old && new && (rename(from, to) || rmdir(old)))
		record_warn(rec, "%s: cannot move %s: %m", unit, old);
}

/*
 * Does what Restart= would have. The result "protocol" says that the main process
 * had gone before systemd knew of it, so it may as well have finished its work.
 */
static void mourn(struct record *rec, json_object *unit, json_object *entry)
{
	bool clean = has(unit, "/Result", "success"), unknown = has(unit, "/Result", "protocol");
	bool restarts = has(unit, "/Restart", "always") ||
			(!has(unit, "/Restart", "no") && has(unit, "/Restart", "on-success") == clean);
	char *output __autofree = NULL;

	if (!entry_may_end(entry) || (!clean && !unknown))
		losses_add_unit(rec, entry, "it has ended since the restore");
	if ((restarts || unknown) &&
	    run(&output, "systemctl", restarts ? "restart" : "reset-failed", "--", name_of(unit)))
		record_warn(rec, "%s", output);
}

static void verify(struct record *rec, json_object *unit)
{
	char *path __autofree = pid_file(name_of(unit));
	json_object *entry = plan_entry(rec, name_of(unit));

	unlink(path);
	if (matches_any_of("active reloading", get_text(unit, "/ActiveState")) &&
	    entry_is_adopted(entry)) {
		hand_over_private_tmp(rec, "/tmp", name_of(unit));
		hand_over_private_tmp(rec, "/var/tmp", name_of(unit));
	} else if (entry_is_adopted(entry) && entry_has_survived(entry)) {
		losses_add(rec, 0, name_of(unit), "it runs on, but systemd has not taken it back");
	} else if (entry_is_adopted(entry)) {
		mourn(rec, unit, entry);
	} else if (has(unit, "/ActiveState", "failed")) {
		record_warn(rec, "%s has failed to start", name_of(unit));
	}
}

static void verify_ties(struct record *rec)
{
	char *output __autofree = NULL;

	if (!run(&output, "systemctl", "is-failed", TIES_UNIT))
		losses_add(rec, 0, NULL,
			   "systemd has not taken back every login and listener: see journalctl -u " TIES_UNIT);
}

/* ksu-adopt.service, which is ordered after every service that it wants. */
int adopt_finish(struct record *rec)
{
	char *output __autofree = NULL;

	if (unlink(GENERATORS "/" GENERATOR))
		return 0;
	/* This also gives the scopes that have been made again their full settings. */
	if (run(&output, "systemctl", "daemon-reload"))
		record_warn(rec, "cannot reload systemd: %s", output);
	revisit_units(rec, is_wanted, verify);
	verify_ties(rec);
	adopt_forget(rec);
	outcome_judge(rec);
	return save_and_report(rec);
}
