// SPDX-License-Identifier: GPL-2.0
/* Trees on tmpfs that no process holds. */

#include <dirent.h>
#include <endian.h>
#include <libgen.h>
#include <linux/capability.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sched.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "fs.h"

#define KEEP(name) { .path = (uintptr_t)(name) }
#define OMIT(name) { .path = (uintptr_t)(name), .flags = KSU_SUBTREE_OMIT }

#define BIG_SIZE (3 * 4096 + 5)
#define DEPTH 300

static long request(pid_t pid, const struct ksu_subtree *subtrees, size_t nr,
		    struct ksu_blocker *blocker)
{
	struct ksu_save_attr attr = {
		.pids = (uintptr_t)&pid,
		.nr_pids = 1,
		.subtrees = (uintptr_t)subtrees,
		.nr_subtrees = nr,
		.subtree_size = sizeof(*subtrees),
		.blockers = (uintptr_t)blocker,
		.nr_blockers = !!blocker,
		.blocker_size = blocker ? sizeof(*blocker) : 0,
	};

	return ASSERT_OK(enable_save_state(&attr, sizeof(attr), blocker ? KSU_SAVE_CHECK : 0));
}

#define update_with(...) do {						\
	const struct ksu_subtree list_[] = { __VA_ARGS__ };		\
									\
	request(getpid(), list_, ARRAY_SIZE(list_), NULL);		\
	ksu_update();							\
} while (0)

static void add_acl(const char *path, const char *which)
{
	struct {
		struct posix_acl_xattr_header header;
		struct posix_acl_xattr_entry entries[5];
	} acl = {
		{ htole32(POSIX_ACL_XATTR_VERSION) },
		{ { ACL_USER_OBJ, 7 }, { ACL_USER, 5, 1234 }, { ACL_GROUP_OBJ, 0 }, { ACL_MASK, 5 },
		  { ACL_OTHER, 0 } },
	};

	ASSERT_OK(setxattr(path, ksu_format("system.posix_acl_%s", which), &acl, sizeof(acl), 0));
}

static char *acl_of(const char *path, const char *which)
{
	unsigned char bytes[64];
	ssize_t len = lgetxattr(path, ksu_format("system.posix_acl_%s", which), bytes, sizeof(bytes));
	char *text = "";

	for (ssize_t i = 0; i < len; i++)
		text = ksu_format("%s%02x", text, bytes[i]);
	return text;
}

/* All that can be seen of a tree but its atimes, which looking changes. */
static char *describe(const char *path)
{
	struct dirent *entry;
	struct stat st;
	char *text;
	DIR *dir;

	ASSERT_OK(lstat(path, &st));
	text = ksu_format("%s (%s) %o %d:%d %lx links %lu size %ld at %ld.%ld %ld.%ld acl %s %s %s\n",
			  path, numbers_of(st),
			  st.st_mode, st.st_uid, st.st_gid, st.st_rdev, st.st_nlink, st.st_size,
			  st.st_mtim.tv_sec, st.st_mtim.tv_nsec, st.st_ctim.tv_sec, st.st_ctim.tv_nsec,
			  acl_of(path, "access"), acl_of(path, "default"),
			  S_ISLNK(st.st_mode) ? link_of(path) : "");
	dir = S_ISDIR(st.st_mode) ? opendir(path) : NULL;
	while (dir && (entry = readdir(dir)))
		if (*entry->d_name != '.')
			text = ksu_format("%s%s", text, describe(ksu_format("%s/%s", path, entry->d_name)));
	if (dir)
		closedir(dir);
	return text;
}

