// SPDX-License-Identifier: GPL-2.0
/*
 * The mounts that kept files are on. Compiled as the tail of proc_namespace.c.
 *
 * The new boot has mostly mounted them again by the time of the restore. What
 * it has left out, the restore mounts.
 */

#include <linux/blkdev.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <linux/namei.h>
#include <uapi/linux/mount.h>
#include <ksu/compat/fs.h>
#include <ksu/feature.h>
#include <ksu/file.h>
#include <ksu/path.h>
#include <ksu/restore.h>
#include <ksu/save.h>
#include <ksu/schema/fs.h>

/* Both the save and the restore recurse from a mount to the one beneath it. */
#define KSU_MAX_MOUNT_DEPTH 6

#define KSU_MOUNT_FLAGS								\
	(MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC | MS_NOSYMFOLLOW | MS_NOATIME |	\
	 MS_NODIRATIME | MS_STRICTATIME)

enum ksu_storage ksu_storage_of(const struct super_block *sb)
{
	switch (sb->s_magic) {
	case TMPFS_MAGIC:
		return KSU_STORAGE_MEMORY;
	case PROC_SUPER_MAGIC:
		return KSU_STORAGE_KERNEL;
	/* These can be frozen, have the same handles in every series, and lock locally. */
	case EXT4_SUPER_MAGIC:
	case XFS_SUPER_MAGIC:
		return uuid_is_null(&sb->s_uuid) ? KSU_STORAGE_OTHER : KSU_STORAGE_DISK;
	default:
		return KSU_STORAGE_OTHER;
	}
}

/* The root of the machine, whatever the caller's own is. */
static void ksu_get_root(struct path *root)
{
	task_lock(&init_task);
	get_fs_root(init_task.fs, root);
	task_unlock(&init_task);
}

/* How many mounts lie between @mnt and the root, or -1 if it is not under the root. */
static int ksu_mount_depth(struct vfsmount *mnt)
{
	struct path root, at = { .mnt = mntget(mnt), .dentry = dget(mnt->mnt_root) };
	int depth = 0;

	ksu_get_root(&root);
	while (depth >= 0 && at.mnt != root.mnt)
		depth = follow_up(&at) ? depth + 1 : -1;
	path_put(&at);
	path_put(&root);
	return depth;
}

struct vfsmount *ksu_mount_of(struct super_block *sb)
{
	struct vfsmount *found = NULL;
	struct mount *mnt;
	struct path root;

	ksu_get_root(&root);
	read_seqlock_excl(&mount_lock);
	list_for_each_entry(mnt, &sb->s_mounts, mnt_instance) {
		if (mnt->mnt_ns == real_mount(root.mnt)->mnt_ns && mnt->mnt.mnt_root == sb->s_root) {
			found = mntget(&mnt->mnt);
			break;
		}
	}
	read_sequnlock_excl(&mount_lock);
	path_put(&root);
	return found;
}

/* Whether the device, or what it holds, goes with the old kernel. */
static bool ksu_is_passing_device(const struct block_device *bdev)
{
	switch (MAJOR(disk_devt(bdev->bd_disk))) {
	case LOOP_MAJOR:
	case NBD_MAJOR:
	case RAMDISK_MAJOR:
		return true;
	default:
		return str_has_prefix(bdev->bd_disk->disk_name, "zram");
	}
}

static bool ksu_check_mount(struct ksu_save *s, struct vfsmount *mnt, int depth)
{
	struct path root = { .mnt = mnt, .dentry = mnt->mnt_root };
	struct super_block *sb = mnt->mnt_sb;
	const char *why;
	char what[48];

	if (ksu_storage_of(sb) == KSU_STORAGE_OTHER)
		why = "is of a type that cannot be carried";
	else if (depth < 0)
		why = "is unmounted, or in another mount namespace";
	else if (depth > KSU_MAX_MOUNT_DEPTH)
		why = "lies under too many others";
	else if (mnt->mnt_root != sb->s_root)
		why = "is a bind mount";
	else if (is_idmapped_mnt(mnt))
		why = "is idmapped";
	else if (sb->s_bdev && ksu_is_passing_device(sb->s_bdev))
		why = "is on a device that the next boot will not have";
	else
		return true;

	scnprintf(what, sizeof(what), "the %s mount", sb->s_type->name);
	ksu_refuse_path(s, what, &root, why);
	return false;
}

static u32 ksu_mount_flags(struct vfsmount *mnt)
{
	int flags = mnt->mnt_flags;

	return (__mnt_is_readonly(mnt) ? MS_RDONLY : 0) |
	       (flags & MNT_NOSUID ? MS_NOSUID : 0) |
	       (flags & MNT_NODEV ? MS_NODEV : 0) |
	       (flags & MNT_NOEXEC ? MS_NOEXEC : 0) |
	       (flags & MNT_NOSYMFOLLOW ? MS_NOSYMFOLLOW : 0) |
	       (flags & MNT_NOATIME ? MS_NOATIME : 0) |
	       (flags & MNT_NODIRATIME ? MS_NODIRATIME : 0) |
	       (flags & (MNT_NOATIME | MNT_RELATIME) ? 0 : MS_STRICTATIME);
}

/* The options as /proc/mounts shows them. */
static const char *ksu_mount_options(struct ksu_save *s, struct vfsmount *mnt)
{
	struct seq_file m = { .buf = ksu_save_alloc(s, PATH_MAX), .size = PATH_MAX - 1 };
	struct super_block *sb = mnt->mnt_sb;
	int err;

	if (!m.buf)
		return NULL;
	err = show_sb_opts(&m, sb);
	if (!err && sb->s_op->show_options)
		err = sb->s_op->show_options(&m, mnt->mnt_root);
	ksu_refuse_error(s, seq_has_overflowed(&m) ? -E2BIG : err, "read the mount options");
	m.buf[m.count] = '\0';
	return m.count ? m.buf + 1 : NULL;
}

