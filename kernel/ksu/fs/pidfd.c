// SPDX-License-Identifier: GPL-2.0
/* Process descriptors. One whose process is not kept tells that it has ended. */

#include <linux/fs.h>
#include <linux/pid_namespace.h>
#include <ksu/compat/fs.h>
#include <ksu/feature.h>
#include <ksu/restore.h>
#include <ksu/save.h>
#include <ksu/schema/fs.h>
#include <ksu/task.h>

static bool pidfd_owns_file(struct file *file)
{
	return !IS_ERR(pidfd_pid(file));
}

static ksu_id_t pidfd_save_file(struct ksu_save *s, struct file *file)
{
	struct pid *pid = pidfd_pid(file);
	struct ksu_pidfd_rec rec = {};

	/* This is PIDFD_THREAD. */
	if (file->f_flags & O_EXCL)
		ksu_need(s, "pidfd_thread");
	/* The number of a reaped process may be another's by now. */
	if (pid_has_task(pid, PIDTYPE_PID))
		rec.pid = ksu_pid_save(s, pid);
	return ksu_emit(s, pidfd, 0, 0, &rec);
}

static struct file *open_reaped(unsigned int flags)
{
	struct pid *pid = alloc_pid(&init_pid_ns, NULL, 0);
	struct file *file;

	if (IS_ERR(pid))
		return ERR_CAST(pid);
	file = pidfs_alloc_file(pid, flags);
	free_pid(pid);
	return file;
}

static struct file *pidfd_open_file(struct ksu_restore *r, struct ksu_object *obj,
				    unsigned int flags, const struct cred *cred)
{
	struct pid *pid = ksu_restore_get(r, ksu_rec(obj, pidfd)->pid);

	if (IS_ERR(pid))
		return ERR_CAST(pid);
	return pid ? pidfs_alloc_file(pid, flags & O_ACCMODE) : open_reaped(flags & O_ACCMODE);
}

static const struct ksu_kind pidfd_kind = {
	.owns_file	= pidfd_owns_file,
	.save_file	= pidfd_save_file,
	.open_file	= pidfd_open_file,
};

ksu_register_kind(pidfd, pidfd_kind);
