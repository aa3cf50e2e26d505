// SPDX-License-Identifier: GPL-2.0
/* Leases. */

#include <sys/mman.h>

#include "fs.h"

#define SIGBREAK (SIGRTMIN + 1)

static sigset_t break_signal(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGBREAK);
	return set;
}

/* Takes a lease as Samba does. */
static int lease(int fd, int type)
{
	sigset_t set = break_signal();

	ASSERT_OK(sigprocmask(SIG_BLOCK, &set, NULL));
	ASSERT_OK(fcntl(fd, F_SETSIG, SIGBREAK));
	ASSERT_OK(fcntl(fd, F_SETLEASE, type));
	return fd;
}

/* Returns the descriptor whose lease is to be given up, or -1 if there is none. */
static int broken(void)
{
	sigset_t set = break_signal();
	siginfo_t info;

	if (sigtimedwait(&set, &info, &(struct timespec){}) < 0)
		return -1;
	ASSERT_EQ(info.si_code, POLL_MSG);
	return info.si_fd;
}

/* The line of /proc/locks for @fd, without its number. */
static char *listing_of(int fd)
{
	return strchr(ksu_field(ksu_read_file("/proc/self/fdinfo/%d", fd), "lock"), ':');
}

static void carry_write_lease(const char *path)
{
	int fd = lease(open_with(path, "text", O_RDWR), F_WRLCK);
	char *listing = listing_of(fd);

	ksu_update();
	ksu_update();
	ASSERT_EQ(broken(), -1);
	ASSERT_EQ(fcntl(fd, F_GETLEASE), F_WRLCK);
	ASSERT_STREQ(listing_of(fd), listing);
	ASSERT_ERRNO(open(path, O_RDONLY | O_NONBLOCK), EWOULDBLOCK);
	ASSERT_EQ(broken(), fd);
	ASSERT_OK(fcntl(fd, F_SETLEASE, F_UNLCK));
	ASSERT_OK(open(path, O_RDWR | O_NONBLOCK));
}

TEST_CARRY(a_write_lease_on_disk)
{
	carry_write_lease("data");
}

TEST_CARRY(a_write_lease_on_tmpfs)
{
	carry_write_lease("/run/ksu-leased");
}

TEST_CARRY(read_leases_beside_a_reader)
{
	int first = lease(open_with("data", "text", O_RDONLY), F_RDLCK);
	int second = lease(ASSERT_OK(open("data", O_RDONLY)), F_RDLCK);

	ASSERT_OK(open("data", O_RDONLY));
	ASSERT_OK(dup2(first, 50));
	ASSERT_OK(fcntl(50, F_SETLEASE, F_RDLCK));
	ksu_update();
	ASSERT_OK(open("data", O_RDONLY | O_NONBLOCK));
	ASSERT_EQ(broken(), -1);
	ASSERT_ERRNO(open("data", O_WRONLY | O_NONBLOCK), EWOULDBLOCK);
	ASSERT_EQ(broken() + broken(), 50 + second);
	ASSERT_EQ(broken(), -1);
}

/* The update checksums this file, and links it into the stash. */
TEST_CARRY(a_lease_on_deleted_code_is_not_broken)
{
	int fd = lease(open_with("code", "text", O_RDONLY), F_WRLCK);

	ASSERT_OK(mmap(NULL, 4, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0));
	ASSERT_OK(unlink("code"));
	ksu_update();
	ASSERT_EQ(broken(), -1);
	ASSERT_EQ(fcntl(fd, F_GETLEASE), F_WRLCK);
}

TEST(a_check_breaks_no_lease)
{
	pid_t child = CHILD(int fd = lease(open_with("data", "text", O_RDWR), F_WRLCK);

			    ksu_post("leased");
			    ksu_await("checked");
			    ASSERT_EQ(broken(), -1);
			    ASSERT_EQ(fcntl(fd, F_GETLEASE), F_WRLCK));

	ksu_await("leased");
	ksu_pause(child);
	ksu_post("checked");
	ksu_join(child);
}

TEST_CARRY(a_lease_is_broken_if_the_boot_has_written_to_its_file)
{
	int fd = lease(open_with("data", "text", O_RDONLY), F_RDLCK);

	ksu_at_boot("w %s/data - - - - TEXT", get_current_dir_name());
	ksu_update();
	ASSERT_EQ(broken(), fd);
	ASSERT_EQ(fcntl(fd, F_GETLEASE), F_UNLCK);
}

/* Starts a child that opens @path for writing, and so has to wait for a lease to be broken. */
static pid_t start_writer(const char *path, int leased)
{
	pid_t child = CHILD(close(leased); ASSERT_OK(open(path, O_WRONLY)));

	ksu_wait_blocked(child, SYS_openat);
	WAIT_FOR(fcntl(leased, F_GETLEASE) == F_UNLCK);
	return child;
}

static void set_break_time(int seconds)
{
	ksu_write_file("/proc/sys/fs/lease-break-time", "%d", seconds);
}

/* One case has both breaks, because the time for them is a global setting. */
TEST_CARRY(breaks_go_on)
{
	int given_up = lease(open_with("a", "text", O_RDWR), F_WRLCK);
	int kept = lease(open_with("b", "text", O_RDONLY), F_RDLCK);
	pid_t writer;

	set_break_time(3600);
	writer = start_writer("a", given_up);
	ASSERT_EQ(broken(), given_up);
	set_break_time(5);
	ASSERT_ERRNO(open("b", O_WRONLY | O_NONBLOCK), EWOULDBLOCK);
	ASSERT_EQ(broken(), kept);
	set_break_time(45);
	ksu_update();

	ksu_wait_blocked(writer, SYS_openat);
	ASSERT_CONTAINS(listing_of(given_up), "BREAKING");
	/* This ends with the time that was left, since it is no new break. */
	ASSERT_OK(open("b", O_WRONLY));
	ASSERT_EQ(broken(), -1);
	ASSERT_EQ(ksu_blocked_in(writer), SYS_openat);
	ASSERT_OK(fcntl(given_up, F_SETLEASE, F_UNLCK));
	ksu_join(writer);
}
