// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the whole initial mount namespace, when no user space boots to mount it again.
 *
 * mount_ns.c saves it like any other namespace. So no file system has a primary mount,
 * no peer group has a host, and every mount is required. The restore keeps only the
 * rootfs of the new boot. It detaches all that is mounted on that, attaches the old tree
 * instead, and moves the tasks of the boot to the new root.
 */

#include <linux/fs_struct.h>
#include <linux/magic.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/mount.h>
#include <ksu/kinds/path.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/mount.h>
#include <ksu/schema/task.h>

#include "../../../../fs/internal.h"
#include "../../../../fs/proc/internal.h"
#include "internal.h"

/* Returns whether @dentry belongs to a process, a cgroup or a message queue. */
static bool is_restored_later(const struct dentry *dentry)
{
	const struct super_block *sb = dentry->d_sb;

	if (sb->s_magic == PROC_SUPER_MAGIC)
		return proc_pid(d_inode(dentry));
	return dentry != sb->s_root && (ksu_is_type(sb, "cgroup2") || ksu_is_type(sb, "mqueue"));
}

/* Refuses a mount whose root or mount point is restored only after the initial namespace. */
void ksu_init_ns_check(struct ksu_save *s, struct vfsmount *mnt, const struct dentry *point)
{
	if (is_restored_later(mnt->mnt_root) || (point && is_restored_later(point)))
		ksu_refuse_mount(s, mnt, "depends on a process, a cgroup or a message queue");
}

/* The namespace is saved along with the first process, but its blockers name no process. */
static void init_ns_save(struct ksu_save *s, struct task_struct *task, ksu_id_t process)
{
	struct mnt_namespace *ns = init_nsproxy.mnt_ns;
	struct ksu_where where = s->where;
	struct ksu_init_ns_rec rec;
	struct vfsmount *root;
	ksu_id_t id;

	if (!s->whole_system || ksu_save_find(s, mnt_ns, ns))
		return;
	s->where = (struct ksu_where){ .kind = KSU_BLOCKER_SYSTEM };
	id = ksu_mounts_save(s, ns);

	root = ksu_get_machine_root();
	rec.root = ksu_save_find(s, ns_mount, root);
	if (!ksu_in_init_mnt_ns(root))
		ksu_refuse_mount(s, root, "is the root, but has been unmounted");
	else if (!root->mnt_sb->s_bdev)
		ksu_refuse_mount(s, root, "is the root, but is not on a disk");
	mntput(root);

	ksu_emit(s, init_ns, 0, id, &rec);
	s->where = where;
}

static const char *init_ns_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	if (ksu_image_next(image, obj, KSU_TYPE_init_ns))
		return "there is more than one initial mount namespace";
	if (!ksu_image_next(image, NULL, KSU_TYPE_init))
		return "the image does not hold the whole system";
	if (ksu_image_object(image, ksu_rec(obj, init_ns)->root)->parent != obj->parent)
		return "the root is in another mount namespace";
	return NULL;
}

static int fail_mount(struct ksu_restore *r, const struct ksu_object *obj)
{
	const struct ksu_ns_mount_rec *rec = ksu_rec(obj, ns_mount);
	const struct ksu_path_rec *point;
	const char *name;

	point = ksu_rec(ksu_image_object(&r->image, rec->point ?: rec->root), path);
	name = point->name;
	if (point->tmpfs_name)
		name = ksu_rec(ksu_image_object(&r->image, point->tmpfs_name), tmpfs_name)->name;
	return ksu_restore_fail(r, -ENOENT,
				"cannot mount %s on %s in %s: this kernel lacks one of the two",
				rec->source, name,
				ksu_rec(ksu_image_object(&r->image, point->mount), mount)->type);
}

/*
 * Empties the initial namespace for the mounts of @obj, which exist but are not attached,
 * and returns it with a reference. The rootfs takes the place of the mount @root.
 */
struct mnt_namespace *ksu_init_ns_vacate(struct ksu_restore *r, struct ksu_object *obj,
					 struct ksu_object *root)
{
	struct mnt_namespace *ns = init_nsproxy.mnt_ns;
	struct vfsmount *copy = root->live;
	struct ksu_object *child;

	ksu_for_each_child(child, obj, ns_mount)
		if (!child->live && !ksu_fallback_lacks_mount(r, ksu_rec(child, ns_mount)))
			return ERR_PTR(fail_mount(r, child));
	if (!copy || copy->mnt_root != ns->root->mnt.mnt_root)
		return ERR_PTR(ksu_restore_fail(r, -EINVAL, "the first mount is not the rootfs"));
	mntput(copy);
	root->live = mntget(&ns->root->mnt);

	ksu_namespace_lock();
	ksu_mnt_ns_clear(ns);
	ksu_namespace_unlock();
	get_mnt_ns(ns);
	return ns;
}

int ksu_init_ns_restore(struct ksu_restore *r)
{
	struct ksu_object *obj = ksu_image_next(&r->image, NULL, KSU_TYPE_init_ns);
	struct path old, new;
	struct vfsmount *root;
	void *ns;

	if (!r->whole_system)
		return 0;
	if (!obj)
		return ksu_restore_fail(r, -EINVAL, "the image has PID 1, but not its mounts");
	ns = ksu_restore_get(r, obj->parent->id);
	if (IS_ERR(ns))
		return PTR_ERR(ns);
	root = ksu_restore_get(r, ksu_rec(obj, init_ns)->root);
	if (!root || !d_can_lookup(root->mnt_root))
		return ksu_restore_fail(r, -EINVAL, "the root is not a mounted directory");

	new = ksu_root_of(root);
	get_fs_root(current->fs, &old);
	chroot_fs_refs(&old, &new);
	path_put(&old);
	return 0;
}

static const struct ksu_kind init_ns_kind = {
	.stage		= KSU_STAGE_FILES,
	.save_process	= init_ns_save,
	.validate	= init_ns_validate,
};

ksu_register_kind(init_ns, init_ns_kind);
