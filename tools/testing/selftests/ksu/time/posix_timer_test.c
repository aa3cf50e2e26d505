// SPDX-License-Identifier: GPL-2.0
/* timer_create() and the signals of its timers. */

#include <sys/resource.h>

#include "timers.h"

#define SIGNO	(SIGRTMIN + 1)

static const struct named_clock wall_clocks[] = {
	{ "realtime", CLOCK_REALTIME },
	{ "monotonic", CLOCK_MONOTONIC },
	{ "boottime", CLOCK_BOOTTIME },
	{ "tai", CLOCK_TAI },
	{ "realtime_alarm", CLOCK_REALTIME_ALARM },
	{ "boottime_alarm", CLOCK_BOOTTIME_ALARM },
};

static const struct named_clock cpu_clocks[] = {
	{ "process", CLOCK_PROCESS_CPUTIME_ID },
	{ "thread", CLOCK_THREAD_CPUTIME_ID },
};

/* The system calls themselves, so that the ids are the kernel's. */
static int create_for(clockid_t clock, int notify, pid_t tid, long value)
{
	struct sigevent event = {
		.sigev_notify = notify,
		.sigev_signo = SIGNO,
		.sigev_value.sival_ptr = (void *)value,
		._sigev_un._tid = tid,
	};
	int id;

	block_signal(SIGNO);
	ASSERT_OK(syscall(SYS_timer_create, clock, &event, &id));
	return id;
}

static int create(clockid_t clock)
{
	return create_for(clock, SIGEV_SIGNAL, 0, 0);
}

static void set(int id, int flags, int64_t value, int64_t interval)
{
	struct itimerspec spec = setting(value, interval);

	ASSERT_OK(syscall(SYS_timer_settime, id, flags, &spec, NULL));
}

static int64_t time_left(int id)
{
	struct itimerspec spec;

	ASSERT_OK(syscall(SYS_timer_gettime, id, &spec));
	return to_ns(spec.it_value);
}

static void assert_deadline(int id, clockid_t clock, int64_t earliest, int64_t latest)
{
	int64_t before = ksu_now(clock), left = time_left(id);

	ASSERT_LE(before + left, latest);
	ASSERT_GE(ksu_now(clock) + left, earliest);
}

static void keeps_deadline(void)
{
	clockid_t clock = row_clock();
	int absolute = create(clock), relative = create(clock), disarmed = create(clock);
	int silent = create_for(clock, SIGEV_NONE, 0, 0);
	int64_t deadline = ksu_now(clock) + NEVER, latest;

	set(absolute, TIMER_ABSTIME, deadline, 0);
	set(silent, TIMER_ABSTIME, deadline, 0);
	set(relative, 0, NEVER, 0);
	latest = ksu_now(clock) + NEVER;
	ksu_update();

	assert_deadline(absolute, clock, deadline, deadline);
	assert_deadline(silent, clock, deadline, deadline);
	assert_deadline(relative, clock, deadline, latest);
	ASSERT_EQ(time_left(disarmed), 0);
	ASSERT_FALSE(is_pending(SIGNO));
}
CASE_PER_CLOCK(keeps_deadline, wall_clocks)

/* Signals and overruns add up to the periods that have passed. */
static void misses_no_period(void)
{
	clockid_t clock = row_clock();
	int64_t start = ksu_now(clock), periods = 0;
	int id = create(clock);

	set(id, TIMER_ABSTIME, start + PERIOD, PERIOD);
	WAIT_FOR(is_pending(SIGNO));
	ksu_update();

	for (int i = 0; i < 3; i++) {
		int64_t before = ksu_now(clock);

		periods += 1 + take_signal(SIGNO).si_overrun;
		ASSERT_GE(periods, (before - start) / PERIOD);
		ASSERT_LE(periods, (ksu_now(clock) - start) / PERIOD);
	}
}
CASE_PER_CLOCK(misses_no_period, wall_clocks)

