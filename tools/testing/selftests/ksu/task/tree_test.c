// SPDX-License-Identifier: GPL-2.0
/* Ids, kinship, sessions and groups; zombies and stopped tasks. */
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "task.h"

#define NOBODY 65534

static void hold_ids(int member)
{
	pid_t pid = getpid(), tid = gettid(), ppid = getppid(), pgid = getpgrp(), sid = getsid(0);

	member_hold(member);
	ASSERT_EQ(getpid(), pid);
	ASSERT_EQ(gettid(), tid);
	ASSERT_EQ(getppid(), ppid);
	ASSERT_EQ(getpgrp(), pgid);
	ASSERT_EQ(getsid(0), sid);
}

static siginfo_t wait_info(pid_t pid, int options)
{
	siginfo_t info = {};

	ASSERT_OK(waitid(P_PID, pid, &info, options));
	return info;
}

static sigset_t block_signal(int sig)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, sig);
	ASSERT_OK(sigprocmask(SIG_BLOCK, &set, NULL));
	return set;
}

static int take_signal(const sigset_t *set)
{
	return sigtimedwait(set, NULL, &(struct timespec){});
}

/* Leaves one child in the old session, which no fork could do afterwards. */
static void lead_new_session(void)
{
	pid_t before = CHILD(hold_ids(0)), after;

	ASSERT_OK(setsid());
	after = CHILD(ASSERT_OK(setpgid(0, 0)); hold_ids(1));
	hold_ids(2);
	ksu_join(before);
	ksu_join(after);
}

TEST_CARRY(sessions_and_groups)
{
	pid_t session = CHILD(lead_new_session());
	pid_t first = CHILD(hold_ids(3));
	pid_t leader = CHILD(ASSERT_OK(setpgid(0, 0)); ksu_post("group"); hold_ids(4));
	pid_t last = CHILD(ksu_await("group"); ASSERT_OK(setpgid(0, leader)); hold_ids(5));

	update_with(6);
	ksu_join(session);
	ksu_join(first);
	ksu_join(leader);
	ksu_join(last);
}

TEST_CARRY(leader_stays_a_leader)
{
	ksu_update();
	ASSERT_ERRNO(setsid(), EPERM);
	ASSERT_ERRNO(setpgid(0, 0), EPERM);
	ksu_join(CHILD(ASSERT_OK(setpgid(0, 0))));
	ksu_join(CHILD(ASSERT_OK(setsid())));
}

static void descend(int depth)
{
	pid_t child = depth ? CHILD(descend(depth - 1)) : 0;

	hold_ids(depth);
	if (child)
		ksu_join(child);
}

TEST_CARRY(deep_tree)
{
	pid_t child = CHILD(descend(11));

	update_with(12);
	ksu_join(child);
}

TEST_CARRY(dead_session_leader)
{
	pid_t leader;
	int status;

	ASSERT_OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	leader = CHILD(ASSERT_OK(setsid()); CHILD(ksu_await("orphaned"); hold_ids(0)));
	ksu_join(leader);
	ksu_post("orphaned");
	WAIT_FOR(ksu_posted("member0"));
	ksu_update();

	ASSERT_ERRNO(kill(leader, 0), ESRCH);
	ASSERT_OK(kill(-leader, 0));
	ASSERT_ERRNO(ksu_fork_as(leader), EEXIST);
	ksu_post("updated");
	ASSERT_OK(waitpid(-leader, &status, 0));
	ASSERT_EQ(status, 0);
}

TEST_CARRY(dead_group_leader)
{
	pid_t leader = CHILD(ksu_idle()), member = CHILD(ksu_idle());

	ASSERT_OK(setpgid(leader, leader));
	ASSERT_OK(setpgid(member, leader));
	ksu_kill(leader);
	ksu_update();

	ASSERT_EQ(getpgid(member), leader);
	ksu_join(CHILD(ASSERT_OK(setpgid(0, leader))));
	ksu_kill(member);
	ASSERT_ERRNO(kill(-leader, 0), ESRCH);
}

static void await_adoption(pid_t reaper)
{
	member_hold(0);
	WAIT_FOR(getppid() == reaper);
	_exit(7);
}

TEST_CARRY(subreaper_adopts)
{
	pid_t self = getpid(), parent;
	int flag, status;

	ASSERT_OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	parent = CHILD(CHILD(await_adoption(self)); member_hold(1));
	update_with(2);

	ASSERT_OK(prctl(PR_GET_CHILD_SUBREAPER, &flag));
	ASSERT_EQ(flag, 1);
	ksu_join(parent);
	ASSERT_OK(wait(&status));
	ASSERT_EQ(status, W_EXITCODE(7, 0));
}

static void *fork_from_thread(void *unused)
{
	pid_t child = CHILD(hold_ids(0));

	hold_ids(1);
	ksu_await("looked");
	ASSERT_EQ(waitpid(child, NULL, __WNOTHREAD), child);
	return NULL;
}

