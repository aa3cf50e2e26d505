// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores flock(), POSIX and OFD locks.
 *
 * A lock on a file on a disk is in force from the start of the new boot. Until the
 * restore has taken it again, each request for a lock is checked against the image.
 */

#include <linux/fs.h>
#include <linux/ksu_locks.h>
#include <linux/wait.h>
#include <ksu/compat/fs.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/lease.h>
#include <ksu/kinds/path.h>
#include <ksu/schema/fs.h>

#include "lock.h"

/*
 * The image whose locks are reserved, or NULL. It is static because any task that takes
 * a lock consults it, from early boot on. waiting_image_sem keeps the image from being
 * freed while such a task reads it.
 */
static const struct ksu_image *waiting_image;
static DECLARE_RWSEM(waiting_image_sem);
static DECLARE_WAIT_QUEUE_HEAD(restore_wait);

static void save_lock(struct ksu_save *s, const struct file_lock *lock, ksu_id_t id)
{
	const struct inode *inode = file_inode(ksu_flc(lock, file));
	struct ksu_file_lock_rec rec = {
		.is_flock = ksu_flc(lock, flags) & FL_FLOCK,
		.exclusive = ksu_flc(lock, type) == F_WRLCK,
		.start = lock->fl_start,
		.end = lock->fl_end,
		.pid = max_t(pid_t, ksu_flc(lock, pid), 0),
	};

	if (!(ksu_flc(lock, flags) & (FL_FLOCK | FL_OFDLCK))) {
		rec.owner = ksu_save_find(s, fd_table, ksu_flc(lock, owner));
		/* The owner shares the file but is not kept, so its lock ends with it. */
		if (!rec.owner)
			return;
	}
	if (ksu_storage_of(inode->i_sb) == KSU_STORAGE_DISK) {
		rec.uuid = ksu_uuid_of(inode->i_sb);
		rec.ino = inode->i_ino;
	}
	ksu_need(s, "file_locks");
	ksu_emit(s, file_lock, 0, id, &rec);
}

static void save_list(struct ksu_save *s, struct list_head *list, struct file *file, ksu_id_t id)
{
	struct file_lock *lock;

	lockdep_assert_held(&locks_inode_context(file_inode(file))->flc_lock);

	for_each_file_lock(lock, list)
		if (ksu_flc(lock, file) == file)
			save_lock(s, lock, id);
}

/* This runs last, so every kept descriptor table has its id. */
static void save_locks(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct file *file = live;
	struct file_lock_context *ctx = locks_inode_context(file_inode(file));
	struct file_lease *lease;

	spin_lock(&ctx->flc_lock);
	save_list(s, &ctx->flc_flock, file, id);
	save_list(s, &ctx->flc_posix, file, id);
	for_each_file_lock(lease, &ctx->flc_lease)
		if (IS_ENABLED(CONFIG_FILE_LOCKING) && ksu_flc(lease, file) == file)
			ksu_lease_save(s, lease, id);
	spin_unlock(&ctx->flc_lock);
}

void ksu_locks_save(struct ksu_save *s, struct file *file, ksu_id_t id)
{
	if (locks_inode_context(file_inode(file)))
		ksu_save_last(s, save_locks, file, id);
}

static const char *lock_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_file_lock_rec *rec = ksu_rec(obj, file_lock);

	if (rec->start < 0 || rec->end < rec->start)
		return "bad range";
	if (rec->is_flock && (rec->owner || rec->start || rec->end != OFFSET_MAX))
		return "a flock() lock has an owner or a range";
	if (ksu_rec(obj->parent, file)->flags & O_PATH)
		return "its file was opened with O_PATH";
	return NULL;
}

static int lock_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	waiting_image = &r->image;
	return 0;
}

static bool conflicts(const struct ksu_file_lock_rec *rec, const struct file_lock *request)
{
	const struct inode *inode = file_inode(ksu_flc(request, file));

	return rec->uuid.len && rec->ino == inode->i_ino && ksu_has_uuid(inode->i_sb, &rec->uuid) &&
	       rec->is_flock == !!(ksu_flc(request, flags) & FL_FLOCK) &&
	       (rec->exclusive || ksu_flc(request, type) == F_WRLCK) &&
	       rec->start <= request->fl_end && request->fl_start <= rec->end;
}

static bool conflicts_with_image(const struct file_lock *request)
{
	struct ksu_object *obj;

	guard(rwsem_read)(&waiting_image_sem);
	if (!waiting_image)
		return false;
	ksu_for_each_object(obj, waiting_image, file_lock)
		if (conflicts(ksu_rec(obj, file_lock), request))
			return true;
	return false;
}

/**
 * ksu_lock_wait() - honour the locks of the processes that await their restore
 * @request: The lock that a system call is about to take.
 * @can_sleep: Whether that call waits for locks.
 *
 * Return: 0 if the system call may go on, or the errno that it must fail with.
 */
int ksu_lock_wait(const struct file_lock *request, bool can_sleep)
{
	if (likely(!READ_ONCE(waiting_image)) || ksu_flc(request, type) == F_UNLCK ||
	    !conflicts_with_image(request))
		return 0;
	if (!can_sleep)
		return -EAGAIN;
	return wait_event_interruptible(restore_wait, !READ_ONCE(waiting_image));
}

static int lock_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_file_lock_rec *rec = ksu_rec(obj, file_lock);
	struct file *file = obj->parent->live;
	struct file_lock lock;
	int err;

	locks_init_lock(&lock);
	ksu_flc(&lock, file) = file;
	ksu_flc(&lock, owner) = ksu_restore_get(r, rec->owner) ?: file;
	ksu_flc(&lock, flags) = rec->is_flock ? FL_FLOCK : FL_POSIX | (rec->owner ? 0 : FL_OFDLCK);
	ksu_flc(&lock, type) = rec->exclusive ? F_WRLCK : F_RDLCK;
	ksu_flc(&lock, pid) = rec->pid;
	lock.fl_start = rec->start;
	lock.fl_end = rec->end;

	/* This does not wait, because FL_SLEEP is not set. */
	err = locks_lock_file_wait(file, &lock);
	if (err)
		ksu_restore_fail(r, err, "cannot lock %pD4 again: %pe", file, ERR_PTR(err));
	return err;
}

static void end_reservation(struct ksu_restore *r)
{
	scoped_guard(rwsem_write, &waiting_image_sem)
		WRITE_ONCE(waiting_image, NULL);
	wake_up_all(&restore_wait);
}

static const struct ksu_kind lock_kind = {
	.stage		= KSU_STAGE_FILES,
	.validate	= lock_validate,
	.reserve	= lock_reserve,
	.link		= lock_link,
	.commit_all	= end_reservation,
	.cleanup	= end_reservation,
};

ksu_register_kind(file_lock, lock_kind);
