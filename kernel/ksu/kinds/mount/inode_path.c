// SPDX-License-Identifier: GPL-2.0
/* Finds a path to an inode that a watch or a mark holds without one, and saves that path. */

#include <ksu/compat/fs.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/overlay.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/tmpfs.h>

#include "internal.h"

/* Returns a name that @inode had, and through which it is still in use, or NULL. */
static struct dentry *get_deleted_name(struct inode *inode)
{
	struct dentry *alias, *name = NULL;

	spin_lock(&inode->i_lock);
	hlist_for_each_entry(alias, &inode->i_dentry, d_u.d_alias) {
		spin_lock(&alias->d_lock);
		if (d_unlinked(alias))
			name = dget_dlock(alias);
		spin_unlock(&alias->d_lock);
		if (name)
			break;
	}
	spin_unlock(&inode->i_lock);
	return name;
}

/* Returns a dentry of @inode, or NULL. An inode on a disk can outlive all its dentries. */
static struct dentry *get_any_name(struct inode *inode)
{
	struct dentry *dentry = d_find_alias(inode);

	if (!dentry && !inode->i_nlink)
		return get_deleted_name(inode);
	if (!dentry && ksu_is_overlay(inode->i_sb))
		return ksu_overlay_find_name(inode) ?: get_deleted_name(inode);
	if (dentry || ksu_storage_of(inode->i_sb) != KSU_STORAGE_DISK)
		return dentry;
	dentry = d_obtain_alias(igrab(inode));
	return IS_ERR(dentry) ? NULL : dentry;
}

struct path ksu_inode_path(struct inode *inode)
{
	return (struct path){ .mnt = ksu_mount_of(inode->i_sb), .dentry = get_any_name(inode) };
}

static ksu_id_t save_on_filesystem(struct ksu_save *s, const struct path *path)
{
	if (!ksu_can_carry_paths(s, path->dentry->d_sb))
		return ksu_path_save(s, path);
	/* A FIFO is opened through this path, which should not lead through a detached mount. */
	if (s->whole_system && S_ISFIFO(d_inode(path->dentry)->i_mode) &&
	    !ksu_is_foreign_mount(path->mnt, NULL))
		return ksu_path_save(s, path);
	return ksu_place_save(s, path, ksu_filesystem_save(s, path->mnt, true),
			      ksu_is_kernel_node(s, d_inode(path->dentry)));
}

ksu_id_t ksu_inode_save(struct ksu_save *s, struct inode *inode)
{
	struct path path = ksu_inode_path(inode);
	ksu_id_t id = 0;

	if (path.mnt && path.dentry)
		id = save_on_filesystem(s, &path);
	else
		ksu_refuse(s, "inode %lu on %s has no name", inode->i_ino, inode->i_sb->s_id);
	path_put(&path);
	return id;
}
