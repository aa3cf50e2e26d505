// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores "mount" records. They describe the mounts of the initial mount
 * namespace, the file systems that only kept namespaces have mounted, and references to
 * the mounts of those namespaces. filesystem.c explains what a primary mount is.
 *
 * By the time of the restore, the new boot's user space has usually mounted most of the
 * initial namespace again. The restore finds those mounts, and adds the missing ones. A
 * file system that has no primary mount is restored as a detached mount, from which the
 * kept namespaces then bind it.
 *
 * A mount is required if a kept process cannot do without it. If a required mount cannot
 * be restored, that blocks the update or fails the restore. Any other is just left out.
 *
 * When the whole system is saved, the initial namespace counts as a kept one, and so every
 * file system but the rootfs is restored as a detached mount. The root is an exception if
 * the new boot has mounted it.
 */

#include <linux/blkdev.h>
#include <linux/fs_context.h>
#include <linux/fs_struct.h>
#include <linux/init_task.h>
#include <linux/namei.h>
#include <linux/slab.h>
#include <linux/xarray.h>
#include <ksu/engine/fallback.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/fscrypt.h>
#include <ksu/kinds/hugetlb.h>
#include <ksu/kinds/ipc_ns.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/shmem.h>
#include <ksu/kinds/tmpfs.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/mount.h>
#include <ksu/schema/net.h>

#include "../../../../fs/internal.h"
#include "internal.h"

/*
 * The save and the restore both recurse from a mount to its parent, and from a bind
 * mount to its source. These limits bound the use of the stack.
 */
#define MAX_MOUNT_DEPTH		6
#define MAX_MOUNT_NESTING	10

/* How deep that recursion is at the moment. */
DEFINE_KSU_SAVE_SLOT(save_nesting, unsigned int, NULL, NULL);
DEFINE_KSU_RESTORE_SLOT(restore_nesting, unsigned int, NULL, NULL);
/* The length of the longest chain of other mounts that each mount depends on, by its id. */
DEFINE_KSU_SAVE_XARRAY(chains);

/*
 * The file systems that the restore has created for the root, or to attach them in the
 * initial mount namespace, by the id of the record. Each entry is a detached vfsmount,
 * and holds a reference.
 */
DEFINE_KSU_RESTORE_XARRAY(new_filesystems);

/* Returns the machine's root mount with a reference, even if the caller is in a chroot. */
struct vfsmount *ksu_get_machine_root(void)
{
	struct path root;

	task_lock(&init_task);
	get_fs_root(init_task.fs, &root);
	task_unlock(&init_task);
	dput(root.dentry);
	return root.mnt;
}

/* Returns how many mounts deep @mnt is below the root, or -1 if it is not below the root. */
static int mount_depth(struct vfsmount *mnt)
{
	struct path at = ksu_root_of(mnt);
	struct vfsmount *root = ksu_get_machine_root();
	int depth = 0;

	path_get(&at);
	while (depth >= 0 && at.mnt != root)
		depth = follow_up(&at) ? depth + 1 : -1;
	path_put(&at);
	mntput(root);
	return depth;
}

static void describe_mount(struct vfsmount *mnt, struct ksu_mount_rec *rec)
{
	struct super_block *sb = mnt->mnt_sb;

	*rec = (struct ksu_mount_rec){
		.type = sb->s_type->name,
		.source = real_mount(mnt)->mnt_devname,
		.flags = ksu_mnt_flags_to_image(mnt->mnt_flags),
	};
	if (ksu_storage_of(sb) == KSU_STORAGE_DISK)
		rec->uuid = ksu_uuid_of(sb);
}

/*
 * Adds what it takes to mount the file system again, and saves all the files of a ramfs,
 * a detached tmpfs, or the devtmpfs of a whole system. For a tmpfs in the initial mount
 * namespace, the caller of enable_save_state() names the subtrees to save.
 */
static void describe_filesystem(struct ksu_save *s, struct vfsmount *mnt, struct ksu_mount_rec *rec)
{
	rec->options = ksu_mount_options(s, mnt->mnt_sb);
	rec->sb_flags = mnt->mnt_sb->s_flags & KSU_SB_FLAGS;
	if (!strcmp(rec->type, "ramfs") || (!strcmp(rec->type, "devtmpfs") && s->whole_system) ||
	    (!strcmp(rec->type, "tmpfs") && rec->origin == KSU_MOUNT_DETACHED))
		ksu_tmpfs_save_all(s, mnt);
}

