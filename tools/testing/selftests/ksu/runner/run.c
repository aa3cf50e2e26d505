// SPDX-License-Identifier: GPL-2.0
/*
 * The runner. It is started once in every boot and is never kept, so all that
 * it knows about the cases is in their directories.
 */
#include <glob.h>
#include <sys/stat.h>

#include "kselftest.h"
#include "lib/internal.h"

#define STATE_DIR	"/var/tmp/ksu-selftests"
#define CASE_LIST	STATE_DIR "/cases"
#define CASE_PID	"pid"

#define MAX_STARTING	6
#define MAX_UPDATES	12
#define POLL_MS		50
/* How long it may take until one more case is ready or done. */
#define STALL_SECONDS	(KSU_WAIT_SECONDS + 30)

struct test_case {
	enum ksu_case_kind kind;
	char *program;
	char *name;
	char *title;
	char *dir;
	pid_t pid;	/* of its supervisor, or 0 once that is gone */
	bool busy;	/* started, and neither ready nor done */
};

static struct test_case *cases;
static size_t nr_cases;
static int boot;

#define for_each_case(test) \
	for (struct test_case *test = cases; test < cases + nr_cases; test++)

static bool case_carries(const struct test_case *test)
{
	return test->kind == KSU_CASE_CARRY || test->kind == KSU_CASE_BUSY;
}

static char *case_path(const struct test_case *test, const char *name)
{
	return ksu_format("%s/%s", test->dir, name);
}

static int case_open_log(const struct test_case *test)
{
	return ASSERT_OK(open(case_path(test, CASE_LOG), O_WRONLY | O_CREAT | O_APPEND, 0666));
}

static void case_log(const struct test_case *test, const char *line)
{
	int fd = case_open_log(test);

	dprintf(fd, "%s\n", line);
	close(fd);
}

static void case_fail(const struct test_case *test, const char *why)
{
	case_log(test, why);
	ksu_flag_set(test->dir, CASE_FAILED);
}

static void list_program(FILE *list, const char *program)
{
	char *output = STATE_DIR "/output";

	ksu_join(CHILD(ASSERT_NE(freopen(output, "w", stdout), NULL);
		       ASSERT_OK(execl(program, program, "--list", NULL))));
	for (char *line = strtok(ksu_read_file("%s", output), "\n"); line; line = strtok(NULL, "\n"))
		fprintf(list, "%s %s\n", program, line);
	fflush(list);
}

static void list_cases(void)
{
	glob_t programs;
	FILE *list;

	ASSERT_OK(mkdir(STATE_DIR, 0755));
	list = fopen(CASE_LIST, "w");
	ASSERT_NE(list, NULL);
	ASSERT_EQ(glob("*/*_test", 0, NULL, &programs), 0);
	for (size_t i = 0; i < programs.gl_pathc; i++)
		list_program(list, programs.gl_pathv[i]);
	globfree(&programs);
	ASSERT_EQ(fclose(list), 0);
}

static void add_case(const char *line)
{
	struct test_case test = {};
	char *pid;

	ASSERT_EQ(sscanf(line, "%ms %u %ms", &test.program, &test.kind, &test.name), 3);
	test.title = ksu_format("%.*s.%s", (int)(strlen(test.program) - strlen("_test")),
				test.program, test.name);
	test.dir = ksu_format(STATE_DIR "/%zu", nr_cases + 1);
	pid = ksu_try_read(case_path(&test, CASE_PID));
	test.pid = pid ? atoi(pid) : 0;
	test.busy = test.pid;

	cases = reallocarray(cases, nr_cases + 1, sizeof(*cases));
	ASSERT_NE(cases, NULL);
	cases[nr_cases++] = test;
}

static void load_cases(void)
{
	for (char *line = strtok(ksu_read_file(CASE_LIST), "\n"); line; line = strtok(NULL, "\n"))
		add_case(line);
}

/* Leaves the case nothing of the runner's: no descriptor, session or signal state. */
static void case_exec(const struct test_case *test)
{
	sigset_t none;

	ASSERT_OK(setsid());
	ASSERT_OK(dup2(ASSERT_OK(open("/dev/null", O_RDONLY)), STDIN_FILENO));
	ASSERT_OK(dup2(case_open_log(test), STDOUT_FILENO));
	ASSERT_OK(dup2(STDOUT_FILENO, STDERR_FILENO));
	ASSERT_OK(fchmod(STDOUT_FILENO, 0666));
	closefrom(STDERR_FILENO + 1);
	signal(SIGPIPE, SIG_DFL);
	sigemptyset(&none);
	ASSERT_OK(sigprocmask(SIG_SETMASK, &none, NULL));
	ASSERT_OK(execl(test->program, test->program, "--run", test->name, test->dir, NULL));
}

