// SPDX-License-Identifier: GPL-2.0
/* Saves and restores the timers of timer_create(), and the signals that they have queued. */

#include <linux/cred.h>
#include <linux/posix-timers.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/signalfd.h>
#include <linux/user_namespace.h>
#include <ksu/compat/time.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/posix_timer.h>
#include <ksu/kinds/task.h>
#include <ksu/schema/all.h>

#include "../../../time/posix-timers.h"

/*
 * A timer and the ids that its record refers to. The save finds the ids while it may
 * still sleep, and the seal reads the timer and emits the record.
 */
struct found_timer {
	struct k_itimer *timer;
	ksu_id_t process, thread, cpu_clock_of;
};

static bool is_cpu_clock(clockid_t clock)
{
	return ksu_clockid_to_kclock(clock) == &clock_posix_cpu;
}

static ktime_t deadline_of(struct k_itimer *timer)
{
	lockdep_assert_held(&timer->it_lock);

	if (is_cpu_clock(timer->it_clock))
		return min_t(u64, cpu_timer_getexpires(&timer->it.cpu), KTIME_MAX);
	return max(timer->kclock->timer_remaining(timer, 0), 0);
}

/*
 * CPU timers need tests of their own. Not every series sets it_active for them, and
 * not every series queues a CPU timer that sends no signal.
 */
static bool is_armed(struct k_itimer *timer)
{
	lockdep_assert_held(&timer->it_lock);

	if (!is_cpu_clock(timer->it_clock))
		return timer->it_active;
	if (timer->it_sigev_notify == SIGEV_NONE)
		return cpu_timer_getexpires(&timer->it.cpu);
	return cpu_timer_queued(&timer->it.cpu);
}

static void seal_timer(struct ksu_save *s, void *live, ksu_id_t id)
{
	const struct found_timer *found = live;
	struct k_itimer *timer = found->timer;
	struct ksu_posix_timer_rec rec;

	lockdep_assert_irqs_disabled();

	spin_lock(&timer->it_lock);
	rec = (struct ksu_posix_timer_rec) {
		.id = timer->it_id,
		.clock = timer->it_clock,
		.notify = timer->it_sigev_notify,
		.signo = timer->sigq->info.si_signo,
		.value = (unsigned long)timer->sigq->info.si_ptr,
		.thread = found->thread,
		.cpu_clock_of = found->cpu_clock_of,
		.armed = is_armed(timer),
		.awaits_delivery = timer->it_requeue_pending & REQUEUE_PENDING,
		.relative = timer->it_clock == CLOCK_REALTIME &&
			    timer->kclock == ksu_clockid_to_kclock(CLOCK_MONOTONIC),
		.deadline = deadline_of(timer),
		.interval = timer->it_interval,
		.missed = timer->it_overrun + 1,
		.overrun = timer->it_overrun_last,
	};
	spin_unlock(&timer->it_lock);
	ksu_emit(s, posix_timer, id, found->process, &rec);
}

/* Saves a pid that @timer refers to. Returns its id, or 0 if the task is gone or not kept. */
static ksu_id_t save_pid(struct ksu_save *s, struct k_itimer *timer, struct pid *pid)
{
	struct task_struct *task = get_pid_task(pid, PIDTYPE_PID);
	ksu_id_t id = 0;

	if (!task)
		return 0;
	if (ksu_task_is_kept(task))
		id = ksu_pid_save(s, pid);
	else
		ksu_refuse(s, "POSIX timer %d counts the CPU time of pid %d, which is not kept",
			   timer->it_id, pid_nr(pid));
	put_task_struct(task);
	return id;
}

static void save_timer(struct ksu_save *s, struct k_itimer *timer, ksu_id_t process)
{
	struct found_timer *found = ksu_save_alloc(s, sizeof(*found));
	ksu_id_t id;

	/* The timer is registered under its signal, by which seal_queue() looks it up. */
	if (!found || !ksu_save_once(s, posix_timer, timer->sigq, &id))
		return;
	found->timer = timer;
	found->process = process;
	if (timer->it_sigev_notify & SIGEV_THREAD_ID)
		found->thread = save_pid(s, timer, timer->it_pid);
	if (is_cpu_clock(timer->it_clock))
		found->cpu_clock_of = save_pid(s, timer, timer->it.cpu.pid);
	ksu_save_on_seal(s, seal_timer, found, id);
}

