/* SPDX-License-Identifier: GPL-2.0 */
/* The fallback: a copy of the old kernel, which takes over if an update fails after the jump. */
#ifndef _KSU_ENGINE_FALLBACK_H
#define _KSU_ENGINE_FALLBACK_H

#include <ksu/image/format.h>

struct kimage;
struct ksu_save;

/* These run in the old kernel. */
int ksu_fallback_load(const struct ksu_save_attr *attr);
void ksu_fallback_save(struct ksu_save *s, struct ksu_fallback *fallback);

/* These run in the new kernel. */
void ksu_fallback_arm(const struct ksu_fallback *from_header);
void ksu_fallback_start_deadline(void);
void ksu_fallback_disarm(void);
bool ksu_can_fall_back(void);
void ksu_fall_back(const char *reason);
const struct ksu_failure *ksu_fallback_cause(void);

/* Fills in the entry and the page table, using control pages of the loaded @image. */
int ksu_arch_prepare_fallback(struct kimage *image, struct ksu_fallback *fallback);
/* Does not return. It works on any CPU, in any context, from ksu_boot_claim_image() on. */
void ksu_arch_fall_back(const struct ksu_fallback *fallback);

#endif /* _KSU_ENGINE_FALLBACK_H */
