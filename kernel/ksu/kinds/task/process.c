// SPDX-License-Identifier: GPL-2.0
/* Saves and restores what the threads of a process share: its parent, session, group and limits. */

#include <linux/oom.h>
#include <linux/pid_namespace.h>
#include <linux/posix-timers.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/slab.h>
#include <linux/tty.h>
#include <ksu/kinds/task_parts.h>

#include "pid.h"

ksu_id_t ksu_process_id(struct ksu_save *s, struct task_struct *task)
{
	return ksu_save_find(s, process, task->signal);
}

static void check_process(struct ksu_save *s, struct task_struct *live)
{
	bool shares_handlers;

	read_lock(&tasklist_lock);
	shares_handlers = refcount_read(&ksu_sighand(live)->count) > get_nr_threads(live);
	read_unlock(&tasklist_lock);
	if (shares_handlers)
		ksu_refuse(s, "signal handlers shared with another process cannot be carried");
	if (IS_ENABLED(CONFIG_SCHED_AUTOGROUP))
		ksu_autogroup_check(s, live);
}

static void save_rlimits(struct ksu_save *s, struct task_struct *live, ksu_id_t id)
{
	struct ksu_rlimit_rec rec;

	for (rec.resource = 0; rec.resource < RLIM_NLIMITS; rec.resource++) {
		rec.soft = task_rlimit(live, rec.resource);
		rec.hard = task_rlimit_max(live, rec.resource);
		ksu_emit(s, rlimit, 0, id, &rec);
	}
}

static void save_parent(struct ksu_save *s, struct task_struct *leader,
			struct ksu_process_rec *rec)
{
	struct task_struct *parent;

	read_lock(&tasklist_lock);
	parent = unrcu_pointer(leader->real_parent);
	rec->parent = ksu_task_id(s, parent);
	/*
	 * A process whose parent is not kept becomes a child of the init of that parent's pid
	 * namespace, which expects SIGCHLD.
	 */
	rec->exit_signal = rec->parent || is_global_init(leader) ? leader->exit_signal : SIGCHLD;
	if (!rec->parent && task_pid(parent)->level)
		rec->parent = ksu_task_id(s, task_active_pid_ns(parent)->child_reaper);
	rec->parent_has_execed = leader->parent_exec_id != parent->self_exec_id;
	read_unlock(&tasklist_lock);
}

static ksu_id_t save_pid_of(struct ksu_save *s, struct task_struct *leader, enum pid_type type)
{
	struct pid *pid = get_task_pid(leader, type);
	ksu_id_t id = ksu_pid_save(s, pid);

	put_pid(pid);
	return id;
}

/* @live is any live thread of the process, or NULL if the process is a zombie. */
void ksu_process_save(struct ksu_save *s, struct task_struct *leader, struct task_struct *live)
{
	struct ksu_where where = { .kind = KSU_BLOCKER_TASK, .task = live ?: leader };
	struct signal_struct *signal = leader->signal;
	ksu_id_t id = ksu_process_id(s, leader);
	struct ksu_process_rec rec = {
		.session_leader = signal->leader,
		.subreaper = signal->is_child_subreaper,
		.below_subreaper = signal->has_child_subreaper,
		.updates = leader->ksu.updates,
		.oom_score_adj = signal->oom_score_adj,
		.oom_score_adj_min = signal->oom_score_adj_min,
	};
	const struct ksu_kind *kind;

	s->where = where;
	save_parent(s, leader, &rec);
	rec.session = save_pid_of(s, leader, PIDTYPE_SID);
	rec.group = save_pid_of(s, leader, PIDTYPE_PGID);
	rec.cgroup = live ? ksu_cgroup_save(s, live) : 0;
	ksu_emit(s, process, id, 0, &rec);
	ksu_usage_save_process(s, leader, id);
	if (!live)
		return;

	check_process(s, live);
	save_rlimits(s, live, id);
	ksu_for_each_kind(kind) {
		s->where = where;
		if (kind->save_process)
			kind->save_process(s, live, id);
	}
}

