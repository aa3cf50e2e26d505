// SPDX-License-Identifier: GPL-2.0
/* Finds the seq_file of an open file in /proc. It needs the host's proc_reg_llseek(). */

#include <ksu/kinds/file_tails.h>

struct seq_file *ksu_proc_seq(struct file *file)
{
	loff_t (*llseek)(struct file *file, loff_t offset, int whence) = file->f_op->llseek;

	if (llseek == proc_reg_llseek)
		llseek = PDE(file_inode(file))->proc_ops->proc_lseek;
	return llseek == seq_lseek ? file->private_data : NULL;
}
