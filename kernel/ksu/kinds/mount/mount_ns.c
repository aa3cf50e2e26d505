// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the mount namespaces of kept processes. With the whole system, the
 * initial one is among them, and init_ns.c does what is special about it.
 *
 * The restore does not replay the mount() calls that built a namespace. It treats every
 * mount as a bind mount of one dentry on another, and looks both up through mounts
 * outside the namespace. So it can assemble the tree directly, including the mounts
 * that others cover. peer_group.c sets up propagation once all the trees are complete.
 */

#include <linux/mnt_namespace.h>
#include <linux/slab.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/kernfs.h>
#include <ksu/kinds/mount.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/kinds/tmpfs.h>
#include <ksu/kinds/without_limit.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/mount.h>

#include "internal.h"

/* There is a limit because attaching mounts takes quadratic time if they are stacked. */
#define MAX_NS_MOUNTS 8192

/*
 * A snapshot of a mount. Paths cannot be saved under namespace_sem, so the save first
 * lists the mounts under that lock, and then saves the list.
 *
 * @counterpart is a mount in the initial mount namespace with the same root and the
 * same mount point. Its members are NULL if there is none, or if the whole system is
 * saved, since no boot will mount anything in its place then.
 */
struct listed_mount {
	struct listed_mount *next;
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

static struct listed_mount *list_mount(struct ksu_save *s, struct mount *mnt)
{
	struct listed_mount *listed = ksu_save_alloc(s, sizeof(*listed));
	struct vfsmount *counterpart = NULL;

	lockdep_assert_held(ksu_namespace_sem());

	if (!listed)
		return NULL;
	if (mnt_has_parent(mnt) && !s->whole_system)
		counterpart = find_counterpart(mnt);
	/* The group gets its id first, so that the restore links it before its mounts. */
	listed->slave = IS_MNT_SLAVE(mnt) && !IS_MNT_SHARED(mnt);
	if (listed->slave || IS_MNT_SHARED(mnt))
		listed->group = ksu_peer_group_save(s, listed->slave ? mnt->mnt_master : mnt);
	if (!ksu_save_once(s, ns_mount, &mnt->mnt, &listed->id))
		return NULL;
	listed->root = ksu_root_of(&mnt->mnt);
	if (mnt_has_parent(mnt)) {
		listed->point.mnt = &mnt->mnt_parent->mnt;
		listed->point.dentry = mnt->mnt_mountpoint;
	}
	if (counterpart)
		listed->counterpart = ksu_root_of(counterpart);
	if (!ksu_save_path_get(s, &listed->root) || !ksu_save_path_get(s, &listed->point) ||
	    !ksu_save_path_get(s, &listed->counterpart))
		return NULL;
	return listed;
}

static struct listed_mount *list_mounts(struct ksu_save *s, struct mnt_namespace *ns)
{
	struct listed_mount *first = NULL, **link = &first;
	unsigned int count = 0;
	struct mount *mnt = NULL;

