// SPDX-License-Identifier: GPL-2.0
/* The numbers by which stat() tells files apart. */

#include <mqueue.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "fs.h"

#define FIRST_FD 3

/* One line for each descriptor, which must leave no gaps. */
static char *list_numbers(void)
{
	char *text = "";
	struct stat st;

	for (int fd = FIRST_FD; !fstat(fd, &st); fd++)
		text = ksu_format("%s%s: %s\n", text, name_of(fd), numbers_of(st));
	ASSERT_NE(*text, 0);
	return text;
}

/* Through two updates, since the second saves what the first has set. */
static void assert_numbers_hold(void)
{
	char *before = list_numbers();

	for (int i = 0; i < 2; i++) {
		ksu_update();
		ASSERT_STREQ(list_numbers(), before);
	}
}

/* A second open() must be seen to give the same file: SQLite's locks rely on that. */
static void carry_named(const char *const *paths, size_t nr)
{
	int fds[nr];

	for (size_t i = 0; i < nr; i++)
		fds[i] = ASSERT_OK(open(paths[i], O_RDONLY | O_NONBLOCK | O_NOCTTY));
	assert_numbers_hold();
	for (size_t i = 0; i < nr; i++) {
		ksu_log("%s", paths[i]);
		ASSERT_SAME_FILE(stat_at(paths[i]), stat_of(fds[i]));
	}
}

TEST_CARRY(files_on_the_mounts_of_the_boot)
{
	static const char *const paths[] = {
		"data", ".", "/dev/shm/ksu-numbers", "/dev/shm", "/run/ksu-numbers", "/run/systemd",
		"/run/ksu-numbers-fifo", "/run", "/dev/null", "/dev", "/dev/pts",
	};

	ksu_write_file("data", "x");
	ksu_write_file("/dev/shm/ksu-numbers", "x");
	ksu_write_file("/run/ksu-numbers", "x");
	ASSERT_OK(mkfifo("/run/ksu-numbers-fifo", 0600));
	carry_named(paths, ARRAY_SIZE(paths));
}

TEST_CARRY(files_in_proc)
{
	static const char *const paths[] = {
		"/proc", "/proc/meminfo", "/proc/self/stat", "/proc/self/net/dev",
		"/proc/sys/kernel/pid_max",
	};

	carry_named(paths, ARRAY_SIZE(paths));
}

TEST_CARRY(files_on_the_mounts_of_a_namespace)
{
	static const char *const paths[] = { "tmpfs/data", "ramfs", "proc/uptime" };
	static const char *const types[] = { "tmpfs", "ramfs", "proc" };

	ASSERT_OK(unshare(CLONE_NEWNS));
	ASSERT_OK(mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		ASSERT_OK(mkdir(types[i], 0755));
		ASSERT_OK(mount("own", types[i], types[i], 0, NULL));
	}
	ksu_write_file("tmpfs/data", "x");
	carry_named(paths, ARRAY_SIZE(paths));
}

TEST_CARRY(files_without_names)
{
	int fds[2], master = ASSERT_OK(posix_openpt(O_RDWR | O_NOCTTY));

	ASSERT_OK(unlockpt(master));
	ASSERT_OK(open(ptsname(master), O_RDWR | O_NOCTTY));
	ASSERT_OK(pipe(fds));
	ASSERT_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	ASSERT_OK(socket(AF_INET, SOCK_STREAM, 0));
	ASSERT_OK(memfd_create("numbers", 0));
	ASSERT_OK(eventfd(0, 0));
	ASSERT_OK(open("/dev/shm", O_TMPFILE | O_RDWR, 0600));
	ASSERT_OK(mq_open("/ksu-numbers", O_CREAT | O_RDWR, 0600, NULL));
	ASSERT_OK(mq_unlink("/ksu-numbers"));
	assert_numbers_hold();
}

static ino_t ino_of_new(int fd)
{
	ino_t ino = stat_of(ASSERT_OK(fd)).st_ino;

	close(fd);
	return ino;
}

