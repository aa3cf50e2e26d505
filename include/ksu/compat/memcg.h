/* SPDX-License-Identifier: GPL-2.0 */
/* Charges to memory cgroups: what depends on the series or the configuration. */
#ifndef _KSU_COMPAT_MEMCG_H
#define _KSU_COMPAT_MEMCG_H

#include <linux/memcontrol.h>
#include <ksu/compat/core.h>

#ifndef CONFIG_MEMCG

#if !KSU_LINUX_6_12
static inline struct mem_cgroup *get_mem_cgroup_from_current(void) { return NULL; }
static inline void mem_cgroup_commit_charge(struct folio *folio, struct mem_cgroup *memcg) { }
static inline void mem_cgroup_cancel_charge(struct mem_cgroup *memcg, unsigned int nr) { }
#endif

static inline void ksu_memcg_force_charge(struct mem_cgroup *memcg, unsigned int nr) { }
static inline void ksu_memcg_mark(struct folio *folio, struct mem_cgroup *memcg) { }
static inline void ksu_memcg_charge_marked(struct mem_cgroup *memcg, unsigned int nr) { }
static inline bool ksu_memcg_has_room(struct mm_struct *mm, unsigned long nr) { return true; }

#else /* CONFIG_MEMCG */

#if KSU_LINUX_6_12

#include "../../../mm/memcontrol-v1.h"

#define ksu_memcg_flush_stats(memcg) mem_cgroup_flush_stats(memcg)

/* For memory that is in use already. An atomic charge may exceed the limit, and never fails. */
static inline void ksu_memcg_force_charge(struct mem_cgroup *memcg, unsigned int nr)
{
	try_charge(memcg, GFP_ATOMIC, nr);
}

#else /* 6.1 */

static inline void ksu_memcg_flush_stats(struct mem_cgroup *memcg)
{
	mem_cgroup_flush_stats();
}

/* The steps of a charge are all static. */
static inline struct mem_cgroup *get_mem_cgroup_from_current(void)
{
	if (mem_cgroup_disabled())
		return NULL;
	return mem_cgroup_from_css(task_get_css(current, memory_cgrp_id));
}

static inline void ksu_memcg_count(struct mem_cgroup *memcg, unsigned int nr,
				   void (*count)(struct page_counter *counter, unsigned long nr))
{
	if (mem_cgroup_is_root(memcg))
		return;
	count(&memcg->memory, nr);
	if (!cgroup_subsys_on_dfl(memory_cgrp_subsys))
		count(&memcg->memsw, nr);
}

#define ksu_memcg_force_charge(memcg, nr) ksu_memcg_count(memcg, nr, page_counter_charge)
#define mem_cgroup_cancel_charge(memcg, nr) ksu_memcg_count(memcg, nr, page_counter_uncharge)

static inline void mem_cgroup_commit_charge(struct folio *folio, struct mem_cgroup *memcg)
{
	css_get(&memcg->css);
	folio->memcg_data = (unsigned long)memcg;
}

#endif /* 6.1 */

/* The charge of small folios in two steps: one for each, and one for all. @memcg may be NULL. */
static inline void ksu_memcg_mark(struct folio *folio, struct mem_cgroup *memcg)
{
	folio->memcg_data = (unsigned long)memcg;
}

static inline void ksu_memcg_charge_marked(struct mem_cgroup *memcg, unsigned int nr)
{
	if (!memcg)
		return;
	ksu_memcg_force_charge(memcg, nr);
	css_get_many(&memcg->css, nr);
}

/* Whether the cgroup of @mm has room for @nr more pages, without swapping others out. */
static inline bool ksu_memcg_has_room(struct mm_struct *mm, unsigned long nr)
{
	struct mem_cgroup *leaf = get_mem_cgroup_from_mm(mm), *memcg;

	if (leaf)
		ksu_memcg_flush_stats(leaf);
	for (memcg = leaf; memcg; memcg = parent_mem_cgroup(memcg)) {
		if (memcg_page_state(memcg, NR_ANON_MAPPED) + memcg_page_state(memcg, NR_SHMEM) +
		    nr > READ_ONCE(memcg->memory.max))
			break;
	}
	mem_cgroup_put(leaf);
	return !memcg;
}

#endif /* CONFIG_MEMCG */
#endif /* _KSU_COMPAT_MEMCG_H */
