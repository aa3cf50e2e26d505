// SPDX-License-Identifier: GPL-2.0
/* eventfd, epoll, signalfd, pidfd and inotify. */

#include <limits.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>

#include "fs.h"

#ifndef PIDFD_THREAD
#define PIDFD_THREAD O_EXCL
#endif

static uint64_t take(int fd)
{
	eventfd_t value;

	ASSERT_OK(eventfd_read(fd, &value));
	return value;
}

TEST_CARRY(eventfd_counts)
{
	int plain = eventfd(0, EFD_NONBLOCK), semaphore = eventfd(2, EFD_SEMAPHORE);
	eventfd_t value;

	ASSERT_OK(eventfd_write(plain, UINT64_MAX - 1));
	ksu_update();
	ASSERT_EQ(take(plain), UINT64_MAX - 1);
	ASSERT_ERRNO(eventfd_read(plain, &value), EAGAIN);
	ASSERT_EQ(take(semaphore), 1);
	ASSERT_EQ(take(semaphore), 1);
	ASSERT_EQ(ready(semaphore), POLLOUT);
}

static int control(int epoll, int op, int fd, uint32_t events, uint64_t data)
{
	struct epoll_event event = { .events = events, .data.u64 = data };

	ASSERT_OK(epoll_ctl(epoll, op, fd, &event));
	return fd;
}

#define watch(epoll, fd, events, data) control(epoll, EPOLL_CTL_ADD, fd, events, data)

/* The data of all that is reported, ORed together. */
static uint64_t reported(int epoll, int timeout)
{
	struct epoll_event events[16];
	int count = ASSERT_OK(epoll_wait(epoll, events, ARRAY_SIZE(events), timeout));
	uint64_t all = 0;

	while (count--)
		all |= events[count].data.u64;
	return all;
}

TEST_CARRY(epoll_levels_and_edges)
{
	const uint64_t level = 1ULL << 63, edge = 2, quiet = 4;
	int epoll = epoll_create1(0), fd;

	watch(epoll, eventfd(1, 0), EPOLLIN, level);
	watch(epoll, eventfd(1, 0), EPOLLIN | EPOLLET, edge);
	fd = watch(epoll, eventfd(0, 0), EPOLLIN | EPOLLET | EPOLLEXCLUSIVE, quiet);
	ksu_update();
	ASSERT_EQ(reported(epoll, 0), level | edge);
	ASSERT_EQ(reported(epoll, 0), level);
	ASSERT_OK(eventfd_write(fd, 1));
	ASSERT_EQ(reported(epoll, 0), level | quiet);
}

TEST_CARRY(epoll_a_spent_oneshot_stays_spent)
{
	int epoll = epoll_create1(0), fds[2];

	ASSERT_OK(pipe(fds));
	close(fds[1]);
	watch(epoll, fds[0], EPOLLIN | EPOLLONESHOT, 1);
	ASSERT_EQ(reported(epoll, 0), 1);
	ksu_update();
	ASSERT_EQ(reported(epoll, 0), 0);
	control(epoll, EPOLL_CTL_MOD, fds[0], EPOLLIN | EPOLLONESHOT, 2);
	ASSERT_EQ(reported(epoll, 0), 2);
}

TEST_CARRY(epoll_of_a_closed_descriptor)
{
	int epoll = epoll_create1(0), fd = watch(epoll, eventfd(0, 0), EPOLLIN, 1);
	int copy = ASSERT_OK(dup(fd));

	close(fd);
	ksu_update();
	ASSERT_OK(eventfd_write(copy, 1));
	ASSERT_EQ(reported(epoll, 0), 1);
	ASSERT_ERRNO(epoll_ctl(epoll, EPOLL_CTL_DEL, copy, NULL), ENOENT);
	close(copy);
	ASSERT_EQ(reported(epoll, 0), 0);
}

