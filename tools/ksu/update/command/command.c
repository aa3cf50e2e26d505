// SPDX-License-Identifier: GPL-2.0
/*
 * ksu-update, the command.
 *
 * It may be among the processes that it asks to keep. So while the worker
 * runs, it has no child and no open file of its own.
 */
#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "common/policy.h"

static const char help[] =
	"Usage: ksu-update [OPTION]... VMLINUZ\n"
	"       ksu-update --status [--wait] [--json]\n"
	"\n"
	"Replace the running kernel with VMLINUZ, and keep services and logins running.\n"
	"\n"
	"  --unit NAME    keep only this unit; may be a pattern, and be repeated\n"
	"  --restart NAME restart this unit; may be a pattern, and be repeated\n"
	"  --yes          do not ask whether to go ahead with the plan\n"
	"  --pid PID      keep only this process and its descendants, without their\n"
	"                 unit; may be repeated\n"
	"  --disconnect PID[:FD]\n"
	"                 let this kept socket or pipe, or all sockets of PID and its\n"
	"                 descendants, lose a peer that is not kept; may be repeated\n"
	"  --initrd FILE  use this initrd, not the matching one; /dev/null for none\n"
	"  --append TEXT  add to the running kernel's command line\n"
	"  --fallback FILE\n"
	"                 the running kernel's file, to go back to; /dev/null for none\n"
	"  --deadline N   go back unless the processes run after N seconds (180)\n"
	"  --dry-run      list what stands in the way, and change nothing\n"
	"  --dump FILE    with --dry-run, write the image to a new FILE for ksu-image\n"
	"  --status       tell what the last update did\n"
	"  --wait         with --status, first wait for a running update to end\n"
	"  --json         print the result as JSON\n"
	"\n"
	"Exit codes: 0 done, 1 failed and went back, 2 bad usage or input,\n"
	"3 blocked with nothing changed, 4 another update is running,\n"
	"5 updated but something was lost.\n";

struct options {
	const char **pids;
	int nr_pids;
	const char **disconnects;
	int nr_disconnects;
	json_object *units;
	json_object *restarts;
	const char *kernel;
	const char *initrd;
	char *append;
	const char *dump;
	const char *fallback;
	const char *deadline;
	int yes;
	int dry_run;
	int status;
	int wait;
	int json;
	int help;
};

#define usage_error(rec, fmt, ...) \
	record_conclude(rec, OUTCOME_INVALID, fmt " (see ksu-update --help)", ##__VA_ARGS__)

static int take_once(struct record *rec, const char *option, const char **value)
{
	if (*value && strcmp(*value, optarg))
		return usage_error(rec, "%s takes one value, and was given both '%s' and '%s'", option,
				   *value, optarg);
	*value = optarg;
	return 0;
}

/* Reads on after a fault, since a later --json says how to report it. */
static int parse_options(struct record *rec, struct options *opts, int argc, char **argv)
{
	const struct option known[] = {
		{ "pid",	required_argument,	NULL,		'p' },
		{ "unit",	required_argument,	NULL,		'u' },
		{ "restart",	required_argument,	NULL,		'r' },
		{ "yes",	no_argument,		NULL,		'y' },
		{ "disconnect",	required_argument,	NULL,		'c' },
		{ "initrd",	required_argument,	NULL,		'i' },
		{ "append",	required_argument,	NULL,		'a' },
		{ "fallback",	required_argument,	NULL,		'f' },
		{ "deadline",	required_argument,	NULL,		't' },
		{ "dry-run",	no_argument,		&opts->dry_run,	1 },
		{ "dump",	required_argument,	NULL,		'd' },
		{ "status",	no_argument,		&opts->status,	1 },
		{ "wait",	no_argument,		&opts->wait,	1 },
		{ "json",	no_argument,		&opts->json,	1 },
		{ "help",	no_argument,		NULL,		'h' },
		{}
	};
	int c, ret = 0;

	opts->pids = must(calloc(argc, sizeof(*opts->pids)));
	opts->disconnects = must(calloc(argc, sizeof(*opts->disconnects)));
	opts->units = must(json_object_new_array());
	opts->restarts = must(json_object_new_array());
	while ((c = getopt_long(argc, argv, ":hy", known, NULL)) != -1) {
		if (c == 'p')
			opts->pids[opts->nr_pids++] = optarg;
		else if (c == 'u')
			set_text(opts->units, "/-", optarg);
		else if (c == 'r')
			set_text(opts->restarts, "/-", optarg);
		else if (c == 'y')
			opts->yes = true;
		else if (c == 'c')
			opts->disconnects[opts->nr_disconnects++] = optarg;
		else if (c == 'i')
			ret = ret ?: take_once(rec, "--initrd", &opts->initrd);
		else if (c == 'a')
			append(&opts->append, "%s%s", opts->append ? " " : "", optarg);
		else if (c == 'd')
			ret = ret ?: take_once(rec, "--dump", &opts->dump);
		else if (c == 'f')
			ret = ret ?: take_once(rec, "--fallback", &opts->fallback);
		else if (c == 't')
			ret = ret ?: take_once(rec, "--deadline", &opts->deadline);
		else if (c == 'h')
			opts->help = true;
		else if (c == ':')
			ret = ret ?: usage_error(rec, "%s needs a value", argv[optind - 1]);
		else if (c && optopt > ' ')
			ret = ret ?: usage_error(rec, "unknown option -%c", optopt);
		else if (c)
			ret = ret ?: usage_error(rec, "unknown option %s", argv[optind - 1]);
	}
	opts->kernel = argv[optind];
	if (optind + 1 < argc)
		ret = ret ?: usage_error(rec, "unexpected argument '%s'", argv[optind + 1]);
	return ret;
}

static bool names_units(const struct options *opts)
{
	return !is_empty(opts->units, "") || !is_empty(opts->restarts, "");
}

static int ask_for_kernel(struct record *rec)
{
	char *pending __autofree = pending_kernel();

	if (pending)
		return usage_error(rec, "name the kernel to update to, such as %s", pending);
	return usage_error(rec, "name the kernel to update to");
}

static int check_usage(struct record *rec, const struct options *opts)
{
	if (opts->dump && !opts->dry_run)
		return usage_error(rec, "--dump goes with --dry-run only");
	if (opts->status) {
		if (opts->kernel || opts->nr_pids || opts->nr_disconnects || opts->initrd ||
		    opts->append || opts->fallback || opts->deadline || opts->dry_run ||
		    opts->yes || names_units(opts))
			return usage_error(rec, "--status goes with --wait and --json only");
	} else if (opts->wait) {
		return usage_error(rec, "--wait goes with --status only");
	} else if (!opts->kernel) {
		return ask_for_kernel(rec);
	} else if (opts->nr_pids && is_empty(opts->units, "") && names_units(opts)) {
		return usage_error(rec, "--restart does not go with --pid, which keeps no unit");
	}
	return geteuid() ? record_conclude(rec, OUTCOME_INVALID, "must be run as root") : 0;
}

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
	char *output __autofree = NULL;

	if (check_idle(rec))
		return -1;
	if (record_begin(rec) || replace_link(JOB_RECORD, rec->path))
		return record_conclude(rec, OUTCOME_FAILED, "cannot write %s: %m", rec->path);
	if (!run(&output, "systemctl", "start", WORKER_UNIT))
		return 0;
	record_conclude(rec, OUTCOME_FAILED, "cannot start the worker: %s", output);
	record_save(rec);
	return -1;
}