static void plant(const char *top)
{
	static const struct timespec times[] = { { 1000, 1 }, { 2000, 2 } };
	char big[BIG_SIZE], *cwd = getcwd(NULL, 0);
	int fd;

	ASSERT_OK(chdir(top));
	ASSERT_OK(mkdir("dir", 0750));
	ASSERT_OK(chown("dir", 11, 12));
	ASSERT_OK(chmod("dir", 03750));
	fd = ASSERT_OK(creat("dir/big", 0640));
	ksu_fill(big, sizeof(big), 1);
	ASSERT_EQ(write(fd, big, sizeof(big)), sizeof(big));
	close(fd);
	add_acl("dir/big", "access");
	ksu_write_file("dir/plain", "no ACL");
	add_acl("dir", "default");
	ASSERT_OK(link("dir/big", "second"));
	ASSERT_OK(symlink("dir/big", "link"));
	ASSERT_OK(lchown("link", 13, 14));
	ASSERT_OK(symlink(ksu_format("%0300d", 0), "long-link"));
	ASSERT_OK(mkfifo("fifo", 0620));
	ASSERT_OK(link("fifo", "dir/fifo"));
	ASSERT_OK(mknod("socket", S_IFSOCK | 0700, 0));
	ASSERT_OK(mknod("disk", S_IFBLK | 0600, makedev(259, 70000)));
	ksu_write_file("setuid", "#");
	ASSERT_OK(chown("setuid", 15, 16));
	ASSERT_OK(chmod("setuid", 06755));
	ASSERT_OK(utimensat(AT_FDCWD, "dir", times, 0));
	ASSERT_OK(chdir(cwd));
}

static void assert_planted(const char *top, const char *before)
{
	int fd = ASSERT_OK(open(ksu_format("%s/link", top), O_RDONLY));

	ASSERT_STREQ(describe(top), before);
	ksu_verify(get(fd, BIG_SIZE), BIG_SIZE, 1);
	close(fd);
}

TEST_CARRY(a_subtree_comes_back_as_it_was)
{
	const char *top = "/dev/shm/ksu-tree", *before;

	ASSERT_OK(mkdir(top, 0755));
	plant(top);
	before = describe(top);
	for (int i = 0; i < 2; i++) {
		update_with(KEEP(top));
		assert_planted(top, before);
	}
}

TEST_CARRY(a_tmpfs_that_the_boot_lacks_is_mounted_for_its_subtree)
{
	char *before;

	ASSERT_OK(mkdir("user", 0755));
	ASSERT_OK(mount("runtime", "user", "tmpfs", MS_NOSUID, "mode=700,uid=1000,size=1m"));
	plant("user");
	before = describe("user");
	update_with(KEEP("user"));
	assert_planted("user", before);
	ASSERT_OK(umount2("user", MNT_DETACH));
}

TEST_CARRY(the_tmpfs_of_a_namespace_is_carried_unasked)
{
	char *before;

	ASSERT_OK(unshare(CLONE_NEWNS));
	ASSERT_OK(mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL));
	ASSERT_OK(mkdir("own", 0755));
	ASSERT_OK(mount("own", "own", "tmpfs", 0, "mode=755"));
	plant("own");
	ASSERT_OK(mount(NULL, "own", NULL, MS_REMOUNT | MS_RDONLY, NULL));
	before = describe("own");
	ksu_update();
	assert_planted("own", before);
	ASSERT_ERRNO(mkdir("own/new", 0700), EROFS);
}

TEST_CARRY(the_nearest_rule_decides)
{
	ASSERT_EQ(system("mkdir -p /run/ksu-rules/out/in /run/ksu-rules/both"), 0);
	ASSERT_EQ(system("cd /run/ksu-rules; touch kept file out/lost out/in/kept $PWD-beside"), 0);
	update_with(KEEP("/run/ksu-rules"), OMIT("/run/ksu-rules/file"), OMIT("/run/ksu-rules/out"),
		    KEEP("/run/ksu-rules/out/in"), KEEP("/run/ksu-rules/both"),
		    OMIT("/run/ksu-rules/both"));
	ASSERT_OK(access("/run/ksu-rules/kept", F_OK));
	ASSERT_OK(access("/run/ksu-rules/out/in/kept", F_OK));
	ASSERT_ERRNO(access("/run/ksu-rules/file", F_OK), ENOENT);
	ASSERT_ERRNO(access("/run/ksu-rules/out/lost", F_OK), ENOENT);
	ASSERT_ERRNO(access("/run/ksu-rules/both", F_OK), ENOENT);
	ASSERT_ERRNO(access("/run/ksu-rules-beside", F_OK), ENOENT);
}

#define BOOT_UNIT "/etc/systemd/system/ksu-merge.service"
#define BOOT_LINK "/etc/systemd/system/sysinit.target.wants/ksu-merge.service"

static void run_before_the_restore(const char *script)
{
	ksu_write_file(BOOT_UNIT,
		       "[Unit]\nDefaultDependencies=no\nBefore=ksu-restore.service sysinit.target\n"
		       "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=sh -ec '%s'\n", script);
	ASSERT_TRUE(!mkdir(dirname(strdup(BOOT_LINK)), 0755) || errno == EEXIST);
	ASSERT_OK(symlink(BOOT_UNIT, BOOT_LINK));
}

