// SPDX-License-Identifier: GPL-2.0
/* Holds memory of every kind, and checks it after each update. */

#include <sys/mman.h>
#include <sys/shm.h>

#include "harness.h"

#define SIZE	(16UL << 20)
#define HUGE	(2UL << 20)
#define PAGE	4096UL

static char *map(size_t size, int flags, int fd)
{
	return ASSERT_OK(mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0));
}

static char *map_huge(void)
{
	char *area = map(SIZE + HUGE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	area += -(uintptr_t)area % HUGE;
	ASSERT_OK(madvise(area, SIZE, MADV_HUGEPAGE));
	return area;
}

static char *map_path(const char *path, size_t size)
{
	int fd = ASSERT_OK(open(path, O_RDWR | O_CREAT, 0600));
	char *data;

	ASSERT_OK(ftruncate(fd, size));
	data = map(size, MAP_SHARED, fd);
	close(fd);
	return data;
}

/* All but one page of each huge page is kept through the first update, and then belongs to none. */
static void leave_fragments(void)
{
	char *area = map_huge();

	for (size_t at = 0; at < SIZE; at += HUGE) {
		area[at] = 1;
		ASSERT_OK(munmap(area + at + PAGE, HUGE - PAGE));
	}
}

int main(void)
{
	void *areas[] = {
		map(SIZE, MAP_PRIVATE | MAP_ANONYMOUS, -1),
		map_huge(),
		map(SIZE, MAP_SHARED | MAP_ANONYMOUS, -1),
		map_path("/dev/shm/keeper", SIZE),
		ASSERT_OK(shmat(ASSERT_OK(shmget(IPC_PRIVATE, SIZE, 0600)), NULL, 0)),
	};

	for (size_t i = 0; i < ARRAY_SIZE(areas); i++) {
		for (size_t at = 0; at < SIZE; at += PAGE)
			*(size_t *)(areas[i] + at) = at + i;
	}
	leave_fragments();
	/* The child is restored last, so all else has been by the time its file is missed. */
	CHILD(map_path("doomed", PAGE); ksu_post("mapped"); ksu_idle());
	ksu_await("mapped");

	for (long updates = 0;; updates++) {
		while (was_state_restored(0) != updates)
			ksu_sleep_ms(100);
		for (size_t i = 0; i < ARRAY_SIZE(areas); i++) {
			for (size_t at = 0; at < SIZE; at += PAGE)
				ASSERT_EQ(*(size_t *)(areas[i] + at), at + i);
		}
		dprintf(STDOUT_FILENO, "boot %ld is right\n", updates + 1);
	}
}
