// SPDX-License-Identifier: GPL-2.0
/* Pid namespaces, and the processes in them. */
#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "box.h"

static pid_t zombie(int status)
{
	pid_t pid = CHILD(_exit(status));
	siginfo_t info;

	ASSERT_OK(waitid(P_PID, pid, &info, WEXITED | WNOWAIT));
	return pid;
}

static void *hold_thread(void *name)
{
	hold(name);
	return NULL;
}

static void be_init(int level, int depth)
{
	pid_t inner = 0, dead;
	pthread_t thread;

	ASSERT_EQ(getpid(), 1);
	ASSERT_OK(setsid());
	set_next_pid(1000 * level);
	dead = zombie(level);
	if (level < depth)
		inner = BOX(be_init(level + 1, depth));
	thread = ksu_thread(hold_thread, ksu_format("thread%d", level), NULL);

	hold(ksu_format("init%d", level));
	ksu_thread_join(thread);
	ASSERT_EQ(dead, 1000 * level);
	ASSERT_EQ(status_of(dead), W_EXITCODE(level, 0));
	if (inner)
		ksu_join(inner);
}

TEST_CARRY(nested_pids_hold_at_every_level)
{
	pid_t box = BOX(be_init(1, 3));

	update_with("init1", "init2", "init3", "thread1", "thread2", "thread3");
	ksu_join(box);
}

static void be_reaper(void)
{
	set_next_pid(700);
	hold("init");
	ksu_join(CHILD(ASSERT_EQ(getpid(), 700);
		       ASSERT_OK(kill(1, SIGKILL));
		       CHILD(WAIT_FOR(getppid() == 1))));
	ksu_join(701);
}

TEST_CARRY(init_reaps_and_is_immune_and_the_numbers_go_on)
{
	pid_t box = BOX(be_reaper());

	update_with("init");
	ksu_join(box);
}

static void outlive_leaders(void)
{
	set_next_pid(50);
	ksu_join(CHILD(ASSERT_OK(setsid());
		       ksu_join(CHILD(ASSERT_OK(setpgid(0, 0)); CHILD(ksu_idle())))));
	hold("init");
	ASSERT_EQ(getsid(52), 50);
	ASSERT_EQ(getpgid(52), 51);
	set_next_pid(50);
	ASSERT_EQ(zombie(0), 53);
	ASSERT_OK(kill(-51, SIGKILL));
	ASSERT_EQ(status_of(52), SIGKILL);
}

TEST_CARRY(session_and_group_outlive_their_leaders)
{
	pid_t box = BOX(outlive_leaders());

	update_with("init");
	ksu_join(box);
}

static void *succeed_leader(void *leader)
{
	ksu_thread_join((pthread_t)leader);
	WAIT_FOR(*ksu_field(ksu_read_file("/proc/self/status"), "State") == 'Z');
	be_reaper();
	exit(0);
}

TEST_CARRY(init_goes_on_without_its_main_thread)
{
	pid_t box = BOX(ksu_thread(succeed_leader, (void *)pthread_self(), NULL);
			syscall(SYS_exit, 0));

	update_with("init");
	ksu_join(box);
}

static void enter_namespace_of(pid_t pid)
{
	int fd = ASSERT_OK(open(ksu_format("/proc/%d/ns/pid", pid), O_RDONLY));

	ASSERT_OK(setns(fd, CLONE_NEWPID));
	close(fd);
}

/* Leaves the caller's later children in the caller's own namespace. */
static pid_t start_idle_init(void)
{
	pid_t init;

	ASSERT_OK(unshare(CLONE_NEWPID));
	init = CHILD(ksu_idle());
	enter_namespace_of(getpid());
	return init;
}

TEST_CARRY(a_visitor_has_its_parent_outside)
{
	pid_t init = start_idle_init(), visitor, dead;

	enter_namespace_of(init);
	visitor = CHILD(hold("visitor"); ASSERT_EQ(getppid(), 0); ksu_post("done"); ksu_idle());
	dead = zombie(5);
	update_with("visitor");

	ksu_await("done");
	ksu_join(CHILD(ASSERT_EQ(getpid(), 4)));
	ASSERT_OK(kill(init, SIGKILL));
	ASSERT_EQ(status_of(visitor), SIGKILL);
	ASSERT_EQ(status_of(dead), W_EXITCODE(5, 0));
	ASSERT_EQ(status_of(init), SIGKILL);
}

