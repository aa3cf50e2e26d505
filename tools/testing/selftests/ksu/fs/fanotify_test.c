// SPDX-License-Identifier: GPL-2.0
/* fanotify. */

#include <poll.h>
#include <sched.h>
#include <sys/fanotify.h>
#include <sys/mount.h>

#include "fs.h"

#ifndef FAN_MARK_EVICTABLE
#define FAN_MARK_EVICTABLE 0x200
#endif
#ifndef FAN_MARK_IGNORE
#define FAN_MARK_IGNORE 0x400
#endif
#ifndef FAN_REPORT_FD_ERROR
#define FAN_REPORT_FD_ERROR 0x2000
#endif

#define FILE_EVENTS (FAN_ACCESS | FAN_MODIFY | FAN_OPEN | FAN_CLOSE)

static int new_group(unsigned int flags)
{
	return ASSERT_OK(fanotify_init(flags | FAN_NONBLOCK, O_RDONLY | O_CLOEXEC));
}

static int mark(int group, unsigned int flags, uint64_t mask, const char *path)
{
	ASSERT_OK(fanotify_mark(group, FAN_MARK_ADD | flags, mask, AT_FDCWD, path));
	return group;
}

/* The group's flags and marks. */
static char *state_of(int group)
{
	return strstr(ksu_read_file("/proc/self/fdinfo/%d", group), "fanotify flags");
}

static struct fanotify_event_metadata next_event(int group)
{
	struct fanotify_event_metadata event;

	ASSERT_EQ(read(group, &event, sizeof(event)), sizeof(event));
	return event;
}

/* Reads an event of a group that reports descriptors, and returns the descriptor. */
static int expect(int group, uint64_t mask, pid_t pid, const char *name)
{
	struct fanotify_event_metadata event = next_event(group);

	ASSERT_EQ(event.mask, mask);
	ASSERT_EQ(event.pid, pid);
	ASSERT_STREQ(strrchr(name_of(event.fd), '/') + 1, name);
	return event.fd;
}

static void expect_overflow(int group)
{
	ASSERT_EQ(next_event(group).mask, FAN_Q_OVERFLOW);
}

static void expect_nothing(int group)
{
	struct fanotify_event_metadata events[32];

	if (read(group, events, sizeof(events)) > 0)
		FAIL("there is an event %#llx", events->mask);
}

static void append(const char *path)
{
	int fd = ASSERT_OK(open(path, O_WRONLY | O_APPEND));

	put(fd, "more");
	close(fd);
}

TEST_CARRY(groups_and_marks_keep_their_flags)
{
	const unsigned int flags[] = {
		FAN_CLASS_NOTIF | FAN_CLOEXEC | FAN_REPORT_TID,
		FAN_CLASS_CONTENT | FAN_UNLIMITED_QUEUE | FAN_UNLIMITED_MARKS,
		FAN_CLASS_PRE_CONTENT | FAN_REPORT_PIDFD,
		FAN_REPORT_DFID_NAME_TARGET,
	};
	char *states[ARRAY_SIZE(flags)];
	int groups[ARRAY_SIZE(flags)];

	ASSERT_OK(mkdir("dir", 0700));
	ksu_write_file("ignored", "text");
	ksu_write_file("evictable", "text");
	/* This keeps other cases from evicting it. */
	ASSERT_OK(open("evictable", O_PATH));
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		groups[i] = new_group(flags[i]);
		mark(groups[i], 0, FAN_OPEN | FAN_ONDIR | FAN_EVENT_ON_CHILD, "dir");
		mark(groups[i], FAN_MARK_IGNORE | FAN_MARK_IGNORED_SURV_MODIFY, FAN_ACCESS, "dir");
		mark(groups[i], FAN_MARK_IGNORED_MASK, FAN_OPEN, "ignored");
		mark(groups[i], FAN_MARK_EVICTABLE, FAN_MODIFY, "evictable");
		states[i] = state_of(groups[i]);
	}
	ksu_update();
	ksu_update();
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		ASSERT_STREQ(state_of(groups[i]), states[i]);
		expect_nothing(groups[i]);
	}
}

TEST_CARRY(a_group_that_reports_errors_in_descriptors)
{
	char *state;
	int group;

	ksu_require("fanotify_fd_error");
	group = new_group(FAN_REPORT_FD_ERROR);
	state = state_of(group);
	ksu_update();
	ASSERT_STREQ(state_of(group), state);
}

TEST_CARRY(a_group_of_a_user_stays_unprivileged)
{
	int group;

	ksu_write_file("data", "text");
	ASSERT_OK(chmod("data", 0644));
	ASSERT_OK(chmod(".", 0755));
	ASSERT_OK(seteuid(1234));
	group = mark(new_group(FAN_REPORT_FID), 0, FAN_MODIFY, "data");
	ASSERT_OK(seteuid(0));
	ksu_update();
	ASSERT_ERRNO(fanotify_mark(group, FAN_MARK_ADD | FAN_MARK_MOUNT, FAN_OPEN, AT_FDCWD, "."),
		     EPERM);
	append("data");
	ASSERT_EQ(ready(group), POLLIN);
}

