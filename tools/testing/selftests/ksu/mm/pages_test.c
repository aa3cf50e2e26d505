// SPDX-License-Identifier: GPL-2.0
/* Anonymous pages come back as they were, and are ordinary pages from then on. */
#include <linux/kernel-page-flags.h>
#include <sched.h>

#include "memory.h"

#define SIZE (64 * PAGE)

static bool frame_has(const void *addr, int flag)
{
	return frame_flags(addr) >> flag & 1;
}

TEST_CARRY(shared_since_fork_stays_shared)
{
	char *data = map_private(SIZE), *moved = map_private(SIZE);
	pid_t child;

	ksu_fill(data, SIZE, 1);
	child = CHILD(
		/* The same pages at another address, and one page of its own. */
		ASSERT_OK(mremap(data, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, moved));
		ksu_fill(moved, PAGE, 2);
		ksu_post("ready");
		ksu_await("updated");
		ksu_verify(moved, PAGE, 2);
		ksu_verify_at(moved + PAGE, SIZE - PAGE, 1, PAGE);
		ksu_fill(moved, SIZE, 4));
	ksu_await("ready");
	ksu_update();
	ksu_update();
	ASSERT_EQ(smaps_size(data, "Shared_Dirty"), SIZE - PAGE);
	ksu_fill(data, SIZE / 2, 3);
	ksu_post("updated");
	ksu_join(child);
	ksu_verify(data, SIZE / 2, 3);
	ksu_verify_at(data + SIZE / 2, SIZE / 2, 1, SIZE / 2);
}

TEST_CARRY(fork_after_the_update_copies_on_write)
{
	char *data = map_private(SIZE), *huge = map_huge(HUGE, 2);

	ksu_fill(data, SIZE, 1);
	ksu_update();
	ksu_join(CHILD(ksu_verify(data, SIZE, 1); memset(data, 0, SIZE); memset(huge, 0, HUGE)));
	ksu_verify(data, SIZE, 1);
	ksu_verify(huge, HUGE, 2);
}

TEST_CARRY(huge_pages_stay_huge)
{
	char *data = map_huge(2 * HUGE, 1);

	ksu_update();
	ksu_update();
	ASSERT_EQ(smaps_size(data, "AnonHugePages"), 2 * HUGE);
	ksu_verify(data, 2 * HUGE, 1);

	/* They split like any other. */
	ASSERT_OK(munmap(data + PAGE, PAGE));
	ksu_verify_at(data + 2 * PAGE, 2 * HUGE - 2 * PAGE, 1, 2 * PAGE);
	ASSERT_EQ(smaps_size(data + HUGE, "AnonHugePages"), HUGE);
}

/* Each of two processes has split its mapping of one huge page, and keeps the other whole. */
TEST_CARRY(huge_pages_stay_huge_for_those_who_had_them)
{
	char *cgroup = enter_cgroup("split"), *data = map_huge(3 * HUGE, 1);
	pid_t child = CHILD(
		ASSERT_OK(munmap(data, PAGE));
		ksu_post("ready");
		ksu_await("updated");
		ASSERT_EQ(smaps_size(data + HUGE, "AnonHugePages"), 2 * HUGE);
		ksu_verify_at(data + PAGE, 3 * HUGE - PAGE, 1, PAGE);
		memset(data + PAGE, 0, 3 * HUGE - PAGE));

	ASSERT_OK(munmap(data + 3 * HUGE - PAGE, PAGE));
	ksu_await("ready");
	ksu_update();
	ASSERT_EQ(smaps_size(data, "AnonHugePages"), 2 * HUGE);
	ASSERT_EQ(smaps_size(data, "Shared_Dirty"), 3 * HUGE - 2 * PAGE);
	WAIT_FOR(cgroup_stat(cgroup, "anon_thp") == 3 * HUGE);
	WAIT_FOR(cgroup_stat(cgroup, "anon") / HUGE == 3);
	ksu_post("updated");
	ksu_join(child);
	ksu_verify(data, 3 * HUGE - PAGE, 1);
	ASSERT_OK(munmap(data, 3 * HUGE));
	WAIT_FOR(cgroup_stat(cgroup, "anon") < (long)HUGE);
	leave_cgroup(cgroup);
}

TEST_CARRY(part_of_a_huge_page)
{
	char *data = map_huge(HUGE, 1);

	ASSERT_OK(munmap(data, HUGE / 2));
	ksu_update();
	ksu_verify_at(data + HUGE / 2, HUGE / 2, 1, HUGE / 2);
}