TEST_CARRY(epoll_within_epoll_wakes_a_waiter)
{
	int outer = epoll_create1(0), inner = watch(outer, epoll_create1(0), EPOLLIN, 1);
	int fd = watch(inner, eventfd(0, 0), EPOLLIN, 2);
	pid_t child = CHILD(ASSERT_EQ(reported(outer, -1), 1); ASSERT_EQ(reported(inner, 0), 2));

	ksu_wait_blocked(child, SYS_epoll_wait);
	ksu_update();
	ASSERT_EQ(reported(outer, 0), 0);
	ksu_wait_blocked(child, SYS_epoll_wait);
	ASSERT_OK(eventfd_write(fd, 1));
	ksu_join(child);
}

TEST_CARRY(epoll_with_more_watches_than_the_next_boot_allows)
{
	int epolls[50], counters[42];

	ksu_at_boot("w /proc/sys/fs/epoll/max_user_watches - - - - 2000");
	become(4330);
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		counters[i] = ASSERT_OK(eventfd(1, 0));
	for (size_t i = 0; i < ARRAY_SIZE(epolls); i++) {
		epolls[i] = ASSERT_OK(epoll_create1(0));
		for (size_t j = 0; j < ARRAY_SIZE(counters); j++)
			watch(epolls[i], counters[j], EPOLLIN, 1);
	}
	ksu_update();

	ASSERT_STREQ(ksu_read_file("/proc/sys/fs/epoll/max_user_watches"), "2000\n");
	for (size_t i = 0; i < ARRAY_SIZE(epolls); i++) {
		struct epoll_event events[ARRAY_SIZE(counters)];

		ASSERT_EQ(epoll_wait(epolls[i], events, ARRAY_SIZE(events), 0), ARRAY_SIZE(events));
	}
}

static int signal_fd(int signal)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	ASSERT_OK(sigprocmask(SIG_BLOCK, &set, NULL));
	return ASSERT_OK(signalfd(-1, &set, SFD_NONBLOCK));
}

TEST_CARRY(signalfd_takes_only_its_signals)
{
	int fd = signal_fd(SIGRTMAX), other = signal_fd(SIGHUP);
	struct signalfd_siginfo info;

	ASSERT_OK(sigqueue(getpid(), SIGRTMAX, (union sigval){ .sival_int = 7 }));
	ksu_update();
	ASSERT_ERRNO(read(other, &info, sizeof(info)), EAGAIN);
	ASSERT_EQ(read(fd, &info, sizeof(info)), sizeof(info));
	ASSERT_EQ(info.ssi_signo, SIGRTMAX);
	ASSERT_EQ(info.ssi_int, 7);
}

TEST_CARRY(signalfd_wakes_the_epoll_of_its_own_process)
{
	int epoll = epoll_create1(0);
	pid_t child = CHILD(watch(epoll, signal_fd(SIGUSR1), EPOLLIN, 1);
			    ASSERT_EQ(reported(epoll, -1), 1));

	ksu_wait_blocked(child, SYS_epoll_wait);
	ksu_update();
	ksu_wait_blocked(child, SYS_epoll_wait);
	ASSERT_OK(kill(child, SIGUSR1));
	ksu_join(child);
}

static int open_pid(pid_t pid)
{
	return ASSERT_OK(syscall(SYS_pidfd_open, pid, 0));
}

static int signal_pid(int fd, int signal)
{
	return syscall(SYS_pidfd_send_signal, fd, signal, NULL, 0);
}

TEST_CARRY(pidfd_of_a_kept_process)
{
	pid_t child = CHILD(ksu_idle());
	int fd = open_pid(child);
	siginfo_t info;

	ksu_update();
	ASSERT_EQ(ready(fd), 0);
	ASSERT_OK(signal_pid(fd, SIGKILL));
	ASSERT_OK(waitid(P_PIDFD, fd, &info, WEXITED));
	ASSERT_EQ(info.si_pid, child);
}

static void *end_when_told(void *unused)
{
	ksu_await("end");
	return NULL;
}

