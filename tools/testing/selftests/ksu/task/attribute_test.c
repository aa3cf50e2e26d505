// SPDX-License-Identifier: GPL-2.0
/* Scheduling, prctl() state, names and times. */
#include <linux/ioprio.h>
#include <sched.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "task.h"

#define RESET_ON_FORK	1
#define BURN_NS		(50 * NSEC_PER_MSEC)

/* struct sched_attr, which only newer C libraries declare. */
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime, deadline, period;
};

static const struct {
	const char *name;
	struct scheduling attr;
} policies[] = {
	{ "nice", { .policy = SCHED_OTHER, .nice = -7 } },
	{ "batch", { .policy = SCHED_BATCH, .nice = 5, .flags = RESET_ON_FORK } },
	{ "idle", { .policy = SCHED_IDLE } },
	{ "fifo", { .policy = SCHED_FIFO, .priority = 12 } },
	{ "round_robin", { .policy = SCHED_RR, .priority = 3, .flags = RESET_ON_FORK } },
	{ "deadline", { .policy = SCHED_DEADLINE, .runtime = 20 * NSEC_PER_MSEC,
			.deadline = 150 * NSEC_PER_MSEC, .period = 200 * NSEC_PER_MSEC } },
};

static struct scheduling get_scheduling(void)
{
	struct scheduling attr = {};

	ASSERT_OK(syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0));
	return attr;
}

static void *hold_policy(void *row)
{
	struct scheduling before = *(struct scheduling *)row, after;

	ASSERT_OK(syscall(SYS_sched_setattr, 0, &before, 0));
	before = get_scheduling();
	member_hold(0);
	after = get_scheduling();
	/* A kernel may report its default time slice there. */
	if (before.policy != SCHED_DEADLINE)
		after.runtime = before.runtime;
	ASSERT_MEMEQ(&after, &before, sizeof(before));
	return NULL;
}

static void policy_holds(void)
{
	pthread_t thread = ksu_thread(hold_policy, (void *)ksu_row, NULL);

	update_with(1);
	ASSERT_EQ(get_scheduling().policy, SCHED_OTHER);
	ksu_thread_join(thread);
}

static void __attribute__((constructor)) add_policies(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(policies); i++)
		ksu_add_case(ksu_format("scheduling_%s", policies[i].name), KSU_CASE_CARRY,
			     policy_holds, &policies[i].attr);
}

TEST_CARRY(own_time_slice)
{
	struct scheduling attr = { .policy = SCHED_OTHER, .runtime = 7 * NSEC_PER_MSEC };

	ksu_require("sched_slice");
	ASSERT_OK(syscall(SYS_sched_setattr, 0, &attr, 0));
	ksu_update();
	ASSERT_EQ(get_scheduling().runtime, attr.runtime);
}

static void *hold_cpu(void *cpu)
{
	cpu_set_t set, found;

	CPU_ZERO(&set);
	CPU_SET((long)cpu, &set);
	ASSERT_OK(sched_setaffinity(0, sizeof(set), &set));
	member_hold((long)cpu);
	ASSERT_OK(sched_getaffinity(0, sizeof(found), &found));
	ASSERT_TRUE(CPU_EQUAL(&found, &set));
	ASSERT_EQ(sched_getcpu(), cpu);
	return NULL;
}

TEST_CARRY(affinity)
{
	pthread_t first = ksu_thread(hold_cpu, (void *)0, NULL);
	pthread_t second = ksu_thread(hold_cpu, (void *)1, NULL);
	char *allowed = status_field(gettid(), "Cpus_allowed_list");

	update_with(2);
	ASSERT_STREQ(status_field(gettid(), "Cpus_allowed_list"), allowed);
	ksu_thread_join(first);
	ksu_thread_join(second);
}

TEST_CARRY(io_priority)
{
	const int priority = IOPRIO_PRIO_VALUE(IOPRIO_CLASS_BE, 6);

	ASSERT_OK(syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, priority));
	ksu_update();
	ASSERT_EQ(syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, 0), priority);
}

