// SPDX-License-Identifier: GPL-2.0
/*
 * Lets kernel/ksu/kinds/ring/io_uring.c reach three private parts of io_uring.c:
 * io_uring_create(), io_cqring_event_overflow() and, in 6.1, IO_CHECK_CQ_DROPPED_BIT.
 */

#include <ksu/kinds/io_uring.h>

int ksu_io_uring_create(unsigned int entries, struct io_uring_params *params)
{
	return io_uring_create(entries, params, NULL);
}

bool ksu_io_cqring_event_overflow(struct io_ring_ctx *ctx, u64 user_data, s32 res, u32 cflags,
				  u64 extra1, u64 extra2)
{
	lockdep_assert_held(&ctx->completion_lock);

	return io_cqring_event_overflow(ctx, user_data, res, cflags, extra1, extra2);
}

bool ksu_io_cqring_has_dropped(struct io_ring_ctx *ctx)
{
	return test_bit(IO_CHECK_CQ_DROPPED_BIT, &ctx->check_cq);
}
