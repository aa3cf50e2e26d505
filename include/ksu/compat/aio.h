/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how an AIO context differs between kernels. */
#ifndef _KSU_COMPAT_AIO_H
#define _KSU_COMPAT_AIO_H

#include <ksu/compat/core.h>

/* Returns the address of one page of the ring. Older kernels list pages, not folios. */
#ifdef CONFIG_KSU_HAS_AIO_RING_FOLIOS
#define ksu_aio_ring_page(ctx, index)	folio_address((ctx)->ring_folios[index])
#else
#define ksu_aio_ring_page(ctx, index)	page_address((ctx)->ring_pages[index])
#endif

#endif /* _KSU_COMPAT_AIO_H */
