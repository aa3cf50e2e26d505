// SPDX-License-Identifier: GPL-2.0
/* Mappings: their bounds, protections, advice and files. */
#include <sys/prctl.h>

#include "memory.h"

#ifndef SYS_mseal
#define SYS_mseal 462
#endif
#ifndef MAP_DROPPABLE
#define MAP_DROPPABLE 0x08
#endif

#define SIZE (8 * PAGE)

static bool is_zero(const char *data, size_t size)
{
	return !data[0] && !memcmp(data, data + 1, size - 1);
}

/* A page of one's own stays one's own, even where it can no longer be read. */
TEST_CARRY(protections_hold)
{
	static const int prots[] = { PROT_NONE, PROT_READ, RW, PROT_READ | PROT_EXEC,
				     RW | PROT_EXEC };
	char *data = map_private(ARRAY_SIZE(prots) * PAGE), *before[ARRAY_SIZE(prots)];

	ksu_fill(data, ARRAY_SIZE(prots) * PAGE, 1);
	for (size_t i = 0; i < ARRAY_SIZE(prots); i++)
		ASSERT_OK(mprotect(data + i * PAGE, PAGE, prots[i]));
	for (size_t i = 0; i < ARRAY_SIZE(prots); i++)
		before[i] = describe_mapping(data + i * PAGE);
	ksu_update();
	for (size_t i = 0; i < ARRAY_SIZE(prots); i++) {
		ASSERT_STREQ(describe_mapping(data + i * PAGE), before[i]);
		ASSERT_EQ(read_faults(data + i * PAGE), !(prots[i] & PROT_READ));
		ASSERT_EQ(write_faults(data + i * PAGE), !(prots[i] & PROT_WRITE));
	}
	ASSERT_OK(mprotect(data, ARRAY_SIZE(prots) * PAGE, RW));
	ksu_verify(data, ARRAY_SIZE(prots) * PAGE, 1);
	ASSERT_EQ(smaps_size(data, "Size"), ARRAY_SIZE(prots) * PAGE);
}

TEST_CARRY(advice_holds)
{
	static const int advice[] = {
		MADV_SEQUENTIAL, MADV_RANDOM, MADV_DONTFORK, MADV_WIPEONFORK, MADV_DONTDUMP,
		MADV_HUGEPAGE, MADV_NOHUGEPAGE, MADV_MERGEABLE,
	};
	char *data[ARRAY_SIZE(advice)], *before[ARRAY_SIZE(advice)];

	for (size_t i = 0; i < ARRAY_SIZE(advice); i++) {
		data[i] = map_private(SIZE);
		ksu_fill(data[i], SIZE, i);
		ASSERT_OK(madvise(data[i], SIZE, advice[i]));
		before[i] = describe_mapping(data[i]);
	}
	ksu_update();
	for (size_t i = 0; i < ARRAY_SIZE(advice); i++) {
		ASSERT_STREQ(describe_mapping(data[i]), before[i]);
		ksu_verify(data[i], SIZE, i);
	}
	ASSERT_TRUE(read_faults(data[2]));
	ksu_join(CHILD(ASSERT_TRUE(is_zero(data[3], SIZE))));
}

TEST_CARRY(mmap_flags_hold)
{
	static const int flags[] = {
		MAP_PRIVATE | MAP_NORESERVE, MAP_PRIVATE | MAP_GROWSDOWN, MAP_PRIVATE | MAP_STACK,
		MAP_PRIVATE | MAP_LOCKED, MAP_PRIVATE | MAP_32BIT, MAP_SHARED | MAP_NORESERVE,
	};
	char *data[ARRAY_SIZE(flags)], *before[ARRAY_SIZE(flags)];

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		data[i] = ASSERT_OK(mmap(flags[i] & MAP_32BIT ? NULL : map_private(SIZE), SIZE, RW,
					 flags[i] | MAP_ANONYMOUS |
					 (flags[i] & MAP_32BIT ? 0 : MAP_FIXED), -1, 0));
		ksu_fill(data[i], SIZE, i);
		before[i] = describe_mapping(data[i]);
	}
	ksu_update();
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		ASSERT_STREQ(describe_mapping(data[i]), before[i]);
		ksu_verify(data[i], SIZE, i);
	}
}

