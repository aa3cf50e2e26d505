// SPDX-License-Identifier: GPL-2.0
/* Pseudo-terminals, and the line discipline. */

#include <sched.h>
#include <sys/epoll.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>

#include "tty.h"

TEST_CARRY(identity)
{
	const struct timespec times[] = { { .tv_sec = 1000 }, { .tv_sec = 2000 } };
	struct pty pty = open_pty(), fresh;
	int index = ask(pty.master, TIOCGPTN);
	struct stat node;

	ASSERT_OK(fchown(pty.slave, 4321, 4322));
	ASSERT_OK(fchmod(pty.slave, 0604));
	ASSERT_OK(futimens(pty.slave, times));
	ksu_update();
	ASSERT_EQ(ask(pty.master, TIOCGPTN), index);
	ASSERT_STREQ(ttyname(pty.slave), pty.name);
	ASSERT_STREQ(name_of(pty.master), "/dev/ptmx");
	ASSERT_OK(stat(pty.name, &node));
	ASSERT_EQ(node.st_uid, 4321);
	ASSERT_EQ(node.st_gid, 4322);
	ASSERT_EQ(node.st_mode, S_IFCHR | 0604);
	ASSERT_EQ(node.st_atime, 1000);
	ASSERT_EQ(node.st_mtime, 2000);

	fresh = open_pty();
	ASSERT_NE(ask(fresh.master, TIOCGPTN), index);
	put(ASSERT_OK(open(pty.name, O_WRONLY | O_NOCTTY)), "by name");
	put(ASSERT_OK(ioctl(pty.master, TIOCGPTPEER, O_WRONLY | O_NOCTTY)), ", as peer");
	expect(pty.master, "by name, as peer");
}

/* As with PrivateDevices=. */
TEST_CARRY(in_a_dev_of_its_own)
{
	struct pty pty;

	ASSERT_OK(unshare(CLONE_NEWNS));
	ASSERT_OK(mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL));
	ASSERT_OK(mkdir("dev", 0755));
	ASSERT_OK(mount("tmpfs", "dev", "tmpfs", 0, NULL));
	ASSERT_OK(mkdir("dev/pts", 0755));
	ASSERT_OK(mount("/dev/pts", "dev/pts", NULL, MS_BIND, NULL));
	ASSERT_OK(mknod("dev/ptmx", S_IFCHR | 0666, makedev(5, 2)));
	ASSERT_OK(mount("dev", "/dev", NULL, MS_BIND | MS_REC, NULL));
	pty = open_pty();
	put(pty.master, "inside\n");
	ksu_update();
	ASSERT_STREQ(ttyname(pty.slave), pty.name);
	ASSERT_STREQ(get(ASSERT_OK(ioctl(pty.master, TIOCGPTPEER, O_RDONLY | O_NOCTTY))), "inside\n");
}

TEST_CARRY(settings)
{
	struct winsize size = { 31, 97, 640, 480 }, size_now;
	struct termios lock = { .c_lflag = TOSTOP }, before, now;
	struct pty pty = open_pty();

	before = settings_of(pty.slave);
	before.c_iflag |= IUTF8;
	before.c_lflag |= TOSTOP;
	before.c_cc[VERASE] = '#';
	ASSERT_OK(cfsetspeed(&before, B4800));
	ASSERT_OK(tcsetattr(pty.slave, TCSANOW, &before));
	ASSERT_OK(ioctl(pty.slave, TIOCSLCKTRMIOS, &lock));
	ASSERT_OK(ioctl(pty.master, TIOCSWINSZ, &size));
	ASSERT_OK(ioctl(pty.slave, TIOCEXCL));
	before = settings_of(pty.slave);
	ksu_update();
	clear_lflag(pty.slave, TOSTOP);
	now = settings_of(pty.slave);
	ASSERT_MEMEQ(&now, &before, sizeof(now));
	ASSERT_OK(ioctl(pty.slave, TIOCGWINSZ, &size_now));
	ASSERT_MEMEQ(&size_now, &size, sizeof(size));
	ASSERT_OK(ioctl(pty.master, TIOCGWINSZ, &size_now));
	ASSERT_MEMEQ(&size_now, &size, sizeof(size));
	ASSERT_EQ(ask(pty.slave, TIOCGEXCL), 1);
	put(pty.master, "ab#c\n");
	ASSERT_STREQ(get(pty.slave), "ac\n");
}

