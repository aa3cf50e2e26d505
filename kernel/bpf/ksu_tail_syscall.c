// SPDX-License-Identifier: GPL-2.0
/*
 * Lets the restore call bpf(). It needs the host's __sys_bpf(), because kern_sys_bpf()
 * cannot attach a program.
 */

#include <ksu/kinds/bpf.h>

int ksu_bpf(int cmd, union bpf_attr *attr)
{
	return __sys_bpf(cmd, KERNEL_BPFPTR(attr), sizeof(*attr));
}
