// SPDX-License-Identifier: GPL-2.0
/*
 * "sweep load|system FIRST STRIDE" fails the phases of an update in turn, and then its
 * allocations, those of the roll-back included. Where such a failure is absorbed, the
 * update is stopped after its last phase.
 */
#include <sys/reboot.h>

#include "lib/internal.h"
#include "lib/load.h"

#define DEBUG		"/sys/kernel/debug/"
#define NR_PHASES	8
/* Harm to the load lasts until it is checked, and a check takes longer than an update. */
#define CHECK_EVERY	16

static int countdown;
static bool whole_system;
static struct ksu_save_attr attr;

static void let_any_allocation_fail(void)
{
	static const char *const knobs[] = {
		"failslab/ignore-gfp-wait", "failslab/verbose",
		"fail_page_alloc/ignore-gfp-wait", "fail_page_alloc/ignore-gfp-highmem",
		"fail_page_alloc/min-order", "fail_page_alloc/verbose", "fail_ksu/verbose",
	};

	for (size_t i = 0; i < ARRAY_SIZE(knobs); i++)
		ksu_write_file(ksu_format(DEBUG "%s", knobs[i]), "0");
	ksu_write_file(DEBUG "fail_ksu/probability", "100");
	countdown = ASSERT_OK(open("/proc/self/fail-nth", O_RDWR));
}

/* Calls @call with its @nth allocation failing. False if it has not made as many. */
static bool call_failing(long (*call)(void), int nth, long *result)
{
	char text[16] = "", left[16] = "";

	snprintf(text, sizeof(text), "%d", nth);
	ASSERT_OK(write(countdown, text, strlen(text)));
	*result = call() ? -errno : 0;
	ASSERT_OK(pread(countdown, left, sizeof(left) - 1, 0));
	ASSERT_OK(write(countdown, "0", 1));
	return !atoi(left);
}

static long mark(void)
{
	return enable_save_state(&attr, sizeof(attr), whole_system ? KSU_SAVE_SYSTEM : 0);
}

/* As the saver does it. It returns only if the update fails. */
static long pause_and_jump(void)
{
	static const char attachment[10000];
	struct ksu_save_attr none = {};
	int fd = enable_save_state(&none, sizeof(none), KSU_SAVE_PAUSE), error;

	if (fd < 0)
		return -1;
	if (write(fd, attachment, sizeof(attachment)) > 0)
		reboot(RB_KEXEC);
	error = errno;
	close(fd);
	errno = error;
	return -1;
}

static long jump(void)
{
	return whole_system ? pause_and_jump() : reboot(RB_KEXEC);
}

static void sweep_mark(void)
{
	long result;

	for (int nth = 1; call_failing(mark, nth, &result); nth++)
		ASSERT_TRUE(!result || result == -ENOMEM);
	ASSERT_EQ(result, 0);
}

static void stop_after(int phase)
{
	ksu_write_file(DEBUG "fail_ksu/space", "%d", phase);
	ksu_write_file(DEBUG "fail_ksu/times", "1");
}

/* Whether it is the fault point that has refused the update. */
static bool was_stopped(void)
{
	struct ksu_blocker blocker;

	ASSERT_GT(ksu_refusal(&blocker, 1), 0);
	ksu_write_file("/run/last-failure", "%s", ksu_describe_blocker(&blocker));
	ASSERT_ERRNO(access(".ksu-orphans", F_OK), ENOENT);
	return strstr(blocker.reason, "a failure was injected");
}

static void sweep_phases(void)
{
	for (int phase = 1; phase <= NR_PHASES; phase++) {
		stop_after(phase);
		ASSERT_ERRNO(jump(), EBUSY);
		ASSERT_TRUE(was_stopped());
		load_check();
	}
}

static void sweep_allocations(int nth, int stride)
{
	int tries = 0, absorbed = 0;
	long result;

	for (bool more = true; more; nth += stride) {
		ksu_write_file("/run/last-allocation", "%d", nth);
		stop_after(NR_PHASES);
		sync();
		more = call_failing(jump, nth, &result);
		ASSERT_TRUE(result == -EBUSY || result == -ENOMEM);
		absorbed += result == -EBUSY && was_stopped();
		if (++tries % CHECK_EVERY == 0 || !more)
			load_check();
	}

	ASSERT_TRUE(was_stopped());
	ASSERT_LT(absorbed, tries);
	printf("# of about %d allocations %d failed in turn, and %d of them stopped the update\n",
	       nth - stride, tries - 1, tries - absorbed);
}

/* Runs in the load's directory, which is the root of a file system. */
int main(int argc, char **argv)
{
	pid_t pid = atoi(ksu_read_file("pid"));

	ASSERT_EQ(argc, 4);
	setvbuf(stdout, NULL, _IOLBF, 0);
	whole_system = !strcmp(argv[1], "system");
	if (!whole_system)
		attr = (struct ksu_save_attr){ .pids = (uintptr_t)&pid, .nr_pids = 1 };
	ksu_load_next(NULL);
	let_any_allocation_fail();
	sweep_mark();
	sweep_phases();
	sweep_allocations(atoi(argv[2]), atoi(argv[3]));
	ASSERT_OK(enable_save_state(&attr, sizeof(attr), KSU_SAVE_UNMARK));
	return EXIT_SUCCESS;
}
