/* SPDX-License-Identifier: GPL-2.0 */
/* Access to the private parts of io_uring/io_uring.c. */
#ifndef _KSU_KINDS_IO_URING_H
#define _KSU_KINDS_IO_URING_H

#include <linux/types.h>

struct io_ring_ctx;
struct io_uring_params;

/* Creates a ring from @params in kernel memory. Returns its descriptor, or an errno. */
int ksu_io_uring_create(unsigned int entries, struct io_uring_params *params);

/*
 * Appends a completion to the overflow list of @ctx, and returns false if there is
 * no memory for that. The caller must hold the completion lock.
 */
bool ksu_io_cqring_event_overflow(struct io_ring_ctx *ctx, u64 user_data, s32 res, u32 cflags,
				  u64 extra1, u64 extra2);

/* Returns whether @ctx has dropped a completion, and has yet to report that. */
bool ksu_io_cqring_has_dropped(struct io_ring_ctx *ctx);

#endif /* _KSU_KINDS_IO_URING_H */
