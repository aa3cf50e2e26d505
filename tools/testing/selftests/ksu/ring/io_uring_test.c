// SPDX-License-Identifier: GPL-2.0
/* io_uring, through pointers that are worked out once, as a program does. */
#include <linux/io_uring.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include "ring.h"

#ifndef IORING_SETUP_NO_SQARRAY
#define IORING_SETUP_NO_SQARRAY (1U << 16)
#endif

#define NOBODY 65534

static struct {
	int fd;
	struct io_uring_params params;
	char *memory, *sqes;
	size_t sqe_size, cqe_size;
} ring;

#define FIELD(offset) (*(_Atomic unsigned int *)(ring.memory + ring.params.offset))

static char *map(size_t size, off_t offset)
{
	return ASSERT_OK(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
			      ring.fd, offset));
}

static void open_ring(unsigned int entries, unsigned int flags)
{
	struct io_uring_params *p = &ring.params;

	p->flags = flags;
	ring.fd = ASSERT_OK(syscall(SYS_io_uring_setup, entries, p));
	ring.sqe_size = sizeof(struct io_uring_sqe) << !!(flags & IORING_SETUP_SQE128);
	ring.cqe_size = sizeof(struct io_uring_cqe) << !!(flags & IORING_SETUP_CQE32);
	ring.memory = map((p->sq_off.array ?: p->cq_off.cqes + p->cq_entries * ring.cqe_size) +
			  p->sq_entries * sizeof(int), IORING_OFF_SQ_RING);
	ring.sqes = map(p->sq_entries * ring.sqe_size, IORING_OFF_SQES);
}

static long enter(unsigned int to_submit, unsigned int to_wait_for)
{
	return syscall(SYS_io_uring_enter, ring.fd, to_submit, to_wait_for,
		       to_wait_for ? IORING_ENTER_GETEVENTS : 0, NULL, 0);
}

static long enrol(unsigned int opcode, const void *arg, unsigned int nr)
{
	return syscall(SYS_io_uring_register, ring.fd, opcode, arg, nr);
}

static void queue(struct io_uring_sqe sqe)
{
	unsigned int index = FIELD(sq_off.tail) & FIELD(sq_off.ring_mask);

	memcpy(ring.sqes + index * ring.sqe_size, &sqe, sizeof(sqe));
	if (ring.params.sq_off.array)
		(&FIELD(sq_off.array))[index] = index;
	FIELD(sq_off.tail)++;
}

static void queue_nop(uint64_t tag)
{
	queue((struct io_uring_sqe){ .opcode = IORING_OP_NOP, .user_data = tag });
}

static void submit_nop(uint64_t tag)
{
	queue_nop(tag);
	ASSERT_EQ(enter(1, 0), 1);
}

static unsigned int ready(void)
{
	return FIELD(cq_off.tail) - FIELD(cq_off.head);
}

/* The start of a struct io_uring_cqe. */
struct completion {
	uint64_t user_data;
	int32_t res;
};

static struct completion collect(void)
{
	unsigned int index = FIELD(cq_off.head) & FIELD(cq_off.ring_mask);
	struct completion cqe;

	if (!ready())
		ASSERT_OK(enter(0, 1));
	ASSERT_GT(ready(), 0);
	memcpy(&cqe, ring.memory + ring.params.cq_off.cqes + index * ring.cqe_size, sizeof(cqe));
	FIELD(cq_off.head)++;
	return cqe;
}

static void assert_empty(void)
{
	ASSERT_OK(syscall(SYS_io_uring_enter, ring.fd, 0, 0, IORING_ENTER_GETEVENTS, NULL, 0));
	ASSERT_EQ(ready(), 0);
}

static const struct variant {
	const char *name, *feature;
	unsigned int entries, flags;
} variants[] = {
	{ "plain", NULL, 4 },
	{ "large", NULL, 2048 },
	{ "big_entries", NULL, 4, IORING_SETUP_SQE128 | IORING_SETUP_CQE32 },
	{ "cooperative", NULL, 4, IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG },
	{ "deferred", NULL, 4, IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN },
	{ "no_sq_array", "io_uring_no_sqarray", 4, IORING_SETUP_NO_SQARRAY },
};