TEST_CARRY(a_namespace_waits_for_its_init)
{
	ASSERT_OK(unshare(CLONE_NEWPID));
	ksu_update();
	ksu_update();
	ASSERT_STREQ(namespace("pid_for_children"), "none");
	ksu_join(CHILD(ASSERT_EQ(getpid(), 1)));
}

TEST_CARRY(a_namespace_stays_closed_after_its_init)
{
	char *name;
	pid_t init;

	ASSERT_OK(unshare(CLONE_NEWPID));
	init = zombie(9);
	name = namespace("pid_for_children");

	ksu_update();
	ASSERT_ERRNO(fork(), ENOMEM);
	ASSERT_EQ(status_of(init), W_EXITCODE(9, 0));
	ksu_update();
	ASSERT_ERRNO(fork(), ENOMEM);
	ASSERT_STREQ(namespace("pid_for_children"), name);
}

static ino_t owner_of_namespace(void)
{
	int fd = ASSERT_OK(open("/proc/self/ns/pid", O_RDONLY));
	int owner = ASSERT_OK(ioctl(fd, NS_GET_USERNS));
	struct stat st;

	ASSERT_OK(fstat(owner, &st));
	close(owner);
	close(fd);
	return st.st_ino;
}

static void be_rootless(void)
{
	ino_t owner = owner_of_namespace();

	hold("init");
	ASSERT_EQ(owner_of_namespace(), owner);
	set_next_pid(100);
	/* The limit is one namespace, and this one still counts against it. */
	ksu_write_file("/proc/sys/user/max_pid_namespaces", "1");
	ASSERT_ERRNO(unshare(CLONE_NEWPID), ENOSPC);
}

TEST_CARRY(a_user_namespace_stays_the_owner)
{
	pid_t box = CHILD(ASSERT_OK(unshare(CLONE_NEWUSER | CLONE_NEWPID));
			  ksu_write_file("/proc/self/uid_map", "0 0 1");
			  ksu_join(CHILD(be_rootless())));

	update_with("init");
	ksu_join(box);
}

static void forbid_executable_memfds(void)
{
	const unsigned int mfd_exec = 0x10;

	ksu_write_file("/proc/sys/vm/memfd_noexec", "2");
	hold("init");
	ASSERT_ERRNO(memfd_create("code", mfd_exec), EACCES);
}

TEST_CARRY(memfd_noexec_still_binds)
{
	pid_t box;

	ksu_require("memfd_noexec");
	box = BOX(forbid_executable_memfds());
	update_with("init");
	ksu_join(box);
}

TEST(a_namespace_is_refused_without_its_init)
{
	pid_t init = start_idle_init();
	pid_t child = CHILD(enter_namespace_of(init); ksu_post("entered"); ksu_idle());

	ksu_await("entered");
	ksu_assert_refused(child, KSU_BLOCKER_TASK, 0,
			   ksu_format("without its init, which is pid %d", init));
}

/* The init cannot finish its exit until the visitor is reaped, which waits for a pause. */
static void reap_after_a_pause(void)
{
	pid_t init, visitor;
	int64_t start;

	ASSERT_OK(unshare(CLONE_NEWPID));
	init = CHILD(ksu_idle());
	visitor = CHILD(ksu_idle());
	ASSERT_OK(kill(init, SIGKILL));
	WAIT_FOR(ksu_task_state(visitor) == 'Z');
	do {
		start = ksu_now(CLOCK_MONOTONIC);
		ksu_post("ending");
		ksu_sleep_ms(10);
	} while (ksu_now(CLOCK_MONOTONIC) - start < NSEC_PER_SEC / 2 && !ksu_control);
	ASSERT_EQ(status_of(visitor), SIGKILL);
	ASSERT_EQ(status_of(init), SIGKILL);
	ksu_idle();
}

TEST(a_pause_lets_an_init_finish_its_exit)
{
	pid_t parent = CHILD(reap_after_a_pause());

	ksu_await("ending");
	ksu_pause(parent);
	ksu_kill(parent);
}
