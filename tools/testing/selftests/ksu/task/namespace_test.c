// SPDX-License-Identifier: GPL-2.0
/* User and UTS namespaces, and login sessions. */
#include <grp.h>
#include <linux/keyctl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "task.h"

#define keyctl(...) syscall(SYS_keyctl, __VA_ARGS__)

/* Nobody else's processes count against it. */
#define OWNER 70123

static int open_ns(pid_t pid, const char *kind)
{
	return ASSERT_OK(open(ksu_format("/proc/%d/ns/%s", pid, kind), O_RDONLY));
}

static ino_t close_ns(int fd)
{
	struct stat st;

	ASSERT_OK(fstat(fd, &st));
	close(fd);
	return st.st_ino;
}

static ino_t ns_of(pid_t pid, const char *kind)
{
	return close_ns(open_ns(pid, kind));
}

static ino_t owning_ns(pid_t pid, const char *kind)
{
	int fd = open_ns(pid, kind), owner = ASSERT_OK(ioctl(fd, NS_GET_USERNS));

	close(fd);
	return close_ns(owner);
}

static uid_t owning_user(pid_t pid)
{
	int fd = open_ns(pid, "user");
	uid_t uid;

	ASSERT_OK(ioctl(fd, NS_GET_OWNER_UID, &uid));
	close(fd);
	return uid;
}

/* As anyone may: the user is root inside, and has no other ids. */
static void enter_user_ns(void)
{
	uid_t uid = geteuid();
	gid_t gid = getegid();

	ASSERT_OK(prctl(PR_SET_DUMPABLE, 1));
	ASSERT_OK(unshare(CLONE_NEWUSER));
	ksu_write_file("/proc/self/setgroups", "deny");
	ksu_write_file("/proc/self/uid_map", "0 %u 1", uid);
	ksu_write_file("/proc/self/gid_map", "0 %u 1", gid);
}

static void enter_as(uid_t uid)
{
	ASSERT_OK(setgid(uid));
	ASSERT_OK(setuid(uid));
	enter_user_ns();
}

static char *describe(pid_t pid)
{
	return ksu_format("%s|%s|%s|%s|%s|%s|%s", ksu_read_file("/proc/%d/uid_map", pid),
			  ksu_read_file("/proc/%d/gid_map", pid),
			  ksu_read_file("/proc/%d/projid_map", pid),
			  ksu_read_file("/proc/%d/setgroups", pid), status_field(pid, "Uid"),
			  status_field(pid, "Gid"), status_field(pid, "CapEff"));
}

static void hold_many_ids(void)
{
	ASSERT_OK(unshare(CLONE_NEWUSER));
	ksu_post("unshared");
	ksu_await("mapped");
	ASSERT_OK(setresuid(10, 10, 0));
	member_hold(0);

	ASSERT_EQ(getuid(), 10);
	ASSERT_OK(seteuid(0));
	ASSERT_OK(setgroups(1, &(gid_t){ 7 }));
	ASSERT_ERRNO(setuid(11), EINVAL);
	ASSERT_OK(setuid(70));
	ASSERT_EQ(getuid(), 70);
}

TEST_CARRY(maps_hold)
{
	pid_t child = CHILD(hold_many_ids());
	char *map = "", *before;

	/* More than five ranges are sorted, and kept apart from the namespace. */
	for (int i = 7; i >= 0; i--)
		map = ksu_format("%s%d %d 1\n", map, i * 10, 90000 - i);
	ksu_await("unshared");
	ksu_write_file(ksu_format("/proc/%d/uid_map", child), "%s", map);
	ksu_write_file(ksu_format("/proc/%d/gid_map", child), "5 80000 100\n0 0 1\n");
	ksu_write_file(ksu_format("/proc/%d/projid_map", child), "1 2 3\n");
	ksu_post("mapped");
	ksu_await("member0");
	before = describe(child);
	ksu_update();
	ksu_update();

	ASSERT_STREQ(describe(child), before);
	ksu_post("updated");
	ksu_join(child);
}