/* The worker waits for the lock, and so for this process to hold nothing. */
static int start_worker(struct record *rec)
{
	int lock = lock_records();
	int ret = start_worker_locked(rec);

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
	char *output __autofree = NULL;

	if (run(&output, "systemctl", "stop", "--no-block", WORKER_UNIT))
		print_line(stderr, "ksu-update: cannot call the update off: %s", output);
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

static bool admin_agrees(struct record *rec)
{
	char *answer __autofree = NULL;
	sigset_t all;
	size_t size;

	/* Nothing runs that an interrupt would have to call off. */
	sigfillset(&all);
	sigprocmask(SIG_UNBLOCK, &all, NULL);
	fprintf(stderr, "Update to %s? [y/N] ", get_text(rec->json, "/to/release"));
	return getline(&answer, &size, stdin) > 0 && rpmatch(answer + strspn(answer, " \t")) > 0;
}

/* Shows the plan of a dry run. If that is not ready, its outcome is the update's. */
static int preview(struct record *rec, bool ask)
{
	static struct record trial;
	bool ready;

	must(json_object_deep_copy(rec->json, &trial.json, NULL) ? NULL : &trial);
	set(trial.json, "/dry_run", must(json_object_new_boolean(true)));
	have_worker_do(&trial);
	ready = record_outcome(&trial) == OUTCOME_READY;
	if (ready || record_outcome(&trial) == OUTCOME_BLOCKED)
		report_plan(stderr, &trial);
	if (!ready) {
		record_take_over(rec, &trial);
		return -1;
	}
	report_trouble(stderr, &trial);
	if (ask && !admin_agrees(rec))
		return record_conclude(rec, OUTCOME_FAILED, "called off; nothing was changed");
	return 0;
}

static void run_update(struct record *rec, const struct options *opts)
{
	bool ask = !opts->yes && isatty(STDIN_FILENO) && isatty(STDERR_FILENO);

	if (check_idle(rec) || make_request(rec, opts) || check_machine(rec) ||
	    request_fallback(rec, opts->fallback, opts->deadline))
		return;
	if (record_keeps_units(rec) && !opts->dry_run && (ask || !opts->json) && preview(rec, ask))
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

	/* An ignored SIGCHLD, which is inherited, would hide how systemctl ends. */
	signal(SIGCHLD, SIG_DFL);
	record_init(&rec);
	ret = parse_options(&rec, &opts, argc, argv);
	if (opts.help) {
		fputs(help, stdout);
		return EXIT_SUCCESS;
	}
	set(rec.json, "/dry_run", must(json_object_new_boolean(opts.dry_run)));
	if (!ret && !check_usage(&rec, &opts))
		obey(&rec, &opts);
	report(&rec, &opts);
	return get_number(rec.json, "/exit_code");
}
