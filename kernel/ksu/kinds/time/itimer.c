// SPDX-License-Identifier: GPL-2.0
/* Saves and restores the timers of setitimer() and alarm(). */

#include <linux/hrtimer.h>
#include <linux/posix-timers.h>
#include <linux/sched/signal.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/all.h>

static void itimers_seal(struct ksu_save *s, void *live, ksu_id_t process)
{
	struct task_struct *task = live;
	struct signal_struct *sig = task->signal;
	struct sighand_struct *sighand = unrcu_pointer(task->sighand);
	struct ksu_itimers_rec rec;

	lockdep_assert_irqs_disabled();

	spin_lock(&sighand->siglock);
	rec = (struct ksu_itimers_rec) {
		.real_armed = hrtimer_is_queued(&sig->real_timer),
		.real_deadline = hrtimer_get_expires(&sig->real_timer),
		.real_interval = sig->it_real_incr,
		.virtual_deadline = min_t(u64, sig->it[CPUCLOCK_VIRT].expires, KTIME_MAX),
		.virtual_interval = sig->it[CPUCLOCK_VIRT].incr,
		.prof_deadline = min_t(u64, sig->it[CPUCLOCK_PROF].expires, KTIME_MAX),
		.prof_interval = sig->it[CPUCLOCK_PROF].incr,
		.next_id = sig->next_posix_timer_id,
	};
	spin_unlock(&sighand->siglock);
	ksu_emit(s, itimers, 0, process, &rec);
}

static void itimers_save(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	ksu_save_on_seal(s, itimers_seal, task, id);
}

static const char *itimers_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_itimers_rec *rec = ksu_rec(obj, itimers);

	if ((rec->real_deadline | rec->real_interval | rec->virtual_deadline |
	     rec->virtual_interval | rec->prof_deadline | rec->prof_interval) < 0)
		return "negative time";
	if (ksu_next_of_type(obj->sibling, KSU_TYPE_itimers))
		return "a process has two sets of interval timers";
	return NULL;
}

static int itimers_link(struct ksu_restore *r, struct ksu_object *obj)
{
	struct task_struct *task = ksu_restore_get(r, obj->parent->id);

	if (IS_ERR_OR_NULL(task) || task->exit_state)
		return ksu_restore_fail(r, -ESRCH, "a dead process has timers");
	obj->live = task;
	return 0;
}

static void arm_cpu_itimer(struct task_struct *task, unsigned int clock, u64 deadline, u64 interval)
{
	lockdep_assert_task_sighand_held(task);

	task->signal->it[clock] = (struct cpu_itimer){ .expires = deadline, .incr = interval };
	if (deadline)
		set_process_cpu_timer(task, clock, &deadline, NULL);
}

static void itimers_arm(struct ksu_object *obj)
{
	const struct ksu_itimers_rec *rec = ksu_rec(obj, itimers);
	struct task_struct *task = obj->live;
	struct signal_struct *sig = task->signal;
	struct sighand_struct *sighand;
	unsigned long flags;

	sighand = lock_task_sighand(task, &flags);
	if (!sighand)
		return;
	/* If the process has been killed, it may already have cancelled its timers on exit. */
	if (!(sig->flags & SIGNAL_GROUP_EXIT)) {
		sig->next_posix_timer_id = rec->next_id;
		sig->it_real_incr = rec->real_interval;
		hrtimer_set_expires(&sig->real_timer, rec->real_deadline);
		if (rec->real_armed)
			hrtimer_restart(&sig->real_timer);
		arm_cpu_itimer(task, CPUCLOCK_VIRT, rec->virtual_deadline, rec->virtual_interval);
		arm_cpu_itimer(task, CPUCLOCK_PROF, rec->prof_deadline, rec->prof_interval);
	}
	spin_unlock_irqrestore(&sighand->siglock, flags);
}

/*
 * The timers start only once the restored signals are queued, so that a new signal can
 * merge with one that was pending.
 */
static void itimers_commit_all(struct ksu_restore *r)
{
	struct ksu_object *obj;

	ksu_for_each_object(obj, &r->image, itimers)
		itimers_arm(obj);
}

static const struct ksu_kind itimers_kind = {
	.stage		= KSU_STAGE_TIMERS,
	.save_process	= itimers_save,
	.validate	= itimers_validate,
	.link		= itimers_link,
	.commit_all	= itimers_commit_all,
};
ksu_register_kind(itimers, itimers_kind);
