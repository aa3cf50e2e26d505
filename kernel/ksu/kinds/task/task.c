// SPDX-License-Identifier: GPL-2.0
/* Saves and restores one thread: its identity, and which memory and files it uses. */

#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <ksu/compat/task.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/ipc_ns.h>
#include <ksu/kinds/mm.h>
#include <ksu/kinds/net_ns.h>
#include <ksu/kinds/task_parts.h>

#include "pid.h"

ksu_id_t ksu_task_id(struct ksu_save *s, struct task_struct *task)
{
	return ksu_save_find(s, task, task);
}

/* Returns the name of something about @task that cannot be carried, or NULL. */
static const char *uncarried_feature(const struct ksu_save *s, struct task_struct *task)
{
	if (ksu_task_is_kernel_worker(task))
		return "a worker thread of vhost";
	if (!list_empty(&task->ptraced))
		return "a process that traces another";
	if (task->jobctl & JOBCTL_TRAP_FREEZE && !s->whole_system)
		return "a process in a frozen cgroup";
	return ksu_task_optional_feature(task);
}

static u32 exit_status(struct task_struct *task)
{
	return task->signal->flags & SIGNAL_GROUP_EXIT ? task->signal->group_exit_code :
							 task->exit_code;
}

static ksu_id_t save_cred_of(struct ksu_save *s, struct task_struct *task)
{
	const struct cred *cred = get_task_cred(task);
	ksu_id_t id = ksu_cred_save(s, cred);

	put_cred(cred);
	return id;
}

static void save_live_task(struct ksu_save *s, struct task_struct *task, ksu_id_t id,
			   struct ksu_task_rec *rec)
{
	const char *feature = uncarried_feature(s, task);
	struct ksu_where where = s->where;
	const struct ksu_kind *kind;

	if (feature)
		ksu_refuse(s, "%s cannot be carried", feature);
	if (ksu_task_is_kernel_worker(task))
		return;

	rec->mm = ksu_mm_save(s, task);
	s->where = where;
	rec->fs_context = ksu_fs_context_save(s, task);
	s->where = where;
	rec->fd_table = ksu_fd_table_save(s, task);

	ksu_for_each_kind(kind) {
		s->where = where;
		if (kind->save_task)
			kind->save_task(s, task, id);
	}
}

void ksu_task_save(struct ksu_save *s, struct task_struct *task)
{
	ksu_id_t id = ksu_task_id(s, task);
	char comm[TASK_COMM_LEN];
	struct ksu_task_rec rec = {
		.dead = task->exit_state,
		.comm = get_task_comm(comm, task),
		.start_time = task->start_time,
		.start_boottime = task->start_boottime,
	};

	s->where = (struct ksu_where){ .kind = KSU_BLOCKER_TASK, .task = task };
	rec.pid = ksu_pid_save(s, task_pid(task));
	rec.cred = save_cred_of(s, task);
	ksu_usage_save_task(s, task, id);
	ksu_scheduling_save(s, task, id);
	if (rec.dead)
		rec.exit_status = exit_status(task);
	else
		save_live_task(s, task, id, &rec);
	ksu_emit(s, task, id, ksu_process_id(s, task), &rec);
}

static const char *task_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_object *leader = ksu_first_child(obj->parent, task);
	const struct ksu_task_rec *rec = ksu_rec(obj, task);

	if (ksu_rec(ksu_image_object(image, rec->pid), pid)->nr <= 2 && !ksu_is_init(obj))
		return "its pid belongs to the idle task, init or kthreadd";
	if (ksu_pid_is_freed(image, rec->pid) ||
	    ksu_pid_ns_of(image, obj) != ksu_pid_ns_of(image, leader))
		return "its pid has been freed, or is not in the namespace of its process";
	if (rec->dead && obj != leader)
		return "it is dead, but is not the leader of its process";
	if (rec->dead)
		return NULL;
	if (!rec->mm || !rec->fd_table || !rec->fs_context)
		return "it lacks memory or files";
	if (!ksu_first_child(obj, regset) || !ksu_first_child(obj, attributes) ||
	    !ksu_first_child(obj, scheduling) || !ksu_first_child(obj, task_signals))
		return "it lacks registers, attributes, scheduling or signals";
	return NULL;
}

int ksu_task_restore_identity(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_task_rec *rec = ksu_rec(obj, task);
	struct task_struct *task = obj->live;

	set_task_comm(task, rec->comm);
	task->start_time = rec->start_time;
	task->start_boottime = rec->start_boottime;
	task->ksu.updates = ksu_rec(obj->parent, process)->updates + 1;
	return 0;
}

int ksu_task_install_resources(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_task_rec *rec = ksu_rec(obj, task);
	int err;

	/* The owner of the network namespace could not be created from within a chroot. */
	err = PTR_ERR_OR_ZERO(ksu_net_ns_of(r, obj)) ?: ksu_namespaces_install(r, obj);
	if (!err && IS_ENABLED(CONFIG_IPC_NS))
		err = ksu_ipc_ns_install(r, obj);
	if (err)
		return err;
	err = ksu_mm_install(r, rec->mm);
	if (err)
		return err;
	err = ksu_fd_table_install(r, rec->fd_table);
	if (err)
		return err;
	/* The network namespace comes last, so that no object is created in it by accident. */
	return ksu_fs_context_install(r, rec->fs_context) ?: ksu_net_ns_install(r, obj);
}

static void task_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		put_task_struct(obj->live);
}

static void task_abandon(struct ksu_restore *r, struct ksu_object *obj)
{
	ksu_puppet_exit(r, obj, SIGKILL);
}

static const struct ksu_kind task_kind = {
	.validate	= task_validate,
	.put		= task_put,
	.abandon	= task_abandon,
};

ksu_register_kind(task, task_kind);
