// SPDX-License-Identifier: GPL-2.0
/* Files that have been deleted or replaced while in use. */

#include <sys/mman.h>
#include <sys/sendfile.h>

#include "fs.h"

#define STASH "/.ksu-orphans"

TEST_CARRY(an_unlinked_file)
{
	int fd = open_with("data", "0123456789", O_RDWR), other = open("data", O_RDONLY);
	ino_t ino = stat_of(fd).st_ino;
	char *name;

	ASSERT_OK(unlink("data"));
	ksu_write_file("data", "successor");
	name = name_of(fd);
	put(fd, "ab");
	ksu_update();
	put(fd, "cd");
	ksu_update();
	ASSERT_STREQ(get(other, 99), "abcd456789");
	ASSERT_STREQ(name_of(fd), name);
	ASSERT_EQ(stat_of(fd).st_ino, ino);
	ASSERT_EQ(stat_of(fd).st_nlink, 0);
	ASSERT_STREQ(ksu_read_file("data"), "successor");
	ASSERT_ERRNO(linkat(fd, "", AT_FDCWD, "again", AT_EMPTY_PATH), ENOENT);
	ASSERT_ERRNO(access(STASH, F_OK), ENOENT);
}

TEST_CARRY(a_name_that_is_gone_while_another_stays)
{
	int fd = open_with("data", "text", O_RDONLY);

	ASSERT_OK(link("data", "other"));
	ASSERT_OK(unlink("data"));
	ksu_update();
	ASSERT_CONTAINS(name_of(fd), "/data (deleted)");
	ASSERT_EQ(stat_of(fd).st_nlink, 1);
	ASSERT_STREQ(get(fd, 9), "text");
}

TEST_CARRY(a_temporary_file_can_still_be_named)
{
	int fd = ASSERT_OK(open(".", O_TMPFILE | O_RDWR, 0600));
	int never = ASSERT_OK(open(".", O_TMPFILE | O_RDWR | O_EXCL, 0600));
	int flags = fcntl(fd, F_GETFL);

	put(fd, "text");
	ksu_update();
	ASSERT_EQ(fcntl(fd, F_GETFL), flags);
	ASSERT_OK(linkat(fd, "", AT_FDCWD, "data", AT_EMPTY_PATH));
	ASSERT_STREQ(ksu_read_file("data"), "text");
	ASSERT_ERRNO(linkat(never, "", AT_FDCWD, "never", AT_EMPTY_PATH), ENOENT);
}

TEST_CARRY(a_replaced_library)
{
	int fd = open_with("lib.so", "old code", O_RDONLY);
	char *code = ASSERT_OK(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0));

	close(fd);
	ksu_write_file("lib.so.new", "new code");
	ASSERT_OK(rename("lib.so.new", "lib.so"));
	ksu_update();
	ASSERT_STREQ(code, "old code");
	ASSERT_CONTAINS(ksu_read_file("/proc/self/maps"), "/lib.so (deleted)\n");
}

TEST_CARRY(a_deleted_program)
{
	int from = ASSERT_OK(open("/bin/cat", O_RDONLY)), to = creat("cat", 0700), fds[2];
	pid_t child;

	ASSERT_OK(sendfile(to, from, NULL, 1 << 24));
	close(to);
	ASSERT_OK(pipe2(fds, O_CLOEXEC));
	child = CHILD(dup2(fds[0], 0); dup2(creat("out", 0600), 1); execl("./cat", "cat", NULL));
	WAIT_FOR(!strcmp(ksu_read_file("/proc/%d/comm", child), "cat\n"));
	ASSERT_OK(unlink("cat"));
	ksu_update();
	ASSERT_CONTAINS(link_of(ksu_format("/proc/%d/exe", child)), "/cat (deleted)");
	put(fds[1], "text");
	close(fds[1]);
	ksu_join(child);
	ASSERT_STREQ(ksu_read_file("out"), "text");
}

TEST_CARRY(a_deleted_directory_and_a_file_that_was_in_it)
{
	int dir, fd;
	char *name;

	ASSERT_OK(mkdir("dir", 0710));
	dir = ASSERT_OK(open("dir", O_RDONLY));
	fd = open_with("dir/data", "text", O_RDONLY);
	ASSERT_OK(unlink("dir/data"));
	ASSERT_OK(rmdir("dir"));
	name = name_of(dir);
	ksu_update();
	ASSERT_STREQ(get(fd, 9), "text");
	ASSERT_STREQ(name_of(dir), name);
	ASSERT_EQ(stat_of(dir).st_mode, S_IFDIR | 0710);
	ASSERT_ERRNO(mkdirat(dir, "new", 0700), ENOENT);
	ASSERT_ERRNO(access("dir", F_OK), ENOENT);
}

