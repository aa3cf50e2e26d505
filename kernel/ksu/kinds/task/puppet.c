// SPDX-License-Identifier: GPL-2.0
/*
 * Creates and runs puppets. A puppet is a restored task before the commit. It only
 * runs the steps that the loader requests, one at a time and while the loader waits,
 * so a restore does without barriers and locks.
 *
 * A puppet runs its steps in task work inside get_signal(), which is where the task
 * was parked in the old kernel. Once it is released, it goes on from there as a
 * parked task does.
 */

#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/ksu.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/slab.h>
#include <linux/task_work.h>
#include <linux/xarray.h>
#include <ksu/compat/task.h>
#include <ksu/kinds/task_parts.h>

#include "pid.h"

/*
 * @requested tells the puppet to run @step on @obj, and @done says that @result is
 * ready. If @step is NULL, the puppet returns to user mode instead or, if @dies is
 * set, exits with @exit_status.
 */
struct puppet {
	struct callback_head work;
	struct completion requested, done;
	struct ksu_restore *r;
	struct ksu_object *obj;
	ksu_step_t step;
	int result;
	bool dies;
	int exit_status;
};

/*
 * The puppets, by the id of their task records. A puppet frees itself after it has
 * been erased from here.
 */
DEFINE_KSU_RESTORE_XARRAY(puppets);

/* The task that is cloning a puppet at the moment, or NULL. */
DEFINE_KSU_RESTORE_SLOT(spawner, struct task_struct *, NULL, NULL);

/* Returns whether the current task is cloning a puppet, which no limit on tasks may prevent. */
bool ksu_is_spawning(void)
{
	struct ksu_restore *r = ksu_current_restore();

	return r && *spawner(r) == current;
}

static void die(int status)
{
	/* The exit must not write to user memory, which other tasks may share. */
	current->clear_child_tid = NULL;
	current->robust_list = NULL;
	do_exit(status);
}

static void run_steps(struct callback_head *work)
{
	struct puppet *puppet = container_of(work, struct puppet, work);
	bool dies, notified = false;
	int status;

	current->ksu.restore = puppet->r;
	for (;;) {
		complete(&puppet->done);
		wait_for_completion_state(&puppet->requested, TASK_IDLE);
		/* This would interrupt the steps. take_over_init() says why it may be set. */
		notified |= test_and_clear_thread_flag(TIF_NOTIFY_SIGNAL);
		if (!puppet->step)
			break;
		puppet->result = puppet->step(puppet->r, puppet->obj);
	}
	current->ksu.restore = NULL;

	dies = puppet->dies;
	status = puppet->exit_status;
	kfree(puppet);
	if (dies)
		die(status);

	if (notified)
		set_notify_signal(current);
	spin_lock_irq(&ksu_sighand(current)->siglock);
	recalc_sigpending();
	spin_unlock_irq(&ksu_sighand(current)->siglock);
}

/*
 * This is the first function that a puppet runs. It leaves the steps to task work,
 * because ret_from_fork zeroes a register after this returns, and would so undo its
 * restore.
 */
static int puppet_start(void *data)
{
	struct puppet *puppet = data;

	init_task_work(&puppet->work, run_steps);
	return task_work_add(current, &puppet->work, TWA_SIGNAL);
}

/*
 * PID 1 cannot be cloned, as this boot has one. Instead that task is interrupted, and
 * becomes the puppet. So all that the kernel knows about its init stays true.
 *
 * If it is on its way to user mode just then, it may run the work before it has seen
 * TIF_NOTIFY_SIGNAL, and even outside get_signal(). It needs that flag back when it is
 * released, so that its restored system call is restarted.
 */
static int take_over_init(struct puppet *puppet, struct pid *pid)
{
	guard(rcu)();
	init_task_work(&puppet->work, run_steps);
	return task_work_add(pid_task(pid, PIDTYPE_PID), &puppet->work, TWA_SIGNAL);
}

/* A clone that has failed may have freed its pid. */
static bool is_reserved(struct pid *pid)
{
	guard(rcu)();
	return find_pid_ns(pid_nr(pid), &init_pid_ns) == pid && !pid_has_task(pid, PIDTYPE_PID);
}

static int clone_puppet(struct puppet *puppet, struct pid *pid, bool is_thread)
{
	struct kernel_clone_args args = {
		.flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_UNTRACED,
		.fn = puppet_start,
		.fn_arg = puppet,
		.ksu_pid = pid,
	};
	pid_t nr;

	if (is_thread)
		args.flags |= CLONE_THREAD | CLONE_SIGHAND;
	else
		args.exit_signal = SIGCHLD;

	if (!is_reserved(pid))
		return -EEXIST;
	*spawner(puppet->r) = current;
	nr = kernel_clone(&args);
	*spawner(puppet->r) = NULL;
	return min(nr, 0);
}