TEST_CARRY(child_of_a_thread)
{
	pthread_t thread = ksu_thread(fork_from_thread, NULL, NULL);

	update_with(2);
	ASSERT_ERRNO(waitpid(-1, NULL, WNOHANG | __WNOTHREAD), ECHILD);
	ksu_post("looked");
	ksu_thread_join(thread);
}

TEST_CARRY(children_keep_their_order)
{
	char *children;

	for (int i = 0; i < 3; i++) {
		CHILD(ksu_idle());
		CHILD();
	}
	children = ksu_read_file("/proc/thread-self/children");
	ksu_update();
	ASSERT_STREQ(ksu_read_file("/proc/thread-self/children"), children);
}

static void await_parent_death(void)
{
	sigset_t set = block_signal(SIGUSR1);

	ASSERT_OK(prctl(PR_SET_PDEATHSIG, SIGUSR1));
	member_hold(0);
	ASSERT_ERRNO(take_signal(&set), EAGAIN);
	ksu_post("quiet");
	WAIT_FOR(take_signal(&set) == SIGUSR1);
	ksu_post("signalled");
}

TEST_CARRY(parent_death_signal)
{
	pid_t parent = CHILD(CHILD(await_parent_death()); ksu_await("quiet"));

	update_with(1);
	ksu_join(parent);
	WAIT_FOR(ksu_posted("signalled"));
}

TEST_CARRY(exec_is_remembered)
{
	pid_t forked = CHILD(ksu_idle());
	pid_t execed = CHILD(ASSERT_OK(execlp("sleep", "sleep", "1d", NULL)));

	ksu_wait_blocked(execed, SYS_clock_nanosleep);
	ksu_update();
	ASSERT_OK(setpgid(forked, forked));
	ASSERT_ERRNO(setpgid(execed, execed), EACCES);
}

/* A parent that has exec'd gets SIGCHLD instead, so the generations must agree. */
TEST_CARRY(exit_signal)
{
	sigset_t set = block_signal(SIGUSR2);
	pid_t child = ASSERT_OK(syscall(SYS_clone, SIGUSR2, 0, NULL, NULL, 0));

	if (!child) {
		member_hold(0);
		_exit(0);
	}
	update_with(1);
	WAIT_FOR(take_signal(&set) == SIGUSR2);
	ASSERT_ERRNO(waitpid(child, NULL, 0), ECHILD);
	ASSERT_EQ(waitpid(child, NULL, __WCLONE), child);
}

TEST_CARRY(zombies_keep_their_status)
{
	pid_t exited = CHILD(ASSERT_OK(setsid()); ASSERT_OK(setuid(NOBODY)); _exit(42));
	pid_t killed = CHILD(prctl(PR_SET_NAME, "victim"); raise(SIGTERM));
	siginfo_t info;

	wait_info(exited, WEXITED | WNOWAIT);
	wait_info(killed, WEXITED | WNOWAIT);
	ksu_update();
	ksu_update();

	ASSERT_EQ(ksu_task_state(exited), 'Z');
	ASSERT_EQ(getsid(exited), exited);
	ASSERT_STREQ(status_field(killed, "Name"), "victim");
	info = wait_info(exited, WEXITED | WNOHANG);
	ASSERT_EQ(info.si_code, CLD_EXITED);
	ASSERT_EQ(info.si_status, 42);
	ASSERT_EQ(info.si_uid, NOBODY);
	info = wait_info(killed, WEXITED | WNOHANG);
	ASSERT_EQ(info.si_code, CLD_KILLED);
	ASSERT_EQ(info.si_status, SIGTERM);
	ASSERT_ERRNO(wait(NULL), ECHILD);
}

TEST_CARRY(zombie_keeps_its_scheduling)
{
	pid_t child = CHILD(ASSERT_OK(setpriority(PRIO_PROCESS, 0, 7)));
	cpu_set_t before, after;

	wait_info(child, WEXITED | WNOWAIT);
	ASSERT_OK(sched_getaffinity(child, sizeof(before), &before));
	ksu_update();

	ASSERT_OK(sched_getaffinity(child, sizeof(after), &after));
	ASSERT_TRUE(CPU_EQUAL(&before, &after));
	ASSERT_EQ(getpriority(PRIO_PROCESS, child), 7);
	ksu_join(child);
}

TEST_CARRY(zombie_signals_once)
{
	sigset_t set = block_signal(SIGCHLD);
	pid_t child = CHILD();

	WAIT_FOR(take_signal(&set) == SIGCHLD);
	ksu_update();
	ASSERT_ERRNO(take_signal(&set), EAGAIN);
	ksu_join(child);
}

