/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_TARGET_H
#define _KSU_TARGET_H

#include <linux/types.h>

struct kimage;
struct ksu_manifest;
struct ksu_save;
struct ksu_save_attr;

u64 ksu_target_nonce(void);
void ksu_target_check(struct ksu_save *s, struct kimage *image);
int ksu_target_try(struct ksu_save *s, const struct ksu_save_attr *attr,
		   struct ksu_manifest **manifest);

#endif /* _KSU_TARGET_H */