/*
 * The device number matters only for a file system on which files can be kept, or if the
 * processes that have mounted it are kept too.
 */
static void save_number(struct ksu_save *s, struct vfsmount *mnt, struct ksu_mount_rec *rec)
{
	if (rec->origin != KSU_MOUNT_FOUND &&
	    (s->whole_system || ksu_storage_of(mnt->mnt_sb) != KSU_STORAGE_OTHER))
		rec->number = ksu_fs_number_save(s, mnt->mnt_sb);
}

static unsigned long chain_of(struct ksu_save *s, ksu_id_t id)
{
	return xa_to_value(xa_load(chains(s), id));
}

/* Notes that the mount @id depends on the mount @other, and returns @other. */
static ksu_id_t depend(struct ksu_save *s, ksu_id_t id, ksu_id_t other)
{
	unsigned long length = max(chain_of(s, id), chain_of(s, other) + 1);

	xa_store(chains(s), id, xa_mk_value(length), GFP_KERNEL);
	return other;
}

static ksu_id_t save_mount_point(struct ksu_save *s, struct vfsmount *mnt, ksu_id_t id)
{
	struct path point = ksu_root_of(mnt);
	ksu_id_t place = 0;

	path_get(&point);
	if (follow_up(&point))
		place = ksu_place_save(s, &point, depend(s, id, ksu_init_mount_save(s, point.mnt)),
				       true);
	path_put(&point);
	return place;
}

/* Decides how the restore gets @mnt back, and adds to @rec what that takes. */
static void save_origin(struct ksu_save *s, struct vfsmount *mnt, ksu_id_t id, bool is_primary,
			struct ksu_mount_rec *rec)
{
	struct path root = ksu_root_of(mnt);
	int depth = mount_depth(mnt);

	rec->origin = KSU_MOUNT_FOUND;
	if (!depth)
		rec->origin = KSU_MOUNT_ROOT;
	else if (real_mount(mnt) == init_nsproxy.mnt_ns->root)
		rec->origin = KSU_MOUNT_ROOTFS;
	else if (depth > 0 && depth <= MAX_MOUNT_DEPTH)
		rec->point = save_mount_point(s, mnt, id);
	if (!rec->point || ksu_mount_blocker(s, mnt))
		return;

	rec->origin = KSU_MOUNT_INIT_NS;
	if (is_primary)
		describe_filesystem(s, mnt, rec);
	else
		rec->root = ksu_place_save(s, &root,
					   depend(s, id, ksu_filesystem_save(s, mnt, false)), true);
}

/*
 * Saves a mount of the initial mount namespace once. It is no blocker here that the
 * restore could not recreate the mount: require_init_mount() checks that.
 *
 * The key of a primary mount is its superblock, as in save_detached_mount(), so that
 * only one record stands for each file system.
 */
ksu_id_t ksu_init_mount_save(struct ksu_save *s, struct vfsmount *mnt)
{
	struct vfsmount *primary = ksu_get_primary_mount(s, mnt->mnt_sb);
	const void *key = mnt == primary ? (void *)mnt->mnt_sb : mnt;
	struct path root = ksu_root_of(mnt);
	struct ksu_mount_rec rec;
	ksu_id_t id;

	mntput(primary);
	if (!ksu_save_once(s, mount, key, &id) || !ksu_save_path_get(s, &root))
		return id;
	describe_mount(mnt, &rec);
	if (++*save_nesting(s) <= MAX_MOUNT_NESTING)
		save_origin(s, mnt, id, key != mnt, &rec);
	/* The mount itself takes one level, and mount_validate() leaves another. */
	if (*save_nesting(s) > MAX_MOUNT_NESTING || chain_of(s, id) + 2 > MAX_MOUNT_NESTING)
		ksu_refuse_mount(s, mnt, "depends on too many other mounts");
	--*save_nesting(s);
	if (key != mnt)
		save_number(s, mnt, &rec);
	return ksu_emit(s, mount, id, 0, &rec);
}

