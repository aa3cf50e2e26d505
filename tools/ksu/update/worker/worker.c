// SPDX-License-Identifier: GPL-2.0
/*
 * ksu-worker, which systemd runs on behalf of ksu-update.
 *
 * "update" goes through the phases and, if all is well, ends with the kernel.
 * If it ends in any other way, "roll-back" undoes the phases that the record
 * lists. So a phase is saved before it begins, and no phase undoes itself.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/kexec.h>
#include <linux/reboot.h>
#include <string.h>
#include <sys/reboot.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/policy.h"
#include "system/system.h"
#include "worker/ties.h"
#include "boot/volume.h"

#pragma weak system_check
#pragma weak system_jump
#pragma weak system_unmark

#define MARK_ROUNDS	3

/* Gives the reason for the roll-back that is to come. */
int fail(struct record *rec, const char *fmt, ...)
{
	char *reason __autofree = format_rest(fmt);

	set_text(rec->json, "/message", reason);
	return -1;
}

/* Once something has been changed, only the roll-back may conclude. */
int reject_or_fail(struct record *rec, const char *fmt, ...)
{
	char *reason __autofree = format_rest(fmt);

	if (strcmp(record_last_phase(rec), "check"))
		return fail(rec, "%s", reason);
	return record_conclude(rec, OUTCOME_INVALID, "%s", reason);
}

static int open_file(struct record *rec, const char *path, int *fd)
{
	*fd = *path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	return *path && *fd < 0 ? reject_or_fail(rec, "%s: %m", path) : 0;
}

static int open_initrd(struct record *rec, const char *field, int kernel, int *fd)
{
	if (!record_keeps_units(rec) || kernel < 0)
		return open_file(rec, get_text(get(rec->json, field), "/initrd"), fd);
	*fd = system_initrd(rec, field);
	return *fd < 0 ? -1 : 0;
}

/* Calls @use with the kernel and the initrd of @field, each -1 if there is none. */
static int with_files(struct record *rec, const char *field,
		      int (*use)(struct record *rec, int kernel, int initrd))
{
	json_object *files = get(rec->json, field);
	int kernel, initrd = -1, ret;

	ret = open_file(rec, get_text(files, "/kernel"), &kernel) ?:
	      open_initrd(rec, field, kernel, &initrd) ?:
	      use(rec, kernel, initrd);
	if (initrd >= 0)
		close(initrd);
	if (kernel >= 0)
		close(kernel);
	return ret;
}

static int ask_kernel(struct record *rec, int kernel, int initrd, int dump)
{
	if ((record_keeps_units(rec) ? system_check : ksu_check)(rec, kernel, initrd, dump) >= 0)
		return 0;
	if (errno == ESRCH)
		return record_conclude(rec, OUTCOME_INVALID, "a process to keep has exited");
	if (errno == EBUSY)
		return record_conclude(rec, OUTCOME_BUSY, "another update is running");
	if (dump >= 0 && errno == EPERM)
		return record_conclude(rec, OUTCOME_INVALID, "a kernel in lockdown writes no dump");
	if (dump >= 0 && errno == EACCES)
		return record_conclude(rec, OUTCOME_INVALID, "%s would be open to other users",
				       get_text(rec->json, "/dump"));
	return fail(rec, "cannot %s the processes: %m", dump < 0 ? "check" : "dump");
}

/* An image holds secrets, so its file is new and private. It stays only if it is whole. */
static int ask_kernel_with_dump(struct record *rec, int kernel, int initrd)
{
	char *path __autofree = format("%s", get_text(rec->json, "/dump"));
	int dump = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	bool whole = false;
	int ret;

	if (dump < 0) {
		ret = record_conclude(rec, OUTCOME_INVALID, "cannot create %s: %m", path);
	} else {
		ret = ask_kernel(rec, kernel, initrd, dump);
		whole = !ret && lseek(dump, 0, SEEK_END) > 0;
		close(dump);
		if (!whole)
			unlink(path);
	}
	if (!whole)
		set(rec->json, "/dump", NULL);
	return ret;
}