static const struct ksu_object *parent_process(const struct ksu_image *image,
					       const struct ksu_object *process)
{
	const struct ksu_object *task = ksu_image_object(image, ksu_rec(process, process)->parent);

	return task ? task->parent : NULL;
}

static bool is_own_ancestor(const struct ksu_image *image, const struct ksu_object *process)
{
	u32 depth;

	for (depth = 0; process && depth < image->nr_objects; depth++)
		process = parent_process(image, process);
	return process;
}

/* A parent is in the pid namespace of its child, or above. That of an init is always above. */
static bool can_be_parent(const struct ksu_image *image, const struct ksu_object *parent,
			  const struct ksu_object *leader)
{
	const struct ksu_inner_pid_rec *pid = ksu_innermost_pid(image, ksu_rec(leader, task)->pid);
	ksu_id_t outer = ksu_pid_ns_of(image, parent);

	if (!pid)
		return !outer;
	return ksu_pid_ns_is_within(image, pid->ns, outer) && (pid->nr != 1 || pid->ns != outer);
}

static bool is_oom_score(s32 score)
{
	return score >= OOM_SCORE_ADJ_MIN && score <= OOM_SCORE_ADJ_MAX;
}

static const char *process_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_process_rec *rec = ksu_rec(obj, process);
	const struct ksu_object *parent = ksu_image_object(image, rec->parent);

	if (!ksu_first_child(obj, task))
		return "it has no task";
	if (parent && ksu_rec(parent, task)->dead)
		return "its parent is dead";
	if (parent && !can_be_parent(image, parent, ksu_first_child(obj, task)))
		return "its parent is in the wrong pid namespace";
	if (ksu_pid_is_freed(image, rec->session) || ksu_pid_is_freed(image, rec->group))
		return "the pid of its session or group has been freed";
	if (is_own_ancestor(image, obj))
		return "its ancestors form a loop";
	if (!is_oom_score(rec->oom_score_adj) || !is_oom_score(rec->oom_score_adj_min))
		return "its OOM score is out of range";
	return NULL;
}

static struct task_struct *leader_of(const struct ksu_object *process)
{
	return ksu_first_child(process, task)->live;
}

void ksu_process_reparent(struct task_struct *leader, struct task_struct *parent, bool has_execed)
{
	struct task_struct *task;

	lockdep_assert_held_write(&tasklist_lock);

	for_each_thread(leader, task) {
		rcu_assign_pointer(task->real_parent, parent);
		rcu_assign_pointer(task->parent, parent);
		task->parent_exec_id = parent->self_exec_id - has_execed;
	}
	list_move_tail(&leader->sibling, &parent->children);
}

/* Moves a process, which starts as the loader's child, to its own parent, session and group. */
int ksu_process_place(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_process_rec *rec = ksu_rec(obj, process);
	struct task_struct *parent = ksu_restore_get(r, rec->parent);
	struct pid *session = ksu_restore_get(r, rec->session);
	struct pid *group = ksu_restore_get(r, rec->group);
	struct task_struct *leader = leader_of(obj);
	struct signal_struct *signal = leader->signal;

	proc_clear_tty(leader);
	ksu_signals_reset(leader);
	if (IS_ENABLED(CONFIG_SCHED_AUTOGROUP))
		ksu_autogroup_join(leader, session);

	write_lock_irq(&tasklist_lock);
	if (!is_global_init(leader))
		ksu_process_reparent(leader, parent ?: init_pid_ns.child_reaper,
				     rec->parent_has_execed);
	change_pid(leader, PIDTYPE_SID, session);
	change_pid(leader, PIDTYPE_PGID, group);
	signal->leader = rec->session_leader;
	signal->is_child_subreaper = rec->subreaper;
	signal->has_child_subreaper = rec->below_subreaper;
	write_unlock_irq(&tasklist_lock);

	signal->oom_score_adj = rec->oom_score_adj;
	signal->oom_score_adj_min = rec->oom_score_adj_min;
	return 0;
}

