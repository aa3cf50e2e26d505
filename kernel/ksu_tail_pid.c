// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the counter that gives each pid the inode number of its pidfds, so that
 * no new task gets the number of a kept one. It needs the host's pidmap_lock and,
 * in a series that has pidfs, its pidfs_ino.
 */

#include <ksu/compat/fs.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/fs.h>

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
