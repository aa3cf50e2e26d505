/* SPDX-License-Identifier: GPL-2.0 */
/* The one-way form of ksu_loss_join(). */
#ifndef _KSU_ENGINE_LOSS_DEPEND_H
#define _KSU_ENGINE_LOSS_DEPEND_H

#include <ksu/engine/kind.h>

/* For &ksu_kind.add_dependencies: if the object @on is lost, so is @dependent. */
int ksu_loss_depend(struct ksu_restore *r, ksu_id_t dependent, ksu_id_t on);

#endif /* _KSU_ENGINE_LOSS_DEPEND_H */