/* Also by way of a kernel that has no such mappings. */
TEST_CARRY(droppable_memory_is_dropped)
{
	char *data, *before;

	if (!ksu_has("droppable"))
		ksu_skip("this kernel has no MAP_DROPPABLE");
	data = ASSERT_OK(mmap(map_private(SIZE), SIZE, RW,
			      MAP_DROPPABLE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
	before = describe_mapping(data);
	for (int updates = 0; updates < 2; updates++) {
		ksu_fill(data, SIZE, 1);
		ksu_update();
		ASSERT_TRUE(is_zero(data, SIZE));
		ksu_fill(data, SIZE, 2);
		ksu_join(CHILD(ASSERT_TRUE(is_zero(data, SIZE))));
	}
	ASSERT_STREQ(describe_mapping(data), before);
}

static void assert_name_holds(char *data, const char *name, const char *shown)
{
	ASSERT_OK(prctl(PR_SET_VMA, PR_SET_VMA_ANON_NAME, data, PAGE, name));
	ksu_update();
	ASSERT_CONTAINS(describe_mapping(data), ksu_format(" [%s:%s]:", shown, name));
	ASSERT_EQ(smaps_size(data, "Size"), PAGE);
	ASSERT_FALSE(strstr(describe_mapping(data + PAGE), name));
}

TEST_CARRY(private_memory_keeps_its_name)
{
	ksu_require("anon_vma_name");
	assert_name_holds(map_private(SIZE), ksu_format("%-79s", "as long as can be"), "anon");
}

TEST_CARRY(shared_memory_keeps_its_name)
{
	ksu_require("anon_shmem_name");
	assert_name_holds(map_file(-1, SIZE, RW, MAP_SHARED | MAP_ANONYMOUS), "arena",
			  "anon_shmem");
}

TEST_CARRY(protection_keys_hold)
{
	char *data = map_private(SIZE);
	int freed, key;

	ksu_require("pkeys");
	freed = ASSERT_OK(pkey_alloc(0, 0));
	key = ASSERT_OK(pkey_alloc(0, 0));
	ksu_fill(data, SIZE, 1);
	ASSERT_OK(pkey_mprotect(data, SIZE, RW, key));
	ASSERT_OK(pkey_set(key, PKEY_DISABLE_WRITE));
	ASSERT_OK(pkey_free(freed));
	ksu_update();
	ASSERT_EQ(atoi(ksu_field(smaps_of(data), "ProtectionKey")), key);
	ASSERT_EQ(pkey_get(key), PKEY_DISABLE_WRITE);
	ksu_verify(data, SIZE, 1);
	ASSERT_TRUE(write_faults(data));
	ASSERT_OK(pkey_set(key, 0));
	ASSERT_FALSE(write_faults(data));
	ASSERT_EQ(pkey_alloc(0, 0), freed);
	ASSERT_EQ(pkey_alloc(0, 0), key + 1);
}

TEST_CARRY(execute_only_memory_stays_unreadable)
{
	char *code = map_private(PAGE), *later = map_private(PAGE), *key;

	ksu_require("pkeys");
	code[0] = 0xc3; /* ret */
	ASSERT_OK(mprotect(code, PAGE, PROT_EXEC));
	key = ksu_field(smaps_of(code), "ProtectionKey");
	ksu_update();
	((void (*)(void))code)();
	ASSERT_TRUE(read_faults(code));

	/* The key is still the kernel's own. */
	ASSERT_ERRNO(pkey_free(atoi(key)), EINVAL);
	ASSERT_OK(mprotect(later, PAGE, PROT_EXEC));
	ASSERT_STREQ(ksu_field(smaps_of(later), "ProtectionKey"), key);
}

TEST_CARRY(sealed_mapping_stays_sealed)
{
	char *data = map_private(PAGE);

	ksu_require("mseal");
	ASSERT_OK(syscall(SYS_mseal, data, PAGE, 0));
	ksu_update();
	ASSERT_ERRNO(munmap(data, PAGE), EPERM);
	ASSERT_ERRNO(mprotect(data, PAGE, PROT_READ), EPERM);
}

TEST_CARRY(private_file_keeps_its_changes_to_itself)
{
	int fd = make_file("file", SIZE, 1);
	char *data = ASSERT_OK(mmap(NULL, SIZE - PAGE, RW, MAP_PRIVATE, fd, PAGE));
	char *before = describe_mapping(data), page[PAGE];

	ksu_fill(data + PAGE, PAGE, 2);
	memset(data + 2 * PAGE, 0, PAGE);
	ksu_update();
	ASSERT_STREQ(describe_mapping(data), before);
	ksu_verify_at(data, PAGE, 1, PAGE);
	ksu_verify(data + PAGE, PAGE, 2);
	ASSERT_TRUE(is_zero(data + 2 * PAGE, PAGE));
	ASSERT_EQ(pread(fd, page, PAGE, 2 * PAGE), PAGE);
	ksu_verify_at(page, PAGE, 1, 2 * PAGE);

	/* What was never written still follows the file. */
	ASSERT_EQ(pwrite(fd, "x", 1, PAGE), 1);
	ASSERT_EQ(data[0], 'x');
	ASSERT_OK(madvise(data + PAGE, PAGE, MADV_DONTNEED));
	ksu_verify_at(data + PAGE, PAGE, 1, 2 * PAGE);
}

TEST_CARRY(shared_file_keeps_unsynced_writes)
{
	int fd = make_file("file", SIZE, 1);
	char *data = map_file(fd, 2 * SIZE, RW, MAP_SHARED), *before = describe_mapping(data);
	char contents[SIZE];

	close(fd);
	ksu_fill(data, SIZE, 2);
	ksu_update();
	ASSERT_STREQ(describe_mapping(data), before);
	ksu_verify(data, SIZE, 2);
	ASSERT_TRUE(read_faults(data + SIZE));

	/* Writes after the update reach the disk too. */
	ksu_fill(data, SIZE, 3);
	ksu_update();
	fd = ASSERT_OK(open("file", O_RDONLY));
	ASSERT_EQ(read(fd, contents, SIZE), SIZE);
	ksu_verify(contents, SIZE, 3);
}

TEST_CARRY(read_only_file_cannot_become_writable)
{
	char *data;

	close(make_file("file", SIZE, 1));
	data = map_file(ASSERT_OK(open("file", O_RDONLY)), SIZE, PROT_READ, MAP_SHARED);
	ksu_update();
	ksu_verify(data, SIZE, 1);
	ASSERT_ERRNO(mprotect(data, SIZE, RW), EACCES);
}

TEST_CARRY(private_dev_zero)
{
	char *data = map_file(ASSERT_OK(open("/dev/zero", O_RDWR)), SIZE, RW, MAP_PRIVATE);
	char *before = describe_mapping(data);

	ksu_fill(data, PAGE, 1);
	ksu_update();
	ASSERT_STREQ(describe_mapping(data), before);
	ksu_verify(data, PAGE, 1);
	ASSERT_TRUE(is_zero(data + PAGE, SIZE - PAGE));
}

static bool is_cached(char *addr)
{
	unsigned char cached;

	ASSERT_OK(mincore(addr, PAGE, &cached));
	return cached & 1;
}

TEST_CARRY(used_parts_of_a_file_are_read_ahead)
{
	char *data = map_file(make_file("file", 4 * MIB, 1), 4 * MIB, PROT_READ, MAP_SHARED);

	ksu_verify_at(data + MIB, PAGE, 1, MIB);
	ksu_update();
	WAIT_FOR(is_cached(data + MIB));
	ASSERT_FALSE(is_cached(data + 3 * MIB));
}

TEST_CARRY(locked_memory_is_resident_at_once)
{
	char *file = map_file(make_file("file", SIZE, 1), SIZE, PROT_READ, MAP_PRIVATE);
	char *shared = map_file(-1, SIZE, RW, MAP_SHARED | MAP_ANONYMOUS);
	char *anon = map_private(SIZE), *on_fault = map_private(SIZE);

	ASSERT_OK(mlock(file, SIZE));
	ASSERT_OK(mlock(shared, SIZE));
	ASSERT_OK(mlock(anon, SIZE));
	ASSERT_OK(mlock2(on_fault, SIZE, MLOCK_ONFAULT));
	on_fault[0] = 1;
	ksu_update();
	ASSERT_EQ(smaps_size(file, "Locked"), SIZE);
	ASSERT_EQ(smaps_size(shared, "Locked"), SIZE);
	ASSERT_EQ(smaps_size(anon, "Locked"), SIZE);
	ASSERT_EQ(smaps_size(on_fault, "Locked"), PAGE);
	ASSERT_EQ(atol(ksu_field(ksu_read_file("/proc/self/status"), "VmLck")), 4 * SIZE / 1024);
}

TEST_CARRY(thousands_of_mappings)
{
	const size_t count = 2000;
	char *data = map_private(2 * count * PAGE);

	for (size_t i = 0; i < count; i++) {
		*(size_t *)(data + 2 * i * PAGE) = i;
		ASSERT_OK(mprotect(data + 2 * i * PAGE, PAGE, PROT_READ));
	}
	ksu_update();
	for (size_t i = 0; i < count; i++)
		ASSERT_EQ(*(size_t *)(data + 2 * i * PAGE), i);
	ASSERT_TRUE(write_faults(data + 2 * (count - 1) * PAGE));
	ASSERT_OK(mprotect(data, 2 * count * PAGE, RW));
	ASSERT_EQ(smaps_size(data, "Size"), 2 * count * PAGE);
}

/* A walk of addresses rather than of page tables would not end in time. */
TEST_CARRY(cost_follows_pages_in_use)
{
	const size_t size = 32UL << 40, step = 1UL << 40;
	char *data = map_file(-1, size, RW, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
	int fd = ASSERT_OK(memfd_create("sparse", 0));
	char *shared;

	ASSERT_OK(ftruncate(fd, size));
	shared = map_file(fd, size, RW, MAP_SHARED);
	for (size_t at = 0; at < size; at += step) {
		ksu_fill(data + at, PAGE, at);
		ksu_fill(shared + at, PAGE, at + 1);
		ASSERT_EQ(data[at + PAGE], 0);
	}
	ksu_update();
	for (size_t at = 0; at < size; at += step) {
		ksu_verify(data + at, PAGE, at);
		ksu_verify(shared + at, PAGE, at + 1);
		ASSERT_EQ(data[at + PAGE], 0);
	}
	ASSERT_EQ(smaps_size(data, "Rss"), size / step * PAGE);
	ASSERT_EQ(smaps_size(shared, "Rss"), size / step * PAGE);
}
