/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Page frames that stay in place through the jump.
 *
 * In the new kernel each is an order-0 page that looks freshly allocated, with
 * one reference: the boot reference. That is dropped after every
 * &ksu_kind.cleanup, once for each folio that the frames have become by then.
 */
#ifndef _KSU_FRAMES_H
#define _KSU_FRAMES_H

#include <linux/types.h>

struct folio;

/* Whether the old kernel kept all of these frames. They may be anything. */
bool ksu_frames_kept(u64 pfn, u64 nr);

/* The rest is for the core. */
int ksu_frames_begin(void);
int ksu_frames_keep(struct folio *folio);
unsigned long ksu_frames_count(void);
void ksu_frames_take(unsigned long pfn);
void ksu_frames_release(void);

#endif /* _KSU_FRAMES_H */
