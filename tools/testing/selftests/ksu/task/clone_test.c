// SPDX-License-Identifier: GPL-2.0
/* What tasks share, many threads, and trees that never hold still. */
#include <sched.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "task.h"

#define STACK_SIZE	(128 * 1024)
#define SHARED_FD	100
#define NR_THREADS	200

struct sharing {
	const char *name;
	int flags;
};

static const struct sharing sharings[] = {
	{ "process_shares_nothing", 0 },
	{ "process_shares_files", CLONE_FILES },
	{ "process_shares_fs", CLONE_FS },
	{ "process_shares_vm", CLONE_VM },
	{ "process_shares_all_three", CLONE_FILES | CLONE_FS | CLONE_VM },
};

static atomic_int written;

static int change_everything(void *unused)
{
	member_hold(0);
	ASSERT_OK(dup2(STDIN_FILENO, SHARED_FD));
	umask(077);
	written = 1;
	return 0;
}

static void assert_shared(int flags)
{
	ASSERT_EQ(fcntl(SHARED_FD, F_GETFD) >= 0, !!(flags & CLONE_FILES));
	ASSERT_EQ(umask(0), flags & CLONE_FS ? 077 : 022);
	ASSERT_EQ(written, !!(flags & CLONE_VM));
}

static pid_t clone_process(int (*fn)(void *), int flags)
{
	return ASSERT_OK(clone(fn, malloc(STACK_SIZE) + STACK_SIZE, flags | SIGCHLD, NULL));
}

static void process_shares(void)
{
	const struct sharing *row = ksu_row;
	pid_t child;

	umask(022);
	child = clone_process(change_everything, row->flags);
	update_with(1);
	ksu_join(child);
	assert_shared(row->flags);
}

static void __attribute__((constructor)) add_sharings(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(sharings); i++)
		ksu_add_case(sharings[i].name, KSU_CASE_CARRY, process_shares, &sharings[i]);
}

static void *unshare_and_change(void *flags)
{
	ASSERT_OK(unshare((long)flags));
	change_everything(NULL);
	return NULL;
}

static void thread_unshares(long flags)
{
	pthread_t thread;

	umask(022);
	thread = ksu_thread(unshare_and_change, (void *)flags, NULL);
	update_with(1);
	ksu_thread_join(thread);
	assert_shared(~flags);
}

TEST_CARRY(thread_shares_everything)
{
	thread_unshares(0);
}

TEST_CARRY(thread_has_its_own_files)
{
	thread_unshares(CLONE_FILES);
}

TEST_CARRY(thread_has_its_own_fs)
{
	thread_unshares(CLONE_FS);
}

static int idle(void *unused)
{
	ksu_idle();
}

static void refuse_sharing(int flags, const char *text)
{
	pid_t child = clone_process(idle, flags);

	ksu_assert_refused(child, KSU_BLOCKER_TASK, 0, text);
	ksu_kill(child);
}

TEST(files_shared_with_an_outsider)
{
	refuse_sharing(CLONE_FILES, "not kept");
}

TEST(fs_shared_with_an_outsider)
{
	refuse_sharing(CLONE_FS, "not kept");
}

TEST(vm_shared_with_an_outsider)
{
	refuse_sharing(CLONE_VM, "not kept");
}

TEST(signal_handlers_shared_between_processes)
{
	pid_t child = CHILD(clone_process(idle, CLONE_VM | CLONE_SIGHAND); ksu_post("cloned");
			    ksu_idle());

	ksu_await("cloned");
	ksu_assert_refused(child, KSU_BLOCKER_TASK, 0, "signal");
}

static pthread_barrier_t barrier;
static __thread long own_number;

static void *wait_at_barrier(void *number)
{
	own_number = (long)number;
	pthread_barrier_wait(&barrier);
	ASSERT_EQ(own_number, number);
	return (void *)(long)gettid();
}

TEST_CARRY(two_hundred_threads)
{
	pthread_t threads[NR_THREADS];
	pid_t tids[NR_THREADS];

	ASSERT_EQ(pthread_barrier_init(&barrier, NULL, NR_THREADS + 1), 0);
	for (long i = 0; i < NR_THREADS; i++)
		threads[i] = ksu_thread(wait_at_barrier, (void *)i, &tids[i]);
	ksu_update();

	ASSERT_EQ(atoi(status_field(getpid(), "Threads")), NR_THREADS + 1);
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < NR_THREADS; i++)
		ASSERT_EQ(ksu_thread_join(threads[i]), tids[i]);
}

/* Each of these makes one short-lived task, and checks the result that it leaves. */
static void fork_once(void)
{
	static int round;
	int code = ++round % 256, status;
	pid_t child = CHILD(ksu_join(CHILD()); _exit(code));

	ASSERT_EQ(waitpid(child, &status, 0), child);
	ASSERT_EQ(status, W_EXITCODE(code, 0));
	ASSERT_ERRNO(wait(NULL), ECHILD);
}

static void *echo(void *value)
{
	return value;
}

static void thread_once(void)
{
	ASSERT_EQ(ksu_thread_join(ksu_thread(echo, &written, NULL)), &written);
}

static void vfork_once(void)
{
	pid_t child = vfork();

	if (!child) {
		execl("/bin/true", "true", NULL);
		_exit(127);
	}
	ksu_join(ASSERT_OK(child));
}

static void churn(void (*once)(void), int member)
{
	ASSERT_OK(nice(10));
	once();
	ksu_post(ksu_format("member%d", member));
	while (!ksu_posted("updated"))
		once();
	once();
}

static void churn_all(void)
{
	pid_t forks = CHILD(churn(fork_once, 0));
	pid_t threads = CHILD(churn(thread_once, 1));
	pid_t vforks = CHILD(churn(vfork_once, 2));

	ksu_join(forks);
	ksu_join(threads);
	ksu_join(vforks);
}

TEST_CARRY_BUSY(forks_and_exits_all_the_time)
{
	pid_t child = CHILD(churn_all());

	WAIT_FOR(ksu_posted("member0") && ksu_posted("member1") && ksu_posted("member2"));
	ksu_update();
	update_with(3);
	ksu_join(child);
}

TEST(pauses_catch_a_changing_tree)
{
	pid_t child = CHILD(churn_all());

	WAIT_FOR(ksu_posted("member0") && ksu_posted("member1") && ksu_posted("member2"));
	for (int i = 0; i < 20; i++) {
		ksu_pause(child);
		ksu_sleep_ms(i);
	}
	/* All but four tasks are short-lived. */
	WAIT_FOR(ksu_control || ksu_count_records(ksu_pause_and_show(child), "task") > 4);
	ksu_post("updated");
	ksu_join(child);
}

static int hold_vfork_parent(void *unused)
{
	member_hold(0);
	return 0;
}

/* The parent cannot be parked until its child lets go, so the wait must end. */
TEST_ALONE(lingering_vfork_child_is_named)
{
	pid_t parent = CHILD(ksu_join(clone_process(hold_vfork_parent, CLONE_VM | CLONE_VFORK)));
	struct ksu_blocker blockers[2];

	ksu_await("member0");
	ASSERT_GE(ksu_check(&parent, 1, blockers, ARRAY_SIZE(blockers)), 2);
	ASSERT_EQ(blockers[0].pid, parent);
	ASSERT_EQ(stat_field(blockers[1].pid, STAT_PPID), parent);
	ASSERT_CONTAINS(blockers[1].reason, "vfork");
	ksu_post("updated");
	ksu_join(parent);
}