/* Decides how the restore gets @sb, which has no primary mount. */
static u32 origin_without_primary(struct ksu_save *s, struct super_block *sb)
{
	struct vfsmount *root = ksu_get_machine_root();
	bool is_root = sb == root->mnt_sb;

	mntput(root);
	if (ksu_filesystem_blocker(s, sb, false))
		return KSU_MOUNT_FOUND;
	if (s->whole_system && sb == init_nsproxy.mnt_ns->root->mnt.mnt_sb)
		return KSU_MOUNT_ROOTFS;
	return s->whole_system && is_root ? KSU_MOUNT_ROOT : KSU_MOUNT_DETACHED;
}

/* Returns the kernel's own node for the disk of @sb. No udev will have made links to it. */
static const char *device_node_of(struct ksu_save *s, const struct super_block *sb)
{
	size_t size = sizeof("/dev/") + sizeof(sb->s_id);
	char *node = ksu_save_alloc(s, size);

	if (node) {
		snprintf(node, size, "/dev/%s", sb->s_id);
		strreplace(node, '!', '/');
	}
	return node;
}

/* Adds what a file system needs, besides its options, when no user space will mount it. */
static void save_for_system(struct ksu_save *s, struct vfsmount *mnt, ksu_id_t id,
			    struct ksu_mount_rec *rec)
{
	if (IS_ENABLED(CONFIG_FS_ENCRYPTION) && ksu_has_fscrypt_keys(mnt->mnt_sb))
		ksu_refuse_mount(s, mnt, "has an fscrypt key. Lock its encrypted directories");
	if (mnt->mnt_sb->s_bdev) {
		rec->source = device_node_of(s, mnt->mnt_sb);
		ksu_unjournalled_save(s, mnt);
	} else if (ksu_storage_of(mnt->mnt_sb) != KSU_STORAGE_MEMORY) {
		ksu_kernel_fs_save(s, mnt, id);
	} else if (ksu_is_hugetlbfs(mnt->mnt_sb)) {
		rec->options = ksu_hugetlb_minimum_save(s, mnt->mnt_sb, id, rec->options);
		ksu_tmpfs_save_all(s, mnt);
	} else {
		ksu_fs_owner_save(s, mnt->mnt_sb, id);
	}
}

/* Saves the file system of @mnt, which has no primary mount, once. */
static ksu_id_t save_detached_mount(struct ksu_save *s, struct vfsmount *mnt)
{
	struct path root = ksu_root_of(mnt);
	struct ksu_mount_rec rec;
	ksu_id_t id;

	if (!ksu_save_once(s, mount, mnt->mnt_sb, &id) || !ksu_save_path_get(s, &root))
		return id;
	describe_mount(mnt, &rec);
	rec.origin = origin_without_primary(s, mnt->mnt_sb);
	if (rec.origin == KSU_MOUNT_DETACHED || rec.origin == KSU_MOUNT_ROOT) {
		describe_filesystem(s, mnt, &rec);
		if (s->whole_system)
			save_for_system(s, mnt, id, &rec);
	}
	save_number(s, mnt, &rec);
	return ksu_emit(s, mount, id, 0, &rec);
}

/* Marks the record @id, which stands for @key, as required. Returns true the first time. */
static bool mark_required(struct ksu_save *s, const void *key, ksu_id_t id)
{
	ksu_id_t mark;

	return ksu_save_once(s, mount_need, key, &mark) &&
	       ksu_emit(s, mount_need, mark, id, &(struct ksu_mount_need_rec){});
}

static void require_filesystem(struct ksu_save *s, void *mnt, ksu_id_t id)
{
	ksu_filesystem_save(s, mnt, true);
}

/* Refuses @mnt unless the restore can recreate it. Returns whether to check its parent too. */
static bool check_init_mount(struct ksu_save *s, struct vfsmount *mnt)
{
	const char *why = ksu_mount_blocker(s, mnt);
	int depth = mount_depth(mnt);

	if (!why && depth < 0 && real_mount(mnt) != init_nsproxy.mnt_ns->root)
		why = "is unmounted, or lies outside the root";
	else if (!why && depth > MAX_MOUNT_DEPTH)
		why = "is nested too deeply in other mounts";
	if (why) {
		ksu_refuse_mount(s, mnt, why);
		return false;
	}
	ksu_need_filesystem(s, mnt->mnt_sb);
	ksu_save_later(s, require_filesystem, mnt, 0);
	return depth > 0;
}

