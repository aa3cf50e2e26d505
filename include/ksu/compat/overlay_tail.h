/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how the functions of overlayfs differ. It is only for the tail of its super.c. */
#ifndef _KSU_COMPAT_OVERLAY_TAIL_H
#define _KSU_COMPAT_OVERLAY_TAIL_H

#include <ksu/compat/overlay.h>

#ifdef CONFIG_KSU_HAS_BACKING_FILE
#include <linux/backing-file.h>

static inline struct file *ksu_ovl_open_backing(const struct path *path, const struct path *real,
						unsigned int flags, const struct cred *cred)
{
	struct file *backing, *user = dentry_open(path, O_PATH, cred);

	if (IS_ERR(user))
		return user;
	backing = backing_file_open(user, flags, real, cred);
	fput(user);
	return backing;
}
#else
/* It would report events for the overlay's path, as the file on the overlay already does. */
static inline struct file *ksu_ovl_open_backing(const struct path *path, const struct path *real,
						unsigned int flags, const struct cred *cred)
{
	return open_with_fake_path(path, flags | __FMODE_NONOTIFY, d_inode(real->dentry), cred);
}
#endif

/*
 * ksu_ovl_get_inode() returns the inode for a new dentry. If it succeeds, it consumes the
 * reference to @upper. ksu_ovl_set_origin() gives a lower file to a dentry that has none.
 */
#ifdef CONFIG_KSU_HAS_OVL_ENTRY_IN_INODE

static inline struct ovl_entry *ksu_ovl_new_entry(struct ovl_path *lower)
{
	struct ovl_entry *oe = ovl_alloc_entry(!!lower);

	if (oe && lower)
		ovl_stack_cpy(ovl_lowerstack(oe), lower, 1);
	return oe;
}

static inline struct inode *ksu_ovl_get_inode(struct dentry *dentry, struct dentry *upper,
					      struct ovl_path *lower)
{
	struct ovl_inode_params params = { .upperdentry = upper, .oe = ksu_ovl_new_entry(lower) };
	struct inode *inode;

	if (!params.oe)
		return ERR_PTR(-ENOMEM);
	inode = ovl_get_inode(dentry->d_sb, &params);
	if (IS_ERR(inode))
		ovl_free_entry(params.oe);
	return inode;
}

static inline int ksu_ovl_set_origin(struct dentry *dentry, struct ovl_path *lower)
{
	struct ovl_entry *oe = ksu_ovl_new_entry(lower);

	if (!oe)
		return -ENOMEM;
	kfree(xchg(&OVL_I(d_inode(dentry))->oe, oe));
	return 0;
}

#else

static inline struct inode *ksu_ovl_get_inode(struct dentry *dentry, struct dentry *upper,
					      struct ovl_path *lower)
{
	struct ovl_inode_params params = {
		.upperdentry = upper,
		.lowerpath = lower,
		.numlower = !!lower,
	};

	dentry->d_fsdata = ovl_alloc_entry(0);
	return dentry->d_fsdata ? ovl_get_inode(dentry->d_sb, &params) : ERR_PTR(-ENOMEM);
}

static inline int ksu_ovl_set_origin(struct dentry *dentry, struct ovl_path *lower)
{
	struct ovl_path *of_inode = ksu_ovl_inode_lower(d_inode(dentry));
	struct ovl_entry *oe = ovl_alloc_entry(1);

	if (!oe)
		return -ENOMEM;
	oe->flags = OVL_E(dentry)->flags;
	oe->lowerstack[0] = (struct ovl_path){ lower->layer, dget(lower->dentry) };
	kfree(xchg(&dentry->d_fsdata, oe));
	if (!of_inode->dentry)
		*of_inode = (struct ovl_path){ lower->layer, dget(lower->dentry) };
	return 0;
}

#endif /* CONFIG_KSU_HAS_OVL_ENTRY_IN_INODE */

#ifdef CONFIG_KSU_HAS_OVL_PARAMS

static inline void ksu_ovl_describe_modes(struct super_block *sb, struct ksu_overlay_rec *rec)
{
	static const u8 uuid_modes[] = {
		[OVL_UUID_NULL]	= KSU_OVERLAY_UUID_NULL,
		[OVL_UUID_OFF]	= KSU_OVERLAY_UUID_OFF,
		[OVL_UUID_AUTO]	= KSU_OVERLAY_UUID_AUTO,
		[OVL_UUID_ON]	= KSU_OVERLAY_UUID_ON,
	};
	struct ovl_fs *ofs = OVL_FS(sb);

	rec->uuid_mode = uuid_modes[ofs->config.uuid];
	if (ovl_redirect_dir(ofs))
		rec->redirect = KSU_OVERLAY_REDIRECT_ON;
	else if (ovl_redirect_follow(ofs))
		rec->redirect = KSU_OVERLAY_REDIRECT_FOLLOW;
}

static inline void ksu_ovl_restore_modes(struct super_block *sb, const struct ksu_overlay_rec *rec)
{
	/* Without an upper layer, the mount makes this "on". Only mountinfo would differ. */
	if (rec->redirect == KSU_OVERLAY_REDIRECT_FOLLOW && !rec->work)
		OVL_FS(sb)->config.redirect_mode = OVL_REDIRECT_FOLLOW;
}

#else

/* Older kernels report the f_fsid of the top layer. These keep the one that an overlay had. */
static struct super_operations ksu_ovl_fsid_operations;

static inline int ksu_ovl_statfs(struct dentry *dentry, struct kstatfs *buf)
{
	int err = ovl_statfs(dentry, buf);

	buf->f_fsid = uuid_to_fsid(dentry->d_sb->s_uuid.b);
	return err;
}

static inline void ksu_ovl_describe_modes(struct super_block *sb, struct ksu_overlay_rec *rec)
{
	const struct ovl_config *config = &OVL_FS(sb)->config;

	if (sb->s_op == &ksu_ovl_fsid_operations)
		rec->uuid_mode = config->upperdir ? KSU_OVERLAY_UUID_ON : KSU_OVERLAY_UUID_AUTO;
	else if (!config->uuid)
		rec->uuid_mode = KSU_OVERLAY_UUID_OFF;
	if (config->redirect_dir && config->upperdir)
		rec->redirect = KSU_OVERLAY_REDIRECT_ON;
	else if (config->redirect_follow)
		rec->redirect = KSU_OVERLAY_REDIRECT_FOLLOW;
}

static inline void ksu_ovl_restore_modes(struct super_block *sb, const struct ksu_overlay_rec *rec)
{
	char *redirect = (char *)OVL_FS(sb)->config.redirect_mode;

	/* mountinfo shows the option as it was spelt, and the usual spelling is "off". */
	if (!strcmp(redirect, ovl_redirect_always_follow ? "follow" : "nofollow"))
		strscpy(redirect, "off", sizeof("off"));

	if (rec->uuid_mode != KSU_OVERLAY_UUID_AUTO && rec->uuid_mode != KSU_OVERLAY_UUID_ON)
		return;
	if (!ksu_ovl_fsid_operations.statfs) {
		ksu_ovl_fsid_operations = ovl_super_operations;
		ksu_ovl_fsid_operations.statfs = ksu_ovl_statfs;
	}
	sb->s_op = &ksu_ovl_fsid_operations;
}

#endif /* CONFIG_KSU_HAS_OVL_PARAMS */

#endif /* _KSU_COMPAT_OVERLAY_TAIL_H */
