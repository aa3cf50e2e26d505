// SPDX-License-Identifier: GPL-2.0
/*
 * ksu-update, the command.
 *
 * It may be among the processes that it asks to keep. So while the worker
 * runs, it has no child and no open file of its own.
 */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "command/options.h"
#include "input/config.h"
#include "input/installed.h"
#include "input/request.h"
#include "lib/process.h"
#include "lib/syscalls.h"
#include "lib/systemd.h"
#include "lib/text.h"
#include "record/attend.h"
#include "record/file.h"
#include "record/json.h"
#include "record/outcome.h"
#include "record/report.h"
#include "record/running.h"
#include "record/store.h"

static int check_machine(struct record *rec)
{
	struct ksu_state_info info;
	int waiting = ksu_state(&info);

	if (waiting < 0 && errno == EPERM)
		return record_conclude(rec, OUTCOME_INVALID,
				       "needs CAP_SYS_BOOT and CAP_SYS_ADMIN, outside any container");
	if (waiting < 0)
		return record_conclude(rec, OUTCOME_INVALID, "the running kernel has no KSU");
	if (waiting)
		return record_conclude(rec, OUTCOME_BUSY,
				       "the last update's processes still wait for ksu-restore.service");
	if (access("/run/systemd/system", F_OK))
		return record_conclude(rec, OUTCOME_INVALID, "needs a machine that systemd runs");
	return 0;
}

static int check_idle(struct record *rec)
{
	if (update_is_running())
		return record_conclude(rec, OUTCOME_BUSY, "another update is running");
	return 0;
}

static int select_by_unit(struct record *rec, const struct options *opts)
{
	rec->whole_system = true;
	for_each(pid, &rec->pids)
		list_append(&rec->selection.pids, *pid);
	for_each(name, &opts->units)
		list_append(&rec->selection.units, intern(*name));
	for_each(name, &opts->restarts)
		list_append(&rec->selection.restart, intern(*name));
	return config_read(rec);
}

static int choose_target(struct record *rec, const struct options *opts)
{
	char *newest __autofree = opts->kernel ? NULL : newest_kernel();

	if (!opts->kernel && !newest)
		return record_conclude(rec, OUTCOME_NONE,
				       "nothing to do: no kernel in /boot is newer than %s, which runs",
				       rec->from.release);
	if (newest && !opts->json && !opts->dry_run)
		print_line(stderr, "The newest kernel is %s.", newest);
	return request_target(rec, opts->kernel ?: newest, opts->initrd, opts->append ?: "");
}

static int make_request(struct record *rec, const struct options *opts)
{
	char *unit __autofree = process_unit(getpid());

	rec->from = running_kernel();
	rec->caller_unit = intern(unit);
	if (opts->dump && request_dump(rec, opts->dump))
		return -1;
	for_each(pid, &opts->pids)
		if (request_pid(rec, *pid))
			return -1;
	if ((!opts->pids.count || names_units(opts)) && select_by_unit(rec, opts))
		return -1;
	for_each(disconnect, &opts->disconnects)
		if (request_disconnect(rec, *disconnect))
			return -1;
	return choose_target(rec, opts);
}

static int start_worker_locked(struct record *rec)
{
	if (check_idle(rec))
		return -1;
	if (record_begin(rec) || replace_link(JOB_RECORD, rec->path))
		return record_conclude(rec, OUTCOME_FAILED, "cannot write %s: %m", rec->path);
	if (!systemd_start_and_wait(WORKER_UNIT))
		return 0;
	record_conclude(rec, OUTCOME_FAILED, "cannot start the worker: %s", systemd_error());
	record_save(rec);
	return -1;
}

/* The worker waits for the lock, and so for this process to hold nothing. */
static int start_worker(struct record *rec)
{
	int lock = lock_records();
	int ret = start_worker_locked(rec);

	systemd_disconnect();
	close(lock);
	return ret;
}

/* A @path of NULL stands for the last update, here and below. */
static void read_record(struct record *rec, const char *path)
{
	int lock = lock_records();
	/* Asked first, since a worker may write its last word at any moment. */
	bool attended = update_is_running();

	if (!(path ? record_load(rec, path) : record_load_last(rec))) {
		if (!attended) {
			outcome_settle(rec);
			store_catch_up(rec->path);
		}
	} else if (errno == ENOENT) {
		record_conclude(rec, OUTCOME_NONE, "no update has been made");
	} else {
		record_conclude(rec, OUTCOME_INVALID, "cannot read %s: %m", rec->path);
	}
	close(lock);
}

static void call_off(void)
{
	if (systemd_stop(WORKER_UNIT))
		print_line(stderr, "ksu-update: cannot call the update off: %s", systemd_error());
	systemd_disconnect();
}

