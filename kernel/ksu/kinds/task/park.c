// SPDX-License-Identifier: GPL-2.0
/*
 * Parks the kept tasks: stops them on their way back to user mode, where their kernel
 * stacks hold nothing that matters.
 *
 * The freezer cannot do that, because it stops sleeping tasks in the middle of their
 * system calls. Instead each task is interrupted as if by a signal, and sleeps in
 * get_signal().
 */

#include <linux/delay.h>
#include <linux/ksu.h>
#include <linux/ksu_notify.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/async_io.h>
#include <ksu/kinds/resume.h>
#include <ksu/limits.h>

#include "park.h"
#include "pid.h"

/* While a task may be waiting for a parked one, all run for a moment at this interval. */
#define RESPITE_INTERVAL	HZ
#define RESPITE_MS		200

/*
 * A task in KSU_PARK_PARKED still dies when it is killed, because a sibling thread
 * that execs or exits waits for that. Once all tasks have parked they become
 * KSU_PARK_UNKILLABLE, and nothing wakes them. The save relies on that.
 */
enum ksu_park_state {
	KSU_PARK_NONE,
	KSU_PARK_ASKED,
	KSU_PARK_PARKED,
	KSU_PARK_UNKILLABLE,
};

/*
 * Guards task->ksu.park. It nests inside tasklist_lock and outside siglock. It is
 * static because tasks take it in ksu_park(), which may run after the save has ended.
 */
static DEFINE_SPINLOCK(park_lock);

/* Returns the state for the current task to sleep in, or TASK_RUNNING if it is to go on. */
static unsigned int sleep_state(void)
{
	lockdep_assert_held(&park_lock);

	if (current->ksu.park == KSU_PARK_UNKILLABLE)
		return TASK_IDLE | TASK_FREEZABLE;

	/* A vfork child must go on, because its parent cannot park until it execs or exits. */
	if (current->ksu.park == KSU_PARK_NONE || fatal_signal_pending(current) ||
	    current->vfork_done) {
		current->ksu.park = KSU_PARK_NONE;
		return TASK_RUNNING;
	}

	current->ksu.park = KSU_PARK_PARKED;
	return TASK_KILLABLE | TASK_NOLOAD | TASK_FREEZABLE;
}

static bool is_asked(void)
{
	return READ_ONCE(current->ksu.park) == KSU_PARK_ASKED;
}

/*
 * Parks the current task, which is in get_signal(). Only the task itself clears
 * JOBCTL_KSU_PARK, so it comes here and prepares to resume its system call even if
 * the pause is already over. TIF_SIGPENDING stays set while the task is parked, so
 * that signals are queued without waking it.
 */
void ksu_park(void)
{
	struct sighand_struct *sighand = unrcu_pointer(current->sighand);
	unsigned int state;

	spin_lock_irq(&sighand->siglock);
	current->jobctl &= ~JOBCTL_KSU_PARK;
	spin_unlock_irq(&sighand->siglock);

	ksu_wait_for_async_io(is_asked);
	ksu_resume_park();

	spin_lock(&park_lock);
	while ((state = sleep_state()) != TASK_RUNNING) {
		set_current_state(state);
		spin_unlock(&park_lock);
		schedule();
		spin_lock(&park_lock);
	}
	spin_unlock(&park_lock);
}

static void ask_to_park(struct task_struct *task)
{
	/* tasklist_lock keeps task->sighand from changing. */
	struct sighand_struct *sighand = unrcu_pointer(task->sighand);

	lockdep_assert_held(&tasklist_lock);
	lockdep_assert_held(&park_lock);

	spin_lock_irq(&sighand->siglock);
	task->ksu.park = KSU_PARK_ASKED;
	task->jobctl |= JOBCTL_KSU_PARK;
	/*
	 * A stopped task wakes up to park, and stops again afterwards.
	 * JOBCTL_STOP_CONSUME stays clear, so that its parent is not notified a
	 * second time.
	 */
	if (task_is_stopped(task))
		task->jobctl = (task->jobctl & ~JOBCTL_STOPPED) | JOBCTL_STOP_PENDING;
	signal_wake_up_state(task, __TASK_STOPPED);
	spin_unlock_irq(&sighand->siglock);
}

