// SPDX-License-Identifier: GPL-2.0
/*
 * Saves the layers of an overlay, and hands them to overlayfs again.
 *
 * The names that the mounter gave will not do. They may be relative, or lead through mounts that
 * have since gone, as the idmapped ones of Podman do. But overlayfs takes nothing other than
 * names, of mounts in a namespace in which the mounter is privileged. So the restore has a scratch
 * namespace with a directory for each overlay, in which the layers are mounted by their numbers.
 * There is only one, since ending it takes a grace period. It is anonymous, so that no task can
 * find it.
 *
 * The upper layer and the work directory must lie on one mount. That is a mount of their whole
 * file system, and two magic links lead into it, past directories that the mounter may not search.
 */

#include <linux/fs_struct.h>
#include <linux/mnt_namespace.h>
#include <linux/namei.h>
#include <linux/ramfs.h>
#include <linux/seq_buf.h>
#include <linux/slab.h>
#include <ksu/engine/feature.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/kinds/without_limit.h>

#include "../../../../fs/internal.h"
#include "../mount/internal.h"
#include "internal.h"

#include <ksu/compat/idmap.h>

/* The directory of one overlay, and the targets of its links. The paths hold no references. */
struct scratch {
	struct mnt_namespace *ns;
	struct path dir, upper, work;
	struct seq_buf options;
};

static void end_scratch_ns(void *state)
{
	struct mnt_namespace **ns = state;

	if (*ns)
		put_mnt_ns(*ns);
}

DEFINE_KSU_RESTORE_SLOT(scratch_ns, struct mnt_namespace *, NULL, end_scratch_ns);

/* Saves @path, which lies on the private mount of a layer. */
ksu_id_t ksu_overlay_place_save(struct ksu_save *s, const struct path *path, bool optional)
{
	return ksu_place_save(s, path, ksu_filesystem_save(s, path->mnt, true), optional);
}

/* The roots are optional places, so that a fallback which lacks one loses only this overlay. */
void ksu_overlay_layers_save(struct ksu_save *s, struct ovl_fs *ofs, ksu_id_t id)
{
	for (unsigned int i = !ovl_upper_mnt(ofs); i < ofs->numlayer; i++) {
		struct vfsmount *mnt = ofs->layers[i].mnt;
		struct path root = ksu_root_of(mnt);
		struct ksu_overlay_layer_rec rec = {
			.root = ksu_overlay_place_save(s, &root, true),
			.flags = ksu_mnt_flags_to_image(mnt->mnt_flags),
		};

		if (IS_ENABLED(CONFIG_USER_NS) && is_idmapped_mnt(mnt))
			rec.maps = ksu_id_maps_save(s, ksu_mnt_uid_map(mnt), ksu_mnt_gid_map(mnt));
		if (i && !*ksu_ovl_lower_name(ofs, 0) && ksu_need(s, "overlay_lowerdir_add"))
			rec.name = *ksu_ovl_lower_name(ofs, i);
		ksu_emit(s, overlay_layer, 0, id, &rec);
	}
}

static const char *layer_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	return ksu_rec(obj, overlay_layer)->flags & ~KSU_MOUNT_FLAGS ? "unknown mount flags" : NULL;
}

static const struct ksu_kind layer_kind = {
	.validate = layer_validate,
};

ksu_register_kind(overlay_layer, layer_kind);

static int make_scratch_ns(struct ksu_restore *r)
{
	struct vfsmount *mnt = ksu_mount_type("ramfs", 0, "none", "");
	struct mnt_namespace *ns;

	if (IS_ERR(mnt))
		return PTR_ERR(mnt);
	ns = ksu_without_ucount_limit(UCOUNT_MNT_NAMESPACES, ksu_alloc_anon_mnt_ns(&init_user_ns));
	if (IS_ERR(ns)) {
		mntput(mnt);
		return PTR_ERR(ns);
	}
	ksu_namespace_lock();
	ksu_mnt_ns_add_root(ns, real_mount(mnt));
	ksu_namespace_unlock();
	*scratch_ns(r) = ns;
	return 0;
}

/* Returns a new entry in @dir, or NULL. The ramfs keeps the reference to it. */
static struct dentry *add_entry(struct dentry *dir, const char *name, umode_t type)
{
	struct inode *inode = ramfs_get_inode(dir->d_sb, NULL, type | 0555, 0);
	struct dentry *dentry = inode ? d_alloc_name(dir, name) : NULL;

