// SPDX-License-Identifier: GPL-2.0
/* Tasks that cannot pause at once, and are waited for: those in vfork(), or waiting for a disk. */
#include <sched.h>
#include <spawn.h>
#include <sys/stat.h>

#include "task.h"

static char *true_argv[] = { "true", NULL };

static void spawn_with(const posix_spawn_file_actions_t *actions)
{
	pid_t child;

	ASSERT_EQ(posix_spawn(&child, "/bin/true", actions, NULL, true_argv, environ), 0);
	ksu_join(child);
}

static void spawn_once(void)
{
	spawn_with(NULL);
}

static int exec_true(void *unused)
{
	return execv("/bin/true", true_argv);
}

/* This is how systemd 257 and Go start a program. */
static void spawn_with_pidfd_once(void)
{
	static char stack[64 * 1024] __attribute__((aligned(16)));
	siginfo_t info;
	int pidfd;

	ASSERT_OK(clone(exec_true, stack + sizeof(stack),
			CLONE_VM | CLONE_VFORK | CLONE_PIDFD | SIGCHLD, NULL, &pidfd));
	ASSERT_OK(waitid(P_PIDFD, pidfd, &info, WEXITED));
	ASSERT_EQ(info.si_code, CLD_EXITED);
	ASSERT_EQ(info.si_status, 0);
	ASSERT_OK(close(pidfd));
}

static void shell_once(void)
{
	ASSERT_EQ(system("/bin/true; /bin/true | /bin/true"), 0);
}

static void sync_once(void)
{
	static char block[4096];
	int fd = ASSERT_OK(open("synced", O_WRONLY | O_CREAT | O_TRUNC, 0600));

	ASSERT_EQ(write(fd, block, sizeof(block)), sizeof(block));
	ASSERT_OK(fsync(fd));
	ASSERT_OK(close(fd));
}

static void (*const loops[])(void) = { spawn_once, spawn_with_pidfd_once, shell_once, sync_once };

static void loop(size_t index)
{
	ASSERT_OK(nice(10));
	loops[index]();
	ksu_post(ksu_format("loop%zu", index));
	while (!ksu_posted("done"))
		loops[index]();
	loops[index]();
}

static void run_loops(void)
{
	pid_t children[ARRAY_SIZE(loops)];

	for (size_t i = 0; i < ARRAY_SIZE(loops); i++)
		children[i] = CHILD(loop(i));
	for (size_t i = 0; i < ARRAY_SIZE(loops); i++)
		ksu_join(children[i]);
}

static pid_t start_loops(void)
{
	pid_t parent = CHILD(run_loops());

	for (size_t i = 0; i < ARRAY_SIZE(loops); i++)
		WAIT_FOR(ksu_posted(ksu_format("loop%zu", i)));
	return parent;
}

TEST(busy_loops_never_block_a_dry_run)
{
	pid_t parent = start_loops();

	for (int i = 0; i < 30; i++) {
		ksu_pause(parent);
		ksu_sleep_ms(i);
	}
	ksu_post("done");
	ksu_join(parent);
}

TEST_CARRY_BUSY(busy_loops_never_block_an_update)
{
	pid_t parent = start_loops();

	ksu_update();
	ksu_update();
	ksu_post("done");
	ksu_join(parent);
}

/* Opens the FIFO only once it has been kept from running for a while, which is by the pause. */
static void open_after_a_pause(void)
{
	int64_t before;

	ksu_await("pausing");
	do {
		before = ksu_now(CLOCK_MONOTONIC);
		ksu_sleep_ms(10);
	} while (!ksu_control && ksu_now(CLOCK_MONOTONIC) - before < 800 * NSEC_PER_MSEC);
	ASSERT_OK(close(ASSERT_OK(open("fifo", O_WRONLY))));
}

static void spawn_from_fifo(void)
{
	pid_t writer = CHILD(open_after_a_pause());
	posix_spawn_file_actions_t actions;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "fifo", O_RDONLY, 0);
	ksu_post("spawning");
	spawn_with(&actions);
	ksu_join(writer);
	ksu_await("done");
}

TEST_ALONE(vfork_child_may_wait_for_another_process)
{
	pid_t parent;

	ASSERT_OK(mkfifo("fifo", 0600));
	parent = CHILD(spawn_from_fifo());
	WAIT_FOR(ksu_posted("spawning") && ksu_blocked_in(parent) == SYS_clone3);
	ksu_post("pausing");
	ksu_pause(parent);
	ksu_post("done");
	ksu_join(parent);
}
