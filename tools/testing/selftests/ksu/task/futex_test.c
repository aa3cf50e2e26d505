// SPDX-License-Identifier: GPL-2.0
/* Addresses and wishes that a thread has registered with the kernel. */
#include <linux/membarrier.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/rseq.h>
#include <sys/sysinfo.h>

#include "task.h"

#define RSEQ_AREA_SIZE 32

static pthread_mutex_t mutex;

static void *die_holding_mutex(void *unused)
{
	ASSERT_EQ(pthread_mutex_lock(&mutex), 0);
	member_hold(0);
	ksu_await("looked");
	return NULL;
}

TEST_CARRY(robust_mutex)
{
	pthread_mutexattr_t attr;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
	ASSERT_EQ(pthread_mutex_init(&mutex, &attr), 0);
	ksu_thread(die_holding_mutex, NULL, NULL);
	update_with(1);

	ASSERT_EQ(pthread_mutex_trylock(&mutex), EBUSY);
	ksu_post("looked");
	ASSERT_EQ(pthread_mutex_lock(&mutex), EOWNERDEAD);
}

TEST_CARRY(robust_list_and_tid_address)
{
	void *old_head, *head, *old_tid, *tid;
	size_t size;

	ASSERT_OK(syscall(SYS_get_robust_list, 0, &old_head, &size));
	ASSERT_OK(prctl(PR_GET_TID_ADDRESS, &old_tid));
	ksu_update();

	ASSERT_OK(syscall(SYS_get_robust_list, 0, &head, &size));
	ASSERT_NE(head, NULL);
	ASSERT_EQ(head, old_head);
	ASSERT_OK(prctl(PR_GET_TID_ADDRESS, &tid));
	ASSERT_EQ(tid, old_tid);
}

static void move_to_cpu(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	ASSERT_OK(sched_setaffinity(0, sizeof(set), &set));
}

/* The C library has registered an area for every thread. */
static void *hold_rseq(void *unused)
{
	volatile struct rseq *area = __builtin_thread_pointer() + __rseq_offset;

	ASSERT_NE(__rseq_size, 0);
	member_hold(0);
	/* EBUSY says that the address, the size and the signature all match. */
	ASSERT_ERRNO(syscall(SYS_rseq, area, RSEQ_AREA_SIZE, 0, RSEQ_SIG), EBUSY);
	for (int cpu = 0; cpu < 2; cpu++) {
		move_to_cpu(cpu);
		ASSERT_EQ(area->cpu_id, cpu);
	}
	return NULL;
}

TEST_CARRY(rseq_follows_the_cpu)
{
	pthread_t thread = ksu_thread(hold_rseq, NULL, NULL);

	update_with(1);
	ksu_thread_join(thread);
}

/* With the fields that Linux 6.3 added. */
struct rseq_area {
	uint32_t cpu_id_start, cpu_id;
	uint64_t rseq_cs;
	uint32_t flags, node_id, mm_cid;
};

/* Nothing tells the kernel whether a program relies on them, so every series fills them in. */
TEST_CARRY(rseq_gives_node_and_concurrency_id)
{
	volatile struct rseq_area *area = __builtin_thread_pointer() + __rseq_offset;
	unsigned int node;

	move_to_cpu(1);
	ksu_update();
	for (int cpu = 0; cpu < 2; cpu++) {
		area->node_id = UINT32_MAX;
		area->mm_cid = UINT32_MAX;
		move_to_cpu(cpu);
		ASSERT_OK(syscall(SYS_getcpu, NULL, &node, NULL));
		ASSERT_EQ(area->node_id, node);
		ASSERT_LT(area->mm_cid, get_nprocs_conf());
	}
}

TEST_CARRY(rseq_area_of_another_size)
{
	static char area[2 * RSEQ_AREA_SIZE] __attribute__((aligned(RSEQ_AREA_SIZE)));

	ksu_require("rseq_size");
	ASSERT_OK(syscall(SYS_rseq, __builtin_thread_pointer() + __rseq_offset, RSEQ_AREA_SIZE,
			  RSEQ_FLAG_UNREGISTER, RSEQ_SIG));
	ASSERT_OK(syscall(SYS_rseq, area, sizeof(area), 0, RSEQ_SIG));
	ksu_update();
	ASSERT_ERRNO(syscall(SYS_rseq, area, sizeof(area), 0, RSEQ_SIG), EBUSY);
}

TEST_CARRY(membarrier_registration)
{
	ASSERT_OK(syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0));
	ksu_update();
	ASSERT_OK(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0));
	ASSERT_ERRNO(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0),
		     EPERM);
}