TEST_CARRY(events_with_descriptors_keep_their_order)
{
	int group = new_group(0);
	pid_t child;

	ASSERT_OK(mkdir("dir", 0700));
	ksu_write_file("dir/a", "text");
	ksu_write_file("dir/b", "text");
	mark(group, 0, FAN_MODIFY | FAN_CLOSE_NOWRITE | FAN_EVENT_ON_CHILD, "dir");
	append("dir/a");
	child = CHILD(append("dir/b"));
	ksu_join(child);
	ASSERT_OK(unlink("dir/b"));
	ksu_update();
	ksu_update();
	/* This merges with the first event. */
	close(ASSERT_OK(open("dir/a", O_RDONLY)));
	expect(group, FAN_MODIFY | FAN_CLOSE_NOWRITE, getpid(), "a");
	ASSERT_STREQ(get(expect(group, FAN_MODIFY, child, "b (deleted)"), 9), "textmore");
	expect_nothing(group);
}

/* Everything that is queued, as read() returns it. */
static size_t drain(int group, char *buf, size_t size)
{
	return ASSERT_OK(read(group, buf, size));
}

static void change_entries(void)
{
	ksu_write_file("dir/a", "text");
	ASSERT_OK(mkdir("dir/sub", 0700));
	ASSERT_OK(rename("dir/a", "dir/a-longer-name"));
	ASSERT_OK(chmod("dir", 0750));
	ASSERT_OK(rmdir("dir/sub"));
}

/* Each group has a twin, which is read before the update. */
TEST_CARRY(events_with_handles_stay_the_same)
{
	const unsigned int modes[] = {
		FAN_REPORT_FID, FAN_REPORT_DIR_FID, FAN_REPORT_DFID_NAME,
		FAN_REPORT_FID | FAN_REPORT_DIR_FID, FAN_REPORT_DFID_NAME_TARGET,
	};
	static char expected[ARRAY_SIZE(modes)][4096], got[4096];
	int groups[ARRAY_SIZE(modes)], twins[ARRAY_SIZE(modes)];
	size_t sizes[ARRAY_SIZE(modes)];

	ASSERT_OK(mkdir("dir", 0700));
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		uint64_t mask = FAN_CREATE | FAN_DELETE | FAN_MOVE | FAN_ATTRIB | FAN_MODIFY |
				FAN_ONDIR | FAN_EVENT_ON_CHILD |
				(modes[i] & FAN_REPORT_NAME ? FAN_RENAME : 0);

		groups[i] = mark(new_group(modes[i]), 0, mask, "dir");
		twins[i] = mark(new_group(modes[i]), 0, mask, "dir");
	}
	change_entries();
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++)
		sizes[i] = drain(twins[i], expected[i], sizeof(got));
	ksu_update();
	/* This merges with an event that is queued. */
	ASSERT_OK(chmod("dir", 0700));
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		ksu_log("mode %#x", modes[i]);
		ASSERT_EQ(drain(groups[i], got, sizeof(got)), sizes[i]);
		ASSERT_MEMEQ(got, expected[i], sizes[i]);
		ASSERT_EQ(ready(twins[i]), POLLIN);
	}
}