TEST_CARRY(what_the_boot_has_made_stays_unless_it_is_held)
{
	int held;

	ASSERT_EQ(system("mkdir -p /run/ksu-merge/dir /run/ksu-merge/link"), 0);
	ASSERT_EQ(system("cd /run/ksu-merge; printf old | tee file held dir/old >link/old"), 0);
	held = ASSERT_OK(open("/run/ksu-merge/held", O_RDONLY));
	ASSERT_OK(mkdir("target", 0755));
	run_before_the_restore(ksu_format("%s; printf new | tee file held dir/new; ln -s %s link",
					  "mkdir -p /run/ksu-merge/dir; cd /run/ksu-merge",
					  realpath("target", NULL)));
	update_with(KEEP("/run/ksu-merge"));
	ASSERT_OK(unlink(BOOT_LINK));
	ASSERT_OK(unlink(BOOT_UNIT));

	ASSERT_STREQ(ksu_read_file("/run/ksu-merge/file"), "new");
	ASSERT_STREQ(ksu_read_file("/run/ksu-merge/held"), "old");
	ASSERT_STREQ(name_of(held), "/run/ksu-merge/held");
	ASSERT_STREQ(ksu_read_file("/run/ksu-merge/dir/old"), "old");
	ASSERT_STREQ(ksu_read_file("/run/ksu-merge/dir/new"), "new");
	ASSERT_CONTAINS(link_of("/run/ksu-merge/link"), "/target");
	ASSERT_ERRNO(access("target/old", F_OK), ENOENT);
}

#define FSTAB_LINE "limited %s tmpfs size=64k,nr_inodes=4 0 0\n"

TEST_CARRY(a_tmpfs_that_has_been_made_larger)
{
	char *fstab = ksu_read_file("/etc/fstab"), *dir, data[BIG_SIZE];
	struct statvfs before, after;
	int fds[8];

	ASSERT_OK(mkdir("limited", 0755));
	dir = realpath("limited", NULL);
	ksu_write_file("/etc/fstab", "%s" FSTAB_LINE, fstab, dir);
	ASSERT_EQ(system(ksu_format("mount %s", dir)), 0);
	ASSERT_OK(mount(NULL, dir, NULL, MS_REMOUNT, "size=1m,nr_inodes=20"));
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		fds[i] = ASSERT_OK(open(ksu_format("%s/%zu", dir, i), O_CREAT | O_RDWR, 0600));
		ksu_fill(data, sizeof(data), i);
		ASSERT_EQ(pwrite(fds[i], data, sizeof(data), 0), sizeof(data));
	}
	ASSERT_OK(statvfs(dir, &before));
	ksu_update();
	ksu_write_file("/etc/fstab", "%s", fstab);

	ASSERT_OK(statvfs(dir, &after));
	ASSERT_EQ(after.f_blocks, before.f_blocks);
	ASSERT_EQ(after.f_bfree, before.f_bfree);
	ASSERT_EQ(after.f_files, before.f_files);
	ASSERT_EQ(after.f_ffree, before.f_ffree);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		ksu_verify(get(fds[i], BIG_SIZE), BIG_SIZE, i);
	ASSERT_OK(umount2(dir, MNT_DETACH));
}

TEST_CARRY(a_tree_deeper_than_the_kernels_stack)
{
	char *path = "/run/ksu-deep";
	int fd;

	for (int i = 0; i < DEPTH; i++) {
		ASSERT_OK(mkdir(path, 0700));
		path = ksu_format("%s/d", path);
	}
	fd = open_with(path, "bottom", O_RDONLY);
	ksu_update();
	ASSERT_STREQ(name_of(fd), path);
	ASSERT_STREQ(ksu_read_file("%s", path), "bottom");
}