/*
 * Returns true for the tasks that do not have to park: the caller, which may be kept
 * in a dry run; io_uring's workers; and leaders that have exited.
 */
static bool is_exempt(struct task_struct *task)
{
	return task == current || ksu_task_is_io_worker(task) ||
	       (task->exit_state == EXIT_ZOMBIE && thread_group_leader(task));
}

/*
 * Returns true for a helper whose exit the kernel awaits, such as modprobe. It must go on,
 * because the task that has asked for it cannot park until then.
 */
static bool is_awaited_helper(struct task_struct *task)
{
	lockdep_assert_held(&tasklist_lock);

	return unrcu_pointer(task->real_parent)->flags & PF_WQ_WORKER;
}

static bool is_parked(struct task_struct *task)
{
	lockdep_assert_held(&park_lock);

	/* A task's registers are in memory only once it is off the CPU: see finish_task(). */
	return task->ksu.park == KSU_PARK_PARKED && !smp_load_acquire(&task->on_cpu) &&
	       !__fatal_signal_pending(task);
}

/*
 * Asks the kept tasks to park, and returns true if there is none left to wait for. A
 * task in a system call that cannot be resumed counts only if @wait_for_unresumable.
 */
static bool ask_all(bool wait_for_unresumable)
{
	struct task_struct *process, *task;
	bool done = true;

	lockdep_assert_held(&tasklist_lock);

	for_each_process_thread(process, task) {
		/* A traced task may never park, and is refused anyway. */
		if (!ksu_task_is_kept(task) || task->ptrace || is_exempt(task) || is_parked(task))
			continue;

		if (wait_for_unresumable || !ksu_resume_blocker(task))
			done = false;
		if (task->ksu.park == KSU_PARK_NONE && !task->vfork_done &&
		    !(task->flags & PF_EXITING) && !is_awaited_helper(task))
			ask_to_park(task);
	}
	return done;
}

static void refuse_unparked(struct ksu_save *s, struct task_struct *task)
{
	const char *blocker = ksu_resume_blocker(task);

	lockdep_assert_held(&tasklist_lock);

	s->where = (struct ksu_where){ .kind = KSU_BLOCKER_TASK, .task = task };
	if (ksu_awaits_permission(task)) {
		ksu_refuse_as_passing(s);
		blocker = "a wait for the permission of a fanotify listener";
	}
	if (task->ptrace)
		ksu_refuse(s, "a traced process cannot be carried (its tracer is pid %d)",
			   unrcu_pointer(task->parent)->tgid);
	else if (blocker)
		ksu_refuse(s, "%s cannot be resumed", blocker);
	else if (task->vfork_done)
		ksu_refuse(s, "it did not pause within %d s: it is a vfork child that has yet to exec or exit",
			   KSU_PARK_TIMEOUT);
	else if (ksu_is_ending_pid_ns(task))
		ksu_refuse(s, "it did not pause within %d s: it is an init that has exited, and waits until the other processes of its pid namespace are reaped",
			   KSU_PARK_TIMEOUT);
	else
		ksu_refuse(s, "it did not pause within %d s: it is in state %c, in %ps",
			   KSU_PARK_TIMEOUT, task_state_to_char(task), (void *)get_wchan(task));
	s->where = (struct ksu_where){};
}

static void make_unkillable(struct ksu_save *s, struct task_struct *task)
{
	task->ksu.park = KSU_PARK_UNKILLABLE;
	/*
	 * The save would describe the request better. But in an update the freezer
	 * runs first, and would make the request fail.
	 */
	if (IS_ENABLED(CONFIG_IO_URING) && !s->dry_run && ksu_io_uring_in_flight(task)) {
		s->where = (struct ksu_where){ .kind = KSU_BLOCKER_TASK, .task = task };
		ksu_refuse(s, "an io_uring request that is still in flight cannot be carried");
		s->where = (struct ksu_where){};
	}
}

