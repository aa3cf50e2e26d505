// SPDX-License-Identifier: GPL-2.0
/* Sets and disciplines the clocks, and checks after each update that all of it holds. */

#include <sys/timerfd.h>
#include <sys/timex.h>
#include <x86intrin.h>

#include "harness.h"

#define DAY		86400
#define TAI_OFFSET	37
#define FREQUENCY	(20 << 16)
#define TICK		10001
#define TIME_CONSTANT	7
#define EST_ERROR	1234
#define SLEW		(100 * 1000 * 1000)

static const struct itimerspec in_a_day = { .it_value.tv_sec = DAY };

static void step_clock(long seconds)
{
	ASSERT_OK(adjtimex(&(struct timex){ .modes = ADJ_SETOFFSET, .time.tv_sec = seconds }));
}

static void discipline(void)
{
	ASSERT_OK(adjtimex(&(struct timex) {
		.modes = ADJ_STATUS | ADJ_NANO | ADJ_FREQUENCY | ADJ_TICK | ADJ_TIMECONST |
			 ADJ_ESTERROR,
		.status = STA_PLL | STA_UNSYNC,
		.freq = FREQUENCY,
		.tick = TICK,
		.constant = TIME_CONSTANT,
		.esterror = EST_ERROR,
	}));
	ASSERT_OK(adjtimex(&(struct timex){ .modes = ADJ_TAI, .constant = TAI_OFFSET }));
	ASSERT_OK(adjtimex(&(struct timex){ .modes = ADJ_OFFSET_SINGLESHOT, .offset = SLEW }));
}

static void assert_disciplined(void)
{
	struct timex state = {}, slew = { .modes = ADJ_OFFSET_SS_READ };

	ASSERT_OK(adjtimex(&state));
	ASSERT_EQ(state.status, STA_PLL | STA_UNSYNC | STA_NANO);
	ASSERT_EQ(state.freq, FREQUENCY);
	ASSERT_EQ(state.tick, TICK);
	ASSERT_EQ(state.constant, TIME_CONSTANT);
	ASSERT_EQ(state.esterror, EST_ERROR);
	ASSERT_EQ(state.tai, TAI_OFFSET);
	ASSERT_OK(adjtimex(&slew));
	ASSERT_GT(slew.offset, SLEW / 2);
	ASSERT_LE(slew.offset, SLEW);
}

/* The TSC is the witness. It runs on even where the kernel does not trust it. */
static double cycles_per_ns;

static int64_t ahead_of_tsc(void)
{
	return ksu_now(CLOCK_REALTIME) - (int64_t)(__rdtsc() / cycles_per_ns);
}

static void leave_boot(int boot)
{
	ksu_log("boot %d is right", boot);
	while (was_state_restored(0) < boot)
		ksu_sleep_ms(100);
}

static void update(int boot)
{
	int64_t monotonic = ksu_now(CLOCK_MONOTONIC), raw = ksu_now(CLOCK_MONOTONIC_RAW);
	int64_t ahead = ahead_of_tsc();

	leave_boot(boot);

	ASSERT_GT(ksu_now(CLOCK_MONOTONIC), monotonic);
	ASSERT_GT(ksu_now(CLOCK_MONOTONIC_RAW), raw);
	/* Each of the kernel's two readings of the hardware clock may be a second off. */
	ASSERT_LE(llabs(ahead_of_tsc() - ahead), 2 * NSEC_PER_SEC);
	assert_disciplined();
}

static int timerfd(int flags, const struct itimerspec *setting)
{
	int fd = ASSERT_OK(timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK));

	ASSERT_OK(timerfd_settime(fd, flags, setting, NULL));
	return fd;
}

static timer_t posix_timer(int flags, const struct itimerspec *setting)
{
	timer_t timer;

	ASSERT_OK(timer_create(CLOCK_REALTIME, &(struct sigevent){ .sigev_notify = SIGEV_NONE },
			       &timer));
	ASSERT_OK(timer_settime(timer, flags, setting, NULL));
	return timer;
}

static bool is_running(timer_t timer)
{
	struct itimerspec left;

	ASSERT_OK(timer_gettime(timer, &left));
	return left.it_value.tv_sec;
}

/* Restored timers still know whether setting the clock concerns them. */
static void check_timers_over_update(int boot)
{
	struct itimerspec tomorrow = { .it_value.tv_sec = time(NULL) + DAY };
	int cancelled = timerfd(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &tomorrow);
	int absolute = timerfd(TFD_TIMER_ABSTIME, &tomorrow), relative = timerfd(0, &in_a_day);
	timer_t posix_absolute = posix_timer(TIMER_ABSTIME, &tomorrow);
	timer_t posix_relative = posix_timer(0, &in_a_day);
	uint64_t ticks;

	update(boot);
	ASSERT_ERRNO(read(cancelled, &ticks, sizeof(ticks)), EAGAIN);

	step_clock(2 * DAY);
	ASSERT_ERRNO(read(cancelled, &ticks, sizeof(ticks)), ECANCELED);
	WAIT_FOR(read(absolute, &ticks, sizeof(ticks)) == sizeof(ticks));
	ASSERT_ERRNO(read(relative, &ticks, sizeof(ticks)), EAGAIN);
	ASSERT_FALSE(is_running(posix_absolute));
	ASSERT_TRUE(is_running(posix_relative));
}

static void check_sync_over_update(int boot)
{
	struct timex state = { .modes = ADJ_STATUS | ADJ_MAXERROR, .status = STA_PLL };

	ASSERT_OK(adjtimex(&state));
	leave_boot(boot);
	/* A kernel that calibrates its TSC changes its clock source a second into the boot. */
	WAIT_FOR(!strcmp(ksu_read_file("/sys/devices/system/clocksource/clocksource0/%s",
				       "current_clocksource"), "tsc\n"));
	ASSERT_EQ(adjtimex(&(struct timex){}), TIME_OK);
}

int main(void)
{
	int64_t start = ksu_now(CLOCK_MONOTONIC_RAW);
	uint64_t start_cycles = __rdtsc();

	check_sync_over_update(1);
	cycles_per_ns = (double)(__rdtsc() - start_cycles) / (ksu_now(CLOCK_MONOTONIC_RAW) - start);

	step_clock(10 * DAY);
	discipline();
	check_timers_over_update(2);

	discipline();
	update(3);
	ksu_log("boot 4 is right");
	ksu_idle();
}
