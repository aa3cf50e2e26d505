// SPDX-License-Identifier: GPL-2.0
/* Descriptors, files on disks, directories, devices and mounts. */

#include <dirent.h>
#include <linux/kcmp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include "fs.h"

static bool share(pid_t a, pid_t b, int what, int fd_a, int fd_b)
{
	return !ASSERT_OK(syscall(SYS_kcmp, a, b, what, fd_a, fd_b));
}

TEST_CARRY(offsets_are_shared_where_they_were)
{
	int fd = open_with("data", "0123456789", O_RDONLY);
	int copy = ASSERT_OK(dup(fd));
	int other = ASSERT_OK(open("data", O_RDONLY));
	pid_t child = CHILD(ksu_await("go"); ASSERT_STREQ(get(fd, 2), "45"));

	ASSERT_STREQ(get(fd, 2), "01");
	ASSERT_STREQ(get(other, 1), "0");
	ksu_update();
	ASSERT_STREQ(get(copy, 2), "23");
	ksu_post("go");
	ksu_join(child);
	ASSERT_STREQ(get(fd, 2), "67");
	ASSERT_STREQ(get(other, 1), "1");
}

TEST_CARRY(flags)
{
	static const int flags[] = {
		O_RDONLY, O_WRONLY | O_APPEND, O_RDWR | O_SYNC, O_RDWR | O_DSYNC | O_CLOEXEC,
		O_RDONLY | O_NOATIME | O_NONBLOCK, O_RDWR | O_DIRECT, O_RDONLY | O_NOFOLLOW,
		O_PATH, O_ACCMODE,
	};
	int fds[ARRAY_SIZE(flags)], before[ARRAY_SIZE(flags)];

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		fds[i] = open_with("data", "start", flags[i]);
		before[i] = fcntl(fds[i], F_GETFL);
	}
	ksu_update();
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		ASSERT_EQ(fcntl(fds[i], F_GETFL), before[i]);
		ASSERT_EQ(fcntl(fds[i], F_GETFD), flags[i] & O_CLOEXEC ? FD_CLOEXEC : 0);
	}
	ASSERT_ERRNO(write(fds[0], "x", 1), EBADF);
	put(fds[1], " end");
	ASSERT_STREQ(ksu_read_file("data"), "start end");
}

TEST_CARRY(direct_io_stays_direct)
{
	int fd = ASSERT_OK(open("data", O_RDWR | O_CREAT | O_DIRECT, 0600));
	char *block = aligned_alloc(4096, 4096);

	ksu_fill(block, 4096, 1);
	ASSERT_EQ(write(fd, block, 4096), 4096);
	ksu_update();
	ASSERT_ERRNO(pwrite(fd, block, 1, 1), EINVAL);
	memset(block, 0, 4096);
	ASSERT_EQ(pread(fd, block, 4096, 0), 4096);
	ksu_verify(block, 4096, 1);
}

#define HOLE_PAGES 16384

static int open_hole(const char *name, int advice)
{
	int fd = open_with(name, "", O_RDWR);

	ASSERT_OK(ftruncate(fd, HOLE_PAGES * getpagesize()));
	ASSERT_EQ(posix_fadvise(fd, 0, 0, advice), 0);
	return fd;
}

/* How many pages one fault in the middle of the file reads. A hole is read at once. */
static int read_around(int fd)
{
	size_t size = HOLE_PAGES * getpagesize();
	char *memory = ASSERT_OK(mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0));
	static unsigned char present[HOLE_PAGES];
	int count = 0;

	ASSERT_EQ(memory[size / 2], 0);
	ASSERT_OK(mincore(memory, size, present));
	for (int i = 0; i < HOLE_PAGES; i++)
		count += present[i] & 1;
	return count;
}

