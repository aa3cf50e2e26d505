/* SPDX-License-Identifier: GPL-2.0 */
/* What fs/proc/ksu_tail_base.c makes available. */
#ifndef _KSU_KINDS_PROC_TAIL_H
#define _KSU_KINDS_PROC_TAIL_H

struct dentry;
struct task_struct;

/*
 * Returns a directory @name for @task that no lookup finds, or an ERR_PTR(). It is that of a
 * process if @dir is the root, and otherwise that of a thread.
 */
struct dentry *ksu_proc_make_task_dir(struct dentry *dir, const char *name,
				      struct task_struct *task);

#endif /* _KSU_KINDS_PROC_TAIL_H */
