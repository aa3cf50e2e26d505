// SPDX-License-Identifier: GPL-2.0
/* Time namespaces: their offsets, the vDSO, and timers and sleeps in them. */
#include <sys/timerfd.h>

#include "box.h"

#ifndef CLONE_NEWTIME
#define CLONE_NEWTIME	0x80
#endif

#define DAY		(86400 * NSEC_PER_SEC)
#define OFFSETS		"/proc/self/timens_offsets"

/* The children's CLOCK_MONOTONIC is 100 days ahead, and their CLOCK_BOOTTIME 200. */
static void make_namespace(void)
{
	ASSERT_OK(unshare(CLONE_NEWTIME));
	ksu_write_file(OFFSETS, "monotonic 8640000 5\nboottime 17280000 7");
}

static int64_t ask_kernel(clockid_t clock)
{
	struct timespec now;

	ASSERT_OK(syscall(SYS_clock_gettime, clock, &now));
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

static void assert_clock(clockid_t clock, int days)
{
	int64_t before = ask_kernel(clock), now = ksu_now(clock);

	ASSERT_LE(before, now);
	ASSERT_LE(now, ask_kernel(clock));
	ASSERT_EQ(now / DAY, days);
}

static void assert_shifted(void)
{
	assert_clock(CLOCK_MONOTONIC, 100);
	assert_clock(CLOCK_MONOTONIC_COARSE, 100);
	assert_clock(CLOCK_BOOTTIME, 200);
}

static void stay_shifted(void)
{
	char *name = namespace("time"), *offsets = ksu_read_file(OFFSETS);

	assert_shifted();
	hold("inside");
	assert_shifted();
	ASSERT_STREQ(namespace("time"), name);
	ASSERT_STREQ(ksu_read_file(OFFSETS), offsets);
}

TEST_CARRY(offsets_hold_and_stay_frozen)
{
	pid_t child;
	int fd;

	make_namespace();
	child = CHILD(stay_shifted());
	update_with("inside");
	ksu_join(child);

	assert_clock(CLOCK_MONOTONIC, 0);
	fd = ASSERT_OK(open(OFFSETS, O_WRONLY));
	ASSERT_ERRNO(write(fd, "monotonic 1 0", 13), EACCES);
	ksu_join(CHILD(assert_shifted()));
}

TEST_CARRY(offsets_can_change_until_a_process_enters)
{
	make_namespace();
	ksu_update();
	ksu_write_file(OFFSETS, "boottime 25920000 0");
	ksu_join(CHILD(assert_clock(CLOCK_MONOTONIC, 100); assert_clock(CLOCK_BOOTTIME, 300)));
}

/* @left was read after @start, and before now. */
static void assert_ends_at(int64_t deadline, struct timespec left, int64_t start)
{
	int64_t ns = left.tv_sec * NSEC_PER_SEC + left.tv_nsec;

	/* A sleep may last longer by its slack. */
	ASSERT_LE(start + ns, deadline + NSEC_PER_MSEC);
	ASSERT_GE(ksu_now(CLOCK_MONOTONIC) + ns, deadline);
}

static void keep_deadlines(void)
{
	struct itimerspec left, setting = { .it_value.tv_sec = 101 * 86400 };
	int fd = ASSERT_OK(timerfd_create(CLOCK_MONOTONIC, 0));
	timer_t timer;
	int64_t start;

	ASSERT_OK(timer_create(CLOCK_MONOTONIC, NULL, &timer));
	ASSERT_OK(timer_settime(timer, TIMER_ABSTIME, &setting, NULL));
	ASSERT_OK(timerfd_settime(fd, TFD_TIMER_ABSTIME, &setting, NULL));

	hold("timers");
	start = ksu_now(CLOCK_MONOTONIC);
	ASSERT_OK(timer_gettime(timer, &left));
	assert_ends_at(101 * DAY, left.it_value, start);
	ASSERT_OK(timerfd_gettime(fd, &left));
	assert_ends_at(101 * DAY, left.it_value, start);
}

TEST_CARRY(timers_keep_their_deadlines)
{
	pid_t child;

	make_namespace();
	child = CHILD(keep_deadlines());
	update_with("timers");
	ksu_join(child);
}

static void interrupt(int signal)
{
}

static void sleep_a_day(void)
{
	int64_t start = ksu_now(CLOCK_MONOTONIC), ns;
	struct timespec left = { .tv_sec = 86400 };

	signal(SIGUSR1, interrupt);
	ASSERT_EQ(clock_nanosleep(CLOCK_MONOTONIC, 0, &left, &left), EINTR);
	ns = left.tv_sec * NSEC_PER_SEC + left.tv_nsec;
	ASSERT_LT(ns, DAY);
	ASSERT_GE(ksu_now(CLOCK_MONOTONIC) + ns, start + DAY);
}

static void sleep_until_tomorrow(void)
{
	struct timespec deadline = { .tv_sec = 101 * 86400 };

	signal(SIGUSR1, interrupt);
	ASSERT_EQ(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL), EINTR);
}

TEST_CARRY(sleeps_go_on)
{
	pid_t sleepers[2];

	make_namespace();
	sleepers[0] = CHILD(sleep_a_day());
	sleepers[1] = CHILD(sleep_until_tomorrow());
	for (size_t i = 0; i < ARRAY_SIZE(sleepers); i++)
		ksu_wait_blocked(sleepers[i], SYS_clock_nanosleep);
	ksu_update();
	for (size_t i = 0; i < ARRAY_SIZE(sleepers); i++) {
		WAIT_FOR(ksu_task_state(sleepers[i]) == 'S');
		ASSERT_OK(kill(sleepers[i], SIGUSR1));
		ksu_join(sleepers[i]);
	}
}

static void read_clock_until_updated(clockid_t clock)
{
	int64_t last = ksu_now(clock);

	while (!ksu_posted("updated"))
		for (int i = 0; i < 100000; i++) {
			int64_t now = ksu_now(clock);

			ASSERT_GE(now, last);
			ASSERT_LT(now, 101 * DAY);
			last = now;
		}
}

/* Between two series, such a call ends in the old kernel's vDSO. */
TEST_CARRY_BUSY(a_call_in_progress_returns_the_shifted_time)
{
	pid_t reader;

	make_namespace();
	reader = CHILD(ksu_post("reader"); read_clock_until_updated(CLOCK_MONOTONIC_COARSE));
	update_with("reader");
	ksu_join(reader);
}
