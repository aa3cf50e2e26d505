// SPDX-License-Identifier: GPL-2.0
/* What the timer tests share. */

#include "timers.h"

struct itimerspec setting(int64_t value, int64_t interval)
{
	return (struct itimerspec) {
		.it_value = { value / NSEC_PER_SEC, value % NSEC_PER_SEC },
		.it_interval = { interval / NSEC_PER_SEC, interval % NSEC_PER_SEC },
	};
}

int64_t to_ns(struct timespec ts)
{
	return ts.tv_sec * NSEC_PER_SEC + ts.tv_nsec;
}

static sigset_t only(int signo)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signo);
	return set;
}

void block_signal(int signo)
{
	sigset_t set = only(signo);

	ASSERT_OK(sigprocmask(SIG_BLOCK, &set, NULL));
}

bool is_pending(int signo)
{
	sigset_t set;

	ASSERT_OK(sigpending(&set));
	return sigismember(&set, signo);
}

siginfo_t take_signal(int signo)
{
	struct timespec limit = { .tv_sec = KSU_WAIT_SECONDS };
	sigset_t set = only(signo);
	siginfo_t info;

	ASSERT_EQ(sigtimedwait(&set, &info, &limit), signo);
	return info;
}

void burn_until_pending(int signo)
{
	int64_t limit = ksu_now(CLOCK_MONOTONIC) + KSU_WAIT_SECONDS * NSEC_PER_SEC;

	while (!is_pending(signo))
		for (int i = 0; i < 1000; i++)
			ASSERT_LT(ksu_now(CLOCK_MONOTONIC), limit);
}
