// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and creates one mount of a kept namespace, as a bind mount of one dentry on another. Both
 * are looked up through mounts outside the namespace. mount_ns.c attaches the result.
 */

#include <linux/slab.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/kernfs.h>
#include <ksu/kinds/overlay.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/tmpfs.h>
#include <ksu/schema/container_mount.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/mount.h>

#include "internal.h"

/*
 * A snapshot of a mount. Paths cannot be saved under namespace_sem, so the save first
 * lists the mounts under that lock, and then saves the list.
 *
 * @counterpart is a mount in the initial mount namespace with the same root and the
 * same mount point. Its members are NULL if there is none, or if the whole system is
 * saved, since no boot will mount anything in its place then.
 */
struct listed_mount {
	struct list_head node;
	struct path root, point, counterpart;
	ksu_id_t id, group;
	bool slave;
};

static struct vfsmount *find_counterpart(struct mount *mnt)
{
	struct vfsmount *counterpart = NULL;
	struct mount *other;

	lockdep_assert_held(ksu_namespace_sem());

	read_seqlock_excl(&mount_lock);
	hlist_for_each_entry(other, &mnt->mnt_mp->m_list, mnt_mp_list)
		if (ksu_in_init_mnt_ns(&other->mnt) && other->mnt.mnt_root == mnt->mnt.mnt_root)
			counterpart = &other->mnt;
	read_sequnlock_excl(&mount_lock);
	return counterpart;
}

/* Adds @mnt to @list, for ksu_ns_mounts_save(). If it returns false, the list ends there. */
bool ksu_ns_mount_list(struct ksu_save *s, struct mount *mnt, struct list_head *list)
{
	struct listed_mount *listed = ksu_save_alloc(s, sizeof(*listed));
	struct vfsmount *counterpart = NULL;

	lockdep_assert_held(ksu_namespace_sem());

	if (!listed)
		return false;
	if (mnt_has_parent(mnt) && !s->whole_system)
		counterpart = find_counterpart(mnt);
	/* The group gets its id first, so that the restore links it before its mounts. */
	listed->slave = IS_MNT_SLAVE(mnt) && !IS_MNT_SHARED(mnt);
	if (listed->slave || IS_MNT_SHARED(mnt))
		listed->group = ksu_peer_group_save(s, listed->slave ? mnt->mnt_master : mnt);
	if (!ksu_save_once(s, ns_mount, &mnt->mnt, &listed->id))
		return false;
	listed->root = ksu_root_of(&mnt->mnt);
	if (mnt_has_parent(mnt)) {
		listed->point.mnt = &mnt->mnt_parent->mnt;
		listed->point.dentry = mnt->mnt_mountpoint;
	}
	if (counterpart)
		listed->counterpart = ksu_root_of(counterpart);
	if (!ksu_save_path_get(s, &listed->root) || !ksu_save_path_get(s, &listed->point) ||
	    !ksu_save_path_get(s, &listed->counterpart))
		return false;
	list_add_tail(&listed->node, list);
	return true;
}

/*
 * Returns whether the next kernel may lack @point, as it may any file in /proc or /sys.
 * Nothing then has to be mounted on it.
 */
static bool may_vanish(struct ksu_save *s, const struct dentry *point)
{
	enum ksu_storage storage = ksu_storage_of(point->d_sb);

	if (ksu_carries_overlay(s, point->d_sb))
		return false;
	return storage == KSU_STORAGE_KERNEL || storage == KSU_STORAGE_OTHER;
}

/*
 * Saves the path that the mount is a bind mount of. If the restore could not mount the
 * file system, but the mount has a counterpart, the path is the root of whatever the
 * new boot mounts in place of the counterpart.
 */
static ksu_id_t save_mount_root(struct ksu_save *s, const struct listed_mount *listed)
{
	struct vfsmount *mnt = listed->root.mnt, *counterpart = listed->counterpart.mnt;
	const char *why = ksu_mount_blocker(s, mnt);
	struct ksu_path_rec rec = { .is_root = true, .optional = true };
	bool vanishes = mnt->mnt_root == listed->point.dentry && may_vanish(s, mnt->mnt_root);

	if (ksu_refuse_filesystem(s, mnt))
		return 0;
	if (!why && ksu_is_late_root(s, mnt->mnt_root))
		return ksu_late_root_save(s, mnt, listed->id);
	if (!why && !counterpart && !vanishes && !ksu_is_whole_mount(mnt) &&
	    ksu_storage_of(mnt->mnt_sb) == KSU_STORAGE_OTHER &&
	    !ksu_carries_kernfs(s, mnt->mnt_sb) && !ksu_carries_overlay(s, mnt->mnt_sb))
		why = "is a bind mount of a file or directory that the next kernel may not have";
	if (!why)
		return ksu_place_save(s, &listed->root, ksu_filesystem_save(s, mnt, !counterpart),
				      counterpart || vanishes ||
				      ksu_is_kernel_node(s, d_inode(mnt->mnt_root)));
	if (!counterpart || is_idmapped_mnt(mnt) != is_idmapped_mnt(counterpart)) {
		ksu_refuse_mount(s, mnt, why);
		return 0;
	}
	rec.mount = ksu_init_mount_save(s, counterpart);
	return ksu_emit(s, path, 0, 0, &rec);
}

