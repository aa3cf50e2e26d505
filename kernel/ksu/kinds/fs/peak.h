/* SPDX-License-Identifier: GPL-2.0 */
/* The peak that an open file in cgroup2 has of its own. These work like those of pressure.h. */
#ifndef _KSU_FS_PEAK_H
#define _KSU_FS_PEAK_H

#include <ksu/engine/kind.h>

struct kernfs_open_file;

void ksu_peak_save(struct ksu_save *s, struct kernfs_open_file *of, ksu_id_t id);
int ksu_peak_restore(struct ksu_object *obj, struct file *file);

#endif /* _KSU_FS_PEAK_H */