/* Ignoring its signal keeps the timer armed, wherever the update falls. */
static void armed_timer_fires(void)
{
	int id = create(row_clock());

	signal(SIGNO, SIG_IGN);
	ASSERT_OK(sigprocmask(SIG_SETMASK, &(sigset_t){}, NULL));
	set(id, 0, PERIOD, 20 * PERIOD);
	ksu_update();
	block_signal(SIGNO);
	signal(SIGNO, SIG_DFL);
	ASSERT_EQ(take_signal(SIGNO).si_timerid, id);
}
CASE_PER_CLOCK(armed_timer_fires, wall_clocks)

static void counts_cpu_time(void)
{
	clockid_t clock = row_clock();
	int64_t start = ksu_now(clock);
	int id = create(clock);

	set(id, TIMER_ABSTIME, start + 20 * PERIOD, PERIOD);
	ksu_update();
	for (int i = 0; i < 2; i++) {
		burn_until_pending(SIGNO);
		ASSERT_GE(ksu_now(clock), start + (20 + i) * PERIOD);
		ASSERT_EQ(take_signal(SIGNO).si_timerid, id);
	}
}
CASE_PER_CLOCK(counts_cpu_time, cpu_clocks)

static void silent_timer_runs_out(void)
{
	clockid_t clock = row_clock();
	int id = create_for(clock, SIGEV_NONE, 0, 0);
	int64_t deadline = ksu_now(clock) + 20 * PERIOD;

	set(id, TIMER_ABSTIME, deadline, 0);
	ksu_update();
	while (time_left(id) && ksu_now(clock) < deadline + KSU_WAIT_SECONDS * NSEC_PER_SEC)
		;
	ASSERT_EQ(time_left(id), 0);
	ASSERT_GE(ksu_now(clock), deadline);
}
CASE_PER_CLOCK(silent_timer_runs_out, cpu_clocks)

static void goes_on_after_pending_signal(void)
{
	set(create(row_clock()), 0, PERIOD, PERIOD);
	burn_until_pending(SIGNO);
	ksu_update();
	ASSERT_TRUE(is_pending(SIGNO));
	take_signal(SIGNO);
	burn_until_pending(SIGNO);
}
CASE_PER_CLOCK(goes_on_after_pending_signal, cpu_clocks)

TEST_CARRY(ids_are_kept_and_not_used_again)
{
	int ids[6];

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		ids[i] = create(CLOCK_MONOTONIC);
	for (size_t i = 1; i < ARRAY_SIZE(ids); i += 2)
		ASSERT_OK(syscall(SYS_timer_delete, ids[i]));
	ksu_update();

	ASSERT_EQ(create(CLOCK_MONOTONIC), ids[5] + 1);
	for (size_t i = 0; i < ARRAY_SIZE(ids); i += 2) {
		ASSERT_OK(syscall(SYS_timer_delete, ids[i]));
		ASSERT_ERRNO(syscall(SYS_timer_delete, ids[i + 1]), EINVAL);
	}
}

TEST_CARRY(last_overrun_is_kept)
{
	int id = create(CLOCK_MONOTONIC), overrun;

	set(id, TIMER_ABSTIME, ksu_now(CLOCK_MONOTONIC) - 5 * PERIOD, PERIOD);
	overrun = take_signal(SIGNO).si_overrun;
	ASSERT_GE(overrun, 5);
	ksu_update();
	ASSERT_EQ(syscall(SYS_timer_getoverrun, id), overrun);
}

static void expire(int id)
{
	set(id, 0, 1, 0);
	WAIT_FOR(time_left(id) == 0);
}