static void hold_without_maps(void)
{
	ASSERT_OK(unshare(CLONE_NEWUSER));
	member_hold(0);
	ASSERT_STREQ(ksu_read_file("/proc/self/uid_map"), "");
	ksu_write_file("/proc/self/uid_map", "5 0 1");
	ASSERT_EQ(getuid(), 5);
}

TEST_CARRY(maps_can_still_be_written)
{
	pid_t child = CHILD(hold_without_maps());

	update_with(1);
	ksu_join(child);
}

static void assert_root_only_inside(void)
{
	ASSERT_EQ(getuid(), 0);
	ASSERT_ERRNO(open("/etc/shadow", O_RDONLY), EACCES);
	ASSERT_ERRNO(kill(1, 0), EPERM);
	ASSERT_ERRNO(setgroups(0, NULL), EPERM);
	ASSERT_ERRNO(setpriority(PRIO_PROCESS, 0, -20), EACCES);
	ASSERT_OK(unshare(CLONE_NEWUTS));
}

static void hold_nested(void)
{
	pid_t sibling, inner;

	enter_as(OWNER);
	sibling = CHILD(member_hold(1); ksu_await("compared"));
	inner = CHILD(enter_user_ns(); member_hold(2); ksu_await("compared");
		      assert_root_only_inside());
	member_hold(0);

	ASSERT_EQ(ns_of(sibling, "user"), ns_of(getpid(), "user"));
	ASSERT_EQ(owning_ns(inner, "user"), ns_of(getpid(), "user"));
	ksu_post("compared");
	assert_root_only_inside();
	ksu_join(sibling);
	ksu_join(inner);
}

TEST_CARRY(nesting_and_owner_hold)
{
	pid_t child = CHILD(hold_nested(); ksu_await("seen"));

	update_with(3);
	ASSERT_EQ(owning_user(child), OWNER);
	ASSERT_EQ(owning_ns(child, "user"), ns_of(1, "user"));
	ksu_post("seen");
	ksu_join(child);
}

/* The creator's limit binds the whole namespace, whatever is set inside. */
static void hold_limited(void)
{
	ASSERT_OK(setrlimit(RLIMIT_NPROC, &(struct rlimit){ 2, 100 }));
	enter_as(OWNER + 1);
	ASSERT_OK(setrlimit(RLIMIT_NPROC, &(struct rlimit){ 100, 100 }));
	ksu_write_file("/proc/sys/user/max_uts_namespaces", "1");
	ASSERT_OK(unshare(CLONE_NEWUTS));
	member_hold(0);

	ASSERT_ERRNO(unshare(CLONE_NEWUTS), ENOSPC);
	ASSERT_EQ(atoi(ksu_read_file("/proc/sys/user/max_uts_namespaces")), 1);
	CHILD(ksu_idle());
	ASSERT_ERRNO(fork(), EAGAIN);
}

TEST_CARRY(limits_hold)
{
	pid_t child = CHILD(hold_limited());

	update_with(1);
	ksu_join(child);
}

static void hold_keys(void)
{
	long key, session;

	enter_user_ns();
	session = ASSERT_OK(keyctl(KEYCTL_JOIN_SESSION_KEYRING, "ksu-inside"));
	ASSERT_OK(keyctl(KEYCTL_SETPERM, session, 0x3f3f0000));
	key = ASSERT_OK(syscall(SYS_add_key, "user", "ksu-inside", "x", 1, KEY_SPEC_USER_KEYRING));
	member_hold(0);

	ASSERT_EQ(keyctl(KEYCTL_SEARCH, KEY_SPEC_USER_KEYRING, "user", "ksu-inside", 0), key);
	/* Joining the keyring that it is in already yields 0, and an unknown name a new one. */
	ASSERT_EQ(keyctl(KEYCTL_JOIN_SESSION_KEYRING, "ksu-inside"), 0);
}

