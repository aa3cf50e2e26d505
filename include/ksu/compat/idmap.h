/* SPDX-License-Identifier: GPL-2.0 */
/* How a mount holds its id mapping. The includer needs fs/internal.h too. */
#ifndef _KSU_COMPAT_IDMAP_H
#define _KSU_COMPAT_IDMAP_H

#include <linux/fs.h>
#include <linux/mount.h>
#include <linux/user_namespace.h>

#ifdef CONFIG_KSU_HAS_MNT_IDMAP

/* struct mnt_idmap is private to a file that older kernels lack, and so can have no tail. */
static_assert(IS_ENABLED(CONFIG_KSU_HAS_MAPS_FIRST_IN_IDMAP));

static inline const struct uid_gid_map *ksu_mnt_uid_map(const struct vfsmount *mnt)
{
	return (const struct uid_gid_map *)mnt_idmap(mnt);
}

static inline const struct uid_gid_map *ksu_mnt_gid_map(const struct vfsmount *mnt)
{
	return ksu_mnt_uid_map(mnt) + 1;
}

/* Gives the maps of @ns to @mnt, which has none and is not attached yet. */
static inline int ksu_mnt_set_idmap(struct vfsmount *mnt, struct user_namespace *ns)
{
	struct mnt_idmap *idmap = alloc_mnt_idmap(ns);

	if (IS_ERR(idmap))
		return PTR_ERR(idmap);
	mnt->mnt_idmap = idmap;
	return 0;
}

/* Keeps @mnt as it is, although its file system is about to get @owner. */
static inline void ksu_mnt_follow_owner(struct vfsmount *mnt, struct user_namespace *owner)
{
}

#else

/* In older kernels, a mount that is not idmapped has the user namespace of its file system. */
static inline const struct uid_gid_map *ksu_mnt_uid_map(const struct vfsmount *mnt)
{
	return &mnt_user_ns(mnt)->uid_map;
}

static inline const struct uid_gid_map *ksu_mnt_gid_map(const struct vfsmount *mnt)
{
	return &mnt_user_ns(mnt)->gid_map;
}

static inline int ksu_mnt_set_idmap(struct vfsmount *mnt, struct user_namespace *ns)
{
	mnt->mnt_userns = get_user_ns(ns);
	return 0;
}

static inline void ksu_mnt_follow_owner(struct vfsmount *mnt, struct user_namespace *owner)
{
	if (mnt->mnt_userns == &init_user_ns)
		mnt->mnt_userns = get_user_ns(owner);
}

#endif /* CONFIG_KSU_HAS_MNT_IDMAP */

#endif /* _KSU_COMPAT_IDMAP_H */
