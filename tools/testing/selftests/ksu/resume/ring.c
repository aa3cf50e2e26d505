// SPDX-License-Identifier: GPL-2.0
#include <linux/io_uring.h>
#include <poll.h>
#include <sys/mman.h>

#include "calls.h"

static void *map_ring(int fd, off_t offset)
{
	return ASSERT_OK(mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset));
}

struct ring ring_with_poll(int fd, int flags)
{
	struct io_uring_params params = {};
	int ring = ASSERT_OK(syscall(SYS_io_uring_setup, 1, &params));
	struct io_uring_sqe *request = map_ring(ring, IORING_OFF_SQES);
	char *rings = map_ring(ring, IORING_OFF_SQ_RING);

	*request = (struct io_uring_sqe){
		.opcode = IORING_OP_POLL_ADD,
		.flags = flags,
		.fd = fd,
		.poll32_events = POLLIN,
	};
	*(unsigned int *)(rings + params.sq_off.tail) = 1;
	return (struct ring){ ring, (unsigned int *)(rings + params.cq_off.tail) };
}