TEST_CARRY(keyrings_stay_inside)
{
	pid_t child = CHILD(hold_keys());

	update_with(1);
	ksu_join(child);
	ASSERT_ERRNO(keyctl(KEYCTL_SEARCH, KEY_SPEC_USER_KEYRING, "user", "ksu-inside", 0), ENOKEY);
}

/* With an effective group of its own, the program is not dumpable. */
static void run_program(void)
{
	ASSERT_OK(unshare(CLONE_NEWUSER));
	ksu_post("unshared");
	ksu_await("mapped");
	ASSERT_OK(setresgid(0, 1, 1));
	ASSERT_OK(setresuid(0, 0, 0));
	ASSERT_OK(execl("/bin/sleep", "sleep", "1000000", NULL));
}

/* Its files in /proc belong to root of the namespace that it was started in. */
static uid_t owner_of_memory(pid_t pid)
{
	struct stat st;

	ASSERT_OK(stat(ksu_format("/proc/%d/mem", pid), &st));
	return st.st_uid;
}

TEST_CARRY(program_started_inside)
{
	pid_t child = CHILD(run_program());

	ksu_await("unshared");
	ksu_write_file(ksu_format("/proc/%d/uid_map", child), "0 %d 2", OWNER + 2);
	ksu_write_file(ksu_format("/proc/%d/gid_map", child), "0 %d 2", OWNER + 2);
	ksu_post("mapped");
	WAIT_FOR(!strcmp(status_field(child, "Name"), "sleep"));
	ksu_wait_blocked(child, SYS_clock_nanosleep);
	ASSERT_EQ(owner_of_memory(child), OWNER + 2);
	ksu_update();

	ASSERT_EQ(owner_of_memory(child), OWNER + 2);
	ksu_kill(child);
}

static void assert_names(const char *host, const char *domain)
{
	struct utsname names;

	ASSERT_OK(uname(&names));
	ASSERT_STREQ(names.nodename, host);
	ASSERT_STREQ(names.domainname, domain);
	ASSERT_CONTAINS(ksu_read_file("release"), ksu_format("%s\n", names.release));
}

static void hold_names(void)
{
	pid_t child;

	enter_user_ns();
	ASSERT_OK(unshare(CLONE_NEWUTS));
	ASSERT_OK(sethostname("inside", 6));
	ASSERT_OK(setdomainname("example", 7));
	child = CHILD(member_hold(1); ksu_await("renamed"); assert_names("renamed", "example"));
	member_hold(0);

	ksu_await("noted");
	assert_names("inside", "example");
	ASSERT_EQ(owning_ns(getpid(), "uts"), ns_of(getpid(), "user"));
	ASSERT_OK(sethostname("renamed", 7));
	ksu_post("renamed");
	ksu_join(child);
}

TEST_CARRY(host_names_stay_inside)
{
	pid_t child = CHILD(hold_names());
	char *host = ksu_read_file("/proc/sys/kernel/hostname");

	update_with(2);
	ksu_write_file("release", "%s", ksu_read_file("/proc/sys/kernel/osrelease"));
	ksu_post("noted");
	ksu_join(child);
	ASSERT_STREQ(ksu_read_file("/proc/sys/kernel/hostname"), host);
}

static long log_in(void)
{
	ksu_write_file("/proc/self/loginuid", "1234");
	return atol(ksu_read_file("/proc/self/sessionid"));
}

TEST_CARRY(login_session_is_not_given_out_again)
{
	long session;

	ksu_require("login_uid");
	/* Beyond any number that the next boot would get to by itself. */
	for (int i = 0; i < 100; i++)
		session = log_in();
	ksu_update();

	ASSERT_EQ(atol(ksu_read_file("/proc/self/loginuid")), 1234);
	ASSERT_EQ(atol(ksu_read_file("/proc/self/sessionid")), session);
	ASSERT_GT(log_in(), session);
}
