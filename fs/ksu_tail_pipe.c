// SPDX-License-Identifier: GPL-2.0
/* Gives the kind for pipes access to the host's pipe_mnt and anon_pipe_buf_ops. */

#include <ksu/kinds/file_tails.h>

bool ksu_is_pipe_or_fifo(struct file *file)
{
	return file->f_op == &pipefifo_fops;
}

bool ksu_is_fifo(const struct file *file)
{
	return file_inode(file)->i_sb != pipe_mnt->mnt_sb;
}

const struct pipe_buf_operations *ksu_anon_pipe_buf_ops(void)
{
	return &anon_pipe_buf_ops;
}
