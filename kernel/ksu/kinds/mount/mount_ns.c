// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the mount namespaces of kept processes. With the whole system, the
 * initial one is among them, and init_ns.c does what is special about it.
 *
 * The restore does not replay the mount() calls that built a namespace. ns_mount.c makes each
 * mount without regard to the others. So the tree can be assembled directly, including the
 * mounts that others cover. peer_group.c sets up propagation once all the trees are complete.
 */

#include <linux/mnt_namespace.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/mount.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/kinds/without_limit.h>
#include <ksu/schema/container_mount.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/mount.h>

#include "../../../../fs/internal.h"
#include "internal.h"

/* One mount beyond the limit is enough for ksu_ns_mounts_save() to refuse the namespace. */
static void list_mounts(struct ksu_save *s, struct mnt_namespace *ns, struct list_head *list)
{
	unsigned int count = 0;
	struct mount *mnt = NULL;

	guard(rwsem_read)(ksu_namespace_sem());
	while ((mnt = ksu_mnt_ns_next(ns, mnt)) && ksu_ns_mount_list(s, mnt, list))
		if (++count > KSU_MAX_NS_MOUNTS)
			break;
}

/* Saves @ns once, with all its mounts, even if it is the initial namespace. */
ksu_id_t ksu_mounts_save(struct ksu_save *s, struct mnt_namespace *ns)
{
	struct ksu_mnt_ns_rec rec = {};
	LIST_HEAD(list);
	ksu_id_t id;

	if (!ksu_save_once(s, mnt_ns, ns, &id))
		return id;
	if (ns != init_nsproxy.mnt_ns) {
		rec.owner = ksu_user_ns_save(s, ns->user_ns);
		ksu_ns_number_save(s, &ns->ns, id);
	}
	list_mounts(s, ns, &list);
	ksu_ns_mounts_save(s, &list, id);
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
	if (roots != 1 || count > KSU_MAX_NS_MOUNTS)
		return "it has too many mounts, or not exactly one root";
	return NULL;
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
	ns = ksu_without_ucount_limit(UCOUNT_MNT_NAMESPACES, ksu_is_enterable(obj) ?
				      ksu_alloc_mnt_ns(owner) : ksu_alloc_anon_mnt_ns(owner));
	if (IS_ERR(ns))
		return ns;
	if (!is_anon_ns(ns))
		ksu_ns_number_restore(obj, &ns->ns);
	ksu_namespace_lock();
	ksu_mnt_ns_add_root(ns, real_mount(mntget(root->live)));
	ksu_namespace_unlock();
	return ns;
}

/* An anonymous namespace has one owner, and no count of references. */
static void release(struct mnt_namespace *ns)
{
	if (is_anon_ns(ns))
		dissolve_on_fput(&ns->root->mnt);
	else
		put_mnt_ns(ns);
}

static void *mnt_ns_create(struct ksu_restore *r, struct ksu_object *obj)
{
	struct mnt_namespace *ns;
	struct ksu_object *child;
	int ret;

	ksu_for_each_child(child, obj, ns_mount) {
		ret = ksu_ns_mount_create(r, child);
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
		release(ns);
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
	err = is_anon_ns(ns) ? -EINVAL : ksu_unshare_nsproxy();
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
	if (r->whole_system && ksu_is_enterable(obj))
		ksu_mnt_ns_notify(obj->live);
}

static void mnt_ns_put(struct ksu_restore *r, struct ksu_object *obj)
{
	struct ksu_object *child;

	ksu_for_each_child(child, obj, ns_mount)
		mntput(child->live);
	if (obj->live)
		release(obj->live);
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
