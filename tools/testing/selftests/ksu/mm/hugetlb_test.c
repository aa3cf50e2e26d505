// SPDX-License-Identifier: GPL-2.0
/*
 * hugetlb memory. The pool and its counters are global, so there is only one case that is
 * carried. Each of its users of the pool is a process of its own.
 */
#include <linux/futex.h>
#include <sys/mount.h>
#include <sys/shm.h>
#include <sys/vfs.h>

#include "memory.h"

#define POOL		"/sys/kernel/mm/hugepages/hugepages-2048kB/"
#define POOL_PAGES	20

static long counter(const char *name)
{
	return atol(ksu_read_file(POOL "%s_hugepages", name));
}

static char *counters(void)
{
	return ksu_format("%ld pages, %ld free, %ld reserved, %ld surplus", counter("nr"),
			  counter("free"), counter("resv"), counter("surplus"));
}

static void set_pool(long nr)
{
	ksu_write_file(POOL "nr_hugepages", "%ld", nr);
	ASSERT_EQ(counter("nr"), nr);
}

static char *map_hugetlb(size_t nr, int flags)
{
	return map_file(-1, nr * HUGE, RW, flags | MAP_ANONYMOUS | MAP_HUGETLB);
}

/* Both ends of a page stand for all of it. */
static void mark(char *page, uint64_t seed)
{
	ksu_fill(page, PAGE, seed);
	ksu_fill(page + HUGE - PAGE, PAGE, ~seed);
}

static void verify_mark(const char *page, uint64_t seed)
{
	ksu_verify(page, PAGE, seed);
	ksu_verify(page + HUGE - PAGE, PAGE, ~seed);
}

static void touch_fresh(char *page)
{
	ASSERT_EQ(page[0] | page[HUGE - 1], 0);
	mark(page, 99);
}

static const char *user_name;

static void await_updates(void)
{
	ksu_post(user_name);
	ksu_await("updated");
}

/* As PostgreSQL has it. */
static void shared_over_fork(void)
{
	char *data = map_hugetlb(3, MAP_SHARED), *mapping = describe_mapping(data);
	int *word = (int *)(data + HUGE + PAGE);
	pid_t waiter;

	mark(data + HUGE, 1);
	waiter = CHILD(ASSERT_EQ(syscall(SYS_futex, word, FUTEX_WAIT, 0, NULL), 0);
		       verify_mark(data + HUGE, 1);
		       touch_fresh(data));
	ksu_wait_blocked(waiter, SYS_futex);
	await_updates();
	ASSERT_STREQ(describe_mapping(data), mapping);
	WAIT_FOR(syscall(SYS_futex, word, FUTEX_WAKE, 1) == 1);
	ksu_join(waiter);
	verify_mark(data, 99);
	verify_mark(data + HUGE, 1);
	touch_fresh(data + 2 * HUGE);
}

/* As MariaDB and the JVM have it. The first two pages are shared with a child until written. */
static void private_split_and_forked(void)
{
	char *data = map_hugetlb(4, MAP_PRIVATE), *mapping;
	pid_t child;

	mark(data, 1);
	mark(data + HUGE, 2);
	child = CHILD(ksu_await("copied"); verify_mark(data, 1); verify_mark(data + HUGE, 2));
	mark(data + 2 * HUGE, 3);
	ASSERT_OK(mprotect(data + HUGE, HUGE, PROT_READ));
	mapping = describe_mapping(data + HUGE);
	await_updates();
	ASSERT_STREQ(describe_mapping(data + HUGE), mapping);
	ASSERT_EQ(smaps_size(data, "Shared_Hugetlb"), HUGE);
	ASSERT_EQ(smaps_size(data + 2 * HUGE, "Private_Hugetlb"), HUGE);
	ASSERT_STREQ(ksu_field(ksu_read_file("/proc/self/status"), "HugetlbPages"), "6144 kB");
	verify_mark(data, 1);
	verify_mark(data + HUGE, 2);
	verify_mark(data + 2 * HUGE, 3);
	touch_fresh(data + 3 * HUGE);
	mark(data, 4);
	ksu_post("copied");
	ksu_join(child);
	ASSERT_TRUE(write_faults(data + HUGE));
}