static const struct prctl_row {
	const char *name;
	int set, get;
	unsigned long first, second, value;
} prctls[] = {
	{ "timer_slack", PR_SET_TIMERSLACK, PR_GET_TIMERSLACK, 123456, 0, 123456 },
	{ "keep_caps", PR_SET_KEEPCAPS, PR_GET_KEEPCAPS, 1, 0, 1 },
	{ "no_huge_pages", PR_SET_THP_DISABLE, PR_GET_THP_DISABLE, 1, 0, 1 },
	{ "io_flusher", PR_SET_IO_FLUSHER, PR_GET_IO_FLUSHER, 1, 0, 1 },
	{ "machine_check_kill", PR_MCE_KILL, PR_MCE_KILL_GET, PR_MCE_KILL_SET, PR_MCE_KILL_EARLY,
	  PR_MCE_KILL_EARLY },
};

static void prctl_holds(void)
{
	const struct prctl_row *row = ksu_row;

	ASSERT_NE(prctl(row->get, 0, 0, 0, 0), row->value);
	ASSERT_OK(prctl(row->set, row->first, row->second, 0, 0));
	ksu_update();
	ASSERT_EQ(prctl(row->get, 0, 0, 0, 0), row->value);
}

static void __attribute__((constructor)) add_prctls(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(prctls); i++)
		ksu_add_case(prctls[i].name, KSU_CASE_CARRY, prctl_holds, &prctls[i]);
}

/* A child's default slack is what its parent had at the fork. */
TEST_CARRY(default_timer_slack)
{
	pid_t child;

	ASSERT_OK(prctl(PR_SET_TIMERSLACK, 7000));
	child = CHILD(ASSERT_OK(prctl(PR_SET_TIMERSLACK, 9000));
		      member_hold(0);
		      ASSERT_OK(prctl(PR_SET_TIMERSLACK, 0));
		      ASSERT_EQ(prctl(PR_GET_TIMERSLACK), 7000));
	ASSERT_OK(prctl(PR_SET_TIMERSLACK, 8000));
	update_with(1);
	ksu_join(child);
}

TEST(syscall_user_dispatch_is_refused)
{
	static char selector = SYSCALL_DISPATCH_FILTER_ALLOW;
	pid_t child = CHILD(ASSERT_OK(prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0,
					    &selector));
			    ksu_post("set");
			    ksu_idle());

	ksu_await("set");
	ksu_assert_refused(child, KSU_BLOCKER_TASK, 0, "dispatch");
}

TEST_CARRY(execution_domain)
{
	const int flags = ADDR_NO_RANDOMIZE | UNAME26;

	ASSERT_OK(personality(flags));
	ksu_update();
	ASSERT_EQ(personality(0xffffffff), flags);
}

TEST_CARRY(oom_score_and_its_floor)
{
	ksu_write_file("/proc/self/oom_score_adj", "300");
	ASSERT_OK(setuid(65534));
	ASSERT_OK(prctl(PR_SET_DUMPABLE, 1));
	ksu_write_file("/proc/self/oom_score_adj", "500");
	ksu_update();

	ASSERT_STREQ(ksu_read_file("/proc/self/oom_score_adj"), "500\n");
	ASSERT_ERRNO(write(ASSERT_OK(open("/proc/self/oom_score_adj", O_WRONLY)), "299", 3), EACCES);
	ksu_write_file("/proc/self/oom_score_adj", "300");
}

static void *hold_name(void *unused)
{
	ASSERT_OK(prctl(PR_SET_NAME, "fifteen\n\xff bytes"));
	member_hold(0);
	ASSERT_STREQ(ksu_read_file("/proc/thread-self/comm"), "fifteen\n\xff bytes\n");
	return NULL;
}

TEST_CARRY(names)
{
	pthread_t thread = ksu_thread(hold_name, NULL, NULL);

	ASSERT_OK(prctl(PR_SET_NAME, "main"));
	update_with(1);
	ASSERT_STREQ(ksu_read_file("/proc/self/comm"), "main\n");
	ksu_thread_join(thread);
}

TEST_CARRY(start_times)
{
	pid_t tasks[] = { getpid(), CHILD(ksu_idle()), CHILD(), 0 };
	long long started[ARRAY_SIZE(tasks)];

	ksu_thread(hold_name, NULL, &tasks[3]);
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		started[i] = stat_field(tasks[i], STAT_STARTTIME);
	ksu_update();
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		ASSERT_EQ(stat_field(tasks[i], STAT_STARTTIME), started[i]);
}

