// SPDX-License-Identifier: GPL-2.0
/*
 * Which cgroup pays for a kept page, and the limits on what it may hold.
 *
 * A page is charged where it was. If that cgroup is not carried, its nearest
 * ancestor that is pays, as it would if the cgroup had been removed. No limit
 * holds before the commit: until then no page can be reclaimed, so the OOM
 * killer would be the only way to meet it.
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

/* The bits of an extent's flags that name the payer of @folio. Usable under a spinlock. */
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

/* To list them all costs less than to note for each page that its payer is needed. */
static void save_payers(struct ksu_save *s)
{
	struct mem_cgroup *memcg = NULL;

	if (!ksu_target_has(s, "cgroup:memory"))
		return;
	while ((memcg = mem_cgroup_iter(NULL, memcg, NULL)))
		if (!is_removed(memcg))
			save_payer(s, memcg);
}

/* In pages. */
struct limit {
	unsigned long old, boot;
};

/* A cgroup that has the memory controller. */
struct account {
	struct mem_cgroup *memcg;
	struct limit max, high;
};

/* Maps the id of a cgroup's record to its struct account. */
DEFINE_KSU_RESTORE_XARRAY(accounts);
/* Maps the number of a payer to a struct mem_cgroup. The account has the reference. */
DEFINE_KSU_RESTORE_XARRAY(payers);

/* Whether this setting of a cgroup is restored here. */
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

/* Makes the cgroups, before any task is in them, and lifts their limits. */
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

/* Who pays for the pages of @run, without a reference; or NULL if the image does not say. */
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
 * Shared memory whose payer is not known may have been another's. It is charged
 * to the lowest cgroup from @memcg up where no limit can be hit for it.
 */
struct mem_cgroup *ksu_payer_without_limit(struct ksu_restore *r, struct mem_cgroup *memcg)
{
	struct mem_cgroup *payer = memcg;

	for (; memcg && !mem_cgroup_is_root(memcg); memcg = parent_mem_cgroup(memcg))
		if (will_have_limit(r, memcg))
			payer = parent_mem_cgroup(memcg);
	return payer;
}

/* What the new boot has set holds, unless it would take away what the cgroup has. */
static unsigned long choose_limit(const struct limit *limit, unsigned long usage)
{
	if (limit->boot == PAGE_COUNTER_MAX)
		return limit->old;
	return usage < limit->boot ? limit->boot : max(limit->old, limit->boot);
}

/* Unlike a write to the files, this neither reclaims nor kills. It yields to such a write. */
static void set_limits(struct mem_cgroup *memcg, unsigned long max, unsigned long high)
{
	cmpxchg(&memcg->memory.max, PAGE_COUNTER_MAX, max);
	cmpxchg(&memcg->memory.high, PAGE_COUNTER_MAX, high);
}

static void commit_account(struct ksu_restore *r, const struct account *account)
{
	unsigned long usage = page_counter_read(&account->memcg->memory);
	unsigned long max = choose_limit(&account->max, usage);

	/* So near its limit, it may need to reclaim as soon as its tasks run. */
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
