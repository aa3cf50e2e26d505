/* SPDX-License-Identifier: GPL-2.0 */
/* Detects whether a program or a library has changed during the update. */
#ifndef _KSU_FS_CODE_H
#define _KSU_FS_CODE_H

#include <ksu/schema/fs.h>

struct file;
struct ksu_save;

/* Computes the checksums of the code that the kept processes map, before the pause. */
void ksu_code_prepare(struct ksu_save *s);
/*
 * If any process maps @file as executable, and nobody has it open for writing, records
 * its size, times and checksum in @rec.
 */
void ksu_code_save(struct ksu_save *s, struct file *file, struct ksu_named_file_rec *rec);
/*
 * Returns -ESTALE if @rec describes code and @file no longer has that content.
 * Otherwise returns 0, or the error from reading @file.
 */
int ksu_code_verify(struct file *file, const struct ksu_named_file_rec *rec);

#endif /* _KSU_FS_CODE_H */
