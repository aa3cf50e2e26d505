// SPDX-License-Identifier: GPL-2.0
/* System V shared memory. */
#include <sys/shm.h>

#include "memory.h"

#define SIZE (16 * PAGE + 100)
#define KEY 0x6b73756d

static struct shmid_ds status_of(int id)
{
	struct shmid_ds status;

	ASSERT_OK(shmctl(id, IPC_STAT, &status));
	return status;
}

TEST_CARRY(segment_keeps_id_key_and_status)
{
	int id = ASSERT_OK(shmget(KEY, SIZE, IPC_CREAT | IPC_EXCL | 0640));
	char *data = ASSERT_OK(shmat(id, NULL, 0)), *mapping = describe_mapping(data);
	char *view = ASSERT_OK(shmat(id, NULL, SHM_RDONLY));
	struct shmid_ds before = status_of(id), after;
	pid_t child;

	before.shm_perm.uid = 12;
	ASSERT_OK(shmctl(id, IPC_SET, &before));
	ASSERT_OK(shmctl(id, SHM_LOCK, NULL));
	ksu_fill(data, SIZE, 1);
	child = CHILD(ksu_await("updated"); ksu_verify(view, SIZE, 1); ksu_fill(data, SIZE, 2));
	before = status_of(id);
	ksu_update();
	ksu_update();
	after = status_of(id);
	ASSERT_MEMEQ(&after, &before, sizeof(before));
	ASSERT_EQ(shmget(KEY, 0, 0), id);
	ASSERT_STREQ(describe_mapping(data), mapping);
	ASSERT_ERRNO(mprotect(view, PAGE, RW), EACCES);
	ksu_post("updated");
	ksu_join(child);
	ksu_verify(view, SIZE, 2);

	ASSERT_OK(shmdt(data));
	ASSERT_EQ(status_of(id).shm_nattch, 1);
	ASSERT_OK(shmctl(id, SHM_UNLOCK, NULL));
	ASSERT_OK(shmctl(id, IPC_RMID, NULL));
}

TEST_CARRY(removed_segment_goes_with_its_last_user)
{
	int id = ASSERT_OK(shmget(KEY + 1, SIZE, IPC_CREAT | IPC_EXCL | 0600));
	char *data = ASSERT_OK(shmat(id, NULL, 0));

	ksu_fill(data, SIZE, 1);
	ASSERT_OK(shmctl(id, IPC_RMID, NULL));
	ksu_update();
	ksu_verify(data, SIZE, 1);
	ASSERT_ERRNO(shmget(KEY + 1, 0, 0), ENOENT);
	ASSERT_TRUE(status_of(id).shm_perm.mode & SHM_DEST);
	ASSERT_OK(shmdt(data));
	ASSERT_ERRNO(shmat(id, NULL, 0), EINVAL);
}

static void make_and_leave(key_t key)
{
	int id = ASSERT_OK(shmget(key, SIZE, IPC_CREAT | IPC_EXCL | 0600));
	char *data = ASSERT_OK(shmat(id, NULL, 0));

	ksu_fill(data, SIZE, key);
	ASSERT_OK(shmdt(data));
}

TEST_CARRY(segments_that_nobody_has_attached)
{
	make_and_leave(KEY + 2);
	ksu_join(CHILD(make_and_leave(KEY + 3)));
	ksu_update();
	for (key_t key = KEY + 2; key <= KEY + 3; key++) {
		int id = ASSERT_OK(shmget(key, 0, 0));

		ksu_verify(ASSERT_OK(shmat(id, NULL, 0)), SIZE, key);
		ASSERT_OK(shmctl(id, IPC_RMID, NULL));
	}
}

TEST_CARRY(segment_beyond_the_limits_of_the_next_boot)
{
	const size_t size = 2UL << 30;
	int id = ASSERT_OK(shmget(IPC_PRIVATE, size, SHM_NORESERVE | 0600));
	char *memory = ASSERT_OK(shmat(id, NULL, 0));
	struct shm_info info;

	ASSERT_OK(shmctl(id, IPC_RMID, NULL));
	memory[size - 1] = 'x';
	ksu_at_boot("w /proc/sys/kernel/shmmax - - - - %zu", size / 2);
	ksu_update();

	ASSERT_EQ(atol(ksu_read_file("/proc/sys/kernel/shmmax")), size / 2);
	ASSERT_EQ(memory[size - 1], 'x');
	ASSERT_EQ(status_of(id).shm_segsz, size);
	ASSERT_OK(shmctl(0, SHM_INFO, (void *)&info));
	ASSERT_GE(info.shm_tot, size / PAGE);
}
