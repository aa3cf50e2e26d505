// SPDX-License-Identifier: GPL-2.0
/* The main() of every test program: it lists the cases, or supervises one. */
#include <sys/prctl.h>
#include <sys/stat.h>

#include "internal.h"

struct test_case {
	const char *name;
	enum ksu_case_kind kind;
	void (*fn)(void);
	const void *row;
};

const void *ksu_row;
static struct test_case *cases;
static size_t nr_cases;

void ksu_add_case(const char *name, enum ksu_case_kind kind, void (*fn)(void), const void *row)
{
	cases = reallocarray(cases, nr_cases + 1, sizeof(*cases));
	ASSERT_NE(cases, NULL);
	cases[nr_cases++] = (struct test_case){ strdup(name), kind, fn, row };
}

static const struct test_case *find_case(const char *name)
{
	for (size_t i = 0; i < nr_cases; i++)
		if (!strcmp(cases[i].name, name))
			return &cases[i];
	FAIL("no case is called %s", name);
}

static void run_case(const struct test_case *test)
{
	pid_t pid = ASSERT_OK(setsid());

	ksu_row = test->row;
	errno = 0;
	test->fn();
	if (getpid() == pid)
		ksu_flag_set(ksu_case_dir, CASE_RETURNED);
}

/* Reaps orphans on the way, as init would. */
static int wait_for_case(pid_t pid)
{
	int status;

	while (ASSERT_OK(waitpid(-1, &status, __WALL)) != pid)
		;
	return status;
}

static void kill_descendants(void)
{
	do {
		ksu_kill_children(getpid());
	} while (waitpid(-1, NULL, __WALL) > 0);
}

static void enter_work_dir(void)
{
	ASSERT_OK(chdir(ksu_case_dir));
	/* A case may give up root. */
	ASSERT_OK(chmod(".", 0777));
	ASSERT_OK(mkdir(CASE_WORK, 0));
	ASSERT_OK(chmod(CASE_WORK, 0777));
	ASSERT_OK(chdir(CASE_WORK));
}

static bool ended_well(const char *dir, int status)
{
	if (ksu_flag_test(dir, CASE_SPARED))
		return true;
	return !status && (ksu_flag_test(dir, CASE_RETURNED) || ksu_flag_test(dir, CASE_SKIPPED));
}

/*
 * The runner does not outlast an update, so it cannot be the parent that learns
 * how the case ended. As a subreaper, this one also holds the tree together.
 */
static int supervise(const struct test_case *test, const char *dir)
{
	int status;

	ksu_case_dir = dir;
	ksu_note_first_kernel();
	enter_work_dir();
	ASSERT_OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	status = wait_for_case(CHILD(run_case(test)));
	kill_descendants();
	if (!ksu_flag_test(dir, CASE_FAILED) && !ended_well(dir, status)) {
		ksu_log("the case %s before its end", ksu_describe_status(status));
		ksu_flag_set(dir, CASE_FAILED);
	}
	ksu_flag_set(dir, CASE_DONE);
	return ksu_flag_test(dir, CASE_FAILED);
}

static int control(const struct test_case *test)
{
	char *dir = ksu_format("%s/ksu-control.XXXXXX", getenv("TMPDIR") ?: "/var/tmp");
	int failed;

	ksu_control = true;
	ASSERT_NE(mkdtemp(dir), NULL);
	failed = supervise(test, dir);
	ksu_join(CHILD(ASSERT_OK(execlp("rm", "rm", "-rf", "--one-file-system", dir, NULL))));
	printf("%s without an update: %s\n", test->name, failed ? "failed" : "passed");
	return failed;
}

int main(int argc, char **argv)
{
	setvbuf(stdout, NULL, _IONBF, 0);
	if (argc == 2 && !strcmp(argv[1], "--list")) {
		for (size_t i = 0; i < nr_cases; i++)
			printf("%d %s\n", cases[i].kind, cases[i].name);
		return EXIT_SUCCESS;
	}
	if (argc == 3 && !strcmp(argv[1], "--control"))
		return control(find_case(argv[2]));
	if (argc == 4 && !strcmp(argv[1], "--run"))
		return supervise(find_case(argv[2]), argv[3]);
	fprintf(stderr, "usage: %s --list | --control CASE | --run CASE DIRECTORY\n", argv[0]);
	return 2;
}
