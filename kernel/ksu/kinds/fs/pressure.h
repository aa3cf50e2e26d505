/* SPDX-License-Identifier: GPL-2.0 */
/* The pressure trigger of an open file in cgroup2 or /proc/pressure. */
#ifndef _KSU_FS_PRESSURE_H
#define _KSU_FS_PRESSURE_H

#include <ksu/engine/kind.h>

struct kernfs_open_file;
struct seq_file;

/* Saves the trigger, if there is one, as a child of the record @id. The node must be active. */
void ksu_pressure_save(struct ksu_save *s, struct kernfs_open_file *of, ksu_id_t id);
/* Gives @file, which has just been opened, the trigger that is a child of @obj, if any. */
int ksu_pressure_restore(struct ksu_object *obj, struct file *file);

/* These do the same for a file in /proc/pressure. @obj is the system_trigger itself. */
void ksu_system_trigger_save(struct ksu_save *s, struct seq_file *m, ksu_id_t id);
int ksu_system_trigger_restore(struct ksu_object *obj, struct file *file);

#endif /* _KSU_FS_PRESSURE_H */
