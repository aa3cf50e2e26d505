// SPDX-License-Identifier: GPL-2.0
/*
 * Offers kernel/ksu/kinds/overlay/ what it needs of the functions of overlayfs, which are not
 * exported. From super.c, older kernels need the operations and the module's parameters.
 */

#include <ksu/compat/overlay_tail.h>
#include <ksu/kinds/overlay_tail.h>

/* A copy-up breaks a hard link, so a lookup does not identify the copy by such an origin. */
static bool ksu_ovl_is_broken_link(struct dentry *upper, struct ovl_path *lower)
{
	return upper && lower && !d_is_dir(upper) && d_inode(lower->dentry)->i_nlink > 1;
}

static int ksu_ovl_instantiate(struct dentry *dentry, struct dentry *upper, struct ovl_path *lower)
{
	const struct cred *own = ovl_override_creds(dentry->d_sb);
	struct inode *inode;

	inode = ksu_ovl_get_inode(dentry, dget(upper),
				  ksu_ovl_is_broken_link(upper, lower) ? NULL : lower);
	revert_creds(own);
	if (IS_ERR(inode)) {
		dput(upper);
		return PTR_ERR(inode);
	}
	if (S_ISDIR(inode->i_mode) && !hlist_empty(&inode->i_dentry)) {
		iput(inode);
		return -EEXIST;
	}
	d_instantiate(dentry, inode);
	if (upper)
		ovl_dentry_set_upper_alias(dentry);
	return lower && !ksu_ovl_nr_lower(dentry) ? ksu_ovl_set_origin(dentry, lower) : 0;
}

const struct ksu_overlay_driver ksu_overlay_driver = {
	.describe_modes		= ksu_ovl_describe_modes,
	.restore_modes		= ksu_ovl_restore_modes,
	.set_origin		= ksu_ovl_set_origin,
	.instantiate		= ksu_ovl_instantiate,
	.open_backing		= ksu_ovl_open_backing,
	.describe_listing	= ksu_ovl_describe_listing,
	.resume_listing		= ksu_ovl_resume_listing,
};
EXPORT_SYMBOL_GPL(ksu_overlay_driver);
