// SPDX-License-Identifier: GPL-2.0
/* Starts the parts of the load, and has them take turns with whoever checks them. */
#include <limits.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "internal.h"
#include "load.h"

#define BOARD		"/dev/shm/load-board"
#define MAX_PARTS	32
#define BUSY_REST_MS	200

/* Checks are numbered. Each part tells the last that it has passed. */
static struct board {
	_Atomic uint32_t asked;
	_Atomic uint32_t passed[MAX_PARTS];
	_Atomic bool failed;
} *board;

static struct part {
	const char *name;
	void (*run)(void);
	pid_t pid;
} parts[MAX_PARTS];

static size_t nr_parts, this_part;
struct load_options load_options;

void load_add_part(const char *name, void (*run)(void))
{
	ASSERT_LT(nr_parts, MAX_PARTS);
	parts[nr_parts++] = (struct part){ name, run };
}

static void map_board(int flags)
{
	int fd = ASSERT_OK(open(BOARD, O_RDWR | flags, 0600));

	ASSERT_OK(ftruncate(fd, sizeof(*board)));
	board = ASSERT_OK(mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
	close(fd);
}

static void await_change(_Atomic uint32_t *word, uint32_t value, long ms)
{
	struct timespec limit = { .tv_nsec = ms * NSEC_PER_MSEC };

	if (syscall(SYS_futex, word, FUTEX_WAIT, value, ms ? &limit : NULL))
		ASSERT_TRUE(errno == EAGAIN || errno == ETIMEDOUT);
}

static void announce(_Atomic uint32_t *word, uint32_t value)
{
	*word = value;
	ASSERT_OK(syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX));
}

bool load_rest(void)
{
	static uint32_t serving;
	uint32_t served = serving;

	announce(&board->passed[this_part], served);
	await_change(&board->asked, served, load_options.busy ? BUSY_REST_MS : 0);
	serving = board->asked;
	return serving != served;
}

static void run_part(void)
{
	ASSERT_OK(prctl(PR_SET_NAME, parts[this_part].name));
	parts[this_part].run();
}

/* No part ever ends. */
static void supervise(void)
{
	int status;
	pid_t pid;

	ASSERT_OK(setsid());
	load_parts_begin();
	for (this_part = 0; this_part < nr_parts; this_part++)
		parts[this_part].pid = CHILD(run_part());

	pid = ASSERT_OK(wait(&status));
	for (size_t i = 0; i < nr_parts; i++)
		if (parts[i].pid == pid)
			ksu_log("the load's part %s %s", parts[i].name, ksu_describe_status(status));
	board->failed = true;
}

pid_t load_start(struct load_options options)
{
	load_options = options;
	map_board(O_CREAT | O_EXCL);
	return CHILD(supervise());
}

static void await_part(size_t i, uint32_t check)
{
	int64_t deadline = ksu_now(CLOCK_MONOTONIC) + KSU_WAIT_SECONDS * NSEC_PER_SEC;
	uint32_t passed;

	while ((passed = board->passed[i]) != check) {
		ASSERT_FALSE(board->failed);
		if (ksu_now(CLOCK_MONOTONIC) > deadline)
			FAIL("the load's part %s hangs", parts[i].name);
		await_change(&board->passed[i], passed, BUSY_REST_MS);
	}
}

void load_check(void)
{
	if (!board)
		map_board(0);
	announce(&board->asked, board->asked + 1);
	for (size_t i = 0; i < nr_parts; i++)
		await_part(i, board->asked);
	ASSERT_FALSE(board->failed);
}
