// SPDX-License-Identifier: GPL-2.0
/*
 * Makes pids with given numbers, which alloc_pid() cannot do for one that has been freed or
 * whose outermost number is reserved. Also carries the counter that gives each pid the inode
 * number of its pidfds, so that no new task gets the number of a kept one.
 *
 * It needs the host's pidmap_lock and delayed_put_pid() and, in a series that has pidfs,
 * its pidfs_ino.
 */

#include <ksu/compat/fs.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/pid_ns.h>
#include <ksu/schema/fs.h>

struct pid *ksu_pid_new(struct pid_namespace *ns, u64 ino)
{
	struct pid *pid = kmem_cache_zalloc(ns->pid_cachep, GFP_KERNEL);

	if (!pid)
		return NULL;
	refcount_set(&pid->count, 1);
	spin_lock_init(&pid->lock);
	init_waitqueue_head(&pid->wait_pidfd);
	pid->level = ns->level;
	for (get_pid_ns(ns); ns; ns = ns->parent)
		pid->numbers[ns->level].ns = ns;

	guard(spinlock_irq)(&pidmap_lock);
	ksu_pidfs_skip_to(ksu_pidfs_last_ino() + !ino);
	ksu_set_pid_ino(pid, ino ?: ksu_pidfs_last_ino());
	return pid;
}

static int ksu_take_number(struct upid *upid)
{
	int nr;

	idr_preload(GFP_KERNEL);
	spin_lock_irq(&pidmap_lock);
	nr = idr_alloc(&upid->ns->idr, NULL, upid->nr, upid->nr + 1, GFP_ATOMIC);
	spin_unlock_irq(&pidmap_lock);
	idr_preload_end();
	return nr == -ENOSPC ? -EEXIST : min(nr, 0);
}

/* Takes all numbers of @pid but the outermost, or none. No lookup finds them yet. */
static int ksu_take_inner_numbers(struct pid *pid)
{
	for (unsigned int level = 1; level <= pid->level; level++) {
		int err = ksu_take_number(&pid->numbers[level]);

		if (!err)
			continue;
		spin_lock_irq(&pidmap_lock);
		while (--level)
			idr_remove(&pid->numbers[level].ns->idr, pid->numbers[level].nr);
		spin_unlock_irq(&pidmap_lock);
		return err;
	}
	return 0;
}

int ksu_pid_take_over(struct pid *pid, struct pid *reserved)
{
	int err = ksu_take_inner_numbers(pid);

	if (err)
		return err;

	/* This reference is the one that free_pid() drops. */
	get_pid(pid);
	spin_lock_irq(&pidmap_lock);
	for (unsigned int level = 0; level <= pid->level; level++) {
		struct upid *upid = &pid->numbers[level];

		idr_replace(&upid->ns->idr, pid, upid->nr);
		if (level)
			upid->ns->pid_allocated++;
	}
	spin_unlock_irq(&pidmap_lock);
	call_rcu(&reserved->rcu, delayed_put_pid);
	return 0;
}

static void ksu_pidfs_save(struct ksu_save *s)
{
	struct ksu_pidfs_rec rec = {};

	scoped_guard(spinlock_irq, &pidmap_lock)
		rec.last_ino = ksu_pidfs_last_ino();
	if (rec.last_ino)
		ksu_emit(s, pidfs, 0, 0, &rec);
}

static int ksu_pidfs_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	guard(spinlock_irq)(&pidmap_lock);
	ksu_pidfs_skip_to(ksu_rec(obj, pidfs)->last_ino);
	return 0;
}

static const struct ksu_kind ksu_pidfs_kind = {
	.stage		= KSU_STAGE_FILES,
	.save_all	= ksu_pidfs_save,
	.reserve	= ksu_pidfs_reserve,
};

ksu_register_kind(pidfs, ksu_pidfs_kind);
