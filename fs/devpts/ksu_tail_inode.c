// SPDX-License-Identifier: GPL-2.0
/*
 * Carries what a devpts takes from the task that mounts it, and gives drivers/tty/ksu/pty.c
 * access to the private parts of inode.c: devpts_sops, struct pts_fs_info, PTMX_MINOR and
 * pty_limit.
 */

#include <ksu/kinds/path.h>
#include <ksu/kinds/tty.h>
#include <ksu/schema/container_mount.h>

bool ksu_is_devpts(const struct super_block *sb)
{
	return sb->s_op == &devpts_sops;
}

bool ksu_is_ptmx(const struct inode *inode)
{
	return S_ISCHR(inode->i_mode) && inode->i_rdev == MKDEV(TTYAUX_MAJOR, PTMX_MINOR);
}

struct dentry *ksu_devpts_ptmx(const struct pts_fs_info *fsi)
{
	return fsi->ptmx_dentry;
}

int *ksu_devpts_limit(void)
{
	return &pty_limit;
}

/* An instance that root has mounted in the initial namespaces needs no record. */
void ksu_devpts_save(struct ksu_save *s, struct super_block *sb, ksu_id_t id)
{
	const struct pts_fs_info *fsi = DEVPTS_SB(sb);
	const struct inode *ptmx = d_inode(fsi->ptmx_dentry);
	struct ksu_devpts_instance_rec rec = {
		.mode = ptmx->i_mode & S_IALLUGO,
		.uid = from_kuid(&init_user_ns, ptmx->i_uid),
		.gid = from_kgid(&init_user_ns, ptmx->i_gid),
		.uses_reserve = fsi->mount_opts.reserve,
	};

	if (rec.mode != fsi->mount_opts.ptmxmode || rec.uid || rec.gid || !rec.uses_reserve)
		ksu_emit(s, devpts_instance, 0, id, &rec);
}

static int ksu_devpts_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_devpts_instance_rec *rec = ksu_rec(obj, devpts_instance);
	struct vfsmount *mnt = obj->parent->live;
	struct pts_fs_info *fsi;

	if (!mnt || !ksu_is_devpts(mnt->mnt_sb))
		return -EINVAL;
	fsi = DEVPTS_SB(mnt->mnt_sb);
	fsi->mount_opts.reserve = rec->uses_reserve;
	return ksu_set_attributes(fsi->ptmx_dentry, rec->mode, rec->uid, rec->gid);
}

static const struct ksu_kind ksu_devpts_kind = {
	.link = ksu_devpts_link,
};

ksu_register_kind(devpts_instance, ksu_devpts_kind);
