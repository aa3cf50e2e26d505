// SPDX-License-Identifier: GPL-2.0
/*
 * Finds a device's node in devtmpfs again, although its name or number may have
 * changed.
 *
 * Only the node's directory is saved. Restoring the path of the node itself would give
 * the old owner and mode to whichever device has that name in the new kernel.
 */

#include <linux/device.h>
#include <linux/fs.h>
#include <linux/mount.h>
#include <linux/namei.h>
#include <ksu/engine/restore.h>
#include <ksu/kinds/device.h>
#include <ksu/kinds/file.h>

static bool is_node_of(const struct path *path, const struct device *dev)
{
	return !strcmp(path->dentry->d_sb->s_type->name, "devtmpfs") &&
	       path->dentry != path->mnt->mnt_root &&
	       !strcmp(path->dentry->d_name.name, dev_name(dev));
}

ksu_id_t ksu_device_dir_save(struct ksu_save *s, struct file *file, const struct device *dev)
{
	struct path dir = { .mnt = file->f_path.mnt };
	ksu_id_t id;

	if (!is_node_of(&file->f_path, dev)) {
		ksu_refuse_path(s, "device", &file->f_path, "is not the node that the kernel made");
		return 0;
	}
	dir.dentry = dget_parent(file->f_path.dentry);
	id = ksu_path_save(s, &dir);
	dput(dir.dentry);
	return id;
}

struct file *ksu_device_open(struct ksu_restore *r, ksu_id_t dir, const struct device *dev,
			     unsigned int flags, const struct cred *cred)
{
	const struct path *parent = ksu_restore_get(r, dir);
	struct file *file = ERR_PTR(-ENXIO);
	const char *name = dev_name(dev);
	struct path path;

	if (IS_ERR(parent))
		return ERR_CAST(parent);
	if (!d_can_lookup(parent->dentry))
		return ERR_PTR(-ENOTDIR);

	path.mnt = parent->mnt;
	path.dentry = lookup_positive_unlocked(name, parent->dentry, strlen(name));
	if (IS_ERR(path.dentry))
		return ERR_CAST(path.dentry);
	if (S_ISCHR(d_inode(path.dentry)->i_mode) && d_inode(path.dentry)->i_rdev == dev->devt)
		file = dentry_open(&path, flags, cred);
	dput(path.dentry);
	return file;
}
