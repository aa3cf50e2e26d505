// SPDX-License-Identifier: GPL-2.0
/* Cgroups. None of these exists in the next kernel until the restore makes it. */
#include <linux/bpf.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/xattr.h>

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

TEST_CARRY(idle_group)
{
	char *group = make_group(make_top(), "idle");

	set(group, "cpu.idle", "1");
	move(CHILD(ksu_idle()), group);
	ksu_update();
	ASSERT_STREQ(get(group, "cpu.idle"), "1");
	ksu_update();
	ASSERT_STREQ(get(group, "cpu.idle"), "1");
}

TEST_CARRY(extended_attributes)
{
	char *top = make_top(), *leaf = make_group(top, "leaf");
	char *outer = ksu_format(ROOT "%s", top), *inner = ksu_format(ROOT "%s", leaf);
	static char value[10000];

	ksu_fill(value, sizeof(value), 1);
	ASSERT_OK(setxattr(outer, "trusted.long", value, sizeof(value), 0));
	ASSERT_OK(setxattr(inner, "user.empty", "", 0, 0));
	ASSERT_OK(setxattr(inner, "user.delegate", "1", 1, 0));
	move(getpid(), leaf);
	ksu_update();

	memset(value, 0, sizeof(value));
	ASSERT_EQ(getxattr(outer, "trusted.long", value, sizeof(value)), sizeof(value));
	ksu_verify(value, sizeof(value), 1);
	ASSERT_EQ(getxattr(inner, "user.empty", value, sizeof(value)), 0);
	ASSERT_EQ(getxattr(inner, "user.delegate", value, sizeof(value)), 1);
	ASSERT_EQ(value[0], '1');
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

static void *idle_thread(void *unused)
{
	ksu_idle();
}

TEST_CARRY(threads_beyond_the_limit_of_the_next_boot)
{
	char *group = make_group("", "ksu-test-booted");

	ksu_at_boot("d " ROOT "%s", group);
	ksu_at_boot("w " ROOT "%s/pids.max - - - - 2", group);
	move(getpid(), group);
	for (int i = 0; i < 3; i++)
		ksu_thread(idle_thread, NULL, NULL);
	ksu_update();

	ASSERT_STREQ(get(group, "pids.max"), "2");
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

#define INSN(...) ((struct bpf_insn){ __VA_ARGS__ })

static void attach(const char *group, enum bpf_prog_type type, enum bpf_attach_type where,
		   const struct bpf_insn *insns, size_t nr)
{
	union bpf_attr attr;
	int program;

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = type;
	attr.insns = (uintptr_t)insns;
	attr.insn_cnt = nr;
	attr.license = (uintptr_t)"GPL";
	strcpy(attr.prog_name, "ksu_test");
	program = ASSERT_OK(syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr)));

	memset(&attr, 0, sizeof(attr));
	attr.target_fd = ASSERT_OK(open(ksu_format(ROOT "%s", group), O_RDONLY));
	attr.attach_bpf_fd = program;
	attr.attach_type = where;
	attr.attach_flags = BPF_F_ALLOW_MULTI;
	ASSERT_OK(syscall(SYS_bpf, BPF_PROG_ATTACH, &attr, sizeof(attr)));
	close(attr.target_fd);
	close(program);
}

static void deny_minor(const char *group, int minor)
{
	const struct bpf_insn insns[] = {
		INSN(BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1,
		     offsetof(struct bpf_cgroup_dev_ctx, minor)),
		INSN(BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = 0),
		INSN(BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_2, .off = 1, .imm = minor),
		INSN(BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = 1),
		INSN(BPF_JMP | BPF_EXIT),
	};

	attach(group, BPF_PROG_TYPE_CGROUP_DEVICE, BPF_CGROUP_DEVICE, insns, ARRAY_SIZE(insns));
}

static int nr_device_filters(const char *group)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.query.target_fd = ASSERT_OK(open(ksu_format(ROOT "%s", group), O_RDONLY));
	attr.query.attach_type = BPF_CGROUP_DEVICE;
	ASSERT_OK(syscall(SYS_bpf, BPF_PROG_QUERY, &attr, sizeof(attr)));
	close(attr.query.target_fd);
	return attr.query.prog_cnt;
}

#define ZERO_MINOR	5
#define FULL_MINOR	7

TEST_CARRY(device_filters_hold_and_do_not_pile_up)
{
	char *top = make_top(), *leaf = make_group(top, "leaf"), byte;
	int zero = ASSERT_OK(open("/dev/zero", O_RDONLY));

	deny_minor(top, FULL_MINOR);
	move(getpid(), leaf);
	for (int i = 0; i < 2; i++) {
		/* As the manager of a cgroup does in each boot. */
		deny_minor(leaf, ZERO_MINOR);
		ksu_update();

		ASSERT_EQ(nr_device_filters(leaf), 1);
		ASSERT_ERRNO(open("/dev/zero", O_RDONLY), EPERM);
		ASSERT_ERRNO(open("/dev/full", O_RDONLY), EPERM);
		close(ASSERT_OK(open("/dev/null", O_RDONLY)));
		ASSERT_EQ(read(zero, &byte, 1), 1);
	}
}

TEST(other_bpf_program_is_refused)
{
	const struct bpf_insn pass[] = {
		INSN(BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = 1),
		INSN(BPF_JMP | BPF_EXIT),
	};
	char *group = make_group(make_top(), "leaf");
	pid_t child = CHILD(ksu_idle());

	attach(group, BPF_PROG_TYPE_CGROUP_SKB, BPF_CGROUP_INET_INGRESS, pass, ARRAY_SIZE(pass));
	move(child, group);
	ksu_assert_refused(child, KSU_BLOCKER_TASK, 0, "BPF program \"ksu_test\" of cgroup leaf");
}
