/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tasks, pids and credentials, for the kinds that refer to them.
 *
 * ksu_restore_get() gives a struct task_struct for a task record, that of a
 * live thread for a process record, a struct pid, and a struct cred. Every
 * task exists, in its cgroup, before any memory or file is restored.
 */
#ifndef _KSU_KINDS_TASK_H
#define _KSU_KINDS_TASK_H

#include <ksu/engine/kind.h>

struct pid;

/* 0 for NULL. A pid that no kept task uses comes back reserved, but dead. */
ksu_id_t ksu_pid_save(struct ksu_save *s, struct pid *pid);
/* 0 for NULL. */
ksu_id_t ksu_cred_save(struct ksu_save *s, const struct cred *cred);
/* The ids of the records for a task and for its process, or 0 if it is not kept. */
ksu_id_t ksu_task_id(struct ksu_save *s, struct task_struct *task);
ksu_id_t ksu_process_id(struct ksu_save *s, struct task_struct *task);

/*
 * Has the restored task or process @id call @fn(r, obj), and waits for the
 * result. For &ksu_kind.link and &ksu_kind.commit.
 */
int ksu_restore_in_task(struct ksu_restore *r, ksu_id_t id,
			int (*fn)(struct ksu_restore *r, struct ksu_object *obj),
			struct ksu_object *obj);

#endif /* _KSU_KINDS_TASK_H */