TEST_CARRY(lines_and_a_half_typed_one)
{
	struct pty pty = open_pty();

	put(pty.master, "gone\none\npushed\004\004half");
	expect(pty.master, "gone\r\none\r\npushedhalf");
	ASSERT_STREQ(get(pty.slave), "gone\n");
	ksu_update();
	ASSERT_STREQ(get(pty.slave), "one\n");
	ksu_update();
	ASSERT_STREQ(get(pty.slave), "pushed");
	ASSERT_STREQ(get(pty.slave), "");
	ASSERT_EQ(ready(pty.slave), POLLOUT);
	ASSERT_EQ(ready(pty.master), POLLOUT);
	put(pty.master, "\177t\n");
	ASSERT_STREQ(get(pty.slave), "halt\n");
	expect(pty.master, "\b \bt\r\n");
}

TEST_CARRY(the_next_byte_stays_quoted)
{
	struct pty pty = open_pty();

	put(pty.master, "a\026");
	expect(pty.master, "a^\b");
	ksu_update();
	put(pty.master, "\177\n");
	ASSERT_STREQ(get(pty.slave), "a\177\n");
}

/* To erase a tab takes the column of the prompt, and to expand one the cursor's. */
TEST_CARRY(columns)
{
	struct pty erased = open_pty(), expanded = open_pty();
	struct termios settings = settings_of(expanded.slave);

	settings.c_oflag |= XTABS;
	ASSERT_OK(tcsetattr(expanded.slave, TCSANOW, &settings));
	put(expanded.slave, "12345");
	put(erased.slave, "ab> ");
	put(erased.master, "\t");
	expect(erased.master, "ab> \t");
	ksu_update();
	put(expanded.slave, "\t|");
	expect(expanded.master, "12345   |");
	put(erased.master, "\177|");
	expect(erased.master, "\b\b\b\b|");
}

TEST_CARRY(stopped_output_and_its_echo)
{
	struct pty typed = open_pty(), called = open_pty();

	put(typed.master, "\023a\001\n");
	ASSERT_STREQ(get(typed.slave), "a\001\n");
	ASSERT_OK(tcflow(called.slave, TCOOFF));
	ksu_update();
	ASSERT_EQ(ready(typed.slave), 0);
	ASSERT_EQ(ready(typed.master), POLLOUT);
	put(typed.master, "\021");
	expect(typed.master, "a^A\r\n");

	put(called.master, "\021\n");
	ASSERT_STREQ(get(called.slave), "\n");
	ASSERT_EQ(ready(called.slave), 0);
	ASSERT_OK(tcflow(called.slave, TCOON));
	ASSERT_EQ(ready(called.slave), POLLOUT);
}

/* More than the line discipline holds, so that the rest waits in the flip buffers. */
static size_t overfill(int fd, int other, uint64_t seed)
{
	size_t size = fill(fd, seed);

	ASSERT_GT(size, 4096);
	WAIT_FOR(ask(other, FIONREAD) == 4095);
	return size;
}

TEST_CARRY(full_in_both_directions)
{
	struct pty pty = open_pty();
	size_t in, out;

	make_raw(pty.slave);
	in = overfill(pty.master, pty.slave, 1);
	out = overfill(pty.slave, pty.master, 2);
	ksu_update();
	ksu_update();
	drain(pty.slave, in, 1);
	drain(pty.master, out, 2);
	ASSERT_EQ(ready(pty.slave), POLLOUT);
	ASSERT_EQ(ready(pty.master), POLLOUT);
}

TEST_CARRY(packet_mode)
{
	struct pty pty = open_pty(), quiet = open_pty();

	tell(pty.master, TIOCPKT, 1);
	tell(quiet.master, TIOCPKT, 1);
	put(pty.slave, "text");
	ASSERT_OK(tcflush(pty.slave, TCIFLUSH));
	make_raw(quiet.slave);
	ASSERT_EQ(get(quiet.master)[0], TIOCPKT_NOSTOP);
	ksu_update();
	ASSERT_EQ(ready(quiet.master), POLLOUT);
	ASSERT_EQ(ask(pty.master, TIOCGPKT), 1);
	ASSERT_STREQ(get(pty.master), ksu_format("%c", TIOCPKT_FLUSHREAD));
	ASSERT_MEMEQ(get(pty.master), "\0text", 6);
}