TEST_CARRY(pidfd_of_a_thread)
{
	pthread_t thread;
	pid_t tid;
	int fd;

	ksu_require("pidfd_thread");
	thread = ksu_thread(end_when_told, NULL, &tid);
	fd = ASSERT_OK(syscall(SYS_pidfd_open, tid, PIDFD_THREAD));
	ksu_update();
	ASSERT_EQ(ready(fd), 0);
	ksu_post("end");
	ksu_thread_join(thread);
	WAIT_FOR(ready(fd) & POLLIN);
}

TEST_CARRY(pidfd_of_a_process_that_is_gone)
{
	pid_t child = CHILD(ksu_idle());
	int reaped = open_pid(child);
	int outsider = open_pid(atoi(ksu_field(ksu_read_file("/proc/%d/status", getppid()), "PPid")));
	int init = open_pid(1);

	ksu_kill(child);
	ksu_update();
	ASSERT_ERRNO(signal_pid(reaped, 0), ESRCH);
	ASSERT_TRUE(ready(reaped) & POLLIN);
	ASSERT_ERRNO(signal_pid(outsider, 0), ESRCH);
	ASSERT_OK(signal_pid(init, 0));
}

struct change {
	struct inotify_event event;
	char name[NAME_MAX + 1];
};

/* Reads one event, whose name is at most 15 bytes long. Returns its cookie. */
static uint32_t expect(int fd, int wd, uint32_t mask, const char *name)
{
	size_t size = sizeof(struct inotify_event) * (*name ? 2 : 1);
	struct change change = {};

	ASSERT_EQ(read(fd, &change, size), size);
	ASSERT_EQ(change.event.wd, wd);
	ASSERT_EQ(change.event.mask, mask);
	ASSERT_STREQ(change.name, name);
	return change.event.cookie;
}

TEST_CARRY(inotify_keeps_its_queue_and_numbers)
{
	int fd = inotify_init1(IN_NONBLOCK), gone, dir, last;
	uint32_t cookie;

	ASSERT_OK(mkdir("dir", 0700));
	ksu_write_file("dir/a", "text");
	gone = inotify_add_watch(fd, "/", IN_DELETE_SELF);
	dir = inotify_add_watch(fd, "dir", IN_MOVE | IN_DELETE);
	last = inotify_add_watch(fd, "/etc", IN_DELETE_SELF);
	ASSERT_OK(inotify_rm_watch(fd, gone));
	ASSERT_OK(inotify_rm_watch(fd, last));
	ASSERT_OK(rename("dir/a", "dir/b"));
	ksu_update();
	expect(fd, gone, IN_IGNORED, "");
	expect(fd, last, IN_IGNORED, "");
	cookie = expect(fd, dir, IN_MOVED_FROM, "a");
	ASSERT_EQ(expect(fd, dir, IN_MOVED_TO, "b"), cookie);
	ASSERT_EQ(ready(fd), 0);
	ASSERT_OK(unlink("dir/b"));
	expect(fd, dir, IN_DELETE, "b");
	ASSERT_EQ(inotify_add_watch(fd, "dir", IN_DELETE), dir);
	ASSERT_EQ(inotify_add_watch(fd, ".", IN_DELETE), last + 1);
}

TEST_CARRY(inotify_sees_nothing_of_the_rebuild)
{
	int fd = inotify_init1(IN_NONBLOCK), file = open_with("data", "text", O_RDWR), wd;

	ASSERT_OK(mkfifo("fifo", 0600));
	ASSERT_OK(open("fifo", O_RDWR));
	ASSERT_OK(inotify_add_watch(fd, "fifo", IN_ALL_EVENTS));
	wd = inotify_add_watch(fd, "data", IN_ALL_EVENTS | IN_ONESHOT);
	ksu_update();
	ASSERT_EQ(ready(fd), 0);
	put(file, "more");
	expect(fd, wd, IN_MODIFY, "");
	expect(fd, wd, IN_IGNORED, "");
}

/* That is where deleted files are stashed. */
static int watch_root(void)
{
	int fd = inotify_init1(IN_NONBLOCK);

	ASSERT_OK(inotify_add_watch(fd, "/", IN_CREATE | IN_DELETE));
	return fd;
}

