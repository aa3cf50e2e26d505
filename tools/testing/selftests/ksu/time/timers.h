/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KSU_SELFTESTS_TIMERS_H
#define KSU_SELFTESTS_TIMERS_H

#include "harness.h"

/* Longer than any run of the tests. */
#define NEVER	(100000 * NSEC_PER_SEC)
#define PERIOD	(10 * NSEC_PER_MSEC)

struct itimerspec setting(int64_t value, int64_t interval);
int64_t to_ns(struct timespec ts);

void block_signal(int signo);
bool is_pending(int signo);
/* Takes a blocked signal, waiting for it if need be. */
siginfo_t take_signal(int signo);
/* Uses the processor until a blocked signal is pending. */
void burn_until_pending(int signo);

/* Runs @fn once for each of the @clocks, which it finds in row_clock(). */
#define CASE_PER_CLOCK(fn, clocks)						\
	static void __attribute__((constructor)) add_##fn(void)			\
	{									\
		for (size_t i = 0; i < ARRAY_SIZE(clocks); i++)			\
			ksu_add_case(ksu_format(#fn "_%s", (clocks)[i].name),	\
				     KSU_CASE_CARRY, fn, &(clocks)[i]);		\
	}

struct named_clock {
	const char *name;
	clockid_t id;
};

static inline clockid_t row_clock(void)
{
	return ((const struct named_clock *)ksu_row)->id;
}

#endif /* KSU_SELFTESTS_TIMERS_H */