TEST_CARRY(zombie_outlasts_ignored_sigchld)
{
	pid_t child = CHILD(_exit(3));

	wait_info(child, WEXITED | WNOWAIT);
	signal(SIGCHLD, SIG_IGN);
	ksu_update();
	ASSERT_EQ(wait_info(child, WEXITED | WNOHANG).si_status, 3);
}

static void *hold_thread(void *member)
{
	hold_ids((long)member);
	return NULL;
}

static void hold_two_threads(void)
{
	pthread_t thread = ksu_thread(hold_thread, (void *)0, NULL);

	hold_ids(1);
	ksu_thread_join(thread);
}

TEST_CARRY(stopped_stays_stopped)
{
	sigset_t set = block_signal(SIGCHLD);
	pid_t child = CHILD(hold_two_threads());

	WAIT_FOR(ksu_posted("member0") && ksu_posted("member1"));
	ASSERT_OK(kill(child, SIGSTOP));
	wait_info(child, WSTOPPED);
	WAIT_FOR(take_signal(&set) == SIGCHLD);
	ksu_update();
	update_with(2);

	WAIT_FOR(ksu_task_state(child) == 'T');
	ASSERT_EQ(wait_info(child, WSTOPPED | WCONTINUED | WEXITED | WNOHANG).si_pid, 0);
	ASSERT_ERRNO(take_signal(&set), EAGAIN);
	ASSERT_OK(kill(child, SIGCONT));
	ksu_join(child);
}

TEST_CARRY(stop_is_reported_once)
{
	pid_t child = CHILD(ASSERT_OK(setpgid(0, 0)); raise(SIGTSTP));

	wait_info(child, WSTOPPED | WNOWAIT);
	ksu_update();

	ASSERT_EQ(wait_info(child, WSTOPPED | WNOHANG).si_status, SIGTSTP);
	ASSERT_EQ(wait_info(child, WSTOPPED | WNOHANG).si_pid, 0);
	ASSERT_OK(kill(child, SIGCONT));
	ksu_join(child);
}

TEST_CARRY(continuation_is_reported_once)
{
	pid_t child = CHILD(raise(SIGSTOP); member_hold(0); ksu_idle());

	wait_info(child, WSTOPPED);
	ASSERT_OK(kill(child, SIGCONT));
	update_with(1);

	ASSERT_EQ(wait_info(child, WCONTINUED | WNOHANG).si_code, CLD_CONTINUED);
	ASSERT_EQ(wait_info(child, WCONTINUED | WNOHANG).si_pid, 0);
}

TEST_CARRY(signal_waits_for_the_stopped)
{
	pid_t child = CHILD(raise(SIGSTOP); ksu_idle());

	wait_info(child, WSTOPPED);
	ASSERT_OK(kill(child, SIGUSR1));
	ksu_update();

	WAIT_FOR(ksu_task_state(child) == 'T');
	ASSERT_OK(kill(child, SIGCONT));
	ASSERT_EQ(wait_info(child, WEXITED).si_status, SIGUSR1);
}

TEST(pause_leaves_the_stopped_stopped)
{
	pid_t child = CHILD(raise(SIGSTOP));

	wait_info(child, WSTOPPED);
	ksu_pause(child);
	WAIT_FOR(ksu_task_state(child) == 'T');
	ASSERT_EQ(wait_info(child, WSTOPPED | WCONTINUED | WEXITED | WNOHANG).si_pid, 0);
	ASSERT_OK(kill(child, SIGCONT));
	ksu_join(child);
}

static void *outlive_main_thread(void *unused)
{
	hold_ids(0);
	ksu_await("looked");
	ksu_write_file("written", "by the survivor");
	exit(9);
}

TEST_CARRY(main_thread_has_exited)
{
	pid_t child = CHILD(ksu_thread(outlive_main_thread, NULL, NULL); syscall(SYS_exit, 0));

	WAIT_FOR(ksu_task_state(child) == 'Z');
	ksu_update();
	update_with(1);

	ASSERT_EQ(ksu_task_state(child), 'Z');
	ASSERT_STREQ(status_field(child, "Threads"), "2");
	ASSERT_EQ(wait_info(child, WEXITED | WNOHANG).si_pid, 0);
	ksu_post("looked");
	ASSERT_EQ(wait_info(child, WEXITED).si_status, 9);
	ASSERT_STREQ(ksu_read_file("written"), "by the survivor");
}

static void *exec_after_update(void *unused)
{
	member_hold(0);
	ASSERT_OK(execlp("sh", "sh", "-c", "echo $$ >pid", NULL));
	return NULL;
}

TEST_CARRY(thread_execs_afterwards)
{
	pid_t child = CHILD(ksu_thread(exec_after_update, NULL, NULL); ksu_idle());

	update_with(1);
	ksu_join(child);
	ASSERT_EQ(atoi(ksu_read_file("pid")), child);
}
