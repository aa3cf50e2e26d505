// SPDX-License-Identifier: GPL-2.0
/* What the ring tests share. */
#include <stdatomic.h>
#include <sys/mman.h>

#include "ring.h"

#define NR_PAUSES 10

static atomic_ullong rounds;
static atomic_bool stop, hold, holding, updated_inside;
static long updates_at_submission;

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

void load_submitted(void)
{
	updates_at_submission = was_state_restored(0);
	while (hold) {
		holding = true;
		ksu_sleep_ms(100);
	}
}

void load_collected(void)
{
	if (was_state_restored(0) != updates_at_submission)
		updated_inside = true;
}

static void *work(void *round)
{
	sigset_t all;

	/* While the other thread is in system(), its SIGCHLD would interrupt this one. */
	sigfillset(&all);
	ASSERT_EQ(pthread_sigmask(SIG_BLOCK, &all, NULL), 0);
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

/* The only calls of the load that a pause can cut short are its waits for completions. */
static bool pause_finds_requests(void)
{
	wait_for_progress();
	return ksu_control || ksu_count_records(ksu_pause_and_show(getpid()), "call");
}

void load_through_pauses(void (*set_up)(void), void (*round)(uint64_t nr))
{
	pthread_t thread = start_load(set_up, round);

	for (int i = 0; i < NR_PAUSES; i++) {
		wait_for_progress();
		ksu_pause(getpid());
	}
	WAIT_FOR(pause_finds_requests());
	end_load(thread);
}

void load_through_updates(void (*set_up)(void), void (*round)(uint64_t nr))
{
	pthread_t thread = start_load(set_up, round);

	for (int i = 0; i < 2; i++) {
		wait_for_progress();
		ksu_update();
	}
	wait_for_progress();
	if (!updated_inside) {
		hold = true;
		WAIT_FOR(holding);
		ksu_update();
		hold = false;
	}
	end_load(thread);
	ASSERT_TRUE(updated_inside || ksu_control);
}