TEST_CARRY(never_opened_and_locked)
{
	int master = ASSERT_OK(open("/dev/pts/ptmx", O_RDONLY));

	ksu_update();
	ASSERT_STREQ(name_of(master), "/dev/pts/ptmx");
	ASSERT_ERRNO(write(master, "x", 1), EBADF);
	ASSERT_EQ(ready(master) & POLLHUP, 0);
	ASSERT_EQ(ask(master, TIOCGPTLCK), 1);
	ASSERT_ERRNO(open(ptsname(master), O_RDWR | O_NOCTTY), EIO);
	ASSERT_OK(unlockpt(master));
	put(ASSERT_OK(open(ptsname(master), O_RDWR | O_NOCTTY)), "open");
	expect(master, "open");
}

TEST_CARRY(slave_closed)
{
	struct pty pty = open_pty();
	char byte;

	put(pty.slave, "last words");
	close(pty.slave);
	ksu_update();
	ASSERT_TRUE(ready(pty.master) & POLLHUP);
	expect(pty.master, "last words");
	ASSERT_ERRNO(read(pty.master, &byte, 1), EIO);
	put(ASSERT_OK(open(pty.name, O_RDWR | O_NOCTTY)), "back");
	expect(pty.master, "back");
}

static void assert_hung_up(int fd)
{
	char byte;

	ASSERT_EQ(read(fd, &byte, 1), 0);
	ASSERT_ERRNO(write(fd, "x", 1), EIO);
	ASSERT_TRUE(ready(fd) & POLLHUP);
}

TEST_CARRY(master_closed)
{
	struct pty pty = open_pty();

	close(pty.master);
	ksu_update();
	assert_hung_up(pty.slave);
	ASSERT_STREQ(name_of(pty.slave), ksu_format("%s (deleted)", pty.name));
	ksu_update();
	assert_hung_up(pty.slave);
	ASSERT_ERRNO(access(pty.name, F_OK), ENOENT);
}

TEST_CARRY(hung_up_files_beside_live_ones)
{
	struct pty reopened = open_pty(), left = open_pty();
	int live;

	ASSERT_OK(ioctl(left.slave, TIOCVHANGUP));
	ASSERT_OK(ioctl(reopened.slave, TIOCVHANGUP));
	live = ASSERT_OK(open(reopened.name, O_RDWR | O_NOCTTY));
	put(reopened.master, "typed\n");
	ksu_update();
	assert_hung_up(reopened.slave);
	ASSERT_STREQ(get(live), "typed\n");

	assert_hung_up(left.slave);
	live = ASSERT_OK(open(left.name, O_RDWR | O_NOCTTY));
	put(left.master, "later\n");
	ASSERT_STREQ(get(live), "later\n");
}

TEST_CARRY(closing_the_last_slave_tells_the_master)
{
	struct pty pty = open_pty();
	int second = ASSERT_OK(open(pty.name, O_RDONLY | O_NOCTTY));

	ksu_update();
	close(pty.slave);
	ASSERT_EQ(ready(pty.master), POLLOUT);
	close(second);
	ASSERT_TRUE(ready(pty.master) & POLLHUP);
}

TEST_CARRY(in_an_epoll)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	int epoll = ASSERT_OK(epoll_create1(0));
	struct pty pty = open_pty();

	ASSERT_OK(epoll_ctl(epoll, EPOLL_CTL_ADD, pty.slave, &event));
	put(pty.master, "line\n");
	expect(pty.master, "line\r\n");
	ksu_update();
	ASSERT_EQ(epoll_wait(epoll, &event, 1, 0), 1);
	ASSERT_STREQ(get(pty.slave), "line\n");
}

TEST_CARRY(asynchronous_input)
{
	struct pty pty = open_pty();
	int copy = ASSERT_OK(fcntl(pty.slave, F_DUPFD, 50));
	siginfo_t info;
	sigset_t set;

	block_signals();
	ASSERT_OK(fcntl(copy, F_SETSIG, SIGRTMIN));
	ASSERT_OK(fcntl(copy, F_SETFL, O_ASYNC));
	ksu_update();
	assert_no_signal();
	put(pty.master, "line\n");
	WAIT_FOR(is_pending(SIGRTMIN));
	sigemptyset(&set);
	sigaddset(&set, SIGRTMIN);
	ASSERT_EQ(sigwaitinfo(&set, &info), SIGRTMIN);
	ASSERT_EQ(info.si_fd, copy);
}
