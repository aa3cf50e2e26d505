// SPDX-License-Identifier: GPL-2.0
/*
 * Leaves file systems without a journal clean for the jump, when the whole system keeps them
 * mounted. It is usual to have vfat on /boot/efi, and ext2 on /boot.
 *
 * They are marked dirty for as long as they are writable, and a freeze does not change that. So
 * the save makes them read-only. The restore mounts vfat read-only too, and makes it writable
 * at the commit, so that a fallback still finds it clean.
 */

#include <linux/fs_context.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/path.h>
#include <ksu/schema/fs.h>

#include "../../../../fs/ext4/ext4.h"
#include "../../../../fs/internal.h"
#include "internal.h"

static bool lacks_journal(struct super_block *sb)
{
	if (ksu_is_type(sb, "ext4"))
		return !EXT4_SB(sb)->s_journal;
	return ksu_is_type(sb, "ext2") || ksu_is_type(sb, "vfat");
}

static int set_read_only(struct super_block *sb, bool read_only)
{
	struct fs_context *fc;
	int err;

	fc = fs_context_for_reconfigure(sb->s_root, read_only ? SB_RDONLY : 0, SB_RDONLY);
	if (IS_ERR(fc))
		return PTR_ERR(fc);
	down_write(&sb->s_umount);
	err = reconfigure_super(fc);
	up_write(&sb->s_umount);
	put_fs_context(fc);
	return err;
}

static void make_writable(struct super_block *sb)
{
	int err = set_read_only(sb, false);

	if (err)
		ksu_not_carried("write access to the file system on %s: %pe", sb->s_id,
				ERR_PTR(err));
}

static void undo_clean(struct ksu_save *s, void *sb, ksu_id_t id)
{
	make_writable(sb);
}

/* An ext2 or ext4 on which files are open for writing can only be frozen. */
static void clean(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct vfsmount *mnt = live;
	int err;

	if (ksu_save_blocked(s))
		return;
	err = set_read_only(mnt->mnt_sb, true);
	if (!err)
		ksu_save_on_undo(s, undo_clean, mnt->mnt_sb, 0);
	else if (err != -EBUSY || ksu_is_type(mnt->mnt_sb, "vfat"))
		ksu_refuse_mount(s, mnt, "cannot be made read-only for the update");
}

/* The save must have a reference to @mnt. */
void ksu_unjournalled_save(struct ksu_save *s, struct vfsmount *mnt)
{
	if (!s->dry_run && !sb_rdonly(mnt->mnt_sb) && lacks_journal(mnt->mnt_sb))
		ksu_save_last(s, clean, mnt, 0);
}

/* Returns MS_RDONLY if @rec is to be mounted read-only until ksu_unjournalled_commit(). */
u32 ksu_unjournalled_flags(const struct ksu_mount_rec *rec)
{
	return strcmp(rec->type, "vfat") ? 0 : ~rec->sb_flags & MS_RDONLY;
}

void ksu_unjournalled_commit(const struct ksu_mount_rec *rec, struct super_block *sb)
{
	if (ksu_unjournalled_flags(rec))
		make_writable(sb);
}