TEST_CARRY(sequential_advice_holds)
{
	int plain = open_hole("plain", POSIX_FADV_NORMAL);
	int sequential = open_hole("sequential", POSIX_FADV_SEQUENTIAL);

	ksu_update();
	ASSERT_EQ(read_around(sequential), 2 * read_around(plain));
}

TEST_CARRY(descriptors_keep_numbers_and_gaps)
{
	struct rlimit limit = { 20000, 20000 };
	int gap = open_with("data", "text", O_RDONLY);
	int after = ASSERT_OK(dup(gap));

	ASSERT_OK(setrlimit(RLIMIT_NOFILE, &limit));
	ASSERT_OK(dup2(gap, 19999));
	close(gap);
	ksu_update();
	ASSERT_ERRNO(fcntl(19998, F_GETFD), EBADF);
	ASSERT_TRUE(share(getpid(), getpid(), KCMP_FILE, after, 19999));
	ASSERT_EQ(dup(after), gap);
}

static pid_t fork_sharing(int flags)
{
	pid_t pid = ASSERT_OK(syscall(SYS_clone, flags | SIGCHLD, 0, 0, 0, 0));

	if (!pid)
		for (;;)
			pause();
	return pid;
}

TEST_CARRY(tables_and_contexts_are_shared_where_they_were)
{
	pid_t files = fork_sharing(CLONE_FILES), fs = fork_sharing(CLONE_FS);

	ksu_update();
	ASSERT_TRUE(share(getpid(), files, KCMP_FILES, 0, 0));
	ASSERT_FALSE(share(getpid(), files, KCMP_FS, 0, 0));
	ASSERT_TRUE(share(getpid(), fs, KCMP_FS, 0, 0));
	ASSERT_FALSE(share(getpid(), fs, KCMP_FILES, 0, 0));
}

TEST_CARRY(root_cwd_and_umask)
{
	pid_t child;

	ASSERT_OK(mkdir("jail", 0755));
	ASSERT_OK(mkdir("jail/inner", 0755));
	child = CHILD(ASSERT_OK(chroot("jail"));
		      ASSERT_OK(chdir("/inner"));
		      umask(027);
		      raise(SIGSTOP);
		      ASSERT_STREQ(getcwd(NULL, 0), "/inner");
		      ASSERT_ERRNO(access("/../etc", F_OK), ENOENT);
		      ASSERT_EQ(umask(0), 027));
	ASSERT_EQ(waitpid(child, NULL, WUNTRACED), child);
	ksu_update();
	ASSERT_OK(kill(child, SIGCONT));
	ksu_join(child);
}

TEST_CARRY(a_user_keeps_a_file_that_it_could_not_open)
{
	pid_t child = CHILD(int fd = open_with("secret", "text", O_RDWR);

			    ASSERT_OK(fchmod(fd, 0600));
			    become(4321);
			    raise(SIGSTOP);
			    ASSERT_ERRNO(open("secret", O_RDONLY), EACCES);
			    ASSERT_STREQ(get(fd, 9), "text"));

	ASSERT_EQ(waitpid(child, NULL, WUNTRACED), child);
	ksu_update();
	ASSERT_OK(kill(child, SIGCONT));
	ksu_join(child);
}

TEST_CARRY(a_renamed_file_is_not_mistaken_for_its_successor)
{
	int fd = open_with("log", "old", O_RDONLY);

	ASSERT_OK(rename("log", "log.1"));
	ksu_write_file("log", "new");
	ksu_update();
	ASSERT_STREQ(get(fd, 9), "old");
	ASSERT_CONTAINS(name_of(fd), "/log.1");
}

TEST_CARRY(odd_names)
{
	int fd = open_with("a b\n\\\377 (deleted)", "text", O_RDONLY);
	char *name = name_of(fd);

	ksu_update();
	ASSERT_STREQ(name_of(fd), name);
	ASSERT_STREQ(get(fd, 9), "text");
}

