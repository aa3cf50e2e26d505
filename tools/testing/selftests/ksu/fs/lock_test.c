// SPDX-License-Identifier: GPL-2.0
/* flock(), POSIX and OFD locks. */

#include <sys/file.h>

#include "fs.h"

static int lock(int fd, int command, short type, off_t start, off_t len)
{
	struct flock range = { .l_type = type, .l_start = start, .l_len = len };

	return fcntl(fd, command, &range);
}

/* The lock that stands in the way of writing at @offset. */
static void expect(int fd, off_t offset, short type, off_t start, off_t len, pid_t pid)
{
	struct flock range = { .l_type = F_WRLCK, .l_start = offset, .l_len = 1 };

	ASSERT_OK(fcntl(fd, F_OFD_GETLK, &range));
	ASSERT_EQ(range.l_type, type);
	ASSERT_EQ(range.l_start, start);
	ASSERT_EQ(range.l_len, len);
	ASSERT_EQ(range.l_pid, pid);
}

TEST_CARRY(flocks)
{
	int exclusive = open_with("a", "", O_RDONLY), shared = open_with("b", "", O_RDONLY), fd;

	ASSERT_OK(flock(exclusive, LOCK_EX));
	ASSERT_OK(flock(shared, LOCK_SH));
	ksu_update();
	fd = ASSERT_OK(open("b", O_RDONLY));
	ASSERT_ERRNO(flock(fd, LOCK_EX | LOCK_NB), EAGAIN);
	ASSERT_OK(flock(fd, LOCK_SH | LOCK_NB));
	fd = ASSERT_OK(open("a", O_RDONLY));
	ASSERT_ERRNO(flock(fd, LOCK_SH | LOCK_NB), EAGAIN);
	close(exclusive);
	ASSERT_OK(flock(fd, LOCK_EX | LOCK_NB));
}

TEST_CARRY(posix_locks_keep_their_ranges_and_owners)
{
	int fd = open_with("data", "", O_RDWR), probe = open("data", O_RDWR);
	pid_t child = CHILD(ASSERT_OK(lock(fd, F_SETLK, F_RDLCK, 100, 0)); raise(SIGSTOP));

	ASSERT_EQ(waitpid(child, NULL, WUNTRACED), child);
	ASSERT_OK(lock(fd, F_SETLK, F_WRLCK, 10, 20));
	ksu_update();
	expect(probe, 15, F_WRLCK, 10, 20, getpid());
	expect(probe, 30, F_UNLCK, 30, 1, 0);
	expect(probe, 1LL << 40, F_RDLCK, 100, 0, child);
	ASSERT_OK(lock(fd, F_SETLK, F_UNLCK, 0, 20));
	expect(probe, 25, F_WRLCK, 20, 10, getpid());
	ksu_kill(child);
	expect(probe, 100, F_UNLCK, 100, 1, 0);
}

TEST_CARRY(a_posix_lock_outlasts_an_exec)
{
	int fd = open_with("data", "", O_RDWR);
	pid_t child = CHILD(ASSERT_OK(lock(fd, F_SETLK, F_WRLCK, 0, 1));
			    raise(SIGSTOP);
			    execlp("sleep", "sleep", "1000", NULL));

	ASSERT_EQ(waitpid(child, NULL, WUNTRACED), child);
	ksu_update();
	ASSERT_OK(kill(child, SIGCONT));
	ksu_wait_blocked(child, SYS_clock_nanosleep);
	expect(fd, 0, F_WRLCK, 0, 1, child);
}

TEST_CARRY(ofd_locks)
{
	int fd = open_with("data", "", O_RDWR), probe = open("data", O_RDWR);

	ASSERT_OK(lock(fd, F_OFD_SETLK, F_WRLCK, 5, 5));
	ksu_update();
	close(ASSERT_OK(dup(fd)));
	expect(probe, 5, F_WRLCK, 5, 5, -1);
	close(fd);
	expect(probe, 5, F_UNLCK, 5, 1, 0);
}

TEST_CARRY(waiters_get_in_on_release_only)
{
	int fd = open_with("data", "", O_RDWR);
	pid_t whole, range;

	ASSERT_OK(flock(fd, LOCK_EX));
	ASSERT_OK(lock(fd, F_SETLK, F_WRLCK, 0, 0));
	whole = CHILD(ASSERT_OK(flock(open("data", O_RDONLY), LOCK_EX));
		      ASSERT_TRUE(ksu_posted("released")));
	range = CHILD(ASSERT_OK(lock(fd, F_SETLKW, F_WRLCK, 0, 1));
		      ASSERT_TRUE(ksu_posted("released")));
	ksu_wait_blocked(whole, SYS_flock);
	ksu_wait_blocked(range, SYS_fcntl);
	ksu_update();
	ksu_wait_blocked(whole, SYS_flock);
	ksu_wait_blocked(range, SYS_fcntl);
	ksu_post("released");
	ASSERT_OK(flock(fd, LOCK_UN));
	ASSERT_OK(lock(fd, F_SETLK, F_UNLCK, 0, 0));
	ksu_join(whole);
	ksu_join(range);
}

TEST_CARRY(a_lock_on_tmpfs)
{
	char *path = ksu_format("/run/lock/ksu-%d", getpid());

	ASSERT_OK(flock(open_with(path, "", O_RDONLY), LOCK_EX));
	ksu_update();
	ASSERT_ERRNO(flock(open(path, O_RDONLY), LOCK_EX | LOCK_NB), EAGAIN);
	ASSERT_OK(unlink(path));
}