TEST_CARRY(names_and_watches_of_regular_files_and_links)
{
	int file = open_with("/run/ksu-named", "text", O_PATH), link;
	int watch = ASSERT_OK(inotify_init1(IN_NONBLOCK));
	struct inotify_event event;

	ASSERT_OK(symlink("nowhere", "/run/ksu-link"));
	link = ASSERT_OK(open("/run/ksu-link", O_PATH | O_NOFOLLOW));
	ksu_write_file("/run/ksu-watched", "x");
	ASSERT_OK(inotify_add_watch(watch, "/run/ksu-watched", IN_MODIFY));
	ksu_update();

	ASSERT_STREQ(ksu_read_file("/proc/self/fd/%d", file), "text");
	ASSERT_STREQ(name_of(link), "/run/ksu-link");
	ASSERT_STREQ(link_of("/run/ksu-link"), "nowhere");
	ASSERT_ERRNO(read(watch, &event, sizeof(event)), EAGAIN);
	ksu_write_file("/run/ksu-watched", "y");
	ASSERT_OK(read(watch, &event, sizeof(event)));
	ASSERT_EQ(event.mask, IN_MODIFY);
}

static void assert_attribute(int fd, const char *name, const void *value, size_t len)
{
	static char found[XATTR_SIZE_MAX];

	ASSERT_EQ(fgetxattr(fd, name, found, sizeof(found)), len);
	ASSERT_TRUE(!memcmp(found, value, len));
}

TEST_CARRY(extended_attributes)
{
	static const struct vfs_cap_data caps = { VFS_CAP_REVISION_2, { { 1 << CAP_NET_RAW } } };
	static char big[XATTR_SIZE_MAX];
	int dir, file, unnamed;
	char *before, letter;

	ASSERT_OK(mkdir("/run/ksu-xattr", 0700));
	dir = ASSERT_OK(open("/run/ksu-xattr", O_RDONLY));
	file = ASSERT_OK(creat("/run/ksu-xattr/file", 0755));
	unnamed = ASSERT_OK(open("/dev/shm", O_TMPFILE | O_RDWR, 0600));
	ASSERT_OK(symlink("file", "/run/ksu-xattr/link"));
	ASSERT_OK(fchown(file, 11, 12));
	ksu_fill(big, sizeof(big), 2);
	ASSERT_OK(fsetxattr(dir, "trusted.empty", "", 0, 0));
	ASSERT_OK(fsetxattr(dir, "security.ksu", "2", 1, 0));
	ASSERT_OK(fsetxattr(file, "security.capability", &caps, sizeof(caps), 0));
	ASSERT_OK(fsetxattr(unnamed, "trusted.big", big, sizeof(big), 0));
	ASSERT_OK(lsetxattr("/run/ksu-xattr/link", "trusted.link", "3", 1, 0));
	add_acl("/run/ksu-xattr/file", "access");
	before = describe("/run/ksu-xattr");

	update_with(KEEP("/run/ksu-xattr"));

	ASSERT_STREQ(describe("/run/ksu-xattr"), before);
	ASSERT_EQ(flistxattr(dir, NULL, 0), sizeof("trusted.empty") + sizeof("security.ksu"));
	assert_attribute(dir, "trusted.empty", "", 0);
	assert_attribute(dir, "security.ksu", "2", 1);
	assert_attribute(file, "security.capability", &caps, sizeof(caps));
	assert_attribute(unnamed, "trusted.big", big, sizeof(big));
	ASSERT_EQ(lgetxattr("/run/ksu-xattr/link", "trusted.link", &letter, 1), 1);
	ASSERT_EQ(letter, '3');
}

/* No program can set one in Linux 6.1, but that kernel holds those that it is handed. */
TEST_CARRY(user_attributes)
{
	int fd = ASSERT_OK(open("/dev/shm", O_TMPFILE | O_RDWR, 0600));
	bool is_set = !fsetxattr(fd, "user.ksu", "1", 1, 0);

	ASSERT_TRUE(is_set || errno == EOPNOTSUPP);
	ksu_update();

	ASSERT_EQ(flistxattr(fd, NULL, 0), is_set ? sizeof("user.ksu") : 0);
	if (!is_set)
		return;
	assert_attribute(fd, "user.ksu", "1", 1);
	ASSERT_OK(fremovexattr(fd, "user.ksu"));
	ASSERT_EQ(flistxattr(fd, NULL, 0), 0);
}

static void refuse_subtree(const char *path, const char *reason)
{
	struct ksu_subtree subtree = KEEP(path);
	struct ksu_blocker blocker;

	ASSERT_EQ(request(HOLDER(), &subtree, 1, &blocker), 1);
	ASSERT_CONTAINS(blocker.reason, reason);
}

TEST(a_subtree_on_a_disk)
{
	refuse_subtree("/etc", "the subtree /etc is not on tmpfs");
}