static ksu_id_t save_mount_point(struct ksu_save *s, const struct listed_mount *listed)
{
	bool required = !listed->counterpart.mnt;
	ksu_id_t mount = ksu_filesystem_save(s, listed->point.mnt, required);

	if (ksu_is_late_root(s, listed->point.dentry))
		ksu_refuse_mount(s, listed->root.mnt,
				 "covers a namespace or a terminal. Unmount it");
	return ksu_place_save(s, &listed->point, mount,
			      !required || may_vanish(s, listed->point.dentry) ||
			      ksu_is_kernel_node(s, d_inode(listed->point.dentry)));
}

static void save_listed(struct ksu_save *s, const struct listed_mount *listed, ksu_id_t ns)
{
	struct vfsmount *mnt = listed->root.mnt;
	struct ksu_ns_mount_rec rec = {
		.root = save_mount_root(s, listed),
		.source = real_mount(mnt)->mnt_devname,
		.flags = ksu_mnt_flags_to_image(mnt->mnt_flags),
		.locks = ksu_mnt_locks_to_image(mnt->mnt_flags),
		.group = listed->group,
		.slave = listed->slave,
	};

	if (ksu_in_init_mnt_ns(mnt))
		ksu_init_ns_check(s, mnt, listed->point.dentry);
	if (listed->point.mnt) {
		rec.parent = ksu_save_find(s, ns_mount, listed->point.mnt);
		rec.point = save_mount_point(s, listed);
		ksu_mask_note(s, mnt, &listed->point, &rec);
	}
	ksu_idmap_save(s, mnt, listed->id);
	ksu_emit(s, ns_mount, listed->id, ns, &rec);
}

void ksu_ns_mounts_save(struct ksu_save *s, struct list_head *list, ksu_id_t ns)
{
	struct listed_mount *listed;
	unsigned int count = 0;

	list_for_each_entry(listed, list, node) {
		save_listed(s, listed, ns);
		cond_resched();
	}
	list_for_each_entry(listed, list, node)
		count += 1 + ksu_masks_complete(s, listed->root.mnt, listed->id, ns);
	if (count > KSU_MAX_NS_MOUNTS)
		ksu_refuse(s, "its mount namespace has more than %d mounts", KSU_MAX_NS_MOUNTS);
}

/*
 * Sets the source that mountinfo shows. A block device keeps the name it has in this
 * boot, unless the old names in /dev are carried too.
 */
static int set_source(struct ksu_restore *r, struct mount *mnt, const char *source)
{
	if (mnt->mnt.mnt_sb->s_bdev && !r->whole_system)
		return 0;
	source = kstrdup(source, GFP_KERNEL_ACCOUNT);
	if (!source)
		return -ENOMEM;
	kfree_const(mnt->mnt_devname);
	mnt->mnt_devname = source;
	return 0;
}

/* Leaves out a mount whose root is gone. That is a loss only if its mount point is not. */
static int leave_out(struct ksu_restore *r, const struct ksu_ns_mount_rec *rec)
{
	const struct path *point = r->whole_system ? ksu_place_get(r, rec->point) : NULL;

	if (!IS_ERR_OR_NULL(point))
		ksu_not_carried("the bind mount on %pd4, whose source this kernel lacks",
				point->dentry);
	else if (!point)
		ksu_mask_dropped(r, rec);
	return PTR_ERR_OR_ZERO(point);
}

static int create_from(struct ksu_restore *r, struct ksu_object *obj, const struct path *root)
{
	const struct ksu_ns_mount_rec *rec = ksu_rec(obj, ns_mount);
	const struct path *point = ksu_place_get(r, rec->point);
	struct mount *mnt;

	if (!point)
		ksu_mask_dropped(r, rec);
	if (rec->point && IS_ERR_OR_NULL(point))
		return PTR_ERR_OR_ZERO(point);

	ksu_namespace_lock();
	mnt = ksu_clone_mount(root, ksu_mnt_flags_to_kernel(rec->flags) |
				    ksu_mnt_locks_to_kernel(rec->locks));
	ksu_namespace_unlock();
	if (IS_ERR(mnt))
		return PTR_ERR(mnt);
	obj->live = &mnt->mnt;
	return ksu_idmap_restore(r, obj, &mnt->mnt) ?: set_source(r, mnt, rec->source);
}

static int create_with_stand_in(struct ksu_restore *r, struct ksu_object *obj)
{
	struct path stand_in;
	int err = ksu_late_root_stand_in(r, obj, &stand_in);

	if (err)
		return err;
	err = create_from(r, obj, &stand_in);
	path_put(&stand_in);
	return err;
}

/*
 * Creates a mount, but does not attach it. The live object is a vfsmount, or NULL if
 * the mount is left out.
 */
int ksu_ns_mount_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_ns_mount_rec *rec = ksu_rec(obj, ns_mount);
	const struct path *root;

	if (ksu_fallback_lacks_mount(r, rec))
		return 0;
	if (ksu_first_child(obj, late_root))
		return create_with_stand_in(r, obj);
	root = ksu_place_get(r, rec->root);
	if (IS_ERR_OR_NULL(root))
		return root ? PTR_ERR(root) : leave_out(r, rec);
	return create_from(r, obj, root);
}