/* Nothing else uses this file system, but KSU cannot know what the boot has done. */
TEST_CARRY(marks_of_a_mount_and_of_a_file_system)
{
	int on_mount, on_fs;

	ASSERT_OK(unshare(CLONE_NEWNS));
	ASSERT_OK(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	ASSERT_OK(mkdir("fs", 0700));
	ASSERT_OK(mkdir("bind", 0700));
	ASSERT_OK(mount("scratch", "fs", "tmpfs", 0, NULL));
	ASSERT_OK(mount("fs", "bind", NULL, MS_BIND, NULL));
	open_with("fs/a", "text", O_RDWR);
	ksu_write_file("fs/b", "text");
	on_mount = mark(new_group(0), FAN_MARK_MOUNT, FILE_EVENTS, "bind");
	on_fs = mark(new_group(0), FAN_MARK_FILESYSTEM, FAN_MODIFY | FAN_CLOSE_NOWRITE, "fs");
	mark(on_fs, FAN_MARK_IGNORED_MASK | FAN_MARK_IGNORED_SURV_MODIFY, FAN_MODIFY, "fs/b");
	ksu_update();
	expect_overflow(on_mount);
	expect_overflow(on_fs);
	append("fs/a");
	append("bind/b");
	expect(on_mount, FAN_OPEN | FAN_MODIFY | FAN_CLOSE_WRITE, getpid(), "b");
	expect(on_fs, FAN_MODIFY, getpid(), "a");
	expect_nothing(on_mount);
	expect_nothing(on_fs);
}

TEST_CARRY(the_update_causes_no_event_and_nor_does_the_file_of_one)
{
	int group = new_group(0), by_handle = new_group(FAN_REPORT_FID);
	int file = open_with("data", "text", O_RDWR), reported;

	mark(group, 0, FILE_EVENTS, "data");
	mark(by_handle, 0, FAN_ATTRIB | FAN_DELETE_SELF, "data");
	put(file, "T");
	reported = expect(group, FAN_MODIFY, getpid(), "data");
	ASSERT_OK(unlink("data"));
	ASSERT_OK(read(by_handle, malloc(512), 512));
	ksu_update();
	ksu_update();
	ASSERT_STREQ(get(reported, 9), "Text");
	close(reported);
	expect_nothing(group);
	expect_nothing(by_handle);
	close(file);
	close(expect(group, FAN_CLOSE_WRITE, getpid(), "data (deleted)"));
	ASSERT_EQ(ready(by_handle), POLLIN);
}

TEST_CARRY(a_write_by_the_boot_is_told_and_ends_an_ignore_mask)
{
	int group = new_group(0);

	ksu_write_file("data", "text");
	mark(group, 0, FAN_OPEN, "data");
	mark(group, FAN_MARK_IGNORED_MASK, FAN_OPEN, "data");
	ksu_at_boot("w %s/data - - - - TEXT", get_current_dir_name());
	ksu_update();
	expect_overflow(group);
	ASSERT_OK(open("data", O_RDONLY));
	expect(group, FAN_OPEN, getpid(), "data");
}

TEST_CARRY(a_read_goes_on_waiting)
{
	pid_t parent = getpid(), child;

	ksu_write_file("data", "text");
	child = CHILD(expect(mark(ASSERT_OK(fanotify_init(0, O_RDONLY)), 0, FAN_MODIFY, "data"),
			     FAN_MODIFY, parent, "data"));
	ksu_wait_blocked(child, SYS_read);
	ksu_update();
	ksu_wait_blocked(child, SYS_read);
	append("data");
	ksu_join(child);
}

TEST(handles_on_tmpfs_are_refused)
{
	pid_t child = HOLDER(dup2(mark(new_group(FAN_REPORT_FID), 0, FAN_DELETE_SELF, "/run"), 40);
			     close_range(3, 39, 0));

	ksu_assert_refused(child, KSU_BLOCKER_FD, 40, "is watched by fanotify with file handles");
}

/* Allows access to a file unless it begins with "no", for which it reads the file. */
static void answer(int group)
{
	struct fanotify_event_metadata event = next_event(group);
	struct fanotify_response response = {
		.fd = event.fd,
		.response = strcmp(get(event.fd, 2), "no") ? FAN_ALLOW : FAN_DENY,
	};

	ASSERT_EQ(write(group, &response, sizeof(response)), sizeof(response));
	close(event.fd);
}

static int new_guard(const char *dir)
{
	return mark(ASSERT_OK(fanotify_init(FAN_CLASS_CONTENT, O_RDONLY)), 0,
		    FAN_OPEN_PERM | FAN_ACCESS_PERM | FAN_EVENT_ON_CHILD, dir);
}

static void guard_for_ever(void)
{
	int group = new_guard("dir");

	ksu_post("guarded");
	for (;;)
		answer(group);
}

static void open_until_told(void)
{
	while (!ksu_posted("stop")) {
		close(ASSERT_OK(open("dir/good", O_RDONLY)));
		ASSERT_ERRNO(open("dir/bad", O_RDONLY), EPERM);
		ksu_sleep_ms(50);
	}
}

TEST_CARRY(a_listener_decides_on_access_throughout)
{
	pid_t opener;
	int fd;

	ksu_require("fanotify_permissions");
	ASSERT_OK(mkdir("dir", 0700));
	ksu_write_file("dir/good", "ok");
	ksu_write_file("dir/bad", "no");
	ksu_write_file("dir/changed", "ok");
	CHILD(guard_for_ever());
	ksu_await("guarded");
	fd = ASSERT_OK(open("dir/changed", O_RDWR));
	ASSERT_EQ(pwrite(fd, "no", 2, 0), 2);
	opener = CHILD(open_until_told());
	ksu_update();
	ksu_update();
	ASSERT_ERRNO(read(fd, &(char){ 0 }, 1), EPERM);
	ksu_post("stop");
	ksu_join(opener);
}

/* This takes so long that it would park before it has answered. */
static void guard_slowly(void)
{
	int group = new_guard("dir");
	pid_t opener = CHILD(close(group); ASSERT_OK(open("dir/good", O_RDONLY)));

	WAIT_FOR(ready(group) & POLLIN);
	ksu_post("asked");
	ksu_sleep_ms(500);
	answer(group);
	ksu_join(opener);
	ksu_await("paused");
}

TEST(a_pause_waits_for_an_answer)
{
	pid_t child;

	if (!ksu_has("fanotify_permissions"))
		ksu_skip("this kernel has no permission events");
	ASSERT_OK(mkdir("dir", 0700));
	ksu_write_file("dir/good", "ok");
	child = CHILD(guard_slowly());
	ksu_await("asked");
	ksu_pause(child);
	ksu_post("paused");
	ksu_join(child);
}
