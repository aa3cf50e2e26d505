// SPDX-License-Identifier: GPL-2.0
/* Memory that cannot be carried is refused by name, and a check changes nothing. */
#include <asm/ldt.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/shm.h>

#include "memory.h"

#define ADDRESS ((char *)0x100000000000)

/* A child runs the statements, and is then refused. */
#define ASSERT_REFUSED(kind, where, text, ...) do {			\
	pid_t pid = CHILD(__VA_ARGS__; ksu_post("ready"); ksu_idle());	\
									\
	ksu_await("ready");						\
	ksu_assert_refused(pid, kind, where, text);			\
	ksu_kill(pid);							\
} while (0)

static char *map_at_address(size_t size, int flags)
{
	return ASSERT_OK(mmap(ADDRESS, size, RW, flags | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
}

static void map_secret(void)
{
	int fd = ASSERT_OK(syscall(SYS_memfd_secret, 0));

	ASSERT_OK(ftruncate(fd, PAGE));
	ASSERT_OK(mmap(ADDRESS, PAGE, RW, MAP_SHARED | MAP_FIXED, fd, 0));
	close(fd);
}

TEST(secret_memory)
{
	ASSERT_REFUSED(KSU_BLOCKER_MAPPING, ADDRESS, "secret memory", map_secret());
}

static void register_with_userfaultfd(void)
{
	int fd = ASSERT_OK(syscall(SYS_userfaultfd, 0));
	struct uffdio_register region = {
		.range = { (uintptr_t)map_at_address(PAGE, MAP_PRIVATE), PAGE },
		.mode = UFFDIO_REGISTER_MODE_MISSING,
	};

	ASSERT_OK(ioctl(fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	ASSERT_OK(ioctl(fd, UFFDIO_REGISTER, &region));
}

TEST(userfaultfd)
{
	ASSERT_REFUSED(KSU_BLOCKER_MAPPING, ADDRESS, "userfaultfd", register_with_userfaultfd());
}

TEST(local_descriptor_table)
{
	struct user_desc segment = { .limit = 0xfff, .seg_32bit = 1 };

	ASSERT_REFUSED(KSU_BLOCKER_TASK, 0, "descriptor table",
		       ASSERT_OK(syscall(SYS_modify_ldt, 1, &segment, sizeof(segment))));
}

TEST(anonymous_memory_shared_with_an_outsider)
{
	map_at_address(PAGE, MAP_SHARED);
	ASSERT_REFUSED(KSU_BLOCKER_MAPPING, ADDRESS, ksu_format("shared with pid %d", getpid()),
		       ADDRESS[0] = 1);
}

TEST(memfd_shared_with_an_outsider)
{
	int fd = ASSERT_OK(memfd_create("shared", 0));

	ASSERT_REFUSED(KSU_BLOCKER_FD, fd, "which is not kept", ASSERT_OK(ftruncate(fd, PAGE)));
}

TEST(removed_segment_shared_with_an_outsider)
{
	int id = ASSERT_OK(shmget(IPC_PRIVATE, PAGE, 0600));

	ASSERT_OK(shmat(id, ADDRESS, 0));
	ASSERT_OK(shmctl(id, IPC_RMID, NULL));
	ASSERT_REFUSED(KSU_BLOCKER_MAPPING, ADDRESS, "which is not kept", ADDRESS[0] = 1);
}

static int sleep_forever(void *arg)
{
	for (;;)
		syscall(SYS_pause);
	return 0;
}

TEST(address_space_shared_with_an_outsider)
{
	pid_t child = ASSERT_OK(clone(sleep_forever, map_private(MIB) + MIB, CLONE_VM | SIGCHLD,
				      NULL));

	ksu_assert_refused(child, KSU_BLOCKER_TASK, 0, "its memory is shared with pid");
	ksu_kill(child);
}

static void swap_under_limit(const char *cgroup, size_t size)
{
	ksu_write_file(ksu_format("%s/cgroup.procs", cgroup), "0");
	memset(map_at_address(size, MAP_PRIVATE), 1, size);
	swap_out(ADDRESS, size);
	/* Or the limit could not take the pages out of the swap cache. */
	ksu_write_file("/proc/sys/vm/swappiness", "60");
	ksu_write_file(ksu_format("%s/memory.max", cgroup), "%zu", size / 2);
	ksu_write_file("/proc/sys/vm/swappiness", "0");
}

TEST_ALONE(swapped_pages_that_would_not_fit)
{
	char *cgroup = enter_cgroup("limit");

	ksu_write_file("/sys/fs/cgroup/cgroup.procs", "0");
	start_swap();
	ASSERT_REFUSED(KSU_BLOCKER_TASK, 0, "do not fit in the limit of its cgroup",
		       swap_under_limit(cgroup, 8 * MIB));
	stop_swap();
	leave_cgroup(cgroup);
}

TEST_ALONE(check_leaves_pages_where_they_are)
{
	const size_t size = 16 * PAGE;
	pid_t child;

	start_swap();
	child = CHILD(
		char *data = map_private(size), *huge = map_huge(HUGE, 2);

		ksu_fill(data, size, 1);
		swap_out(data, size);
		ksu_post("ready");
		ksu_await("checked");
		ASSERT_EQ(smaps_size(data, "Swap"), size);
		ASSERT_EQ(smaps_size(huge, "AnonHugePages"), HUGE);
		ksu_verify(data, size, 1);
		/* The check has let go of every page, or these would stay. */
		swap_out(huge, HUGE));
	ksu_await("ready");
	ksu_pause(child);
	ksu_post("checked");
	ksu_join(child);
	stop_swap();
}