TEST_CARRY(smaller_huge_pages_keep_their_contents)
{
	const char *enabled = "/sys/kernel/mm/transparent_hugepage/hugepages-64kB/enabled";
	char *data = map_private(SIZE);
	pid_t child;

	if (access(enabled, F_OK))
		ksu_skip("this kernel has only one size of huge page");
	ASSERT_OK(madvise(data, SIZE, MADV_HUGEPAGE));
	ksu_write_file(enabled, "madvise");
	ksu_fill(data, SIZE, 1);
	ksu_write_file(enabled, "never");
	ASSERT_TRUE(frame_has(data + SIZE / 2, KPF_COMPOUND_HEAD) ||
		    frame_has(data + SIZE / 2, KPF_COMPOUND_TAIL));
	child = CHILD(ksu_await("updated"); ksu_verify(data, SIZE, 1));
	ksu_fill(data + SIZE / 2, PAGE, 2);
	ksu_update();
	ksu_verify(data, SIZE / 2, 1);
	ksu_verify(data + SIZE / 2, PAGE, 2);
	memset(data, 0, SIZE);
	ksu_post("updated");
	ksu_join(child);
}

static bool is_lazily_freed(char *addr)
{
	ASSERT_OK(madvise(addr, SIZE, MADV_FREE));
	return smaps_size(addr, "LazyFree") == SIZE;
}

TEST_CARRY(lazily_freed_pages_stay_free_unless_written)
{
	char *data = map_private(SIZE), *cgroup = enter_cgroup("lazy");
	cpu_set_t cpu = {};

	/* Or the other cases' demand for memory could have the pages discarded. */
	ksu_write_file(ksu_format("%s/memory.min", cgroup), "max");
	/* Advice reaches only the pages that have left this CPU's batches. */
	CPU_SET(sched_getcpu(), &cpu);
	ASSERT_OK(sched_setaffinity(0, sizeof(cpu), &cpu));
	ksu_fill(data, SIZE, 1);
	WAIT_FOR(is_lazily_freed(data));
	ksu_fill(data, PAGE, 2);
	ksu_update();
	ksu_fill(data + PAGE, PAGE, 3);
	ASSERT_EQ(smaps_size(data, "LazyFree"), SIZE - 2 * PAGE);
	WAIT_FOR(frame_has(data, KPF_LRU) && frame_has(data + PAGE, KPF_LRU));
	ASSERT_OK(madvise(data, SIZE, MADV_PAGEOUT));
	ksu_verify(data, PAGE, 2);
	ksu_verify(data + PAGE, PAGE, 3);
	leave_cgroup(cgroup);
}

TEST_CARRY(locked_pages_are_unevictable_until_unlocked)
{
	char *data = map_private(SIZE), *huge = map_huge(HUGE, 1);

	ASSERT_OK(mlock(data, SIZE));
	ASSERT_OK(mlock(huge, HUGE));
	ksu_update();
	WAIT_FOR(frame_has(data, KPF_UNEVICTABLE) && frame_has(huge, KPF_UNEVICTABLE));
	ASSERT_OK(munlockall());
	WAIT_FOR(!frame_has(data, KPF_UNEVICTABLE) && !frame_has(huge, KPF_UNEVICTABLE));
}

TEST_CARRY(merged_pages_come_apart_and_merge_again)
{
	char *data = map_private(SIZE);

	for (size_t at = 0; at < SIZE; at += PAGE)
		ksu_fill(data + at, PAGE, 1);
	ASSERT_OK(madvise(data, SIZE, MADV_MERGEABLE));
	for (int updates = 0; updates < 2; updates++) {
		if (updates)
			ksu_update();
		for (size_t at = 0; at < SIZE; at += PAGE)
			ksu_verify(data + at, PAGE, 1);
		ksu_write_file("/sys/kernel/mm/ksm/run", "1");
		for (size_t at = 0; at < SIZE; at += PAGE)
			WAIT_FOR(frame_has(data + at, KPF_KSM));
	}
	data[0]++;
	ksu_verify(data + PAGE, PAGE, 1);
}