/*
 * Creates the puppet for the task record @obj by cloning the current task. A leader
 * becomes a new process, and any other task becomes a thread of the caller's process.
 */
int ksu_puppet_spawn(struct ksu_restore *r, struct ksu_object *obj)
{
	struct pid *pid = ksu_restore_get(r, ksu_rec(obj, task)->pid);
	struct puppet *puppet = kzalloc(sizeof(*puppet), GFP_KERNEL);
	int err;

	if (!puppet)
		return -ENOMEM;
	init_completion(&puppet->requested);
	init_completion(&puppet->done);
	puppet->r = r;

	err = xa_insert(puppets(r), obj->id, puppet, GFP_KERNEL);
	if (!err && ksu_is_init(obj))
		err = take_over_init(puppet, pid);
	else if (!err)
		err = clone_puppet(puppet, pid, obj != ksu_first_child(obj->parent, task));
	if (err) {
		xa_erase(puppets(r), obj->id);
		kfree(puppet);
		return ksu_restore_fail(r, err, "cannot create pid %d: %pe", pid_nr(pid),
					ERR_PTR(err));
	}

	wait_for_completion(&puppet->done);
	obj->live = get_pid_task(pid, PIDTYPE_PID);
	return ksu_is_init(obj) ? ksu_init_reset(r, obj) : 0;
}

/*
 * @id is that of a task record, or of a process record, which stands for one of its
 * live threads.
 */
static struct puppet *find_puppet(struct ksu_restore *r, ksu_id_t id, struct task_struct **task)
{
	struct ksu_object *target = ksu_image_object(&r->image, id), *thread;

	*task = target->live;
	ksu_for_each_child(thread, target, task)
		if (thread->live == target->live)
			return xa_load(puppets(r), thread->id);
	return xa_load(puppets(r), id);
}

int ksu_restore_in_task(struct ksu_restore *r, ksu_id_t id, ksu_step_t step,
			struct ksu_object *obj)
{
	struct task_struct *task;
	struct puppet *puppet = find_puppet(r, id, &task);

	if (!puppet)
		return -ESRCH;
	if (task == current)
		return step(r, obj);

	puppet->step = step;
	puppet->obj = obj;
	complete(&puppet->requested);
	wait_for_completion(&puppet->done);
	return puppet->result;
}

static bool is_asleep(struct task_struct *task)
{
	/* Its state would not tell, because it may have been preempted on its way to sleep. */
	if (task_is_runnable(task))
		return false;
	/* A task leaves the run queue before it leaves the CPU, so read the two in that order. */
	smp_rmb();
	/* Pairs with finish_task(). */
	return !smp_load_acquire(&task->on_cpu);
}

/*
 * Waits until @task is asleep and off the CPU. Until then, a context switch may
 * overwrite its saved registers and its statistics.
 */
void ksu_puppet_wait_asleep(struct task_struct *task)
{
	while (!is_asleep(task))
		usleep_range(10, 100);
}

static void end_steps(struct puppet *puppet)
{
	puppet->step = NULL;
	complete(&puppet->requested);
}

/*
 * Makes the task exit with @status, if it is still a puppet, and waits until it has.
 *
 * The init of a pid namespace does not get that far while other pids are in use there. Those
 * may be of puppets, of zombies whose parent is a puppet, or the restore's own. It has closed
 * its files by then, and is left to finish by itself.
 */
void ksu_puppet_exit(struct ksu_restore *r, struct ksu_object *obj, int status)
{
	struct puppet *puppet = xa_erase(puppets(r), obj->id);
	struct task_struct *task = obj->live;

	ksu_reboot_if_init(obj);
	if (!puppet)
		return;

	puppet->dies = true;
	puppet->exit_status = status;
	end_steps(puppet);

	while (!READ_ONCE(task->exit_state) && !ksu_is_ending_pid_ns(task))
		usleep_range(50, 200);
	/* Wait until exit_notify() has notified the parent, which it does under this lock. */
	read_lock(&tasklist_lock);
	read_unlock(&tasklist_lock);
}

/* Lets the task return to user mode, if it is still a puppet. */
void ksu_puppet_release(struct ksu_restore *r, struct ksu_object *obj)
{
	struct puppet *puppet = xa_erase(puppets(r), obj->id);

	if (puppet)
		end_steps(puppet);
}
