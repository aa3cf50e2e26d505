// SPDX-License-Identifier: GPL-2.0
/*
 * Resumes a system call that a pause has interrupted, in this kernel or the next.
 *
 * To a system call, a pause looks like a pending signal. The call ends as it would for
 * any signal, with EINTR or a short count, and that result stays in the task's
 * registers. A hook at the place where the call gave up leaves a note in
 * &ksu_resume_state.flags, which says that the call is unfinished.
 *
 * If a signal handler then runs, the result is correct and the note is dropped. If no
 * handler runs and the task has parked, the signal code makes the rest of the call,
 * and updates the result. The task does not return to user mode in between. So no
 * handler can run between the two parts, and no seccomp filter sees a
 * restart_syscall() that the program never made.
 */
#include <linux/audit.h>
#include <linux/compat.h>
#include <linux/freezer.h>
#include <linux/hrtimer.h>
#include <linux/ksu.h>
#include <linux/sched/task_stack.h>
#include <asm/syscall.h>
#include <ksu/compat/resume.h>
#include <ksu/engine/access.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/resume.h>

#include "call.h"

/* A call is resumed only if both of these bits are set. */
#define KSU_RESUME_DUE (KSU_RESUME_UNFINISHED | KSU_RESUME_PAUSED)

/*
 * A socket or terminal starts its timeout afresh for a resumed call. This timer
 * interrupts the call at the deadline that it had before the pause.
 */
struct deadline_timer {
	struct hrtimer timer;
	struct task_struct *task;
	bool expired;
};

/* Returns the number of the current task's native system call, or -1 if it is in none. */
static int native_syscall_nr(void)
{
	if (current->flags & (PF_KTHREAD | PF_IO_WORKER) || in_compat_syscall())
		return -1;
	return syscall_get_nr(current, current_pt_regs());
}

ksu_resume_t ksu_resume_of_current(void)
{
	return ksu_arch_resume_of(native_syscall_nr());
}

/*
 * The pending signal takes the task through ksu_resume() or ksu_resume_cancel() before
 * it returns to user mode. Both clear the note, so it never outlasts its call.
 */
void ksu_resume_add_note(unsigned long flags)
{
	if (!ksu_resume_of_current())
		return;

	/*
	 * A task that is not kept is frozen instead of parked. Its call must go on too
	 * if the update is rolled back.
	 */
	if (freezing(current) && mutex_is_locked(&ksu_lock))
		flags |= KSU_RESUME_PAUSED;
	current->ksu.resume.flags |= flags | KSU_RESUME_UNFINISHED;
}

void ksu_resume_add_timed_note(unsigned long flags, long left)
{
	/* Add one tick, as the current one is partly over and a timeout must not be early. */
	u64 ticks = clamp_t(s64, left, -1, KTIME_MAX / TICK_NSEC - 1) + 1;

	current->ksu.resume.deadline = ktime_add_safe(ktime_get(), ticks * TICK_NSEC);
	ksu_resume_add_note(flags | KSU_RESUME_TIMED);
}

void ksu_resume_note_unresumable(enum ksu_unresumable why)
{
	unsigned long *flags = &current->ksu.resume.flags;

	if (native_syscall_nr() >= 0 && !(*flags & KSU_RESUME_UNRESUMABLE))
		*flags |= FIELD_PREP(KSU_RESUME_UNRESUMABLE, why);
}

void __ksu_resume_note(void)
{
	ksu_resume_add_note(0);
}

/* A struct deadline_timer interrupts a call with TIF_NOTIFY_SIGNAL, so that counts too. */
bool ksu_resume_expected(void)
{
	unsigned long flags = current->ksu.resume.flags;

	return flags & KSU_RESUME_UNFINISHED &&
	       (flags & KSU_RESUME_PAUSED || READ_ONCE(current->jobctl) & JOBCTL_KSU_PARK ||
		test_thread_flag(TIF_NOTIFY_SIGNAL));
}

ktime_t ksu_resume_timeout(ktime_t timeout)
{
	ktime_t now;

	if (timeout == KTIME_MAX)
		return timeout;
	now = ktime_get();
	return max(ksu_resume_deadline(ktime_add_safe(now, timeout)) - now, 0);
}

