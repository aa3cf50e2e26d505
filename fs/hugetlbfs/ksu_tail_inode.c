// SPDX-License-Identifier: GPL-2.0
/*
 * Lets a restore create a file on any hugetlbfs, without a name and without reserving pages.
 *
 * From inode.c this needs hugetlbfs_get_inode(), hugetlbfs_file_operations and
 * hugetlbfs_vfsmount[].
 */
#include <linux/file.h>
#include <ksu/compat/hugetlb.h>
#include <ksu/kinds/hugetlb_tail.h>

struct vfsmount *ksu_hugetlbfs_mount(struct hstate *h)
{
	return hugetlbfs_vfsmount[hstate_index(h)];
}

struct file *ksu_hugetlbfs_new_file(struct vfsmount *mnt, const char *label)
{
	struct inode *inode = ksu_hugetlbfs_get_inode(mnt->mnt_sb, S_IFREG);
	struct file *file;

	if (!inode)
		return ERR_PTR(-ENOSPC);
	clear_nlink(inode);
	file = alloc_file_pseudo(inode, mnt, label, O_RDWR, &hugetlbfs_file_operations);
	if (IS_ERR(file))
		iput(inode);
	return file;
}