static int check_with_kernel(struct record *rec, int kernel, int initrd)
{
	if (get(rec->json, "/dump"))
		return ask_kernel_with_dump(rec, kernel, initrd);
	return ask_kernel(rec, kernel, initrd, -1);
}

static void check_tools(struct record *rec)
{
	char *disabled __autofree = read_file("/proc/sys/kernel/kexec_load_disabled");
	char *output __autofree = NULL;

	if (disabled && atoi(disabled))
		record_blocker(rec, "system", "kernel.kexec_load_disabled is set");
	if (run(&output, "kexec", "--version"))
		record_blocker(rec, "system", "kexec cannot be run: install kexec-tools");
	if (!cgroup_is_unified())
		record_blocker(rec, "system", "/sys/fs/cgroup is not the unified hierarchy");
}

/* One that cannot unpack itself halts, before it could fall back. */
static void check_kernel_file(struct record *rec, const char *field)
{
	char *reason __autofree = NULL;
	const char *path = get_text(rec->json, field);

	if (!*path || !kernel_image_is_damaged(path))
		return;
	reason = format("the kernel %s is damaged: its checksum is wrong", path);
	record_blocker(rec, "target", reason);
}

static void check_room(struct record *rec)
{
	char *reason __autofree = NULL;

	if (!record_reserve_room(rec))
		return;
	reason = format("the record for the next boot cannot be kept in " STATE_DIR ": %m");
	record_blocker(rec, "system", reason);
}

static int check_disconnects(struct record *rec)
{
	json_object *disconnects = get(rec->json, "/disconnects"), *item;

	for_each_item(item, disconnects)
		if (!process_is_in_trees(get(rec->json, "/pids"), get_number(item, "/pid")))
			return reject_or_fail(rec, "--disconnect: pid %s is not kept; name the end that is",
					      get_text(item, "/pid"));
	return 0;
}

static int make_plan(struct record *rec)
{
	if (units_plan(rec))
		return -1;
	if (is_empty(rec->json, "/pids"))
		return reject_or_fail(rec, "nothing would be kept: no service or login runs, or all are to restart");
	return record_keeps_units(rec) ? check_disconnects(rec) : 0;
}

static int check(struct record *rec)
{
	size_t count;

	check_tools(rec);
	if (!record_keeps_units(rec) && !record_is_dry_run(rec))
		kept_list_processes(rec);
	else if (!record_keeps_units(rec) && make_plan(rec))
		return -1;
	if (with_files(rec, "/to", check_with_kernel))
		return -1;

	/* The kernel's own reason, such as a bad signature, says more. */
	if (is_empty(rec->json, "/blockers")) {
		check_kernel_file(rec, "/to/kernel");
		check_kernel_file(rec, "/fallback/kernel");
	}
	if (!record_keeps_units(rec)) {
		hazards_check(rec);
		settings_check(rec);
	}
	kept_blame(rec);
	locks_take(rec);
	watchdogs_check(rec);
	check_room(rec);
	count = json_object_array_length(get(rec->json, "/blockers"));
	if (count)
		return record_conclude(rec, OUTCOME_BLOCKED, "%zu blocker%s; nothing was changed",
				       count, count == 1 ? "" : "s");
	if (record_is_dry_run(rec))
		return record_conclude(rec, OUTCOME_READY, "ready: nothing stands in the way");
	return 0;
}

static int load_fallback(struct record *rec, int kernel, int initrd)
{
	if (!ksu_load_fallback(rec, kernel, initrd))
		return 0;
	if (errno == ENOEXEC)
		return fail(rec, "the fallback does not fit in the reserved region (ksu_region=)");
	if (errno == EPERM || errno == EKEYREJECTED || errno == ENOKEY || errno == ENODATA)
		return fail(rec, "the fallback lacks a trusted signature");
	return fail(rec, "cannot load the fallback: %m");
}

