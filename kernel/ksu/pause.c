// SPDX-License-Identifier: GPL-2.0
/*
 * KSU_SAVE_PAUSE, which stops an update between the save and the seal, and returns to user
 * space. The caller then reads the state of the machine, which no longer changes, and
 * attaches it to the image.
 *
 * All else is parked meanwhile, so nothing but the kernel can end the pause if the caller
 * dies or hangs. The last close of the descriptor does that, and so does a timer.
 */

#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/ksu.h>
#include <linux/slab.h>
#include <linux/suspend.h>
#include <linux/uaccess.h>
#include <linux/workqueue.h>
#include <ksu/engine/access.h>
#include <ksu/engine/mark.h>

#include "../kexec_internal.h"
#include "kinds/boot/attachment.h"
#include "update.h"

/*
 * These are static because they link one system call to the next. ksu_lock guards them.
 * While the descriptor is open, reboot() begins no other update, since that would lack
 * the attachment.
 */
static bool descriptor_is_open;
static struct ksu_update *paused;

/* A kernel thread always does this, since the caller may be half way through its exit. */
static void end_pause(struct work_struct *work)
{
	guard(mutex)(&ksu_lock);

	if (!paused)
		return;
	ksu_refuse(ksu_update_save(paused),
		   "the update was not completed after its pause began, or not within %d s",
		   KSU_MAX_PAUSE);
	ksu_update_abort(paused);
	paused = NULL;
}

static DECLARE_DELAYED_WORK(pause_timer, end_pause);

static ssize_t pause_write(struct file *file, const char __user *from, size_t len, loff_t *pos)
{
	void *chunk __free(kfree) = NULL;

	if (!ksu_is_privileged())
		return -EPERM;
	len = min(len, PAGE_SIZE);
	chunk = memdup_user(from, len);
	if (IS_ERR(chunk))
		return PTR_ERR(no_free_ptr(chunk));

	guard(mutex)(&ksu_lock);
	if (!paused)
		return -ECANCELED;
	/* If there is no room, that is a blocker, which reboot() then reports. */
	ksu_attachment_append(ksu_update_save(paused), chunk, len);
	return len;
}

static int pause_release(struct inode *inode, struct file *file)
{
	mod_delayed_work(system_unbound_wq, &pause_timer, 0);
	flush_delayed_work(&pause_timer);
	if (!(current->flags & PF_KTHREAD))
		current->flags &= ~PF_NOFREEZE;

	guard(mutex)(&ksu_lock);
	descriptor_is_open = false;
	return 0;
}

static const struct file_operations pause_fops = {
	.write		= pause_write,
	.release	= pause_release,
};

bool ksu_pause_is_open(void)
{
	lockdep_assert_held(&ksu_lock);
	return descriptor_is_open;
}

/* Takes the two locks that reboot() holds for the same phases. */
static struct ksu_update *begin_update(void)
{
	struct ksu_update *u = ERR_PTR(-EBUSY);

	ksu_blockers_clear(&ksu_last_refusal);
	if (!mutex_trylock(&system_transition_mutex))
		return u;
	if (kexec_trylock()) {
		u = kexec_image ? ksu_update_begin(kexec_image, true) : ERR_PTR(-ENOENT);
		kexec_unlock();
	}
	mutex_unlock(&system_transition_mutex);
	return u;
}

/* Returns a descriptor or an errno. */
int ksu_pause_begin(void)
{
	struct ksu_update *u;
	int fd;

	lockdep_assert_held(&ksu_lock);

	/* The freezer spares only the thread that calls it. */
	if (!ksu_init_is_kept() || !thread_group_empty(current))
		return -EINVAL;
	u = begin_update();
	if (IS_ERR(u))
		return PTR_ERR(u);

	fd = anon_inode_getfd("[ksu-pause]", &pause_fops, NULL, O_WRONLY | O_CLOEXEC);
	if (ksu_refuse_error(ksu_update_save(u), fd, "open a descriptor for the pause") < 0) {
		ksu_update_abort(u);
		return -EBUSY;
	}
	/* Only the task that thaws the others may have PF_SUSPEND_TASK. */
	current->flags = (current->flags & ~PF_SUSPEND_TASK) | PF_NOFREEZE;
	paused = u;
	descriptor_is_open = true;
	queue_delayed_work(system_unbound_wq, &pause_timer, KSU_MAX_PAUSE * HZ);
	return fd;
}

/* Returns the update that reboot() is to complete, or NULL if there is none, or an ERR_PTR(). */
static struct ksu_update *find_update(struct kimage *image)
{
	struct ksu_update *u = paused;

	paused = NULL;
	if (descriptor_is_open)
		return u ?: ERR_PTR(-EBUSY);
	return ksu_anything_marked() ? ksu_update_begin(image, false) : NULL;
}

/**
 * ksu_update() - save the marked processes, if there are any
 * @image: The kernel that kernel_kexec() is about to jump to.
 *
 * Return: 0 if the jump may go ahead, or an errno if everything runs on as before.
 */
int ksu_update(struct kimage *image)
{
	int err = mutex_lock_interruptible(&ksu_lock);
	struct ksu_update *u;

	if (err)
		return err;

	u = find_update(image);
	/* On success the lock is not released, so that nothing changes before the jump. */
	if (!IS_ERR_OR_NULL(u) && ksu_update_complete(u, image))
		return 0;
	mutex_unlock(&ksu_lock);
	return IS_ERR_OR_NULL(u) ? PTR_ERR_OR_ZERO(u) : -EBUSY;
}