/* Returns whether delivering the signal @info will arm its timer again. */
static bool signal_rearms(struct signal_struct *sig, const kernel_siginfo_t *info)
{
	struct k_itimer *timer = ksu_posix_timer_find(sig, info->si_tid);

	return timer && info->si_sys_private && info->si_sys_private == timer->it_requeue_pending;
}

/* Emits a record for each signal in @pending that a timer has queued. */
static void seal_queue(struct ksu_save *s, struct task_struct *task, struct sigpending *pending)
{
	u32 ahead[_NSIG] = {};
	struct sigqueue *q;

	lockdep_assert_task_sighand_held(task);

	list_for_each_entry(q, &pending->list, list) {
		struct ksu_timer_signal_rec rec = {
			.position = ahead[(u32)q->info.si_signo % _NSIG]++,
		};

		if (!(q->flags & SIGQUEUE_PREALLOC))
			continue;
		rec.overrun = max(q->info.si_overrun, 0);
		rec.rearms = signal_rearms(task->signal, &q->info);
		ksu_emit(s, timer_signal, 0, ksu_save_find(s, posix_timer, q), &rec);
	}
}

static void seal_signals(struct ksu_save *s, void *live, ksu_id_t process)
{
	struct task_struct *thread, *task = live;
	struct sighand_struct *sighand = unrcu_pointer(task->sighand);

	lockdep_assert_irqs_disabled();

	rcu_read_lock();
	spin_lock(&sighand->siglock);
	seal_queue(s, task, &task->signal->shared_pending);
	for_each_thread(task, thread)
		seal_queue(s, task, &thread->pending);
	spin_unlock(&sighand->siglock);
	rcu_read_unlock();
}

static void timer_save_process(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	struct k_itimer *timer;

	/* Only the process itself changes its list of timers, and it is parked. */
	if (!ksu_has_posix_timers(task->signal))
		return;
	ksu_for_each_posix_timer(timer, task->signal)
		save_timer(s, timer, id);
	ksu_save_on_seal(s, seal_signals, task, id);
}

static bool clock_is_valid(clockid_t clock)
{
	const struct k_clock *kc = ksu_clockid_to_kclock(clock);

	if (is_cpu_clock(clock))
		return CPUCLOCK_WHICH(clock) < CPUCLOCK_MAX;
	return kc && kc->timer_arm;
}

static bool event_is_valid(const struct ksu_posix_timer_rec *rec)
{
	switch (rec->notify) {
	case SIGEV_NONE:
		return true;
	case SIGEV_SIGNAL:
	case SIGEV_THREAD:
	case SIGEV_THREAD_ID:
		return rec->signo > 0 && rec->signo <= SIGRTMAX;
	default:
		return false;
	}
}

static const char *timer_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_posix_timer_rec *rec = ksu_rec(obj, posix_timer);
	const struct ksu_object *signal = ksu_first_child(obj, timer_signal);

	if (!clock_is_valid(rec->clock) ||
	    (rec->relative && rec->clock != CLOCK_REALTIME))
		return "bad clock";
	if (!event_is_valid(rec))
		return "bad notification";
	if ((rec->deadline | rec->interval | rec->missed) < 0)
		return "negative time or count";
	if (signal && (rec->notify == SIGEV_NONE ||
		       ksu_next_of_type(signal->sibling, KSU_TYPE_timer_signal)))
		return "too many signals";
	if (rec->awaits_delivery ? rec->armed : signal && ksu_rec(signal, timer_signal)->rearms)
		return "the timer would be armed twice";
	return NULL;
}

/*
 * Returns the pid of the record @id with a reference, or NULL for the id 0, or an
 * ERR_PTR(). If @own_thread is true, the pid must not belong to another process.
 */
static struct pid *get_restored_pid(struct ksu_restore *r, ksu_id_t id, bool own_thread)
{
	struct pid *pid = ksu_restore_get(r, id);
	struct task_struct *task;

	if (IS_ERR_OR_NULL(pid))
		return pid;
	guard(rcu)();
	task = pid_task(pid, PIDTYPE_PID);
	if (own_thread && task && !same_thread_group(task, current))
		return ERR_PTR(-EINVAL);
	return get_pid(pid);
}