TEST_CARRY(unsynced_writes)
{
	int fd = ASSERT_OK(open("data", O_RDWR | O_CREAT, 0600));
	size_t size = 300001;
	char *data = malloc(size);

	ksu_fill(data, size, 2);
	ASSERT_EQ(write(fd, data, size), size);
	memset(data, 0, size);
	ksu_update();
	ASSERT_EQ(lseek(fd, 0, SEEK_CUR), size);
	ASSERT_EQ(pread(fd, data, size, 0), size);
	ksu_verify(data, size, 2);
}

#define NR_ENTRIES 400

static void read_entries(int fd, int *seen, int calls)
{
	char buf[512];
	ssize_t len;

	while (calls-- && (len = ASSERT_OK(getdents64(fd, buf, sizeof(buf))))) {
		for (char *pos = buf; pos < buf + len; pos += ((struct dirent64 *)pos)->d_reclen)
			seen[atoi(((struct dirent64 *)pos)->d_name)]++;
	}
}

TEST_CARRY(a_directory_is_read_on_from_where_it_was)
{
	int seen[NR_ENTRIES + 1] = {}, fd;

	ASSERT_OK(mkdir("dir", 0700));
	ksu_write_file("data", "text");
	for (int i = 1; i <= NR_ENTRIES; i++)
		ASSERT_OK(link("data", ksu_format("dir/%d-with-a-long-name", i)));
	fd = ASSERT_OK(open("dir", O_RDONLY | O_DIRECTORY));
	read_entries(fd, seen, 10);
	ksu_update();
	read_entries(fd, seen, -1);
	for (int i = 1; i <= NR_ENTRIES; i++)
		ASSERT_EQ(seen[i], 1);
}

TEST_CARRY(path_descriptors)
{
	int dir = ASSERT_OK(open(".", O_PATH)), link, device;
	char target[9] = {};

	ksu_write_file("data", "text");
	ASSERT_OK(symlink("data", "link"));
	link = ASSERT_OK(open("link", O_PATH | O_NOFOLLOW));
	device = ASSERT_OK(open("/dev/tty", O_PATH));
	ksu_update();
	ASSERT_STREQ(get(ASSERT_OK(openat(dir, "data", O_RDONLY)), 9), "text");
	ASSERT_OK(readlinkat(link, "", target, sizeof(target) - 1));
	ASSERT_STREQ(target, "data");
	ASSERT_STREQ(name_of(device), "/dev/tty");
	ASSERT_ERRNO(read(device, target, 1), EBADF);
}

TEST_CARRY(plain_devices)
{
	static const char *const names[] = { "null", "zero", "full", "random", "urandom" };
	int fds[ARRAY_SIZE(names)];
	char buf[4];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		fds[i] = ASSERT_OK(open(ksu_format("/dev/%s", names[i]), O_RDWR));
	ksu_update();
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		ASSERT_STREQ(name_of(fds[i]), ksu_format("/dev/%s", names[i]));
		ASSERT_EQ(read(fds[i], buf, sizeof(buf)), i ? sizeof(buf) : 0);
	}
	ASSERT_ERRNO(write(fds[2], "x", 1), ENOSPC);
}

TEST_CARRY(directories_on_tmpfs_come_back)
{
	char *outer = ksu_format("/run/ksu-dirs-%d", getpid());
	char *inner = ksu_format("%s/inner", outer);
	struct stat st;
	pid_t child;
	int fd;

	ASSERT_OK(mkdir(outer, 0));
	ASSERT_OK(chown(outer, 4321, 4322));
	ASSERT_OK(chmod(outer, 03750));
	ASSERT_OK(mkdir(inner, 0700));
	fd = ASSERT_OK(open(inner, O_RDONLY));
	child = CHILD(ASSERT_OK(chdir(inner)); pause());
	WAIT_FOR(!strcmp(link_of(ksu_format("/proc/%d/cwd", child)), inner));
	ksu_update();
	ASSERT_STREQ(link_of(ksu_format("/proc/%d/cwd", child)), inner);
	ASSERT_STREQ(name_of(fd), inner);
	ASSERT_OK(stat(outer, &st));
	ASSERT_EQ(st.st_mode, S_IFDIR | 03750);
	ASSERT_EQ(st.st_uid, 4321);
	ASSERT_EQ(st.st_gid, 4322);
	ASSERT_OK(rmdir(inner));
	ASSERT_OK(rmdir(outer));
}