static void *burn(void *unused)
{
	int64_t end = ksu_now(CLOCK_THREAD_CPUTIME_ID) + BURN_NS;

	while (ksu_now(CLOCK_THREAD_CPUTIME_ID) < end)
		;
	return NULL;
}

static int64_t cpu_time(const struct rusage *usage)
{
	return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * NSEC_PER_SEC +
	       (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * 1000;
}

static struct rusage usage_of(int who)
{
	struct rusage usage;

	ASSERT_OK(getrusage(who, &usage));
	return usage;
}

static void assert_usage_runs_on(int who, const struct rusage *before)
{
	struct rusage after = usage_of(who);

	ASSERT_GE(cpu_time(&after), cpu_time(before));
	ASSERT_GE(after.ru_minflt, before->ru_minflt);
	ASSERT_GE(after.ru_nvcsw, before->ru_nvcsw);
}

TEST_CARRY(cpu_times_run_on)
{
	struct rusage self, own;
	int64_t thread, process;

	ksu_thread_join(ksu_thread(burn, NULL, NULL));
	burn(NULL);
	thread = ksu_now(CLOCK_THREAD_CPUTIME_ID);
	process = ksu_now(CLOCK_PROCESS_CPUTIME_ID);
	self = usage_of(RUSAGE_SELF);
	own = usage_of(RUSAGE_THREAD);
	ksu_update();

	ASSERT_GE(ksu_now(CLOCK_THREAD_CPUTIME_ID), thread);
	ASSERT_GE(ksu_now(CLOCK_PROCESS_CPUTIME_ID), process);
	/* The thread that has exited still counts, for the process alone. */
	thread = ksu_now(CLOCK_THREAD_CPUTIME_ID);
	ASSERT_GE(ksu_now(CLOCK_PROCESS_CPUTIME_ID) - thread, BURN_NS);
	assert_usage_runs_on(RUSAGE_SELF, &self);
	assert_usage_runs_on(RUSAGE_THREAD, &own);
}

TEST_CARRY(usage_of_children)
{
	pid_t zombie = CHILD(burn(NULL));
	struct rusage before, after;

	ksu_join(CHILD(burn(NULL)));
	WAIT_FOR(ksu_task_state(zombie) == 'Z');
	before = usage_of(RUSAGE_CHILDREN);
	ksu_update();

	after = usage_of(RUSAGE_CHILDREN);
	ASSERT_MEMEQ(&after, &before, sizeof(before));
	ASSERT_EQ(wait4(zombie, NULL, 0, &after), zombie);
	ASSERT_GE(cpu_time(&after), BURN_NS - NSEC_PER_MSEC);
}

static void *write_some(void *unused)
{
	int fd = ASSERT_OK(open(ksu_format("written-%d", gettid()), O_RDWR | O_CREAT, 0600));
	char page[4096] = "";

	ASSERT_EQ(pwrite(fd, page, sizeof(page), 0), sizeof(page));
	ASSERT_EQ(pread(fd, page, sizeof(page), 0), sizeof(page));
	ASSERT_OK(ftruncate(fd, 0));
	close(fd);
	return NULL;
}

static void write_in_every_way(void)
{
	write_some(NULL);
	ksu_thread_join(ksu_thread(write_some, NULL, NULL));
	ksu_join(CHILD(write_some(NULL)));
	/* So that it reads none of its code from the disk after the update. */
	raise(SIGSTOP);
}

static char *io_counters(pid_t pid)
{
	return ksu_format("%s%s", ksu_read_file("/proc/%d/io", pid),
			  ksu_read_file("/proc/%d/task/%d/io", pid, pid));
}

TEST_CARRY(io_counters_run_on)
{
	pid_t child;
	char *before;

	if (!ksu_both_have("io_accounting"))
		ksu_skip("a kernel has no /proc/PID/io");
	child = CHILD(write_in_every_way());
	ASSERT_EQ(waitpid(child, NULL, WUNTRACED), child);
	before = io_counters(child);
	ASSERT_GE(atoll(ksu_field(before, "wchar")), 3 * 4096);
	ksu_update();
	ASSERT_STREQ(io_counters(child), before);
}
