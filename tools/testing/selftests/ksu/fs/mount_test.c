// SPDX-License-Identifier: GPL-2.0
/* Mount namespaces, and bind mounts on the host. */

#include <libgen.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/un.h>

#include "fs.h"

#define MAX_NUMBERS 512

/* Numbers that change, replaced by the order in which they first appear. */
struct numbering {
	char *seen[MAX_NUMBERS];
	int count;
};

static int renumber(struct numbering *numbering, const char *kind, const char *number)
{
	char *key = ksu_format("%s %s", kind, number);

	for (int i = 0; i < numbering->count; i++)
		if (!strcmp(numbering->seen[i], key))
			return i;
	ASSERT_LT(numbering->count, MAX_NUMBERS);
	numbering->seen[numbering->count] = key;
	return numbering->count++;
}

static char *renumber_field(struct numbering *numbering, int column, char *field, bool is_tag)
{
	char *colon = strchr(field, ':');

	if (column < 2)
		return ksu_format("%d", renumber(numbering, "mount", field));
	if (column == 2)
		return ksu_format("%d", renumber(numbering, "device", field));
	if (!is_tag || !colon)
		return field;
	return ksu_format("%.*s:%d", (int)(colon - field), field, renumber(numbering, "group", colon));
}

/* Of a file system that is the host's, the options are the new boot's. */
static char *renumber_line(struct numbering *numbering, char *line)
{
	char *text = "", *field;
	bool is_tag = true;

	for (int column = 0; (field = strsep(&line, " ")); column++) {
		is_tag &= !!strcmp(field, "-");
		if (line || strstr(text, " own-") || strstr(text, " - proc "))
			text = ksu_format("%s %s", text,
					  renumber_field(numbering, column, field, is_tag && column > 5));
	}
	return text;
}

/* The harness keeps its files there, so it must stay writable. The first call finds it. */
static const char *case_dir(void)
{
	static char *dir;

	dir = dir ?: realpath("..", NULL);
	return dir;
}

/* Other cases mount and unmount meanwhile, in directories next to that of this one. */
static bool is_of_another_case(const char *line)
{
	return strstr(line, "/run/credentials/ksu-") ||
	       (strstr(line, dirname(strdup(case_dir()))) &&
		!strstr(line, ksu_format("%s/", case_dir())) &&
		!strstr(line, ksu_format("%s ", case_dir())));
}

/* The mounts of @pid that lie under @under. */
static char *mounts_of(pid_t pid, const char *under)
{
	char *line, *lines = ksu_read_file("/proc/%d/mountinfo", pid), *text = "";
	struct numbering numbering = {};

	while ((line = strsep(&lines, "\n")) && *line)
		if (strstr(line, ksu_format(" %s", under)) && !is_of_another_case(line))
			text = ksu_format("%s%s\n", text, renumber_line(&numbering, line));
	ASSERT_NE(*text, 0);
	return text;
}

static char *here(const char *name)
{
	return ksu_format("%s/%s", getcwd(NULL, 0), name);
}

static void propagate(const char *path, unsigned long how)
{
	ASSERT_OK(mount(NULL, path, NULL, how, NULL));
}

static void leave_host(unsigned long propagation)
{
	ASSERT_OK(unshare(CLONE_NEWNS));
	if (propagation)
		propagate("/", MS_REC | propagation);
}

static void remount(const char *path, unsigned long flags)
{
	ASSERT_OK(mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | flags, NULL));
}

static void bind_on(const char *source, const char *target, unsigned long flags)
{
	ASSERT_OK(mount(source, target, NULL, MS_BIND | MS_REC, NULL));
	if (flags)
		remount(target, flags);
}

static void mount_new(const char *type, const char *dir, unsigned long flags, const char *options)
{
	ASSERT_TRUE(!mkdir(dir, 0755) || errno == EEXIST);
	ASSERT_OK(mount(ksu_format("own-%s", type), dir, type, flags, options));
}

static bool exists(const char *path)
{
	return !access(path, F_OK);
}

static uint64_t mount_id(int fd, const char *path)
{
	struct statx st;

	ASSERT_OK(statx(fd, path, AT_EMPTY_PATH, STATX_MNT_ID, &st));
	return st.stx_mnt_id;
}

#define ASSERT_ON_MOUNT_OF(fd, path) ASSERT_EQ(mount_id(fd, ""), mount_id(AT_FDCWD, path))

