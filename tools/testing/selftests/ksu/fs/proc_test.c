// SPDX-License-Identifier: GPL-2.0
/* Open files in /proc. */

#include "fs.h"

TEST_CARRY(a_half_read_file_is_not_torn)
{
	int fd = ASSERT_OK(open("/proc/self/comm", O_RDONLY));

	ksu_write_file("/proc/self/comm", "first-name");
	ASSERT_STREQ(get(fd, 3), "fir");
	ksu_write_file("/proc/self/comm", "a-longer-name");
	ksu_update();
	ASSERT_STREQ(get(fd, 99), "st-name\n");
	ASSERT_STREQ(get(fd, 99), "");
	ASSERT_OK(lseek(fd, 0, SEEK_SET));
	ASSERT_STREQ(get(fd, 99), "a-longer-name\n");
}

TEST_CARRY(global_files_show_the_new_kernel)
{
	static const char *const names[] = { "version", "sys/kernel/random/boot_id", "cmdline" };
	int fds[ARRAY_SIZE(names)], net = ASSERT_OK(open("/proc/net/dev", O_RDONLY));

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		fds[i] = ASSERT_OK(open(ksu_format("/proc/%s", names[i]), O_RDONLY));
	ksu_read_file("/proc/net/dev");
	ksu_update();
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		ASSERT_STREQ(get(fds[i], 4000), ksu_read_file("/proc/%s", names[i]));
	ASSERT_CONTAINS(get(net, 4000), "lo:");
}

TEST_CARRY(the_memory_of_another_process)
{
	static char secret[8];
	pid_t child = HOLDER(memcpy(secret, "child", 5));
	int mem = ASSERT_OK(open(ksu_format("/proc/%d/mem", child), O_RDONLY));
	int maps = ASSERT_OK(open(ksu_format("/proc/%d/task/%d/maps", child, child), O_RDONLY));
	int dir = ASSERT_OK(open(ksu_format("/proc/%d", child), O_RDONLY));

	ASSERT_OK(lseek(mem, (off_t)secret, SEEK_SET));
	ksu_update();
	ASSERT_STREQ(get(mem, sizeof(secret)), "child");
	ASSERT_CONTAINS(get(maps, 4000), link_of("/proc/self/exe"));
	ASSERT_EQ(atoi(get(ASSERT_OK(openat(dir, "stat", O_RDONLY)), 20)), child);
}

/* Only such a list has a negative index, which it gets at its end. */
TEST_CARRY(a_list_of_mappings_stays_at_its_end)
{
	int maps = ASSERT_OK(open("/proc/self/maps", O_RDONLY));

	while (*get(maps, 4000))
		;
	ksu_update();
	ASSERT_STREQ(get(maps, 4000), "");
	ASSERT_OK(lseek(maps, 0, SEEK_SET));
	ASSERT_CONTAINS(get(maps, 4000), link_of("/proc/self/exe"));
}

TEST_CARRY(any_plain_file_is_opened_again)
{
	static const char *const names[] = {
		"iomem", "consoles", "net/ptype", "net/softnet_stat", "net/stat/arp_cache",
		"sys/vm/page-cluster", "sys/net/ipv4/conf/lo/forwarding", "filesystems", "misc",
		"tty/drivers", "self/mountstats", "self/personality", "thread-self/oom_adj",
		"self/timerslack_ns", "self/coredump_filter",
	};
	int fds[ARRAY_SIZE(names)], dir = ASSERT_OK(open("/proc/sys/net/ipv4", O_RDONLY));
	int path = ASSERT_OK(open("/proc/self/exe", O_PATH | O_NOFOLLOW));
	char *links[ARRAY_SIZE(names)];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		fds[i] = ASSERT_OK(open(ksu_format("/proc/%s", names[i]), O_RDONLY));
		links[i] = name_of(fds[i]);
	}
	ksu_update();
	ksu_update();
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		ASSERT_STREQ(name_of(fds[i]), links[i]);
		ASSERT_STREQ(get(fds[i], 6),
			     ksu_format("%.6s", ksu_read_file("/proc/%s", names[i])));
	}
	ASSERT_OK(faccessat(dir, "ip_forward", R_OK, 0));
	ASSERT_TRUE(S_ISLNK(stat_of(path).st_mode));
}

static int open_of(pid_t pid, const char *name, int flags)
{
	return ASSERT_OK(open(ksu_format("/proc/%d%s", pid, name), flags));
}

