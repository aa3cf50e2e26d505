// SPDX-License-Identifier: GPL-2.0
/* The terminals that block an update. */

#include <linux/tty.h>

#include "tty.h"

#define HOLDER(...) ({							\
	pid_t holder_ = CHILD(__VA_ARGS__; ksu_post("holds"); ksu_idle()); \
	ksu_await("holds");						\
	holder_;							\
})

static char *open_in_me(const char *side, const struct pty *pty)
{
	return ksu_format("%sterminal %s is open in pid %d (", side, pty->name, getpid());
}

TEST(master_outside)
{
	struct pty pty = open_pty();
	pid_t child = HOLDER(close(pty.master));

	close(pty.slave);
	ksu_assert_refused(child, KSU_BLOCKER_FD, pty.slave, open_in_me("the master of ", &pty));
}

TEST(slave_outside)
{
	struct pty pty = open_pty();
	pid_t child = HOLDER(close(pty.slave));

	close(pty.master);
	ksu_assert_refused(child, KSU_BLOCKER_FD, pty.master, open_in_me("", &pty));
}

TEST(shared_with_an_outsider)
{
	struct pty pty = open_pty();
	pid_t child = HOLDER();

	close(pty.master);
	ksu_assert_refused(child, KSU_BLOCKER_FD, pty.master, open_in_me("", &pty));
}

TEST(controlling_terminal_with_its_master_outside)
{
	struct pty pty = open_pty();
	pid_t child = HOLDER(ASSERT_OK(setsid());
			     ASSERT_OK(ioctl(pty.slave, TIOCSCTTY, 0));
			     close(pty.slave);
			     close(pty.master));

	close(pty.slave);
	ksu_assert_refused(child, KSU_BLOCKER_TASK, 0, open_in_me("the master of ", &pty));
}

TEST(session_leader_outside)
{
	struct pty pty = open_pty();
	pid_t child;

	ASSERT_OK(ioctl(pty.slave, TIOCSCTTY, 0));
	signal(SIGHUP, SIG_IGN);
	child = HOLDER();
	close(pty.slave);
	close(pty.master);
	ksu_assert_refused(child, KSU_BLOCKER_FD, pty.master,
			   ksu_format("controls the session of pid %d (", getpid()));
}

TEST(another_line_discipline)
{
	struct pty pty = open_pty();
	pid_t child;

	tell(pty.slave, TIOCSETD, N_NULL);
	child = HOLDER();
	close(pty.slave);
	close(pty.master);
	ksu_assert_refused(child, KSU_BLOCKER_FD, pty.master, "the line discipline n_null");
}

TEST(the_name_of_a_slave)
{
	struct pty pty = open_pty();
	int name = ASSERT_OK(open(pty.name, O_PATH));

	ksu_assert_refused(HOLDER(close(pty.master); close(pty.slave)), KSU_BLOCKER_FD, name,
			   "can be carried only as an open terminal");
}

TEST_ALONE(console_output)
{
	struct pty pty = open_pty();
	pid_t child = HOLDER();

	ASSERT_OK(ioctl(pty.slave, TIOCCONS));
	close(pty.slave);
	close(pty.master);
	ksu_assert_refused(child, KSU_BLOCKER_FD, pty.master, "TIOCCONS");
}

TEST_ALONE(a_serial_break)
{
	int fd = ASSERT_OK(open("/dev/ttyS1", O_RDWR | O_NOCTTY | O_NONBLOCK));

	ASSERT_OK(ioctl(fd, TIOCSBRK));
	ksu_assert_refused(HOLDER(), KSU_BLOCKER_FD, fd, "ttyS1 is sending a break");
	ASSERT_OK(ioctl(fd, TIOCCBRK));
}