static int init_event(struct ksu_restore *r, struct k_itimer *timer,
		      const struct ksu_posix_timer_rec *rec)
{
	kernel_siginfo_t *info = &timer->sigq->info;
	struct pid *pid;

	if (rec->notify == SIGEV_THREAD_ID)
		pid = get_restored_pid(r, rec->thread, true);
	else
		pid = get_pid(task_tgid(current));
	if (IS_ERR(pid))
		return PTR_ERR(pid);

	timer->it_pid = pid;
	timer->it_sigev_notify = rec->notify;
	info->si_signo = rec->signo;
	info->si_code = SI_TIMER;
	info->si_tid = rec->id;
	info->si_ptr = u64_to_user_ptr(rec->value);
	return 0;
}

static int init_clock(struct ksu_restore *r, struct k_itimer *timer,
		      const struct ksu_posix_timer_rec *rec)
{
	struct pid *pid;
	int err;

	/*
	 * The kernel looked up the pid in a CPU clock's id when the timer was created,
	 * and that number may belong to another task by now. So create the timer on
	 * the current thread's clock, and then swap in the saved pid.
	 */
	timer->it_clock = is_cpu_clock(rec->clock) ? CLOCK_THREAD_CPUTIME_ID : rec->clock;
	timer->kclock = ksu_clockid_to_kclock(timer->it_clock);
	if (!is_cpu_clock(rec->clock))
		return timer->kclock->timer_create(timer);

	pid = get_restored_pid(r, rec->cpu_clock_of, CPUCLOCK_PERTHREAD(rec->clock));
	if (IS_ERR(pid))
		return PTR_ERR(pid);
	err = timer->kclock->timer_create(timer);
	if (!err)
		swap(timer->it.cpu.pid, pid);
	timer->it_clock = rec->clock;
	put_pid(pid);
	return err;
}

/* Ignores RLIMIT_SIGPENDING, which may have been lowered since the timer was created. */
static struct k_itimer *alloc_without_limit(void)
{
	struct rlimit *limit = &current->signal->rlim[RLIMIT_SIGPENDING];
	unsigned long old = xchg(&limit->rlim_cur, RLIM_INFINITY);
	struct k_itimer *timer = ksu_alloc_posix_timer();

	WRITE_ONCE(limit->rlim_cur, old);
	return timer;
}

static void publish_timer(struct k_itimer *timer)
{
	struct sighand_struct *sighand = unrcu_pointer(current->sighand);

	spin_lock_irq(&timer->it_lock);
	spin_lock(&sighand->siglock);
	WRITE_ONCE(timer->it_signal, current->signal);
	ksu_add_posix_timer(timer, current->signal);
	spin_unlock(&sighand->siglock);
	spin_unlock_irq(&timer->it_lock);
}

/* Runs in the restored process. If the restore fails, the exit of that process frees the timer. */
static int create_timer(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_posix_timer_rec *rec = ksu_rec(obj, posix_timer);
	struct k_itimer *timer = alloc_without_limit();
	int err;

	if (!timer)
		return -ENOMEM;
	spin_lock_init(&timer->it_lock);
	current->signal->next_posix_timer_id = rec->id;
	timer->it_id = ksu_posix_timer_add(timer);
	if (timer->it_id < 0) {
		ksu_posix_timer_free(timer);
		return -EAGAIN;
	}

	err = timer->it_id == rec->id ? init_event(r, timer, rec) : -EEXIST;
	if (!err)
		err = init_clock(r, timer, rec);
	if (err) {
		ksu_posix_timer_unhash_and_free(timer);
		return err;
	}

	publish_timer(timer);
	obj->live = current;
	return 0;
}

static int timer_link(struct ksu_restore *r, struct ksu_object *obj)
{
	int err = ksu_restore_in_task(r, obj->parent->id, create_timer, obj);

	if (err)
		return ksu_restore_fail(r, err, "cannot create POSIX timer %u",
					ksu_rec(obj, posix_timer)->id);
	return 0;
}

/* Calls @fn with the timer locked, unless the timer's process has been killed meanwhile. */
static void with_locked_timer(struct ksu_object *timer_obj, struct ksu_object *obj,
			      void (*fn)(struct k_itimer *timer, struct ksu_object *obj))
{
	struct task_struct *task = timer_obj->live;
	timer_t id = ksu_rec(timer_obj, posix_timer)->id;
	struct signal_struct *sig = task->signal;
	struct k_itimer *timer;

	guard(rcu)();
	timer = ksu_posix_timer_find(sig, id);
	if (!timer)
		return;
	spin_lock_irq(&timer->it_lock);
	if (timer->it_signal == sig)
		fn(timer, obj);
	spin_unlock_irq(&timer->it_lock);
}