/* Marks @mnt and all its ancestors as required, and refuses any that cannot be restored. */
static void require_init_mount(struct ksu_save *s, struct vfsmount *mnt)
{
	struct path at = ksu_root_of(mnt);
	bool more;

	path_get(&at);
	do {
		more = mark_required(s, at.mnt, ksu_init_mount_save(s, at.mnt)) &&
		       ksu_save_path_get(s, &at) && check_init_mount(s, at.mnt);
	} while (more && follow_up(&at));
	path_put(&at);
}

static void require_detached_mount(struct ksu_save *s, struct vfsmount *mnt, ksu_id_t id)
{
	const char *why = ksu_filesystem_blocker(s, mnt->mnt_sb, false);

	if (!mark_required(s, mnt->mnt_sb, id))
		return;
	if (why)
		ksu_refuse_mount(s, mnt, why);
	else
		ksu_need_filesystem(s, mnt->mnt_sb);
}

ksu_id_t ksu_filesystem_save(struct ksu_save *s, struct vfsmount *mnt, bool required)
{
	struct vfsmount *primary = ksu_get_primary_mount(s, mnt->mnt_sb);
	ksu_id_t id = primary ? ksu_init_mount_save(s, primary) : save_detached_mount(s, mnt);

	if (required && primary)
		require_init_mount(s, primary);
	else if (required)
		require_detached_mount(s, mnt, id);
	mntput(primary);
	return id;
}

/*
 * Saves a reference to a mount of a kept namespace. This has to wait until that namespace
 * has been saved, and has given its mounts their ids.
 */
static void save_member_mount(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct vfsmount *mnt = live;
	const char *why = ksu_mount_blocker(s, mnt);
	struct ksu_mount_rec rec = {
		.origin = KSU_MOUNT_MEMBER,
		.member = ksu_save_find(s, ns_mount, mnt),
	};

	if (!rec.member)
		why = "is unmounted, or in a mount namespace that no kept process uses";
	if (why)
		ksu_refuse_mount(s, mnt, why);
	else
		ksu_filesystem_save(s, mnt, true);
	ksu_emit(s, mount, id, 0, &rec);
}

ksu_id_t ksu_mount_save(struct ksu_save *s, struct vfsmount *mnt)
{
	struct path root = ksu_root_of(mnt);
	ksu_id_t id;

	if (ksu_in_init_mnt_ns(mnt) && !s->whole_system) {
		id = ksu_init_mount_save(s, mnt);
		require_init_mount(s, mnt);
	} else if (ksu_save_once(s, mount, mnt, &id) && ksu_save_path_get(s, &root)) {
		if (s->whole_system && ksu_save_find(s, ns_mount, mnt))
			save_member_mount(s, mnt, id);
		else
			ksu_save_later(s, save_member_mount, mnt, id);
	}
	return id;
}

/* Returns whether restoring @path, whose mount is at level @nesting, would recurse too deeply. */
static bool nests_too_deeply(const struct ksu_image *image, ksu_id_t path, unsigned int nesting)
{
	const struct ksu_object *obj = ksu_image_object(image, path);
	const struct ksu_mount_rec *rec;

	if (!obj)
		return false;
	rec = ksu_rec(ksu_image_object(image, ksu_rec(obj, path)->mount), mount);
	return nesting == MAX_MOUNT_NESTING ||
	       nests_too_deeply(image, rec->point, nesting + 1) ||
	       nests_too_deeply(image, rec->root, nesting + 1);
}

static const char *mount_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_mount_rec *rec = ksu_rec(obj, mount);

	if (rec->flags & ~KSU_MOUNT_FLAGS || rec->sb_flags & ~KSU_SB_FLAGS)
		return "unknown mount flags";
	if ((rec->origin == KSU_MOUNT_MEMBER) != !!rec->member)
		return "its origin and its member field disagree";
	/* This leaves one level for a mount in a kept namespace that depends on this one. */
	if (nests_too_deeply(image, rec->point, 2) || nests_too_deeply(image, rec->root, 2))
		return "mounts are nested too deeply";
	return NULL;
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
static int remount(struct super_block *sb, const struct ksu_mount_rec *rec)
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

