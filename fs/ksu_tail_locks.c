// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores leases. This needs the host's lease_manager_ops, lease_alloc() and
 * lists of locks, because F_SETLEASE could not bring back a lease that is being broken.
 *
 * A lease comes into force only at the commit. So the files that the restore opens do not
 * break it, and its holder, the owner of the file, is there to be told of any later break.
 */

#include <ksu/compat/notify.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/lease.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/notify.h>

/* The holder cannot act while it is parked, so the update does not count against its time. */
static u64 ksu_time_left(unsigned long deadline)
{
	return deadline ? jiffies64_to_nsecs(max_t(long, deadline - jiffies, 0)) ?: 1 : 0;
}

static unsigned long ksu_deadline_after(u64 ns)
{
	return ns ? (jiffies + min_t(u64, nsecs_to_jiffies64(ns), MAX_JIFFY_OFFSET)) ?: 1 : 0;
}

static s64 ksu_mtime_ns(const struct file *file)
{
	return timespec64_to_ktime(inode_get_mtime(file_inode(file)));
}

void ksu_lease_save(struct ksu_save *s, struct file_lease *lease, ksu_id_t id)
{
	struct file *file = ksu_flc(lease, file);
	struct ksu_lease_rec rec = {
		.exclusive = ksu_flc(lease, type) == F_WRLCK,
		.pid = ksu_flc(lease, pid),
		.downgrading = ksu_flc(lease, flags) & FL_DOWNGRADE_PENDING,
		.ending = ksu_flc(lease, flags) & FL_UNLOCK_PENDING,
		.downgrade_ns = ksu_time_left(lease->fl_downgrade_time),
		.end_ns = ksu_time_left(lease->fl_break_time),
		.mtime_ns = ksu_mtime_ns(file),
	};

	if (lease->fl_lmops != &lease_manager_ops || !lease->fl_fasync) {
		ksu_refuse_path(s, "an NFS delegation or layout of", &file->f_path,
				"cannot be carried");
		return;
	}
	rec.fd = lease->fl_fasync->fa_fd;
	ksu_emit(s, lease, 0, id, &rec);
}

static const char *ksu_lease_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	if (ksu_first_child(obj->parent, lease) != obj)
		return "its file has another one";
	if (ksu_rec(obj->parent, file)->flags & O_PATH)
		return "its file was opened with O_PATH";
	return NULL;
}

/* Allocates all that the commit needs. The live object is the lease, until it is in force. */
static int ksu_lease_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_lease_rec *rec = ksu_rec(obj, lease);
	int type = rec->exclusive ? F_WRLCK : F_RDLCK;
	struct file *file = obj->parent->live;
	struct file_lease *lease;

	if (!S_ISREG(file_inode(file)->i_mode))
		return -EINVAL;
	if (file_f_owner_allocate(file) || !locks_get_lock_context(file_inode(file), type))
		return -ENOMEM;
	lease = lease_alloc(file, type);
	if (IS_ERR(lease))
		return PTR_ERR(lease);
	obj->live = lease;
	ksu_flc(lease, pid) = rec->pid;
	ksu_flc(lease, flags) |= (rec->downgrading ? FL_DOWNGRADE_PENDING : 0) |
				 (rec->ending ? FL_UNLOCK_PENDING : 0);
	return min(fasync_helper(rec->fd, file, 1, &lease->fl_fasync), 0);
}

static void ksu_lease_insert(struct file_lease *lease, const struct ksu_lease_rec *rec)
{
	struct file_lock_context *ctx = locks_inode_context(file_inode(ksu_flc(lease, file)));

	lease->fl_downgrade_time = ksu_deadline_after(rec->downgrade_ns);
	lease->fl_break_time = ksu_deadline_after(rec->end_ns);
	percpu_down_read(&file_rwsem);
	spin_lock(&ctx->flc_lock);
	locks_insert_lock_ctx(ksu_lease_core(lease), &ctx->flc_lease);
	spin_unlock(&ctx->flc_lock);
	percpu_up_read(&file_rwsem);
	/* Either an open() sees the lease, or its file is counted. Pairs with break_lease(). */
	smp_mb();
}

/* Starts the break that a program of the new boot would have, had the lease been in force. */
static void ksu_lease_catch_up(struct file *file, const struct ksu_lease_rec *rec)
{
	bool reads = (file->f_mode & (FMODE_READ | FMODE_WRITE)) == FMODE_READ;
	bool writes = file->f_mode & FMODE_WRITER;
	struct inode *inode = file_inode(file);

	if (atomic_read(&inode->i_writecount) > writes || ksu_mtime_ns(file) != rec->mtime_ns)
		break_lease(inode, O_WRONLY | O_NONBLOCK);
	else if (atomic_read(&inode->i_readcount) > reads)
		break_lease(inode, O_RDONLY | O_NONBLOCK);
}

static void ksu_lease_commit_all(struct ksu_restore *r)
{
	struct ksu_object *obj;

	ksu_for_each_object(obj, &r->image, lease) {
		ksu_lease_insert(obj->live, ksu_rec(obj, lease));
		obj->live = NULL;
		if (!r->whole_system)
			ksu_lease_catch_up(obj->parent->live, ksu_rec(obj, lease));
	}
}

static void ksu_lease_put(struct ksu_restore *r, struct ksu_object *obj)
{
	struct file_lease *lease = obj->live;

	if (!lease)
		return;
	fasync_helper(0, ksu_flc(lease, file), 0, &lease->fl_fasync);
	locks_free_lease(lease);
}

static const struct ksu_kind ksu_lease_kind = {
	.stage		= KSU_STAGE_FILES,
	.validate	= ksu_lease_validate,
	.link		= ksu_lease_link,
	.commit_all	= ksu_lease_commit_all,
	.put		= ksu_lease_put,
};

ksu_register_kind(lease, ksu_lease_kind);
