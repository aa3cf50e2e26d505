// SPDX-License-Identifier: GPL-2.0
/*
 * Decides which memory cgroup pays for a kept page, and restores the cgroups' limits.
 *
 * A page is charged to the same cgroup as before. If that cgroup is not carried, the
 * nearest carried ancestor pays, as it would if the cgroup had been removed.
 *
 * The limits are lifted until the commit. No kept page can be reclaimed before
 * then, so only the OOM killer could enforce them.
 */
#include <linux/bitfield.h>
#include <linux/cgroup.h>
#include <linux/slab.h>
#include <ksu/kinds/mm.h>
#include <ksu/kinds/task_parts.h>

#include "memory.h"

static bool is_removed(struct mem_cgroup *memcg)
{
	return READ_ONCE(memcg->css.flags) & CSS_DYING;
}

/* Returns the KSU_EXTENT_PAYER bits for @folio. This works under a spinlock. */
u32 ksu_payer_flags(struct folio *folio)
{
	struct mem_cgroup *memcg = folio_memcg(folio);

	while (memcg && is_removed(memcg))
		memcg = parent_mem_cgroup(memcg);
	return memcg ? FIELD_PREP(KSU_EXTENT_PAYER, mem_cgroup_id(memcg)) : 0;
}

static void save_payer(struct ksu_save *s, struct mem_cgroup *memcg)
{
	struct ksu_payer_rec rec = { .number = mem_cgroup_id(memcg) };
	struct cgroup *cgroup;
	ksu_id_t id = 0;

	for (cgroup = memcg->css.cgroup; cgroup && !id; cgroup = cgroup_parent(cgroup))
		id = ksu_save_find(s, cgroup, cgroup);
	if (id)
		ksu_emit(s, payer, 0, id, &rec);
}

/* Saves a payer for every cgroup. That costs less than noting, page by page, which ones pay. */
static void save_payers(struct ksu_save *s)
{
	struct mem_cgroup *memcg = NULL;

	if (!ksu_target_has(s, "cgroup:memory"))
		return;
	while ((memcg = mem_cgroup_iter(NULL, memcg, NULL)))
		if (!is_removed(memcg))
			save_payer(s, memcg);
}

/* One limit in pages: its @old value from the image, and the value that the new @boot has set. */
struct limit {
	unsigned long old, boot;
};

/* A restored cgroup that has the memory controller. */
struct account {
	struct mem_cgroup *memcg;
	struct limit max, high;
};

/* Maps the id of a cgroup's record to its struct account. */
DEFINE_KSU_RESTORE_XARRAY(accounts);
/* Maps the number of a payer to a struct mem_cgroup. The account has the reference. */
DEFINE_KSU_RESTORE_XARRAY(payers);

/* Returns whether the cgroup setting @file is restored here, and not with the other settings. */
bool ksu_is_memory_limit(const char *file)
{
	return !strcmp(file, "memory.max") || !strcmp(file, "memory.high");
}

static int read_limit(const struct ksu_object *cgroup, const char *file, unsigned long *pages)
{
	struct ksu_object *setting;

	*pages = PAGE_COUNTER_MAX;
	ksu_for_each_child(setting, cgroup, cgroup_setting)
		if (!strcmp(ksu_rec(setting, cgroup_setting)->file, file))
			return page_counter_memparse(ksu_rec(setting, cgroup_setting)->value, "max",
						     pages);
	return 0;
}

static int open_account(struct ksu_restore *r, struct ksu_object *cgroup)
{
	struct account *account __free(kfree) = kzalloc(sizeof(*account), GFP_KERNEL);
	struct cgroup_subsys_state *css;
	int err;

	if (!account)
		return -ENOMEM;
	err = PTR_ERR_OR_ZERO(ksu_restore_get(r, cgroup->id));
	if (err)
		return err;
	err = read_limit(cgroup, "memory.max", &account->max.old) ?:
	      read_limit(cgroup, "memory.high", &account->high.old);
	if (err)
		return err;

	css = css_tryget_online_from_dir(ksu_cgroup_path(cgroup)->dentry, &memory_cgrp_subsys);
	if (IS_ERR(css)) {
		bool had_limit = min(account->max.old, account->high.old) < PAGE_COUNTER_MAX;

		return had_limit ? PTR_ERR(css) : 0;
	}
	err = xa_insert(accounts(r), cgroup->id, account, GFP_KERNEL);
	if (err) {
		css_put(css);
		return err;
	}
	account->memcg = mem_cgroup_from_css(css);
	account->max.boot = xchg(&account->memcg->memory.max, PAGE_COUNTER_MAX);
	account->high.boot = xchg(&account->memcg->memory.high, PAGE_COUNTER_MAX);
	account = NULL;
	return 0;
}

