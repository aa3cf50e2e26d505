// SPDX-License-Identifier: GPL-2.0
/* KSU_SAVE_DUMP. */
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "core.h"

#define SECRET "the bytes in the pipe"

static long dump(pid_t pid, int fd)
{
	struct ksu_save_attr attr = { .pids = (uintptr_t)&pid, .nr_pids = 1, .dump_fd = fd };

	return enable_save_state(&attr, sizeof(attr), KSU_SAVE_CHECK | KSU_SAVE_DUMP);
}

static int new_file(int flags, mode_t mode)
{
	int fd;

	unlink("dump");
	fd = ASSERT_OK(open("dump", O_CREAT | flags, 0600));
	ASSERT_OK(fchmod(fd, mode));
	return fd;
}

static void fill_pipe(void)
{
	int fds[2];

	ASSERT_OK(pipe(fds));
	ASSERT_EQ(write(fds[1], SECRET, strlen(SECRET)), strlen(SECRET));
}

TEST(holds_what_was_saved)
{
	pid_t pid = IDLE_CHILD(fill_pipe());
	int fd = new_file(O_RDWR, 0600);
	size_t size;

	ASSERT_EQ(dump(pid, fd), 0);
	size = ASSERT_OK(lseek(fd, 0, SEEK_END));
	ASSERT_TRUE(memmem(ASSERT_OK(mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0)), size,
			   SECRET, strlen(SECRET)));
	ASSERT_EQ(system("ksu-image --check dump"), 0);
	ksu_kill(pid);
}

TEST(blocker_leaves_it_empty)
{
	pid_t pid = blocked_child();
	int fd = new_file(O_WRONLY, 0600);

	ASSERT_EQ(dump(pid, fd), 1);
	ASSERT_EQ(lseek(fd, 0, SEEK_END), 0);
}

TEST(unfit_files)
{
	pid_t pid = IDLE_CHILD();
	int fd, fds[2];

	ASSERT_ERRNO(dump(pid, -1), EBADF);
	ASSERT_ERRNO(dump(pid, new_file(O_RDONLY, 0600)), EBADF);
	ASSERT_ERRNO(dump(pid, ASSERT_OK(open("dump", O_PATH))), EBADF);
	ASSERT_ERRNO(dump(pid, new_file(O_WRONLY, 0640)), EACCES);
	ASSERT_ERRNO(dump(pid, new_file(O_WRONLY, 0604)), EACCES);
	ASSERT_ERRNO(dump(pid, new_file(O_WRONLY | O_DIRECT, 0600)), EINVAL);
	ASSERT_ERRNO(dump(pid, ASSERT_OK(open("/dev/null", O_WRONLY))), EINVAL);
	ASSERT_ERRNO(dump(pid, ASSERT_OK(open("/proc/self/comm", O_WRONLY))), EINVAL);
	ASSERT_OK(pipe(fds));
	ASSERT_ERRNO(dump(pid, fds[1]), EINVAL);

	fd = new_file(O_WRONLY, 0600);
	ASSERT_EQ(write(fd, "x", 1), 1);
	ASSERT_ERRNO(dump(pid, fd), EINVAL);
}

TEST(failed_write)
{
	struct rlimit limit = { 5000, 5000 };
	pid_t pid = IDLE_CHILD();

	signal(SIGXFSZ, SIG_IGN);
	ASSERT_OK(setrlimit(RLIMIT_FSIZE, &limit));
	ASSERT_ERRNO(dump(pid, new_file(O_WRONLY, 0600)), EFBIG);
	ksu_pause(pid);
	ksu_kill(pid);
}
