// SPDX-License-Identifier: GPL-2.0
#include <sys/resource.h>
#include <sys/swap.h>

#include "memory.h"

#define PAGEMAP_PRESENT (1ULL << 63)

static char *map_aligned(size_t size, size_t align)
{
	size_t room = size + align + 2 * PAGE;
	char *area = ASSERT_OK(mmap(NULL, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	char *start = (char *)(((uintptr_t)area + PAGE + align - 1) & -align);

	ASSERT_OK(mprotect(start, size, RW));
	return start;
}

char *map_private(size_t size)
{
	return map_aligned(size, PAGE);
}

char *map_huge(size_t size, uint64_t seed)
{
	char *start = map_aligned(size, HUGE);

	ASSERT_OK(madvise(start, size, MADV_HUGEPAGE));
	ksu_fill(start, size, seed);
	WAIT_FOR(!madvise(start, size, MADV_COLLAPSE));
	ASSERT_EQ(smaps_size(start, "AnonHugePages"), size);
	return start;
}

char *map_file(int fd, size_t size, int prot, int flags)
{
	return ASSERT_OK(mmap(NULL, size, prot, flags, fd, 0));
}

int make_file(const char *path, size_t size, uint64_t seed)
{
	int fd = ASSERT_OK(open(path, O_RDWR | O_CREAT | O_EXCL, 0600));
	char *data = malloc(size);

	ksu_fill(data, size, seed);
	ASSERT_EQ(write(fd, data, size), size);
	free(data);
	return fd;
}

static uint64_t read_entry(const char *path, uint64_t index)
{
	int fd = ASSERT_OK(open(path, O_RDONLY));
	uint64_t entry;

	ASSERT_EQ(pread(fd, &entry, sizeof(entry), index * sizeof(entry)), sizeof(entry));
	close(fd);
	return entry;
}

static uint64_t page_entry(const void *addr)
{
	return read_entry("/proc/self/pagemap", (uintptr_t)addr / PAGE);
}

static uint64_t frame_of(const void *addr)
{
	uint64_t entry;

	/* A page is absent while compaction looks at it. */
	WAIT_FOR((entry = page_entry(addr)) & PAGEMAP_PRESENT);
	return entry & ((1ULL << 55) - 1);
}

uint64_t frame_flags(const void *addr)
{
	return read_entry("/proc/kpageflags", frame_of(addr));
}

char *smaps_of(const void *addr)
{
	char *smaps = ksu_read_file("/proc/self/smaps"), *entry, *end;

	for (entry = smaps; (end = strstr(entry, "VmFlags:")); entry = end + 1) {
		unsigned long first, last;

		end = strchr(end, '\n');
		if (sscanf(entry, "%lx-%lx", &first, &last) != 2)
			FAIL("no range in %s", entry);
		if (first <= (uintptr_t)addr && (uintptr_t)addr < last) {
			entry = strndup(entry, end + 1 - entry);
			free(smaps);
			return entry;
		}
	}
	FAIL("nothing is mapped at %p", addr);
}

size_t smaps_size(const void *addr, const char *key)
{
	return atol(ksu_field(smaps_of(addr), key)) * 1024;
}

char *describe_mapping(const void *addr)
{
	char *entry = smaps_of(addr), *flags = ksu_field(entry, "VmFlags"), *soft_dirty;
	char range[40], prot[8], offset[20], device[20], inode[24];
	int name;

	if (sscanf(entry, "%39s %7s %19s %19s %23s%n", range, prot, offset, device, inode, &name) != 5)
		FAIL("no mapping in %s", entry);
	name += strspn(entry + name, " ");
	soft_dirty = strstr(flags, "sd ");
	if (soft_dirty)
		memmove(soft_dirty, soft_dirty + 3, strlen(soft_dirty + 3) + 1);
	return ksu_format("%s %s %s %s %s %.*s: %s", range, prot, offset, device, inode,
			  (int)strcspn(entry + name, "\n"), entry + name, flags);
}

static bool is_killed(pid_t pid)
{
	int status;

	ASSERT_EQ(waitpid(pid, &status, 0), pid);
	return WIFSIGNALED(status);
}

static void expect_fault(void)
{
	signal(SIGSEGV, SIG_DFL);
	signal(SIGBUS, SIG_DFL);
	ASSERT_OK(setrlimit(RLIMIT_CORE, &(struct rlimit){}));
}

bool read_faults(const char *addr)
{
	return is_killed(CHILD(expect_fault(); (void)__atomic_load_n(addr, __ATOMIC_RELAXED)));
}

bool write_faults(char *addr)
{
	return is_killed(CHILD(expect_fault(); __atomic_fetch_add(addr, 0, __ATOMIC_SEQ_CST)));
}

char *enter_cgroup(const char *name)
{
	char *dir = ksu_format("/sys/fs/cgroup/ksu-mm-%s", name);

	ksu_write_file("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
	ASSERT_OK(mkdir(dir, 0755));
	ksu_write_file(ksu_format("%s/cgroup.procs", dir), "0");
	return dir;
}

void leave_cgroup(const char *dir)
{
	ksu_write_file("/sys/fs/cgroup/cgroup.procs", "0");
	WAIT_FOR(!rmdir(dir));
}

long cgroup_stat(const char *dir, const char *key)
{
	char *stat = ksu_format("\n%s", ksu_read_file("%s/memory.stat", dir));
	char *line = strstr(stat, ksu_format("\n%s ", key));

	ASSERT_TRUE(line);
	return atol(line + strlen(key) + 2);
}

void start_swap(void)
{
	int fd = ASSERT_OK(open("swap", O_WRONLY | O_CREAT, 0600));

	ASSERT_OK(fallocate(fd, 0, 0, 64 * MIB));
	close(fd);
	ASSERT_EQ(system("mkswap --quiet swap"), 0);
	/* Or reclaim would swap out the other cases' huge pages, and split them for that. */
	ksu_write_file("/proc/sys/vm/swappiness", "0");
	ASSERT_OK(swapon("swap", 0));
}

void stop_swap(void)
{
	ASSERT_OK(swapoff("swap"));
	ASSERT_OK(unlink("swap"));
}

static bool try_swap_out(char *addr, size_t size)
{
	ASSERT_OK(madvise(addr, size, MADV_PAGEOUT));
	return smaps_size(addr, "Swap") == size;
}

void swap_out(char *addr, size_t size)
{
	WAIT_FOR(try_swap_out(addr, size));
}
