/* SPDX-License-Identifier: GPL-2.0 */
/* The parts of an AIO context that depend on the kernel's series. */
#ifndef _KSU_COMPAT_AIO_H
#define _KSU_COMPAT_AIO_H

#include <ksu/compat/core.h>

/* The address of one page of a struct kioctx's ring. */
#if KSU_LINUX_6_12
#define ksu_aio_ring_page(ctx, index)	folio_address((ctx)->ring_folios[index])
#else
#define ksu_aio_ring_page(ctx, index)	page_address((ctx)->ring_pages[index])
#endif

#endif /* _KSU_COMPAT_AIO_H */
