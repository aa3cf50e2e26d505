// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the mounts of the initial mount namespace, unless the whole system is saved.
 *
 * By the time of the restore, the new boot's user space has usually mounted most of that
 * namespace again. The restore finds those mounts, and adds the missing ones.
 */

#include <linux/namei.h>
#include <linux/xarray.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/path.h>
#include <ksu/schema/fs.h>

#include "../../../../fs/internal.h"
#include "internal.h"

/* The save recurses from a mount to its parent. This limit bounds the use of the stack. */
#define MAX_MOUNT_DEPTH 6

/* How deep the recursion is at the moment. */
DEFINE_KSU_SAVE_SLOT(save_nesting, unsigned int, NULL, NULL);
/* The length of the longest chain of other mounts that each mount depends on, by its id. */
DEFINE_KSU_SAVE_XARRAY(chains);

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
		ksu_describe_filesystem(s, mnt, rec);
	else
		rec->root = ksu_place_save(s, &root,
					   depend(s, id, ksu_filesystem_save(s, mnt, false)), true);
}

/*
 * Saves a mount of the initial mount namespace once. It is no blocker here that the
 * restore could not recreate the mount: ksu_init_mount_require() checks that.
 *
 * The key of a primary mount is its superblock, as in ksu_detached_save(), so that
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
	ksu_describe_mount(mnt, &rec);
	if (++*save_nesting(s) <= KSU_MAX_MOUNT_NESTING)
		save_origin(s, mnt, id, key != mnt, &rec);
	/* The mount itself takes one level, and mount_validate() leaves another. */
	if (*save_nesting(s) > KSU_MAX_MOUNT_NESTING || chain_of(s, id) + 2 > KSU_MAX_MOUNT_NESTING)
		ksu_refuse_mount(s, mnt, "depends on too many other mounts");
	--*save_nesting(s);
	if (key != mnt)
		ksu_mount_number_save(s, mnt, &rec);
	return ksu_emit(s, mount, id, 0, &rec);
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
void ksu_init_mount_require(struct ksu_save *s, struct vfsmount *mnt)
{
	struct path at = ksu_root_of(mnt);
	bool more;

	path_get(&at);
	do {
		more = ksu_mark_required(s, at.mnt, ksu_init_mount_save(s, at.mnt)) &&
		       ksu_save_path_get(s, &at) && check_init_mount(s, at.mnt);
	} while (more && follow_up(&at));
	path_put(&at);
}

static int mount_again(struct ksu_restore *r, struct ksu_object *obj, const struct path *point)
{
	unsigned int flags = ksu_mnt_flags_to_kernel(ksu_rec(obj, mount)->flags);
	struct vfsmount *mnt = ksu_new_filesystem(r, obj);
	struct path root;
	int err;

	if (IS_ERR(mnt))
		return PTR_ERR(mnt);
	root = ksu_root_of(mnt);
	err = ksu_bind_mount(&root, point, flags);
	mntput(mnt);
	return err;
}

/* Returns what is mounted on the mount point of @obj. If nothing is, it tries to mount it. */
struct vfsmount *ksu_init_mount_find(struct ksu_restore *r, struct ksu_object *obj)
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
		return ksu_leave_out_or_fail(r, obj, point, "its mount point or its source is gone",
					     -ENOENT);

	mnt = lookup_mnt(point);
	if (!mnt && rec->origin == KSU_MOUNT_INIT_NS) {
		if (root)
			err = ksu_bind_mount(root, point, ksu_mnt_flags_to_kernel(rec->flags));
		else
			err = mount_again(r, obj, point);
		if (err)
			return ksu_leave_out_or_fail(r, obj, point, "mounting failed", err);
		mnt = lookup_mnt(point);
	}
	return ksu_verify_mount(r, obj, mnt, point, root);
}
