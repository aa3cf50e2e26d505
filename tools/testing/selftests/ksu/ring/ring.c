// SPDX-License-Identifier: GPL-2.0
/* What the ring tests share. */
#include <stdatomic.h>
#include <sys/mman.h>

#include "ring.h"

#define NR_PAUSES 10

static atomic_ullong rounds;
static atomic_bool stop;

int direct_file(void)
{
	int fd = ASSERT_OK(open("data", O_RDWR | O_CREAT | O_DIRECT, 0600));

	ASSERT_OK(ftruncate(fd, DEPTH * BLOCK));
	return fd;
}

char *blocks(size_t nr)
{
	return ASSERT_OK(mmap(NULL, nr * BLOCK, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void *work(void *round)
{
	for (; !stop; rounds++)
		((void (*)(uint64_t))round)(rounds);
	return NULL;
}

static void wait_for_progress(void)
{
	uint64_t start = rounds;

	WAIT_FOR(rounds > start + 1);
}

static pthread_t start_load(void (*set_up)(void), void (*round)(uint64_t nr))
{
	set_up();
	return ksu_thread(work, round, NULL);
}

static void end_load(pthread_t thread)
{
	wait_for_progress();
	stop = true;
	ksu_thread_join(thread);
}

void load_through_pauses(void (*set_up)(void), void (*round)(uint64_t nr))
{
	pthread_t thread = start_load(set_up, round);

	for (int i = 0; i < NR_PAUSES; i++) {
		wait_for_progress();
		ksu_pause(getpid());
	}
	end_load(thread);
}

void load_through_updates(void (*set_up)(void), void (*round)(uint64_t nr))
{
	pthread_t thread = start_load(set_up, round);

	for (int i = 0; i < 2; i++) {
		wait_for_progress();
		ksu_update();
	}
	end_load(thread);
}
