// SPDX-License-Identifier: GPL-2.0
/*
 * The marks that say which tasks are kept. They change under ksu_lock, and under
 * the read side of tasklist_lock, which keeps a fork from missing the change.
 */

#include <linux/ksu.h>
#include <linux/pid_namespace.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <ksu/engine/access.h>
#include <ksu/engine/mark.h>
#include <ksu/engine/save.h>

struct change {
	u8 clear, set;
};

bool ksu_task_is_kept(const struct task_struct *task)
{
	return READ_ONCE(task->ksu.marks);
}

/* A child inherits the marks. Only a new thread inherits the number of updates. */
void ksu_fork(struct task_struct *child)
{
	lockdep_assert_held_write(&tasklist_lock);

	child->ksu = (struct ksu_task_state){
		.marks = current->ksu.marks,
		.updates = same_thread_group(child, current) ? current->ksu.updates : 0,
	};
}

static int change_process(struct task_struct *process, void *data)
{
	const struct change *change = data;
	struct task_struct *task;

	lockdep_assert_held(&ksu_lock);
	lockdep_assert_held(&tasklist_lock);

	for_each_thread(process, task)
		WRITE_ONCE(task->ksu.marks, (task->ksu.marks & ~change->clear) | change->set);
	return 1;
}

static struct task_struct *find_process(pid_t nr)
{
	struct task_struct *process = pid_task(find_pid_ns(nr, &init_pid_ns), PIDTYPE_TGID);

	return process && !(process->flags & PF_KTHREAD) ? process : NULL;
}

/* Sets or clears @mark in each process and its descendants. A bad pid changes nothing. */
int ksu_mark_trees(const pid_t *pids, size_t nr_pids, u8 mark, bool set)
{
	struct change change = { .clear = mark, .set = set ? mark : 0 };
	int err = 0;
	size_t i;

	rcu_read_lock();
	for (i = 0; i < nr_pids && !err; i++) {
		if (pids[i] <= 1)
			err = pids[i] == 1 ? -EINVAL : -ESRCH;
		else if (!find_process(pids[i]))
			err = -ESRCH;
	}
	for (i = 0; i < nr_pids && !err; i++) {
		struct task_struct *root;

		read_lock(&tasklist_lock);
		root = find_process(pids[i]);
		if (root)
			change_process(root, &change);
		read_unlock(&tasklist_lock);
		if (root)
			walk_process_tree(root, change_process, &change);
	}
	rcu_read_unlock();
	return err;
}

/* Sets @mark in every process of user space, and clears it in the caller's. */
int ksu_mark_system(u8 mark)
{
	struct change set = { .set = mark }, clear = { .clear = mark };
	struct task_struct *process;

	if (is_global_init(current))
		return -EINVAL;

	read_lock(&tasklist_lock);
	for_each_process(process)
		if (same_thread_group(process, current))
			change_process(process, &clear);
		else if (!(process->flags & PF_KTHREAD))
			change_process(process, &set);
	read_unlock(&tasklist_lock);
	return 0;
}

bool ksu_init_is_kept(void)
{
	guard(rcu)();
	return ksu_task_is_kept(find_process(1));
}

void ksu_unmark_all(u8 mark)
{
	struct change change = { .clear = mark };
	struct task_struct *process;

	read_lock(&tasklist_lock);
	for_each_process(process)
		change_process(process, &change);
	read_unlock(&tasklist_lock);
}

bool ksu_anything_marked(void)
{
	struct task_struct *process;
	bool marked = false;

	read_lock(&tasklist_lock);
	for_each_process(process)
		marked |= ksu_task_is_kept(process);
	read_unlock(&tasklist_lock);
	return marked;
}
