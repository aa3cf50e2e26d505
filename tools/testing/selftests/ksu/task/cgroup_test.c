// SPDX-License-Identifier: GPL-2.0
/* Cgroups. None of these exists in the next kernel until the restore makes it. */
#include <sys/stat.h>

#include "task.h"

#define ROOT		"/sys/fs/cgroup"
#define CONTROLLERS	"+cpu +memory +pids"

static void set(const char *group, const char *file, const char *value)
{
	ksu_write_file(ksu_format(ROOT "%s/%s", group, file), "%s", value);
}

static char *get(const char *group, const char *file)
{
	char *value = ksu_read_file(ROOT "%s/%s", group, file);

	value[strcspn(value, "\n")] = '\0';
	return value;
}

static char *make_group(const char *parent, const char *name)
{
	char *group = ksu_format("%s/%s", parent, name);

	ASSERT_OK(mkdir(ksu_format(ROOT "%s", group), 0755));
	return group;
}

/* While the top group hands the controllers on, systemd cannot take them away. */
static char *make_top(void)
{
	char *top = make_group("", ksu_format("ksu-test-%d", getpid()));

	set("", "cgroup.subtree_control", CONTROLLERS);
	set(top, "cgroup.subtree_control", CONTROLLERS);
	return top;
}

static void move(pid_t pid, const char *group)
{
	set(group, "cgroup.procs", ksu_format("%d", pid));
}

static void assert_in(pid_t pid, const char *group)
{
	ASSERT_STREQ(ksu_read_file("/proc/%d/cgroup", pid), ksu_format("0::%s\n", group));
}

TEST_CARRY(membership)
{
	char *top = make_top(), *left = make_group(top, "left");
	char *right = make_group(make_group(top, "with space"), "right");
	pid_t child = CHILD(ksu_idle());

	move(getpid(), left);
	move(child, right);
	ksu_update();
	ksu_update();

	assert_in(getpid(), left);
	assert_in(child, right);
	ASSERT_EQ(atoi(get(right, "cgroup.procs")), child);
	ksu_join(CHILD(assert_in(getpid(), left)));
}

TEST_CARRY(limits_of_the_group_and_its_ancestors)
{
	static const char * const limits[][2] = {
		{ "pids.max", "77" },
		{ "memory.max", "268435456" },
		{ "memory.high", "134217728" },
		{ "memory.low", "2097152" },
		{ "memory.min", "1048576" },
		{ "memory.swap.max", "4194304" },
		{ "memory.oom.group", "1" },
		{ "cpu.weight", "250" },
		{ "cpu.max", "150000 200000" },
		{ "cgroup.max.depth", "5" },
		{ "cgroup.max.descendants", "9" },
	};
	char *top = make_top(), *leaf = make_group(top, "leaf");

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		set(top, limits[i][0], limits[i][1]);
		set(leaf, limits[i][0], limits[i][1]);
	}
	move(getpid(), leaf);
	ksu_update();

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		ksu_log("%s", limits[i][0]);
		ASSERT_STREQ(get(top, limits[i][0]), limits[i][1]);
		ASSERT_STREQ(get(leaf, limits[i][0]), limits[i][1]);
	}
}

static char *make_cpuset(void)
{
	char *top = make_top();

	set("", "cgroup.subtree_control", "+cpuset");
	set(top, "cgroup.subtree_control", "+cpuset");
	return make_group(top, "set");
}

TEST_CARRY(cpuset_binds)
{
	char *group;

	ksu_require("cgroup:cpuset");
	group = make_cpuset();
	set(group, "cpuset.cpus", "1");
	move(getpid(), group);
	ksu_update();

	ASSERT_STREQ(get(group, "cpuset.cpus"), "1");
	ASSERT_STREQ(status_field(getpid(), "Cpus_allowed_list"), "1");
	/* It has not become the process's own choice. */
	set(group, "cpuset.cpus", "0-1");
	ASSERT_STREQ(status_field(getpid(), "Cpus_allowed_list"), "0-1");
}

TEST_CARRY(controller_that_limits_nothing_is_not_needed)
{
	char *group;

	if (!ksu_has("cgroup:cpuset"))
		ksu_skip("the kernel has no cpusets");
	group = make_cpuset();
	move(getpid(), group);
	ksu_update();
	assert_in(getpid(), group);
}

TEST_CARRY(task_limit_binds)
{
	char *group = make_group(make_top(), "full");

	move(getpid(), group);
	for (int i = 0; i < 3; i++)
		CHILD(ksu_idle());
	set(group, "pids.max", "2");
	ksu_update();

	ASSERT_STREQ(get(group, "pids.current"), "4");
	ASSERT_ERRNO(fork(), EAGAIN);
}

TEST_CARRY(delegation)
{
	char *group = make_group(make_top(), "delegated");
	char *dir = ksu_format(ROOT "%s", group), *procs = ksu_format("%s/cgroup.procs", dir);
	const char *const paths[] = { dir, procs };
	struct stat st;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		ASSERT_OK(chown(paths[i], 1234, 5678));
	move(getpid(), group);
	ksu_update();

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		ASSERT_OK(stat(paths[i], &st));
		ASSERT_EQ(st.st_uid, 1234);
		ASSERT_EQ(st.st_gid, 5678);
	}
}

TEST(frozen_group_is_refused)
{
	char *group = make_group(make_top(), "frozen");
	pid_t child = CHILD(member_hold(0));
	struct ksu_blocker blocker;

	move(child, group);
	set(group, "cgroup.freeze", "1");
	WAIT_FOR(strstr(ksu_read_file(ROOT "%s/cgroup.events", group), "frozen 1"));
	ASSERT_GE(ksu_check(&child, 1, &blocker, 1), 1);
	ASSERT_EQ(blocker.pid, child);
	ASSERT_CONTAINS(blocker.reason, "frozen");

	ASSERT_CONTAINS(ksu_read_file(ROOT "%s/cgroup.events", group), "frozen 1");
	set(group, "cgroup.freeze", "0");
	ksu_post("updated");
	ksu_join(child);
}
