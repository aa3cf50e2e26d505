/* SPDX-License-Identifier: GPL-2.0 */
/* What a fallback drops from an image in order to restore the rest. */
#ifndef _KSU_ENGINE_LOSS_H
#define _KSU_ENGINE_LOSS_H

#include <ksu/engine/restore.h>

/* Only between these two calls can a restore go on without an object. */
void ksu_loss_begin(struct ksu_restore *r);
void ksu_loss_end(struct ksu_restore *r);

#endif /* _KSU_ENGINE_LOSS_H */
