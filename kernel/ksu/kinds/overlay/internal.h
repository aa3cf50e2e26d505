/* SPDX-License-Identifier: GPL-2.0 */
/* What the files that save and restore overlays share with each other. */
#ifndef _KSU_OVERLAY_INTERNAL_H
#define _KSU_OVERLAY_INTERNAL_H

#include <linux/cred.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/mount.h>
#include <linux/xattr.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/overlay.h>
#include <ksu/kinds/overlay_tail.h>
#include <ksu/kinds/path.h>
#include <ksu/schema/fs.h>

#include "../../../../fs/overlayfs/overlayfs.h"

#include <ksu/compat/overlay.h>

/* The caller must hold an overlay, which pins the module. */
static inline const struct ksu_overlay_driver *overlay_driver(void)
{
	const struct ksu_overlay_driver *driver = symbol_get(ksu_overlay_driver);

	symbol_put(ksu_overlay_driver);
	return driver;
}

static inline struct ovl_fs *overlay_of(const struct super_block *sb)
{
	return sb->s_fs_info;
}

/* Returns the file in the upper layer, or NULL. It takes no reference. */
static inline struct dentry *upper_of(struct inode *inode)
{
	return ovl_upperdentry_dereference(OVL_I(inode));
}

/* These take no reference either. */
static inline struct path upper_path(struct inode *inode)
{
	struct vfsmount *mnt = ovl_upper_mnt(overlay_of(inode->i_sb));

	return (struct path){ .mnt = mnt, .dentry = upper_of(inode) };
}

static inline struct path lower_path(const struct ovl_path *lower)
{
	return (struct path){ .mnt = lower->layer->mnt, .dentry = lower->dentry };
}

/* Returns whether @file is open on an overlay, and has the S_IF* @type. */
static inline bool is_overlay_file(const struct file *file, umode_t type)
{
	return ksu_is_overlay(file_inode(file)->i_sb) && !(file->f_mode & FMODE_PATH) &&
	       !inode_wrong_type(file_inode(file), type);
}

/* layers.c */
void ksu_overlay_layers_save(struct ksu_save *s, struct ovl_fs *ofs, ksu_id_t id);
ksu_id_t ksu_overlay_place_save(struct ksu_save *s, const struct path *path, bool optional);
struct vfsmount *ksu_overlay_mount_layers(struct ksu_restore *r, const struct ksu_object *obj,
					  const struct cred *mounter, const char *options);

/* listing.c */
void ksu_overlay_listing_save(struct ksu_save *s, struct file *dir, ksu_id_t id);

#endif /* _KSU_OVERLAY_INTERNAL_H */