static bool is_same_filesystem(struct super_block *sb, const struct ksu_mount_rec *rec)
{
	return !strcmp(sb->s_type->name, rec->type) &&
	       (ksu_storage_of(sb) != KSU_STORAGE_DISK || ksu_has_uuid(sb, &rec->uuid));
}

/* Mounts the file system of @obj detached, and checks that it is the one that was saved. */
static struct vfsmount *new_filesystem(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_mount_rec *rec = ksu_rec(obj, mount);
	const struct ksu_object *autofs = ksu_first_child(obj, autofs);
	struct vfsmount *mnt;

	if (ksu_first_child(obj, in_net_ns))
		mnt = ksu_sysfs_mount(r, obj);
	else if (IS_ENABLED(CONFIG_POSIX_MQUEUE) && !strcmp(rec->type, "mqueue"))
		mnt = ksu_mq_mount(r, obj);
	else
		mnt = autofs ? ksu_autofs_mount(autofs) : mount_detached(rec);
	if (IS_ERR(mnt) || is_same_filesystem(mnt->mnt_sb, rec))
		return mnt;
	mntput(mnt);
	return ERR_PTR(-ESTALE);
}

static int mount_again(struct ksu_restore *r, struct ksu_object *obj, const struct path *point)
{
	unsigned int flags = ksu_mnt_flags_to_kernel(ksu_rec(obj, mount)->flags);
	struct vfsmount *mnt = new_filesystem(r, obj);
	struct path root;
	int err;

	if (IS_ERR(mnt))
		return PTR_ERR(mnt);
	root = ksu_root_of(mnt);
	err = xa_err(xa_store(new_filesystems(r), obj->id, mnt, GFP_KERNEL));
	if (!err)
		return ksu_bind_mount(&root, point, flags);
	mntput(mnt);
	return err;
}

/*
 * Handles a mount that cannot be restored. If the mount is required, or memory has run
 * out, this fails the restore and returns an ERR_PTR(). Otherwise it logs a warning and
 * returns NULL.
 */
static noinline_for_stack struct vfsmount *
leave_out_or_fail(struct ksu_restore *r, struct ksu_object *obj, const struct path *point,
		  const char *why, int err)
{
	const struct ksu_mount_rec *rec = ksu_rec(obj, mount);
	char text[KSU_REASON_LEN];

	if (point)
		snprintf(text, sizeof(text), "cannot mount %s on %pd4: %s (%pe)", rec->source,
			 point->dentry, why, ERR_PTR(err));
	else
		snprintf(text, sizeof(text), "cannot mount %s: %s (%pe)", rec->source, why,
			 ERR_PTR(err));
	if (err == -ENOMEM || ksu_first_child(obj, mount_need))
		return ERR_PTR(ksu_restore_fail(r, err, "%s", text));
	pr_warn("ksu: %*pE; kept mount namespaces go without it\n", (int)strlen(text), text);
	return NULL;
}

static bool is_same_mount(struct vfsmount *mnt, const struct ksu_mount_rec *rec,
			  const struct path *root)
{
	if (root)
		return mnt->mnt_root == root->dentry;
	return is_same_filesystem(mnt->mnt_sb, rec) &&
	       (rec->origin != KSU_MOUNT_INIT_NS || ksu_is_whole_mount(mnt));
}

/* Returns @mnt if it is what @obj describes, and otherwise drops the reference to it. */
static struct vfsmount *verify_mount(struct ksu_restore *r, struct ksu_object *obj,
				     struct vfsmount *mnt, const struct path *point,
				     const struct path *root)
{
	if (!mnt)
		return leave_out_or_fail(r, obj, point, "the new boot has not mounted it", -ENOENT);
	if (is_same_mount(mnt, ksu_rec(obj, mount), root))
		return mnt;
	mntput(mnt);
	return leave_out_or_fail(r, obj, point, "something else is mounted there", -ESTALE);
}

