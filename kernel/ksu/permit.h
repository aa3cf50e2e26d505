/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_PERMIT_H
#define _KSU_PERMIT_H

#include <ksu/save.h>

struct ksu_tree;

int ksu_permits_propose(const struct ksu_save_attr *attr);
void ksu_permits_settle(bool accept);
void ksu_permits_apply(struct ksu_save *s, const struct ksu_tree *tree);

#endif /* _KSU_PERMIT_H */
