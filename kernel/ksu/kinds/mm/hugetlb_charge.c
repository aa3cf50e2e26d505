// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the charges to the hugetlb controller, with the whole system. Container
 * engines turn that on for the cgroups of the host's services too.
 *
 * The controller counts pages and reservations apart. A reservation is charged through its map,
 * or through the page if that was taken without one. The root's charges are not carried, since
 * they show nowhere and have no limit.
 */
#include <linux/cgroup.h>
#include <ksu/kinds/task_parts.h>

#include "hugetlb.h"

/* Returns where a charge to @css shows, or NULL. The result lives as long as @css does. */
static struct cgroup_subsys_state *payer_of(struct cgroup_subsys_state *css)
{
	while (css && READ_ONCE(css->flags) & CSS_DYING)
		css = css->parent;
	return css && css->parent ? css : NULL;
}

/* In a dry run, the cgroup may have come or gone since the others were saved. */
static void emit_payer(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct cgroup *cgroup = ((struct cgroup_subsys_state *)live)->cgroup;
	struct ksu_hugetlb_payer_rec rec = {};

	for (; cgroup && !rec.cgroup; cgroup = cgroup_parent(cgroup))
		rec.cgroup = ksu_save_find(s, cgroup, cgroup);
	ksu_emit(s, hugetlb_payer, id, 0, &rec);
}

static void drop_payer(struct ksu_save *s, void *css, ksu_id_t id)
{
	css_put(css);
}

static void refuse_payer(struct ksu_save *s, struct cgroup_subsys_state *css)
{
	char name[64];

	cgroup_name(css->cgroup, name, sizeof(name));
	ksu_refuse(s, "huge pages are charged to the cgroup %s, which can be carried only with the whole system. Turn off the hugetlb controller",
		   name);
}

/* Returns the id of the payer @css, which may be NULL. This takes over a reference to it. */
static ksu_id_t save_payer(struct ksu_save *s, struct cgroup_subsys_state *css)
{
	ksu_id_t id = 0;

	if (!css)
		return 0;
	if (!s->whole_system) {
		refuse_payer(s, css);
	} else if (ksu_save_once(s, hugetlb_payer, css, &id)) {
		if (!ksu_save_on_undo(s, drop_payer, css, id))
			ksu_save_last(s, emit_payer, css, id);
		return id;
	}
	css_put(css);
	return id;
}

static void *payer_create(struct ksu_restore *r, struct ksu_object *obj)
{
	ksu_id_t id = ksu_rec(obj, hugetlb_payer)->cgroup;
	void *dir = ksu_restore_get(r, id);

	if (IS_ERR(dir))
		return dir;
	return css_tryget_online_from_dir(ksu_cgroup_path(ksu_image_object(&r->image, id))->dentry,
					  &hugetlb_cgrp_subsys);
}

static void payer_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		css_put(obj->live);
}

static const struct ksu_kind payer_kind = {
	.create		= payer_create,
	.put		= payer_put,
	.is_common	= ksu_always_common,
};
ksu_register_kind(hugetlb_payer, payer_kind);

/* Returns NULL for the id 0, or an ERR_PTR(). */
static struct hugetlb_cgroup *restore_payer(struct ksu_restore *r, ksu_id_t id)
{
	struct cgroup_subsys_state *css = ksu_restore_get(r, id);

	return IS_ERR_OR_NULL(css) ? ERR_CAST(css) : container_of(css, struct hugetlb_cgroup, css);
}

/* Returns the payer for @folio, or for its reservation, with a reference; or NULL. */
static struct cgroup_subsys_state *get_folio_payer(struct folio *folio, bool reservation)
{
	struct cgroup_subsys_state *css;
	struct hugetlb_cgroup *cgroup;

	guard(rcu)();
	cgroup = __hugetlb_cgroup_from_folio(folio, reservation);
	css = cgroup ? payer_of(&cgroup->css) : NULL;
	return css && css_tryget(css) ? css : NULL;
}

/* Returns false if it has refused the charges for @folio. */
bool ksu_folio_charges_check(struct ksu_save *s, struct folio *folio)
{
	struct cgroup_subsys_state *css;

	if (s->whole_system)
		return true;
	css = get_folio_payer(folio, false) ?: get_folio_payer(folio, true);
	save_payer(s, css);
	return !css;
}

/* Emits the record that @out has been adding to, if there is one. */
static void end_charge(struct ksu_extent_writer *out, struct ksu_hugetlb_charge_rec *rec)
{
	if (!rec->payer)
		return;
	ksu_extent_flush(out);
	ksu_emit(out->s, hugetlb_charge, 0, 0, rec);
	rec->pages = (struct ksu_blob){};
}

static void save_charges(struct ksu_save *s, ksu_id_t pool, struct xarray *folios, bool reservation)
{
	struct ksu_hugetlb_charge_rec rec = { .pool = pool, .reservation = reservation };
	struct ksu_extent_writer out = { s, &rec.pages };
	struct folio *folio;
	unsigned long index;

	xa_for_each(folios, index, folio) {
		ksu_id_t payer = save_payer(s, get_folio_payer(folio, reservation));

		cond_resched();
		if (!payer)
			continue;
		if (payer != rec.payer)
			end_charge(&out, &rec);
		rec.payer = payer;
		ksu_extent_add(&out, folio_pfn(folio), folio_pfn(folio), folio_nr_pages(folio),
			       KSU_EXTENT_HUGE);
	}
	end_charge(&out, &rec);
}

