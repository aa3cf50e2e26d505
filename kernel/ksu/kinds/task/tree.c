// SPDX-License-Identifier: GPL-2.0
/* Saves and restores the kept tasks as a whole, and sets the order of their parts. */

#include <linux/fs_struct.h>
#include <linux/oom.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/seccomp.h>
#include <linux/slab.h>
#include <ksu/kinds/async_io.h>
#include <ksu/kinds/cgroup_ns.h>
#include <ksu/kinds/mm.h>
#include <ksu/kinds/task_parts.h>
#include <ksu/kinds/time_ns.h>

#include "park.h"
#include "pid.h"
#include "tree.h"

static struct task_struct *first_live_thread(struct task_struct *leader)
{
	struct task_struct *task;

	lockdep_assert(rcu_read_lock_held() || lockdep_is_held(&tasklist_lock));

	for_each_thread(leader, task)
		if (!task->exit_state && !ksu_task_is_io_worker(task))
			return task;
	return NULL;
}

static bool is_saved(struct task_struct *leader)
{
	struct task_struct *parent = unrcu_pointer(leader->real_parent);

	lockdep_assert_held(&tasklist_lock);

	/* A kept process that has not parked has been refused already. */
	if (!ksu_task_is_kept(leader) || !ksu_process_is_parked(leader))
		return false;
	/* A zombie matters only to its parent, and so is saved only if the parent is. */
	return first_live_thread(leader) ||
	       (ksu_task_is_kept(parent) && ksu_process_is_parked(parent));
}

/*
 * Adds up to @room of the tasks that are to be saved to @tree. Returns how many there
 * are in all.
 */
static unsigned int list_tasks(struct ksu_tree *tree, unsigned int room)
{
	struct task_struct *leader, *task;
	unsigned int nr = 0;

	read_lock(&tasklist_lock);
	for_each_process(leader) {
		if (!is_saved(leader))
			continue;
		for_each_thread(leader, task)
			if (!ksu_task_is_io_worker(task) && nr++ < room)
				tree->tasks[tree->nr_tasks++] = get_task_struct(task);
	}
	read_unlock(&tasklist_lock);
	return nr;
}

static bool collect(struct ksu_save *s, struct ksu_tree *tree)
{
	unsigned int nr = list_tasks(tree, 0);

	tree->tasks = kvmalloc_array(nr, sizeof(*tree->tasks), GFP_KERNEL);
	if (!tree->tasks)
		return !ksu_refuse_error(s, -ENOMEM, "list the processes");
	if (list_tasks(tree, nr) > nr)
		return !ksu_refuse_error(s, -EAGAIN, "list the processes");
	return true;
}

void ksu_tree_save(struct ksu_save *s, struct ksu_tree *tree)
{
	struct task_struct *task, *live;
	unsigned int i;
	ksu_id_t id;

	if (!collect(s, tree))
		return;

	/* Give all tasks their ids first, so that any kind can tell which tasks are saved. */
	for (i = 0; i < tree->nr_tasks; i++) {
		tree->nr_processes += ksu_save_once(s, process, tree->tasks[i]->signal, &id);
		ksu_save_once(s, task, tree->tasks[i], &id);
	}

	for (i = 0; i < tree->nr_tasks; i++) {
		task = tree->tasks[i];
		ksu_task_save(s, task);
		if (thread_group_leader(task)) {
			scoped_guard(rcu)
				live = first_live_thread(task);
			ksu_process_save(s, task, live);
		}
		cond_resched();
	}
	s->where = (struct ksu_where){};
}

void ksu_tree_put(struct ksu_tree *tree)
{
	while (tree->nr_tasks)
		put_task_struct(tree->tasks[--tree->nr_tasks]);
	kvfree(tree->tasks);
}

/*
 * Returns whether the current task may be the loader. The restored tasks are cloned
 * from the loader, and must not inherit a namespace, a restriction, a tracer or a
 * root directory from it.
 */
