/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how charges to memory cgroups differ between kernels and configurations. */
#ifndef _KSU_COMPAT_MEMCG_H
#define _KSU_COMPAT_MEMCG_H

#include <linux/memcontrol.h>
#include <ksu/compat/core.h>

#ifdef CONFIG_MEMCG

/* Older kernels can only flush the statistics of all cgroups at once. */
#ifdef CONFIG_KSU_HAS_MEMCG_FLUSH_SUBTREE
#define ksu_memcg_flush_stats(memcg) mem_cgroup_flush_stats(memcg)
#else
static inline void ksu_memcg_flush_stats(struct mem_cgroup *memcg)
{
	mem_cgroup_flush_stats();
}
#endif

/* Older kernels lack this way to get a reference to the current task's cgroup. */
#ifndef CONFIG_KSU_HAS_MEMCG_FROM_CURRENT
static inline struct mem_cgroup *get_mem_cgroup_from_current(void)
{
	if (mem_cgroup_disabled())
		return NULL;
	return mem_cgroup_from_css(task_get_css(current, memory_cgrp_id));
}
#endif

/*
 * In older kernels the steps of a charge are static in mm/memcontrol.c, so the shims
 * below repeat them. This applies @count to each page counter that a charge affects.
 */
#if !defined(CONFIG_KSU_HAS_MEMCG_TRY_CHARGE) || !defined(CONFIG_KSU_HAS_MEMCG_CANCEL_CHARGE)
static inline void ksu_memcg_count(struct mem_cgroup *memcg, unsigned int nr,
				   void (*count)(struct page_counter *counter, unsigned long nr))
{
	if (mem_cgroup_is_root(memcg))
		return;
	count(&memcg->memory, nr);
	if (!cgroup_subsys_on_dfl(memory_cgrp_subsys))
		count(&memcg->memsw, nr);
}
#endif

/* Charges @nr pages that are in use already. The charge may exceed the limit, and never fails. */
#ifdef CONFIG_KSU_HAS_MEMCG_TRY_CHARGE
#include "../../../mm/memcontrol-v1.h"

static inline void ksu_memcg_force_charge(struct mem_cgroup *memcg, unsigned int nr)
{
	/* try_charge() forces an atomic charge through. */
	try_charge(memcg, GFP_ATOMIC, nr);
}
#else
#define ksu_memcg_force_charge(memcg, nr) ksu_memcg_count(memcg, nr, page_counter_charge)
#endif

/* Takes back the charge for @nr pages that no folio has used. */
#ifndef CONFIG_KSU_HAS_MEMCG_CANCEL_CHARGE
#define mem_cgroup_cancel_charge(memcg, nr) ksu_memcg_count(memcg, nr, page_counter_uncharge)
#endif

/* Assigns @folio to @memcg, which has been charged for it. */
#ifndef CONFIG_KSU_HAS_MEMCG_COMMIT_CHARGE
static inline void mem_cgroup_commit_charge(struct folio *folio, struct mem_cgroup *memcg)
{
	css_get(&memcg->css);
	folio->memcg_data = (unsigned long)memcg;
}
#endif

/*
 * To charge many small folios at once, call ksu_memcg_mark() for each of them, and
 * then ksu_memcg_charge_marked() with their number. @memcg may be NULL.
 */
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

/*
 * Returns whether the cgroup of @mm and all its ancestors have room for @nr more
 * pages, without swapping other pages out.
 */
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

#else /* !CONFIG_MEMCG */

/* A kernel that has one of these three functions also has its stub. */
#ifndef CONFIG_KSU_HAS_MEMCG_FROM_CURRENT
static inline struct mem_cgroup *get_mem_cgroup_from_current(void) { return NULL; }
#endif

#ifndef CONFIG_KSU_HAS_MEMCG_CANCEL_CHARGE
static inline void mem_cgroup_cancel_charge(struct mem_cgroup *memcg, unsigned int nr) { }
#endif

#ifndef CONFIG_KSU_HAS_MEMCG_COMMIT_CHARGE
static inline void mem_cgroup_commit_charge(struct folio *folio, struct mem_cgroup *memcg) { }
#endif

static inline void ksu_memcg_force_charge(struct mem_cgroup *memcg, unsigned int nr) { }
static inline void ksu_memcg_mark(struct folio *folio, struct mem_cgroup *memcg) { }
static inline void ksu_memcg_charge_marked(struct mem_cgroup *memcg, unsigned int nr) { }
static inline bool ksu_memcg_has_room(struct mm_struct *mm, unsigned long nr) { return true; }

#endif /* CONFIG_MEMCG */
#endif /* _KSU_COMPAT_MEMCG_H */