/* Returns what is mounted on the mount point of @obj. If nothing is, it tries to mount it. */
static struct vfsmount *find_on_point(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_mount_rec *rec = ksu_rec(obj, mount);
	const struct path *point = ksu_place_get(r, rec->point), *root;
	struct vfsmount *mnt;
	int err;

	if (IS_ERR(point))
		return ERR_CAST(point);
	root = ksu_place_get(r, rec->root);
	if (IS_ERR(root))
		return ERR_CAST(root);
	if (!point || (rec->root && !root))
		return leave_out_or_fail(r, obj, point, "its mount point or its source is gone",
					 -ENOENT);

	mnt = lookup_mnt(point);
	if (!mnt && rec->origin == KSU_MOUNT_INIT_NS) {
		if (root)
			err = ksu_bind_mount(root, point, ksu_mnt_flags_to_kernel(rec->flags));
		else
			err = mount_again(r, obj, point);
		if (err)
			return leave_out_or_fail(r, obj, point, "mounting failed", err);
		mnt = lookup_mnt(point);
	}
	return verify_mount(r, obj, mnt, point, root);
}

static struct vfsmount *find_member(struct ksu_restore *r, const struct ksu_mount_rec *rec)
{
	struct ksu_object *member = ksu_image_object(&r->image, rec->member);
	void *ns = ksu_restore_get(r, member->parent->id);

	if (IS_ERR(ns))
		return ns;
	if (!member->live)
		return ERR_PTR(ksu_restore_fail(r, -ENOENT,
						"cannot restore the mount of %s in a namespace",
						ksu_rec(member, ns_mount)->source));
	return mntget(member->live);
}

static struct vfsmount *find_root(struct ksu_restore *r, struct ksu_object *obj)
{
	struct vfsmount *mnt = verify_mount(r, obj, ksu_get_machine_root(), NULL, NULL);
	const struct ksu_mount_rec *rec = ksu_rec(obj, mount);
	int err;

	if (IS_ERR_OR_NULL(mnt) || !r->whole_system)
		return mnt;
	err = remount(mnt->mnt_sb, rec);
	if (!err)
		return mnt;
	mntput(mnt);
	return ERR_PTR(ksu_restore_fail(r, err, "cannot remount the root: %pe; its options were %s",
					ERR_PTR(err), rec->options));
}

static bool boot_is_in_rootfs(void)
{
	struct vfsmount *root = ksu_get_machine_root();
	bool is_rootfs = real_mount(root) == init_nsproxy.mnt_ns->root;

	mntput(root);
	return is_rootfs;
}

/* The init of a whole system may leave it to the restore to mount the root. */
static struct vfsmount *mount_root(struct ksu_restore *r, struct ksu_object *obj)
{
	struct vfsmount *mnt = new_filesystem(r, obj);
	int err = PTR_ERR_OR_ZERO(mnt);

	if (!err) {
		err = xa_err(xa_store(new_filesystems(r), obj->id, mnt, GFP_KERNEL));
		if (!err)
			return mntget(mnt);
		mntput(mnt);
	}
	return leave_out_or_fail(r, obj, NULL, "mounting the root failed", err);
}

/* If the fallback failed here, it would lose every process for the sake of one disk. */
static bool can_do_without(struct ksu_restore *r, const struct ksu_mount_rec *rec, int err)
{
	const struct ksu_object *number = ksu_image_object(&r->image, rec->number);

	return r->whole_system && ksu_fallback_cause() && err != -ENOMEM && number &&
	       ksu_rec(number, fs_number)->major;
}

static struct vfsmount *find_detached(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_mount_rec *rec = ksu_rec(obj, mount);
	struct vfsmount *mnt = new_filesystem(r, obj);

	if (!IS_ERR(mnt))
		return mnt;
	if (!can_do_without(r, rec, PTR_ERR(mnt)))
		return leave_out_or_fail(r, obj, NULL, "mounting failed", PTR_ERR(mnt));
	ksu_not_carried("the file system on %s, and all that was mounted on it: mounting failed (%pe)",
			rec->source, mnt);
	return NULL;
}

/* Returns whether the root or the mount point of @rec is on a disk that the fallback lacks. */
bool ksu_mount_lacks_disk(struct ksu_restore *r, const struct ksu_ns_mount_rec *rec)
{
	const ksu_id_t places[] = { rec->root, rec->point };

	for (int i = 0; r->whole_system && i < ARRAY_SIZE(places); i++) {
		const struct ksu_object *place = ksu_image_object(&r->image, places[i]);

		if (place && !ksu_restore_get(r, ksu_rec(place, path)->mount))
			return ksu_fallback_cause();
	}
	return false;
}

