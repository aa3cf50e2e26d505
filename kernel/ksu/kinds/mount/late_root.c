// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the bind mounts of a namespace or a terminal, such as those in /run/netns and the
 * /dev/console of a container.
 *
 * Such a root cannot always be made before the tree that it is mounted in: a terminal is opened
 * through that very tree, and a mount namespace may need cgroups and tasks. So the mount takes
 * its place with a stand-in from the same file system, and gets its real root at the commit.
 */

#include <linux/namei.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/tty.h>
#include <ksu/schema/container_mount.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/mount.h>

#include "internal.h"

bool ksu_is_late_root(const struct ksu_save *s, const struct dentry *dentry)
{
	return s->whole_system && (ksu_is_nsfs(dentry->d_sb) || ksu_is_pty_node(d_inode(dentry)));
}

/* Saves the root of @mnt, whose ns_mount record is @id, and returns the id of that path. */
ksu_id_t ksu_late_root_save(struct ksu_save *s, struct vfsmount *mnt, ksu_id_t id)
{
	struct path root = ksu_root_of(mnt);

	ksu_emit(s, late_root, 0, id, &(struct ksu_late_root_rec){});
	return ksu_place_save(s, &root, ksu_filesystem_save(s, mnt, true), false);
}

/* Returns the ns_place or the pty_place of the record @path, or NULL. */
struct ksu_object *ksu_late_place_of(const struct ksu_object *path)
{
	return ksu_first_child(path, ns_place) ?: ksu_first_child(path, pty_place);
}

static const struct ksu_object *root_of(const struct ksu_image *image, const struct ksu_object *obj)
{
	return ksu_image_object(image, ksu_rec(obj, ns_mount)->root);
}

static const char *late_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_object *root = root_of(image, obj->parent);

	if (ksu_rec(root, path)->is_root || !ksu_late_place_of(root))
		return "the root is neither a namespace nor a terminal";
	return NULL;
}

/* Stores a stand-in for the root of the ns_mount @obj in @path, with references. */
int ksu_late_root_stand_in(struct ksu_restore *r, const struct ksu_object *obj, struct path *path)
{
	struct vfsmount *mnt = ksu_mount_get(r, ksu_rec(root_of(&r->image, obj), path)->mount);

	if (IS_ERR(mnt))
		return PTR_ERR(mnt);
	if (ksu_is_nsfs(mnt->mnt_sb))
		return ksu_ns_get_path(path, &init_nsproxy.mnt_ns->ns);
	if (mnt->mnt_sb->s_magic != DEVPTS_SUPER_MAGIC)
		return -EINVAL;
	path->dentry = lookup_positive_unlocked("ptmx", mnt->mnt_sb->s_root, strlen("ptmx"));
	if (IS_ERR(path->dentry))
		return PTR_ERR(path->dentry);
	path->mnt = mntget(mnt);
	return 0;
}

/* If a fallback has lost the root, the stand-in must not stay in its place. */
static void late_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct path *root = ksu_place_get(r, ksu_rec(obj->parent, ns_mount)->root);
	struct vfsmount *mnt = obj->parent->live;

	if (!mnt)
		return;
	ksu_namespace_lock();
	if (root)
		ksu_mount_set_root(real_mount(mnt), root->dentry);
	else if (is_mounted(mnt) && mnt_has_parent(real_mount(mnt)))
		ksu_detach_mount(real_mount(mnt));
	ksu_namespace_unlock();
}

static const struct ksu_kind late_kind = {
	.validate	= late_validate,
	.commit		= late_commit,
};

ksu_register_kind(late_root, late_kind);
