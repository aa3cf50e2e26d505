// SPDX-License-Identifier: GPL-2.0
/*
 * Lets a task wait for its asynchronous I/O before it parks. The task must do that
 * itself, because io_uring completes each request in the task that submitted it.
 */

#include <linux/delay.h>
#include <ksu/kinds/async_io.h>
#include <ksu/kinds/task_parts.h>
#include <ksu/limits.h>

static bool may_complete(void)
{
	return (IS_ENABLED(CONFIG_IO_URING) && ksu_io_uring_may_complete()) ||
	       (IS_ENABLED(CONFIG_AIO) && ksu_aio_may_complete());
}

/* This avoids sigprocmask(), which would pass the process's signals on to other threads. */
static void swap_mask(sigset_t *mask)
{
	spin_lock_irq(&ksu_sighand(current)->siglock);
	swap(current->blocked, *mask);
	recalc_sigpending();
	spin_unlock_irq(&ksu_sighand(current)->siglock);
}

void ksu_wait_for_async_io(bool (*wanted)(void))
{
	unsigned long deadline = jiffies + KSU_ASYNC_IO_TIMEOUT * HZ;
	sigset_t mask;

	/*
	 * Block signals: with one pending, io_uring cannot start a worker, and
	 * cancels the request instead.
	 */
	siginitsetinv(&mask, sigmask(SIGKILL));
	swap_mask(&mask);

	while (may_complete() && wanted() && !fatal_signal_pending(current) &&
	       time_before(jiffies, deadline))
		usleep_range(200, 400);

	swap_mask(&mask);
	/*
	 * Set the flag again. While it is set, wants_signal() passes over the parked
	 * task, and so signals other than SIGKILL do not wake it.
	 */
	set_thread_flag(TIF_SIGPENDING);
}
