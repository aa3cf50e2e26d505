// SPDX-License-Identifier: GPL-2.0
/*
 * Finds the objects that are in use by processes that are not kept. Those processes end
 * with the old kernel, so a kept process that shares an object with one of them would
 * be left without its partner.
 */

#include <linux/file.h>
#include <linux/hashtable.h>
#include <linux/pid_namespace.h>
#include <linux/sched/task.h>
#include <ksu/compat/fs.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/tie.h>

struct use {
	struct hlist_node node;
	const void *object;
	const struct ksu_outsider *outsider;
};

/* The table is hashed by the address of the object, and is filled at the first lookup. */
struct use_index {
	DECLARE_HASHTABLE(table, 10);
	bool filled;
};

DEFINE_KSU_SAVE_SLOT(uses, struct use_index, NULL, NULL);

static const struct ksu_outsider *find_outsider(struct ksu_save *s, const void *object)
{
	struct use *use;

	hash_for_each_possible(uses(s)->table, use, node, (unsigned long)object)
		if (use->object == object)
			return use->outsider;
	return NULL;
}

/* Records that @outsider uses @object. Returns true if it is the first to be recorded. */
static bool add_use(struct ksu_save *s, const void *object, const struct ksu_outsider *outsider)
{
	struct use *use;

	if (!object || find_outsider(s, object))
		return false;
	use = ksu_save_alloc(s, sizeof(*use));
	if (!use)
		return false;
	use->object = object;
	use->outsider = outsider;
	hash_add(uses(s)->table, &use->node, (unsigned long)object);
	return true;
}

static void index_task(struct ksu_save *s, struct task_struct *task)
{
	struct ksu_outsider *outsider = ksu_save_alloc(s, sizeof(*outsider));
	struct file *file;

	if (!outsider)
		return;
	outsider->pid = task_tgid_nr(task);
	get_task_comm(outsider->comm, task);

	add_use(s, READ_ONCE(task->fs), outsider);
	if (!add_use(s, READ_ONCE(task->files), outsider))
		return;
	for (unsigned int fd = 0; (file = ksu_next_file(task, &fd)); fd++) {
		/* An O_PATH file gives no access to its inode. */
		if (!ksu_file_is_held(task, file) && add_use(s, file, outsider) &&
		    !(file->f_mode & FMODE_PATH))
			add_use(s, file_inode(file), outsider);
		fput(file);
		cond_resched();
	}
}

/*
 * Returns the first task whose id is at least *@nr, with a reference, and advances *@nr
 * past that id. Returns NULL if there is none.
 */
static struct task_struct *next_task_by_id(pid_t *nr)
{
	struct task_struct *task = NULL;
	struct pid *pid;

	rcu_read_lock();
	while (!task && (pid = find_ge_pid(*nr, &init_pid_ns))) {
		*nr = pid_nr(pid) + 1;
		task = get_pid_task(pid, PIDTYPE_PID);
	}
	rcu_read_unlock();
	return task;
}

static void index_outsiders(struct ksu_save *s)
{
	struct task_struct *task;
	pid_t nr = 1;

	uses(s)->filled = true;
	while ((task = next_task_by_id(&nr))) {
		if (!(task->flags & PF_KTHREAD) && !ksu_task_is_kept(task))
			index_task(s, task);
		put_task_struct(task);
	}
}

const struct ksu_outsider *ksu_outsider_of(struct ksu_save *s, const void *object)
{
	if (!uses(s)->filled)
		index_outsiders(s);
	return find_outsider(s, object);
}

bool ksu_refuse_shared(struct ksu_save *s, const void *object, const char *what)
{
	const struct ksu_outsider *outsider = ksu_outsider_of(s, object);

	if (outsider)
		ksu_refuse(s, "%s is shared with pid %d (%s), which is not kept", what,
			   outsider->pid, outsider->comm);
	return outsider;
}