TEST_CARRY(inotify_sees_nothing_of_the_stash)
{
	int fd = watch_root();

	open_with("data", "text", O_RDONLY);
	ASSERT_OK(unlink("data"));
	ksu_update();
	ASSERT_EQ(ready(fd), 0);
}

/* The epoll is refused last of all, when the deleted file has been linked. */
static void live_through_abort(int deleted)
{
	int inotify = watch_root(), counter = eventfd(3, 0), edges = epoll_create1(0);
	struct stat before = stat_of(deleted), after;

	watch(edges, counter, EPOLLIN | EPOLLET, 1);
	ASSERT_EQ(reported(edges, 0), 1);
	WAIT_FOR(ksu_now(CLOCK_REALTIME_COARSE) >
		 before.st_ctim.tv_sec * NSEC_PER_SEC + before.st_ctim.tv_nsec);
	ksu_post("ready");
	ksu_await("aborted");

	after = stat_of(deleted);
	ASSERT_NE(memcmp(&after.st_ctim, &before.st_ctim, sizeof(after.st_ctim)), 0);
	ASSERT_EQ(after.st_nlink, 0);
	ASSERT_EQ(ready(inotify), 0);
	ASSERT_EQ(reported(edges, 0), 0);
	ASSERT_EQ(take(counter), 3);
}

TEST_ALONE(an_aborted_update_causes_no_event)
{
	int deleted = open_with("data", "text", O_RDONLY), epoll = epoll_create1(0);
	int foreign = watch(epoll, eventfd(0, 0), EPOLLIN, 1);
	pid_t child;
	struct ksu_save_attr attr = { .pids = (uintptr_t)&child, .nr_pids = 1 };

	ASSERT_OK(unlink("data"));
	child = CHILD(close(foreign); live_through_abort(deleted));
	close(epoll);
	ksu_await("ready");
	ksu_load_next(NULL);
	ASSERT_OK(enable_save_state(&attr, sizeof(attr), 0));
	ASSERT_ERRNO(ksu_reboot(), EBUSY);
	ASSERT_OK(enable_save_state(&attr, sizeof(attr), KSU_SAVE_UNMARK));
	ksu_post("aborted");
	ksu_join(child);
}

TEST_CARRY(inotify_of_a_file_whose_name_is_not_cached)
{
	int fd = inotify_init1(IN_NONBLOCK), wd;

	ksu_write_file("data", "text");
	wd = inotify_add_watch(fd, "data", IN_MODIFY);
	ksu_write_file("/proc/sys/vm/drop_caches", "2");
	ksu_update();
	ksu_update();
	ASSERT_EQ(ready(fd), 0);
	put(ASSERT_OK(open("data", O_WRONLY)), "more");
	expect(fd, wd, IN_MODIFY, "");
}

static int watcher_of(const char *path, uint32_t mask)
{
	int fd = ASSERT_OK(inotify_init1(IN_NONBLOCK));

	ASSERT_EQ(inotify_add_watch(fd, path, mask), 1);
	return fd;
}

/* Enough names to take several reads of the directory. */
static void fill_directory(const char *dir)
{
	ASSERT_OK(mkdir(dir, 0700));
	for (int i = 0; i < 40; i++)
		ksu_write_file(ksu_format("%s/%0100d", dir, i), "text");
	ASSERT_OK(mkdir(ksu_format("%s/inner", dir), 0700));
	ASSERT_OK(symlink("nowhere", ksu_format("%s/link", dir)));
}

TEST_CARRY(inotify_says_nothing_if_nothing_has_changed)
{
	int fds[6];

	fill_directory("dir");
	ASSERT_OK(mkdir("/run/ksu-quiet", 0700));
	ASSERT_OK(mkdir("/run/ksu-quiet/dir", 0700));
	ASSERT_OK(open("/run/ksu-quiet/dir", O_RDONLY));
	open_with("/run/ksu-quiet/file", "text", O_RDWR);
	fds[0] = watcher_of("dir", IN_ALL_EVENTS);
	fds[1] = watcher_of("dir/inner", IN_ALL_EVENTS);
	fds[2] = watcher_of("/run/ksu-quiet", IN_ALL_EVENTS);
	fds[3] = watcher_of("/run/ksu-quiet/file", IN_ALL_EVENTS);
	fds[4] = watcher_of("/dev/full", IN_DELETE_SELF | IN_ATTRIB);
	/* Each boot makes the links in it again. */
	fds[5] = watcher_of("/run/systemd/generator/local-fs.target.wants", IN_CREATE | IN_DELETE);
	ksu_update();
	ksu_update();
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		ksu_log("watcher %zu", i);
		ASSERT_EQ(ready(fds[i]), 0);
	}
}

