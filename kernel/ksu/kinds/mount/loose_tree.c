// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the mounts that are in no task's namespace but still in use, with the whole system.
 *
 * A loose tree is attached nowhere. Either open_tree() or fsmount() has made it, and it lasts
 * until their descriptor is closed. Or it has been unmounted, as has the mount from which runc
 * executes itself. Mounts that were locked in place stay on an unmounted one, and go on hiding
 * what they cover. mount_ns.c builds both kinds as an anonymous namespace, and the restore
 * unmounts that in the end unless a descriptor has taken it over.
 */

#include <linux/mnt_namespace.h>
#include <linux/user_namespace.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/mount.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/schema/container_mount.h>
#include <ksu/schema/mount.h>

#include "internal.h"

bool ksu_is_enterable(const struct ksu_object *obj)
{
	return obj->type == KSU_TYPE_mnt_ns && !ksu_first_child(obj, loose_tree);
}

/* An unmounted mount has no reference to its parent, and loses it when that is freed. */
static struct mount *get_top(struct mount *mnt)
{
	read_seqlock_excl(&mount_lock);
	while (mnt_has_parent(mnt))
		mnt = mnt->mnt_parent;
	mntget(&mnt->mnt);
	read_sequnlock_excl(&mount_lock);
	return mnt;
}

/* A disk may have been taken away since it was unmounted, and the restore would then fail. */
static void check_disk(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct vfsmount *mnt = live, *other = ksu_mount_of(mnt->mnt_sb);

	if (!other)
		ksu_refuse_mount(s, mnt, "has been unmounted, but its disk is still in use");
	mntput(other);
}

/* Lists the tree that @mnt is in, and returns true, unless that has been done. */
static bool list_tree(struct ksu_save *s, struct mount *mnt, struct list_head *list, ksu_id_t *id)
{
	struct mount *top = get_top(mnt);
	bool is_new = ksu_save_once(s, mnt_ns, top, id);

	for (mnt = top; is_new && mnt; mnt = ksu_next_below(mnt, top)) {
		if (!ksu_ns_mount_list(s, mnt, list))
			break;
		if (mnt->mnt.mnt_sb->s_bdev)
			ksu_save_later(s, check_disk, &mnt->mnt, 0);
	}
	mntput(&top->mnt);
	return is_new;
}

static ksu_id_t save_loose(struct ksu_save *s, struct mount *mnt)
{
	struct user_namespace *owner;
	struct ksu_mnt_ns_rec rec;
	LIST_HEAD(list);
	ksu_id_t id;

	scoped_guard(rwsem_read, ksu_namespace_sem()) {
		if (!list_tree(s, mnt, &list, &id))
			return id;
		owner = get_user_ns(mnt->mnt_ns ? mnt->mnt_ns->user_ns : &init_user_ns);
	}
	rec.owner = ksu_user_ns_save(s, owner);
	put_user_ns(owner);
	ksu_ns_mounts_save(s, &list, id);
	ksu_emit(s, loose_tree, 0, id, &(struct ksu_loose_tree_rec){});
	return ksu_emit(s, mnt_ns, id, 0, &rec);
}

static bool is_loose(struct mount *mnt)
{
	guard(rwsem_read)(ksu_namespace_sem());
	return !mnt->mnt_ns || (!IS_ERR(mnt->mnt_ns) && is_anon_ns(mnt->mnt_ns));
}

/* Returns the namespace of @mnt with a reference, or NULL if it has none that is alive. */
static struct mnt_namespace *get_namespace(struct mount *mnt)
{
	struct mnt_namespace *ns;

	guard(rwsem_read)(ksu_namespace_sem());
	ns = mnt->mnt_ns;
	if (IS_ERR_OR_NULL(ns) || is_anon_ns(ns) || !refcount_inc_not_zero(&ns->ns.count))
		return NULL;
	return ns;
}

static void drop_namespace(struct ksu_save *s, void *ns, ksu_id_t id)
{
	put_mnt_ns(ns);
}

/* Saves the loose tree or the namespace that @mnt is in, and returns its id; or 0. */
ksu_id_t ksu_mount_tree_save(struct ksu_save *s, struct vfsmount *mnt)
{
	struct mnt_namespace *ns = get_namespace(real_mount(mnt));

	if (!ns)
		return is_loose(real_mount(mnt)) ? save_loose(s, real_mount(mnt)) : 0;
	return ksu_save_on_undo(s, drop_namespace, ns, 0) ? 0 : ksu_mounts_save(s, ns);
}

static const char *tree_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	return ksu_first_child(obj->parent, init_ns) ? "it is the initial namespace" : NULL;
}

static const struct ksu_kind tree_kind = {
	.validate = tree_validate,
};

ksu_register_kind(loose_tree, tree_kind);

/* Once the tree has been attached somewhere, its descriptor is like any other. */
static void save_handle(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct vfsmount *mnt = live;
	struct ksu_tree_handle_rec rec;

	if (!is_mounted(mnt) || !is_loose(real_mount(mnt)) || mnt_has_parent(real_mount(mnt)))
		return;
	rec.tree = save_loose(s, real_mount(mnt));
	ksu_emit(s, tree_handle, 0, id, &rec);
}

void ksu_tree_handle_save(struct ksu_save *s, struct file *file, ksu_id_t id)
{
	if (s->whole_system && file->f_mode & FMODE_NEED_UNMOUNT)
		ksu_save_later(s, save_handle, file->f_path.mnt, id);
}

static int handle_link(struct ksu_restore *r, struct ksu_object *obj)
{
	struct mnt_namespace *tree = ksu_restore_get(r, ksu_rec(obj, tree_handle)->tree);
	struct file *file = obj->parent->live;

	return is_anon_ns(tree) && file->f_path.mnt == &tree->root->mnt ? 0 : -EINVAL;
}

/* The file takes the tree over from the restore. */
static void handle_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	struct ksu_object *tree = ksu_image_object(&r->image, ksu_rec(obj, tree_handle)->tree);
	struct file *file = obj->parent->live;

	file->f_mode |= FMODE_NEED_UNMOUNT;
	tree->live = NULL;
}

static const struct ksu_kind handle_kind = {
	.link	= handle_link,
	.commit	= handle_commit,
};

ksu_register_kind(tree_handle, handle_kind);