TEST_CARRY(a_mount_that_the_boot_leaves_out_comes_back)
{
	struct statfs fs;
	int fd, hidden;

	ASSERT_OK(mkdir("mnt", 0755));
	hidden = open_with("mnt/hidden", "text", O_RDONLY);
	ASSERT_OK(mount("scratch", "mnt", "tmpfs", MS_NOEXEC | MS_NOSUID, "size=64k,mode=710"));
	fd = ASSERT_OK(open("mnt", O_RDONLY));
	ksu_update();
	ASSERT_OK(statfs("mnt", &fs));
	ASSERT_EQ(fs.f_blocks * fs.f_bsize, 65536);
	ASSERT_EQ(fs.f_flags & (MS_NOEXEC | MS_NOSUID | MS_NODEV), MS_NOEXEC | MS_NOSUID);
	ASSERT_EQ(stat_of(fd).st_mode, S_IFDIR | 0710);
	ASSERT_STREQ(get(hidden, 9), "text");
	close(fd);
	ASSERT_OK(umount2("mnt", MNT_DETACH));
}

TEST_CARRY(a_mount_option_that_not_every_kernel_has)
{
	int fd;

	ksu_require("tmpfs_noswap");
	ASSERT_OK(mkdir("mnt", 0755));
	ASSERT_OK(mount("unswapped", "mnt", "tmpfs", 0, "noswap"));
	fd = ASSERT_OK(open("mnt", O_RDONLY));
	ksu_update();
	ASSERT_CONTAINS(strstr(ksu_read_file("/proc/mounts"), "unswapped "), "noswap");
	close(fd);
	ASSERT_OK(umount2("mnt", MNT_DETACH));
}

static void assert_is_own_namespace(int fd, const char *name)
{
	char link[64] = {}, own[64] = {};

	ASSERT_OK(readlink(ksu_format("/proc/self/fd/%d", fd), link, sizeof(link) - 1));
	ASSERT_OK(readlink(ksu_format("/proc/self/ns/%s", name), own, sizeof(own) - 1));
	ASSERT_STREQ(link, own);
}

TEST_CARRY(descriptors_of_namespaces)
{
	int network = ASSERT_OK(open("/proc/self/ns/net", O_RDONLY));
	int initial = ASSERT_OK(open("/proc/self/ns/mnt", O_RDONLY)), own;

	ASSERT_OK(unshare(CLONE_NEWNS));
	own = ASSERT_OK(open("/proc/self/ns/mnt", O_RDONLY));
	ksu_update();
	ksu_update();

	assert_is_own_namespace(network, "net");
	assert_is_own_namespace(own, "mnt");
	ASSERT_OK(setns(initial, CLONE_NEWNS));
	assert_is_own_namespace(initial, "mnt");
}

TEST(descriptor_of_an_unused_mount_namespace_is_refused)
{
	pid_t child = CHILD({
		int initial = ASSERT_OK(open("/proc/self/ns/mnt", O_RDONLY));
		int unused;

		ASSERT_OK(unshare(CLONE_NEWNS));
		unused = ASSERT_OK(open("/proc/self/ns/mnt", O_RDONLY));
		ASSERT_OK(dup2(unused, 50));
		close(unused);
		ASSERT_OK(setns(initial, CLONE_NEWNS));
		ksu_post("left");
		ksu_idle();
	});

	ksu_await("left");
	ksu_assert_refused(child, KSU_BLOCKER_FD, 50, "a descriptor of a namespace");
}