static void unreserved(void)
{
	char *own = map_hugetlb(1024, MAP_PRIVATE | MAP_NORESERVE);
	char *shared = map_hugetlb(1024, MAP_SHARED | MAP_NORESERVE);
	char *mapping = describe_mapping(own);

	mark(own + 1000 * HUGE, 1);
	mark(shared + 1000 * HUGE, 2);
	await_updates();
	ASSERT_STREQ(describe_mapping(own), mapping);
	verify_mark(own + 1000 * HUGE, 1);
	verify_mark(shared + 1000 * HUGE, 2);
}

static void system_v(void)
{
	int id = ASSERT_OK(shmget(IPC_PRIVATE, HUGE + 100, SHM_HUGETLB | 0600));
	char *data = ASSERT_OK(shmat(id, NULL, 0)), *mapping = describe_mapping(data);
	struct shmid_ds before, after;

	mark(data, 1);
	ASSERT_OK(shmctl(id, IPC_STAT, &before));
	await_updates();
	ASSERT_OK(shmctl(id, IPC_STAT, &after));
	ASSERT_MEMEQ(&after, &before, sizeof(before));
	ASSERT_STREQ(describe_mapping(data), mapping);
	verify_mark(ASSERT_OK(shmat(id, NULL, SHM_RDONLY)), 1);
	touch_fresh(data + HUGE);
	ASSERT_OK(shmctl(id, IPC_RMID, NULL));
}

static struct stat status_of(int fd)
{
	struct stat status;

	ASSERT_OK(fstat(fd, &status));
	return status;
}

static void assert_status(int fd, struct stat before)
{
	struct stat after = status_of(fd);

	ASSERT_MEMEQ(&after, &before, sizeof(before));
}

static void sealed_memfd_with_a_private_copy(void)
{
	int fd = ASSERT_OK(memfd_create("huge", MFD_HUGETLB | MFD_ALLOW_SEALING));
	char *data, *copy;
	struct stat status;

	ASSERT_OK(fallocate(fd, 0, HUGE, 2 * HUGE));
	data = map_file(fd, 3 * HUGE, RW, MAP_SHARED | MAP_NORESERVE);
	mark(data + HUGE, 1);
	mark(data + 2 * HUGE, 2);
	copy = ASSERT_OK(mmap(NULL, HUGE, RW, MAP_PRIVATE, fd, HUGE));
	mark(copy, 3);
	ASSERT_OK(fcntl(fd, F_ADD_SEALS, F_SEAL_GROW));
	status = status_of(fd);
	await_updates();
	assert_status(fd, status);
	ASSERT_ERRNO(ftruncate(fd, 4 * HUGE), EPERM);
	verify_mark(data + HUGE, 1);
	verify_mark(data + 2 * HUGE, 2);
	verify_mark(copy, 3);
	ASSERT_OK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 2 * HUGE, HUGE));
	ASSERT_EQ(status_of(fd).st_blocks, HUGE / 512);
}

static long room_in(const char *dir)
{
	struct statfs fs;

	ASSERT_OK(statfs(dir, &fs));
	return fs.f_bfree;
}

/* The named file has been cut short below its mapping. */
static void files_on_a_mount(void)
{
	char *named, *deleted, *mapping;
	struct stat status;
	int fd;

	ASSERT_OK(mkdir("mnt", 0700));
	ASSERT_OK(mount("ksu-mm", "mnt", "hugetlbfs", 0, "size=8m"));
	ASSERT_OK(mkdir("mnt/dir", 0750));
	fd = ASSERT_OK(open("mnt/gone", O_RDWR | O_CREAT, 0600));
	deleted = map_file(fd, HUGE, RW, MAP_SHARED);
	ASSERT_OK(unlink("mnt/gone"));
	close(fd);
	fd = ASSERT_OK(open("mnt/dir/named", O_RDWR | O_CREAT, 0640));
	named = map_file(fd, 3 * HUGE, RW, MAP_SHARED);
	ASSERT_OK(ftruncate(fd, 2 * HUGE));
	mark(named, 1);
	mark(deleted, 2);
	mapping = describe_mapping(deleted);
	status = status_of(fd);
	await_updates();
	ASSERT_STREQ(describe_mapping(deleted), mapping);
	assert_status(ASSERT_OK(open("mnt/dir/named", O_PATH)), status);
	ASSERT_EQ(room_in("mnt"), 1);
	verify_mark(named, 1);
	verify_mark(deleted, 2);
	touch_fresh(named + HUGE);
	ASSERT_OK(munmap(deleted, HUGE));
	ASSERT_OK(ftruncate(fd, 0));
	ASSERT_EQ(room_in("mnt"), 4);
	ASSERT_OK(umount2("mnt", MNT_DETACH));
}

