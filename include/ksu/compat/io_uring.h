/* SPDX-License-Identifier: GPL-2.0 */
/* The parts of an io_uring that depend on the kernel's series or configuration. */
#ifndef _KSU_COMPAT_IO_URING_H
#define _KSU_COMPAT_IO_URING_H

#include <linux/io_uring_types.h>
#include <ksu/compat/core.h>

#if KSU_LINUX_6_12

/* What @ctx uses that only this series has, and that is not carried; or NULL. */
static inline const char *ksu_ring_series_feature(struct io_ring_ctx *ctx)
{
	if (ctx->flags & IORING_SETUP_NO_MMAP)
		return "memory of the program's own (IORING_SETUP_NO_MMAP)";
	if (ctx->clockid != CLOCK_MONOTONIC)
		return "a registered clock";
#ifdef CONFIG_NET_RX_BUSY_POLL
	if (ctx->napi_enabled)
		return "busy polling";
#endif
	return NULL;
}

#else /* 6.1 */

/* No ring has this flag. */
#define IORING_SETUP_NO_SQARRAY	(1U << 16)

/* The first groups of provided buffers have an array of their own. */
static inline const char *ksu_ring_series_feature(struct io_ring_ctx *ctx)
{
	return ctx->io_bl ? "provided buffers" : NULL;
}

#endif

static inline bool ksu_ring_flags_known(u64 flags)
{
	return KSU_LINUX_6_12 || !(flags & IORING_SETUP_NO_SQARRAY);
}

#endif /* _KSU_COMPAT_IO_URING_H */
