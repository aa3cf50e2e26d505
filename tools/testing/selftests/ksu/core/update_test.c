// SPDX-License-Identifier: GPL-2.0
/* What every update does, whatever it carries. */
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "harness.h"

static struct ksu_state_info state(void)
{
	struct ksu_state_info info;

	ASSERT_EQ(is_state_present(&info, sizeof(info), 0), 0);
	return info;
}

TEST_CARRY(state_tells_of_the_update)
{
	int64_t before = ksu_now(CLOCK_MONOTONIC);
	struct ksu_state_info info;
	struct utsname old, new;

	ASSERT_OK(uname(&old));
	ksu_update();
	ASSERT_OK(uname(&new));
	ASSERT_CONTAINS(getenv("KSU_NEXT"), new.release);

	WAIT_FOR((info = state()).state == KSU_STATE_RESTORED);
	ASSERT_STREQ(info.release, old.release);
	ASSERT_STREQ(info.error, "");
	ASSERT_LT(before, info.quiesce_ns);
	ASSERT_LT(info.quiesce_ns, info.save_ns);
	ASSERT_LT(info.save_ns, info.jump_ns);
	ASSERT_LT(info.jump_ns, info.boot_ns);
	ASSERT_LT(info.boot_ns, info.restore_ns);
	ASSERT_LT(info.restore_ns, info.commit_ns);
	ASSERT_LT(info.commit_ns, ksu_now(CLOCK_MONOTONIC));
}

static void *count_updates(void *unused)
{
	return (void *)was_state_restored(0);
}

TEST_CARRY(updates_are_counted_for_each_process)
{
	pid_t child;

	ksu_update();
	child = CHILD(ASSERT_EQ(was_state_restored(0), 0);
		      ksu_post("looked");
		      ksu_await("updated");
		      ASSERT_EQ(was_state_restored(0), 1));
	ksu_await("looked");
	ksu_update();
	ksu_post("updated");
	ksu_join(child);

	ASSERT_OK(setuid(65534));
	ASSERT_EQ(ksu_thread_join(ksu_thread(count_updates, NULL, NULL)), 2);
}

static pid_t grandparent(void)
{
	return atoi(ksu_field(ksu_read_file("/proc/%d/status", getppid()), "PPid"));
}

/* The runner is not kept. */
TEST_CARRY(orphan_goes_to_init)
{
	ASSERT_GT(grandparent(), 1);
	ksu_update();
	ASSERT_EQ(grandparent(), 1);
}

TEST_CARRY(every_cpu_comes_back)
{
	int cpus = get_nprocs();

	ASSERT_GE(cpus, 2);
	ksu_update();
	ASSERT_EQ(get_nprocs(), cpus);
}

static unsigned long kernel_address(void)
{
	FILE *symbols = fopen("/proc/kallsyms", "r");
	unsigned long address = 0;
	char name[64] = "";

	ASSERT_NE(symbols, NULL);
	while (strcmp(name, "_stext"))
		ASSERT_EQ(fscanf(symbols, "%lx %*c %63s", &address, name), 2);
	fclose(symbols);
	ASSERT_NE(address, 0);
	return address;
}

/* One boot in some 500 draws the address of the boot before it, so this takes two. */
TEST_CARRY(kernel_address_is_random)
{
	unsigned long first = kernel_address(), second;

	ksu_update();
	second = kernel_address();
	ksu_update();
	ASSERT_TRUE(second != first || kernel_address() != first);
	/* Without KASLR in an update, both would be where the kernel was linked. */
	ASSERT_TRUE(second != 0xffffffff81000000 || kernel_address() != second);
}

static int64_t ask_new_program(void)
{
	ksu_join(CHILD(ASSERT_OK(execlp("sh", "sh", "-c", "date +%s%N >now", NULL))));
	return atoll(ksu_read_file("now"));
}

TEST_CARRY(time_agrees_with_new_programs)
{
	int64_t before = ksu_now(CLOCK_REALTIME), early, answer;

	ksu_update();
	early = ksu_now(CLOCK_REALTIME);
	answer = ask_new_program();
	ASSERT_LT(before, early);
	ASSERT_LT(early, answer);
	ASSERT_LT(answer, ksu_now(CLOCK_REALTIME));
}