/* One case, since each would swap to the other's file. */
TEST_CARRY(pages_come_back_from_swap_and_go_there_again)
{
	char *data = map_private(SIZE), *hidden = map_private(SIZE), *huge = map_huge(HUGE, 3);
	char *shared = map_file(-1, SIZE, RW, MAP_SHARED | MAP_ANONYMOUS);
	int fd = ASSERT_OK(memfd_create("unmapped", 0));
	char *file;

	ASSERT_OK(ftruncate(fd, SIZE));
	file = map_file(fd, SIZE, RW, MAP_SHARED);
	ksu_fill(data, SIZE, 1);
	ksu_fill(hidden, SIZE, 2);
	ksu_fill(shared, SIZE, 4);
	ksu_fill(file, SIZE, 5);
	start_swap();
	swap_out(data, SIZE);
	swap_out(hidden, SIZE);
	swap_out(shared, SIZE);
	swap_out(file, SIZE);
	ASSERT_OK(mprotect(hidden, SIZE, PROT_NONE));
	ASSERT_OK(munmap(file, SIZE));
	ksu_update();

	ASSERT_OK(mprotect(hidden, SIZE, RW));
	ksu_verify(hidden, SIZE, 2);
	ksu_verify(map_file(fd, SIZE, RW, MAP_SHARED), SIZE, 5);
	ksu_verify(shared, SIZE, 4);
	start_swap();
	swap_out(data, SIZE);
	swap_out(huge, HUGE);
	swap_out(shared, SIZE);
	ksu_verify(data, SIZE, 1);
	ksu_verify(huge, HUGE, 3);
	ksu_verify(shared, SIZE, 4);
	stop_swap();
}

/* A collapse isolates every page, and so needs just what migration does. */
TEST_CARRY(pages_can_be_moved)
{
	char *data = map_huge(HUGE, 1);

	ASSERT_OK(madvise(data, HUGE, MADV_NOHUGEPAGE));
	ASSERT_OK(madvise(data, HUGE, MADV_DONTNEED));
	ksu_fill(data, HUGE, 1);
	ksu_update();
	ASSERT_EQ(smaps_size(data, "AnonHugePages"), 0);
	ASSERT_OK(madvise(data, HUGE, MADV_HUGEPAGE));
	WAIT_FOR(!madvise(data, HUGE, MADV_COLLAPSE));
	ASSERT_EQ(smaps_size(data, "AnonHugePages"), HUGE);
	ksu_verify(data, HUGE, 1);
}

static long charged(const char *cgroup)
{
	return atol(ksu_read_file("%s/memory.current", cgroup)) - cgroup_stat(cgroup, "kernel") -
	       cgroup_stat(cgroup, "file") + cgroup_stat(cgroup, "shmem");
}

/* A page is uncharged only when its last reference goes, so none has leaked. */
TEST_CARRY(pages_are_charged_to_their_cgroup_until_freed)
{
	const size_t size = 4 * MIB;
	char *cgroup = enter_cgroup("charge");
	char *small = map_private(size), *huge = map_huge(size, 1);
	char *shared = map_file(-1, size, RW, MAP_SHARED | MAP_ANONYMOUS);
	pid_t child;

	memset(small, 1, size);
	memset(shared, 1, size);
	child = CHILD(ksu_idle());
	ksu_update();
	ksu_update();
	WAIT_FOR(cgroup_stat(cgroup, "anon") >= 2 * size && cgroup_stat(cgroup, "shmem") == size);
	ASSERT_LT(cgroup_stat(cgroup, "anon"), 3 * size);
	ksu_kill(child);
	ASSERT_OK(munmap(small, size));
	ASSERT_OK(munmap(huge, size));
	ASSERT_OK(munmap(shared, size));
	WAIT_FOR(charged(cgroup) < (long)size / 2);
	leave_cgroup(cgroup);
}

static void move_to(const char *cgroup)
{
	ksu_write_file(ksu_format("%s/cgroup.procs", cgroup), "0");
}

static void assert_within_limit(const char *cgroup, size_t limit)
{
	ASSERT_EQ(atol(ksu_read_file("%s/memory.max", cgroup)), limit);
	ASSERT_LT(atol(ksu_read_file("%s/memory.current", cgroup)), limit);
	ASSERT_CONTAINS(ksu_read_file("%s/memory.events", cgroup), "oom 0\noom_kill 0\n");
}

