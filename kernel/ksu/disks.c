// SPDX-License-Identifier: GPL-2.0
/*
 * Leaves the disks clean for the jump, which syncs nothing. A file system with
 * open writers cannot be unmounted or made read-only, but it can be frozen, and
 * thawed again if there is no jump.
 */

#include <linux/fs.h>
#include <ksu/compat/core.h>
#include <ksu/save.h>

#include "disks.h"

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

/* Runs under s_umount, which freezing and the last put both take. */
static void note_disk(struct super_block *sb, void *data)
{
	struct disks *disks = data;
	struct disk *disk;

	if (sb_rdonly(sb) || !(sb->s_bdev || sb->s_op->freeze_fs || sb->s_op->freeze_super))
		return;

	disk = ksu_save_alloc(disks->s, sizeof(*disk));
	if (disk && atomic_inc_not_zero(&sb->s_active)) {
		*disk = (struct disk){ .older = disks->newest, .sb = sb };
		disks->newest = disk;
	}
}

/* Newest first, since one on a loop device writes to an older one. */
void ksu_disks_freeze(struct ksu_save *s)
{
	struct disks disks = { .s = s };
	struct disk *disk;
	int err;

	iterate_supers(note_disk, &disks);

	for (disk = disks.newest; disk; disk = disk->older)
		ksu_save_on_undo(s, put_disk, disk->sb, 0);

	for (disk = disks.newest; disk && !ksu_save_blocked(s); disk = disk->older) {
		err = ksu_freeze_super(disk->sb);
		if (err)
			ksu_refuse(s, "cannot freeze the file system on %s: %pe", disk->sb->s_id,
				   ERR_PTR(err));
		else
			ksu_save_on_undo(s, thaw_disk, disk->sb, 0);
	}
}
