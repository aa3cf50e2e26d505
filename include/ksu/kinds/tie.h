/* SPDX-License-Identifier: GPL-2.0 */
/* Descriptors of processes that are not kept: see &struct ksu_tie. */
#ifndef _KSU_KINDS_TIE_H
#define _KSU_KINDS_TIE_H

#include <ksu/image/schema.h>

struct file;
struct ksu_save;
struct task_struct;

/*
 * Returns whether @file is a held file of @task's process. If it is, @task does not
 * count as an outsider to it. The caller must hold ksu_lock.
 */
bool ksu_file_is_held(struct task_struct *task, const struct file *file);

/*
 * Returns 0 if @file can have a %KSU_TIE_REDELIVER, with a greeting if @greets is set.
 * Otherwise returns the errno for enable_save_state().
 */
int ksu_unix_can_redeliver(struct file *file, bool greets);
/*
 * Saves the connections or messages that are to be redelivered to the socket which
 * replaces @file in the next boot. @file must last as long as the save.
 */
void ksu_unix_redeliver(struct ksu_save *s, struct file *file, struct ksu_bytes greeting);

#endif /* _KSU_KINDS_TIE_H */
