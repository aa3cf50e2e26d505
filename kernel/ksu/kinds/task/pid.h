/* SPDX-License-Identifier: GPL-2.0 */
/* What the files in this folder need of pids and their namespaces. */
#ifndef _KSU_TASK_PID_H
#define _KSU_TASK_PID_H

#include <ksu/kinds/pid_ns.h>
#include <ksu/schema/task.h>

/* Returns the record of the innermost number of the pid @id, or NULL if it has only one. */
const struct ksu_inner_pid_rec *ksu_innermost_pid(const struct ksu_image *image, ksu_id_t id);

/* Returns the id of the pid namespace of the task @obj, or 0 for the initial one. */
static inline ksu_id_t ksu_pid_ns_of(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_inner_pid_rec *inner = ksu_innermost_pid(image, ksu_rec(obj, task)->pid);

	return inner ? inner->ns : 0;
}

/* No task can use such a pid, be it as its own, its session or its group. */
static inline bool ksu_pid_is_freed(const struct ksu_image *image, ksu_id_t id)
{
	return ksu_first_child(ksu_image_object(image, id), freed_pid);
}

/* Returns whether the namespace @id is @outer or lies below it. */
bool ksu_pid_ns_is_within(const struct ksu_image *image, ksu_id_t id, ksu_id_t outer);

/* Returns the id of the process that is the init of @ns, or 0 if no such process is saved. */
ksu_id_t ksu_pid_ns_init_id(struct ksu_save *s, struct pid_namespace *ns);

/* Gives the pid @obj its numbers in @ns and in the ancestors of @ns. */
int ksu_pid_enter(struct ksu_object *obj, struct pid_namespace *ns);
/* Does that for all pids. It must run before any of them is used. */
int ksu_pids_restore(struct ksu_restore *r);

/* Makes the current task put its future children, and its threads, in @ns. */
int ksu_set_pid_ns_for_children(struct pid_namespace *ns);

/* Returns whether @task is an init that has begun to exit, and waits for the other processes. */
bool ksu_is_ending_pid_ns(struct task_struct *task);

#endif /* _KSU_TASK_PID_H */
