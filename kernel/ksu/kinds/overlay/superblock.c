// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the superblock of an overlay.
 *
 * All that an overlay holds lies in its layers, whose disks are frozen for the jump. So it is
 * simply mounted again. That changes nothing but its work directory, which every mount makes
 * anew, and so the fallback can do it a second time.
 */

#include <linux/seq_buf.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/statfs.h>
#include <ksu/kinds/task.h>

#include "../mount/internal.h"
#include "internal.h"

/* A mount makes a few directories and files in the work directory. This is ample for them. */
#define ROOM_IN_BYTES	SZ_256K
#define ROOM_IN_INODES	16

static_assert(OVL_XINO_OFF == KSU_OVERLAY_XINO_OFF && OVL_XINO_AUTO == KSU_OVERLAY_XINO_AUTO &&
	      OVL_XINO_ON == KSU_OVERLAY_XINO_ON);

static const char *layers_blocker(struct ksu_save *s, struct ovl_fs *ofs)
{
	unsigned int first = !ovl_upper_mnt(ofs);

	for (unsigned int i = first; i < ofs->numfs; i++)
		if (ksu_storage_of(ofs->fs[i].sb) != KSU_STORAGE_DISK ||
		    ksu_filesystem_blocker(s, ofs->fs[i].sb, false))
			return "has a layer that is not on an ext4 or XFS which can be carried. Stop what uses it, and unmount it";
	for (unsigned int i = first; i < ofs->numlayer; i++)
		if (d_unlinked(ofs->layers[i].mnt->mnt_root))
			return "has a layer that has been deleted. Stop what uses it, and unmount it";
	return NULL;
}

static const char *upper_blocker(struct ovl_fs *ofs)
{
	if (sb_rdonly(ovl_upper_mnt(ofs)->mnt_sb))
		return "has its upper layer on a read-only file system. Make that writable";
	if (!ofs->workdir || d_unlinked(ofs->workdir))
		return "has lost its work directory, perhaps to another overlay. Stop what uses it, and unmount it";
	return NULL;
}

const char *ksu_overlay_blocker(struct ksu_save *s, struct super_block *sb)
{
	struct ovl_fs *ofs = overlay_of(sb);
	const char *why = ksu_ovl_new_feature(ofs) ?: layers_blocker(s, ofs);

	if (why)
		return why;
	/* A mount would remove the deleted files from the index. */
	if (ofs->config.index || ofs->config.nfs_export)
		return "has index=on or nfs_export=on, which cannot be carried. Mount it with both off";
	if (ofs->xino_mode < 0)
		return "has layers on several file systems, so its inode numbers would change. Mount it with xino=on";
	return ovl_upper_mnt(ofs) ? upper_blocker(ofs) : NULL;
}

bool ksu_carries_overlay(struct ksu_save *s, struct super_block *sb)
{
	return s->whole_system && ksu_is_overlay(sb) && !ksu_overlay_blocker(s, sb);
}

/* After a writeback error, a volatile overlay fails every fsync(). A new mount would forget it. */
static void check_write_errors(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct vfsmount *mnt = live;
	struct ovl_fs *ofs = overlay_of(mnt->mnt_sb);

	if (errseq_check(&ovl_upper_mnt(ofs)->mnt_sb->s_wb_err, ofs->errseq))
		ksu_refuse_mount(s, mnt, "is volatile, and has had a write error");
}

static void check_room(struct ksu_save *s, struct vfsmount *mnt, const struct path *work)
{
	struct kstatfs room;

	if (ksu_refuse_error(s, vfs_statfs(work, &room), "measure the room on an overlay"))
		return;
	if (room.f_bavail * room.f_bsize < ROOM_IN_BYTES || room.f_ffree < ROOM_IN_INODES)
		ksu_refuse_mount(s, mnt, "is too full to be mounted again. Free some space on it");
}

void ksu_overlay_save(struct ksu_save *s, struct vfsmount *mnt, ksu_id_t id)
{
	struct ovl_fs *ofs = overlay_of(mnt->mnt_sb);
	struct path work = { .mnt = ovl_upper_mnt(ofs), .dentry = ofs->workbasedir };
	struct ksu_overlay_rec rec = {
		.mounter = ksu_cred_save(s, ofs->creator_cred),
		.work = work.mnt ? ksu_overlay_place_save(s, &work, true) : 0,
		.lowerdir = *ksu_ovl_lower_name(ofs, 0),
		.upperdir = ofs->config.upperdir,
		.workdir = ofs->config.workdir,
		.xino = ofs->config.xino,
		.uuid = ksu_uuid_of(mnt->mnt_sb),
		.default_permissions = ofs->config.default_permissions,
		.metacopy = ofs->config.metacopy,
		.userxattr = ofs->config.userxattr,
		.is_volatile = !ovl_should_sync(ofs),
		.no_xattr = ofs->noxattr,
	};

	overlay_driver()->describe_modes(mnt->mnt_sb, &rec);
	if (rec.work)
		check_room(s, mnt, &work);
	if (rec.is_volatile)
		ksu_save_on_seal(s, check_write_errors, mnt, 0);
	ksu_overlay_layers_save(s, ofs, ksu_emit(s, overlay, 0, id, &rec));
}

