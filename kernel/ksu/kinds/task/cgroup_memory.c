// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the counts in memory.events, with the whole system. A cgroup's manager
 * compares them with those that it has last read, and would miss an OOM kill if they began
 * again at zero.
 */

#include <linux/cgroup.h>
#include <linux/memcontrol.h>

#include "cgroup.h"

/* Returns the memory controller of the cgroup @dir with a reference, or NULL. */
static struct mem_cgroup *get_memcg(struct dentry *dir)
{
	struct cgroup_subsys_state *css = css_tryget_online_from_dir(dir, &memory_cgrp_subsys);

	return IS_ERR(css) ? NULL : mem_cgroup_from_css(css);
}

static void save_counts(struct ksu_save *s, atomic_long_t *counts, bool local, ksu_id_t id)
{
	struct ksu_memory_events_rec rec = {
		.local		= local,
		.low		= atomic_long_read(&counts[MEMCG_LOW]),
		.high		= atomic_long_read(&counts[MEMCG_HIGH]),
		.max		= atomic_long_read(&counts[MEMCG_MAX]),
		.oom		= atomic_long_read(&counts[MEMCG_OOM]),
		.oom_kill	= atomic_long_read(&counts[MEMCG_OOM_KILL]),
		.oom_group_kill	= atomic_long_read(&counts[MEMCG_OOM_GROUP_KILL]),
		.swap_high	= atomic_long_read(&counts[MEMCG_SWAP_HIGH]),
		.swap_max	= atomic_long_read(&counts[MEMCG_SWAP_MAX]),
		.swap_fail	= atomic_long_read(&counts[MEMCG_SWAP_FAIL]),
	};

	if (memchr_inv(counts, 0, MEMCG_NR_MEMORY_EVENTS * sizeof(*counts)))
		ksu_emit(s, memory_events, 0, id, &rec);
}

void ksu_memory_events_save(struct ksu_save *s, struct dentry *dir, ksu_id_t id)
{
	struct mem_cgroup *memcg = get_memcg(dir);

	if (!memcg)
		return;
	save_counts(s, memcg->memory_events, false, id);
	save_counts(s, memcg->memory_events_local, true, id);
	mem_cgroup_put(memcg);
}

/* The files report a change, because the old kernel may not have reported the last one yet. */
static void events_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_memory_events_rec *rec = ksu_rec(obj, memory_events);
	struct mem_cgroup *memcg = get_memcg(ksu_cgroup_path(obj->parent)->dentry);
	atomic_long_t *counts;

	if (!memcg)
		return;
	counts = rec->local ? memcg->memory_events_local : memcg->memory_events;
	atomic_long_add(rec->low, &counts[MEMCG_LOW]);
	atomic_long_add(rec->high, &counts[MEMCG_HIGH]);
	atomic_long_add(rec->max, &counts[MEMCG_MAX]);
	atomic_long_add(rec->oom, &counts[MEMCG_OOM]);
	atomic_long_add(rec->oom_kill, &counts[MEMCG_OOM_KILL]);
	atomic_long_add(rec->oom_group_kill, &counts[MEMCG_OOM_GROUP_KILL]);
	atomic_long_add(rec->swap_high, &counts[MEMCG_SWAP_HIGH]);
	atomic_long_add(rec->swap_max, &counts[MEMCG_SWAP_MAX]);
	atomic_long_add(rec->swap_fail, &counts[MEMCG_SWAP_FAIL]);

	cgroup_file_notify(rec->local ? &memcg->events_local_file : &memcg->events_file);
	if (!rec->local && (rec->swap_high || rec->swap_max || rec->swap_fail))
		cgroup_file_notify(&memcg->swap_events_file);
	mem_cgroup_put(memcg);
}

static const struct ksu_kind events_kind = {
	.commit = events_commit,
};

ksu_register_kind(memory_events, events_kind);
