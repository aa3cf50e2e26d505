// SPDX-License-Identifier: GPL-2.0
/* Pipes and FIFOs. */

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include "fs.h"

TEST_CARRY(contents_and_identity)
{
	struct stat before;
	int fds[2];

	ASSERT_OK(pipe(fds));
	ASSERT_OK(fchown(fds[0], 4321, 4322));
	put(fds[1], "abcdef");
	ASSERT_STREQ(get(fds[0], 2), "ab");
	before = stat_of(fds[0]);
	ksu_update();
	ASSERT_EQ(stat_of(fds[1]).st_ino, before.st_ino);
	ASSERT_EQ(stat_of(fds[1]).st_uid, 4321);
	put(fds[1], "gh");
	ksu_update();
	ASSERT_STREQ(get(fds[0], 99), "cdefgh");
	ASSERT_EQ(ready(fds[0]), 0);
	close(fds[1]);
	ASSERT_EQ(ready(fds[0]), POLLHUP);
}

TEST_CARRY(a_large_pipe_stays_exactly_as_full)
{
	size_t size = 1 << 20;
	char *data = malloc(size);
	int fds[2];

	ASSERT_OK(pipe2(fds, O_NONBLOCK));
	ASSERT_EQ(fcntl(fds[1], F_SETPIPE_SZ, size), size);
	ksu_fill(data, size, 3);
	ASSERT_EQ(write(fds[1], data, size - 10), size - 10);
	ksu_update();
	ASSERT_EQ(fcntl(fds[1], F_GETPIPE_SZ), size);
	ASSERT_ERRNO(write(fds[1], data, 11), EAGAIN);
	ASSERT_EQ(write(fds[1], data + size - 10, 10), 10);
	memset(data, 0, size);
	ASSERT_EQ(read(fds[0], data, size), size);
	ksu_verify(data, size, 3);
}

TEST_CARRY(packets)
{
	int fds[2];

	ASSERT_OK(pipe2(fds, O_DIRECT));
	put(fds[1], "one");
	put(fds[1], "two");
	ksu_update();
	put(fds[1], "three");
	ASSERT_STREQ(get(fds[0], 99), "one");
	ASSERT_STREQ(get(fds[0], 99), "two");
	ASSERT_STREQ(get(fds[0], 99), "three");
}

TEST_CARRY(spliced_contents)
{
	int fds[2], file = open_with("data", "from a file, ", O_RDONLY);
	struct iovec memory = { "from memory", 11 };

	ASSERT_OK(pipe(fds));
	ASSERT_EQ(splice(file, NULL, fds[1], NULL, 99, 0), 13);
	ASSERT_EQ(vmsplice(fds[1], &memory, 1, 0), 11);
	ksu_update();
	ASSERT_STREQ(get(fds[0], 99), "from a file, from memory");
}

/* A kernel whose pipes do not honour the flag must say so, and not wait. */
TEST_CARRY(a_read_that_must_not_wait)
{
	struct iovec byte = { &(char){ 0 }, 1 };
	int fds[2], fresh[2], error;

	ASSERT_OK(pipe(fds));
	ksu_update();
	ASSERT_OK(pipe(fresh));
	ASSERT_EQ(preadv2(fresh[0], &byte, 1, -1, RWF_NOWAIT), -1);
	error = errno;
	ASSERT_ERRNO(preadv2(fds[0], &byte, 1, -1, RWF_NOWAIT), error);
}

TEST_CARRY(closed_ends_stay_closed)
{
	int unwritten[2], unread[2];

	signal(SIGPIPE, SIG_IGN);
	ASSERT_OK(pipe(unwritten));
	ASSERT_OK(pipe(unread));
	put(unwritten[1], "last");
	close(unwritten[1]);
	close(unread[0]);
	ksu_update();
	ASSERT_EQ(ready(unwritten[0]), POLLIN | POLLHUP);
	ASSERT_STREQ(get(unwritten[0], 9), "last");
	ASSERT_STREQ(get(unwritten[0], 9), "");
	ASSERT_ERRNO(write(unread[1], "x", 1), EPIPE);
}

