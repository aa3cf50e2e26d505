/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how the BPF programs of cgroups differ between kernels. */
#ifndef _KSU_COMPAT_BPF_H
#define _KSU_COMPAT_BPF_H

#include <linux/bpf-cgroup.h>

/* In older kernels, the programs of a cgroup always run after those of its descendants. */
static inline bool ksu_bpf_is_preorder(const struct bpf_prog_list *entry)
{
#ifdef BPF_F_PREORDER
	return entry->flags & BPF_F_PREORDER;
#else
	return false;
#endif
}

#endif /* _KSU_COMPAT_BPF_H */