/* Completions 0 to 10 are collected, 11 and 12 are not, and 13 and 14 are not submitted. */
static void queues_hold(void)
{
	const struct variant *row = ksu_row;

	if (row->feature)
		ksu_require(row->feature);
	open_ring(row->entries, row->flags);
	for (int i = 0; i < 13; i++) {
		submit_nop(i);
		if (i < 11)
			ASSERT_EQ(collect().user_data, i);
	}
	queue_nop(13);
	queue_nop(14);
	ksu_update();
	ksu_update();

	ASSERT_EQ(FIELD(sq_off.head), 13);
	ASSERT_EQ(FIELD(sq_off.tail), 15);
	ASSERT_EQ(ready(), 2);
	ASSERT_EQ(enter(4, 0), 2);
	ASSERT_EQ(FIELD(sq_off.head), 15);
	for (int i = 11; i < 15; i++)
		ASSERT_EQ(collect().user_data, i);
	assert_empty();
}

static void __attribute__((constructor)) add_variants(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(variants); i++)
		ksu_add_case(ksu_format("queues_hold_%s", variants[i].name), KSU_CASE_CARRY,
			     queues_hold, &variants[i]);
}

TEST_CARRY(overflow_holds)
{
	open_ring(2, 0);
	for (int i = 0; i < 9; i++)
		submit_nop(i);
	ksu_update();

	ASSERT_TRUE(FIELD(sq_off.flags) & IORING_SQ_CQ_OVERFLOW);
	for (int i = 0; i < 9; i++)
		ASSERT_EQ(collect().user_data, i);
	assert_empty();
	ASSERT_EQ(FIELD(cq_off.overflow), 0);
}

/* IOSQE_IO_DRAIN waits until as many have completed as were submitted. */
TEST_CARRY(barrier_passes)
{
	open_ring(4, 0);
	queue((struct io_uring_sqe){ .opcode = IORING_OP_MSG_RING, .fd = ring.fd });
	ASSERT_EQ(enter(1, 2), 1);
	FIELD(cq_off.head) += 2;
	ksu_update();

	queue((struct io_uring_sqe){ .flags = IOSQE_IO_DRAIN, .user_data = 7 });
	ASSERT_EQ(enter(1, 0), 1);
	ASSERT_EQ(collect().user_data, 7);
}

static void *wait_for_one(void *unused)
{
	ASSERT_EQ(enter(0, 1), 0);
	ASSERT_EQ(ready(), 1);
	return NULL;
}

TEST_CARRY(waiter_and_epoll_are_woken)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = ASSERT_OK(epoll_create1(0));
	pthread_t waiter;
	pid_t tid;

	open_ring(4, 0);
	ASSERT_OK(madvise(ring.memory, BLOCK, MADV_DONTFORK));
	ASSERT_OK(epoll_ctl(epoll, EPOLL_CTL_ADD, ring.fd, &event));
	waiter = ksu_thread(wait_for_one, NULL, &tid);
	ksu_wait_blocked(tid, SYS_io_uring_enter);
	ksu_update();

	ASSERT_EQ(epoll_wait(epoll, &event, 1, 0), 0);
	submit_nop(1);
	ksu_thread_join(waiter);
	ASSERT_EQ(epoll_wait(epoll, &event, 1, -1), 1);
	ksu_join(CHILD(ASSERT_ERRNO(msync(ring.memory, BLOCK, MS_ASYNC), ENOMEM)));
}

TEST_CARRY(ring_stays_shared_and_has_one_issuer)
{
	pid_t child;

	open_ring(4, IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_R_DISABLED);
	child = CHILD(ASSERT_OK(enrol(IORING_REGISTER_ENABLE_RINGS, NULL, 0));
		      ksu_post("enabled");
		      ksu_await("updated");
		      ASSERT_EQ(enter(1, 0), 1));
	ksu_await("enabled");
	ksu_update();

	queue_nop(5);
	ASSERT_ERRNO(enter(1, 0), EEXIST);
	ksu_post("updated");
	ksu_join(child);
	ASSERT_EQ(collect().user_data, 5);
}

TEST_CARRY(ring_that_is_only_mapped)
{
	open_ring(4, 0);
	submit_nop(5);
	ASSERT_OK(close(ring.fd));
	ksu_update();
	ASSERT_EQ(collect().user_data, 5);
}

TEST_CARRY(locked_memory_stays_limited)
{
	struct iovec buffer = { blocks(64), 64 * BLOCK };

	ASSERT_OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 8 * BLOCK, 8 * BLOCK }));
	ASSERT_OK(setresuid(-1, NOBODY, -1));
	open_ring(4, 0);
	ASSERT_OK(setresuid(-1, 0, -1));
	ksu_update();
	ASSERT_ERRNO(enrol(IORING_REGISTER_BUFFERS, &buffer, 1), ENOMEM);
}

