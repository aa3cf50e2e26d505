/* SPDX-License-Identifier: GPL-2.0 */
/* The files that are carried for a %KSU_TIE_HOLD. */
#ifndef _KSU_FS_HELD_H
#define _KSU_FS_HELD_H

#include <ksu/engine/save.h>

/* Saves @file, and has the new kernel keep it open after the restore. */
void ksu_held_save(struct ksu_save *s, struct file *file);
/* Closes all held files, and returns how many of them were sockets. */
int ksu_held_release(void);

#endif /* _KSU_FS_HELD_H */
