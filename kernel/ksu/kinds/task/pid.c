// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores pids. The new kernel allocates each pid before it starts its own
 * threads, and the pid has no task until the restore creates one. So a session or
 * group whose leader is gone can be restored without a leader, and a reference to a
 * process that was not kept finds that process dead.
 */

#include <linux/pid_namespace.h>
#include <linux/sched/task.h>
#include <ksu/compat/fs.h>
#include <ksu/kinds/task_parts.h>

ksu_id_t ksu_pid_save(struct ksu_save *s, struct pid *pid)
{
	struct ksu_pid_rec rec = { .nr = pid_nr(pid) };
	ksu_id_t id;

	if (!pid)
		return 0;

	/*
	 * Pids are identified by their number, not their address. The number of a
	 * dead pid may be in use again, and the new kernel can reserve each number
	 * only once.
	 */
	if (!ksu_save_once(s, pid, (void *)(unsigned long)rec.nr, &id))
		return id;
	scoped_guard(rcu)
		rec.ino = ksu_pid_ino(find_pid_ns(rec.nr, &init_pid_ns) ?: pid);
	return ksu_emit(s, pid, id, 0, &rec);
}

static int pid_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	pid_t nr = ksu_rec(obj, pid)->nr;
	struct pid *pid;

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
	.reserve	= pid_reserve,
	.put		= pid_put,
	.is_common	= ksu_always_common,
};

ksu_register_kind(pid, pid_kind);