static void enter(pid_t pid)
{
	int fd = ASSERT_OK(open(ksu_format("/proc/%d/ns/mnt", pid), O_RDONLY));
	char *cwd = getcwd(NULL, 0);

	ASSERT_OK(setns(fd, CLONE_NEWNS));
	close(fd);
	ASSERT_TRUE(!chdir(cwd) || errno == ENOENT);
}

#define ON_HOST(...) ksu_join(CHILD(enter(1); __VA_ARGS__))

/* Runs through two updates, since the second saves what the first has built. */
static void assert_mounts_survive(const char *under)
{
	char *before = mounts_of(getpid(), under);

	for (int i = 0; i < 2; i++) {
		ksu_update();
		ASSERT_STREQ(mounts_of(getpid(), under), before);
	}
}

static struct sockaddr_un address_of(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	strcpy(address.sun_path, path);
	return address;
}

static int receiver_at(const char *path)
{
	int fd = ASSERT_OK(socket(AF_UNIX, SOCK_DGRAM, 0));
	struct sockaddr_un address = address_of(path);

	ASSERT_OK(bind(fd, (struct sockaddr *)&address, sizeof(address)));
	return fd;
}

static void send_to(const char *path, const char *text)
{
	int fd = ASSERT_OK(socket(AF_UNIX, SOCK_DGRAM, 0));
	struct sockaddr_un address = address_of(path);

	ASSERT_OK(sendto(fd, text, strlen(text), 0, (struct sockaddr *)&address, sizeof(address)));
	close(fd);
}

static void make_private_devices(void)
{
	mount_new("tmpfs", "root/dev", MS_NOSUID | MS_NOEXEC | MS_STRICTATIME, "mode=755,size=4m");
	ASSERT_OK(mknod("root/dev/null", S_IFCHR | 0666, makedev(1, 3)));
	ASSERT_OK(mknod("root/dev/zero", S_IFCHR | 0600, makedev(1, 5)));
	ASSERT_OK(symlink("pts/ptmx", "root/dev/ptmx"));
	ASSERT_OK(mkdir("root/dev/pts", 0755));
	bind_on("/dev/pts", "root/dev/pts", 0);
	ASSERT_OK(mkdir("root/dev/shm", 0755));
	bind_on("/dev/shm", "root/dev/shm", 0);
	ASSERT_OK(mkdir("root/dev/mqueue", 0755));
	bind_on("/dev/mqueue", "root/dev/mqueue", 0);
	remount("root/dev", MS_RDONLY | MS_NOSUID | MS_NOEXEC);
}

