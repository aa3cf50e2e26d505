// SPDX-License-Identifier: GPL-2.0
/*
 * Makes the directory of a task in any instance of proc, even in one whose pid namespace does
 * not have that task. It needs the host's operations for such directories, and their link counts.
 */

#include <ksu/kinds/proc_tail.h>

struct dentry *ksu_proc_make_task_dir(struct dentry *dir, const char *name,
				      struct task_struct *task)
{
	struct inode *inode = proc_pid_make_inode(dir->d_sb, task, S_IFDIR | 0555);
	struct dentry *dentry = inode ? d_alloc_name(dir, name) : NULL;
	bool is_thread = !IS_ROOT(dir);

	if (!dentry) {
		iput(inode);
		return ERR_PTR(-ENOMEM);
	}
	inode->i_op = is_thread ? &proc_tid_base_inode_operations :
				  &proc_tgid_base_inode_operations;
	inode->i_fop = is_thread ? &proc_tid_base_operations : &proc_tgid_base_operations;
	inode->i_flags |= S_IMMUTABLE;
	set_nlink(inode, is_thread ? nlink_tid : nlink_tgid);
	d_set_d_op(dentry, &pid_dentry_operations);
	d_instantiate(dentry, inode);
	return dentry;
}