static int data;
static char *out, *in;

static void queue_io(int opcode, int flags, char *buffer, int block, uint64_t tag)
{
	queue((struct io_uring_sqe){
		.opcode = opcode,
		.flags = flags,
		.fd = data,
		.off = block * BLOCK,
		.addr = (uintptr_t)buffer + block * BLOCK,
		.len = BLOCK,
		.user_data = tag,
	});
}

/* Each block is written and then read back; every other one by a worker. */
static void write_and_read(uint64_t round)
{
	uint64_t first = round * 2 * DEPTH, seen = 0;

	ksu_fill(out, DEPTH * BLOCK, round);
	for (int i = 0; i < DEPTH; i++) {
		queue_io(IORING_OP_WRITE, IOSQE_IO_LINK | (i % 2 ? IOSQE_ASYNC : 0), out, i,
			 first + i);
		queue_io(IORING_OP_READ, 0, in, i, first + DEPTH + i);
	}
	ASSERT_EQ(enter(2 * DEPTH, 0), 2 * DEPTH);
	load_submitted();
	for (int i = 0; i < 2 * DEPTH; i++) {
		struct completion cqe = collect();

		ASSERT_EQ(cqe.res, BLOCK);
		ASSERT_TRUE(cqe.user_data - first < 2 * DEPTH);
		seen |= 1 << (cqe.user_data - first);
	}
	load_collected();
	ASSERT_EQ(seen, (1 << 2 * DEPTH) - 1);
	assert_empty();
	ksu_verify(in, DEPTH * BLOCK, round);
}

static void set_up_load(void)
{
	data = direct_file();
	out = blocks(DEPTH);
	in = blocks(DEPTH);
	open_ring(2 * DEPTH, 0);
}

TEST(each_request_completes_once_through_pauses)
{
	load_through_pauses(set_up_load, write_and_read);
}

TEST_CARRY_BUSY(each_request_completes_once)
{
	load_through_updates(set_up_load, write_and_read);
}

static void submit_to_worker(void)
{
	queue((struct io_uring_sqe){ .opcode = IORING_OP_FSYNC, .fd = data, .user_data = 3 });
	ASSERT_EQ(enter(1, 0), 1);
	ASSERT_EQ(collect().res, 0);
}

static int nr_threads(void)
{
	return atoi(ksu_field(ksu_read_file("/proc/self/status"), "Threads"));
}

TEST_CARRY(idle_worker_is_left_behind)
{
	set_up_load();
	submit_to_worker();
	ASSERT_GT(nr_threads(), 1);
	ksu_update();

	ASSERT_EQ(nr_threads(), 1);
	submit_to_worker();
}

static void read_pipe_once(void)
{
	struct completion cqe;
	int fds[2];

	ASSERT_OK(pipe(fds));
	data = fds[0];
	in = blocks(1);
	open_ring(4, 0);
	queue_io(IORING_OP_READ, 0, in, 0, 9);
	ASSERT_EQ(enter(1, 0), 1);
	ksu_post("ready");
	ksu_await("refused");

	assert_empty();
	ASSERT_EQ(write(fds[1], "abc", 3), 3);
	cqe = collect();
	ASSERT_EQ(cqe.user_data, 9);
	ASSERT_EQ(cqe.res, 3);
	ASSERT_STREQ(in, "abc");
	assert_empty();
}

static void refuse_and_join(pid_t child, const char *text)
{
	ksu_await("ready");
	ksu_assert_refused(child, KSU_BLOCKER_TASK, 0, text);
	ksu_post("refused");
	ksu_join(child);
}

TEST(pending_read_is_refused_and_completes)
{
	refuse_and_join(CHILD(read_pipe_once()), "io_uring request (READ)");
}

/* A splice has no other way to wait than in a worker. */
static void block_worker(void)
{
	int from[2], to[2];

	ASSERT_OK(pipe(from));
	ASSERT_OK(pipe(to));
	open_ring(4, 0);
	queue((struct io_uring_sqe){ .opcode = IORING_OP_SPLICE, .splice_fd_in = from[0],
				     .splice_off_in = -1, .fd = to[1], .off = -1, .len = 3 });
	ASSERT_EQ(enter(1, 0), 1);
	ksu_post("ready");
	ksu_await("refused");

	assert_empty();
	ASSERT_EQ(write(from[1], "abc", 3), 3);
	ASSERT_EQ(collect().res, 3);
}