/* As systemd makes one for redis-server.service. The old tree stays beneath the new root. */
static void enter_sandbox(void)
{
	leave_host(MS_SLAVE);
	ASSERT_OK(mkdir("root", 0755));
	ASSERT_OK(mkdir("tmp", 0777));
	ASSERT_OK(mkdir("data", 0755));
	ASSERT_OK(mkdir("/run/ksu-sandbox", 0750));
	bind_on("/", "root", 0);

	make_private_devices();
	mount_new("proc", "root/proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, "hidepid=invisible");
	bind_on("root/proc/sys", "root/proc/sys", MS_RDONLY);
	bind_on("/run/systemd/inaccessible/reg", "root/proc/kmsg", MS_RDONLY);
	bind_on("/run/systemd/inaccessible/dir", "root/home", MS_RDONLY | MS_NOEXEC);
	bind_on("/run/ksu-sandbox", "root/run/ksu-sandbox", MS_NOSUID | MS_NOEXEC);
	ASSERT_OK(mount(case_dir(), ksu_format("root%s", case_dir()), NULL, MS_BIND, NULL));
	bind_on("tmp", "root/tmp", 0);
	bind_on("data", "root/srv", MS_NOEXEC);
	bind_on("/usr/lib", "root/usr/lib", MS_RDONLY);
	mount_new("ramfs", "root/mnt", 0, "mode=700");
	ksu_write_file("root/mnt/password", "secret");
	ASSERT_OK(mount(NULL, "root/mnt", NULL, MS_REMOUNT | MS_RDONLY, NULL));
	remount("root/run", MS_RDONLY | MS_NOSUID | MS_NODEV);
	remount("root", MS_RDONLY | MS_NOEXEC);

	ASSERT_OK(chdir("root"));
	ASSERT_OK(mount(".", "/", NULL, MS_MOVE, NULL));
	ASSERT_OK(chroot("."));
	propagate("/", MS_REC | MS_SHARED);
}

TEST_CARRY(a_sandbox_like_that_of_redis)
{
	int early = open_with("early", "", O_RDWR), data, zero, stat, sock;
	char *mapped;

	enter_sandbox();
	ASSERT_OK(chdir("/srv"));
	data = open_with("dump", "saved", O_RDWR);
	mapped = ASSERT_OK(mmap(NULL, 4096, PROT_READ, MAP_SHARED, data, 0));
	zero = ASSERT_OK(open("/dev/zero", O_RDONLY));
	stat = ASSERT_OK(open("/proc/self/stat", O_RDONLY));
	sock = receiver_at("/run/ksu-sandbox/socket");
	ksu_write_file("/tmp/private", "mine");

	assert_mounts_survive("/");

	ASSERT_STREQ(getcwd(NULL, 0), "/srv");
	ASSERT_STREQ(name_of(data), "/srv/dump");
	ASSERT_ON_MOUNT_OF(data, "/srv");
	ASSERT_ON_MOUNT_OF(zero, "/dev");
	ASSERT_ON_MOUNT_OF(stat, "/proc");
	ASSERT_STREQ(mapped, "saved");
	ASSERT_CONTAINS(ksu_read_file("/proc/self/maps"), " /srv/dump\n");
	ASSERT_ERRNO(mmap(NULL, 4096, PROT_EXEC, MAP_SHARED, data, 0), EPERM);
	ASSERT_ERRNO(creat("/etc/new", 0600), EROFS);
	ASSERT_ERRNO(creat("/run/new", 0600), EROFS);
	ASSERT_ERRNO(creat("/mnt/new", 0600), EROFS);
	ASSERT_STREQ(ksu_read_file("/mnt/password"), "secret");
	ASSERT_STREQ(ksu_read_file("/tmp/private"), "mine");
	ASSERT_STREQ(link_of("/dev/ptmx"), "pts/ptmx");
	ksu_write_file("/dev/null", "gone");
	ASSERT_FALSE(exists("/dev/kmsg"));

	ON_HOST(ASSERT_ON_MOUNT_OF(early, "/"); send_to("/run/ksu-sandbox/socket", "hello"));
	ASSERT_STREQ(get(sock, 10), "hello");
}

/* The case joins the unit's namespace. The unit itself ends with the kernel. */
TEST_CARRY(a_sandbox_made_by_systemd)
{
	static const char *const properties[] = {
		"ProtectSystem=strict", "ProtectHome=yes", "PrivateDevices=yes",
		"ProtectProc=invisible", "ProtectKernelTunables=yes", "ProtectKernelModules=yes",
		"ProtectKernelLogs=yes", "ProtectControlGroups=yes", "NoExecPaths=/",
		"ExecPaths=/usr", "RuntimeDirectory=ksu-mounts", "InaccessiblePaths=/etc/shadow",
		"TemporaryFileSystem=/srv:ro", "SetCredential=password:secret", "Type=exec",
	};
	char *command = ksu_format("systemd-run -q -u ksu-mounts -p ReadWritePaths=%s", case_dir());
	FILE *show;
	pid_t pid;

	for (size_t i = 0; i < ARRAY_SIZE(properties); i++)
		command = ksu_format("%s -p %s", command, properties[i]);
	ASSERT_EQ(system(ksu_format("%s sleep infinity", command)), 0);
	show = popen("systemctl show -P MainPID ksu-mounts", "r");
	ASSERT_EQ(fscanf(show, "%d", &pid), 1);
	ASSERT_EQ(pclose(show), 0);
	enter(pid);

	assert_mounts_survive("/");

	ASSERT_STREQ(ksu_read_file("/run/credentials/ksu-mounts.service/password"), "secret");
	ASSERT_STREQ(ksu_read_file("/etc/shadow"), "");
	ASSERT_ERRNO(creat("/etc/new", 0600), EROFS);
	ASSERT_ERRNO(creat("/srv/new", 0600), EROFS);
	ksu_write_file("/run/ksu-mounts/pid", "1");
	ON_HOST(ASSERT_STREQ(ksu_read_file("/run/ksu-mounts/pid"), "1"));
}

static void mount_with_mark(const char *dir)
{
	mount_new("tmpfs", dir, 0, NULL);
	ksu_write_file(ksu_format("%s/mark", dir), "x");
}

/* Whether a mount on the host shows in the namespace, and the other way round. */
static void assert_propagates(unsigned long propagation, bool inward, bool outward)
{
	leave_host(propagation);
	assert_mounts_survive("/");

	ON_HOST(mount_with_mark("in"));
	ASSERT_EQ(exists("in/mark"), inward);
	ON_HOST(ASSERT_OK(umount2("in", MNT_DETACH)));
	ASSERT_FALSE(exists("in/mark"));

	mount_with_mark("out");
	ON_HOST(ASSERT_EQ(exists("out/mark"), outward));
	ASSERT_OK(umount2("out", MNT_DETACH));
}

TEST_CARRY(a_private_namespace)
{
	assert_propagates(MS_PRIVATE, false, false);
}

TEST_CARRY(a_slave_of_the_host)
{
	assert_propagates(MS_SLAVE, true, false);
}

TEST_CARRY(a_peer_of_the_host)
{
	assert_propagates(0, true, true);
}

TEST_CARRY(namespaces_propagate_to_each_other)
{
	pid_t peer, slave, far;

	leave_host(MS_SLAVE);
	propagate("/", MS_REC | MS_SHARED);
	peer = HOLDER(leave_host(0));
	slave = HOLDER(leave_host(MS_SLAVE); propagate("/", MS_SHARED));
	far = HOLDER(enter(slave); leave_host(MS_SLAVE));
	ksu_update();

	ksu_join(CHILD(enter(peer); mount_with_mark("from-peer")));
	ksu_join(CHILD(enter(slave); mount_with_mark("from-slave")));
	ON_HOST(mount_with_mark("from-host"));
	ASSERT_TRUE(exists("from-peer/mark") && exists("from-host/mark"));
	ASSERT_FALSE(exists("from-slave/mark"));
	ksu_join(CHILD(enter(far);
		       ASSERT_TRUE(exists("from-peer/mark") && exists("from-slave/mark") &&
				   exists("from-host/mark"))));
	ON_HOST(ASSERT_FALSE(exists("from-peer/mark")); ASSERT_OK(umount2("from-host", MNT_DETACH)));
}

TEST_CARRY(covered_and_moved_mounts_keep_their_order)
{
	leave_host(MS_SLAVE);
	mount_with_mark("first");
	mount_new("tmpfs", "first", 0, "size=64k");
	mount_new("tmpfs", "old", MS_NOATIME | MS_NOSYMFOLLOW, NULL);
	mount_new("tmpfs", "young", MS_SYNCHRONOUS | MS_NODIRATIME, "nr_inodes=9");
	ASSERT_OK(mkdir("young/dir", 0755));
	ASSERT_OK(mount("old", "young/dir", NULL, MS_MOVE, NULL));
	propagate("young/dir", MS_UNBINDABLE);
	mount_new("proc", "proc", 0, "subset=pid");

	assert_mounts_survive(here(""));

	ASSERT_FALSE(exists("proc/stat"));
	ASSERT_FALSE(exists("first/mark"));
	ASSERT_OK(umount("first"));
	ASSERT_TRUE(exists("first/mark"));
}

/* As after an upgrade of a library, or of a file that is bound into a sandbox. */
TEST_CARRY(deleted_files_behind_read_only_binds)
{
	int library, config;

	leave_host(MS_SLAVE);
	ASSERT_OK(mkdir("rw", 0755));
	ASSERT_OK(mkdir("ro", 0755));
	ksu_write_file("rw/library", "old");
	ksu_write_file("rw/config", "bound");
	ksu_write_file("config", "covered");
	bind_on("rw", "ro", MS_RDONLY);
	bind_on("rw/config", "config", MS_RDONLY);
	library = ASSERT_OK(open("ro/library", O_RDONLY));
	config = ASSERT_OK(open("config", O_RDONLY));
	ASSERT_OK(unlink("rw/library"));
	ASSERT_OK(unlink("rw/config"));

	assert_mounts_survive(here(""));

	ASSERT_STREQ(name_of(library), here("ro/library (deleted)"));
	ASSERT_STREQ(get(library, 10), "old");
	ASSERT_ON_MOUNT_OF(library, "ro");
	ASSERT_ON_MOUNT_OF(config, "config");
	ASSERT_STREQ(ksu_read_file("config"), "bound");
	ASSERT_EQ(stat_of(config).st_nlink, 0);
}

TEST_CARRY(locks_hold_against_the_owner_of_the_namespace)
{
	leave_host(MS_SLAVE);
	mount_new("tmpfs", "locked", MS_RDONLY, NULL);
	ASSERT_OK(mkdir("free", 0755));
	ASSERT_OK(unshare(CLONE_NEWUSER | CLONE_NEWNS));
	bind_on("free", "free", MS_RDONLY);
	ksu_update();

	ASSERT_ERRNO(mount(NULL, "locked", NULL, MS_REMOUNT | MS_BIND, NULL), EPERM);
	ASSERT_ERRNO(umount("locked"), EINVAL);
	remount("free", 0);
	ASSERT_OK(umount("free"));
}

TEST_CARRY(a_bind_mount_on_the_host_comes_back)
{
	struct statvfs st;
	int fd;

	ASSERT_OK(mkdir("source", 0755));
	ASSERT_OK(mkdir("target", 0755));
	ksu_write_file("source/file", "text");
	bind_on("source", "target", MS_RDONLY);
	fd = ASSERT_OK(open("target/file", O_RDONLY));

	assert_mounts_survive(here(""));

	ASSERT_STREQ(name_of(fd), here("target/file"));
	ASSERT_OK(fstatvfs(fd, &st));
	ASSERT_TRUE(st.f_flag & ST_RDONLY);
	ASSERT_OK(umount2("target", MNT_DETACH));
}

/* Both stay mounted: a copy in the private namespace of another case would outlive them. */
TEST_CARRY(copies_of_mounts_that_the_boot_lacks)
{
	int fds[2];

	ASSERT_OK(pipe(fds));
	mount_new("autofs", "auto", 0, ksu_format("fd=%d,minproto=5,maxproto=5,direct", fds[1]));
	close(fds[0]);
	close(fds[1]);
	mount_new("hugetlbfs", "huge", MS_NOEXEC, "mode=711");
	leave_host(MS_SLAVE);
	remount("huge", MS_RDONLY);
	ASSERT_CONTAINS(mounts_of(getpid(), here("")), " autofs ");
	ksu_update();

	ASSERT_FALSE(strstr(mounts_of(getpid(), here("")), " autofs "));
	ASSERT_CONTAINS(mounts_of(getpid(), here("huge")), " ro,relatime master:");
	ASSERT_CONTAINS(mounts_of(1, here("huge")), " rw,noexec,relatime shared:");
	ASSERT_CONTAINS(mounts_of(1, here("huge")), "mode=711");
	ON_HOST(mount_with_mark("auto"));
	ASSERT_TRUE(exists("auto/mark"));
}

static void refuse_namespace(pid_t pid, const char *reason)
{
	ksu_assert_refused(pid, KSU_BLOCKER_TASK, 0, reason);
}

TEST(a_file_system_that_cannot_be_rebuilt)
{
	refuse_namespace(HOLDER(leave_host(MS_SLAVE); mount_new("hugetlbfs", "huge", 0, NULL)),
			 "/huge is of a type that cannot be carried");
}

TEST(a_bind_of_a_part_of_sysfs)
{
	ASSERT_OK(mkdir("part", 0755));
	refuse_namespace(HOLDER(leave_host(MS_SLAVE); bind_on("/sys/devices", "part", 0)),
			 "/part is a bind mount of a file or directory that the next kernel may not have");
}

TEST(a_tmpfs_that_a_user_namespace_has_made)
{
	refuse_namespace(HOLDER(ASSERT_OK(unshare(CLONE_NEWUSER | CLONE_NEWNS));
				mount_new("tmpfs", ".", 0, NULL)),
			 "/work was made in a user namespace");
}

TEST(a_large_file_on_ramfs)
{
	refuse_namespace(HOLDER(leave_host(MS_SLAVE);
				mount_new("ramfs", "ram", 0, NULL);
				ksu_write_file("ram/large", "x");
				ASSERT_OK(truncate("ram/large", 17 << 20))),
			 "/ram/large is on ramfs and is larger than 16 MiB");
}

TEST(a_file_from_the_namespace_of_another)
{
	pid_t other = HOLDER(leave_host(MS_SLAVE));
	pid_t pid = HOLDER(ASSERT_OK(dup2(open(ksu_format("/proc/%d/cwd", other), O_RDONLY), 40));
			   close_range(3, 39, 0));

	ksu_assert_refused(pid, KSU_BLOCKER_FD, 40,
			   "in a mount namespace that no kept process uses");
}
