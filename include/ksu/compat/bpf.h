/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how BPF maps and the programs of cgroups differ between kernels. */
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

/* Returns whether the values of @map hold objects of the kernel, such as a lock or a timer. */
static inline bool ksu_bpf_map_has_fields(const struct bpf_map *map)
{
#ifdef CONFIG_KSU_HAS_BPF_MAP_RECORD
	return !IS_ERR_OR_NULL(map->record);
#else
	return map_value_has_spin_lock(map) || map_value_has_timer(map) || map_value_has_kptrs(map);
#endif
}

/* Attaches @link after the other programs. This uses a static of kernel/bpf/cgroup.c. */
#ifdef CONFIG_KSU_HAS_CGROUP_BPF_REVISION
#define ksu_cgroup_bpf_attach_link(cgroup, link) \
	cgroup_bpf_attach(cgroup, NULL, NULL, link, (link)->type, BPF_F_ALLOW_MULTI, 0, 0)
#else
#define ksu_cgroup_bpf_attach_link(cgroup, link) \
	cgroup_bpf_attach(cgroup, NULL, NULL, link, (link)->type, BPF_F_ALLOW_MULTI)
#endif

#endif /* _KSU_COMPAT_BPF_H */
