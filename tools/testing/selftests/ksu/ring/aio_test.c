// SPDX-License-Identifier: GPL-2.0
/* Native AIO. */
#include <linux/aio_abi.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "ring.h"

static aio_context_t context;
static int data, counter;
static char *out, *in;

static void set_up(void)
{
	data = direct_file();
	counter = ASSERT_OK(eventfd(0, EFD_NONBLOCK));
	out = blocks(DEPTH);
	in = blocks(DEPTH);
	ASSERT_OK(syscall(SYS_io_setup, 200, &context));
}

static long submit(struct iocb iocb)
{
	return syscall(SYS_io_submit, context, 1, &(struct iocb *){ &iocb });
}

static long submit_poll(int fd, int events, uint64_t tag)
{
	return submit((struct iocb){ .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = fd,
				     .aio_buf = events, .aio_data = tag });
}

/* It completes at once. */
static long submit_tag(uint64_t tag)
{
	return submit_poll(counter, POLLOUT, tag);
}

static struct io_event collect(void)
{
	struct io_event event;

	ASSERT_EQ(syscall(SYS_io_getevents, context, 1, 1, &event, NULL), 1);
	return event;
}

static void assert_empty(void)
{
	struct io_event event;

	ASSERT_EQ(syscall(SYS_io_getevents, context, 0, 1, &event, &(struct timespec){}), 0);
}

/* The ring has wrapped, and takes no more than it has room for. */
TEST_CARRY(events_hold)
{
	uint64_t submitted = 0, collected = 0;

	set_up();
	for (; collected < 500; collected++) {
		ASSERT_EQ(submit_tag(submitted++), 1);
		ASSERT_EQ(collect().data, collected);
	}
	while (submitted < 700)
		ASSERT_EQ(submit_tag(submitted++), 1);
	ksu_update();
	ksu_update();

	while (submit_tag(submitted) == 1)
		submitted++;
	ASSERT_EQ(errno, EAGAIN);
	ASSERT_GT(submitted, 700);
	for (; collected < submitted; collected++)
		ASSERT_EQ(collect().data, collected);
	assert_empty();
	ASSERT_OK(syscall(SYS_io_destroy, context));
	ASSERT_ERRNO(msync((void *)context, BLOCK, MS_ASYNC), ENOMEM);
}

TEST_CARRY(contexts_keep_their_ids)
{
	aio_context_t contexts[6] = {};

	set_up();
	for (size_t i = 0; i < ARRAY_SIZE(contexts); i++) {
		ASSERT_OK(syscall(SYS_io_setup, 1, &contexts[i]));
		context = contexts[i];
		ASSERT_EQ(submit_tag(i), 1);
	}
	ASSERT_OK(syscall(SYS_io_destroy, contexts[0]));
	ksu_update();

	for (size_t i = 1; i < ARRAY_SIZE(contexts); i++) {
		context = contexts[i];
		ASSERT_EQ(collect().data, i);
		assert_empty();
	}
}

static void *wait_for_two(void *unused)
{
	struct io_event events[2];

	ASSERT_EQ(syscall(SYS_io_getevents, context, 2, 2, events, NULL), 2);
	ASSERT_EQ(events[0].data, 1);
	ASSERT_EQ(events[1].data, 2);
	return NULL;
}

TEST_CARRY(waiter_gets_events_from_both_kernels)
{
	pthread_t waiter;
	pid_t tid;

	set_up();
	ASSERT_EQ(submit_tag(1), 1);
	waiter = ksu_thread(wait_for_two, NULL, &tid);
	ksu_wait_blocked(tid, SYS_io_getevents);
	ksu_update();

	ASSERT_EQ(submit_tag(2), 1);
	ksu_thread_join(waiter);
}

static void transfer(int opcode, char *buffer, uint64_t first)
{
	uint64_t seen = 0;
	eventfd_t count;

	for (int i = 0; i < DEPTH; i++) {
		ASSERT_EQ(submit((struct iocb){
			.aio_lio_opcode = opcode,
			.aio_fildes = data,
			.aio_buf = (uintptr_t)buffer + i * BLOCK,
			.aio_nbytes = BLOCK,
			.aio_offset = i * BLOCK,
			.aio_data = first + i,
			.aio_flags = IOCB_FLAG_RESFD,
			.aio_resfd = counter,
		}), 1);
	}
	load_submitted();
	for (int left = DEPTH; left; left -= count) {
		ASSERT_EQ(poll(&(struct pollfd){ counter, POLLIN }, 1, -1), 1);
		ASSERT_OK(eventfd_read(counter, &count));
		ASSERT_LE(count, left);
	}
	for (int i = 0; i < DEPTH; i++) {
		struct io_event event = collect();

		ASSERT_EQ(event.res, BLOCK);
		ASSERT_TRUE(event.data - first < DEPTH);
		seen |= 1 << (event.data - first);
	}
	load_collected();
	ASSERT_EQ(seen, (1 << DEPTH) - 1);
	assert_empty();
}

static void write_and_read(uint64_t round)
{
	ksu_fill(out, DEPTH * BLOCK, round);
	transfer(IOCB_CMD_PWRITE, out, round * 2 * DEPTH);
	transfer(IOCB_CMD_PREAD, in, round * 2 * DEPTH + DEPTH);
	ksu_verify(in, DEPTH * BLOCK, round);
}

TEST(each_request_completes_once_through_pauses)
{
	load_through_pauses(set_up, write_and_read);
}

TEST_CARRY_BUSY(each_request_completes_once)
{
	load_through_updates(set_up, write_and_read);
}

static void poll_once(void)
{
	set_up();
	ASSERT_EQ(submit_poll(counter, POLLIN, 9), 1);
	ksu_post("ready");
	ksu_await("refused");

	assert_empty();
	ASSERT_OK(eventfd_write(counter, 1));
	ASSERT_EQ(collect().data, 9);
	assert_empty();
}

TEST(pending_poll_is_refused_and_completes)
{
	pid_t child = CHILD(poll_once());

	ksu_await("ready");
	ksu_assert_refused(child, KSU_BLOCKER_TASK, 0, "AIO request (POLL)");
	ksu_post("refused");
	ksu_join(child);
}

TEST(inherited_ring_is_refused)
{
	set_up();
	ksu_assert_refused(CHILD(ksu_idle()), KSU_BLOCKER_MAPPING, context, "another process's AIO");
}