bool ksu_tree_can_spawn(const struct ksu_restore *r)
{
	if (r->whole_system && !ksu_init_is_replaceable())
		return false;
	return ksu_in_initial_namespaces() && !seccomp_mode(&current->seccomp) &&
	       !task_no_new_privs(current) && !current->ptrace && !current_chrooted();
}

static bool is_dead(const struct ksu_object *task)
{
	return ksu_rec(task, task)->dead;
}

/* A task can clone threads only while its children would be in its own pid namespace. */
static int stay_in_pid_ns(struct ksu_restore *r, struct ksu_object *task)
{
	return ksu_set_pid_ns_for_children(task_active_pid_ns(current));
}

/* The leader joins the process's cgroup first, and then clones the other threads into it. */
static int spawn_process(struct ksu_restore *r, struct ksu_object *process)
{
	struct ksu_object *leader = ksu_first_child(process, task), *task;
	int err;

	err = ksu_puppet_spawn(r, leader);
	if (!err)
		err = ksu_cgroup_join(r, ksu_rec(process, process)->cgroup, leader->live);
	if (!err && ksu_pid_ns_of(&r->image, leader))
		err = ksu_restore_in_task(r, leader->id, stay_in_pid_ns, leader);

	ksu_for_each_child(task, process, task) {
		if (!err && task != leader)
			err = ksu_restore_in_task(r, leader->id, ksu_puppet_spawn, task);
		if (!err && !process->live && !is_dead(task))
			process->live = task->live;
	}
	process->live = process->live ?: leader->live;
	return err;
}

/*
 * With the whole system, a lost process has a parent that waits for it, and may have
 * children that go on. So it gets a puppet and its place all the same, and is killed only
 * after ksu_tree_finish(). The kernel's own code then signals the parent, whose signals are
 * back by then, and finds a new parent for the children.
 *
 * This takes those processes through a step. If that fails, so does the restore.
 */
static int each_lost_process(struct ksu_restore *r, ksu_step_t step)
{
	struct ksu_object *process;

	ksu_for_each_object(process, &r->image, process) {
		int err = r->whole_system && ksu_is_lost(r, process) ? step(r, process) : 0;

		if (err)
			return err;
	}
	return 0;
}

static int spawn_lost(struct ksu_restore *r, struct ksu_object *process)
{
	struct ksu_object *leader = ksu_first_child(process, task);
	int err = leader->live ? 0 : ksu_puppet_spawn(r, leader);

	process->live = leader->live;
	return err ?: ksu_task_restore_identity(r, leader);
}

/* Creates every task, and gives it its ids, its place in the tree and its usage figures. */
int ksu_tree_spawn(struct ksu_restore *r)
{
	int err;

	err = ksu_pids_restore(r) ?:
	      ksu_restore_each(r, KSU_TYPE_process, spawn_process) ?:
	      each_lost_process(r, spawn_lost);
	if (err)
		return err;
	err = each_lost_process(r, ksu_process_place) ?:
	      ksu_restore_each(r, KSU_TYPE_process, ksu_process_place);
	if (err)
		return err;
	err = ksu_restore_each(r, KSU_TYPE_task, ksu_task_restore_identity);
	if (err)
		return err;
	err = ksu_restore_each(r, KSU_TYPE_task_usage, ksu_usage_restore_task);
	if (err)
		return err;
	return ksu_restore_each(r, KSU_TYPE_process_usage, ksu_usage_restore_process);
}

static int install_resources(struct ksu_restore *r, struct ksu_object *task)
{
	if (is_dead(task))
		return 0;
	return ksu_restore_in_task(r, task->id, ksu_task_install_resources, task);
}

/* Each task restores its own memory and files, so that its cgroup is charged for them. */
int ksu_tree_install_resources(struct ksu_restore *r)
{
	return ksu_restore_each(r, KSU_TYPE_task, install_resources);
}

