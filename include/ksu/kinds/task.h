/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tasks, pids and credentials, for the kinds that refer to them.
 *
 * ksu_restore_get() returns a struct task_struct for a task record. For a process
 * record it returns a live thread, or the leader if the process is a zombie. For a
 * pid or cred record it returns a struct pid or a struct cred. Every task exists, and
 * is in its cgroup, before any memory or file is restored.
 */
#ifndef _KSU_KINDS_TASK_H
#define _KSU_KINDS_TASK_H

#include <ksu/engine/kind.h>

struct pid;

/*
 * Saves @pid and returns its id, or 0 for NULL. If no kept task uses the pid, it is
 * restored with its number but without a task.
 */
ksu_id_t ksu_pid_save(struct ksu_save *s, struct pid *pid);
/* Saves @cred and returns its id, or 0 for NULL. */
ksu_id_t ksu_cred_save(struct ksu_save *s, const struct cred *cred);
/* These return the id of the record for @task, or for its process; or 0 if it is not saved. */
ksu_id_t ksu_task_id(struct ksu_save *s, struct task_struct *task);
ksu_id_t ksu_process_id(struct ksu_save *s, struct task_struct *task);

/*
 * Makes the restored task or process @id call @fn(r, obj), waits for it, and returns
 * the result. It may be called from &ksu_kind.link and &ksu_kind.commit.
 */
int ksu_restore_in_task(struct ksu_restore *r, ksu_id_t id,
			int (*fn)(struct ksu_restore *r, struct ksu_object *obj),
			struct ksu_object *obj);

#endif /* _KSU_KINDS_TASK_H */
