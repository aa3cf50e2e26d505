/* SPDX-License-Identifier: GPL-2.0 */
/* The way back to the previous kernel, for an update that fails after the jump. */
#ifndef _KSU_FALLBACK_H
#define _KSU_FALLBACK_H

#include <ksu/image/format.h>

struct kimage;
struct ksu_save;

/* In the old kernel, under ksu_lock. */
int ksu_fallback_load(const struct ksu_save_attr *attr);
void ksu_fallback_save(struct ksu_save *s, struct ksu_fallback *fallback);

/* In the new kernel. */
void ksu_fallback_arm(const struct ksu_fallback *fallback);
void ksu_fallback_start_deadline(void);
void ksu_fallback_disarm(void);
bool ksu_can_fall_back(void);
void ksu_fall_back(const char *reason);
const struct ksu_failure *ksu_fallback_cause(void);

/* Fills in the entry and the page table, from control pages of @image, which is loaded. */
int ksu_arch_stage_fallback(struct kimage *image, struct ksu_fallback *fallback);
/* Does not return. Works on any CPU, in any context, and from ksu_boot_claim_image() on. */
void ksu_arch_fall_back(const struct ksu_fallback *fallback);

#endif /* _KSU_FALLBACK_H */
