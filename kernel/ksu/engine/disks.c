// SPDX-License-Identifier: GPL-2.0
/*
 * Leaves the disks clean for the jump, which syncs nothing. A file system with
 * open writers cannot be unmounted or made read-only, but it can be frozen, and
 * thawed again if there is no jump.
 *
 * A device may be served by a process that is paused, and then never answers.
 * Neither a sync nor a freeze can be interrupted, so a worker does them, and is
 * left behind if it takes too long.
 */

#include <linux/completion.h>
#include <linux/fs.h>
#include <linux/slab.h>
#include <linux/syscalls.h>
#include <linux/workqueue.h>
#include <ksu/compat/core.h>
#include <ksu/limits.h>

#include "phases.h"

/*
 * Work that freezes @sb, or syncs all file systems if @sb is NULL. The worker sets
 * @one_side_done when it has finished, and the waiter when it times out. If the
 * waiter was first, the worker undoes the freeze and frees this struct.
 */
struct disk_work {
	struct work_struct work;
	struct completion done;
	struct super_block *sb;
	atomic_t one_side_done;
	int err;
};

static void disk_work_fn(struct work_struct *work)
{
	struct disk_work *dw = container_of(work, struct disk_work, work);
	struct super_block *sb = dw->sb;

	if (sb)
		dw->err = ksu_freeze_super(sb);
	else
		ksys_sync();

	if (atomic_xchg(&dw->one_side_done, 1)) {
		if (sb && !dw->err)
			ksu_thaw_super(sb);
		kfree(dw);
	} else {
		complete(&dw->done);
	}
	if (sb)
		deactivate_super(sb);
}

static int run_with_timeout(struct super_block *sb)
{
	struct disk_work *dw = kzalloc(sizeof(*dw), GFP_KERNEL);
	int err;

	if (!dw)
		return -ENOMEM;
	INIT_WORK(&dw->work, disk_work_fn);
	init_completion(&dw->done);
	dw->sb = sb;
	if (sb)
		atomic_inc(&sb->s_active);
	queue_work(system_unbound_wq, &dw->work);

	if (!wait_for_completion_timeout(&dw->done, KSU_DISK_TIMEOUT * HZ)) {
		if (!atomic_xchg(&dw->one_side_done, 1))
			return -ETIME;
		wait_for_completion(&dw->done);
	}
	err = dw->err;
	kfree(dw);
	return err;
}

void ksu_disks_sync(struct ksu_save *s)
{
	int err = run_with_timeout(NULL);

	if (err == -ETIME)
		ksu_refuse(s, "the file systems were not synced within %d s: a device is too slow, or a kept process serves it",
			   KSU_DISK_TIMEOUT);
	else
		ksu_refuse_error(s, err, "sync the file systems");
}

struct disk {
	struct disk *older;
	struct super_block *sb;
};

struct disks {
	struct ksu_save *s;
	struct disk *newest;
};

static void put_disk(struct ksu_save *s, void *sb, ksu_id_t id)
{
	deactivate_super(sb);
}

static void thaw_disk(struct ksu_save *s, void *sb, ksu_id_t id)
{
	ksu_thaw_super(sb);
}

/* This only lists @sb. It runs under s_umount, which a freeze or the last put would take. */
static void note_disk(struct super_block *sb, void *data)
{
	struct disks *disks = data;
	struct disk *disk;

	lockdep_assert_held(&sb->s_umount);

	if (sb_rdonly(sb) || !(sb->s_bdev || sb->s_op->freeze_fs || sb->s_op->freeze_super))
		return;

	disk = ksu_save_alloc(disks->s, sizeof(*disk));
	if (disk && atomic_inc_not_zero(&sb->s_active)) {
		*disk = (struct disk){ .older = disks->newest, .sb = sb };
		disks->newest = disk;
	}
}

/* The newest is frozen first, since a file system on a loop device writes to an older one. */
void ksu_disks_freeze(struct ksu_save *s)
{
	struct disks disks = { .s = s };
	struct disk *disk;
	int err;

	iterate_supers(note_disk, &disks);

	for (disk = disks.newest; disk; disk = disk->older)
		ksu_save_on_undo(s, put_disk, disk->sb, 0);

	for (disk = disks.newest; disk && !ksu_save_blocked(s); disk = disk->older) {
		err = run_with_timeout(disk->sb);
		if (err == -ETIME)
			ksu_refuse(s, "the file system on %s did not freeze within %d s: its device is too slow, or a paused process serves it",
				   disk->sb->s_id, KSU_DISK_TIMEOUT);
		else if (err)
			ksu_refuse(s, "cannot freeze the file system on %s: %pe", disk->sb->s_id,
				   ERR_PTR(err));
		else
			ksu_save_on_undo(s, thaw_disk, disk->sb, 0);
	}
}
