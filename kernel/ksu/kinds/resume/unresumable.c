// SPDX-License-Identifier: GPL-2.0
/*
 * The few waits that could not be resumed, and so are not given up.
 *
 * Such a wait takes the request to park off the task and goes on. Task work
 * puts it back when the call has ended. If that is not soon, the task blocks the
 * update, and has noticed nothing.
 */
#include <linux/ksu.h>
#include <linux/slab.h>
#include <linux/task_work.h>

#include "call.h"

const char *ksu_unresumable_name(enum ksu_unresumable why)
{
	static const char *const names[] = {
		[KSU_UNRESUMABLE_LINGER]	= "a close() that lingers",
		[KSU_UNRESUMABLE_BREAK]	= "a break on a serial line",
		[KSU_UNRESUMABLE_SEND_REPORT]	= "a partial send with MSG_ZEROCOPY or timestamps",
		[KSU_UNRESUMABLE_RECV_CREDS]	= "a partial receive with SO_PASSCRED or SO_PASSPIDFD",
		[KSU_UNRESUMABLE_RECV_BATCH]	= "a partial message of recvmmsg() on a stream",
	};

	return names[why];
}

const char *ksu_resume_blocker(const struct task_struct *task)
{
	unsigned long flags = READ_ONCE(task->ksu.resume.flags);

	return ksu_unresumable_name(FIELD_GET(KSU_RESUME_BLOCKER, flags));
}

static void set_blocker(enum ksu_unresumable why)
{
	unsigned long *flags = &current->ksu.resume.flags;

	WRITE_ONCE(*flags, (*flags & ~KSU_RESUME_BLOCKER) | FIELD_PREP(KSU_RESUME_BLOCKER, why));
}

static void set_park_request(bool set)
{
	struct sighand_struct *sighand = unrcu_pointer(current->sighand);

	spin_lock_irq(&sighand->siglock);
	if (set)
		current->jobctl |= JOBCTL_KSU_PARK;
	else
		current->jobctl &= ~JOBCTL_KSU_PARK;
	recalc_sigpending();
	spin_unlock_irq(&sighand->siglock);
}

/* Even if the pause is over: it may have cut short the call that dropped a lingering socket. */
static void renew_park_request(struct callback_head *work)
{
	kfree(work);
	set_blocker(KSU_UNRESUMABLE_NONE);
	if (!(current->flags & PF_EXITING))
		set_park_request(true);
}

static int renew_park_request_later(void)
{
	struct callback_head *work = kmalloc(sizeof(*work), GFP_ATOMIC);
	int err;

	if (!work)
		return -ENOMEM;
	init_task_work(work, renew_park_request);
	err = task_work_add(current, work, TWA_RESUME);
	if (err)
		kfree(work);
	return err;
}

bool ksu_defer_pause(enum ksu_unresumable why)
{
	if (!why || !(READ_ONCE(current->jobctl) & JOBCTL_KSU_PARK))
		return false;
	if (!ksu_resume_blocker(current) && renew_park_request_later()) {
		ksu_resume_note_unresumable(why);
		return false;
	}
	set_blocker(why);
	set_park_request(false);
	return !signal_pending(current);
}
