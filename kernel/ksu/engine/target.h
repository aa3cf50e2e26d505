/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_TARGET_H
#define _KSU_TARGET_H

#include <linux/kexec.h>

struct ksu_manifest;
struct ksu_save;
struct ksu_save_attr;

u64 ksu_target_nonce(void);
int ksu_target_load(struct kimage **image, const struct ksu_save_attr *attr);
bool ksu_target_is_usable(const struct kimage *image);
bool ksu_target_is_confined(const struct kimage *image);
struct page *ksu_target_next_page(const kimage_entry_t **entry);
void ksu_target_check(struct ksu_save *s, struct kimage *image);
void ksu_target_skip_hash(struct kimage *image);
struct ksu_target *ksu_target_get(struct kimage *image);
void ksu_target_put(struct ksu_target *target);
int ksu_target_try(struct ksu_save *s, const struct ksu_save_attr *attr,
		   struct ksu_manifest **manifest);

#endif /* _KSU_TARGET_H */