/* The reader is restored first, and has three kinds of page that it could not pay for. */
TEST_CARRY(pages_stay_charged_to_the_cgroup_that_wrote_them)
{
	const size_t size = 6 * MIB, limit = 5 * MIB;
	char *writer = enter_cgroup("writer"), *reader, *inherited = map_huge(size, 1);
	char *shared = map_file(make_file("/dev/shm/ksu-payer", size, 2), size, RW, MAP_SHARED);
	char *moved = map_private(size);

	ksu_fill(moved, size, 3);
	ASSERT_OK(madvise(moved, size, MADV_DONTFORK));
	CHILD(ksu_idle());
	reader = enter_cgroup("reader");
	ksu_write_file(ksu_format("%s/memory.max", reader), "%zu", limit);
	for (int i = 0; i < 2; i++) {
		ksu_update();
		assert_within_limit(reader, limit);
		WAIT_FOR(cgroup_stat(writer, "shmem") == size && cgroup_stat(writer, "anon") >= 2 * size);
		ksu_verify(inherited, size, 1);
		ksu_verify(shared, size, 2);
		ksu_verify(moved, size, 3);
	}
	ASSERT_OK(unlink("/dev/shm/ksu-payer"));
}

TEST_CARRY(an_ancestor_pays_for_a_cgroup_that_is_not_carried)
{
	const size_t size = 4 * MIB, limit = 6 * MIB;
	char *top = enter_cgroup("top"), *reader = enter_cgroup("top/reader");
	char *empty = enter_cgroup("top/empty"), *removed = enter_cgroup("top/removed");
	int first, second;

	ksu_write_file(ksu_format("%s/cgroup.subtree_control", top), "+memory");
	first = make_file("/dev/shm/ksu-payer-removed", size, 1);
	leave_cgroup(removed);
	move_to(empty);
	second = make_file("/dev/shm/ksu-payer-empty", size, 2);
	move_to(reader);
	ksu_write_file(ksu_format("%s/memory.max", reader), "%zu", limit);
	ksu_update();

	assert_within_limit(reader, limit);
	WAIT_FOR(cgroup_stat(top, "shmem") == 2 * size);
	ASSERT_EQ(cgroup_stat(reader, "shmem"), 0);
	ksu_verify(map_file(first, size, PROT_READ, MAP_SHARED), size, 1);
	ksu_verify(map_file(second, size, PROT_READ, MAP_SHARED), size, 2);
}

TEST_CARRY(a_lower_limit_of_the_boot_takes_nothing_away)
{
	const size_t size = 6 * MIB, limit = 32 * MIB;
	char *cgroup = enter_cgroup("lowered"), *data = map_private(size);

	ksu_fill(data, size, 1);
	ksu_write_file(ksu_format("%s/memory.max", cgroup), "%zu", limit);
	ksu_at_boot("d %s", cgroup);
	ksu_at_boot("w %s/memory.max - - - - 1M", cgroup);
	ksu_at_boot("f /run/ksu-limit");
	ksu_update();

	ASSERT_OK(access("/run/ksu-limit", F_OK));
	assert_within_limit(cgroup, limit);
	ksu_verify(data, size, 1);
}

/* Several CPUs restore this one, between its holes and the pages that a child has too. */
TEST_CARRY(large_mapping_is_restored_and_counted_whole)
{
	const size_t stride = 301 * PAGE, nr = 20, size = nr * stride, used = size - nr * PAGE;
	char *cgroup = enter_cgroup("large"), *data = map_private(size);
	pid_t child;

	ASSERT_OK(madvise(data, size, MADV_NOHUGEPAGE));
	for (size_t i = 0; i < nr; i++)
		ksu_fill(data + i * stride, PAGE, i);
	child = CHILD(ksu_idle());
	for (size_t i = 0; i < nr; i++)
		ksu_fill(data + i * stride + 2 * PAGE, stride - 2 * PAGE, nr + i);
	ksu_update();

	ASSERT_EQ(smaps_size(data, "Anonymous"), used);
	ASSERT_EQ(smaps_size(data, "Shared_Dirty"), nr * PAGE);
	WAIT_FOR(cgroup_stat(cgroup, "anon") >= used && charged(cgroup) >= (long)used);
	ASSERT_LT(cgroup_stat(cgroup, "anon"), used + 4 * MIB);
	for (size_t i = 0; i < nr; i++) {
		ksu_verify(data + i * stride, PAGE, i);
		ksu_verify(data + i * stride + 2 * PAGE, stride - 2 * PAGE, nr + i);
	}
	ksu_kill(child);
	ASSERT_OK(munmap(data, size));
	WAIT_FOR(charged(cgroup) < (long)(4 * MIB));
	leave_cgroup(cgroup);
}
