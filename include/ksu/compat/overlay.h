/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how the structs of overlayfs differ. The includer needs fs/overlayfs/overlayfs.h first. */
#ifndef _KSU_COMPAT_OVERLAY_H
#define _KSU_COMPAT_OVERLAY_H

#include <linux/fs.h>
#include <ksu/schema/overlay.h>

/* In older kernels, a backing file has the overlay's path as its own. */
#ifndef CONFIG_KSU_HAS_BACKING_FILE
#define file_user_path(file) (&(file)->f_path)
#endif

/* Older kernels keep the lower files with the dentry, and only the first with the inode too. */
#ifdef CONFIG_KSU_HAS_OVL_ENTRY_IN_INODE
#define ksu_ovl_nr_lower(dentry) ovl_numlower(OVL_E(dentry))
#define ksu_ovl_lower_stack(dentry) ovl_lowerstack(OVL_E(dentry))
#define ksu_ovl_inode_lower(inode) ovl_lowerpath(OVL_I_E(inode))
#else
#define ksu_ovl_nr_lower(dentry) (OVL_E(dentry)->numlower)
#define ksu_ovl_lower_stack(dentry) (OVL_E(dentry)->lowerstack)
#define ksu_ovl_inode_lower(inode) (&OVL_I(inode)->lowerpath)
#endif

#ifdef CONFIG_KSU_HAS_OVL_PARAMS

/* Returns where the name of a lower layer is kept, or NULL. Number 0 stands for all of them. */
static inline char **ksu_ovl_lower_name(struct ovl_fs *ofs, unsigned int nr)
{
	return &ofs->config.lowerdirs[nr];
}

static inline const char *ksu_ovl_uuid_option(u32 mode)
{
	static const char *const options[] = {
		[KSU_OVERLAY_UUID_NULL]	= ",uuid=null",
		[KSU_OVERLAY_UUID_OFF]	= ",uuid=off",
		[KSU_OVERLAY_UUID_AUTO]	= ",uuid=auto",
		[KSU_OVERLAY_UUID_ON]	= ",uuid=on",
	};

	return options[mode];
}

/* Returns a blocker if @ofs uses what only newer kernels have, or NULL. */
static inline const char *ksu_ovl_new_feature(const struct ovl_fs *ofs)
{
	if (ofs->config.verity_mode || ofs->numdatalayer)
		return "has verity= or data-only layers, which cannot be carried. Unmount it";
	if (ofs->config.fsync_mode == OVL_FSYNC_STRICT)
		return "has fsync=strict, which cannot be carried. Mount it without that";
	for (unsigned int i = 1; i < ofs->numlayer; i++)
		if (ofs->layers[i].has_xwhiteouts)
			return "has a layer with whiteouts in extended attributes. Unmount it";
	return NULL;
}

#else

static inline char **ksu_ovl_lower_name(struct ovl_fs *ofs, unsigned int nr)
{
	return nr ? NULL : &ofs->config.lowerdir;
}

static inline const char *ksu_ovl_uuid_option(u32 mode)
{
	return mode == KSU_OVERLAY_UUID_OFF ? ",uuid=off" : "";
}

static inline const char *ksu_ovl_new_feature(const struct ovl_fs *ofs)
{
	return NULL;
}

#endif /* CONFIG_KSU_HAS_OVL_PARAMS */

#endif /* _KSU_COMPAT_OVERLAY_H */