static const char *overlay_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_mount_rec *mount = ksu_rec(obj->parent, mount);
	struct ksu_object *layer;
	unsigned int count = 0;

	if (mount->origin != KSU_MOUNT_DETACHED || strcmp(mount->type, "overlay"))
		return "its file system is not a new overlay";
	if (ksu_rec(obj, overlay)->uuid.len != UUID_SIZE)
		return "bad UUID";
	ksu_for_each_child(layer, obj, overlay_layer)
		count++;
	return count < 2 || count > KSU_OVERLAY_MAX_LAYERS ? "bad number of layers" : NULL;
}

/* Every option is given, since the next kernel may have other defaults. */
static void write_options(struct seq_buf *out, const struct ksu_overlay_rec *rec,
			  const struct cred *mounter)
{
	static const char *const redirects[] = { "nofollow", "follow", "on" };
	static const char *const xinos[] = { "off", "auto", "on" };

	seq_buf_printf(out, "index=off,nfs_export=off,metacopy=%s,xino=%s%s",
		       rec->metacopy ? "on" : "off", xinos[rec->xino],
		       ksu_ovl_uuid_option(rec->uuid_mode));
	if (rec->default_permissions)
		seq_buf_puts(out, ",default_permissions");
	if (rec->is_volatile)
		seq_buf_puts(out, ",volatile");
	if (rec->userxattr)
		seq_buf_puts(out, ",userxattr");
	/* Otherwise the overlay follows no redirects, and may reject the option. */
	if (!rec->userxattr && mounter->user_ns == &init_user_ns)
		seq_buf_printf(out, ",redirect_dir=%s", redirects[rec->redirect]);
}

/* An empty @name stands for none. @shown is NULL if this kernel has no place for the name. */
static int show_name(char **shown, const char *name)
{
	char *copy;

	if (!shown)
		return 0;
	copy = *name ? kstrdup(name, GFP_KERNEL) : NULL;
	if (*name && !copy)
		return -ENOMEM;
	kfree(xchg(shown, copy));
	return 0;
}

/* Makes mountinfo show the layers as the mounter spelt them. Engines look for them there. */
static int show_names(struct ovl_fs *ofs, const struct ksu_object *obj)
{
	const struct ksu_overlay_rec *rec = ksu_rec(obj, overlay);
	unsigned int nr = !rec->work;
	struct ksu_object *layer;
	int err;

	err = show_name(ksu_ovl_lower_name(ofs, 0), rec->lowerdir) ?:
	      show_name(&ofs->config.upperdir, rec->upperdir) ?:
	      show_name(&ofs->config.workdir, rec->workdir);
	ksu_for_each_child(layer, obj, overlay_layer) {
		if (!err && nr)
			err = show_name(ksu_ovl_lower_name(ofs, nr),
					ksu_rec(layer, overlay_layer)->name);
		nr++;
	}
	return err;
}

static int finish(struct super_block *sb, const struct ksu_object *obj, const struct cred *mounter)
{
	const struct ksu_overlay_rec *rec = ksu_rec(obj, overlay);
	struct ovl_fs *ofs = overlay_of(sb);

	/* If the disk is full, overlayfs goes without these, and does not fail the mount. */
	if (!ofs->workdir != !rec->work || ofs->noxattr != rec->no_xattr ||
	    ofs->config.metacopy != rec->metacopy)
		return -EROFS;
	/* The mount has made a copy, which would not get its security label later on. */
	put_cred(xchg(&ofs->creator_cred, get_cred(mounter)));
	import_uuid(&sb->s_uuid, rec->uuid.data);
	overlay_driver()->restore_modes(sb, rec);
	return show_names(ofs, obj);
}

struct vfsmount *ksu_overlay_mount(struct ksu_restore *r, const struct ksu_object *obj)
{
	const struct ksu_overlay_rec *rec = ksu_rec(obj, overlay);
	const struct cred *mounter = ksu_restore_get(r, rec->mounter);
	char options[160] = "";
	struct vfsmount *mnt;
	struct seq_buf out;
	int err;

	if (IS_ERR(mounter))
		return ERR_CAST(mounter);
	seq_buf_init(&out, options, sizeof(options) - 1);
	write_options(&out, rec, mounter);
	mnt = ksu_overlay_mount_layers(r, obj, mounter, options);
	if (IS_ERR(mnt))
		return mnt;
	err = finish(mnt->mnt_sb, obj, mounter);
	if (!err)
		return mnt;
	mntput(mnt);
	return ERR_PTR(err);
}

static const struct ksu_kind overlay_kind = {
	.validate = overlay_validate,
};

ksu_register_kind(overlay, overlay_kind);