/* Without a dentry, "inner" is found by its handle, for which the restore reads "dir". */
TEST_CARRY(inotify_says_nothing_of_a_search_for_a_name)
{
	int outer, inner;

	fill_directory("dir");
	outer = watcher_of("dir", IN_ALL_EVENTS);
	inner = watcher_of("dir/inner", IN_ALL_EVENTS);
	ksu_write_file("/proc/sys/vm/drop_caches", "2");
	ksu_update();
	ASSERT_EQ(ready(outer), 0);
	ASSERT_EQ(ready(inner), 0);
}

/* Each has a directory with "file", "inner" and others in it, on which the boot applies @rule. */
static const struct boot_change {
	const char *rule, *watched;
	uint32_t mask;
	bool is_told;
} boot_changes[] = {
	{ "f %s/new", ".", IN_CREATE, true },
	{ "r %s/file", ".", IN_DELETE, true },
	{ "w %s/file - - - - TEXT", ".", IN_MODIFY, true },
	{ "w %s/file - - - - TEXT", "file", IN_CLOSE_WRITE, true },
	{ "z %s/file 0400", "file", IN_ATTRIB, true },
	{ "z %s/inner 0500", ".", IN_ATTRIB, true },
	{ "w %s/file - - - - TEXT", ".", IN_CREATE | IN_DELETE, false },
	{ "f %s/inner/new", ".", IN_ALL_EVENTS, false },
	{ "f %s/new", ".", IN_DELETE_SELF, false },
	{ "f %s/new", "file", IN_ALL_EVENTS, false },
};

TEST_CARRY(inotify_tells_of_what_the_boot_has_changed)
{
	int fds[ARRAY_SIZE(boot_changes)];

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		const struct boot_change *change = &boot_changes[i];
		char *dir = ksu_format("%s/%zu", get_current_dir_name(), i);

		fill_directory(dir);
		ksu_write_file(ksu_format("%s/file", dir), "text");
		ksu_at_boot(change->rule, dir);
		fds[i] = watcher_of(ksu_format("%s/%s", dir, change->watched), change->mask);
	}
	ksu_update();
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		ksu_log("change %zu", i);
		if (boot_changes[i].is_told)
			expect(fds[i], -1, IN_Q_OVERFLOW, "");
		ASSERT_EQ(ready(fds[i]), 0);
	}
}

TEST_CARRY(inotify_tells_of_a_file_in_memory_that_was_not_kept)
{
	int fd;

	ASSERT_OK(mkdir("/run/ksu-emptied", 0700));
	ksu_write_file("/run/ksu-emptied/file", "text");
	fd = watcher_of("/run/ksu-emptied", IN_DELETE);
	ksu_update();
	ASSERT_ERRNO(access("/run/ksu-emptied/file", F_OK), ENOENT);
	expect(fd, -1, IN_Q_OVERFLOW, "");
}

TEST_CARRY(inotify_watch_ends_with_a_file_that_the_boot_deletes)
{
	int fd;

	ksu_write_file("file", "text");
	fd = watcher_of("file", IN_DELETE_SELF);
	ksu_at_boot("r %s/file", get_current_dir_name());
	ksu_update();
	expect(fd, 1, IN_DELETE_SELF, "");
	expect(fd, 1, IN_IGNORED, "");
	ASSERT_EQ(ready(fd), 0);
	ASSERT_ERRNO(inotify_rm_watch(fd, 1), EINVAL);
}