	if (dentry)
		d_add(dentry, inode);
	else
		iput(inode);
	return dentry;
}

static struct dentry *add_directory(struct dentry *dir, unsigned int nr)
{
	char name[12];

	snprintf(name, sizeof(name), "%u", nr);
	return add_entry(dir, name, S_IFDIR);
}

static int open_scratch(struct ksu_restore *r, struct scratch *scratch, ksu_id_t id)
{
	int err = *scratch_ns(r) ? 0 : make_scratch_ns(r);

	if (err)
		return err;
	scratch->ns = *scratch_ns(r);
	scratch->dir.mnt = &scratch->ns->root->mnt;
	scratch->dir.dentry = add_directory(scratch->dir.mnt->mnt_root, id);
	return scratch->dir.dentry ? 0 : -ENOMEM;
}

/* No other task may follow the link, because its target lasts only until the mount is made. */
static const char *jump_to_target(struct dentry *dentry, struct inode *inode,
				  struct delayed_call *done)
{
	if (!dentry)
		return ERR_PTR(-ECHILD);
	if (!ksu_current_restore())
		return ERR_PTR(-EPERM);
	path_get(inode->i_private);
	return ERR_PTR(nd_jump_link(inode->i_private));
}

static const struct inode_operations link_operations = {
	.get_link = jump_to_target,
};

static int add_link(struct scratch *scratch, const char *name, struct path *target)
{
	struct dentry *link = add_entry(scratch->dir.dentry, name, S_IFLNK);

	if (!link)
		return -ENOMEM;
	d_inode(link)->i_op = &link_operations;
	d_inode(link)->i_private = target;
	seq_buf_printf(&scratch->options, ",%s=%s", name, name);
	return 0;
}

static int map_ids(struct ksu_restore *r, struct vfsmount *mnt, ksu_id_t id)
{
	struct user_namespace *maps;

	if (!id)
		return 0;
	if (is_idmapped_mnt(mnt))
		return -EINVAL;
	maps = ksu_user_ns_get(r, id);
	return PTR_ERR_OR_ZERO(maps) ?: ksu_mnt_set_idmap(mnt, maps);
}

/* Mounts @root as the layer number @nr. Returns the mount, which the namespace holds. */
static struct vfsmount *add_mount(struct ksu_restore *r, struct scratch *scratch, unsigned int nr,
				  const struct path *root, const struct ksu_overlay_layer_rec *rec)
{
	struct dentry *point = add_directory(scratch->dir.dentry, nr);
	struct mount *mnt;
	int err;

	if (!point)
		return ERR_PTR(-ENOMEM);
	ksu_namespace_lock();
	mnt = ksu_clone_mount(root, ksu_mnt_flags_to_kernel(rec->flags));
	ksu_namespace_unlock();
	if (IS_ERR(mnt))
		return ERR_CAST(mnt);

	err = map_ids(r, &mnt->mnt, rec->maps);
	if (!err) {
		guard(rwsem_write)(&d_inode(point)->i_rwsem);
		ksu_namespace_lock();
		err = ksu_attach_mount(mnt, scratch->ns->root, point);
		ksu_namespace_unlock();
	}
	mntput(&mnt->mnt);
	return err ? ERR_PTR(err) : &mnt->mnt;
}

static const struct path *get_directory(struct ksu_restore *r, ksu_id_t id)
{
	const struct path *path = ksu_place_get(r, id) ?: ERR_PTR(-ENOENT);

	if (IS_ERR(path))
		return path;
	if (!d_is_dir(path->dentry) || ksu_storage_of(path->dentry->d_sb) != KSU_STORAGE_DISK)
		return ERR_PTR(-EINVAL);
	return path;
}

static int add_upper(struct ksu_restore *r, struct scratch *scratch, const struct ksu_object *layer)
{
	const struct ksu_overlay_layer_rec *rec = ksu_rec(layer, overlay_layer);
	const struct path *work = get_directory(r, ksu_rec(layer->parent, overlay)->work);
	const struct path *upper = get_directory(r, rec->root);
	struct vfsmount *mnt;
	struct path whole;

	if (IS_ERR(upper) || IS_ERR(work))
		return PTR_ERR(IS_ERR(upper) ? upper : work);
	if (upper->dentry->d_sb != work->dentry->d_sb)
		return -EXDEV;
	whole = (struct path){ .mnt = upper->mnt, .dentry = upper->dentry->d_sb->s_root };
	mnt = add_mount(r, scratch, 0, &whole, rec);
	if (IS_ERR(mnt))
		return PTR_ERR(mnt);
	scratch->upper = (struct path){ .mnt = mnt, .dentry = upper->dentry };
	scratch->work = (struct path){ .mnt = mnt, .dentry = work->dentry };
	return add_link(scratch, "upperdir", &scratch->upper) ?:
	       add_link(scratch, "workdir", &scratch->work);
}