/* Saves the charges for the kept @folios of @pool. In a dry run, those may have been freed. */
void ksu_folio_charges_save(struct ksu_save *s, ksu_id_t pool, struct xarray *folios)
{
	if (!s->whole_system || s->dry_run)
		return;
	save_charges(s, pool, folios, false);
	save_charges(s, pool, folios, true);
}

static const char *charge_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	return ksu_extents_validate(&ksu_rec(obj, hugetlb_charge)->pages, 0, U64_MAX,
				    KSU_EXTENT_HUGE);
}

/* The kernel's own functions would charge the current task's cgroup. */
static int charge_folio(struct hugetlb_cgroup *payer, struct folio *folio, bool reservation)
{
	int pool = hstate_index(folio_hstate(folio));
	unsigned long nr = folio_nr_pages(folio);

	lockdep_assert_held(&hugetlb_lock);

	if (__hugetlb_cgroup_from_folio(folio, reservation))
		return -EEXIST;
	__set_hugetlb_cgroup(folio, payer, reservation);
	if (reservation) {
		css_get(&payer->css);
		page_counter_charge(&payer->rsvd_hugepage[pool], nr);
	} else {
		payer->nodeinfo[folio_nid(folio)]->usage[pool] += nr;
		page_counter_charge(&payer->hugepage[pool], nr);
	}
	return 0;
}

static int charge_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_hugetlb_charge_rec *rec = ksu_rec(obj, hugetlb_charge);
	struct hugetlb_cgroup *payer = restore_payer(r, rec->payer);
	struct hstate *h = ksu_restore_get(r, rec->pool);
	int err = PTR_ERR_OR_ZERO(payer) ?: PTR_ERR_OR_ZERO(h);
	struct ksu_run run;

	ksu_for_each_extent(&run, &rec->pages) {
		for (u64 i = 0; i < run.nr && !err; i += pages_per_huge_page(h)) {
			struct folio *folio = ksu_pool_find(h, run.pfn + i);

			spin_lock_irq(&hugetlb_lock);
			err = folio ? charge_folio(payer, folio, rec->reservation) : -EINVAL;
			spin_unlock_irq(&hugetlb_lock);
			cond_resched();
		}
	}
	return err;
}

static const struct ksu_kind charge_kind = {
	.validate	= charge_validate,
	.link		= charge_link,
};
ksu_register_kind(hugetlb_charge, charge_kind);

/* Returns the id of the payer for @map, which belongs to a private mapping; or 0. */
ksu_id_t ksu_mapping_payer_save(struct ksu_save *s, struct resv_map *map)
{
	struct cgroup_subsys_state *css = payer_of(map->css);

	if (css)
		css_get(css);
	return save_payer(s, css);
}

/* Charges the payer @id for the @map of a private mapping of @nr huge pages. */
int ksu_mapping_payer_restore(struct ksu_restore *r, ksu_id_t id, struct resv_map *map,
			      struct hstate *h, unsigned long nr)
{
	struct hugetlb_cgroup *payer = restore_payer(r, id);

	if (IS_ERR_OR_NULL(payer))
		return PTR_ERR_OR_ZERO(payer);
	css_get(&payer->css);
	map->css = &payer->css;
	map->reservation_counter = &payer->rsvd_hugepage[hstate_index(h)];
	map->pages_per_hpage = pages_per_huge_page(h);
	page_counter_charge(map->reservation_counter, nr * map->pages_per_hpage);
	return 0;
}

/* Returns the id of the payer for the regions of the file @inode, or 0. */
ksu_id_t ksu_file_payer_save(struct ksu_save *s, struct inode *inode)
{
	struct resv_map *map = ksu_inode_resv_map(inode);
	struct cgroup_subsys_state *css = NULL;
	struct file_region *region;
	bool mixed = false;

	spin_lock(&map->lock);
	list_for_each_entry(region, &map->regions, link) {
		if (list_is_first(&region->link, &map->regions))
			css = payer_of(region->css);
		else
			mixed |= payer_of(region->css) != css;
	}
	if (css)
		css_get(css);
	spin_unlock(&map->lock);

	if (mixed)
		ksu_refuse(s, "shared hugetlb memory whose parts are not all reserved by the same cgroup cannot be carried. Turn off the hugetlb controller");
	return save_payer(s, css);
}

/* Charges the payer @id for all regions of the file @inode, which no task uses yet. */
int ksu_file_payer_restore(struct ksu_restore *r, ksu_id_t id, struct inode *inode)
{
	struct hugetlb_cgroup *payer = restore_payer(r, id);
	struct resv_map *map = ksu_inode_resv_map(inode);
	struct hstate *h = hstate_inode(inode);
	struct file_region *region;

	if (IS_ERR_OR_NULL(payer))
		return PTR_ERR_OR_ZERO(payer);
	if (map->pages_per_hpage)
		return -EEXIST;
	map->pages_per_hpage = pages_per_huge_page(h);
	list_for_each_entry(region, &map->regions, link) {
		css_get(&payer->css);
		region->css = &payer->css;
		region->reservation_counter = &payer->rsvd_hugepage[hstate_index(h)];
		page_counter_charge(region->reservation_counter,
				    (region->to - region->from) * map->pages_per_hpage);
	}
	return 0;
}