TEST_CARRY(a_blocked_reader_in_another_process)
{
	pid_t child;
	int fds[2];

	ASSERT_OK(pipe(fds));
	child = CHILD(close(fds[1]);
		      ASSERT_STREQ(get(fds[0], 9), "text");
		      ASSERT_STREQ(get(fds[0], 9), ""));
	ksu_wait_blocked(child, SYS_read);
	ksu_update();
	put(fds[1], "text");
	close(fds[1]);
	ksu_join(child);
}

TEST_CARRY(signal_driven_io)
{
	struct f_owner_ex owner = { F_OWNER_TID, gettid() };
	struct timespec now = {};
	int fds[2], async;
	siginfo_t info;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGRTMIN);
	ASSERT_OK(sigprocmask(SIG_BLOCK, &set, NULL));
	ASSERT_OK(pipe(fds));
	put(fds[1], "early");
	async = ASSERT_OK(dup(fds[0]));
	ASSERT_OK(fcntl(async, F_SETOWN_EX, &owner));
	ASSERT_OK(fcntl(async, F_SETSIG, SIGRTMIN));
	ASSERT_OK(fcntl(async, F_SETFL, O_ASYNC));
	ksu_update();
	ASSERT_ERRNO(sigtimedwait(&set, &info, &now), EAGAIN);
	ASSERT_EQ(fcntl(async, F_GETFL), O_RDONLY | O_ASYNC);
	ASSERT_OK(fcntl(async, F_GETOWN_EX, &owner));
	ASSERT_EQ(owner.type, F_OWNER_TID);
	put(fds[1], "late");
	ASSERT_EQ(sigtimedwait(&set, &info, &now), SIGRTMIN);
	ASSERT_EQ(info.si_fd, async);
}

static void carry_fifo(const char *path)
{
	int reader, writer;

	ASSERT_OK(mkfifo(path, 0640));
	reader = ASSERT_OK(open(path, O_RDONLY | O_NONBLOCK));
	writer = ASSERT_OK(open(path, O_WRONLY));
	put(writer, "old, ");
	ksu_update();
	put(ASSERT_OK(open(path, O_WRONLY)), "new");
	ASSERT_STREQ(get(reader, 99), "old, new");
	ASSERT_EQ(stat_of(reader).st_mode, S_IFIFO | 0640);
	ASSERT_OK(unlink(path));
}

TEST_CARRY(a_fifo_on_disk)
{
	carry_fifo("fifo");
}

TEST_CARRY(a_fifo_on_tmpfs)
{
	carry_fifo(ksu_format("/run/ksu-fifo-%d", getpid()));
}

TEST_CARRY(a_fifo_hangs_up_only_after_a_writer)
{
	int early, late;

	ASSERT_OK(mkfifo("fifo", 0600));
	early = ASSERT_OK(open("fifo", O_RDONLY | O_NONBLOCK));
	close(ASSERT_OK(open("fifo", O_WRONLY)));
	late = ASSERT_OK(open("fifo", O_RDONLY | O_NONBLOCK));
	ksu_update();
	ASSERT_EQ(ready(early), POLLHUP);
	ASSERT_EQ(ready(late), 0);
	close(ASSERT_OK(open("fifo", O_WRONLY)));
	ASSERT_EQ(ready(late), POLLHUP);
}

TEST(a_pause_consumes_nothing)
{
	pid_t child = CHILD(int fds[2];

			    ASSERT_OK(pipe(fds));
			    put(fds[1], "text");
			    ksu_post("filled");
			    ksu_await("paused");
			    ASSERT_STREQ(get(fds[0], 9), "text"));

	ksu_await("filled");
	ksu_pause(child);
	ksu_post("paused");
	ksu_join(child);
}