/* Not by ksu_assert_refused(), whose SIGSTOP would fail the request. */
TEST(blocked_worker_is_refused_and_not_interrupted)
{
	pid_t child = CHILD(block_worker());
	struct ksu_blocker blocker;

	ksu_await("ready");
	ASSERT_EQ(ksu_check(&child, 1, &blocker, 1), 1);
	ASSERT_CONTAINS(blocker.reason, "io_uring request that is still in flight");
	ksu_post("refused");
	ksu_join(child);
}

static void start_timeout(void)
{
	struct __kernel_timespec time = { .tv_sec = 1000000 };

	open_ring(4, 0);
	queue((struct io_uring_sqe){ .opcode = IORING_OP_TIMEOUT, .addr = (uintptr_t)&time,
				     .len = 1 });
	ASSERT_EQ(enter(1, 0), 1);
	ksu_post("ready");
	ksu_await("refused");
	assert_empty();
}

TEST(timeout_is_refused)
{
	refuse_and_join(CHILD(start_timeout()), "io_uring request (TIMEOUT)");
}

static void add_buffer(void)
{
	ASSERT_OK(enrol(IORING_REGISTER_BUFFERS, &(struct iovec){ blocks(1), BLOCK }, 1));
}

static void add_file(void)
{
	ASSERT_OK(enrol(IORING_REGISTER_FILES, &(int){ 0 }, 1));
}

static void add_eventfd(void)
{
	ASSERT_OK(enrol(IORING_REGISTER_EVENTFD, &(int){ eventfd(0, 0) }, 1));
}

static void add_credentials(void)
{
	ASSERT_OK(enrol(IORING_REGISTER_PERSONALITY, NULL, 0));
}

static void add_restriction(void)
{
	ASSERT_OK(enrol(IORING_REGISTER_RESTRICTIONS, &(struct io_uring_restriction){}, 1));
}

static void add_affinity(void)
{
	cpu_set_t cpus;

	ASSERT_OK(sched_getaffinity(0, sizeof(cpus), &cpus));
	ASSERT_OK(enrol(IORING_REGISTER_IOWQ_AFF, &cpus, sizeof(cpus)));
}

static void provide_buffer(void)
{
	queue((struct io_uring_sqe){ .opcode = IORING_OP_PROVIDE_BUFFERS, .fd = 1,
				     .addr = (uintptr_t)blocks(1), .len = BLOCK });
	ASSERT_EQ(enter(1, 0), 1);
	ASSERT_EQ(collect().res, 0);
}

static const struct refusal {
	const char *name, *text;
	unsigned int flags;
	void (*set_up)(void);
} refusals[] = {
	{ "sqpoll", "SQPOLL", IORING_SETUP_SQPOLL },
	{ "iopoll", "IOPOLL", IORING_SETUP_IOPOLL },
	{ "buffer", "registered buffers", 0, add_buffer },
	{ "file", "registered files", 0, add_file },
	{ "eventfd", "registered eventfd", 0, add_eventfd },
	{ "credentials", "registered credentials", 0, add_credentials },
	{ "restriction", "restrictions", IORING_SETUP_R_DISABLED, add_restriction },
	{ "affinity", "affinity", 0, add_affinity },
	{ "provided_buffer", "provided buffers", 0, provide_buffer },
};

#define RING_FD 50

static void hold_unmapped(const struct refusal *row)
{
	open_ring(4, row->flags);
	if (row->set_up)
		row->set_up();
	ASSERT_OK(munmap(ring.memory, BLOCK));
	ASSERT_OK(munmap(ring.sqes, BLOCK));
	ASSERT_OK(dup2(ring.fd, RING_FD));
	ASSERT_OK(close(ring.fd));
	ksu_post("ready");
	ksu_idle();
}

static void is_refused(void)
{
	const struct refusal *row = ksu_row;
	pid_t child = CHILD(hold_unmapped(row));

	ksu_await("ready");
	ksu_assert_refused(child, KSU_BLOCKER_FD, RING_FD, row->text);
}

static void __attribute__((constructor)) add_refusals(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++)
		ksu_add_case(ksu_format("%s_is_refused", refusals[i].name), KSU_CASE_PLAIN,
			     is_refused, &refusals[i]);
}

TEST(part_of_a_ring_is_refused)
{
	pid_t child;

	open_ring(256, 0);
	child = CHILD(ASSERT_OK(munmap(ring.sqes, BLOCK)); ksu_post("ready"); ksu_idle());
	ksu_await("ready");
	ksu_assert_refused(child, KSU_BLOCKER_MAPPING, ring.sqes + BLOCK, "part of a ring");
}