TEST_CARRY(queued_signals_keep_their_order)
{
	int late = create_for(CLOCK_MONOTONIC, SIGEV_SIGNAL, 0, 3);
	int early = create_for(CLOCK_MONOTONIC, SIGEV_SIGNAL, 0, 0);
	int deleted = create_for(CLOCK_MONOTONIC, SIGEV_SIGNAL, 0, 2);

	expire(early);
	ASSERT_OK(sigqueue(getpid(), SIGNO, (union sigval){ .sival_int = 1 }));
	expire(deleted);
	ASSERT_OK(syscall(SYS_timer_delete, deleted));
	expire(late);
	ASSERT_OK(sigqueue(getpid(), SIGNO, (union sigval){ .sival_int = 4 }));
	ksu_update();

	for (int i = 0; i <= 4; i++) {
		siginfo_t info = take_signal(SIGNO);

		ASSERT_EQ(info.si_int, i);
		ASSERT_EQ(info.si_code, i == 1 || i == 4 ? SI_QUEUE : SI_TIMER);
	}
	ASSERT_FALSE(is_pending(SIGNO));
}

static void *take_two(void *arg)
{
	ksu_await("updated");
	ASSERT_EQ(take_signal(SIGNO).si_ptr, arg);
	ASSERT_EQ(take_signal(SIGNO).si_ptr, arg);
	return NULL;
}

TEST_CARRY(signal_goes_to_its_thread)
{
	long value = 0x1122334455667788;
	pthread_t thread;
	pid_t tid;

	block_signal(SIGNO);
	thread = ksu_thread(take_two, (void *)value, &tid);
	set(create_for(CLOCK_MONOTONIC, SIGEV_THREAD_ID, tid, value), 0, 1, PERIOD);
	ksu_update();
	ASSERT_FALSE(is_pending(SIGNO));
	ksu_post("updated");
	ksu_thread_join(thread);
}

static void *leave_timers(void *arg)
{
	int *ids = arg;

	ids[0] = create_for(CLOCK_MONOTONIC, SIGEV_THREAD_ID, gettid(), 0);
	ids[1] = create(CLOCK_THREAD_CPUTIME_ID);
	set(ids[1], 0, NEVER, 0);
	return NULL;
}

TEST_CARRY(timers_outlive_their_thread)
{
	struct itimerspec spec = setting(PERIOD, 0);
	int ids[2];
	pid_t tid;

	ksu_thread_join(ksu_thread(leave_timers, ids, &tid));
	WAIT_FOR(!ksu_task_state(tid));
	ksu_update();
	expire(ids[0]);
	ASSERT_ERRNO(syscall(SYS_timer_settime, ids[1], 0, &spec, NULL), ESRCH);
}

static int create_on_process(pid_t pid)
{
	clockid_t clock;

	ASSERT_EQ(clock_getcpuclockid(pid, &clock), 0);
	return create(clock);
}

static void burn_after_update(void)
{
	ksu_await("updated");
	for (;;)
		getppid();
}

TEST_CARRY(timer_counts_another_process)
{
	pid_t child = CHILD(burn_after_update());

	set(create_on_process(child), 0, 20 * PERIOD, 0);
	ksu_update();
	ksu_post("updated");
	take_signal(SIGNO);
	ksu_kill(child);
}

TEST(timer_on_a_process_that_is_not_kept_is_refused)
{
	pid_t child = CHILD(create_on_process(1); ksu_post("created"); ksu_idle());

	ksu_await("created");
	ksu_assert_refused(child, KSU_BLOCKER_TASK, 0, "CPU time of pid 1,");
	ksu_kill(child);
}

static long signals_charged(void)
{
	return atol(ksu_field(ksu_read_file("/proc/self/status"), "SigQ"));
}

static void update_as_user(void)
{
	ASSERT_OK(setuid(47113));
	create(CLOCK_MONOTONIC);
	create(CLOCK_MONOTONIC);
	ASSERT_OK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){ 1, 1 }));
	ASSERT_EQ(signals_charged(), 2);
	ksu_post("ready");
	ksu_await("updated");
	ASSERT_EQ(signals_charged(), 2);
}

TEST_CARRY(timers_are_charged_to_their_user)
{
	pid_t child = CHILD(update_as_user());

	ksu_await("ready");
	ksu_update();
	ksu_post("updated");
	ksu_join(child);
}
