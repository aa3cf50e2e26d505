// SPDX-License-Identifier: GPL-2.0
/* inotify watches of files and directories that have been deleted, but are still in use. */

#include <limits.h>
#include <sys/inotify.h>
#include <sys/mman.h>

#include "fs.h"

static void expect(int fd, int wd, uint32_t mask, const char *name)
{
	size_t size = sizeof(struct inotify_event) * (*name ? 2 : 1);
	struct inotify_event *event = calloc(1, size + 1);

	ASSERT_EQ(read(fd, event, size), size);
	ASSERT_EQ(event->mask, mask);
	ASSERT_EQ(event->wd, wd);
	ASSERT_STREQ(event->name, name);
}

static void expect_end(int fd, int wd)
{
	expect(fd, wd, IN_DELETE_SELF, "");
	expect(fd, wd, IN_IGNORED, "");
}

static void expect_nothing(int fd)
{
	size_t size = sizeof(struct inotify_event) + NAME_MAX + 1;
	struct inotify_event *event = malloc(size);

	if (read(fd, event, size) > 0)
		FAIL("watch %d reports %#x", event->wd, event->mask);
}

static int watch(int fd, const char *path, uint32_t mask)
{
	return ASSERT_OK(inotify_add_watch(fd, path, mask));
}

static void rotated_log(void)
{
	int fd = inotify_init1(IN_NONBLOCK), log = open_with("log", "text", O_WRONLY);
	int reader = ASSERT_OK(open("log", O_RDONLY)), wd;

	ASSERT_OK(inotify_rm_watch(fd, watch(fd, ".", IN_ATTRIB)));
	expect(fd, 1, IN_IGNORED, "");
	wd = watch(fd, "log", IN_ALL_EVENTS);
	ASSERT_OK(unlink("log"));
	ksu_update();
	ksu_update();
	expect(fd, wd, IN_ATTRIB, "");
	expect_nothing(fd);
	put(log, "more");
	expect(fd, wd, IN_MODIFY, "");
	close(log);
	expect(fd, wd, IN_CLOSE_WRITE, "");
	expect_nothing(fd);
	close(reader);
	expect(fd, wd, IN_CLOSE_NOWRITE, "");
	expect_end(fd, wd);
}

static void replaced_and_mapped(void)
{
	int fd = inotify_init1(IN_NONBLOCK), file = open_with("conf", "old", O_RDONLY);
	void *map = ASSERT_OK(mmap(NULL, 3, PROT_READ, MAP_SHARED, file, 0));
	int wd;

	close(file);
	ksu_write_file("new", "new");
	wd = watch(fd, "conf", IN_DELETE_SELF);
	ASSERT_OK(rename("new", "conf"));
	ksu_update();
	expect_nothing(fd);
	ASSERT_MEMEQ(map, "old", 3);
	ASSERT_OK(munmap(map, 3));
	expect_end(fd, wd);
}

static void working_directory(void)
{
	int fd = inotify_init1(IN_NONBLOCK), above = inotify_init1(IN_NONBLOCK), wd;
	pid_t child;

	ASSERT_OK(mkdir("dir", 0700));
	child = HOLDER(ASSERT_OK(chdir("dir")));
	wd = watch(fd, "dir", IN_ALL_EVENTS);
	ASSERT_OK(rmdir("dir"));
	watch(above, ".", IN_ALL_EVENTS);
	ksu_update();
	ksu_update();
	expect_nothing(fd);
	expect_nothing(above);
	ksu_kill(child);
	expect_end(fd, wd);
}

/* Only the file keeps the two directories alive. */
static void removed_tree(void)
{
	int fd = inotify_init1(IN_NONBLOCK), outer, inner, log;
	char *name;

	ASSERT_OK(mkdir("a", 0700));
	ASSERT_OK(mkdir("a/b", 0700));
	log = open_with("a/b/log", "text", O_WRONLY);
	outer = watch(fd, "a", IN_MODIFY | IN_DELETE_SELF);
	inner = watch(fd, "a/b", IN_MODIFY | IN_DELETE_SELF);
	ASSERT_OK(unlink("a/b/log"));
	ASSERT_OK(rmdir("a/b"));
	ASSERT_OK(rmdir("a"));
	watch(fd, ".", IN_MODIFY);
	name = name_of(log);
	ksu_update();
	ksu_update();
	expect_nothing(fd);
	ASSERT_STREQ(name_of(log), name);
	put(log, "more");
	expect(fd, inner, IN_MODIFY, "log");
	expect_nothing(fd);
	close(log);
	expect_end(fd, inner);
	expect_end(fd, outer);
}

/* A watch that ends with its first event would not survive the file's stay in the stash. */
static void one_shot(void)
{
	int fd = inotify_init1(IN_NONBLOCK), file = open_with("data", "text", O_RDONLY), wd;

	ASSERT_OK(unlink("data"));
	wd = watch(fd, ksu_format("/proc/self/fd/%d", file), IN_ATTRIB | IN_ONESHOT);
	ksu_update();
	expect_nothing(fd);
	ASSERT_OK(fchmod(file, 0400));
	expect(fd, wd, IN_ATTRIB, "");
	expect(fd, wd, IN_IGNORED, "");
}

static const struct row {
	const char *name;
	void (*run)(void);
} rows[] = {
	{ "rotated_log", rotated_log },
	{ "replaced_and_mapped", replaced_and_mapped },
	{ "working_directory", working_directory },
	{ "removed_tree", removed_tree },
	{ "one_shot", one_shot },
};

static void run_on_tmpfs(void)
{
	const struct row *row = ksu_row;
	char *dir = ksu_format("/run/ksu-watch-%s", row->name);

	ASSERT_OK(mkdir(dir, 0700));
	ASSERT_OK(chdir(dir));
	row->run();
}

static void __attribute__((constructor)) add_rows(void)
{
	for (const struct row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		ksu_add_case(ksu_format("%s_on_disk", row->name), KSU_CASE_CARRY, row->run, NULL);
		ksu_add_case(ksu_format("%s_on_tmpfs", row->name), KSU_CASE_CARRY, run_on_tmpfs,
			     row);
	}
}
