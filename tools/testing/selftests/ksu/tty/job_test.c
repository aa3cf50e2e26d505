// SPDX-License-Identifier: GPL-2.0
/* Controlling terminals and job control. Each case leads a session. */

#include "tty.h"

static struct pty log_in(void)
{
	struct pty pty = open_pty();

	ASSERT_OK(ioctl(pty.slave, TIOCSCTTY, 0));
	return pty;
}

static pid_t start_job(void)
{
	pid_t job = CHILD(ksu_idle());

	ASSERT_OK(setpgid(job, job));
	return job;
}

static int status_of(pid_t child, int options)
{
	int status;

	ASSERT_EQ(waitpid(child, &status, options), child);
	return status;
}

TEST_CARRY(the_foreground_gets_the_signals)
{
	struct winsize size = { .ws_row = 10, .ws_col = 20 };
	struct pty pty = log_in();
	pid_t job = start_job();

	ASSERT_OK(ioctl(pty.master, TIOCSWINSZ, &size));
	ASSERT_OK(tcsetpgrp(pty.slave, job));
	block_signals();
	ksu_update();
	assert_no_signal();
	ASSERT_EQ(tcgetsid(pty.slave), getpid());
	ASSERT_EQ(tcgetpgrp(pty.slave), job);
	put(pty.master, "\003");
	ASSERT_EQ(status_of(job, 0), SIGINT);
	ASSERT_FALSE(is_pending(SIGINT));
}

TEST_CARRY(the_foreground_notices_nothing)
{
	struct winsize size = { .ws_row = 10, .ws_col = 20 };
	struct pty pty = log_in();

	ASSERT_OK(ioctl(pty.master, TIOCSWINSZ, &size));
	block_signals();
	put(pty.master, "\026\003");
	expect(pty.master, "^\b^C");
	ksu_update();
	assert_no_signal();
	size.ws_row++;
	ASSERT_OK(ioctl(pty.master, TIOCSWINSZ, &size));
	ASSERT_TRUE(is_pending(SIGWINCH));
	close(pty.master);
	ASSERT_TRUE(is_pending(SIGHUP));
}

TEST_CARRY(a_stopped_job_goes_on_in_the_foreground)
{
	struct pty pty = log_in();
	pid_t job = CHILD(ASSERT_OK(setpgid(0, 0)); expect(pty.slave, "go\n"));

	put(pty.master, "go\n");
	ASSERT_EQ(status_of(job, WUNTRACED), W_STOPCODE(SIGTTIN));
	ksu_update();
	WAIT_FOR(ksu_task_state(job) == 'T');
	ASSERT_OK(tcsetpgrp(pty.slave, job));
	ASSERT_OK(kill(job, SIGCONT));
	ksu_join(job);
}

TEST_CARRY(a_foreground_group_that_is_gone)
{
	struct pty pty = log_in();
	pid_t job = start_job();

	ASSERT_OK(tcsetpgrp(pty.slave, job));
	ksu_kill(job);
	ksu_update();
	ASSERT_EQ(tcgetpgrp(pty.slave), job);
}

TEST_CARRY(dev_tty_stays_on_its_terminal)
{
	struct pty first, second;
	int old;

	block_signals();
	first = log_in();
	old = ASSERT_OK(open("/dev/tty", O_RDWR));
	close(first.slave);
	ASSERT_OK(ioctl(old, TIOCNOTTY));
	second = log_in();
	close(second.slave);
	ksu_update();
	ASSERT_STREQ(name_of(old), "/dev/tty");
	put(old, "first");
	expect(first.master, "first");
	put(ASSERT_OK(open("/dev/tty", O_RDWR)), "second");
	expect(second.master, "second");
}

TEST_CARRY(dev_tty_after_a_hangup)
{
	struct pty pty = log_in();
	int fd = ASSERT_OK(open("/dev/tty", O_RDWR));

	signal(SIGHUP, SIG_IGN);
	close(pty.slave);
	close(pty.master);
	ksu_update();
	ASSERT_ERRNO(write(fd, "x", 1), EIO);
	ASSERT_ERRNO(open("/dev/tty", O_RDWR), ENXIO);
}

TEST_CARRY(no_terminal_is_acquired)
{
	struct pty pty = open_pty();

	ksu_update();
	ASSERT_ERRNO(open("/dev/tty", O_RDWR), ENXIO);
	ASSERT_ERRNO(tcgetsid(pty.master), ENOTTY);
}

static void lose_terminal_then_exit(void)
{
	struct pty pty;
	pid_t job;

	ASSERT_OK(setsid());
	block_signals();
	pty = log_in();
	job = CHILD(close(pty.master);
		    ksu_post("closed");
		    ksu_await("updated");
		    assert_no_signal();
		    ksu_post("may exit");
		    WAIT_FOR(is_pending(SIGHUP));
		    ksu_post("told"));
	ASSERT_OK(setpgid(job, job));
	ASSERT_OK(tcsetpgrp(pty.slave, job));
	ksu_await("closed");
	close(pty.master);
	ksu_post("hung up");
	ksu_await("may exit");
}

/* The last foreground group hears of a hangup only when the leader exits. */
TEST_CARRY(a_hangup_that_is_half_told)
{
	pid_t leader = CHILD(lose_terminal_then_exit());

	ksu_await("hung up");
	ksu_update();
	ksu_post("updated");
	ksu_join(leader);
	WAIT_FOR(ksu_posted("told"));
}

static void converse(void)
{
	struct pty pty;

	ASSERT_OK(setsid());
	block_signals();
	pty = log_in();
	put(pty.master, "half");
	expect(pty.master, "half");
	ksu_post("typed");
	ksu_await("paused");
	assert_no_signal();
	put(pty.master, " a line\n");
	ASSERT_STREQ(get(pty.slave), "half a line\n");
}

TEST(a_dry_run_leaves_no_trace)
{
	pid_t child = CHILD(converse());

	ksu_await("typed");
	ksu_pause(child);
	ksu_post("paused");
	ksu_join(child);
}