void ksu_resume_park(void)
{
	long error;

	if (native_syscall_nr() < 0)
		return;

	/*
	 * A call with one of these results is resumed even if it has no hook. The
	 * kernel would restart it by way of user mode, where a signal that should
	 * have interrupted the call could be handled unnoticed.
	 */
	error = syscall_get_error(current, current_pt_regs());
	if (error == -ERESTARTSYS || error == -ERESTARTNOHAND || error == -ERESTART_RESTARTBLOCK)
		current->ksu.resume.flags |= KSU_RESUME_UNFINISHED;

	current->ksu.resume.flags |= KSU_RESUME_PAUSED;
}

static enum hrtimer_restart deadline_expired(struct hrtimer *timer)
{
	struct deadline_timer *alarm = container_of(timer, struct deadline_timer, timer);

	alarm->expired = true;
	set_notify_signal(alarm->task);
	return HRTIMER_NORESTART;
}

/*
 * Resumes @call, and interrupts it at @deadline. If the deadline has already passed,
 * the call still transfers what it can without waiting.
 */
static long run_until(ksu_resume_t resume, struct ksu_call *call, ktime_t deadline, bool *expired)
{
	struct deadline_timer alarm = { .task = current };
	long ret;

	hrtimer_init_on_stack(&alarm.timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	alarm.timer.function = deadline_expired;
	hrtimer_start(&alarm.timer, deadline, HRTIMER_MODE_ABS);
	ret = resume(call);
	hrtimer_cancel(&alarm.timer);
	destroy_hrtimer_on_stack(&alarm.timer);

	*expired = alarm.expired;
	return ret;
}

/* Resumes a call whose timeout is a setting of its socket or terminal. */
static long run_timed(ksu_resume_t resume, struct ksu_call *call,
		      const struct ksu_resume_state *old)
{
	struct ksu_resume_state *state = &current->ksu.resume;
	bool expired;
	long ret;

	ret = run_until(resume, call, old->deadline, &expired);
	if (!ksu_is_interruption(ret) && !(state->flags & KSU_RESUME_UNFINISHED))
		return ret;

	/*
	 * Progress has renewed the timeout. If the old deadline has interrupted the
	 * call nevertheless, treat that as a pause, so that the call is resumed again.
	 */
	if (ret > 0 && old->flags & KSU_RESUME_RENEWS) {
		if (expired)
			state->flags |= KSU_RESUME_PAUSED;
		return ret;
	}
	/* Something else has interrupted the call, so its deadline stays as it was. */
	if (!expired) {
		state->deadline = old->deadline;
		return ret;
	}
	/* The call has timed out. */
	state->flags = 0;
	return ret > 0 ? ret : -(long)FIELD_GET(KSU_RESUME_ERRNO, old->flags);
}

static long run_call(ksu_resume_t resume, struct ksu_call *call, const struct ksu_resume_state *old)
{
	struct ksu_resume_state *state = &current->ksu.resume;
	long ret;

	if (old->flags & KSU_RESUME_TIMED) {
		ret = run_timed(resume, call, old);
	} else {
		state->flags = KSU_RESUME_KEEP_DEADLINE;
		ret = resume(call);
		state->flags &= ~KSU_RESUME_KEEP_DEADLINE;
	}

	/*
	 * A splice that was cut short between two pages was not waiting then, so the
	 * old note has no timeout. If the new note has one, keep the new note.
	 */
	if (state->flags & ~old->flags & KSU_RESUME_TIMED)
		return ret;

	/*
	 * The call was interrupted again without any progress, perhaps even before it
	 * reached its hook. Put the old note back.
	 */
	if (ksu_is_interruption(ret) && signal_pending(current))
		state->flags = (old->flags & ~KSU_RESUME_PAUSED) |
			       (state->flags & (KSU_RESUME_PAUSED | KSU_RESUME_UNRESUMABLE));
	return ret;
}

static void resume_call(struct pt_regs *regs, const struct ksu_resume_state *old)
{
	ksu_resume_t resume = ksu_resume_of_current() ?: ksu_resume_repeat;
	struct ksu_call call = {
		.nr = syscall_get_nr(current, regs),
		.done = max(syscall_get_return_value(current, regs), 0),
		.room = FIELD_GET(KSU_RESUME_ROOM, old->flags),
	};
	long ret;

	/* A call such as ppoll() installs its temporary signal mask again. */
	restore_saved_sigmask();

	/* A tracer may have changed the registers since the seccomp filters checked them. */
	if (!ksu_seccomp_allows()) {
		if (call.done)
			syscall_set_return_value(current, regs, 0, call.done);
		return;
	}

	syscall_get_arguments(current, regs, call.args);
	audit_syscall_entry(call.nr, call.args[0], call.args[1], call.args[2], call.args[3]);
	ret = run_call(resume, &call, old);
	syscall_set_return_value(current, regs, 0, call.done ? call.done + max(ret, 0) : ret);
	audit_syscall_exit(regs);
}

/* If the resumed call is interrupted again, the task passes through here again. */
bool __ksu_resume(void)
{
	struct ksu_resume_state old = current->ksu.resume;
	struct restart_block *restart = &current->restart_block;
	struct pt_regs *regs = current_pt_regs();

	current->ksu.resume.flags = 0;
	if ((old.flags & (KSU_RESUME_DUE | KSU_RESUME_UNRESUMABLE)) != KSU_RESUME_DUE ||
	    native_syscall_nr() < 0)
		return false;

	if (syscall_get_error(current, regs) == -ERESTART_RESTARTBLOCK)
		syscall_set_return_value(current, regs, 0, restart->fn(restart));
	else
		resume_call(regs, &old);
	return true;
}

/*
 * Returns whether the call @nr has a hook wherever it gives up. If such a call has
 * returned EINTR without a note, the cause was a real signal and not the pause.
 * ioctl() and fallocate() have hooks only in some drivers and file systems.
 */
static bool always_leaves_note(int nr)
{
	return ksu_arch_resume_of(nr) == ksu_resume_repeat && nr != __NR_ioctl &&
	       nr != __NR_fallocate;
}

static void check_call(struct ksu_save *s, struct task_struct *task)
{
	unsigned long flags = task->ksu.resume.flags;
	struct pt_regs *regs = task_pt_regs(task);
	int nr = syscall_get_nr(task, regs);

	if (flags & KSU_RESUME_UNRESUMABLE) {
		ksu_refuse(s, "%s cannot be resumed",
			   ksu_unresumable_name(FIELD_GET(KSU_RESUME_UNRESUMABLE, flags)));
		return;
	}

	if (flags & KSU_RESUME_UNFINISHED || syscall_get_error(task, regs) == -ERESTARTNOINTR)
		ksu_need_syscall(s, nr);

	if (syscall_get_error(task, regs) == -EINTR && !(flags & KSU_RESUME_UNFINISHED) &&
	    !always_leaves_note(nr))
		ksu_refuse(s, "system call %d was interrupted and cannot be resumed", nr);
}

static void call_save(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	const struct ksu_resume_state *state = &task->ksu.resume;
	struct ksu_call_rec rec = {
		.deadline	= max(state->deadline, 0),
		.timed		= state->flags & KSU_RESUME_TIMED,
		.renews		= state->flags & KSU_RESUME_RENEWS,
		.timeout_errno	= FIELD_GET(KSU_RESUME_ERRNO, state->flags),
		.room		= FIELD_GET(KSU_RESUME_ROOM, state->flags),
	};

	if (!(state->flags & KSU_RESUME_PAUSED))
		return;

	check_call(s, task);
	if (state->flags & KSU_RESUME_UNFINISHED)
		ksu_emit(s, call, 0, id, &rec);
}

static const char *call_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	if (ksu_first_child(obj->parent, call) != obj)
		return "a task is in two system calls";
	return ksu_rec(obj, call)->deadline < 0 ? "a deadline is negative" : NULL;
}

static int call_link(struct ksu_restore *r, struct ksu_object *obj)
{
	struct task_struct *task = ksu_restore_get(r, obj->parent->id);
	const struct ksu_call_rec *rec = ksu_rec(obj, call);

	if (IS_ERR(task))
		return PTR_ERR(task);

	task->ksu.resume.deadline = rec->deadline;
	task->ksu.resume.flags = KSU_RESUME_DUE | ksu_resume_room(rec->room) |
				 FIELD_PREP(KSU_RESUME_ERRNO, rec->timeout_errno) |
				 (rec->timed ? KSU_RESUME_TIMED : 0) |
				 (rec->renews ? KSU_RESUME_RENEWS : 0);
	return 0;
}

static const struct ksu_kind call_kind = {
	.stage		= KSU_STAGE_TASKS,
	.save_task	= call_save,
	.validate	= call_validate,
	.link		= call_link,
};

ksu_register_kind(call, call_kind);
