// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores a task's restart block, by which a sleep, a timed futex wait or
 * poll() goes on after an interruption.
 *
 * The block is saved even if the task is in no such call, because a task that has been
 * stopped and continued may be about to call restart_syscall().
 */
#include <linux/alarmtimer.h>
#include <linux/ksu_resume.h>
#include <linux/pid_namespace.h>
#include <linux/posix-timers.h>
#include <linux/sched/task_stack.h>
#include <asm/syscall.h>
#include <ksu/compat/resume.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/resume.h>

#include "../../../futex/futex.h"

static bool restart_is_due(struct task_struct *task)
{
	struct pt_regs *regs = task_pt_regs(task);

	return syscall_get_nr(task, regs) >= 0 &&
	       syscall_get_error(task, regs) == -ERESTART_RESTARTBLOCK;
}

/* The id of a CPU clock may contain a pid, which must mean the same task after the update. */
static void check_cpu_clock(struct ksu_save *s, struct task_struct *task, clockid_t clock)
{
	struct task_struct *owner;
	pid_t nr = CPUCLOCK_PID(clock);

	if (!nr || !restart_is_due(task))
		return;

	rcu_read_lock();
	owner = find_task_by_pid_ns(nr, task_active_pid_ns(task));
	if (owner && !ksu_task_is_kept(owner))
		ksu_refuse(s, "it sleeps on the CPU clock of pid %d, which is not kept", nr);
	rcu_read_unlock();
}

static void sleep_save(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	const struct restart_block *restart = &task->restart_block;
	struct ksu_restart_sleep_rec rec = {
		.clock		= restart->nanosleep.clockid,
		.deadline	= restart->nanosleep.expires,
	};

	if (restart->nanosleep.type == TT_COMPAT)
		ksu_refuse(s, "a 32-bit nanosleep() cannot be resumed");
	else if (restart->nanosleep.type == TT_NATIVE)
		rec.remain_addr = (unsigned long)restart->nanosleep.rmtp;

	if (restart->fn == ksu_restart_cpu_timer)
		check_cpu_clock(s, task, rec.clock);
	else if (restart->fn == ksu_restart_alarm)
		rec.clock = rec.clock == ALARM_REALTIME ? CLOCK_REALTIME_ALARM :
							  CLOCK_BOOTTIME_ALARM;

	ksu_emit(s, restart_sleep, 0, id, &rec);
}

static void futex_save(struct ksu_save *s, const struct restart_block *restart, ksu_id_t id)
{
	struct ksu_restart_futex_rec rec = {
		.addr		= (unsigned long)restart->futex.uaddr,
		.value		= restart->futex.val,
		.bitset		= restart->futex.bitset,
		.shared		= restart->futex.flags & FLAGS_SHARED,
		.realtime	= restart->futex.flags & FLAGS_CLOCKRT,
		.deadline	= restart->futex.time,
	};

	ksu_emit(s, restart_futex, 0, id, &rec);
}

static void poll_save(struct ksu_save *s, const struct restart_block *restart, ksu_id_t id)
{
	struct ksu_restart_poll_rec rec = {
		.addr	= (unsigned long)restart->poll.ufds,
		.nr_fds	= restart->poll.nfds,
		.timed	= restart->poll.has_timeout,
	};

	if (rec.timed)
		rec.deadline = ktime_set(restart->poll.tv_sec, restart->poll.tv_nsec);
	ksu_emit(s, restart_poll, 0, id, &rec);
}

static void restart_save(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	const struct restart_block *restart = &task->restart_block;

	if (restart->fn == ksu_restart_hrtimer || restart->fn == ksu_restart_alarm ||
	    restart->fn == ksu_restart_cpu_timer)
		sleep_save(s, task, id);
	else if (IS_ENABLED(CONFIG_FUTEX) && restart->fn == ksu_restart_futex)
		futex_save(s, restart, id);
	else if (restart->fn == ksu_restart_poll)
		poll_save(s, restart, id);
	else if (restart->fn != do_no_restart_syscall && restart_is_due(task))
		ksu_refuse(s, "a system call that restarts in %ps cannot be resumed", restart->fn);
}

static const char *restart_validate(const struct ksu_object *obj, s64 deadline)
{
	const struct ksu_object *other;

	for (other = obj->sibling; other; other = other->sibling) {
		if (other->type == KSU_TYPE_restart_sleep || other->type == KSU_TYPE_restart_poll ||
		    other->type == KSU_TYPE_restart_futex)
			return "a task has two restart blocks";
	}
	return deadline < 0 ? "a deadline is negative" : NULL;
}

