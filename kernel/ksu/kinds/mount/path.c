// SPDX-License-Identifier: GPL-2.0
/* Saves paths, and finds the same files again in the new kernel. */

#include <linux/fs.h>
#include <linux/fs_struct.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <linux/slab.h>
#include <ksu/compat/fs.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/hugetlb.h>
#include <ksu/kinds/kernel_file.h>
#include <ksu/kinds/kernfs.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/overlay.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/shmem.h>
#include <ksu/kinds/tmpfs.h>
#include <ksu/kinds/tty.h>
#include <ksu/schema/container_mount.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/notify.h>
#include <ksu/schema/overlay.h>

#include "internal.h"

/*
 * A path can depend on others through its mount, a layer, a namespace or a terminal. This limit
 * keeps a damaged image from exhausting the stack with a chain of them.
 */
#define MAX_PATH_NESTING (KSU_MAX_MOUNT_NESTING + 2)

DEFINE_KSU_RESTORE_SLOT(path_nesting, unsigned int, NULL, NULL);

void ksu_refuse_path(struct ksu_save *s, const char *what, const struct path *path,
		     const char *why)
{
	char buf[160];
	const char *name = d_path(path, buf, sizeof(buf));

	if (IS_ERR(name))
		ksu_refuse(s, "%s .../%.128s %s", what, path->dentry->d_name.name, why);
	else
		ksu_refuse(s, "%s %s %s", what, name, why);
}

static void release_path(struct ksu_save *s, void *live, ksu_id_t id)
{
	path_put(live);
}

bool ksu_save_path_get(struct ksu_save *s, const struct path *path)
{
	struct path *ref = ksu_save_alloc(s, sizeof(*ref));

	if (!ref)
		return false;
	*ref = *path;
	path_get(ref);
	return !ksu_save_on_undo(s, release_path, ref, 0);
}

/* A namespace or a terminal has no name that the restore could look up. */
static void save_by_object(struct ksu_save *s, const struct path *path, ksu_id_t id,
			   const struct ksu_path_rec *rec)
{
	if (ksu_is_nsfs(path->dentry->d_sb))
		ksu_ns_place_save(s, path, id);
	else if (IS_ENABLED(CONFIG_UNIX98_PTYS))
		ksu_pty_place_save(s, path, id);
	ksu_emit(s, path, id, 0, rec);
}

static void save_existing(struct ksu_save *s, const struct path *path, ksu_id_t id,
			  struct ksu_path_rec *rec)
{
	struct inode *inode = d_inode(path->dentry);

	rec->type = inode->i_mode & S_IFMT;
	if (S_ISCHR(inode->i_mode) || S_ISBLK(inode->i_mode)) {
		rec->major = imajor(inode);
		rec->minor = iminor(inode);
	}
	if (ksu_is_late_root(s, path->dentry)) {
		save_by_object(s, path, id, rec);
		return;
	}
	/* A kernel that cannot carry the names on a hugetlbfs can still find its root. */
	if (ksu_storage_of(inode->i_sb) != KSU_STORAGE_MEMORY ||
	    (ksu_is_hugetlbfs(inode->i_sb) && IS_ROOT(path->dentry))) {
		ksu_path_name_save(s, path, id, rec);
		return;
	}
	rec->tmpfs_name = ksu_tmpfs_name_save(s, path);
	ksu_emit(s, path, id, 0, rec);
}

/*
 * Returns whether @dentry takes a "deleted" record. /proc also unhashes names that
 * still exist, and the tmpfs_name record of a shmem file says by itself that it is
 * deleted.
 */
static bool is_deleted(struct ksu_save *s, const struct dentry *dentry)
{
	return d_unlinked(dentry) && !ksu_is_shmem(d_inode(dentry)) &&
	       ksu_keeps_deleted_names(s, dentry->d_sb);
}

/* Returns @dentry or its nearest ancestor that has not been deleted, with a reference. */
static struct dentry *get_existing(struct ksu_save *s, struct dentry *dentry)
{
	dget(dentry);
	while (is_deleted(s, dentry)) {
		struct dentry *parent = dget_parent(dentry);

		dput(dentry);
		dentry = parent;
	}
	return dentry;
}

