// SPDX-License-Identifier: GPL-2.0
/*
 * Gives drivers/tty/ksu/pty.c access to the private parts of inode.c: devpts_sops,
 * struct pts_fs_info, PTMX_MINOR and pty_limit.
 */

#include <ksu/kinds/tty.h>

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
