// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores pids. The new kernel allocates each pid before it starts its own
 * threads, and the pid has no task until the restore creates one. So a session or
 * group whose leader is gone can be restored without a leader, and a reference to a
 * process that was not kept finds that process dead.
 *
 * No pid namespace can be created that early. So a pid in one is reserved with its
 * outermost number alone, and is replaced by the whole pid at the start of the restore.
 */

#include <linux/sched/task.h>
#include <ksu/compat/fs.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/kinds/task_parts.h>

#include "pid.h"

ksu_id_t ksu_pid_ns_init_id(struct ksu_save *s, struct pid_namespace *ns)
{
	struct task_struct *init;

	guard(rcu)();
	init = find_task_by_pid_ns(1, ns);
	return init ? ksu_process_id(s, init) : 0;
}

/* No task will be in a namespace whose init is not saved, so none will ask for numbers there. */
static void save_inner_numbers(struct ksu_save *s, struct pid *pid, ksu_id_t id)
{
	for (unsigned int level = 1; level <= pid->level; level++) {
		const struct upid *upid = &pid->numbers[level];
		struct ksu_inner_pid_rec rec = { .nr = upid->nr };

		if (!ksu_pid_ns_init_id(s, upid->ns))
			break;
		rec.ns = ksu_pid_ns_save(s, upid->ns);
		ksu_emit(s, inner_pid, 0, id, &rec);
	}
}

/*
 * The number of a dead pid may be in use again, and the new kernel can reserve each number
 * only once. So all pids of the initial namespace that have the same number are saved as one.
 * This returns true for a dead pid that cannot be, because of a namespace on either side.
 */
static bool describe_pid(struct pid *pid, struct ksu_pid_rec *rec)
{
	struct pid *holder;
	bool stands_apart;

	guard(rcu)();
	holder = find_pid_ns(pid_nr(pid), &init_pid_ns);
	stands_apart = holder != pid && (pid->level || (holder && holder->level));
	rec->nr = pid_nr(pid);
	rec->ino = ksu_pid_ino(holder && !stands_apart ? holder : pid);
	return stands_apart;
}

ksu_id_t ksu_pid_save(struct ksu_save *s, struct pid *pid)
{
	struct ksu_pid_rec rec;
	bool freed;
	ksu_id_t id;

	if (!pid)
		return 0;

	freed = describe_pid(pid, &rec);
	if (!ksu_save_once(s, pid, freed ? pid : (void *)(unsigned long)rec.nr, &id))
		return id;
	save_inner_numbers(s, pid, id);
	if (freed)
		ksu_emit(s, freed_pid, 0, id, &(struct ksu_freed_pid_rec){});
	return ksu_emit(s, pid, id, 0, &rec);
}

const struct ksu_inner_pid_rec *ksu_innermost_pid(const struct ksu_image *image, ksu_id_t id)
{
	const struct ksu_inner_pid_rec *rec = NULL;
	const struct ksu_object *inner;

	ksu_for_each_child(inner, ksu_image_object(image, id), inner_pid)
		rec = ksu_rec(inner, inner_pid);
	return rec;
}

bool ksu_pid_ns_is_within(const struct ksu_image *image, ksu_id_t id, ksu_id_t outer)
{
	/* The namespaces may not have been validated yet, and so may form a loop. */
	for (int level = 0; id && id != outer && level < MAX_PID_NS_LEVEL; level++)
		id = ksu_rec(ksu_image_object(image, id), pid_ns)->parent;
	return id == outer;
}

static const char *pid_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_object *inner;
	ksu_id_t outer = 0;

	ksu_for_each_child(inner, obj, inner_pid) {
		const struct ksu_inner_pid_rec *rec = ksu_rec(inner, inner_pid);
		const struct ksu_pid_ns_rec *ns = ksu_rec(ksu_image_object(image, rec->ns), pid_ns);

		if (ns->parent != outer || !ns->init)
			return "its namespaces are not nested, or one of them has no init";
		if (!rec->nr || ksu_rec(obj, pid)->nr <= 2)
			return "one of its numbers is impossible in a namespace";
		outer = rec->ns;
	}
	return NULL;
}