static int install_seccomp(struct ksu_restore *r, struct ksu_object *task)
{
	struct ksu_object *seccomp = ksu_first_child(task, seccomp);

	if (!seccomp)
		return 0;
	if (!IS_ENABLED(CONFIG_SECCOMP))
		return ksu_restore_fail(r, -EOPNOTSUPP, "this kernel has no seccomp");
	return ksu_seccomp_install(r, seccomp);
}

/*
 * This runs in the restored task. Its cgroup and time namespaces have waited until now, because
 * they would have applied to the objects that the task has created. Scheduling comes before the
 * credentials, because it takes privilege. The attributes come after them, because
 * commit_creds() resets the parent-death signal.
 */
static int confine_self(struct ksu_restore *r, struct ksu_object *task)
{
	int err;

	err = ksu_cgroup_ns_install(r, task);
	if (!err && IS_ENABLED(CONFIG_TIME_NS))
		err = ksu_time_ns_install(r, task);
	if (err)
		return err;
	err = ksu_scheduling_install(r, task) ?: ksu_cred_install(r, task);
	if (err || is_dead(task))
		return err;
	err = ksu_attributes_install(r, task);
	if (err)
		return err;
	return install_seccomp(r, task);
}

static int confine_task(struct ksu_restore *r, struct ksu_object *task)
{
	return ksu_restore_in_task(r, task->id, confine_self, task);
}

static int exit_if_dead(struct ksu_restore *r, struct ksu_object *task)
{
	if (is_dead(task))
		ksu_puppet_exit(r, task, ksu_rec(task, task)->exit_status);
	return 0;
}

static int finish_process(struct ksu_restore *r, struct ksu_object *process)
{
	return ksu_process_set_exit_signal(r, process) ?: ksu_signals_restore_process(r, process);
}

static int finish_task(struct ksu_restore *r, struct ksu_object *task)
{
	if (is_dead(task))
		return 0;

	ksu_mm_restore_dumpable(r, ksu_rec(task, task)->mm);
	return ksu_restore_in_task(r, task->id, ksu_signals_install, task) ?:
	       ksu_registers_restore(r, task);
}

/*
 * Gives the tasks their credentials, signals and registers. Dead tasks exit before
 * the signals are restored, so that the SIGCHLD for those exits can be discarded.
 */
int ksu_tree_finish(struct ksu_restore *r)
{
	int err;

	err = ksu_restore_each(r, KSU_TYPE_task, confine_task);
	if (err)
		return err;
	err = ksu_restore_each(r, KSU_TYPE_task, exit_if_dead);
	if (err)
		return err;
	err = each_lost_process(r, ksu_process_set_exit_signal) ?:
	      ksu_restore_each(r, KSU_TYPE_process, finish_process);
	if (err)
		return err;
	return ksu_restore_each(r, KSU_TYPE_task, finish_task);
}

void ksu_tree_release(struct ksu_restore *r)
{
	struct ksu_object *task;

	ksu_for_each_object(task, &r->image, task)
		ksu_puppet_release(r, task);
}

void ksu_tree_kill(struct ksu_restore *r)
{
	struct ksu_object *task;

	ksu_for_each_object(task, &r->image, task)
		ksu_puppet_exit(r, task, SIGKILL);
}

static int check_alive(struct ksu_restore *r, struct ksu_object *obj)
{
	struct task_struct *task = obj->live;

	if (is_dead(obj) || !__fatal_signal_pending(task))
		return 0;
	return ksu_restore_fail(r, -ESRCH, "pid %d (%s) was killed during the restore%s",
				task->tgid, task->comm,
				tsk_is_oom_victim(task) ? ", for lack of memory" : "");
}

/* A puppet that has been killed still runs its steps, and would die only once it is released. */
int ksu_tree_check_alive(struct ksu_restore *r)
{
	return ksu_restore_each(r, KSU_TYPE_task, check_alive);
}