/* One of the blocked signals in @cancel calls the update off. */
static void await_record(struct record *rec, const char *path, const sigset_t *cancel)
{
	const struct timespec tick = { .tv_nsec = POLL_US * 1000 };

	do {
		do {
			if (sigtimedwait(cancel, NULL, &tick) > 0)
				call_off();
		} while (update_is_running());
		read_record(rec, path);
	} while (rec->outcome == OUTCOME_RUNNING);
}

/* A shell has its background jobs ignore SIGINT, and that is to be respected. */
static void catch_interrupt(sigset_t *cancel)
{
	struct sigaction action;

	sigaction(SIGINT, NULL, &action);
	if (action.sa_handler != SIG_IGN)
		sigaddset(cancel, SIGINT);
	sigprocmask(SIG_BLOCK, cancel, NULL);
}

static void have_worker_do(struct record *rec)
{
	sigset_t cancel;

	sigemptyset(&cancel);
	catch_interrupt(&cancel);
	if (!start_worker(rec))
		await_record(rec, rec->path, &cancel);
	if (rec->dry_run && rec->path)
		unlink(rec->path);
}

static volatile sig_atomic_t interrupted;

static void note_interrupt(int number __attr(unused))
{
	interrupted = true;
}

/* An interrupt counts as a no. It is blocked, unless it is ignored: see catch_interrupt(). */
static bool admin_agrees(struct record *rec)
{
	char *answer __autofree = NULL;
	struct sigaction action;
	sigset_t none, blocked;
	bool agrees;
	size_t size;

	sigaction(SIGINT, NULL, &action);
	if (action.sa_handler != SIG_IGN)
		sigaction(SIGINT, &(struct sigaction){ .sa_handler = note_interrupt }, NULL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, &blocked);
	fprintf(stderr, "Update to %s? [y/N] ", rec->to.release);
	agrees = !interrupted && getline(&answer, &size, stdin) > 0 &&
		 rpmatch(answer + strspn(answer, " \t")) > 0;
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	if (interrupted)
		fputc('\n', stderr);
	return agrees && !interrupted;
}

/* Shows the plan of a dry run. If no update is to follow, its outcome is the update's. */
static int preview(struct record *rec, bool ask)
{
	struct record trial __autorecord = RECORD_INIT;

	record_copy(&trial, rec);
	trial.dry_run = true;
	have_worker_do(&trial);
	if (trial.outcome == OUTCOME_READY || trial.outcome == OUTCOME_BLOCKED)
		report_plan(stderr, &trial);
	if (trial.outcome == OUTCOME_READY) {
		report_trouble(stderr, &trial);
		if (!ask || admin_agrees(rec))
			return 0;
		record_conclude(&trial, OUTCOME_FAILED, "called off; nothing was changed");
	}
	record_take_over(rec, &trial);
	return -1;
}

static void run_update(struct record *rec, const struct options *opts)
{
	bool ask = !opts->yes && isatty(STDIN_FILENO) && isatty(STDERR_FILENO);

	if (check_idle(rec) || make_request(rec, opts) || check_machine(rec) ||
	    request_fallback(rec, opts->fallback, opts->deadline))
		return;
	if (rec->whole_system && !opts->dry_run && (ask || !opts->json) && preview(rec, ask))
		return;
	if (!opts->dry_run && !opts->json && isatty(STDERR_FILENO))
		print_line(stderr, "Updating to %s. If this is cut off, see ksu-update --status.",
			   rec->to.release);
	have_worker_do(rec);
}

static void report(struct record *rec, const struct options *opts)
{
	enum outcome outcome = rec->outcome;
	bool turned_away = outcome == OUTCOME_INVALID || outcome == OUTCOME_BUSY;

	if (opts->json)
		record_print_json(stdout, rec);
	else if ((opts->status || opts->dry_run) && !turned_away)
		report_details(stdout, rec);
	else
		report_summary(record_exit_code(rec) ? stderr : stdout, rec);
}

static void obey(struct record *rec, const struct options *opts)
{
	sigset_t cancel;

	sigemptyset(&cancel);
	if (!opts->status)
		run_update(rec, opts);
	else if (opts->wait)
		await_record(rec, NULL, &cancel);
	else
		read_record(rec, NULL);
}

int main(int argc, char **argv)
{
	static struct options opts;
	struct record rec __autorecord = RECORD_INIT;
	int ret;

	ret = parse_options(&rec, &opts, argc, argv);
	if (opts.help) {
		fputs(help_text, stdout);
		return EXIT_SUCCESS;
	}
	rec.dry_run = opts.dry_run;
	if (!ret && !check_usage(&rec, &opts))
		obey(&rec, &opts);
	report(&rec, &opts);
	return record_exit_code(&rec);
}
