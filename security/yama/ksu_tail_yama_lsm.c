// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores which tracer a process has allowed with PR_SET_PTRACER. This
 * needs struct ptrace_relation, the list ptracer_relations and yama_ptracer_add().
 */

#include <ksu/kinds/task_parts.h>

/*
 * Returns a reference to the pid of @tracer, or NULL if that task is gone. A relation
 * holds no reference to its tracer, so @tracer may be used only if it is found in the
 * task list.
 */
static struct pid *ksu_get_tracer_pid(const struct task_struct *tracer)
{
	struct task_struct *leader, *task;

	RCU_LOCKDEP_WARN(!rcu_read_lock_held(), "the task list is read without RCU");

	for_each_process_thread(leader, task)
		if (task == tracer)
			return get_task_pid(task, PIDTYPE_PID);
	return NULL;
}

/*
 * Returns whether @tracee has allowed a tracer. *@pid gets a reference to the
 * tracer's pid, or stays NULL if any process is allowed.
 */
static bool ksu_find_ptracer(const struct task_struct *tracee, struct pid **pid)
{
	struct ptrace_relation *relation;

	guard(rcu)();
	list_for_each_entry_rcu(relation, &ptracer_relations, node) {
		if (relation->invalid || relation->tracee != tracee)
			continue;
		if (relation->tracer)
			*pid = ksu_get_tracer_pid(relation->tracer);
		return *pid || !relation->tracer;
	}
	return false;
}

static void ksu_save_ptracer(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	struct ksu_ptracer_rec rec;
	struct pid *pid = NULL;

	if (!ksu_find_ptracer(task->group_leader, &pid))
		return;
	rec.tracer = ksu_pid_save(s, pid);
	put_pid(pid);
	ksu_emit(s, ptracer, 0, id, &rec);
}

/* A tracer that was not kept has ended, so its permission is not restored. */
static int ksu_link_ptracer(struct ksu_restore *r, struct ksu_object *obj)
{
	struct pid *pid = ksu_restore_get(r, ksu_rec(obj, ptracer)->tracer);
	struct task_struct *tracer = get_pid_task(pid, PIDTYPE_PID);
	int err = tracer || !pid ? yama_ptracer_add(tracer, ksu_owner(obj)->group_leader) : 0;

	if (tracer)
		put_task_struct(tracer);
	return err;
}

static const struct ksu_kind ksu_ptracer_kind = {
	.stage		= KSU_STAGE_TASKS,
	.save_process	= ksu_save_ptracer,
	.link		= ksu_link_ptracer,
};

ksu_register_kind(ptracer, ksu_ptracer_kind);