static int pid_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	pid_t nr = ksu_rec(obj, pid)->nr;
	struct pid *pid;

	if (ksu_first_child(obj, freed_pid))
		return 0;

	/* The idle task, init and kthreadd have the same pids in every boot. */
	if (nr <= 2) {
		obj->live = nr ? find_get_pid(nr) : get_pid(&init_struct_pid);
		return 0;
	}

	/* The new boot's user space will raise pid_max again, but too late for this. */
	pid_max = max(pid_max, min(nr + 1, pid_max_max));
	pid = alloc_pid(&init_pid_ns, &nr, 1);
	if (IS_ERR(pid))
		return PTR_ERR(pid);

	ksu_set_pid_ino(pid, ksu_rec(obj, pid)->ino);
	obj->live = get_pid(pid);
	return 0;
}

int ksu_pid_enter(struct ksu_object *obj, struct pid_namespace *ns)
{
	struct pid *pid = ksu_pid_new(ns, ksu_rec(obj, pid)->ino);
	struct ksu_object *inner = ksu_first_child(obj, inner_pid);
	struct pid *reserved = obj->live;
	int err;

	if (!pid)
		return -ENOMEM;
	pid->numbers[0].nr = ksu_rec(obj, pid)->nr;
	for (unsigned int level = 1; level <= ns->level; level++) {
		pid->numbers[level].nr = ksu_rec(inner, inner_pid)->nr;
		inner = ksu_next_of_type(inner->sibling, KSU_TYPE_inner_pid);
	}

	err = reserved ? ksu_pid_take_over(pid, reserved) : 0;
	if (!err)
		obj->live = pid;
	put_pid(err ? pid : reserved);
	return err;
}

/*
 * If a fallback has lost a namespace, the pids in it keep their outer numbers. Others may
 * refer to them, and the lost processes need them in order to die.
 */
static int restore_pid(struct ksu_restore *r, struct ksu_object *obj)
{
	struct pid_namespace *ns = &init_pid_ns;
	const struct ksu_object *inner;

	ksu_for_each_child(inner, obj, inner_pid) {
		ksu_id_t id = ksu_rec(inner, inner_pid)->ns;

		if (!IS_ENABLED(CONFIG_PID_NS))
			return -EOPNOTSUPP;
		ns = ksu_restore_get_optional(r, id) ?: ns;
		if (IS_ERR(ns))
			return PTR_ERR(ns);
	}
	/* The pid of an init has entered its namespace when that was created. */
	if (obj->live && (!ns->level || ns_of_pid(obj->live)->level))
		return 0;
	return ksu_pid_enter(obj, ns);
}

int ksu_pids_restore(struct ksu_restore *r)
{
	return ksu_restore_each(r, KSU_TYPE_pid, restore_pid);
}

int ksu_set_pid_ns_for_children(struct pid_namespace *ns)
{
	int err = ksu_unshare_nsproxy();

	if (err)
		return err;
	get_pid_ns(ns);
	task_lock(current);
	swap(current->nsproxy->pid_ns_for_children, ns);
	task_unlock(current);
	put_pid_ns(ns);
	return 0;
}

/* See zap_pid_ns_processes(). The init's own pids are its process's and this thread's. */
bool ksu_is_ending_pid_ns(struct task_struct *task)
{
	unsigned int allocated, own = thread_group_leader(task) ? 1 : 2;
	struct pid_namespace *ns;

	guard(rcu)();
	ns = task_active_pid_ns(task);
	if (!ns || READ_ONCE(ns->child_reaper) != task)
		return false;
	allocated = READ_ONCE(ns->pid_allocated);
	return !(allocated & PIDNS_ADDING) && allocated > own;
}

/* Returns true if @pid is still allocated, although no task uses it. */
static bool is_unused(struct pid *pid)
{
	enum pid_type type;

	lockdep_assert_held(&tasklist_lock);

	for (type = 0; type < PIDTYPE_MAX; type++)
		if (pid_has_task(pid, type))
			return false;
	/* If the pid has had tasks, the last one to leave has freed it already. */
	return find_pid_ns(pid_nr(pid), &init_pid_ns) == pid;
}

static void pid_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (!obj->live)
		return;

	read_lock(&tasklist_lock);
	if (is_unused(obj->live))
		free_pid(obj->live);
	read_unlock(&tasklist_lock);
	put_pid(obj->live);
}

static const struct ksu_kind pid_kind = {
	.validate	= pid_validate,
	.reserve	= pid_reserve,
	.put		= pid_put,
	.is_common	= ksu_always_common,
	.independent_of	= KSU_TYPE_pid_ns,
};

ksu_register_kind(pid, pid_kind);
