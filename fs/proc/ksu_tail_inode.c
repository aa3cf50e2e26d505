// SPDX-License-Identifier: GPL-2.0
/*
 * Finds the seq_file of an open file in /proc. It needs the host's proc_reg_llseek(), use_pde()
 * and unuse_pde().
 */

#include <ksu/kinds/file_tails.h>

bool ksu_proc_use(struct file *file)
{
	return !PDE(file_inode(file)) || use_pde(PDE(file_inode(file)));
}

void ksu_proc_unuse(struct file *file)
{
	if (PDE(file_inode(file)))
		unuse_pde(PDE(file_inode(file)));
}

struct seq_file *ksu_proc_seq(struct file *file)
{
	loff_t (*llseek)(struct file *file, loff_t offset, int whence) = file->f_op->llseek;

	if (llseek == proc_reg_llseek)
		llseek = PDE(file_inode(file))->proc_ops->proc_lseek;
	return llseek == seq_lseek ? file->private_data : NULL;
}