static int add_lower(struct ksu_restore *r, struct scratch *scratch, const struct ksu_object *layer,
		     unsigned int nr)
{
	const struct ksu_overlay_layer_rec *rec = ksu_rec(layer, overlay_layer);
	const struct path *root = get_directory(r, rec->root);

	seq_buf_printf(&scratch->options, "%s%u", nr == 1 ? ",lowerdir=" : ":", nr);
	return PTR_ERR_OR_ZERO(root) ?: PTR_ERR_OR_ZERO(add_mount(r, scratch, nr, root, rec));
}

static int add_layers(struct ksu_restore *r, struct scratch *scratch, const struct ksu_object *obj)
{
	unsigned int nr = !ksu_rec(obj, overlay)->work;
	struct ksu_object *layer;

	ksu_for_each_child(layer, obj, overlay_layer) {
		int err = nr ? add_lower(r, scratch, layer, nr) : add_upper(r, scratch, layer);

		if (err)
			return err;
		nr++;
	}
	return 0;
}

/*
 * A volatile overlay leaves a marker that fails the next mount, in case its data has not reached
 * the disk. The freeze has seen to that, and the mount makes a new marker. Errors are left to the
 * mount, as a fallback may find the marker gone already.
 */
static void remove_volatile_marker(void)
{
	do_unlinkat(AT_FDCWD, getname_kernel("workdir/work/incompat/volatile/dirty"));
	do_rmdir(AT_FDCWD, getname_kernel("workdir/work/incompat/volatile"));
}

/* The mounter's credentials decide who owns the overlay and its work directory. */
static struct vfsmount *mount_as(struct scratch *scratch, const struct ksu_object *obj,
				 const struct cred *mounter)
{
	const struct ksu_mount_rec *rec = ksu_rec(obj->parent, mount);
	const struct cred *own;
	struct vfsmount *mnt;
	struct path pwd;

	get_fs_pwd(current->fs, &pwd);
	set_fs_pwd(current->fs, &scratch->dir);
	own = override_creds(mounter);
	if (ksu_rec(obj, overlay)->is_volatile)
		remove_volatile_marker();
	mnt = ksu_mount_type(rec->type, rec->sb_flags, rec->source, scratch->options.buffer);
	revert_creds(own);
	set_fs_pwd(current->fs, &pwd);
	path_put(&pwd);
	return mnt;
}

static struct vfsmount *mount_inside(struct scratch *scratch, const struct ksu_object *obj,
				     const struct cred *mounter)
{
	struct mnt_namespace *ns = scratch->ns;
	struct nsproxy *own = current->nsproxy;
	struct vfsmount *mnt;
	int err;

	get_nsproxy(own);
	err = ksu_unshare_nsproxy();
	if (err) {
		put_nsproxy(own);
		return ERR_PTR(err);
	}
	put_user_ns(xchg(&ns->user_ns, get_user_ns(mounter->user_ns)));
	get_mnt_ns(ns);
	task_lock(current);
	swap(current->nsproxy->mnt_ns, ns);
	task_unlock(current);
	put_mnt_ns(ns);

	mnt = mount_as(scratch, obj, mounter);
	switch_task_namespaces(current, own);
	return mnt;
}

/* Mounts the overlay @obj detached, with its layers added to the @options. */
struct vfsmount *ksu_overlay_mount_layers(struct ksu_restore *r, const struct ksu_object *obj,
					  const struct cred *mounter, const char *options)
{
	char *buf __free(kfree) = kzalloc(PAGE_SIZE, GFP_KERNEL);
	struct scratch scratch = {};
	int err;

	err = buf ? open_scratch(r, &scratch, obj->id) : -ENOMEM;
	if (err)
		return ERR_PTR(err);
	seq_buf_init(&scratch.options, buf, PAGE_SIZE - 1);
	seq_buf_puts(&scratch.options, options);
	err = add_layers(r, &scratch, obj);
	return err ? ERR_PTR(err) : mount_inside(&scratch, obj, mounter);
}