static void case_start(struct test_case *test)
{
	ASSERT_OK(mkdir(test->dir, 0777));
	test->pid = CHILD(case_exec(test));
	test->busy = true;
	ksu_write_file(case_path(test, CASE_PID), "%d", test->pid);
}

static void print_log(const struct test_case *test)
{
	char *log = ksu_try_read(case_path(test, CASE_LOG));

	for (char *line = log ? strtok(log, "\n") : NULL; line; line = strtok(NULL, "\n"))
		ksft_print_msg("  %s\n", line);
	free(log);
}

static bool case_was_cut_short(const struct test_case *test)
{
	return ksu_flag_test(test->dir, CASE_FAILED) || ksu_flag_test(test->dir, CASE_SKIPPED) ||
	       ksu_flag_test(test->dir, CASE_SPARED);
}

/* A failure is shown at once too, since the next kernel may never get to the report. */
static void case_finish(struct test_case *test)
{
	unlink(case_path(test, CASE_PID));
	test->pid = 0;
	test->busy = false;
	if (!ksu_flag_test(test->dir, CASE_DONE))
		case_fail(test, "the case has vanished");
	else if (case_carries(test) && boot == 1 && !case_was_cut_short(test))
		case_fail(test, "the case has ended without an update");
	if (ksu_flag_test(test->dir, CASE_FAILED)) {
		ksft_print_msg("%s has failed in boot %d:\n", test->title, boot);
		print_log(test);
	}
}

/* A case may end before this boot's runner starts, and its pid go to a stranger. */
static bool case_is_gone(const struct test_case *test)
{
	char link[32], cwd[sizeof(STATE_DIR) + 32] = "";
	size_t length = strlen(test->dir);

	if (boot == 1)
		return waitpid(test->pid, NULL, WNOHANG);
	snprintf(link, sizeof(link), "/proc/%d/cwd", test->pid);
	return readlink(link, cwd, sizeof(cwd) - 1) < 0 || strncmp(cwd, test->dir, length) ||
	       strcmp(cwd + length, "/" CASE_WORK);
}

/* The supervisor ends the rest of the tree once the case itself is dead. */
static void case_abort(struct test_case *test, const char *why)
{
	struct ksu_wait wait = {};

	if (why)
		case_fail(test, why);
	while (!case_is_gone(test) && ksu_wait_more(&wait))
		ksu_kill_children(test->pid);
	case_finish(test);
}

/* Returns true if the case is no longer busy. */
static bool case_poll(struct test_case *test)
{
	if (case_is_gone(test))
		case_finish(test);
	else if (ksu_flag_test(test->dir, CASE_FAILED))
		case_abort(test, NULL);
	else if (!ksu_flag_test(test->dir, CASE_READY))
		return false;
	else if (!case_carries(test))
		case_abort(test, "only a TEST_CARRY() may call ksu_update()");
	test->busy = false;
	return true;
}

static void log_threads(const struct test_case *test, pid_t pid)
{
	pid_t children[32];
	glob_t threads;

	if (glob(ksu_format("/proc/%d/task/*", pid), 0, NULL, &threads))
		return;
	for (size_t i = 0; i < threads.gl_pathc && i < ARRAY_SIZE(children); i++) {
		const char *dir = threads.gl_pathv[i];
		pid_t tid = atoi(basename(dir));

		case_log(test, ksu_format("pid %d, tid %d: state %c, system call %ld, in %s", pid,
					  tid, ksu_task_state(tid) ?: '?', ksu_blocked_in(tid),
					  ksu_try_read(ksu_format("%s/wchan", dir)) ?: "?"));
	}
	globfree(&threads);
	for (size_t i = ksu_children(pid, children, ARRAY_SIZE(children)); i--;)
		log_threads(test, children[i]);
}

static void abort_busy_cases(void)
{
	for_each_case(test) {
		if (!test->busy)
			continue;
		log_threads(test, test->pid);
		case_abort(test, "the case hangs");
	}
}

