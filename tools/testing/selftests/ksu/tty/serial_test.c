// SPDX-License-Identifier: GPL-2.0
/* Serial lines. The second UART talks to itself, in loopback mode. */

#include <linux/serial.h>

#include "tty.h"

#ifndef TIOCM_LOOP
#define TIOCM_LOOP 0x8000
#endif

#define LINE "/dev/ttyS1"

static struct serial_struct setup_of(int fd)
{
	struct serial_struct setup;

	memset(&setup, 0, sizeof(setup));
	ASSERT_OK(ioctl(fd, TIOCGSERIAL, &setup));
	return setup;
}

static int sent(int fd)
{
	struct serial_icounter_struct counts;

	ASSERT_OK(ioctl(fd, TIOCGICOUNT, &counts));
	return counts.tx;
}

static int open_looped(void)
{
	int fd = ASSERT_OK(open(LINE, O_RDWR | O_NOCTTY | O_NONBLOCK));
	struct termios settings = settings_of(fd);
	struct serial_struct setup = setup_of(fd);

	cfmakeraw(&settings);
	settings.c_cflag |= CLOCAL | CSTOPB;
	ASSERT_OK(cfsetspeed(&settings, B57600));
	ASSERT_OK(tcsetattr(fd, TCSANOW, &settings));
	setup.closing_wait = 700;
	ASSERT_OK(ioctl(fd, TIOCSSERIAL, &setup));
	ASSERT_OK(fcntl(fd, F_SETFL, 0));
	tell(fd, TIOCMBIS, TIOCM_LOOP);
	return fd;
}

struct drainer {
	int fd;
	pid_t tid;
};

static void *wait_until_sent(void *arg)
{
	ASSERT_OK(tcdrain(((struct drainer *)arg)->fd));
	return NULL;
}

static void talk_through_a_roll_back(void)
{
	int fd = open_looped(), modem;
	struct termios settings = settings_of(fd);

	settings.c_cflag |= CRTSCTS;
	ASSERT_OK(tcsetattr(fd, TCSANOW, &settings));
	ASSERT_OK(setsid());
	ASSERT_OK(ioctl(fd, TIOCSCTTY, 0));
	block_signals();
	put(fd, "before, ");
	modem = ask(fd, TIOCMGET);
	ASSERT_TRUE(modem & TIOCM_RTS);
	ksu_post("talks");
	ksu_await("rolled back");
	assert_no_signal();
	ASSERT_EQ(ask(fd, TIOCMGET), modem);
	put(fd, "after");
	expect(fd, "before, after");
	settings.c_cflag &= ~CRTSCTS;
	ASSERT_OK(tcsetattr(fd, TCSANOW, &settings));
	tell(fd, TIOCMBIC, TIOCM_LOOP);
}

/* Unlike a dry run, an update stops the line and lowers RTS. */
TEST_ALONE(a_roll_back_starts_the_line_again)
{
	pid_t pids[] = {
		CHILD(talk_through_a_roll_back()),
		CHILD(ASSERT_OK(syscall(SYS_userfaultfd, 0)); ksu_post("blocks"); ksu_idle()),
	};
	struct ksu_save_attr attr = { .pids = (uintptr_t)pids, .nr_pids = ARRAY_SIZE(pids) };
	struct ksu_blocker blocker;

	ksu_await("talks");
	ksu_await("blocks");
	ksu_load_next(NULL);
	ASSERT_EQ(enable_save_state(&attr, sizeof(attr), 0), 0);
	ASSERT_ERRNO(ksu_reboot(), EBUSY);
	ASSERT_EQ(ksu_refusal(&blocker, 1), 1);
	ASSERT_EQ(blocker.pid, pids[1]);
	ksu_post("rolled back");
	ksu_join(pids[0]);
	ksu_kill(pids[1]);
	ASSERT_EQ(system("kexec -s -u"), 0);
}

/* One case, since there is one port. */
TEST_CARRY(a_line)
{
	int old = ASSERT_OK(open(LINE, O_RDWR | O_NOCTTY | O_NONBLOCK)), fd, modem, count;
	struct termios before, now;
	struct drainer drainer;
	pthread_t thread;

	ASSERT_OK(ioctl(old, TIOCVHANGUP));
	fd = open_looped();
	ASSERT_OK(ioctl(fd, TIOCSCTTY, 0));
	block_signals();
	put(fd, "unread, ");
	WAIT_FOR(ask(fd, FIONREAD) == 8);
	tell(fd, TIOCMBIC, TIOCM_RTS);
	ASSERT_OK(tcflow(fd, TCOOFF));
	put(fd, "unsent");
	drainer.fd = fd;
	thread = ksu_thread(wait_until_sent, &drainer, &drainer.tid);
	ksu_wait_blocked(drainer.tid, SYS_ioctl);
	before = settings_of(fd);
	modem = ask(fd, TIOCMGET);
	count = sent(fd);

	ksu_update();
	ksu_update();
	assert_no_signal();
	now = settings_of(fd);
	ASSERT_MEMEQ(&now, &before, sizeof(now));
	ASSERT_EQ(ask(fd, TIOCMGET), modem);
	ASSERT_EQ(setup_of(fd).closing_wait, 700);
	ASSERT_EQ(tcgetsid(fd), getpid());
	ASSERT_ERRNO(write(old, "x", 1), EIO);
	close(old);
	ASSERT_EQ(ask(fd, TIOCOUTQ), 6);
	ASSERT_EQ(sent(fd), count);
	ksu_wait_blocked(drainer.tid, SYS_ioctl);
	ASSERT_OK(tcflow(fd, TCOON));
	ksu_thread_join(thread);
	expect(fd, "unread, unsent");
	tell(fd, TIOCMBIC, TIOCM_LOOP);
}

TEST_CARRY(the_console)
{
	int fd = ASSERT_OK(open("/dev/console", O_WRONLY | O_NOCTTY));
	int device = ask(fd, TIOCGDEV);

	ksu_update();
	ASSERT_STREQ(name_of(fd), "/dev/console");
	ASSERT_EQ(ask(fd, TIOCGDEV), device);
	put(fd, "\n");
	ASSERT_OK(tcdrain(fd));
}