/* ext4 and XFS take the same options in every series. */
static void ksu_need_tmpfs_options(struct ksu_save *s, const char *options)
{
	if (strstr(options, "noswap"))
		ksu_need(s, "tmpfs_noswap");
	if (strstr(options, "quota"))
		ksu_need(s, "tmpfs_quota");
	if (strstr(options, "huge="))
		ksu_need(s, "tmpfs_huge");
	if (strstr(options, "mpol="))
		ksu_need(s, "tmpfs_mpol");
}

static ksu_id_t ksu_mount_point_save(struct ksu_save *s, struct vfsmount *mnt)
{
	struct path point = { .mnt = mntget(mnt), .dentry = dget(mnt->mnt_root) };
	ksu_id_t id = 0;

	if (follow_up(&point))
		id = ksu_path_save(s, &point);
	else
		ksu_refuse_error(s, -ESTALE, "find the mount point");
	path_put(&point);
	return id;
}

ksu_id_t ksu_mount_save(struct ksu_save *s, struct vfsmount *mnt)
{
	struct super_block *sb = mnt->mnt_sb;
	struct ksu_mount_rec rec = { .type = sb->s_type->name };
	ksu_id_t id;
	int depth;

	if (!ksu_save_once(s, mount, mnt, &id))
		return id;
	depth = ksu_mount_depth(mnt);
	if (!ksu_check_mount(s, mnt, depth))
		return id;

	if (ksu_storage_of(sb) == KSU_STORAGE_DISK)
		rec.uuid = ksu_uuid_of(sb);
	if (depth) {
		rec.point = ksu_mount_point_save(s, mnt);
		rec.source = real_mount(mnt)->mnt_devname;
		rec.options = ksu_mount_options(s, mnt);
		rec.flags = ksu_mount_flags(mnt);
	}
	ksu_need_member(s, "fs", rec.type);
	if (rec.options && ksu_storage_of(sb) == KSU_STORAGE_MEMORY)
		ksu_need_tmpfs_options(s, rec.options);
	return ksu_emit(s, mount, id, 0, &rec);
}

static const char *ksu_mount_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_mount_rec *rec = ksu_rec(obj, mount);

	if (rec->flags & ~KSU_MOUNT_FLAGS)
		return "unknown mount flags";
	for (int depth = 0; rec->point; depth++) {
		const struct ksu_object *point = ksu_image_object(image, rec->point);

		if (depth == KSU_MAX_MOUNT_DEPTH)
			return "mounts are nested too deeply";
		rec = ksu_rec(ksu_image_object(image, ksu_rec(point, path)->mount), mount);
	}
	return NULL;
}

static int ksu_mount_again(struct path *point, const struct ksu_mount_rec *rec)
{
	char *options __free(kfree) = kzalloc(PAGE_SIZE, GFP_KERNEL);
	char by_uuid[sizeof("/dev/disk/by-uuid/") + UUID_STRING_LEN];
	const char *source = rec->source;
	dev_t dev;

	if (!options)
		return -ENOMEM;
	strscpy(options, rec->options, PAGE_SIZE);

	/* Device names can change from one boot to the next. */
	if (rec->uuid.len == UUID_SIZE) {
		snprintf(by_uuid, sizeof(by_uuid), "/dev/disk/by-uuid/%pU", rec->uuid.data);
		if (!lookup_bdev(by_uuid, &dev))
			source = by_uuid;
	}
	return path_mount(source, point, rec->type, rec->flags, options);
}

static struct vfsmount *ksu_find_mount(struct ksu_restore *r, const struct ksu_mount_rec *rec)
{
	struct path root, *point = ksu_restore_get(r, rec->point);
	struct vfsmount *mnt;
	int err;

	if (IS_ERR(point))
		return ERR_CAST(point);
	if (!point) {
		ksu_get_root(&root);
		dput(root.dentry);
		return root.mnt;
	}
	mnt = lookup_mnt(point);
	if (mnt)
		return mnt;

	err = ksu_mount_again(point, rec);
	if (err)
		return ERR_PTR(ksu_restore_fail(r, err, "cannot mount %s on %pd4: %pe",
						rec->source, point->dentry, ERR_PTR(err)));
	return lookup_mnt(point) ?: ERR_PTR(-ESTALE);
}

static bool ksu_is_same_mount(struct vfsmount *mnt, const struct ksu_mount_rec *rec)
{
	struct super_block *sb = mnt->mnt_sb;

	if (strcmp(sb->s_type->name, rec->type) || mnt->mnt_root != sb->s_root)
		return false;
	if (ksu_storage_of(sb) != KSU_STORAGE_DISK)
		return ksu_storage_of(sb) != KSU_STORAGE_OTHER;
	return ksu_has_uuid(sb, &rec->uuid);
}

static void *ksu_mount_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_mount_rec *rec = ksu_rec(obj, mount);
	struct vfsmount *mnt = ksu_find_mount(r, rec);

	if (IS_ERR(mnt) || ksu_is_same_mount(mnt, rec))
		return mnt;
	ksu_restore_fail(r, -ESTALE, "%s is mounted where another %s file system was",
			 mnt->mnt_sb->s_id, rec->type);
	mntput(mnt);
	return ERR_PTR(-ESTALE);
}

static void ksu_mount_put(struct ksu_restore *r, struct ksu_object *obj)
{
	mntput(obj->live);
}

static const struct ksu_kind ksu_mount_kind = {
	.validate	= ksu_mount_validate,
	.create		= ksu_mount_create,
	.put		= ksu_mount_put,
};

ksu_register_kind(mount, ksu_mount_kind);
