// SPDX-License-Identifier: GPL-2.0
/*
 * Lets the restore call bpf(), and open links. It needs the host's bpf_link_fops, and
 * __sys_bpf() because kern_sys_bpf() cannot attach a program.
 */

#include <ksu/kinds/bpf.h>

int ksu_bpf(int cmd, union bpf_attr *attr)
{
	return __sys_bpf(cmd, KERNEL_BPFPTR(attr), sizeof(*attr));
}

bool ksu_is_bpf_link(struct file *file)
{
	return file->f_op == &bpf_link_fops;
}

struct file *ksu_bpf_link_open(struct bpf_link *link)
{
	struct file *file = anon_inode_getfile("bpf_link", &bpf_link_fops, link, O_CLOEXEC);

	if (!IS_ERR(file))
		bpf_link_inc(link);
	return file;
}
