/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KSU_FILE_H
#define _KSU_FILE_H

#include <ksu/kind.h>

/*
 * Saves an open file once, through the kind that owns it, or refuses it by
 * name. 0 for NULL. ksu_restore_get() gives the struct file.
 */
ksu_id_t ksu_file_save(struct ksu_save *s, struct file *file);

/* The descriptor table, and the root, working directory and umask, of a live task. */
ksu_id_t ksu_fd_table_save(struct ksu_save *s, struct task_struct *task);
ksu_id_t ksu_fs_context_save(struct ksu_save *s, struct task_struct *task);

/* Give them to the current task, which shares the loader's until then. */
int ksu_fd_table_install(struct ksu_restore *r, ksu_id_t id);
int ksu_fs_context_install(struct ksu_restore *r, ksu_id_t id);

#endif /* _KSU_FILE_H */