static int load_kernel(struct record *rec)
{
	char *output __autofree = NULL;
	const char *initrd = get_text(rec->json, "/to/initrd");

	if (run(&output, "kexec", "-s", "-l", get_text(rec->json, "/to/kernel"),
		"--command-line", get_text(rec->json, "/to/command_line"),
		*initrd ? "--initrd" : NULL, initrd))
		return fail(rec, "cannot load the kernel: %s", output);
	return with_files(rec, "/fallback", load_fallback);
}

void run_or_warn(struct record *rec, const char *program, const char *option, const char *option2)
{
	char *output __autofree = NULL;

	if (run(&output, program, option, option2))
		record_warn(rec, "%s: %s", program, output);
}

static void unload_kernel(struct record *rec)
{
	run_or_warn(rec, "kexec", "-s", "-u");
	ksu_unload_fallback(rec);
}

static int fail_if_blocked(struct record *rec)
{
	return is_empty(rec->json, "/blockers") ? 0 : fail(rec, "something has changed since the check");
}

static int plan(struct record *rec)
{
	if (record_keeps_units(rec))
		return adopt_prepare(rec);
	return make_plan(rec);
}

/* What is written now need not be written during the pause. */
static int flush(struct record *rec)
{
	sync();
	kept_list_processes(rec);
	if (journal_close(rec))
		return -1;
	kept_look_again(rec);
	volumes_check(rec);
	return fail_if_blocked(rec);
}

/*
 * Descendants inherit a mark. But a process that exits between being listed and
 * being marked may leave a child that has none, which the next round finds.
 */
static int mark(struct record *rec)
{
	int exited = ksu_mark(rec);

	for (int round = 0; exited >= 0 && record_keeps_units(rec) && round < MARK_ROUNDS; round++) {
		kept_list_processes(rec);
		exited = ksu_mark(rec);
		if (!exited)
			break;
	}
	return exited < 0 ? -1 : 0;
}

static int jump(struct record *rec)
{
	int error;

	if (mark(rec))
		return errno == ESRCH ? fail(rec, "a process to keep has exited") :
					fail(rec, "cannot mark the processes: %m");
	watchdogs_stop(rec);
	if (fail_if_blocked(rec))
		return -1;
	reboot(LINUX_REBOOT_CMD_KEXEC);
	error = errno;
	if (error == EBUSY && ksu_explain_refusal(rec) > 0)
		return fail(rec, "the kernel refused at the last moment");
	return fail(rec, "cannot start the new kernel: %s", strerror(error));
}

static void stay(struct record *rec)
{
	watchdogs_start(rec);
	ksu_unmark(rec);
}

static int load_directly(struct record *rec, int kernel, int initrd)
{
	const char *cmdline = get_text(rec->json, "/to/command_line");

	if (syscall(SYS_kexec_file_load, kernel, initrd, strlen(cmdline) + 1, cmdline, 0))
		return fail(rec, "cannot load the kernel: %m");
	return 0;
}

static int load_for_system(struct record *rec)
{
	return with_files(rec, "/to", load_directly) ?: with_files(rec, "/fallback", load_fallback);
}

static int sync_system(struct record *rec)
{
	sync();
	return fail_if_blocked(rec);
}

static int jump_with_system(struct record *rec)
{
	if (system_jump(rec))
		return -1;
	outcome_note_boot(rec);
	outcome_judge(rec);
	return 0;
}

static void stay_with_system(struct record *rec __attr(unused))
{
	system_unmark();
}

static const struct phase {
	const char *name;
	int (*go)(struct record *rec);
	void (*undo)(struct record *rec);
} phases[] = {
	{ "check",	check,			NULL },
	{ "move",	cgroup_move_out,	cgroup_move_back },
	{ "load",	load_kernel,		unload_kernel },
	{ "plan",	plan,			adopt_forget },
	{ "stop",	units_stop,		units_restart },
	{ "sync",	flush,			journal_reopen },
	{ "quiesce",	jump,			stay },
	{}
}, system_phases[] = {
	{ "check",	check,			NULL },
	{ "load",	load_for_system,	unload_kernel },
	{ "sync",	sync_system,		NULL },
	{ "quiesce",	jump_with_system,	stay_with_system },
	{}
};

