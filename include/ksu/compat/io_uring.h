/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how an io_uring differs between kernels and configurations. */
#ifndef _KSU_COMPAT_IO_URING_H
#define _KSU_COMPAT_IO_URING_H

#include <linux/io_uring_types.h>
#include <uapi/linux/io_uring.h>
#include <ksu/compat/core.h>

/* In older kernels no ring has this flag, but an image from a newer kernel may. */
#ifndef CONFIG_KSU_HAS_IORING_NO_SQARRAY
#define IORING_SETUP_NO_SQARRAY	(1U << 16)
#endif

/* Returns false if the setup @flags from an image have one that this kernel lacks. */
static inline bool ksu_ring_flags_known(u64 flags)
{
	return IS_ENABLED(CONFIG_KSU_HAS_IORING_NO_SQARRAY) || !(flags & IORING_SETUP_NO_SQARRAY);
}

/*
 * Checks the state of a ring that only some kernels have. Returns the name of
 * something that @ctx uses and that cannot be carried, or NULL.
 */
static inline const char *ksu_ring_series_feature(struct io_ring_ctx *ctx)
{
#ifdef IORING_SETUP_NO_MMAP
	if (ctx->flags & IORING_SETUP_NO_MMAP)
		return "memory of the program's own (IORING_SETUP_NO_MMAP)";
#endif
#ifdef CONFIG_KSU_HAS_IORING_REGISTER_CLOCK
	if (ctx->clockid != CLOCK_MONOTONIC)
		return "a registered clock";
#endif
#if defined(CONFIG_KSU_HAS_IORING_REGISTER_NAPI) && defined(CONFIG_NET_RX_BUSY_POLL)
	if (ctx->napi_enabled)
		return "busy polling";
#endif
#ifndef CONFIG_KSU_HAS_IORING_BUFFERS_IN_XARRAY
	/* Older kernels keep the first groups of buffers in an array, apart from io_bl_xa. */
	if (ctx->io_bl)
		return "provided buffers";
#endif
	return NULL;
}

#endif /* _KSU_COMPAT_IO_URING_H */
