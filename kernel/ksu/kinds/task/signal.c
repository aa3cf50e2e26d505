// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores signal actions, masks and queues, and the state of job control.
 * Timers send signals until the jump, so all of this is read at the seal.
 */

#include <linux/sched/signal.h>
#include <linux/signal.h>
#include <linux/signalfd.h>
#include <ksu/kinds/task_parts.h>
#include <ksu/kinds/task_tails.h>

static const struct {
	u32 ksu, kernel;
} job_flags[] = {
	{ KSU_JOB_STOPPED, SIGNAL_STOP_STOPPED },
	{ KSU_JOB_CONTINUED, SIGNAL_STOP_CONTINUED },
	{ KSU_JOB_TELL_STOPPED, SIGNAL_CLD_STOPPED },
	{ KSU_JOB_TELL_CONTINUED, SIGNAL_CLD_CONTINUED },
};

static u64 sigset_to_mask(const sigset_t *set)
{
	static_assert(_NSIG_WORDS == 1);
	return set->sig[0];
}

static sigset_t sigset_from_mask(u64 mask)
{
	return (sigset_t){ .sig = { mask } };
}

/* Returns @mask without SIGKILL and SIGSTOP, which cannot be blocked. */
static sigset_t blockable(u64 mask)
{
	return sigset_from_mask(mask & ~SIG_KERNEL_ONLY_MASK);
}

/* Saves the queued signals as children of @id. Returns those that are pending without a siginfo. */
static u64 save_queue(struct ksu_save *s, struct task_struct *task, struct sigpending *pending,
		      ksu_id_t id)
{
	sigset_t bare = pending->signal;
	struct sigqueue *q;

	lockdep_assert_held(&ksu_sighand(task)->siglock);

	list_for_each_entry(q, &pending->list, list) {
		struct ksu_siginfo_rec rec = { .info = KSU_BYTES_OF(q->info) };

		sigdelset(&bare, q->info.si_signo);
		/* The signal of a POSIX timer is saved with the timer. */
		if (!(q->flags & SIGQUEUE_PREALLOC))
			ksu_emit(s, siginfo, 0, id, &rec);
	}
	return sigset_to_mask(&bare);
}

static void save_actions(struct ksu_save *s, struct sighand_struct *sighand, ksu_id_t id)
{
	int signal;

	lockdep_assert_held(&sighand->siglock);

	for (signal = 1; signal <= _NSIG; signal++) {
		const struct sigaction *sa = &sighand->action[signal - 1].sa;
		struct ksu_sigaction_rec rec = {
			.signal = signal,
			.handler = (unsigned long)sa->sa_handler,
			.flags = sa->sa_flags & UAPI_SA_FLAGS,
			.restorer = (unsigned long)sa->sa_restorer,
			.mask = sigset_to_mask(&sa->sa_mask),
		};

		if (rec.handler || rec.flags || rec.restorer || rec.mask)
			ksu_emit(s, sigaction, 0, id, &rec);
	}
}

static void seal_process_signals(struct ksu_save *s, void *live, ksu_id_t process)
{
	struct ksu_process_signals_rec rec = {};
	struct task_struct *task = live;
	struct signal_struct *signal = task->signal;
	ksu_id_t id = ksu_save_new_id(s);
	int i;

	lockdep_assert_irqs_disabled();

	spin_lock(&ksu_sighand(task)->siglock);
	if (signal->flags & SIGNAL_GROUP_EXIT)
		ksu_refuse(s, "it was killed during the update");

	save_actions(s, ksu_sighand(task), process);
	rec.pending = save_queue(s, task, &signal->shared_pending, id);
	rec.unreported_stop = signal->group_exit_code;
	for (i = 0; i < ARRAY_SIZE(job_flags); i++)
		if (signal->flags & job_flags[i].kernel)
			rec.job |= job_flags[i].ksu;
	spin_unlock(&ksu_sighand(task)->siglock);
	ksu_emit(s, process_signals, id, process, &rec);
}

static void seal_task_signals(struct ksu_save *s, void *live, ksu_id_t task_id)
{
	struct task_struct *task = live;
	ksu_id_t id = ksu_save_new_id(s);
	struct ksu_task_signals_rec rec = {
		.blocked = sigset_to_mask(&task->blocked),
		.restore_mask = test_tsk_restore_sigmask(task),
		.stack = task->sas_ss_sp,
		.stack_size = task->sas_ss_size,
		.stack_flags = task->sas_ss_flags,
	};

	lockdep_assert_irqs_disabled();

	if (rec.restore_mask)
		rec.saved_mask = sigset_to_mask(&task->saved_sigmask);

	spin_lock(&ksu_sighand(task)->siglock);
	rec.pending = save_queue(s, task, &task->pending, id);
	if (task->jobctl & JOBCTL_STOP_PENDING) {
		rec.stop_signal = (task->jobctl & JOBCTL_STOP_SIGMASK) ?: SIGSTOP;
		rec.stop_awaited = task->jobctl & JOBCTL_STOP_CONSUME;
	}
	spin_unlock(&ksu_sighand(task)->siglock);
	ksu_emit(s, task_signals, id, task_id, &rec);
}

static void save_process_signals(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	ksu_save_on_seal(s, seal_process_signals, task, id);
}

static void save_task_signals(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	ksu_save_on_seal(s, seal_task_signals, task, id);
}

static const char *validate_sigaction(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_sigaction_rec *rec = ksu_rec(obj, sigaction);

	if (!rec->signal || (sig_kernel_only(rec->signal) && rec->handler))
		return "its signal is 0, or has a handler but cannot be caught";
	return rec->flags & ~UAPI_SA_FLAGS ? "its flags are unknown" : NULL;
}

