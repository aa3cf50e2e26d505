/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_FS_HELD_H
#define _KSU_FS_HELD_H

#include <ksu/engine/save.h>

void ksu_held_save(struct ksu_save *s, struct file *file);
int ksu_held_release(void);

#endif /* _KSU_FS_HELD_H */
