// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores CPU times and the other figures of getrusage() and /proc/PID/io.
 * Zombies have them too.
 */

#include <linux/sched/cputime.h>
#include <linux/sched/signal.h>
#include <linux/task_io_accounting_ops.h>
#include <ksu/compat/task.h>
#include <ksu/kinds/async_io.h>
#include <ksu/kinds/task_parts.h>

static void save_io(struct ksu_save *s, const struct task_io_accounting *io, ksu_id_t id)
{
	struct ksu_io_usage_rec rec = {};

	ksu_copy_syscall_io(&rec, io);
	ksu_copy_storage_io(&rec, io);
	if (memchr_inv(&rec, 0, sizeof(rec)))
		ksu_emit(s, io_usage, 0, id, &rec);
}

void ksu_usage_save_task(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	struct ksu_task_usage_rec rec = {
		.guest_time = task_gtime(task),
		.run_time = task_sched_runtime(task),
		.minor_faults = task->min_flt,
		.major_faults = task->maj_flt,
		.voluntary_switches = task->nvcsw,
		.involuntary_switches = task->nivcsw,
	};

	task_cputime(task, &rec.user_time, &rec.system_time);
	task_cputime_adjusted(task, &rec.reported_user_time, &rec.reported_system_time);
	ksu_emit(s, task_usage, 0, id, &rec);
	save_io(s, &task->ioac, id);
}

static void restore_reported(struct prev_cputime *reported, u64 user_time, u64 system_time)
{
	reported->utime = user_time;
	reported->stime = system_time;
}

int ksu_usage_restore_task(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_task_usage_rec *rec = ksu_rec(obj, task_usage);
	struct task_struct *task = ksu_owner(obj);

	ksu_puppet_wait_asleep(task);
	task->utime = rec->user_time;
	task->stime = rec->system_time;
	task->gtime = rec->guest_time;
	task->se.sum_exec_runtime = rec->run_time;
	restore_reported(&task->prev_cputime, rec->reported_user_time, rec->reported_system_time);
	task->min_flt = rec->minor_faults;
	task->maj_flt = rec->major_faults;
	task->nvcsw = rec->voluntary_switches;
	task->nivcsw = rec->involuntary_switches;
	return 0;
}

/* An io_uring worker is not restored, so its usage counts as that of a thread that has exited. */
static void add_worker(struct ksu_process_usage_rec *rec, struct task_io_accounting *io,
		       struct task_struct *worker)
{
	u64 user_time, system_time;

	task_cputime(worker, &user_time, &system_time);
	rec->user_time += user_time;
	rec->system_time += system_time;
	rec->run_time += task_sched_runtime(worker);
	rec->minor_faults += worker->min_flt;
	rec->major_faults += worker->maj_flt;
	rec->voluntary_switches += worker->nvcsw;
	rec->involuntary_switches += worker->nivcsw;
	rec->blocks_in += task_io_get_inblock(worker);
	rec->blocks_out += task_io_get_oublock(worker);
	task_io_accounting_add(io, &worker->ioac);
}

void ksu_usage_save_process(struct ksu_save *s, struct task_struct *leader, ksu_id_t id)
{
	const struct signal_struct *sig = leader->signal;
	struct ksu_process_usage_rec own = {
		.user_time = sig->utime,
		.system_time = sig->stime,
		.guest_time = sig->gtime,
		.run_time = sig->sum_sched_runtime,
		.minor_faults = sig->min_flt,
		.major_faults = sig->maj_flt,
		.voluntary_switches = sig->nvcsw,
		.involuntary_switches = sig->nivcsw,
		.blocks_in = sig->inblock,
		.blocks_out = sig->oublock,
		.max_rss_pages = sig->maxrss,
	};
	struct ksu_process_usage_rec children = {
		.children = true,
		.user_time = sig->cutime,
		.system_time = sig->cstime,
		.guest_time = sig->cgtime,
		.minor_faults = sig->cmin_flt,
		.major_faults = sig->cmaj_flt,
		.voluntary_switches = sig->cnvcsw,
		.involuntary_switches = sig->cnivcsw,
		.blocks_in = sig->cinblock,
		.blocks_out = sig->coublock,
		.max_rss_pages = sig->cmaxrss,
	};
	struct task_io_accounting io = sig->ioac;
	struct task_struct *task;

	rcu_read_lock();
	for_each_thread(leader, task)
		if (ksu_task_is_io_worker(task))
			add_worker(&own, &io, task);
	rcu_read_unlock();

	thread_group_cputime_adjusted(leader, &own.reported_user_time, &own.reported_system_time);
	ksu_emit(s, process_usage, 0, id, &own);
	ksu_emit(s, process_usage, 0, id, &children);
	save_io(s, &io, id);
}

static void restore_own(struct signal_struct *sig, const struct ksu_process_usage_rec *rec)
{
	sig->utime = rec->user_time;
	sig->stime = rec->system_time;
	sig->gtime = rec->guest_time;
	sig->sum_sched_runtime = rec->run_time;
	sig->min_flt = rec->minor_faults;
	sig->maj_flt = rec->major_faults;
	sig->nvcsw = rec->voluntary_switches;
	sig->nivcsw = rec->involuntary_switches;
	sig->inblock = rec->blocks_in;
	sig->oublock = rec->blocks_out;
	sig->maxrss = rec->max_rss_pages;
	restore_reported(&sig->prev_cputime, rec->reported_user_time, rec->reported_system_time);
}

static void restore_children(struct signal_struct *sig, const struct ksu_process_usage_rec *rec)
{
	sig->cutime = rec->user_time;
	sig->cstime = rec->system_time;
	sig->cgtime = rec->guest_time;
	sig->cmin_flt = rec->minor_faults;
	sig->cmaj_flt = rec->major_faults;
	sig->cnvcsw = rec->voluntary_switches;
	sig->cnivcsw = rec->involuntary_switches;
	sig->cinblock = rec->blocks_in;
	sig->coublock = rec->blocks_out;
	sig->cmaxrss = rec->max_rss_pages;
}

int ksu_usage_restore_process(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_process_usage_rec *rec = ksu_rec(obj, process_usage);
	struct signal_struct *sig = ksu_owner(obj)->signal;

	write_seqlock_irq(&sig->stats_lock);
	if (rec->children)
		restore_children(sig, rec);
	else
		restore_own(sig, rec);
	write_sequnlock_irq(&sig->stats_lock);
	return 0;
}

static const char *io_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	if (obj->parent->type != KSU_TYPE_task && obj->parent->type != KSU_TYPE_process)
		return "it belongs to no task or process";
	return NULL;
}

/* The counters are set at the commit, so that the restore's own I/O does not count. */
static void io_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_io_usage_rec *rec = ksu_rec(obj, io_usage);
	struct task_struct *task = ksu_owner(obj);
	struct task_io_accounting *io;

	io = obj->parent->type == KSU_TYPE_task ? &task->ioac : &task->signal->ioac;
	ksu_copy_syscall_io(io, rec);
	ksu_copy_storage_io(io, rec);
}

static const struct ksu_kind io_kind = {
	.validate = io_validate,
	.commit = io_commit,
};

ksu_register_kind(io_usage, io_kind);