	guard(rwsem_read)(ksu_namespace_sem());
	while ((mnt = ksu_mnt_ns_next(ns, mnt))) {
		if (++count > MAX_NS_MOUNTS) {
			ksu_refuse(s, "its mount namespace has more than %d mounts", MAX_NS_MOUNTS);
			break;
		}
		*link = list_mount(s, mnt);
		if (!*link)
			break;
		link = &(*link)->next;
	}
	return first;
}

/*
 * Returns whether the next kernel may lack @point, as it may any file in /proc or /sys.
 * Nothing then has to be mounted on it.
 */
static bool may_vanish(const struct dentry *point)
{
	enum ksu_storage storage = ksu_storage_of(point->d_sb);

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
	bool vanishes = mnt->mnt_root == listed->point.dentry && may_vanish(mnt->mnt_root);

	if (ksu_refuse_filesystem(s, mnt))
		return 0;
	if (!why && !counterpart && !vanishes && !ksu_is_whole_mount(mnt) &&
	    ksu_storage_of(mnt->mnt_sb) == KSU_STORAGE_OTHER && !ksu_carries_kernfs(s, mnt->mnt_sb))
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

	return ksu_place_save(s, &listed->point, mount,
			      !required || may_vanish(listed->point.dentry) ||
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
	}
	ksu_idmap_save(s, mnt, listed->id);
	ksu_emit(s, ns_mount, listed->id, ns, &rec);
}

/* Saves @ns once, with all its mounts, even if it is the initial namespace. */
ksu_id_t ksu_mounts_save(struct ksu_save *s, struct mnt_namespace *ns)
{
	struct listed_mount *listed;
	struct ksu_mnt_ns_rec rec = {};
	ksu_id_t id;

	if (!ksu_save_once(s, mnt_ns, ns, &id))
		return id;
	if (ns != init_nsproxy.mnt_ns) {
		rec.owner = ksu_user_ns_save(s, ns->user_ns);
		ksu_ns_number_save(s, &ns->ns, id);
	}
	for (listed = list_mounts(s, ns); listed; listed = listed->next) {
		save_listed(s, listed, id);
		cond_resched();
	}
	return ksu_emit(s, mnt_ns, id, 0, &rec);
}

ksu_id_t ksu_mnt_ns_save(struct ksu_save *s, struct mnt_namespace *ns)
{
	return ns == init_nsproxy.mnt_ns ? 0 : ksu_mounts_save(s, ns);
}

static const char *mnt_ns_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	unsigned int count = 0, roots = 0;
	struct ksu_object *child;

	ksu_for_each_child(child, obj, ns_mount) {
		const struct ksu_ns_mount_rec *rec = ksu_rec(child, ns_mount);

		if (rec->flags & ~KSU_MOUNT_FLAGS)
			return "unknown mount flags";
		if (!rec->parent != !rec->point ||
		    (rec->parent && ksu_image_object(image, rec->parent)->parent != obj))
			return "one of its mounts has a bad parent or mount point";
		roots += !rec->parent;
		count++;
	}
	if (roots != 1 || count > MAX_NS_MOUNTS)
		return "it has too many mounts, or not exactly one root";
	return NULL;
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
	return PTR_ERR_OR_ZERO(point);
}

/*
 * Creates a mount, but does not attach it. The live object is a vfsmount, or NULL if
 * the mount is left out.
 */