static const char *validate_siginfo(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_bytes *bytes = &ksu_rec(obj, siginfo)->info;
	const kernel_siginfo_t *info = bytes->data;

	if (bytes->len != sizeof(*info) || info->si_signo < 1 || !valid_signal(info->si_signo))
		return "its size or signal number is invalid";
	if (obj->parent->type != KSU_TYPE_process_signals &&
	    obj->parent->type != KSU_TYPE_task_signals)
		return "it belongs to no signal queue";
	return NULL;
}

/*
 * Queues the siginfo children of @obj on @pending, and makes the signals in @bare
 * pending without a siginfo. The queue is charged to the task's user, so the task
 * must have its credentials already.
 */
static int restore_queue(struct task_struct *task, struct sigpending *pending,
			 struct ksu_object *obj, u64 bare)
{
	sigset_t signals = sigset_from_mask(bare);
	struct ksu_object *child;
	LIST_HEAD(queue);
	int err = 0;

	ksu_for_each_child(child, obj, siginfo) {
		const kernel_siginfo_t *info = ksu_rec(child, siginfo)->info.data;
		struct sigqueue *q = ksu_sigqueue_alloc(info->si_signo, task);

		if (!q) {
			err = -ENOMEM;
			break;
		}
		copy_siginfo(&q->info, info);
		list_add_tail(&q->list, &queue);
		sigaddset(&signals, info->si_signo);
	}

	spin_lock_irq(&ksu_sighand(task)->siglock);
	list_splice(&queue, &pending->list);
	sigorsets(&pending->signal, &pending->signal, &signals);
	if (!sigisemptyset(&signals))
		signalfd_notify(task, 0);
	spin_unlock_irq(&ksu_sighand(task)->siglock);
	return err;
}

static void restore_actions(struct task_struct *task, struct ksu_object *process)
{
	struct ksu_object *obj;

	lockdep_assert_held(&ksu_sighand(task)->siglock);

	ksu_for_each_child(obj, process, sigaction) {
		const struct ksu_sigaction_rec *rec = ksu_rec(obj, sigaction);

		ksu_sighand(task)->action[rec->signal - 1].sa = (struct sigaction){
			.sa_handler = u64_to_user_ptr(rec->handler),
			.sa_flags = rec->flags,
			.sa_restorer = u64_to_user_ptr(rec->restorer),
			.sa_mask = blockable(rec->mask),
		};
	}
}

/*
 * Resets the signal actions that @task has inherited from the loader. While its
 * zombie children are restored, a process must not have the loader's handlers, and
 * must not ignore SIGCHLD, which would reap them.
 */
void ksu_signals_reset(struct task_struct *task)
{
	spin_lock_irq(&ksu_sighand(task)->siglock);
	flush_signal_handlers(task, true);
	spin_unlock_irq(&ksu_sighand(task)->siglock);
}

int ksu_signals_restore_process(struct ksu_restore *r, struct ksu_object *process)
{
	struct ksu_object *obj = ksu_first_child(process, process_signals);
	sigset_t sigchld = sigset_from_mask(sigmask(SIGCHLD));
	const struct ksu_process_signals_rec *rec;
	struct task_struct *task = process->live;
	int i;

	/* A zombie has no signals to restore. */
	if (!obj || task->exit_state)
		return 0;

	rec = ksu_rec(obj, process_signals);
	spin_lock_irq(&ksu_sighand(task)->siglock);
	/* Discard the SIGCHLD that was sent when the process's zombie children were restored. */
	ksu_flush_shared_signals(task, &sigchld);
	restore_actions(task, process);
	task->signal->group_exit_code = rec->unreported_stop;
	for (i = 0; i < ARRAY_SIZE(job_flags); i++)
		if (rec->job & job_flags[i].ksu)
			task->signal->flags |= job_flags[i].kernel;
	spin_unlock_irq(&ksu_sighand(task)->siglock);

	return restore_queue(task, &task->signal->shared_pending, obj, rec->pending);
}

int ksu_signals_install(struct ksu_restore *r, struct ksu_object *task)
{
	struct ksu_object *obj = ksu_first_child(task, task_signals);
	const struct ksu_task_signals_rec *rec = ksu_rec(obj, task_signals);

	current->sas_ss_sp = rec->stack;
	current->sas_ss_size = rec->stack_size;
	current->sas_ss_flags = rec->stack_flags;
	current->saved_sigmask = blockable(rec->saved_mask);
	if (rec->restore_mask)
		set_restore_sigmask();

	spin_lock_irq(&ksu_sighand(current)->siglock);
	current->blocked = blockable(rec->blocked);
	if (rec->stop_signal)
		current->jobctl |= JOBCTL_STOP_PENDING | rec->stop_signal;
	if (rec->stop_signal && rec->stop_awaited) {
		current->jobctl |= JOBCTL_STOP_CONSUME;
		current->signal->group_stop_count++;
	}
	spin_unlock_irq(&ksu_sighand(current)->siglock);

	return restore_queue(current, &current->pending, obj, rec->pending);
}

static const struct ksu_kind sigaction_kind = {
	.validate = validate_sigaction,
};

static const struct ksu_kind process_signals_kind = {
	.stage		= KSU_STAGE_TASKS,
	.save_process	= save_process_signals,
};

static const struct ksu_kind task_signals_kind = {
	.stage		= KSU_STAGE_TASKS,
	.save_task	= save_task_signals,
};

static const struct ksu_kind siginfo_kind = {
	.validate = validate_siginfo,
};

ksu_register_kind(sigaction, sigaction_kind);
ksu_register_kind(process_signals, process_signals_kind);
ksu_register_kind(task_signals, task_signals_kind);
ksu_register_kind(siginfo, siginfo_kind);
