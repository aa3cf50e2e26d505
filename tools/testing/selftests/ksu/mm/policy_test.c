// SPDX-License-Identifier: GPL-2.0
/* NUMA policies, in a guest with two nodes. */
#include <linux/mempolicy.h>

#include "memory.h"

#define SIZE (16 * PAGE)

/* Not in the headers of every series. */
#define WEIGHTED_INTERLEAVE 6

/* Masks of nodes. The system calls count one bit more than they use. */
#define NODE(n)		(1UL << (n))
#define BOTH		(NODE(0) | NODE(1))
#define MASK_BITS	65

static void set_policy(int mode, unsigned long nodes)
{
	ASSERT_OK(syscall(SYS_set_mempolicy, mode, &nodes, MASK_BITS));
}

static void bind_range(char *addr, size_t size, int mode, unsigned long nodes)
{
	ASSERT_OK(syscall(SYS_mbind, addr, size, mode, &nodes, MASK_BITS, 0));
}

/* That of @addr, or of the calling thread for NULL. */
static void assert_policy(char *addr, int mode, unsigned long nodes)
{
	unsigned long got_nodes;
	int got_mode;

	ASSERT_OK(syscall(SYS_get_mempolicy, &got_mode, &got_nodes, MASK_BITS, addr,
			  addr ? MPOL_F_ADDR : 0));
	ASSERT_EQ(got_mode, mode);
	ASSERT_EQ(got_nodes, nodes);
}

/* Writes to the page, and so allocates it if need be. */
static int node_of(char *addr)
{
	int node;

	__atomic_fetch_add(addr, 0, __ATOMIC_SEQ_CST);
	ASSERT_OK(syscall(SYS_get_mempolicy, &node, NULL, 0, addr, MPOL_F_ADDR | MPOL_F_NODE));
	return node;
}

static void *keep_to_node_0(void *arg)
{
	set_policy(MPOL_BIND | MPOL_F_NUMA_BALANCING, NODE(0));
	ksu_post("bound");
	ksu_await("updated");
	assert_policy(NULL, MPOL_BIND | MPOL_F_NUMA_BALANCING, NODE(0));
	ASSERT_EQ(node_of(map_private(PAGE)), 0);
	return NULL;
}

TEST_CARRY(each_thread_keeps_its_policy)
{
	pthread_t thread;
	pid_t child;

	ksu_require("numa_nodes");
	child = CHILD(ksu_await("updated"); assert_policy(NULL, MPOL_DEFAULT, 0));
	thread = ksu_thread(keep_to_node_0, NULL, NULL);
	ksu_await("bound");
	set_policy(MPOL_BIND | MPOL_F_STATIC_NODES, NODE(1) | NODE(5));
	ksu_update();
	assert_policy(NULL, MPOL_BIND | MPOL_F_STATIC_NODES, NODE(1) | NODE(5));
	ASSERT_EQ(node_of(map_private(PAGE)), 1);
	ksu_post("updated");
	ksu_thread_join(thread);
	ksu_join(child);
}

TEST_CARRY(each_mapping_keeps_its_policy)
{
	static const struct {
		int mode;
		unsigned long nodes;
	} rows[] = {
		{ MPOL_BIND, NODE(1) },
		{ MPOL_PREFERRED, NODE(0) },
		{ MPOL_INTERLEAVE, BOTH },
		{ MPOL_PREFERRED_MANY, BOTH },
		{ MPOL_BIND | MPOL_F_RELATIVE_NODES, NODE(3) },
		{ MPOL_LOCAL, 0 },
		{ MPOL_DEFAULT, 0 },
	};
	char *data = map_private(ARRAY_SIZE(rows) * SIZE);

	ksu_require("numa_nodes");
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		bind_range(data + i * SIZE, SIZE, rows[i].mode, rows[i].nodes);
	ksu_update();
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		assert_policy(data + i * SIZE, rows[i].mode, rows[i].nodes);
	ASSERT_EQ(node_of(data), 1);
	ASSERT_EQ(node_of(data + SIZE), 0);
	ASSERT_NE(node_of(data + 2 * SIZE), node_of(data + 2 * SIZE + PAGE));
	/* The fourth of two nodes is the second. */
	ASSERT_EQ(node_of(data + 4 * SIZE), 1);
}

TEST_CARRY(home_node_holds)
{
	char *data = map_private(2 * SIZE);

	ksu_require("numa_nodes");
	bind_range(data, 2 * SIZE, MPOL_BIND, BOTH);
	for (int node = 0; node < 2; node++)
		ASSERT_OK(syscall(SYS_set_mempolicy_home_node, data + node * SIZE, SIZE, node, 0));
	ksu_update();
	for (int node = 0; node < 2; node++)
		ASSERT_EQ(node_of(data + node * SIZE), node);
}

TEST_CARRY(weighted_interleave_holds)
{
	ksu_require("numa_weighted_interleave");
	set_policy(WEIGHTED_INTERLEAVE, BOTH);
	ksu_update();
	assert_policy(NULL, WEIGHTED_INTERLEAVE, BOTH);
	node_of(map_private(PAGE));
}

/* The policies are the file's, and outlast the mapping that set them. */
TEST_CARRY(shared_memory_keeps_its_policies)
{
	int fd = ASSERT_OK(memfd_create("placed", 0));
	char *data;

	ksu_require("numa_nodes");
	ASSERT_OK(ftruncate(fd, 3 * SIZE));
	data = map_file(fd, 3 * SIZE, RW, MAP_SHARED);
	bind_range(data, SIZE, MPOL_BIND, NODE(0));
	bind_range(data + 2 * SIZE, SIZE, MPOL_BIND, NODE(1));
	ASSERT_OK(munmap(data, 3 * SIZE));
	ksu_update();
	data = map_file(fd, 3 * SIZE, RW, MAP_SHARED);
	assert_policy(data + SIZE - PAGE, MPOL_BIND, NODE(0));
	assert_policy(data + SIZE, MPOL_DEFAULT, 0);
	assert_policy(data + 2 * SIZE, MPOL_BIND, NODE(1));
	ASSERT_EQ(node_of(data), 0);
	ASSERT_EQ(node_of(data + 2 * SIZE), 1);
}

static void fill_on_node(char *addr, size_t size, int node)
{
	bind_range(addr, size, MPOL_BIND, NODE(node));
	ksu_fill(addr, size, node);
	bind_range(addr, size, MPOL_DEFAULT, 0);
}

static bool move_to_node(char *addr, size_t size, int node)
{
	unsigned long nodes = NODE(node);

	ASSERT_OK(syscall(SYS_mbind, addr, size, MPOL_BIND, &nodes, MASK_BITS, MPOL_MF_MOVE));
	return node_of(addr) == node;
}

/* No policy is left at the update, so the pages also cross a kernel without NUMA. */
TEST_CARRY(pages_stay_on_their_nodes_and_can_leave)
{
	char *data = map_private(2 * SIZE);

	if (!ksu_has("numa_nodes"))
		ksu_skip("this kernel has no NUMA");
	for (int node = 0; node < 2; node++)
		fill_on_node(data + node * SIZE, SIZE, node);
	do {
		ksu_update();
	} while (!ksu_has("numa_nodes"));
	for (size_t at = 0; at < 2 * SIZE; at += PAGE)
		ASSERT_EQ(node_of(data + at), at / SIZE);
	WAIT_FOR(move_to_node(data, SIZE, 1));
	for (int node = 0; node < 2; node++)
		ksu_verify(data + node * SIZE, SIZE, node);
}
