// SPDX-License-Identifier: GPL-2.0
/* Saves and restores a thread's scheduling policy, priorities, CPU affinity and timer slack. */

#define pr_fmt(fmt) "ksu: " fmt

#include <linux/cpumask.h>
#include <linux/cpuset.h>
#include <linux/iocontext.h>
#include <linux/ioprio.h>
#include <ksu/compat/task.h>
#include <ksu/engine/feature.h>
#include <ksu/kinds/task_parts.h>

static void save_policy(struct task_struct *task, struct ksu_scheduling_rec *rec)
{
	struct sched_attr attr = {};

	ksu_task_get_sched_extras(task, &attr);
	rec->policy = task->policy;
	rec->flags = attr.sched_flags;
	rec->nice = task_nice(task);
	rec->priority = task->rt_priority;
	rec->runtime = attr.sched_runtime;
	rec->util_min = attr.sched_util_min;
	rec->util_max = attr.sched_util_max;
	if (task->sched_reset_on_fork)
		rec->flags |= SCHED_FLAG_RESET_ON_FORK;

	if (task->policy == SCHED_DEADLINE && task->exit_state) {
		/* A dead task has given its bandwidth back, and might not be admitted again. */
		rec->policy = SCHED_NORMAL;
	} else if (task->policy == SCHED_DEADLINE) {
		rec->flags |= task->dl.flags & (SCHED_FLAG_RECLAIM | SCHED_FLAG_DL_OVERRUN);
		rec->runtime = task->dl.dl_runtime;
		rec->deadline = task->dl.dl_deadline;
		rec->period = task->dl.dl_period;
	}
}

static void need_policy(struct ksu_save *s, const struct ksu_scheduling_rec *rec)
{
	if (rec->policy == SCHED_EXT)
		ksu_need(s, "sched_ext");
	if (rec->policy != SCHED_DEADLINE && rec->runtime)
		ksu_need(s, "sched_slice");
	if (rec->flags & SCHED_FLAG_UTIL_CLAMP)
		ksu_need(s, "sched_uclamp");
}

/*
 * Returns true if @task is bound to only some of the CPUs, and stores them in @cpus.
 * These are the CPUs that it has asked for, even if its cpuset allows it fewer at
 * present.
 */
static bool get_binding(struct task_struct *task, struct cpumask *cpus)
{
	bool asked;

	cpuset_cpus_allowed(task, cpus);

	raw_spin_lock_irq(&task->pi_lock);
	asked = task->user_cpus_ptr || !cpumask_subset(cpus, &task->cpus_mask);
	cpumask_copy(cpus, task->user_cpus_ptr ?: &task->cpus_mask);
	raw_spin_unlock_irq(&task->pi_lock);
	return asked && !cpumask_subset(cpu_active_mask, cpus);
}

static struct ksu_bytes save_cpus(struct ksu_save *s, struct task_struct *task)
{
	size_t size = BITS_TO_U64(nr_cpu_ids) * sizeof(__le64);
	struct cpumask *cpus = ksu_save_alloc(s, cpumask_size());
	unsigned int cpu;
	void *mask;

	mask = cpus && get_binding(task, cpus) ? ksu_save_alloc(s, size) : NULL;
	if (!mask)
		return (struct ksu_bytes){};

	for_each_cpu(cpu, cpus)
		__set_bit_le(cpu, mask);
	if (cpumask_and(cpus, cpus, cpu_active_mask))
		ksu_need_amount(s, "cpus", cpumask_last(cpus) + 1);
	return (struct ksu_bytes){ mask, size };
}

/*
 * This is called for dead tasks too. A query by the pid of a process returns the
 * settings of its leader, even if only other threads still run.
 */
void ksu_scheduling_save(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	struct ksu_scheduling_rec rec = {
		.cpus = save_cpus(s, task),
		.timer_slack = task->timer_slack_ns,
		.default_timer_slack = task->default_timer_slack_ns,
	};

	save_policy(task, &rec);
	need_policy(s, &rec);
	task_lock(task);
	rec.io_priority = task->io_context ? task->io_context->ioprio : IOPRIO_DEFAULT;
	task_unlock(task);
	ksu_emit(s, scheduling, 0, id, &rec);
}

static const char *scheduling_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_scheduling_rec *rec = ksu_rec(obj, scheduling);

	if (rec->nice < MIN_NICE || rec->nice > MAX_NICE || (rec->flags & ~SCHED_FLAG_ALL))
		return "its nice value or flags are out of range";
	if (IOPRIO_PRIO_CLASS(rec->io_priority) > IOPRIO_CLASS_IDLE)
		return "its I/O class is unknown";
	return IS_ALIGNED(rec->cpus.len, sizeof(__le64)) ? NULL : "its CPU mask is cut short";
}

static int install_cpus(const struct ksu_bytes *cpus)
{
	cpumask_var_t mask;
	unsigned int cpu;
	int err;

	if (!zalloc_cpumask_var(&mask, GFP_KERNEL))
		return -ENOMEM;
	for_each_possible_cpu(cpu)
		if (!cpus->len || (cpu / BITS_PER_BYTE < cpus->len && test_bit_le(cpu, cpus->data)))
			cpumask_set_cpu(cpu, mask);

	err = sched_setaffinity(0, mask);
	free_cpumask_var(mask);
	if (err != -EINVAL)
		return err;

	/* None of its CPUs is available. Let it run on any, as if its last CPU had gone offline. */
	ksu_not_carried("pid %d is no longer bound to its CPUs, which are gone", current->pid);
	return 0;
}

static int install_policy(const struct ksu_scheduling_rec *rec)
{
	struct sched_attr attr = {
		.sched_policy = rec->policy,
		.sched_flags = rec->flags,
		.sched_nice = rec->nice,
		.sched_priority = rec->priority,
		.sched_runtime = rec->runtime,
		.sched_deadline = rec->deadline,
		.sched_period = rec->period,
		.sched_util_min = rec->util_min,
		.sched_util_max = rec->util_max,
	};

	/* A real-time task has a nice value too, which applies if it returns to a normal policy. */
	set_user_nice(current, rec->nice);
	return sched_setattr_nocheck(current, &attr);
}

int ksu_scheduling_install(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_object *scheduling = ksu_first_child(obj, scheduling);
	const struct ksu_scheduling_rec *rec;
	int err;

	/* Only a dead task may lack this record. */
	if (!scheduling)
		return 0;

	rec = ksu_rec(scheduling, scheduling);
	err = install_cpus(&rec->cpus) ?: install_policy(rec);
	if (!err && (rec->io_priority != IOPRIO_DEFAULT || current->io_context))
		err = set_task_ioprio(current, rec->io_priority);
	if (err)
		return ksu_restore_fail(r, err, "pid %d: cannot restore its scheduling: %pe",
					current->pid, ERR_PTR(err));

	current->timer_slack_ns = rec->timer_slack;
	current->default_timer_slack_ns = rec->default_timer_slack;
	return 0;
}

static const struct ksu_kind scheduling_kind = {
	.validate = scheduling_validate,
};

ksu_register_kind(scheduling, scheduling_kind);
