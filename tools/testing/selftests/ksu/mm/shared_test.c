// SPDX-License-Identifier: GPL-2.0
/* Shared anonymous memory, memfds and files on tmpfs. */
#include <semaphore.h>
#include <sys/mount.h>
#include <sys/sendfile.h>

#include "memory.h"

#ifndef F_SEAL_EXEC
#define F_SEAL_EXEC 0x20
#endif

#define SIZE (16 * PAGE)

static struct stat stat_of(int fd)
{
	struct stat st;

	ASSERT_OK(fstat(fd, &st));
	return st;
}

static void assert_same_file(const struct stat *a, const struct stat *b)
{
	ASSERT_EQ(a->st_mode, b->st_mode);
	ASSERT_EQ(a->st_nlink, b->st_nlink);
	ASSERT_EQ(a->st_uid, b->st_uid);
	ASSERT_EQ(a->st_gid, b->st_gid);
	ASSERT_EQ(a->st_size, b->st_size);
	ASSERT_EQ(a->st_blocks, b->st_blocks);
	ASSERT_MEMEQ(&a->st_atim, &b->st_atim, sizeof(a->st_atim));
	ASSERT_MEMEQ(&a->st_mtim, &b->st_mtim, sizeof(a->st_mtim));
	ASSERT_MEMEQ(&a->st_ctim, &b->st_ctim, sizeof(a->st_ctim));
}

static char *name_of(int fd)
{
	char *name = calloc(1, PAGE);

	ASSERT_OK(readlink(ksu_format("/proc/self/fd/%d", fd), name, PAGE - 1));
	return name;
}

static void assert_stays_shared(char *data)
{
	char *before = describe_mapping(data);
	pid_t child;

	ksu_fill(data, SIZE / 2, 1);
	child = CHILD(ksu_await("updated"); ksu_verify(data, SIZE / 2, 1); ksu_fill(data, SIZE, 2));
	ksu_update();
	ASSERT_STREQ(describe_mapping(data), before);
	ASSERT_EQ(data[SIZE - 1], 0);
	ksu_post("updated");
	ksu_join(child);
	ksu_verify(data, SIZE, 2);
	ksu_update();
	ksu_verify(data, SIZE, 2);
}

TEST_CARRY(anonymous_memory_stays_shared)
{
	assert_stays_shared(map_file(-1, SIZE, RW, MAP_SHARED | MAP_ANONYMOUS));
}

TEST_CARRY(dev_zero_stays_shared)
{
	assert_stays_shared(map_file(ASSERT_OK(open("/dev/zero", O_RDWR)), SIZE, RW, MAP_SHARED));
}

static void *wait_for_post(void *sem)
{
	ASSERT_OK(sem_wait(sem));
	return NULL;
}

/* It is mapped under a name that is deleted, and found under another. */
TEST_CARRY(named_semaphore_wakes_a_waiter)
{
	sem_t *sem = sem_open("/ksu-mm", O_CREAT | O_EXCL, 0600, 0);
	pthread_t waiter;
	pid_t tid;
	int fd;

	ASSERT_NE(sem, SEM_FAILED);
	waiter = ksu_thread(wait_for_post, sem, &tid);
	ksu_wait_blocked(tid, SYS_futex);
	ksu_update();
	fd = ASSERT_OK(open("/dev/shm/sem.ksu-mm", O_RDWR));
	ASSERT_OK(sem_post((sem_t *)map_file(fd, sizeof(*sem), RW, MAP_SHARED)));
	ksu_thread_join(waiter);
	ASSERT_OK(sem_unlink("/ksu-mm"));
}