static ksu_id_t save_place(struct ksu_save *s, const struct path *path, ksu_id_t mount,
			   bool optional)
{
	struct path existing = { .mnt = path->mnt, .dentry = get_existing(s, path->dentry) };
	struct ksu_path_rec rec = { .mount = mount, .optional = optional };
	ksu_id_t id = ksu_save_new_id(s);

	save_existing(s, &existing, id, &rec);
	if (ksu_carries_overlay(s, path->dentry->d_sb))
		ksu_overlay_name_save(s, path, id);
	else if (existing.dentry != path->dentry)
		ksu_deleted_save(s, path, id);
	dput(existing.dentry);
	return id;
}

ksu_id_t ksu_place_save(struct ksu_save *s, const struct path *path, ksu_id_t mount, bool optional)
{
	ksu_id_t id = save_place(s, path, mount, optional);
	struct ksu_deleted_dir_rec rec;
	struct path at = *path;

	for (ksu_id_t entry = id; ksu_needs_deleted_dir(s, at.dentry); entry = rec.dir) {
		at.dentry = at.dentry->d_parent;
		rec.dir = save_place(s, &at, mount, optional);
		ksu_emit(s, deleted_dir, 0, entry, &rec);
	}
	return id;
}

bool ksu_can_carry_paths(struct ksu_save *s, struct super_block *sb)
{
	return ksu_storage_of(sb) != KSU_STORAGE_OTHER || ksu_carries_kernfs(s, sb) ||
	       ksu_carries_overlay(s, sb) ||
	       (s->whole_system &&
		(ksu_has_plain_files(sb) || ksu_is_nsfs(sb) || ksu_is_rpc_pipefs(sb)));
}

ksu_id_t ksu_path_save(struct ksu_save *s, const struct path *path)
{
	struct ksu_path_rec rec = { .is_root = true };

	if (ksu_refuse_filesystem(s, path->mnt))
		return 0;
	if (!ksu_can_carry_paths(s, path->dentry->d_sb)) {
		ksu_refuse_mount(s, path->mnt,
				 ksu_filesystem_blocker(s, path->dentry->d_sb, false) ?
				 "is of a type that cannot be carried" :
				 "can be carried only while no process uses it");
		return 0;
	}
	if (ksu_is_nsfs(path->dentry->d_sb) && path->mnt->mnt_flags & MNT_INTERNAL)
		return ksu_place_save(s, path, ksu_filesystem_save(s, path->mnt, true), false);
	rec.mount = ksu_mount_save(s, path->mnt);
	/*
	 * The deleted root of a bind mount is recreated with the mount. Recreating it
	 * for this path too would give a second, different dentry.
	 */
	if (path->dentry == path->mnt->mnt_root && is_deleted(s, path->dentry))
		return ksu_emit(s, path, 0, 0, &rec);
	if (ksu_is_gone(s, path->dentry))
		return ksu_gone_save(s, path, rec.mount);
	return ksu_place_save(s, path, rec.mount, false);
}

static const char *path_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_path_rec *rec = ksu_rec(obj, path);

	if (rec->handle.len % sizeof(u32))
		return "bad handle";
	if (rec->major > MAJOR(~0U) || rec->minor > MINORMASK)
		return "bad device number";
	return NULL;
}

static int path_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	return ksu_proc_reserve_ino(ksu_rec(obj, path)->ino);
}

static struct dentry *find_in_memory(struct ksu_restore *r, struct vfsmount *mnt,
				     const struct ksu_path_rec *rec)
{
	const struct ksu_object *name = ksu_image_object(&r->image, rec->tmpfs_name);
	struct dentry *dentry = ksu_tmpfs_name_get(r, name->id);
	/* Such a place is a node of the kernel's, whose device may have another number now. */
	bool by_name = r->whole_system && rec->optional;
	int err;

	if (IS_ERR(dentry))
		return dentry;
	if (dentry && dentry->d_sb == mnt->mnt_sb && (by_name || ksu_path_matches(dentry, rec))) {
		err = rec->optional ? 0 : ksu_tmpfs_name_set_attributes(r, name->id);
		return err ? ERR_PTR(err) : dget(dentry);
	}
	if (rec->optional)
		return NULL;
	if (r->whole_system)
		return ERR_PTR(ksu_restore_fail(r, -ENODEV, "this kernel has no device %s at %u:%u",
						ksu_rec(name, tmpfs_name)->name, rec->major,
						rec->minor));
	return ERR_PTR(ksu_restore_fail(r, -EEXIST,
					"the new boot has put another file in place of %s on %s",
					ksu_rec(name, tmpfs_name)->name, mnt->mnt_sb->s_id));
}

