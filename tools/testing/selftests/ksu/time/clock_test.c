// SPDX-License-Identifier: GPL-2.0
/* The clocks count the pause. jobs/clocks has the cases that set them. */

#include <sys/times.h>
#include <x86intrin.h>

#include "harness.h"

/* What a reading is known to lie between. */
struct span {
	int64_t min, max;
};

static void assert_overlap(struct span a, struct span b)
{
	ASSERT_LE(a.min, b.max);
	ASSERT_LE(b.min, a.max);
}

/* The tightest of many readings of @a minus @b. */
static struct span offset_between(clockid_t a, clockid_t b)
{
	struct span span = { INT64_MIN, INT64_MAX };

	for (int i = 0; i < 100; i++) {
		int64_t before = ksu_now(b), value = ksu_now(a), after = ksu_now(b);

		span.min = value - after > span.min ? value - after : span.min;
		span.max = value - before < span.max ? value - before : span.max;
	}
	return span;
}

TEST_CARRY(clocks_keep_their_offsets)
{
	static const clockid_t clocks[] = { CLOCK_REALTIME, CLOCK_BOOTTIME, CLOCK_TAI };
	struct span before[ARRAY_SIZE(clocks)];

	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++)
		before[i] = offset_between(clocks[i], CLOCK_MONOTONIC);
	ksu_update();
	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++)
		assert_overlap(before[i], offset_between(clocks[i], CLOCK_MONOTONIC));
}

struct stamp {
	uint64_t tsc;
	int64_t ns;
};

/* The least disturbed of many readings of both the TSC and @clock. */
static struct stamp stamp(clockid_t clock)
{
	uint64_t best = UINT64_MAX;
	struct stamp result = {};

	for (int i = 0; i < 100; i++) {
		uint64_t start = __rdtsc();
		int64_t ns = ksu_now(clock);
		uint64_t cycles = __rdtsc() - start;

		if (cycles < best) {
			best = cycles;
			result = (struct stamp){ start, ns };
		}
	}
	return result;
}

static double rate(struct stamp from, struct stamp to)
{
	return (double)(to.ns - from.ns) / (to.tsc - from.tsc);
}

/* The TSC is the witness: against it, a clock has the same rate over the update as before. */
static void assert_counts_pause(clockid_t clock)
{
	struct stamp first = stamp(clock), before;
	double ratio;

	ksu_sleep_ms(500);
	before = stamp(clock);
	ksu_update();
	ratio = rate(before, stamp(clock)) / rate(first, before);
	ksu_log("the rate over the update is %f of that before", ratio);
	ASSERT_TRUE(ratio > 0.999 && ratio < 1.001);
}

TEST_CARRY(monotonic_counts_the_pause)
{
	assert_counts_pause(CLOCK_MONOTONIC);
}

TEST_CARRY(raw_counts_the_pause)
{
	assert_counts_pause(CLOCK_MONOTONIC_RAW);
}

static int64_t times_offset(void)
{
	return times(NULL) - ksu_now(CLOCK_MONOTONIC_COARSE) / (NSEC_PER_SEC / sysconf(_SC_CLK_TCK));
}

/* Both are rounded to ticks, of the kernel and of times(). */
static bool times_offset_is(int64_t expected)
{
	return llabs(times_offset() - expected) <= 3;
}

TEST_CARRY(times_counts_the_pause)
{
	int64_t before;

	do
		before = times_offset();
	while (before != times_offset());
	ksu_update();
	WAIT_FOR(times_offset_is(before));
}