static int restart_install(struct ksu_restore *r, struct ksu_object *obj,
			   const struct restart_block *restart)
{
	struct task_struct *task = ksu_restore_get(r, obj->parent->id);

	if (IS_ERR(task))
		return PTR_ERR(task);

	task->restart_block = *restart;
	return 0;
}

/*
 * Sets up @restart for a sleep on @clock. Returns false if no task can sleep on that
 * clock. The id of a CPU clock is negative, and the kernel checks it when the sleep
 * restarts.
 */
static bool sleep_set_clock(struct restart_block *restart, clockid_t clock)
{
	switch (clock) {
	case CLOCK_REALTIME:
	case CLOCK_MONOTONIC:
	case CLOCK_BOOTTIME:
	case CLOCK_TAI:
		restart->fn = ksu_restart_hrtimer;
		restart->nanosleep.clockid = clock;
		return true;
	case CLOCK_REALTIME_ALARM:
		restart->fn = ksu_restart_alarm;
		restart->nanosleep.clockid = ALARM_REALTIME;
		return true;
	case CLOCK_BOOTTIME_ALARM:
		restart->fn = ksu_restart_alarm;
		restart->nanosleep.clockid = ALARM_BOOTTIME;
		return true;
	default:
		restart->fn = ksu_restart_cpu_timer;
		restart->nanosleep.clockid = clock;
		return clock < 0;
	}
}

static const char *sleep_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_restart_sleep_rec *rec = ksu_rec(obj, restart_sleep);
	struct restart_block restart;

	if (!sleep_set_clock(&restart, rec->clock))
		return "a task sleeps on an unknown clock";
	return restart_validate(obj, rec->deadline);
}

static int sleep_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_restart_sleep_rec *rec = ksu_rec(obj, restart_sleep);
	struct restart_block restart = {
		.nanosleep.type		= rec->remain_addr ? TT_NATIVE : TT_NONE,
		.nanosleep.rmtp		= u64_to_user_ptr(rec->remain_addr),
		.nanosleep.expires	= rec->deadline,
	};

	sleep_set_clock(&restart, rec->clock);
	return restart_install(r, obj, &restart);
}

static const char *futex_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	return restart_validate(obj, ksu_rec(obj, restart_futex)->deadline);
}

static int futex_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_restart_futex_rec *rec = ksu_rec(obj, restart_futex);
	struct restart_block restart = {
		.futex.uaddr	= u64_to_user_ptr(rec->addr),
		.futex.val	= rec->value,
		.futex.bitset	= rec->bitset,
		.futex.time	= rec->deadline,
		.futex.flags	= FLAGS_SIZE_32 | FLAGS_HAS_TIMEOUT |
				  (rec->shared ? FLAGS_SHARED : 0) |
				  (rec->realtime ? FLAGS_CLOCKRT : 0),
	};

	if (!IS_ENABLED(CONFIG_FUTEX))
		return ksu_restore_fail(r, -EOPNOTSUPP, "this kernel has no futexes");

	restart.fn = ksu_restart_futex;
	return restart_install(r, obj, &restart);
}

static const char *poll_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	return restart_validate(obj, ksu_rec(obj, restart_poll)->deadline);
}

static int poll_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_restart_poll_rec *rec = ksu_rec(obj, restart_poll);
	struct timespec64 deadline = ktime_to_timespec64(rec->deadline);
	struct restart_block restart = {
		.fn			= ksu_restart_poll,
		.poll.ufds		= u64_to_user_ptr(rec->addr),
		.poll.nfds		= rec->nr_fds,
		.poll.has_timeout	= rec->timed,
		.poll.tv_sec		= deadline.tv_sec,
		.poll.tv_nsec		= deadline.tv_nsec,
	};

	return restart_install(r, obj, &restart);
}

static const struct ksu_kind sleep_kind = {
	.stage		= KSU_STAGE_TASKS,
	.save_task	= restart_save,
	.validate	= sleep_validate,
	.link		= sleep_link,
};

static const struct ksu_kind futex_kind = {
	.validate	= futex_validate,
	.link		= futex_link,
};

static const struct ksu_kind poll_kind = {
	.validate	= poll_validate,
	.link		= poll_link,
};

ksu_register_kind(restart_sleep, sleep_kind);
ksu_register_kind(restart_futex, futex_kind);
ksu_register_kind(restart_poll, poll_kind);
