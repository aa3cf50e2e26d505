// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores pidfds. If a pidfd refers to a process that is not kept, it
 * reports after the update that the process has ended.
 */

#include <linux/pid.h>
#include <ksu/compat/fs.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/pid_ns.h>
#include <ksu/kinds/task.h>
#include <ksu/schema/fs.h>

static ksu_id_t save_reaped_pid(struct ksu_save *s, struct pid *pid)
{
	struct ksu_reaped_pid_rec rec = { .ino = ksu_pid_ino(pid) };
	ksu_id_t id;

	if (ksu_save_once(s, reaped_pid, pid, &id))
		ksu_emit(s, reaped_pid, id, 0, &rec);
	return id;
}

/* Returns a pid that has no task, and no number. */
static struct pid *new_reaped_pid(u64 ino)
{
	return ksu_pid_new(&init_pid_ns, ino) ?: ERR_PTR(-ENOMEM);
}

static void *reaped_pid_create(struct ksu_restore *r, struct ksu_object *obj)
{
	return new_reaped_pid(ksu_rec(obj, reaped_pid)->ino);
}

static void reaped_pid_put(struct ksu_restore *r, struct ksu_object *obj)
{
	put_pid(obj->live);
}

static const struct ksu_kind reaped_pid_kind = {
	.create		= reaped_pid_create,
	.put		= reaped_pid_put,
	.is_common	= ksu_always_common,
};

ksu_register_kind(reaped_pid, reaped_pid_kind);

static bool pidfd_owns_file(struct file *file)
{
	return !IS_ERR(pidfd_pid(file));
}

/* The number of a reaped process stays in use as long as its process group or session does. */
static bool pid_has_number(struct pid *pid)
{
	guard(rcu)();
	return find_pid_ns(pid_nr(pid), &init_pid_ns) == pid;
}

static ksu_id_t pidfd_save_file(struct ksu_save *s, struct file *file)
{
	struct pid *pid = pidfd_pid(file);
	struct ksu_pidfd_rec rec = {};

	/* PIDFD_THREAD has the value of O_EXCL. */
	if (file->f_flags & O_EXCL)
		ksu_need(s, "pidfd_thread");
	/* Even for a reaped process, the error of a signal depends on its namespace. */
	if (pid_has_number(pid) || pid->level)
		rec.pid = ksu_pid_save(s, pid);
	else
		rec.reaped = save_reaped_pid(s, pid);
	return ksu_emit(s, pidfd, 0, 0, &rec);
}

static struct file *pidfd_open_file(struct ksu_restore *r, struct ksu_object *obj,
				    unsigned int flags, const struct cred *cred)
{
	const struct ksu_pidfd_rec *rec = ksu_rec(obj, pidfd);
	struct pid *pid = ksu_restore_get(r, rec->pid ?: rec->reaped);
	struct file *file;

	if (!IS_ERR(pid))
		pid = pid ? get_pid(pid) : new_reaped_pid(0);
	if (IS_ERR(pid))
		return ERR_CAST(pid);
	file = pidfs_alloc_file(pid, flags & O_ACCMODE);
	put_pid(pid);
	return file;
}

static const struct ksu_kind pidfd_kind = {
	.owns_file	= pidfd_owns_file,
	.save_file	= pidfd_save_file,
	.open_file	= pidfd_open_file,
};

ksu_register_kind(pidfd, pidfd_kind);