/* Queues @new behind the first @position signals that have the same number. */
static void insert_signal(struct task_struct *task, bool shared, struct sigqueue *new, u32 position)
{
	struct sigpending *pending = shared ? &task->signal->shared_pending : &task->pending;
	struct sigqueue *q;

	lockdep_assert_task_sighand_held(task);

	list_for_each_entry(q, &pending->list, list)
		if (q->info.si_signo == new->info.si_signo && !position--)
			break;
	list_add_tail(&new->list, &q->list);
	sigaddset(&pending->signal, new->info.si_signo);
}

/* This avoids send_sigqueue(), as the signal had its side effects when it was first sent. */
static void queue_signal(struct k_itimer *timer, struct ksu_object *obj)
{
	const struct ksu_timer_signal_rec *rec = ksu_rec(obj, timer_signal);
	struct task_struct *task = pid_task(timer->it_pid, PIDTYPE_PID);
	bool shared = !(timer->it_sigev_notify & SIGEV_THREAD_ID);
	struct sigqueue *q = timer->sigq;
	unsigned long flags;

	lockdep_assert_held(&timer->it_lock);

	if (!task || !lock_task_sighand(task, &flags))
		return;
	q->info.si_overrun = rec->overrun;
	q->info.si_sys_private = rec->rearms ? REQUEUE_PENDING : 0;
	insert_signal(task, shared, q, rec->position);
	signalfd_notify(task, q->info.si_signo);
	unlock_task_sighand(task, &flags);
}

/*
 * The process was still privileged when it created the timer, so the timer's signal
 * was charged to the wrong user. This moves the charge to the user that @task has now.
 */
static void recharge_signal(struct k_itimer *timer, struct task_struct *task)
{
	struct ucounts *ucounts = task_ucounts(task);

	if (!inc_rlimit_get_ucounts(ucounts, UCOUNT_RLIMIT_SIGPENDING, true))
		return;
	dec_rlimit_put_ucounts(timer->sigq->ucounts, UCOUNT_RLIMIT_SIGPENDING);
	timer->sigq->ucounts = ucounts;
}

static void arm_on_cpu_clock(struct k_itimer *timer, const struct ksu_posix_timer_rec *rec)
{
	struct itimerspec64 setting = {
		.it_value = ktime_to_timespec64(rec->deadline),
		.it_interval = ktime_to_timespec64(rec->interval),
	};

	if (rec->armed)
		timer->kclock->timer_set(timer, TIMER_ABSTIME, &setting, NULL);
	else
		cpu_timer_setexpires(&timer->it.cpu, rec->deadline);
}

static void arm_on_other_clock(struct k_itimer *timer, const struct ksu_posix_timer_rec *rec)
{
	if (rec->relative) {
		timer->it_clock = CLOCK_MONOTONIC;
		timer->kclock = ksu_clockid_to_kclock(CLOCK_MONOTONIC);
	}
	timer->kclock->timer_arm(timer, rec->deadline, true,
				 !rec->armed || rec->notify == SIGEV_NONE);
	timer->it_clock = rec->clock;
	timer->it_active = rec->armed;
}

static void arm_timer(struct k_itimer *timer, struct ksu_object *obj)
{
	const struct ksu_posix_timer_rec *rec = ksu_rec(obj, posix_timer);

	lockdep_assert_held(&timer->it_lock);

	recharge_signal(timer, obj->live);
	timer->it_interval = rec->interval;
	timer->it_requeue_pending = rec->awaits_delivery ? REQUEUE_PENDING : 0;
	if (is_cpu_clock(rec->clock))
		arm_on_cpu_clock(timer, rec);
	else
		arm_on_other_clock(timer, rec);
	timer->it_overrun = rec->missed - 1;
	timer->it_overrun_last = rec->overrun;
}

/*
 * All other signals are queued by now. The signals of the timers are queued before any
 * POSIX timer is armed, so that new signals come after the old ones.
 */
static void timer_commit_all(struct ksu_restore *r)
{
	struct ksu_object *obj;

	ksu_for_each_object(obj, &r->image, timer_signal)
		with_locked_timer(obj->parent, obj, queue_signal);
	ksu_for_each_object(obj, &r->image, posix_timer)
		with_locked_timer(obj, obj, arm_timer);
}

static const struct ksu_kind posix_timer_kind = {
	.stage		= KSU_STAGE_TIMERS,
	.save_process	= timer_save_process,
	.validate	= timer_validate,
	.link		= timer_link,
	.commit_all	= timer_commit_all,
};
ksu_register_kind(posix_timer, posix_timer_kind);