/*
 * This must run after the zombies have been restored. A zombie's puppet exits, and
 * must then send SIGCHLD: that is the signal which ksu_signals_restore_process()
 * takes off the parent's queue.
 */
int ksu_process_set_exit_signal(struct ksu_restore *r, struct ksu_object *obj)
{
	write_lock_irq(&tasklist_lock);
	leader_of(obj)->exit_signal = ksu_rec(obj, process)->exit_signal;
	write_unlock_irq(&tasklist_lock);
	return 0;
}

/* Joins @process to the previous member of the session, group or cgroup @id, if there is one. */
static int join_member(struct ksu_restore *r, const struct ksu_object *process, ksu_id_t id,
		       ksu_id_t *last_member)
{
	ksu_id_t other = last_member[id];

	last_member[id] = process->id;
	return other ? ksu_loss_join(r, process->id, other) : 0;
}

static int join_session(struct ksu_restore *r, const struct ksu_object *process, ksu_id_t pid,
			ksu_id_t *last_member)
{
	/*
	 * Sessions and groups 0 and 1 do not count. Their members are unrelated
	 * processes that never created their own.
	 */
	if (ksu_rec(ksu_image_object(&r->image, pid), pid)->nr <= 1)
		return 0;
	return join_member(r, process, pid, last_member);
}

/* The root cgroup and that of PID 1 do not count, since neither stands for a service. */
static int join_cgroup(struct ksu_restore *r, const struct ksu_object *process,
		       const struct ksu_object *init, ksu_id_t *last_member)
{
	ksu_id_t id = ksu_rec(process, process)->cgroup;

	if (!id || !ksu_rec(ksu_image_object(&r->image, id), cgroup)->parent ||
	    id == ksu_rec(init->parent, process)->cgroup)
		return 0;
	return join_member(r, process, id, last_member);
}

/*
 * The members of a session or a group are lost together, although they share only a pid.
 * With the whole system, the members of a cgroup are instead.
 */
static int join_processes(struct ksu_restore *r)
{
	ksu_id_t *last_member = kvcalloc(r->image.nr_objects + 1UL, sizeof(*last_member),
					 GFP_KERNEL | __GFP_NOWARN);
	const struct ksu_object *obj, *init = ksu_image_next(&r->image, NULL, KSU_TYPE_init);
	int err = 0;

	if (!last_member)
		return -ENOMEM;
	ksu_for_each_object(obj, &r->image, process) {
		if (init)
			err = join_cgroup(r, obj, init, last_member);
		else
			err = join_session(r, obj, ksu_rec(obj, process)->session, last_member) ?:
			      join_session(r, obj, ksu_rec(obj, process)->group, last_member);
		if (err)
			break;
	}
	kvfree(last_member);
	return err;
}

static void process_describe_lost(const struct ksu_image *image, const struct ksu_object *obj,
				  struct ksu_lost_process *process)
{
	const struct ksu_task_rec *leader = ksu_rec(ksu_first_child(obj, task), task);

	process->pid = ksu_rec(ksu_image_object(image, leader->pid), pid)->nr;
	strscpy(process->comm, leader->comm, sizeof(process->comm));
}

static const struct ksu_kind process_kind = {
	.validate		= process_validate,
	.add_dependencies	= join_processes,
	.describe_lost		= process_describe_lost,
};

ksu_register_kind(process, process_kind);

/* Limits are set at the commit, because a process may already have more than they allow. */
static void rlimit_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_rlimit_rec *rec = ksu_rec(obj, rlimit);
	struct task_struct *task = ksu_owner(obj);

	task_lock(task->group_leader);
	task->signal->rlim[rec->resource] = (struct rlimit){ rec->soft, rec->hard };
	task_unlock(task->group_leader);

	if (rec->resource == RLIMIT_CPU && rec->soft != RLIM_INFINITY)
		update_rlimit_cpu(task, rec->soft);
}

static const struct ksu_kind rlimit_kind = {
	.commit = rlimit_commit,
};

ksu_register_kind(rlimit, rlimit_kind);