TEST_CARRY(memfd_keeps_data_holes_and_offsets)
{
	int fd = ASSERT_OK(memfd_create("a/name", 0));
	int reader = ASSERT_OK(open(ksu_format("/proc/self/fd/%d", fd), O_RDONLY));
	struct stat before, after;
	char *private, text[8];

	ASSERT_EQ(write(fd, "first", 5), 5);
	ASSERT_EQ(pwrite(fd, "last", 4, 9 * PAGE), 4);
	ASSERT_OK(fallocate(fd, FALLOC_FL_KEEP_SIZE, 8 * PAGE, 4 * PAGE));
	private = map_file(fd, PAGE, RW, MAP_PRIVATE);
	private[0] = 'F';
	before = stat_of(fd);
	ksu_update();
	after = stat_of(fd);
	assert_same_file(&after, &before);
	ASSERT_EQ(after.st_ino, before.st_ino);
	ASSERT_STREQ(name_of(fd), "/memfd:a/name (deleted)");
	ASSERT_STREQ(private, "First");
	ASSERT_EQ(write(fd, "!", 1), 1);
	ASSERT_EQ(read(reader, text, 7), 7);
	ASSERT_STREQ(text, "first!");
	ASSERT_ERRNO(write(reader, "x", 1), EBADF);
	ASSERT_EQ(lseek(fd, PAGE, SEEK_DATA), 9 * PAGE);
	ASSERT_EQ(pread(fd, text, 8, 8 * PAGE), 8);
	ASSERT_MEMEQ(text, "\0\0\0\0\0\0\0", 8);
	ASSERT_EQ(fcntl(fd, F_GET_SEALS), F_SEAL_SEAL);
}

static int sealable(void)
{
	int fd = ASSERT_OK(memfd_create("sealable", MFD_ALLOW_SEALING));

	ASSERT_OK(ftruncate(fd, SIZE));
	ASSERT_EQ(write(fd, "x", 1), 1);
	return fd;
}

TEST_CARRY(memfd_keeps_its_seals)
{
	const int all = F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL;
	int sealed = sealable(), future = sealable(), open = sealable();
	char *writable = map_file(future, SIZE, RW, MAP_SHARED), *readable;

	ASSERT_OK(fcntl(sealed, F_ADD_SEALS, all));
	ASSERT_OK(fcntl(future, F_ADD_SEALS, F_SEAL_FUTURE_WRITE));
	readable = map_file(sealed, SIZE, PROT_READ, MAP_SHARED);
	ksu_update();
	ASSERT_OK(fcntl(open, F_ADD_SEALS, F_SEAL_WRITE));
	ASSERT_EQ(fcntl(sealed, F_GET_SEALS), all);
	ASSERT_ERRNO(write(sealed, "x", 1), EPERM);
	ASSERT_ERRNO(ftruncate(sealed, 0), EPERM);
	ASSERT_ERRNO(mprotect(readable, SIZE, RW), EACCES);
	ASSERT_EQ(readable[0], 'x');

	writable[0] = 'y';
	ASSERT_ERRNO(mmap(NULL, SIZE, RW, MAP_SHARED, future, 0), EPERM);
}

TEST_CARRY(memfd_still_cannot_become_executable)
{
	int fd = sealable();

	ksu_require("memfd_exec_seal");
	ASSERT_OK(fchmod(fd, 0600));
	ASSERT_OK(fcntl(fd, F_ADD_SEALS, F_SEAL_EXEC));
	ksu_update();
	ASSERT_EQ(fcntl(fd, F_GET_SEALS), F_SEAL_EXEC);
	ASSERT_ERRNO(fchmod(fd, 0700), EPERM);
}

TEST_CARRY(program_runs_from_a_memfd)
{
	int fd = ASSERT_OK(memfd_create("program", 0));
	int program = ASSERT_OK(open("/bin/sleep", O_RDONLY));
	pid_t child;

	ASSERT_EQ(sendfile(fd, program, NULL, 16 * MIB), stat_of(program).st_size);
	child = CHILD(fexecve(fd, (char *[]){ "sleep", "1d", NULL }, environ));
	ksu_wait_blocked(child, SYS_clock_nanosleep);
	ksu_update();
	ksu_wait_blocked(child, SYS_clock_nanosleep);
	ksu_kill(child);
	ksu_join(CHILD(fexecve(fd, (char *[]){ "sleep", "0", NULL }, environ); FAIL("no exec")));
}

TEST_CARRY(posix_shm_comes_back_under_its_name)
{
	int fd = ASSERT_OK(shm_open("/ksu-mm-shm", O_RDWR | O_CREAT | O_EXCL, 0600));
	struct stat before, after;
	char *data;

	ASSERT_OK(ftruncate(fd, SIZE));
	ASSERT_OK(fchown(fd, 12, 34));
	ASSERT_OK(fchmod(fd, 02640));
	data = map_file(fd, SIZE, RW, MAP_SHARED);
	ksu_fill(data, SIZE, 1);
	before = stat_of(fd);
	close(fd);
	ksu_update();
	fd = ASSERT_OK(shm_open("/ksu-mm-shm", O_RDWR, 0));
	after = stat_of(fd);
	assert_same_file(&after, &before);
	ksu_verify(data, SIZE, 1);
	ASSERT_EQ(write(fd, "new", 4), 4);
	ASSERT_STREQ(data, "new");
	ASSERT_OK(shm_unlink("/ksu-mm-shm"));
}

