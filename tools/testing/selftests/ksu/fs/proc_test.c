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