/* Each counter is first driven beyond where a boot takes it. */
TEST_CARRY(a_new_file_gets_no_number_that_was_in_use)
{
	ino_t socket_ino = 0, memfd_ino = 0, tmpfs_ino = 0;

	for (int i = 0; i < 5000; i++) {
		socket_ino = ino_of_new(socket(AF_UNIX, SOCK_DGRAM, 0));
		memfd_ino = ino_of_new(memfd_create("numbers", 0));
		tmpfs_ino = ino_of_new(open("/run", O_TMPFILE | O_RDWR, 0600));
	}
	ASSERT_OK(open("/run", O_RDONLY));
	ksu_update();
	ASSERT_GT(ino_of_new(socket(AF_UNIX, SOCK_DGRAM, 0)), socket_ino);
	ASSERT_GT(ino_of_new(memfd_create("numbers", 0)), memfd_ino);
	ASSERT_GT(ino_of_new(open("/run", O_TMPFILE | O_RDWR, 0600)), tmpfs_ino);
	/* The boot has made this one before the restore. */
	ASSERT_GT(stat_at("/run/systemd/notify").st_ino, tmpfs_ino);
}

TEST_CARRY(a_socket_of_the_boot_can_still_be_reached)
{
	struct sockaddr_un name = { AF_UNIX, "/run/systemd/journal/socket" };

	ASSERT_OK(open(name.sun_path, O_PATH));
	ksu_update();
	ASSERT_OK(connect(socket(AF_UNIX, SOCK_DGRAM, 0), (void *)&name, sizeof(name)));
}

TEST_CARRY(namespaces_keep_their_numbers)
{
	static const char *const paths[] = {
		"/proc/self/ns/mnt", "/proc/self/ns/user", "/proc/self/ns/uts",
	};
	struct stat before[ARRAY_SIZE(paths)], after;

	ASSERT_OK(unshare(CLONE_NEWNS | CLONE_NEWUTS));
	ASSERT_OK(unshare(CLONE_NEWUSER));
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		ASSERT_OK(stat(paths[i], &before[i]));
	ksu_update();
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		ASSERT_OK(stat(paths[i], &after));
		ASSERT_SAME_FILE(after, before[i]);
	}
}

static uint64_t cookie_of(int fd)
{
	uint64_t cookie;

	ASSERT_OK(getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){ sizeof(cookie) }));
	return cookie;
}

TEST_CARRY(sockets_keep_their_cookies)
{
	int local = ASSERT_OK(socket(AF_UNIX, SOCK_STREAM, 0));
	int tcp = ASSERT_OK(socket(AF_INET, SOCK_STREAM, 0));
	uint64_t of_local = cookie_of(local), of_tcp = cookie_of(tcp), fresh;

	ksu_update();
	fresh = cookie_of(ASSERT_OK(socket(AF_INET, SOCK_DGRAM, 0)));
	ASSERT_GT(fresh, of_local);
	ASSERT_GT(fresh, of_tcp);
	ASSERT_EQ(cookie_of(local), of_local);
	ASSERT_EQ(cookie_of(tcp), of_tcp);
}

static int open_pid(pid_t pid)
{
	return ASSERT_OK(syscall(SYS_pidfd_open, pid, 0));
}

TEST_CARRY(pidfds_of_one_process_match)
{
	pid_t dead = CHILD(ksu_idle()), other = CHILD(ksu_idle()), alive = CHILD(ksu_idle());
	int first = open_pid(dead), second = open_pid(dead), third = open_pid(other);
	int fourth = open_pid(alive);
	struct stat of_dead = stat_of(first), of_alive = stat_of(fourth);
	int own = open_pid(getpid());
	struct stat of_self = stat_of(own);

	close(own);
	ksu_kill(dead);
	ksu_kill(other);
	ksu_update();
	ASSERT_SAME_FILE(stat_of(first), stat_of(second));
	ASSERT_SAME_FILE(stat_of(open_pid(alive)), stat_of(fourth));

	/* It came with the file system that gives each process an inode. */
	if (!ksu_both_have("pidfd_thread"))
		return;
	ASSERT_SAME_FILE(stat_of(first), of_dead);
	ASSERT_SAME_FILE(stat_of(fourth), of_alive);
	ASSERT_SAME_FILE(stat_of(open_pid(getpid())), of_self);
	ASSERT_NE(stat_of(third).st_ino, of_dead.st_ino);
	ASSERT_GT(stat_of(open_pid(CHILD(ksu_idle()))).st_ino, of_alive.st_ino);
}