TEST_CARRY(file_on_tmpfs_keeps_its_directories_and_links)
{
	struct stat dir, link_st;
	int fd;

	ASSERT_OK(mkdir("/run/ksu-mm", 0750));
	ASSERT_OK(mkdir("/run/ksu-mm/deep", 0700));
	ASSERT_OK(chown("/run/ksu-mm", 12, 34));
	fd = make_file("/run/ksu-mm/deep/file", SIZE, 1);
	ASSERT_OK(link("/run/ksu-mm/deep/file", "/run/ksu-mm/link"));
	ksu_update();
	ksu_update();
	ASSERT_STREQ(name_of(fd), "/run/ksu-mm/deep/file");
	ASSERT_EQ(lseek(fd, 0, SEEK_CUR), SIZE);
	ASSERT_OK(stat("/run/ksu-mm", &dir));
	ASSERT_EQ(dir.st_mode, S_IFDIR | 0750);
	ASSERT_EQ(dir.st_uid, 12);
	ASSERT_OK(stat("/run/ksu-mm/link", &link_st));
	ASSERT_EQ(link_st.st_ino, stat_of(fd).st_ino);
	ASSERT_EQ(link_st.st_nlink, 2);
	ksu_verify(map_file(fd, SIZE, PROT_READ, MAP_SHARED), SIZE, 1);
	ASSERT_EQ(system("rm -r /run/ksu-mm"), 0);
}

TEST_CARRY(deleted_file_on_tmpfs_stays_deleted)
{
	int old = make_file("/dev/shm/ksu-mm-twice", SIZE, 1), new, nameless;

	ASSERT_OK(unlink("/dev/shm/ksu-mm-twice"));
	new = make_file("/dev/shm/ksu-mm-twice", SIZE, 2);
	nameless = ASSERT_OK(open("/dev/shm", O_TMPFILE | O_RDWR, 0600));
	ksu_update();
	ASSERT_STREQ(name_of(old), "/dev/shm/ksu-mm-twice (deleted)");
	ASSERT_STREQ(name_of(new), "/dev/shm/ksu-mm-twice");
	ASSERT_EQ(stat_of(old).st_nlink, 0);
	ksu_verify(map_file(old, SIZE, PROT_READ, MAP_SHARED), SIZE, 1);
	ksu_verify(map_file(new, SIZE, PROT_READ, MAP_SHARED), SIZE, 2);
	ASSERT_OK(unlink("/dev/shm/ksu-mm-twice"));
	ASSERT_ERRNO(linkat(old, "", AT_FDCWD, "/dev/shm/ksu-mm-twice", AT_EMPTY_PATH), ENOENT);
	ASSERT_OK(linkat(nameless, "", AT_FDCWD, "/dev/shm/ksu-mm-twice", AT_EMPTY_PATH));
	ASSERT_OK(unlink("/dev/shm/ksu-mm-twice"));
}

TEST_CARRY(huge_pages_on_tmpfs_stay_huge)
{
	char *data;

	ASSERT_OK(mkdir("mnt", 0700));
	ASSERT_OK(mount("ksu-mm", "mnt", "tmpfs", 0, "huge=always,size=4m"));
	data = map_file(make_file("mnt/file", HUGE, 1), HUGE, RW, MAP_SHARED);
	ksu_verify(data, HUGE, 1);
	WAIT_FOR(!madvise(data, HUGE, MADV_COLLAPSE));
	ksu_update();
	ksu_verify(data, HUGE, 1);
	ASSERT_EQ(smaps_size(data, "ShmemPmdMapped"), HUGE);

	/* They count against the size of the mount. */
	ASSERT_ERRNO(fallocate(ASSERT_OK(creat("mnt/more", 0600)), 0, 0, 3 * MIB), ENOSPC);
	ASSERT_OK(umount2("mnt", MNT_DETACH));
}