/* Waits until no more than @limit cases are busy. */
static void settle(size_t limit)
{
	int64_t progress = ksu_now(CLOCK_MONOTONIC);

	for (;;) {
		int64_t now = ksu_now(CLOCK_MONOTONIC);
		size_t busy = 0;

		for_each_case(test) {
			if (test->busy && case_poll(test))
				progress = now;
			busy += test->busy;
		}
		if (busy <= limit)
			return;
		if (now - progress > STALL_SECONDS * NSEC_PER_SEC)
			abort_busy_cases();
		ksu_sleep_ms(POLL_MS + busy);
	}
}

static void start_cases(enum ksu_case_kind kind, size_t at_once)
{
	for_each_case(test) {
		if (test->kind != kind)
			continue;
		settle(at_once - 1);
		case_start(test);
	}
	settle(0);
}

/* Returns the number of cases that wait for an update, and points @attr at them. */
static size_t waiting_cases(struct ksu_save_attr *attr)
{
	pid_t *pids = calloc(nr_cases, sizeof(*pids));

	ASSERT_NE(pids, NULL);
	*attr = (struct ksu_save_attr){ .pids = (uintptr_t)pids };
	for_each_case(test)
		if (test->pid && case_poll(test) && test->pid)
			pids[attr->nr_pids++] = test->pid;
	return attr->nr_pids;
}

static void abort_waiting_cases(const char *why)
{
	for_each_case(test)
		if (test->pid)
			case_abort(test, why);
}

/* Logs the blockers, and returns how many it has stored. */
static long case_check(struct test_case *test, struct ksu_blocker *blockers)
{
	long count = ksu_check_against(getenv("KSU_NEXT"), NULL, &test->pid, 1, blockers,
				       MAX_BLOCKERS);

	if (count < 0)
		case_log(test, ksu_format("the check has failed: %m"));
	for (long i = 0; i < count && i < MAX_BLOCKERS; i++)
		case_log(test, ksu_format("blocker: %s", ksu_describe_blocker(&blockers[i])));
	return count < MAX_BLOCKERS ? count : MAX_BLOCKERS;
}

/* A feature that the case requires and the next kernel lacks, if @reason names it or is NULL. */
static char *case_lacks(const struct test_case *test, const char *reason)
{
	char *needs = ksu_try_read(case_path(test, CASE_NEEDS));

	for (char *name = needs ? strtok(needs, "\n") : NULL; name; name = strtok(NULL, "\n"))
		if ((!reason || strstr(reason, ksu_format("\"%s\"", name))) &&
		    !ksu_kernel_has(getenv("KSU_NEXT"), name))
			return name;
	return NULL;
}

static bool case_is_refused_by_name(struct test_case *test)
{
	struct ksu_blocker blockers[MAX_BLOCKERS];
	long count = case_check(test, blockers);

	for (long i = 0; i < count; i++)
		if (!blockers[i].pid || !case_lacks(test, blockers[i].reason))
			return false;
	if (count > 0)
		ksft_print_msg("%s is refused, as it must be: %s\n", test->title,
			       ksu_describe_blocker(&blockers[0]));
	return count > 0;
}

static void case_expect_refusal(struct test_case *test)
{
	struct ksu_wait wait = {};

	if (!case_is_refused_by_name(test)) {
		case_abort(test, ksu_format("the case must be refused for %s, and for nothing else",
					    case_lacks(test, NULL)));
		return;
	}
	ksu_flag_set(test->dir, CASE_REFUSED);
	while (!ksu_flag_test(test->dir, CASE_SPARED)) {
		if (!ksu_wait_more(&wait)) {
			case_fail(test, "the case has not run on after the refusal");
			break;
		}
	}
	case_abort(test, NULL);
}

/* Each check loads the next kernel, so look for the culprits by halves. */
static void drop_culprits(const pid_t *pids, size_t nr)
{
	struct ksu_blocker blockers[MAX_BLOCKERS];

	if (nr == 1) {
		for_each_case(test)
			if (test->pid == *pids && case_check(test, blockers))
				case_abort(test, "the case cannot be carried");
	} else if (nr && ksu_check_against(getenv("KSU_NEXT"), NULL, pids, nr, NULL, 0)) {
		drop_culprits(pids, nr / 2);
		drop_culprits(pids + nr / 2, nr - nr / 2);
	}
}

