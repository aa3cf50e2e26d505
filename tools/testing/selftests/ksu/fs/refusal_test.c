// SPDX-License-Identifier: GPL-2.0
/* What cannot be carried is refused by name. */

#include <mqueue.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/socket.h>

#include "fs.h"

#define FD 40

struct row {
	const char *name;
	/* Returns a descriptor, of which the caller's child gets a copy. */
	int (*make)(void);
	const char *reason;
	/* Whether the caller, who is not kept, holds on to it. */
	bool shared;
};

static int make_userfaultfd(void)
{
	return syscall(SYS_userfaultfd, 0);
}

static int make_device(void)
{
	return open("/dev/kmsg", O_RDONLY);
}

static int make_sysfs_file(void)
{
	return open("/sys/kernel/kexec_loaded", O_RDONLY);
}

static int make_namespace(void)
{
	return open("/proc/self/ns/pid", O_RDONLY);
}

static int make_proc_file(void)
{
	return open("/proc/sysvipc/shm", O_RDONLY);
}

/* F_NOTIFY does the same, where the kernel has it. */
static int make_notified_directory(void)
{
	int fd = ASSERT_OK(open(".", O_RDONLY));

	ASSERT_OK(fcntl(fd, F_SETOWN, getpid()));
	return fd;
}

static int make_foreign_proc_file(void)
{
	return open("/proc/1/stat", O_RDONLY);
}

static int make_pipe(void)
{
	int fds[2];

	ASSERT_OK(pipe(fds));
	return fds[0];
}

static int make_eventfd(void)
{
	return eventfd(0, 0);
}

static int make_epoll(void)
{
	return epoll_create1(0);
}

static int make_epoll_of_foreign_file(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int fd = ASSERT_OK(epoll_create1(0));

	ASSERT_OK(epoll_ctl(fd, EPOLL_CTL_ADD, eventfd(0, 0), &event));
	return fd;
}

static int make_inotify(void)
{
	return inotify_init();
}

static int make_unmounted(void)
{
	int fd;

	ASSERT_OK(mkdir("mnt", 0700));
	ASSERT_OK(mount("scratch", "mnt", "tmpfs", 0, NULL));
	fd = open("mnt", O_RDONLY);
	ASSERT_OK(umount2("mnt", MNT_DETACH));
	return fd;
}

static int make_half_read_directory(void)
{
	int fd = ASSERT_OK(open("/run", O_RDONLY));

	ASSERT_OK(lseek(fd, 2, SEEK_SET));
	return fd;
}

static const struct row rows[] = {
	{ "userfaultfd", make_userfaultfd, "userfaultfd cannot be carried" },
	{ "device", make_device, "device /dev/kmsg cannot be carried" },
	{ "sysfs", make_sysfs_file, "/sys/kernel/kexec_loaded on sysfs cannot be carried" },
	{ "namespace", make_namespace, "a descriptor of a namespace cannot be carried" },
	{ "proc", make_proc_file, "/proc/sysvipc/shm keeps state while it is open" },
	{ "dnotify", make_notified_directory, "F_NOTIFY on /" },
	{ "foreign_proc", make_foreign_proc_file, "belongs to a process that is not kept" },
	{ "pipe_end", make_pipe, "the pipe is shared with pid" },
	{ "shared_eventfd", make_eventfd, "the eventfd is shared with pid", true },
	{ "shared_epoll", make_epoll, "the epoll is shared with pid", true },
	{ "shared_inotify", make_inotify, "the inotify instance is shared with pid", true },
	{ "foreign_watch", make_epoll_of_foreign_file, "a closed file that the epoll watches" },
	{ "unmounted", make_unmounted, "is unmounted" },
	{ "tmpfs_listing", make_half_read_directory, "/run is on tmpfs and is being read" },
};

static void refuse_row(void)
{
	const struct row *row = ksu_row;
	int fd = ASSERT_OK(row->make());
	pid_t child;

	ASSERT_OK(dup2(fd, FD));
	close(fd);
	child = HOLDER(close_range(3, FD - 1, 0));
	if (!row->shared)
		close(FD);
	ksu_assert_refused(child, KSU_BLOCKER_FD, FD, row->reason);
}

static void __attribute__((constructor)) add_rows(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		ksu_add_case(rows[i].name, KSU_CASE_PLAIN, refuse_row, &rows[i]);
}

TEST(the_holder_of_a_pipe_end_is_named)
{
	pid_t reader, writer;
	int fds[2];

	ASSERT_OK(pipe(fds));
	reader = HOLDER(close(fds[1]));
	writer = HOLDER(close(fds[0]));
	close(fds[0]);
	close(fds[1]);
	ksu_assert_refused(reader, KSU_BLOCKER_FD, fds[0],
			   ksu_format("the pipe is shared with pid %d (", writer));
}

TEST(a_pipe_end_in_flight)
{
	char control[CMSG_SPACE(sizeof(int))] = {};
	struct iovec iov = { "x", 1 };
	struct msghdr msg = { NULL, 0, &iov, 1, control, sizeof(control) };
	struct cmsghdr *rights = CMSG_FIRSTHDR(&msg);
	int fds[2], pair[2];
	pid_t reader;

	ASSERT_OK(pipe(fds));
	reader = HOLDER(close(fds[1]));
	ASSERT_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	*rights = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), &fds[1], sizeof(int));
	ASSERT_OK(sendmsg(pair[0], &msg, 0));
	close(fds[0]);
	close(fds[1]);
	ksu_assert_refused(reader, KSU_BLOCKER_FD, fds[0], "an end that no kept process holds");
}

static void refuse_sharing(int flag, const char *reason)
{
	pid_t child = ASSERT_OK(syscall(SYS_clone, flag | SIGCHLD, 0, 0, 0, 0));

	while (!child)
		pause();
	ksu_assert_refused(child, KSU_BLOCKER_TASK, 0, reason);
}

TEST(a_shared_descriptor_table)
{
	refuse_sharing(CLONE_FILES, "the descriptor table is shared with pid");
}

TEST(a_shared_working_directory)
{
	refuse_sharing(CLONE_FS, "the working directory is shared with pid");
}

TEST(proc_fdinfo)
{
	pid_t child = HOLDER(ASSERT_OK(dup2(open("/proc/self/fdinfo/1", O_RDONLY), FD));
			     close_range(3, FD - 1, 0));

	ksu_assert_refused(child, KSU_BLOCKER_FD, FD, "stands for a descriptor");
}

TEST(proc_mem_from_before_an_exec)
{
	pid_t child = CHILD(ASSERT_OK(dup2(open("/proc/self/mem", O_RDWR), FD));
			    close_range(3, FD - 1, 0);
			    ASSERT_OK(execlp("sleep", "sleep", "1000", NULL)));

	ksu_wait_blocked(child, SYS_clock_nanosleep);
	ksu_assert_refused(child, KSU_BLOCKER_FD, FD,
			   "shows an address space that its process no longer has");
}

static void ignore(union sigval value)
{
}

TEST(mq_notify_with_a_thread)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD, .sigev_notify_function = ignore };
	pid_t child = HOLDER(int fd = mq_open("/ksu-refused", O_RDWR | O_CREAT, 0600, NULL);

			     ASSERT_OK(mq_unlink("/ksu-refused"));
			     ASSERT_OK(dup2(fd, FD));
			     close(fd);
			     ASSERT_OK(mq_notify(FD, &event)));

	ksu_assert_refused(child, KSU_BLOCKER_FD, FD, "with SIGEV_THREAD");
}
