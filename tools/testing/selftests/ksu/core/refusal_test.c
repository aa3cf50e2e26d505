// SPDX-License-Identifier: GPL-2.0
/* What is not carried is refused by name, and comes to no harm. */
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

#include "core.h"

TEST(blocker_names_process_and_descriptor)
{
	pid_t child = IDLE_CHILD(prctl(PR_SET_NAME, "culprit"); open_blocker());
	struct ksu_blocker blocker;

	ASSERT_EQ(ksu_check(&child, 1, &blocker, 1), 1);
	ASSERT_EQ(blocker.kind, KSU_BLOCKER_FD);
	ASSERT_EQ(blocker.pid, child);
	ASSERT_EQ(blocker.fd, BLOCKING_FD);
	ASSERT_STREQ(blocker.comm, "culprit");
	ASSERT_CONTAINS(blocker.reason, "userfaultfd");
}

static void hold_blocker_for_a_while(int fd)
{
	char bytes[8] = "";

	open_blocker();
	ksu_post("opened");
	ksu_await("refused");
	ASSERT_OK(close(BLOCKING_FD));
	ksu_post("closed");
	ksu_await("updated");
	ASSERT_EQ(read(fd, bytes, sizeof(bytes)), 6);
	ASSERT_STREQ(bytes, "queued");
}

static void fill_pipe_and_block(void)
{
	int fds[2];

	ASSERT_OK(pipe(fds));
	ASSERT_EQ(write(fds[1], "queued", 6), 6);
	hold_blocker_for_a_while(fds[0]);
}

TEST_CARRY(retry_works)
{
	pid_t child = CHILD(fill_pipe_and_block());

	ksu_await("opened");
	ksu_assert_refused(child, KSU_BLOCKER_FD, BLOCKING_FD, "userfaultfd");
	ksu_post("refused");
	ksu_await("closed");
	ksu_pause(child);
	ksu_update();
	ksu_post("updated");
	ksu_join(child);
}

TEST(pipe_to_a_process_that_is_not_kept)
{
	int fds[2];
	pid_t child;
	char byte;

	ASSERT_OK(pipe(fds));
	child = CHILD(close(fds[1]); ASSERT_EQ(read(fds[0], &byte, 1), 1));
	close(fds[0]);
	ksu_wait_blocked(child, SYS_read);
	ksu_assert_refused(child, KSU_BLOCKER_FD, fds[0], "not kept");
	ASSERT_EQ(write(fds[1], "x", 1), 1);
	ksu_join(child);
}

TEST(traced_process)
{
	pid_t child = IDLE_CHILD();

	ASSERT_OK(ptrace(PTRACE_SEIZE, child, NULL, NULL));
	ksu_assert_refused(child, KSU_BLOCKER_TASK, 0, "trac");
}

TEST(process_stopped_by_its_tracer)
{
	pid_t child = CHILD(ASSERT_OK(ptrace(PTRACE_TRACEME, 0, NULL, NULL)); raise(SIGSTOP));

	ASSERT_EQ(waitpid(child, NULL, 0), child);
	ksu_assert_refused(child, KSU_BLOCKER_TASK, 0, "trac");
	ASSERT_OK(ptrace(PTRACE_DETACH, child, NULL, NULL));
	ksu_join(child);
}

static void trace(pid_t pid)
{
	ASSERT_OK(ptrace(PTRACE_SEIZE, pid, NULL, NULL));
}

TEST(tracer)
{
	pid_t outsider = IDLE_CHILD();

	ksu_assert_refused(IDLE_CHILD(trace(outsider)), KSU_BLOCKER_TASK, 0, "trac");
}

static const struct namespace {
	const char *name;
	int flag;
} namespaces[] = {
	{ "cgroup", CLONE_NEWCGROUP },
	{ "ipc", CLONE_NEWIPC },
	{ "network", CLONE_NEWNET },
};

static void namespace_is_refused(void)
{
	const struct namespace *row = ksu_row;
	pid_t child = IDLE_CHILD(ASSERT_OK(unshare(row->flag)));

	ksu_assert_refused(child, KSU_BLOCKER_TASK, 0, "namespace");
}

static void __attribute__((constructor)) add_namespaces(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(namespaces); i++)
		ksu_add_case(ksu_format("%s_namespace", namespaces[i].name), KSU_CASE_PLAIN,
			     namespace_is_refused, &namespaces[i]);
}