static void drop_blocked_cases(void)
{
	struct ksu_save_attr attr;

	for_each_case(test)
		if (test->pid && case_lacks(test, NULL))
			case_expect_refusal(test);
	waiting_cases(&attr);
	drop_culprits((pid_t *)(uintptr_t)attr.pids, attr.nr_pids);
}

static void print_refusal(void)
{
	struct ksu_blocker blockers[MAX_BLOCKERS];
	long count = ksu_refusal(blockers, MAX_BLOCKERS);

	for (long i = 0; i < count && i < MAX_BLOCKERS; i++)
		ksft_print_msg("blocker: %s\n", ksu_describe_blocker(&blockers[i]));
}

/* Returns only if no case is left to carry. */
static void update(void)
{
	struct ksu_save_attr attr;
	char *why;

	drop_blocked_cases();
	if (!waiting_cases(&attr))
		return;
	ksft_print_msg("update %d carries %u cases\n", boot, attr.nr_pids);
	ksu_load_next(NULL);
	ASSERT_OK(enable_save_state(&attr, sizeof(attr), 0));
	for_each_case(test)
		if (test->pid)
			ASSERT_OK(unlink(case_path(test, CASE_READY)));
	ksu_reboot();

	why = ksu_format("reboot() has failed: %m");
	print_refusal();
	abort_waiting_cases(why);
}

static void print_phases(const struct ksu_state_info *info)
{
	ksft_print_msg("restored %u processes, %u threads, %u files and %llu MiB\n",
		       info->nr_processes, info->nr_threads, info->nr_files,
		       info->kept_bytes >> 20);
	ksft_print_msg("quiesce %llu ms, save %llu ms, boot %llu ms, restore %llu ms\n",
		       (info->save_ns - info->quiesce_ns) / NSEC_PER_MSEC,
		       (info->jump_ns - info->save_ns) / NSEC_PER_MSEC,
		       (info->restore_ns - info->jump_ns) / NSEC_PER_MSEC,
		       (info->commit_ns - info->restore_ns) / NSEC_PER_MSEC);
}

/* After a failed restore the saved pids may be anybody's, so nothing is killed. */
static void restore(void)
{
	struct ksu_state_info info;

	if (ASSERT_OK(is_state_present(NULL, 0, 0)) && load_saved_state(NULL, 0, 0))
		ksft_print_msg("load_saved_state() has failed: %m\n");
	ASSERT_OK(is_state_present(&info, sizeof(info), 0));
	if (info.state == KSU_STATE_RESTORED) {
		print_phases(&info);
		return;
	}
	ksft_print_msg("nothing was restored: state %u: %s\n", info.state, info.error);
	for_each_case(test) {
		if (test->pid)
			case_fail(test, "the restore has failed");
		test->pid = 0;
		test->busy = false;
	}
}

static __noreturn void report(void)
{
	ksft_print_header();
	ksft_set_plan(nr_cases);
	for_each_case(test) {
		bool passed = ksu_flag_test(test->dir, CASE_DONE) &&
			      !ksu_flag_test(test->dir, CASE_FAILED);
		char *skip = ksu_try_read(case_path(test, CASE_SKIPPED));

		if (!passed)
			print_log(test);
		if (passed && skip)
			ksft_test_result_skip("%s: %s\n", test->title, skip);
		else
			ksft_test_result(passed, "%s\n", test->title);
	}
	ksft_finished();
}

int main(void)
{
	if (!getenv("KSU_BOOT") || !getenv("KSU_NEXT"))
		ksft_exit_fail_msg("These tests replace the kernel. Run them with ksu-vm.\n");
	setvbuf(stdout, NULL, _IOLBF, 0);
	boot = atoi(getenv("KSU_BOOT"));
	if (boot == 1) {
		list_cases();
		load_cases();
		ksft_print_msg("starting %zu cases\n", nr_cases);
		start_cases(KSU_CASE_ALONE, 1);
		start_cases(KSU_CASE_PLAIN, MAX_STARTING);
		start_cases(KSU_CASE_CARRY, MAX_STARTING);
		start_cases(KSU_CASE_BUSY, MAX_STARTING);
	} else {
		load_cases();
		restore();
		settle(0);
	}
	if (boot <= MAX_UPDATES)
		update();
	abort_waiting_cases("the case asks for too many updates");
	report();
}