/* Returns the name of @fd, and what the usual calls make of it. */
static char *behaviour_of(int fd)
{
	char buf[512];
	int reads = pread(fd, buf, 1, 0) < 0 ? errno : 0;
	int opens = openat(fd, "stat", O_RDONLY) < 0 ? errno : 0;
	int lists = syscall(SYS_getdents64, fd, buf, sizeof(buf)) < 0 ? errno : 0;
	int signals = syscall(SYS_pidfd_send_signal, fd, 0, NULL, 0) < 0 ? errno : 0;

	return ksu_format("%s: %o %d %d %d %d", name_of(fd), stat_of(fd).st_mode, reads, opens,
			  lists, signals);
}

TEST_CARRY(files_of_a_process_that_has_exited_keep_failing)
{
	pid_t child = HOLDER();
	int fds[] = {
		open_of(child, "", O_RDONLY), open_of(child, "", O_PATH),
		open_of(child, "/stat", O_RDONLY), open_of(child, "/cmdline", O_RDONLY),
		open_of(child, "/task", O_RDONLY), open_of(child, "/oom_score_adj", O_RDWR),
		open_of(child, ksu_format("/task/%d/status", child), O_RDONLY),
		open_of(child, "/net/dev", O_RDONLY),
	};
	char *before[ARRAY_SIZE(fds)];

	ksu_kill(child);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		before[i] = behaviour_of(fds[i]);
	ksu_update();
	ksu_update();
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		ASSERT_STREQ(behaviour_of(fds[i]), before[i]);
	ASSERT_ERRNO(read(fds[2], &child, 1), ESRCH);
	/* A daemon may have opened this one before it forked. */
	ASSERT_CONTAINS(get(fds[7], 4000), "lo:");
}

static void *await_end(void *unused)
{
	ksu_await("end");
	return NULL;
}

TEST_CARRY(file_of_a_thread_that_has_exited_keeps_failing)
{
	pid_t tid;
	pthread_t thread = ksu_thread(await_end, NULL, &tid);
	int fd = open_of(getpid(), ksu_format("/task/%d/stat", tid), O_RDONLY);
	char *before;

	ksu_post("end");
	ksu_thread_join(thread);
	WAIT_FOR(!ksu_task_state(tid));
	before = behaviour_of(fd);
	ksu_update();
	ASSERT_STREQ(behaviour_of(fd), before);
}

static char *rest_of(int fd)
{
	char *text = "", *more;

	while (*(more = get(fd, 4000)))
		text = ksu_format("%s%s", text, more);
	return text;
}

static int count_of(const char *text, const char *part)
{
	int count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

/* Other cases mount and unmount, so only these mounts are sure to be listed. */
static void expect_mounts(const char *text)
{
	ASSERT_EQ(count_of(text, " / / "), 1);
	ASSERT_EQ(count_of(text, " / /proc "), 1);
	ASSERT_EQ(count_of(text, " / /run "), 1);
}

static void pause_in_listing(void)
{
	int fd = ASSERT_OK(open("/proc/self/mountinfo", O_RDONLY));
	char *start = get(fd, 1);

	ksu_post("begun");
	ksu_await("paused");
	expect_mounts(ksu_format("%s%s", start, rest_of(fd)));
}

TEST(a_pause_leaves_a_listing_of_mounts_where_it_was)
{
	pid_t child = CHILD(pause_in_listing());

	ksu_await("begun");
	ksu_pause(child);
	ksu_post("paused");
	ksu_join(child);
}

/* Other cases mount meanwhile, some of them again and again in their own folders. */
static void expect_only_new_mounts(char *more, const char *before)
{
	char point[256];

	for (char *line = strtok(more, "\n"); line; line = strtok(NULL, "\n")) {
		ASSERT_EQ(sscanf(line, "%*d %*d %*s %*s %255s", point), 1);
		if (!strstr(point, "/ksu-selftests/"))
			ASSERT_EQ(count_of(before, ksu_format(" %s ", point)), 0);
	}
}

TEST_CARRY(a_listing_of_mounts_is_finished)
{
	int begun = ASSERT_OK(open("/proc/self/mountinfo", O_RDONLY));
	int ended = ASSERT_OK(open("/proc/self/mountinfo", O_RDONLY));
	char *start = get(begun, 1), *before = rest_of(ended);

	ksu_update();
	ksu_update();
	expect_mounts(ksu_format("%s%s", start, rest_of(begun)));
	expect_only_new_mounts(rest_of(ended), before);
	ASSERT_OK(lseek(ended, 0, SEEK_SET));
	expect_mounts(rest_of(ended));
}
