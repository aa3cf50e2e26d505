// SPDX-License-Identifier: GPL-2.0
/* Creates an inode again, and gives it back its old number, owner and mode. */

#include <linux/fs.h>
#include <linux/user_namespace.h>
#include <ksu/compat/fs.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/path.h>

int ksu_make_node(struct dentry *dentry, umode_t type, dev_t dev)
{
	struct inode *dir = d_inode(dentry->d_parent);

	lockdep_assert_held_write(&dir->i_rwsem);

	if (S_ISDIR(type))
		return vfs_mkdir(&nop_mnt_idmap, dir, dentry, 0);
	if (S_ISFIFO(type) || S_ISSOCK(type) || S_ISCHR(type) || S_ISBLK(type))
		return vfs_mknod(&nop_mnt_idmap, dir, dentry, type, dev);
	return -ENOENT;
}

int ksu_set_attributes(struct dentry *dentry, umode_t mode, uid_t uid, gid_t gid)
{
	struct inode *inode = d_inode(dentry);
	struct iattr attr = {
		.ia_valid = ATTR_UID | ATTR_GID | (S_ISLNK(inode->i_mode) ? 0 : ATTR_MODE),
		.ia_mode = (inode->i_mode & S_IFMT) | (mode & S_IALLUGO),
		.ia_uid = make_kuid(&init_user_ns, uid),
		.ia_gid = make_kgid(&init_user_ns, gid),
	};

	if (inode->i_mode == attr.ia_mode && uid_eq(inode->i_uid, attr.ia_uid) &&
	    gid_eq(inode->i_gid, attr.ia_gid))
		return 0;
	guard(rwsem_write)(&inode->i_rwsem);
	return notify_change(&nop_mnt_idmap, dentry, &attr, NULL);
}

void ksu_set_ino(struct inode *inode, u64 ino)
{
	if (!ino || inode->i_ino == ino)
		return;
	/* tmpfs hashes an inode by its number when it is asked for a file handle. */
	remove_inode_hash(inode);
	inode->i_ino = ino;
}
