// SPDX-License-Identifier: GPL-2.0
/*
 * Puts off a pause for the few waits that could not be resumed.
 *
 * Such a wait clears the task's request to park, and goes on waiting. Task work sets
 * the request again when the system call has ended. If the call does not end soon, the
 * task blocks the update, and the program notices nothing.
 */
#include <linux/ksu.h>
#include <linux/slab.h>
#include <linux/task_work.h>

#include "call.h"

const char *ksu_unresumable_name(enum ksu_unresumable why)
{
	static const char *const names[] = {
		[KSU_UNRESUMABLE_LINGER] = "a close() that lingers",
		[KSU_UNRESUMABLE_BREAK] = "a break on a serial line",
		[KSU_UNRESUMABLE_SEND_REPORT] = "a partial send with MSG_ZEROCOPY or timestamps",
		[KSU_UNRESUMABLE_RECV_CREDS] = "a partial receive with SO_PASSCRED or SO_PASSPIDFD",
		[KSU_UNRESUMABLE_RECV_BATCH] = "a recvmmsg() in the middle of a stream's message",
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

/*
 * Sets the request again even if the pause is over by now. The pause may have cut
 * short the system call that dropped the last reference to a lingering socket, and
 * that call is resumed only if the task passes through ksu_park().
 */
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
