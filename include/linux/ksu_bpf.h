/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks that keep the instructions of a BPF program as they were loaded. */
#ifndef _LINUX_KSU_BPF_H
#define _LINUX_KSU_BPF_H

#include <linux/types.h>

struct bpf_prog;
struct bpf_prog_aux;
union bpf_attr;

#if defined(CONFIG_KSU) && defined(CONFIG_CGROUP_BPF)
void ksu_bpf_source_keep(const struct bpf_prog *prog, const union bpf_attr *attr, bool is_kernel);
void ksu_bpf_source_free(const struct bpf_prog_aux *aux);
#else
static inline void ksu_bpf_source_keep(const struct bpf_prog *prog, const union bpf_attr *attr,
				       bool is_kernel)
{
}

static inline void ksu_bpf_source_free(const struct bpf_prog_aux *aux)
{
}
#endif

#endif /* _LINUX_KSU_BPF_H */
