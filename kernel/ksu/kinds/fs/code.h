/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_FS_CODE_H
#define _KSU_FS_CODE_H

#include <ksu/schema/fs.h>

struct file;
struct ksu_save;

void ksu_code_prepare(struct ksu_save *s);
/* If anyone runs @file while nobody can write to it, notes in @rec what it holds. */
void ksu_code_save(struct ksu_save *s, struct file *file, struct ksu_named_file_rec *rec);
/* 0, -ESTALE if @file is code and no longer holds the same, or the error of reading it. */
int ksu_code_verify(struct file *file, const struct ksu_named_file_rec *rec);

#endif /* _KSU_FS_CODE_H */
