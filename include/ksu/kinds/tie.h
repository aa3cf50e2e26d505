/* SPDX-License-Identifier: GPL-2.0 */
/* Descriptors of processes that are not kept: see &struct ksu_tie. */
#ifndef _KSU_KINDS_TIE_H
#define _KSU_KINDS_TIE_H

#include <ksu/image/schema.h>

struct file;
struct ksu_save;
struct task_struct;

/* Whether @file is carried on behalf of @task, which is then no outsider to it. */
bool ksu_file_is_held(struct task_struct *task, const struct file *file);

/* 0 if @file can have a %KSU_TIE_REDELIVER, or the errno of enable_save_state(). */
int ksu_unix_can_redeliver(struct file *file, bool greets);
/* Saves what the successor of such a socket is to get. @file lasts for the walk. */
void ksu_unix_redeliver(struct ksu_save *s, struct file *file, struct ksu_bytes greeting);

#endif /* _KSU_KINDS_TIE_H */