/* @place is an ns_place or a pty_place. */
static struct dentry *find_by_object(struct ksu_restore *r, struct vfsmount *mnt,
				     struct ksu_object *place)
{
	struct dentry *dentry = ERR_PTR(-EOPNOTSUPP);

	if (place->type == KSU_TYPE_ns_place)
		dentry = ksu_ns_place_find(r, place);
	else if (IS_ENABLED(CONFIG_UNIX98_PTYS))
		dentry = ksu_pty_place_find(r, place);
	if (IS_ERR(dentry) || dentry->d_sb == mnt->mnt_sb)
		return dentry;
	dput(dentry);
	return ERR_PTR(-EXDEV);
}

/* Returns the dentry with a reference, or an ERR_PTR(), or NULL if an optional one is gone. */
static struct dentry *find(struct ksu_restore *r, struct vfsmount *mnt,
			   const struct ksu_object *obj)
{
	const struct ksu_path_rec *rec = ksu_rec(obj, path);
	struct ksu_object *deleted = ksu_first_child(obj, deleted);
	struct ksu_object *gone = ksu_first_child(obj, gone_name);
	struct ksu_object *on_overlay = ksu_first_child(obj, overlay_name);
	struct ksu_object *place = ksu_late_place_of(obj);
	struct path existing = { .mnt = mnt };
	struct dentry *dentry;

	if (rec->is_root)
		return dget(mnt->mnt_root);
	if (place)
		return find_by_object(r, mnt, place);
	existing.dentry = rec->tmpfs_name ? find_in_memory(r, mnt, rec) :
					    ksu_path_name_find(r, mnt, obj);
	if (!(deleted || gone || on_overlay) || IS_ERR_OR_NULL(existing.dentry))
		return existing.dentry;
	if (on_overlay)
		dentry = ksu_overlay_name_restore(r, existing.dentry, on_overlay);
	else if (gone)
		dentry = ksu_gone_restore(r, existing.dentry, gone);
	else
		dentry = ksu_deleted_restore(r, &existing, deleted);
	dput(existing.dentry);
	return dentry;
}

/*
 * The live object of a path. An optional path can be @missing, which only
 * ksu_place_get() checks. A damaged image could hand that record to any other kind, so
 * @path is then set to the root directory, and is always valid.
 */
struct found {
	struct path path;
	bool missing;
};

static void *path_create(struct ksu_restore *r, struct ksu_object *obj)
{
	struct found *found __free(kfree) = kzalloc(sizeof(*found), GFP_KERNEL);
	const struct ksu_path_rec *rec = ksu_rec(obj, path);
	struct vfsmount *mnt = ERR_PTR(-ELOOP);

	if (!found)
		return ERR_PTR(-ENOMEM);
	if (++*path_nesting(r) <= MAX_PATH_NESTING)
		mnt = rec->optional ? ksu_restore_get(r, rec->mount) : ksu_mount_get(r, rec->mount);
	found->path.dentry = IS_ERR_OR_NULL(mnt) ? ERR_CAST(mnt) : find(r, mnt, obj);
	--*path_nesting(r);
	if (IS_ERR(found->path.dentry))
		return found->path.dentry;

	found->missing = !found->path.dentry;
	if (found->missing)
		get_fs_root(current->fs, &found->path);
	else
		found->path.mnt = mntget(mnt);
	return &no_free_ptr(found)->path;
}

const struct path *ksu_place_get(struct ksu_restore *r, ksu_id_t id)
{
	struct path *path = ksu_restore_get(r, id);

	if (!IS_ERR_OR_NULL(path) && container_of(path, struct found, path)->missing)
		return NULL;
	return path;
}

static void path_release(struct ksu_restore *r, struct ksu_object *obj)
{
	if (!obj->live)
		return;
	path_put(obj->live);
	kfree(container_of(obj->live, struct found, path));
}

static const struct ksu_kind path_kind = {
	.validate	= path_validate,
	.reserve	= path_reserve,
	.create		= path_create,
	.put		= path_release,
	.is_common	= ksu_always_common,
};

ksu_register_kind(path, path_kind);