static int find_payer(struct ksu_restore *r, struct ksu_object *obj)
{
	struct ksu_object *cgroup = obj->parent;
	struct account *account = NULL;

	while (cgroup && !(account = xa_load(accounts(r), cgroup->id)))
		cgroup = ksu_image_object(&r->image, ksu_rec(cgroup, cgroup)->parent);
	if (!account)
		return 0;
	return xa_insert(payers(r), ksu_rec(obj, payer)->number, account->memcg, GFP_KERNEL);
}

/* Creates the cgroups before any task is restored, and lifts their memory limits. */
int ksu_charges_begin(struct ksu_restore *r)
{
	int err = ksu_restore_each(r, KSU_TYPE_cgroup, open_account);

	if (err)
		return err;
	return ksu_restore_each(r, KSU_TYPE_payer, find_payer);
}

/* Returns the table for ksu_payer_of(), so that callers need not find the slot for each run. */
struct xarray *ksu_payer_table(struct ksu_restore *r)
{
	return payers(r);
}

/* Returns the cgroup that pays for @run, without a reference; or NULL if the image does not say. */
struct mem_cgroup *ksu_payer_of(struct xarray *table, const struct ksu_run *run)
{
	u32 number = FIELD_GET(KSU_EXTENT_PAYER, run->flags);

	if (!number)
		return NULL;
	return xa_load(table, number) ?: root_mem_cgroup;
}

static bool will_have_limit(struct ksu_restore *r, struct mem_cgroup *memcg)
{
	struct account *account;
	unsigned long id;

	xa_for_each(accounts(r), id, account)
		if (account->memcg == memcg)
			return min(account->max.old, account->max.boot) < PAGE_COUNTER_MAX;
	return false;
}

/*
 * Returns the lowest cgroup, from @memcg upwards, that will be under no memory.max.
 * Shared memory whose payer is unknown is charged there, since some other cgroup than
 * @memcg may have paid for it before.
 */
struct mem_cgroup *ksu_payer_without_limit(struct ksu_restore *r, struct mem_cgroup *memcg)
{
	struct mem_cgroup *payer = memcg;

	for (; memcg && !mem_cgroup_is_root(memcg); memcg = parent_mem_cgroup(memcg))
		if (will_have_limit(r, memcg))
			payer = parent_mem_cgroup(memcg);
	return payer;
}

/*
 * A limit that the new boot's user space has set stays, if @usage is below it.
 * Otherwise the higher of the two limits applies.
 */
static unsigned long choose_limit(const struct limit *limit, unsigned long usage)
{
	if (limit->boot == PAGE_COUNTER_MAX)
		return limit->old;
	return usage < limit->boot ? limit->boot : max(limit->old, limit->boot);
}

/*
 * Unlike a write to memory.max or memory.high, this neither reclaims nor kills. If
 * such a write has happened since the limits were lifted, its value stays.
 */
static void set_limits(struct mem_cgroup *memcg, unsigned long max, unsigned long high)
{
	cmpxchg(&memcg->memory.max, PAGE_COUNTER_MAX, max);
	cmpxchg(&memcg->memory.high, PAGE_COUNTER_MAX, high);
}

static void commit_account(struct ksu_restore *r, const struct account *account)
{
	unsigned long usage = page_counter_read(&account->memcg->memory);
	unsigned long max = choose_limit(&account->max, usage);

	/* A cgroup this near its limit may have to reclaim pages as soon as its tasks run. */
	if (usage > max - max / 8)
		ksu_anon_add_to_lru(r);
	set_limits(account->memcg, max, choose_limit(&account->high, usage));
}

static void close_accounts(struct ksu_restore *r)
{
	struct account *account;
	unsigned long id;

	xa_for_each(accounts(r), id, account) {
		if (r->committed)
			commit_account(r, account);
		else
			set_limits(account->memcg, account->max.boot, account->high.boot);
		mem_cgroup_put(account->memcg);
		kfree(account);
	}
}

static const struct ksu_kind payer_kind = {
	.stage		= KSU_STAGE_MEMORY,
	.save_all	= save_payers,
	.cleanup	= close_accounts,
};
ksu_register_kind(payer, payer_kind);
