// SPDX-License-Identifier: GPL-2.0
/* Timer descriptors. */

#include <poll.h>
#include <sys/timerfd.h>

#include "timers.h"

static const struct named_clock clocks[] = {
	{ "realtime", CLOCK_REALTIME },
	{ "monotonic", CLOCK_MONOTONIC },
	{ "boottime", CLOCK_BOOTTIME },
	{ "realtime_alarm", CLOCK_REALTIME_ALARM },
	{ "boottime_alarm", CLOCK_BOOTTIME_ALARM },
};

static int create(clockid_t clock, int flags, int64_t value, int64_t interval)
{
	int fd = ASSERT_OK(timerfd_create(clock, TFD_NONBLOCK));
	struct itimerspec spec = setting(value, interval);

	ASSERT_OK(timerfd_settime(fd, flags, &spec, NULL));
	return fd;
}

static int64_t time_left(int fd)
{
	struct itimerspec spec;

	ASSERT_OK(timerfd_gettime(fd, &spec));
	return to_ns(spec.it_value);
}

static bool is_ready(int fd)
{
	return ASSERT_OK(poll(&(struct pollfd){ fd, POLLIN }, 1, 0));
}

static uint64_t take_ticks(int fd)
{
	uint64_t ticks;

	WAIT_FOR(is_ready(fd));
	ASSERT_EQ(read(fd, &ticks, sizeof(ticks)), sizeof(ticks));
	return ticks;
}

static void assert_waits(int fd, clockid_t clock, int64_t earliest, int64_t latest)
{
	int64_t before = ksu_now(clock), left = time_left(fd);
	uint64_t ticks;

	ASSERT_LE(before + left, latest);
	ASSERT_GE(ksu_now(clock) + left, earliest);
	ASSERT_ERRNO(read(fd, &ticks, sizeof(ticks)), EAGAIN);
}

static void keeps_deadline(void)
{
	clockid_t clock = row_clock();
	int64_t deadline = ksu_now(clock) + NEVER;
	int absolute = create(clock, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, deadline, 0);
	int relative = create(clock, 0, NEVER, 0);
	int64_t latest = ksu_now(clock) + NEVER;

	ksu_update();
	assert_waits(absolute, clock, deadline, deadline);
	assert_waits(relative, clock, deadline, latest);
	ASSERT_CONTAINS(ksu_read_file("/proc/self/fdinfo/%d", absolute), "settime flags: 03\n");
}
CASE_PER_CLOCK(keeps_deadline, clocks)

static void misses_no_period(void)
{
	clockid_t clock = row_clock();
	int64_t start = ksu_now(clock), periods = 0;
	int fd = create(clock, TFD_TIMER_ABSTIME, start + PERIOD, PERIOD);

	WAIT_FOR(is_ready(fd));
	ksu_update();
	for (int i = 0; i < 3; i++) {
		int64_t before = ksu_now(clock);

		periods += take_ticks(fd);
		ASSERT_GE(periods, (before - start) / PERIOD);
		ASSERT_LE(periods, (ksu_now(clock) - start) / PERIOD);
	}
}
CASE_PER_CLOCK(misses_no_period, clocks)

static bool updated;

/* Each read arms the timer again, so the update finds it armed, with this thread waiting. */
static void *follow(void *arg)
{
	clockid_t clock = row_clock();
	int64_t start = ksu_now(clock), period = 50 * PERIOD, periods = 0;
	int fd = create(clock, TFD_TIMER_ABSTIME, start + period, period);
	uint64_t ticks;

	ASSERT_OK(fcntl(fd, F_SETFL, 0));
	ksu_post("armed");
	for (int left = 2; left; left -= __atomic_load_n(&updated, __ATOMIC_RELAXED)) {
		ASSERT_EQ(read(fd, &ticks, sizeof(ticks)), sizeof(ticks));
		periods += ticks;
		ASSERT_GE(ksu_now(clock), start + periods * period);
	}
	return NULL;
}

static void wakes_its_reader(void)
{
	pthread_t thread = ksu_thread(follow, NULL, NULL);

	ksu_await("armed");
	ksu_update();
	__atomic_store_n(&updated, true, __ATOMIC_RELAXED);
	ksu_thread_join(thread);
}
CASE_PER_CLOCK(wakes_its_reader, clocks)

TEST_CARRY(one_shot_is_read_once)
{
	int unread = create(CLOCK_MONOTONIC, 0, 1, 0), spent = create(CLOCK_MONOTONIC, 0, 1, 0);

	WAIT_FOR(is_ready(unread));
	ASSERT_EQ(take_ticks(spent), 1);
	ksu_update();
	ASSERT_TRUE(is_ready(unread));
	ASSERT_EQ(take_ticks(unread), 1);
	ASSERT_FALSE(is_ready(unread));
	ASSERT_FALSE(is_ready(spent));
}

TEST_CARRY(unset_timer_can_be_set)
{
	int fd = ASSERT_OK(timerfd_create(CLOCK_MONOTONIC, 0));
	struct itimerspec spec = setting(PERIOD, 0);

	ksu_update();
	ASSERT_EQ(time_left(fd), 0);
	ASSERT_OK(timerfd_settime(fd, 0, &spec, NULL));
	ASSERT_EQ(take_ticks(fd), 1);
}