TEST_CARRY(a_deleted_working_directory_with_a_successor)
{
	pid_t child;
	int dir;

	ASSERT_OK(mkdir("dir", 0700));
	child = CHILD(ASSERT_OK(chdir("dir")); pause());
	WAIT_FOR(strstr(link_of(ksu_format("/proc/%d/cwd", child)), "/dir"));
	ASSERT_OK(rmdir("dir"));
	ASSERT_OK(mkdir("dir", 0700));
	ksu_update();
	dir = ASSERT_OK(open(ksu_format("/proc/%d/cwd", child), O_RDONLY));
	ASSERT_EQ(stat_of(dir).st_nlink, 0);
	ASSERT_OK(rmdir("dir"));
}

static void carry_deleted_directory(const char *path)
{
	struct stat before;
	pid_t child;
	int dir;

	ASSERT_OK(mkdir(path, 0700));
	dir = ASSERT_OK(open(path, O_RDONLY));
	child = HOLDER(ASSERT_OK(fchdir(dir)); close(dir));
	ASSERT_OK(rmdir(path));
	before = stat_of(dir);
	for (int i = 0; i < 2; i++) {
		ksu_update();
		ASSERT_SAME_FILE(stat_of(dir), before);
		ASSERT_SAME_FILE(stat_at(ksu_format("/proc/%d/cwd/", child)), before);
		/* They are one inode, and do not just look alike. */
		ASSERT_OK(fchmod(dir, 0710 + i));
		ASSERT_EQ(stat_at(ksu_format("/proc/%d/cwd/", child)).st_mode, S_IFDIR | (0710 + i));
		ASSERT_ERRNO(openat(dir, "new", O_CREAT | O_WRONLY, 0600), ENOENT);
	}
}

TEST_CARRY(a_deleted_directory_on_disk_keeps_its_inode)
{
	carry_deleted_directory("dir");
}

TEST_CARRY(a_deleted_directory_on_tmpfs_keeps_its_inode)
{
	carry_deleted_directory("/run/ksu-deleted-dir");
}

static void carry_unlinked_fifo(const char *path)
{
	struct stat before;
	int fd;

	ASSERT_OK(mkfifo(path, 0600));
	fd = ASSERT_OK(open(path, O_RDWR));
	ASSERT_OK(unlink(path));
	put(fd, "text");
	before = stat_of(fd);
	ksu_update();
	ASSERT_SAME_FILE(stat_of(fd), before);
	ASSERT_STREQ(get(fd, 9), "text");
	ASSERT_CONTAINS(name_of(fd), ksu_format("%s (deleted)", path));
	ASSERT_ERRNO(access(path, F_OK), ENOENT);
}

TEST_CARRY(an_unlinked_fifo_on_disk)
{
	carry_unlinked_fifo("fifo");
}

TEST_CARRY(an_unlinked_fifo_on_tmpfs)
{
	carry_unlinked_fifo(ksu_format("/run/ksu-unlinked-%d", getpid()));
}

TEST(a_dry_run_links_nothing)
{
	int fd = open_with("data", "text", O_RDONLY);
	struct stat before, after;

	ASSERT_OK(unlink("data"));
	before = stat_of(fd);
	ksu_pause(HOLDER());
	after = stat_of(fd);
	ASSERT_MEMEQ(&after.st_ctim, &before.st_ctim, sizeof(after.st_ctim));
	ASSERT_EQ(after.st_nlink, 0);
}

TEST_ALONE(a_stash_that_a_user_owns_is_refused)
{
	int fd = open_with("data", "text", O_RDONLY);
	struct ksu_blocker blocker;
	pid_t child = HOLDER();
	long count;

	ASSERT_OK(unlink("data"));
	ASSERT_OK(mkdir(STASH, 0700));
	ASSERT_OK(chown(STASH, 4321, 0));
	count = ksu_check(&child, 1, &blocker, 1);
	ASSERT_OK(rmdir(STASH));
	ASSERT_EQ(count, 1);
	ASSERT_EQ(blocker.fd, fd);
	ASSERT_CONTAINS(blocker.reason, "to be a directory only root can access");
}
