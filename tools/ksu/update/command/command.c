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
#include "common/attend.h"
#include "common/config.h"
#include "common/outcome.h"
#include "common/process.h"
#include "common/report.h"
#include "common/request.h"
#include "common/store.h"
#include "common/syscalls.h"
#include "common/systemd.h"
#include "common/text.h"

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
	if (record_is_system(rec) && ksu_is_too_old())
		return record_conclude(rec, OUTCOME_INVALID,
				       "the running kernel is too old to carry the whole system. Make this one update with version 0.1 of ksu, or name the processes to keep with --pid");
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
	json_object *selection = add_item(rec->json, "/selection");

	set(selection, "/pids", json_object_get(get(rec->json, "/pids")));
	set(selection, "/units", json_object_get(opts->units));
	set(selection, "/restart", json_object_get(opts->restarts));
	return config_read(rec);
}

static int make_request(struct record *rec, const struct options *opts)
{
	char *unit __autofree = process_unit(getpid());

	record_running_kernel(rec, "/from");
	set_text(rec->json, "/caller_unit", unit);
	if (opts->dump && request_dump(rec, opts->dump))
		return -1;
	for (int i = 0; i < opts->nr_pids; i++)
		if (request_pid(rec, opts->pids[i]))
			return -1;
	if ((!opts->nr_pids || names_units(opts)) && select_by_unit(rec, opts))
		return -1;
	for (int i = 0; i < opts->nr_disconnects; i++)
		if (request_disconnect(rec, opts->disconnects[i]))
			return -1;
	return request_target(rec, opts->kernel, opts->initrd, opts->append ?: "");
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

	record_free(rec);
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
	} while (record_outcome(rec) == OUTCOME_RUNNING);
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
	char *path __autofree = NULL;
	sigset_t cancel;

	sigemptyset(&cancel);
	catch_interrupt(&cancel);
	if (!start_worker(rec)) {
		path = format("%s", rec->path);
		await_record(rec, path, &cancel);
	}
	if (record_is_dry_run(rec) && rec->path)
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
	fprintf(stderr, "Update to %s? [y/N] ", get_text(rec->json, "/to/release"));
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
	static struct record trial;

	must(json_object_deep_copy(rec->json, &trial.json, NULL) ? NULL : &trial);
	set_bool(trial.json, "/dry_run", true);
	have_worker_do(&trial);
	if (record_outcome(&trial) == OUTCOME_READY || record_outcome(&trial) == OUTCOME_BLOCKED)
		report_plan(stderr, &trial);
	if (record_outcome(&trial) == OUTCOME_READY) {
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
	if (record_is_system(rec) && !opts->dry_run && (ask || !opts->json) && preview(rec, ask))
		return;
	if (!opts->dry_run && !opts->json && isatty(STDERR_FILENO))
		print_line(stderr, "Updating to %s. If this is cut off, see ksu-update --status.",
			   get_text(rec->json, "/to/release"));
	have_worker_do(rec);
}

static void report(struct record *rec, const struct options *opts)
{
	enum outcome outcome = record_outcome(rec);
	bool turned_away = outcome == OUTCOME_INVALID || outcome == OUTCOME_BUSY;

	if (opts->json)
		print_json(stdout, rec->json);
	else if ((opts->status || opts->dry_run) && !turned_away)
		report_details(stdout, rec);
	else
		report_summary(outcome == OUTCOME_UPDATED ? stdout : stderr, rec);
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
	static struct record rec;
	int ret;

	record_init(&rec);
	ret = parse_options(&rec, &opts, argc, argv);
	if (opts.help) {
		fputs(help_text, stdout);
		return EXIT_SUCCESS;
	}
	set_bool(rec.json, "/dry_run", opts.dry_run);
	if (!ret && !check_usage(&rec, &opts))
		obey(&rec, &opts);
	report(&rec, &opts);
	return get_number(rec.json, "/exit_code");
}