static int create_mount(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_ns_mount_rec *rec = ksu_rec(obj, ns_mount);
	const struct path *root, *point;
	struct mount *mnt;

	if (ksu_mount_lacks_disk(r, rec))
		return 0;
	root = ksu_place_get(r, rec->root);
	if (IS_ERR_OR_NULL(root))
		return root ? PTR_ERR(root) : leave_out(r, rec);
	point = ksu_place_get(r, rec->point);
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

static int attach(struct vfsmount *mnt, struct vfsmount *parent, struct dentry *dentry)
{
	int err;

	if (dentry->d_sb != parent->mnt_sb || d_is_dir(dentry) != d_is_dir(mnt->mnt_root))
		return -EINVAL;
	inode_lock(d_inode(dentry));
	ksu_namespace_lock();
	err = ksu_attach_mount(real_mount(mnt), real_mount(parent), dentry);
	ksu_namespace_unlock();
	inode_unlock(d_inode(dentry));
	return err;
}

/* Attaches each mount whose parent is attached. Returns how many it attached, or an errno. */
static int attach_ready_mounts(struct ksu_restore *r, struct ksu_object *ns)
{
	struct ksu_object *obj;
	int err, count = 0;

	ksu_for_each_child(obj, ns, ns_mount) {
		const struct ksu_ns_mount_rec *rec = ksu_rec(obj, ns_mount);
		struct vfsmount *parent = ksu_restore_get(r, rec->parent), *mnt = obj->live;
		const struct path *point;

		if (!mnt || is_mounted(mnt) || mnt->mnt_flags & MNT_UMOUNT || !parent ||
		    !is_mounted(parent))
			continue;
		point = ksu_place_get(r, rec->point);
		err = attach(mnt, parent, point->dentry);
		if (err)
			return ksu_restore_fail(r, err,
						"cannot mount %s on %pd4 in a namespace: %pe",
						rec->source, point->dentry, ERR_PTR(err));
		count++;
	}
	cond_resched();
	return count;
}

/*
 * Puts the mounts in their old order, and adds them to their peer groups. It drops
 * those that have not been attached because an ancestor was left out.
 */
static void finish_mounts(struct ksu_restore *r, struct ksu_object *ns)
{
	struct ksu_object *obj;

	ksu_namespace_lock();
	ksu_for_each_child(obj, ns, ns_mount) {
		if (obj->live && is_mounted(obj->live)) {
			ksu_mnt_ns_move_last(real_mount(obj->live));
			ksu_peer_group_add(r, obj);
		} else {
			mntput(obj->live);
			obj->live = NULL;
		}
	}
	ksu_namespace_unlock();
}

static struct mnt_namespace *new_mnt_ns(struct ksu_restore *r, struct ksu_object *obj)
{
	struct user_namespace *owner = ksu_user_ns_get(r, ksu_rec(obj, mnt_ns)->owner);
	struct ksu_object *root = ksu_first_child(obj, ns_mount);
	struct mnt_namespace *ns;

	if (IS_ERR(owner))
		return ERR_CAST(owner);
	while (ksu_rec(root, ns_mount)->parent)
		root = ksu_next_of_type(root->sibling, KSU_TYPE_ns_mount);
	if (ksu_first_child(obj, init_ns))
		return ksu_init_ns_vacate(r, obj, root);
	if (!root->live)
		return ERR_PTR(-ENOENT);
	ns = ksu_without_ucount_limit(UCOUNT_MNT_NAMESPACES, ksu_alloc_mnt_ns(owner));
	if (IS_ERR(ns))
		return ns;
	ksu_ns_number_restore(obj, &ns->ns);
	ksu_namespace_lock();
	ksu_mnt_ns_add_root(ns, real_mount(mntget(root->live)));
	ksu_namespace_unlock();
	return ns;
}

static void *mnt_ns_create(struct ksu_restore *r, struct ksu_object *obj)
{
	struct mnt_namespace *ns;
	struct ksu_object *child;
	int ret;

	ksu_for_each_child(child, obj, ns_mount) {
		ret = create_mount(r, child);
		if (ret)
			return ERR_PTR(ret);
	}
	ns = new_mnt_ns(r, obj);
	if (IS_ERR(ns))
		return ns;
	do {
		ret = attach_ready_mounts(r, obj);
	} while (ret > 0);
	if (ret) {
		put_mnt_ns(ns);
		return ERR_PTR(ret);
	}
	finish_mounts(r, obj);
	return ns;
}

int ksu_mnt_ns_install(struct ksu_restore *r, ksu_id_t id)
{
	struct mnt_namespace *ns = ksu_restore_get(r, id);
	int err;

	if (IS_ERR_OR_NULL(ns))
		return PTR_ERR_OR_ZERO(ns);
	err = ksu_unshare_nsproxy();
	if (err)
		return err;
	get_mnt_ns(ns);
	task_lock(current);
	swap(current->nsproxy->mnt_ns, ns);
	task_unlock(current);
	put_mnt_ns(ns);
	return 0;
}

/*
 * A process that polls mountinfo may not have seen the last change before the update, and
 * the mounts have new ids. Without a boot, nothing else would make it read the list again.
 */
static void mnt_ns_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	if (r->whole_system)
		ksu_mnt_ns_notify(obj->live);
}

static void mnt_ns_put(struct ksu_restore *r, struct ksu_object *obj)
{
	struct ksu_object *child;

	ksu_for_each_child(child, obj, ns_mount)
		mntput(child->live);
	if (obj->live)
		put_mnt_ns(obj->live);
}

static const struct ksu_kind mnt_ns_kind = {
	.validate	= mnt_ns_validate,
	.create		= mnt_ns_create,
	.commit		= mnt_ns_commit,
	.put		= mnt_ns_put,
	.outlives_users	= true,
	.independent_of	= KSU_TYPE_path,
};

ksu_register_kind(mnt_ns, mnt_ns_kind);