static const struct phase *phases_of(struct record *rec)
{
	return record_keeps_units(rec) ? system_phases : phases;
}

static int run_phase(struct record *rec, const struct phase *phase)
{
	record_phase(rec, phase->name, monotonic_us());
	if (!phase[1].name ? record_save_for_next_boot(rec) : record_save(rec))
		return fail(rec, "cannot write %s: %m", rec->path);
	return phase->go(rec);
}

static void update(struct record *rec)
{
	for (const struct phase *phase = phases_of(rec); phase->name; phase++)
		if (run_phase(rec, phase))
			break;
}

/* Why the update ended, as the worker said or else as systemd says. */
static char *cause_of_failure(struct record *rec)
{
	const char *result = getenv("SERVICE_RESULT") ?: "";
	const char *status = getenv("EXIT_STATUS") ?: "unknown";
	const char *phase = record_last_phase(rec);

	if (get(rec->json, "/message"))
		return format("%s", get_text(rec->json, "/message"));
	if (!strcmp(result, "timeout")) {
		units_name_stragglers(rec);
		return format("time ran out in the %s phase", phase);
	}
	if (!strcmp(status, "TERM"))
		return format("called off in the %s phase", phase);
	return format("the worker died (status %s) in the %s phase", status, phase);
}

static void roll_back(struct record *rec)
{
	char *cause __autofree = cause_of_failure(rec);
	const struct phase *phase = phases_of(rec);

	record_phase(rec, "roll-back", monotonic_us());
	record_save(rec);
	while (phase->name)
		phase++;
	while (phase-- != phases_of(rec))
		if (phase->undo && record_has_phase(rec, phase->name))
			phase->undo(rec);
	record_conclude(rec, OUTCOME_FAILED, "%s; rolled back", cause);
}

int save_and_report(struct record *rec)
{
	if (record_outcome(rec) != OUTCOME_RUNNING)
		report_summary(get_number(rec->json, "/exit_code") ? stderr : stdout, rec);
	if (!record_save(rec))
		return 0;
	print_line(stderr, "cannot write %s: %m", rec->path);
	return -1;
}

static int attend(void (*work)(struct record *rec))
{
	static struct record rec;
	char path[PATH_MAX] = "";

	close(lock_records());
	if (readlink(JOB_RECORD, path, sizeof(path) - 1) < 0 || record_load(&rec, path) ||
	    record_outcome(&rec) != OUTCOME_RUNNING)
		return EXIT_SUCCESS;
	work(&rec);
	if (!get(rec.json, "/kept"))
		record_end_phase(&rec, monotonic_us());
	return save_and_report(&rec) ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The steps that follow the restore. */
static struct record *last_update(void)
{
	static struct record rec;

	if (record_load_last(&rec))
		err(EXIT_FAILURE, "cannot read %s", rec.path);
	return &rec;
}

int main(int argc, char **argv)
{
	const char *verb = argc == 2 ? argv[1] : "";

	if (argc > 1 && !strcmp(basename(argv[0]), GENERATOR))
		return adopt_generate(last_update(), argv[1]);
	if (argc == 3 && !strcmp(argv[1], "terminal"))
		return !!terminal_release(argv[2]);
	if (!strcmp(verb, "update"))
		return attend(update);
	if (!strcmp(verb, "roll-back"))
		return attend(roll_back);
	if (!strcmp(verb, "restore"))
		return restore_at_boot();
	if (!strcmp(verb, "ties"))
		return !!ties_resume(last_update());
	if (!strcmp(verb, "adopt"))
		return !!adopt_finish(last_update());
	if (!strcmp(verb, "automatic"))
		return automatic_update();
	if (!strcmp(verb, "is-automatic"))
		return automatic_is_on();
	fputs("ksu-worker is for systemd to run: see ksu-update --help\n", stderr);
	return 2;
}