/* Makes the parked tasks unkillable, and refuses those that should have parked and have not. */
static void finish_parking(struct ksu_save *s)
{
	struct task_struct *process, *task;

	lockdep_assert_held(&tasklist_lock);
	lockdep_assert_held(&park_lock);

	for_each_process_thread(process, task) {
		if (!ksu_task_is_kept(task))
			continue;
		if (task->ptrace || !(is_exempt(task) || task->ksu.park == KSU_PARK_PARKED))
			refuse_unparked(s, task);
		else if (task->ksu.park == KSU_PARK_PARKED)
			make_unkillable(s, task);
	}
}

static bool may_wait_for_parked(void)
{
	struct task_struct *process, *task;

	guard(rcu)();
	for_each_process_thread(process, task)
		if (ksu_task_is_kept(task) &&
		    (READ_ONCE(task->vfork_done) || ksu_is_ending_pid_ns(task)))
			return true;
	return false;
}

/*
 * A task that waits for the permission of a fanotify listener cannot park, and the listener
 * may need any other task to decide. So all go on until no kept task waits, or until @deadline.
 */
static void let_listeners_answer(unsigned long deadline)
{
	while (ksu_awaits_permission(NULL) && time_before(jiffies, deadline) &&
	       !task_sigpending(current)) {
		ksu_unpark_all();
		usleep_range(200, 400);
	}
}

/**
 * ksu_park_all() - park the kept tasks, and make them unkillable
 * @s: The save, which gets a blocker for each task that does not park in time.
 *
 * Tasks may fork until they park, so the task list is read again and again. A vfork
 * child may be waiting for a task that has parked, as when posix_spawn() opens a FIFO.
 * An init that exits may be waiting for one to reap a process of its pid namespace. So if
 * either is slow, all tasks are let go for a moment.
 *
 * Return: 0, or -EINTR if the caller gets a signal. In either case the caller
 * must call ksu_unpark_all() to let the tasks go on.
 */
int ksu_park_all(struct ksu_save *s)
{
	unsigned long deadline = jiffies + KSU_PARK_TIMEOUT * HZ;
	unsigned long unresumable_deadline = jiffies + msecs_to_jiffies(KSU_UNRESUMABLE_MS);
	unsigned long respite = jiffies + RESPITE_INTERVAL;
	unsigned long delay_us = 100;
	bool done;

	do {
		/* The last second is left for all the others to park. */
		let_listeners_answer(deadline - HZ);
		read_lock(&tasklist_lock);
		spin_lock(&park_lock);
		done = ask_all(time_before(jiffies, unresumable_deadline)) ||
		       time_after(jiffies, deadline);
		if (done)
			finish_parking(s);
		spin_unlock(&park_lock);
		read_unlock(&tasklist_lock);
		if (done)
			return 0;

		if (time_in_range(jiffies, respite, deadline - RESPITE_INTERVAL) &&
		    may_wait_for_parked()) {
			ksu_unpark_all();
			msleep(RESPITE_MS);
			respite = jiffies + RESPITE_INTERVAL;
			unresumable_deadline = jiffies + msecs_to_jiffies(KSU_UNRESUMABLE_MS);
		}
		usleep_range(delay_us, 2 * delay_us);
		delay_us = min(2 * delay_us, 4 * USEC_PER_MSEC);
	} while (!task_sigpending(current));

	return -EINTR;
}

/* Returns whether all threads of @process stay as they are until ksu_unpark_all(). */
bool ksu_process_is_parked(struct task_struct *process)
{
	struct task_struct *task;

	lockdep_assert_held(&tasklist_lock);

	for_each_thread(process, task)
		if (READ_ONCE(task->ksu.park) != KSU_PARK_UNKILLABLE && !is_exempt(task))
			return false;
	return true;
}

void ksu_unpark_all(void)
{
	struct task_struct *process, *task;

	read_lock(&tasklist_lock);
	spin_lock(&park_lock);
	for_each_process_thread(process, task) {
		if (task->ksu.park >= KSU_PARK_PARKED)
			wake_up_state(task, TASK_UNINTERRUPTIBLE);
		task->ksu.park = KSU_PARK_NONE;
	}
	spin_unlock(&park_lock);
	read_unlock(&tasklist_lock);
}
