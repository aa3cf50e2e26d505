/* SPDX-License-Identifier: GPL-2.0 */
/* The locks that are taken through an open file. */
#ifndef _KSU_FS_LOCK_H
#define _KSU_FS_LOCK_H

#include <ksu/engine/kind.h>

/* Saves the locks that were taken through @file, as children of its record @id. */
void ksu_locks_save(struct ksu_save *s, struct file *file, ksu_id_t id);

#endif /* _KSU_FS_LOCK_H */