static struct vfsmount *find_mount(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_mount_rec *rec = ksu_rec(obj, mount);

	switch (rec->origin) {
	case KSU_MOUNT_ROOT:
		return r->whole_system && boot_is_in_rootfs() ? mount_root(r, obj) : find_root(r, obj);
	case KSU_MOUNT_ROOTFS:
		return mntget(&init_nsproxy.mnt_ns->root->mnt);
	case KSU_MOUNT_DETACHED:
		return find_detached(r, obj);
	case KSU_MOUNT_MEMBER:
		return find_member(r, rec);
	default:
		return find_on_point(r, obj);
	}
}

/*
 * Gives @sb its old device number. Programs tell files apart by st_dev and st_ino, so
 * with another number they could mistake one file for another. For a required mount,
 * that fails the restore if there is a fallback. Without one it is only logged, because
 * failing would end the processes.
 */
static int restore_number(struct ksu_restore *r, struct ksu_object *obj, struct super_block *sb)
{
	const struct ksu_mount_rec *rec = ksu_rec(obj, mount);
	const struct ksu_fs_number_rec *old;
	char why[KSU_REASON_LEN];

	if (ksu_fs_number_restore(r, rec->number, sb) || !ksu_first_child(obj, mount_need))
		return 0;
	old = ksu_rec(ksu_image_object(&r->image, rec->number), fs_number);
	snprintf(why, sizeof(why), "the file system from %.64s was device %u:%u, and is now %u:%u",
		 rec->source, old->major, old->minor, MAJOR(sb->s_dev), MINOR(sb->s_dev));
	if (ksu_can_fall_back())
		return ksu_restore_fail(r, -EXDEV, "%s", why);
	ksu_not_carried("%s", why);
	return 0;
}

/* Returns whether @rec stands for a whole file system, and not for a further mount of one. */
static bool stands_for_filesystem(const struct ksu_mount_rec *rec)
{
	return rec->origin != KSU_MOUNT_FOUND && rec->origin != KSU_MOUNT_MEMBER && !rec->root;
}

/* The live object is a vfsmount, or NULL if the mount is left out. */
static void *mount_create(struct ksu_restore *r, struct ksu_object *obj)
{
	struct vfsmount *mnt = ERR_PTR(-ELOOP);
	int err;

	if (++*restore_nesting(r) <= MAX_MOUNT_NESTING)
		mnt = find_mount(r, obj);
	--*restore_nesting(r);
	if (IS_ERR_OR_NULL(mnt))
		return mnt;

	err = restore_number(r, obj, mnt->mnt_sb);
	if (err) {
		mntput(mnt);
		return ERR_PTR(err);
	}
	if (stands_for_filesystem(ksu_rec(obj, mount)))
		ksu_shmem_lift_limits(mnt->mnt_sb);
	return mnt;
}

struct vfsmount *ksu_mount_get(struct ksu_restore *r, ksu_id_t id)
{
	return ksu_restore_get(r, id) ?: ERR_PTR(-ENODEV);
}

static void mount_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_mount_rec *rec = ksu_rec(obj, mount);
	struct vfsmount *mnt = rec->origin == KSU_MOUNT_DETACHED ? obj->live :
			       xa_load(new_filesystems(r), obj->id);

	if (!mnt)
		return;
	ksu_unjournalled_commit(rec, mnt->mnt_sb);
	if (!late_sb_flags(rec))
		return;
	guard(rwsem_write)(&mnt->mnt_sb->s_umount);
	mnt->mnt_sb->s_flags |= SB_RDONLY;
}

static void mount_put(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_mount_rec *rec = ksu_rec(obj, mount);
	bool has_options = rec->origin == KSU_MOUNT_INIT_NS || rec->origin == KSU_MOUNT_DETACHED;
	struct vfsmount *mnt = obj->live;

	if (mnt && stands_for_filesystem(rec))
		ksu_shmem_restore_limits(mnt->mnt_sb,
					r->committed && has_options ? rec->options : NULL);
	mntput(xa_erase(new_filesystems(r), obj->id));
	mntput(mnt);
}

static const struct ksu_kind mount_kind = {
	.validate	= mount_validate,
	.create		= mount_create,
	.commit		= mount_commit,
	.put		= mount_put,
	.is_common	= ksu_always_common,
};

ksu_register_kind(mount, mount_kind);
