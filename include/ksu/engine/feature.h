/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How a kind says what an object needs of the next kernel.
 *
 * Records are checked without any call: ksu_emit() refuses a type that the next
 * kernel has no kind for, and a tag or value that its schema lacks. But one schema
 * serves every series and configuration, so it cannot show which features a kernel
 * has. <ksu/compat/features.h> names those.
 *
 * The ksu_need*() functions of the save work in any context. If the next kernel lacks
 * the feature, they block the update in the name of &ksu_save.where, and return false.
 */
#ifndef _KSU_ENGINE_FEATURE_H
#define _KSU_ENGINE_FEATURE_H

#include <linux/types.h>

struct ksu_need_rec;
struct ksu_restore;
struct ksu_save;

bool ksu_need(struct ksu_save *s, const char *feature);
/* Needs at least @amount of a feature whose value is a count, such as "cpus". */
bool ksu_need_amount(struct ksu_save *s, const char *feature, u64 amount);
/*
 * Needs "@family:@name", such as "fs:xfs". Modules from outside the tree add to
 * these families, so a name that is not listed cannot be checked, and passes.
 */
bool ksu_need_member(struct ksu_save *s, const char *family, const char *name);
/* Needs a system call of the native ABI, by its number. */
bool ksu_need_syscall(struct ksu_save *s, unsigned int nr);

/* Blocks nothing. It is for state that may be left out, since no program can observe it. */
bool ksu_target_has(const struct ksu_save *s, const char *feature);

/* In the new kernel: fails the restore unless this kernel meets the need @rec. */
int ksu_need_check(struct ksu_restore *r, const struct ksu_need_rec *rec);

#endif /* _KSU_ENGINE_FEATURE_H */
