// SPDX-License-Identifier: GPL-2.0
/* Describes the superblock of a file system, and creates it again from that description. */

#include <linux/blkdev.h>
#include <linux/fs_context.h>
#include <linux/slab.h>
#include <linux/xarray.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/ipc_ns.h>
#include <ksu/kinds/overlay.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/tmpfs.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/mount.h>
#include <ksu/schema/net.h>
#include <ksu/schema/overlay.h>

#include "../../../../fs/internal.h"
#include "internal.h"

/*
 * The file systems that the restore has created, by the id of the record. Each entry is a
 * detached vfsmount, and holds a reference.
 */
DEFINE_KSU_RESTORE_XARRAY(new_filesystems);

/*
 * Adds what it takes to mount the file system again, and saves all the files of a ramfs,
 * a detached tmpfs, or the devtmpfs of a whole system. For a tmpfs in the initial mount
 * namespace, the caller of enable_save_state() names the subtrees to save.
 */
void ksu_describe_filesystem(struct ksu_save *s, struct vfsmount *mnt, struct ksu_mount_rec *rec)
{
	/* An overlay has records for its options, which may be longer than a page. */
	if (!ksu_is_overlay(mnt->mnt_sb))
		rec->options = ksu_mount_options(s, mnt->mnt_sb);
	rec->sb_flags = mnt->mnt_sb->s_flags & KSU_SB_FLAGS;
	if (!strcmp(rec->type, "ramfs") || (!strcmp(rec->type, "devtmpfs") && s->whole_system) ||
	    (!strcmp(rec->type, "tmpfs") && rec->origin == KSU_MOUNT_DETACHED))
		ksu_tmpfs_save_all(s, mnt);
}

/*
 * Returns the superblock flags that are set only at the commit. A read-only file system
 * in memory has to stay writable until the restore has put its files back.
 */
static u32 late_sb_flags(const struct ksu_mount_rec *rec)
{
	bool in_memory = !strcmp(rec->type, "tmpfs") || !strcmp(rec->type, "ramfs") ||
			 !strcmp(rec->type, "devtmpfs") || !strcmp(rec->type, "mqueue") ||
			 !strcmp(rec->type, "hugetlbfs");

	return in_memory ? rec->sb_flags & MS_RDONLY : 0;
}

/* A file system expects its options in a whole page, and overwrites them as it parses them. */
static char *copy_options(const char *options)
{
	char *copy = kzalloc(PAGE_SIZE, GFP_KERNEL);

	if (copy)
		strscpy(copy, options, PAGE_SIZE);
	return copy;
}

/* Returns a detached mount, or an ERR_PTR(). It loads the module for @type if need be. */
struct vfsmount *ksu_mount_type(const char *type, u32 sb_flags, const char *source,
				const char *options)
{
	char *data __free(kfree) = copy_options(options);
	struct file_system_type *fs_type;
	struct vfsmount *mnt;

	if (!data)
		return ERR_PTR(-ENOMEM);
	fs_type = get_fs_type(type);
	if (!fs_type)
		return ERR_PTR(-ENODEV);
	mnt = vfs_kern_mount(fs_type, sb_flags, source, data);
	put_filesystem(fs_type);
	return mnt;
}

static struct vfsmount *mount_detached(const struct ksu_mount_rec *rec)
{
	char by_uuid[sizeof("/dev/disk/by-uuid/") + UUID_STRING_LEN];
	u32 sb_flags = (rec->sb_flags & ~late_sb_flags(rec)) | ksu_unjournalled_flags(rec);
	const char *source = rec->source;
	dev_t dev;

	/* Device names can change from one boot to the next. */
	if (rec->uuid.len == UUID_SIZE) {
		snprintf(by_uuid, sizeof(by_uuid), "/dev/disk/by-uuid/%pU", rec->uuid.data);
		if (!lookup_bdev(by_uuid, &dev))
			source = by_uuid;
	}
	return ksu_mount_type(rec->type, sb_flags, source, rec->options);
}

/* Gives @sb, which the boot has mounted, the options and flags of @rec. */
int ksu_remount(struct super_block *sb, const struct ksu_mount_rec *rec)
{
	char *data __free(kfree) = copy_options(rec->options);
	struct fs_context *fc;
	int err;

	if (!data)
		return -ENOMEM;
	if (!*data && (sb->s_flags & KSU_SB_FLAGS) == rec->sb_flags)
		return 0;
	fc = fs_context_for_reconfigure(sb->s_root, rec->sb_flags, KSU_SB_FLAGS & MS_RMT_MASK);
	if (IS_ERR(fc))
		return PTR_ERR(fc);
	err = parse_monolithic_mount_data(fc, data);
	if (!err) {
		down_write(&sb->s_umount);
		err = reconfigure_super(fc);
		/* A remount cannot change this flag, which concerns only the VFS. */
		sb->s_flags |= rec->sb_flags & MS_DIRSYNC;
		up_write(&sb->s_umount);
	}
	put_fs_context(fc);
	return err;
}

bool ksu_is_same_filesystem(struct super_block *sb, const struct ksu_mount_rec *rec)
{
	return !strcmp(sb->s_type->name, rec->type) &&
	       (ksu_storage_of(sb) != KSU_STORAGE_DISK || ksu_has_uuid(sb, &rec->uuid));
}

static struct vfsmount *mount_by_type(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_mount_rec *rec = ksu_rec(obj, mount);
	const struct ksu_object *autofs = ksu_first_child(obj, autofs);
	const struct ksu_object *overlay = ksu_first_child(obj, overlay);

	if (autofs)
		return ksu_autofs_mount(autofs);
	if (overlay)
		return ksu_overlay_mount(r, overlay);
	if (!strcmp(rec->type, "nsfs"))
		return ksu_nsfs_mount();
	if (IS_ENABLED(CONFIG_PROC_FS) && !strcmp(rec->type, "proc"))
		return ksu_proc_mount(r, obj);
	if (ksu_first_child(obj, in_net_ns))
		return ksu_sysfs_mount(r, obj);
	if (IS_ENABLED(CONFIG_POSIX_MQUEUE) && !strcmp(rec->type, "mqueue"))
		return ksu_mq_mount(r, obj);
	return mount_detached(rec);
}

/*
 * Mounts the file system of @obj detached, and checks that it is the one that was saved.
 * Returns the mount with a reference, or an ERR_PTR().
 */
struct vfsmount *ksu_new_filesystem(struct ksu_restore *r, struct ksu_object *obj)
{
	struct vfsmount *mnt = mount_by_type(r, obj);
	int err = -ESTALE;

	if (IS_ERR(mnt))
		return mnt;
	if (ksu_is_same_filesystem(mnt->mnt_sb, ksu_rec(obj, mount)))
		err = xa_err(xa_store(new_filesystems(r), obj->id, mnt, GFP_KERNEL));
	if (!err)
		return mntget(mnt);
	mntput(mnt);
	return ERR_PTR(err);
}

void ksu_new_filesystem_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_mount_rec *rec = ksu_rec(obj, mount);
	struct vfsmount *mnt = xa_load(new_filesystems(r), obj->id);

	if (!mnt)
		return;
	ksu_unjournalled_commit(rec, mnt->mnt_sb);
	if (!late_sb_flags(rec))
		return;
	guard(rwsem_write)(&mnt->mnt_sb->s_umount);
	mnt->mnt_sb->s_flags |= SB_RDONLY;
}

void ksu_new_filesystem_put(struct ksu_restore *r, struct ksu_object *obj)
{
	mntput(xa_erase(new_filesystems(r), obj->id));
}
