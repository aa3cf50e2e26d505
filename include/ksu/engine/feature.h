/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What an object needs of the next kernel.
 *
 * Nothing need be said about records: ksu_emit() refuses a type that the next
 * kernel has no kind for, and a tag or value that its schema lacks. These are
 * for what the schema cannot show, since one schema serves every series and
 * configuration. <ksu/compat/features.h> names the features.
 *
 * Each is usable in any context. If the next kernel lacks the feature, those
 * that "need" block the update in the name of &ksu_save.where, and return false.
 */
#ifndef _KSU_ENGINE_FEATURE_H
#define _KSU_ENGINE_FEATURE_H

#include <linux/types.h>

struct ksu_need_rec;
struct ksu_restore;
struct ksu_save;

bool ksu_need(struct ksu_save *s, const char *feature);
/* For a feature whose value is a count, such as "cpus". */
bool ksu_need_amount(struct ksu_save *s, const char *feature, u64 amount);
/*
 * Needs "@family:@name", such as "fs:xfs". Modules from outside the tree add to
 * these families, so a name that is not listed cannot be checked, and passes.
 */
bool ksu_need_member(struct ksu_save *s, const char *family, const char *name);
/* A system call of the native ABI, by its number. */
bool ksu_need_syscall(struct ksu_save *s, unsigned int nr);

/* Blocks nothing. For state that no program can observe, and that may be left out. */
bool ksu_target_has(const struct ksu_save *s, const char *feature);

/* In the new kernel: fails the restore unless this kernel meets the need @rec. */
int ksu_need_check(struct ksu_restore *r, const struct ksu_need_rec *rec);

#endif /* _KSU_ENGINE_FEATURE_H */
