// SPDX-License-Identifier: GPL-2.0
/* setitimer() and alarm(). */

#include <sys/time.h>

#include "timers.h"

static void set(int which, int64_t value, int64_t interval)
{
	struct itimerspec spec = setting(value, interval);
	struct itimerval val;

	TIMESPEC_TO_TIMEVAL(&val.it_value, &spec.it_value);
	TIMESPEC_TO_TIMEVAL(&val.it_interval, &spec.it_interval);
	ASSERT_OK(setitimer(which, &val, NULL));
}

static struct itimerspec get(int which)
{
	struct itimerspec spec;
	struct itimerval val;

	ASSERT_OK(getitimer(which, &val));
	TIMEVAL_TO_TIMESPEC(&val.it_value, &spec.it_value);
	TIMEVAL_TO_TIMESPEC(&val.it_interval, &spec.it_interval);
	return spec;
}

TEST_CARRY(real_timer_keeps_its_deadline)
{
	int64_t earliest = ksu_now(CLOCK_MONOTONIC) + NEVER, latest, now, left;

	set(ITIMER_REAL, NEVER, PERIOD);
	latest = ksu_now(CLOCK_MONOTONIC) + NEVER;
	ksu_update();

	now = ksu_now(CLOCK_MONOTONIC);
	left = to_ns(get(ITIMER_REAL).it_value);
	ASSERT_LE(now + left, latest);
	/* The value is rounded down to microseconds. */
	ASSERT_GE(ksu_now(CLOCK_MONOTONIC) + left + 1000, earliest);
	ASSERT_EQ(to_ns(get(ITIMER_REAL).it_interval), PERIOD);
}

TEST_CARRY(real_timer_goes_on_after_its_pending_signal)
{
	block_signal(SIGALRM);
	set(ITIMER_REAL, PERIOD, PERIOD);
	WAIT_FOR(is_pending(SIGALRM));
	ksu_update();
	for (int i = 0; i < 3; i++)
		take_signal(SIGALRM);
}

TEST_CARRY(spent_alarm_does_not_ring_again)
{
	block_signal(SIGALRM);
	set(ITIMER_REAL, PERIOD, 0);
	take_signal(SIGALRM);
	ksu_update();
	ASSERT_EQ(to_ns(get(ITIMER_REAL).it_value), 0);
	ASSERT_FALSE(is_pending(SIGALRM));
}

static _Atomic int rings;

static void ring(int signo)
{
	rings++;
}

TEST_CARRY(real_timer_rings_through_the_update)
{
	int before;

	signal(SIGALRM, ring);
	set(ITIMER_REAL, PERIOD, 20 * PERIOD);
	ksu_update();
	before = rings;
	WAIT_FOR(rings >= before + 2);
}

static void assert_cpu_timer_runs_on(int which, int signo)
{
	block_signal(signo);
	set(which, 20 * PERIOD, NEVER);
	ksu_update();
	ASSERT_EQ(to_ns(get(which).it_interval), NEVER);
	burn_until_pending(signo);
	ASSERT_GT(to_ns(get(which).it_value), NEVER / 2);
}

TEST_CARRY(virtual_timer_runs_on)
{
	assert_cpu_timer_runs_on(ITIMER_VIRTUAL, SIGVTALRM);
}

TEST_CARRY(profiling_timer_runs_on)
{
	assert_cpu_timer_runs_on(ITIMER_PROF, SIGPROF);
}

TEST_CARRY(profiling_timer_keeps_the_time_used)
{
	int64_t left;

	set(ITIMER_PROF, NEVER, 0);
	do
		left = to_ns(get(ITIMER_PROF).it_value);
	while (left > NEVER - 10 * PERIOD);
	ksu_update();
	ASSERT_LE(to_ns(get(ITIMER_PROF).it_value), left);
	ASSERT_GT(to_ns(get(ITIMER_PROF).it_value), NEVER / 2);
}