static void (*const users[])(void) = {
	shared_over_fork, private_split_and_forked, unreserved, system_v,
	sealed_memfd_with_a_private_copy, files_on_a_mount,
};

TEST_CARRY(pool_and_all_its_users)
{
	const char *expected = "20 pages, 8 free, 5 reserved, 0 surplus";
	pid_t pids[ARRAY_SIZE(users)];

	set_pool(POOL_PAGES);
	for (size_t i = 0; i < ARRAY_SIZE(users); i++) {
		user_name = ksu_format("user-%zu", i);
		pids[i] = CHILD(users[i]());
		ksu_await(user_name);
	}
	ASSERT_STREQ(counters(), expected);
	ksu_update();
	ASSERT_STREQ(counters(), expected);

	/* A boot that sets the size of the pool counts the kept pages. */
	ASSERT_OK(symlink(POOL "nr_hugepages", "size"));
	ksu_at_boot("w %s/size - - - - %d", getcwd(NULL, 0), POOL_PAGES + 1);
	ksu_update();
	ASSERT_OK(unlink("size"));
	ASSERT_STREQ(counters(), "21 pages, 9 free, 5 reserved, 0 surplus");

	ksu_post("updated");
	for (size_t i = 0; i < ARRAY_SIZE(users); i++)
		ksu_join(pids[i]);
	WAIT_FOR(counter("free") == POOL_PAGES + 1);
	ASSERT_EQ(counter("resv"), 0);
	set_pool(0);
}

/* With no page to copy to, a parent that writes takes the page away from its child. */
TEST_ALONE(mapping_that_has_lost_a_page_is_refused)
{
	char *data;
	pid_t child;

	set_pool(1);
	data = map_hugetlb(1, MAP_PRIVATE);
	mark(data, 1);
	child = CHILD(ksu_idle());
	mark(data, 2);
	ksu_assert_refused(child, KSU_BLOCKER_MAPPING, data, "has lost a page since fork()");
	ksu_kill(child);
	ASSERT_OK(munmap(data, HUGE));
	set_pool(0);
}

static void remount_cgroups(const char *more_options)
{
	ASSERT_OK(mount(NULL, "/sys/fs/cgroup", NULL, MS_REMOUNT | MS_NOSUID | MS_NODEV | MS_NOEXEC,
			ksu_format("nsdelegate,memory_recursiveprot%s", more_options)));
}

TEST_ALONE(page_that_a_memory_cgroup_pays_for_is_refused)
{
	char *data;
	pid_t child;

	if (!ksu_has("memory_hugetlb_accounting"))
		ksu_skip("this kernel charges no huge page to a memory cgroup");
	set_pool(1);
	data = map_hugetlb(1, MAP_PRIVATE);
	remount_cgroups(",memory_hugetlb_accounting");
	mark(data, 1);
	remount_cgroups("");
	child = CHILD(ksu_idle());
	ksu_assert_refused(child, KSU_BLOCKER_MAPPING, data, "charged to a memory cgroup");
	ksu_kill(child);
	ASSERT_OK(munmap(data, HUGE));
	set_pool(0);
}

TEST_ALONE(file_on_a_mount_with_a_minimum_is_refused)
{
	pid_t child;
	int fd;

	set_pool(1);
	ASSERT_OK(mkdir("mnt", 0700));
	ASSERT_OK(mount("ksu-mm", "mnt", "hugetlbfs", 0, "min_size=2m"));
	fd = ASSERT_OK(open("mnt/file", O_RDWR | O_CREAT, 0600));
	child = CHILD(ksu_idle());
	close(fd);
	ksu_assert_refused(child, KSU_BLOCKER_FD, fd, "min_size=");
	ksu_kill(child);
	ASSERT_OK(umount("mnt"));
	set_pool(0);
}
