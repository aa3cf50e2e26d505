// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the pools of huge pages: all of them with the whole system, and otherwise those that
 * a kept process draws on.
 *
 * The free pages stay in place too, since the next kernel might not find as many again. It
 * puts all the pages into its pool as soon as it has one. So whoever sets the size of the pool
 * in that boot finds them there, and allocates none of them twice. Until the restore, the
 * pages that were in use count as in use, and those that were reserved as reserved.
 */
#include <ksu/image/frames.h>
#include <ksu/kinds/number.h>

#include "hugetlb.h"

/**
 * struct kept_pool - what a save keeps of one pool
 * @folios: The kept folios, by their frame number in huge pages. Free ones are marked SPARE.
 * @reserved: The number of free pages that the saved objects have reserved.
 */
struct kept_pool {
	struct xarray folios;
	unsigned long reserved;
};

#define SPARE XA_MARK_0

static void init_kept_pools(void *state)
{
	for (struct kept_pool *pools = state, *p = pools; p < pools + HUGE_MAX_HSTATE; p++)
		xa_init(&p->folios);
}

static void destroy_kept_pools(void *state)
{
	for (struct kept_pool *pools = state, *p = pools; p < pools + HUGE_MAX_HSTATE; p++)
		xa_destroy(&p->folios);
}

DEFINE_KSU_SAVE_SLOT(kept_pools, struct kept_pool[HUGE_MAX_HSTATE], init_kept_pools,
		     destroy_kept_pools);

static struct kept_pool *kept_pool(struct ksu_save *s, struct hstate *h)
{
	return &(*kept_pools(s))[hstate_index(h)];
}

static int keep_folio(struct ksu_save *s, struct folio *folio, bool spare)
{
	struct xarray *folios = &kept_pool(s, folio_hstate(folio))->folios;
	unsigned long index = folio_pfn(folio) >> folio_order(folio);
	void *old = xa_store(folios, index, folio, GFP_KERNEL);

	if (old)
		return ksu_refuse_error(s, xa_err(old), "list the huge pages");
	if (spare)
		xa_set_mark(folios, index, SPARE);
	ksu_keep_folio(s, folio);
	/* The next kernel starts out with a whole vmemmap. */
	s->nr_for_boot += ksu_hugetlb_vmemmap_freed(folio);
	return 0;
}

/* Keeps a page that is in use. The caller must also save its pool. This may sleep. */
void ksu_pool_keep(struct ksu_save *s, struct folio *folio)
{
	keep_folio(s, folio, false);
}

void ksu_pool_keep_reserved(struct ksu_save *s, struct hstate *h, unsigned long nr)
{
	ksu_pool_save(s, h);
	kept_pool(s, h)->reserved += nr;
}

static void give_back_spares(struct ksu_save *s, void *h, ksu_id_t id)
{
	struct folio *folio;
	unsigned long index;

	xa_for_each_marked(&kept_pool(s, h)->folios, index, folio, SPARE) {
		if (ksu_frames_kept(folio_pfn(folio), 1))
			ksu_frames_put(folio);
		ksu_hugetlb_requeue(folio);
		cond_resched();
	}
}

/* Returns the number of free pages. A dry run only counts them, as other tasks may need them. */
static unsigned long keep_spares(struct ksu_save *s, struct hstate *h)
{
	unsigned long nr = 0;
	struct folio *folio;

	if (s->dry_run || ksu_save_on_undo(s, give_back_spares, h, 0))
		return READ_ONCE(h->free_huge_pages);
	for (; (folio = ksu_hugetlb_dequeue(h)); nr++) {
		if (keep_folio(s, folio, true)) {
			ksu_hugetlb_requeue(folio);
			break;
		}
		cond_resched();
	}
	return nr;
}

static void list_folios(struct ksu_save *s, struct hstate *h, bool spare, struct ksu_blob *blob)
{
	struct xarray *folios = &kept_pool(s, h)->folios;
	struct ksu_extent_writer out = { s, blob };
	struct folio *folio;
	unsigned long index;

	xa_for_each(folios, index, folio) {
		if (xa_get_mark(folios, index, SPARE) == spare)
			ksu_extent_add(&out, folio_pfn(folio), folio_pfn(folio),
				       pages_per_huge_page(h), KSU_EXTENT_HUGE);
	}
	ksu_extent_flush(&out);
}

/* The pages of processes that are not kept leave the pool, and the surplus ones leave it first. */
static unsigned long kept_surplus(struct ksu_save *s, struct hstate *h, int node)
{
	long surplus = (long)h->surplus_huge_pages_node[node] - h->nr_huge_pages_node[node];
	struct folio *folio;
	unsigned long index;

	if (!h->surplus_huge_pages_node[node])
		return 0;
	xa_for_each(&kept_pool(s, h)->folios, index, folio)
		surplus += folio_nid(folio) == node;
	return max(surplus, 0L);
}

static void save_nodes(struct ksu_save *s, struct hstate *h, ksu_id_t id)
{
	int node;

	for_each_online_node(node) {
		struct ksu_hugetlb_node_rec rec = {
			.node = node,
			.surplus = kept_surplus(s, h, node),
			.requested = h->max_huge_pages_node[node],
		};

		if (rec.surplus || rec.requested)
			ksu_emit(s, hugetlb_node, 0, id, &rec);
	}
}

static void emit_pool(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct hstate *h = live;
	struct vfsmount *mnt = ksu_hugetlbfs_mount(h);
	struct ksu_hugetlb_pool_rec rec = {
		.order = huge_page_order(h),
		.reserved = kept_pool(s, h)->reserved,
		.requested = ksu_hugetlb_request(h),
		.is_default = h == &default_hstate,
	};
	unsigned long nr_free = keep_spares(s, h);

	if (nr_free < rec.reserved)
		ksu_refuse(s, "%u pages of the pool %s are reserved, but only %lu are free. Enlarge the pool",
			   rec.reserved, h->name, nr_free);
	if (mnt && !rec.is_default)
		rec.number = ksu_private_fs_number_save(s, mnt->mnt_sb);
	list_folios(s, h, false, &rec.used);
	list_folios(s, h, true, &rec.spare);
	save_nodes(s, h, id);
	if (IS_ENABLED(CONFIG_CGROUP_HUGETLB))
		ksu_folio_charges_save(s, id, &kept_pool(s, h)->folios);
	ksu_emit(s, hugetlb_pool, id, 0, &rec);
}

/* Returns the id of the pool. Its record is written last, when all its users are known. */
ksu_id_t ksu_pool_save(struct ksu_save *s, struct hstate *h)
{
	ksu_id_t id;

	if (ksu_save_once(s, hugetlb_pool, h, &id) &&
	    ksu_need(s, hstate_is_gigantic(h) ? "hugetlb_gigantic" : "hugetlb"))
		ksu_save_last(s, emit_pool, h, id);
	return id;
}

/* An empty pool is saved too if the command line would fill it. */
static void save_all_pools(struct ksu_save *s)
{
	struct hstate *h;

	for_each_hstate(h) {
		if (s->whole_system && (READ_ONCE(h->nr_huge_pages) || ksu_hugetlb_request(h)))
			ksu_pool_save(s, h);
	}
}

static const char *validate_frames(const struct ksu_blob *blob, unsigned int order)
{
	struct ksu_run run;

	ksu_for_each_extent(&run, blob) {
		if (!ksu_run_is_aligned(&run, order))
			return "huge pages are misaligned";
	}
	return ksu_extents_validate(blob, 0, U64_MAX, KSU_EXTENT_HUGE);
}

static const char *pool_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_hugetlb_pool_rec *rec = ksu_rec(obj, hugetlb_pool);

	return validate_frames(&rec->used, rec->order) ?: validate_frames(&rec->spare, rec->order);
}

/**
 * struct adopted_pool - a pool of this kernel that has taken the kept pages
 * @obj: Its record, or NULL if it has not taken any.
 * @err: Why it has not taken them all.
 * @reserved: The reservations that wait for the restore to claim them.
 */
struct adopted_pool {
	const struct ksu_object *obj;
	int err;
	unsigned long reserved;
};

DEFINE_KSU_RESTORE_SLOT(adopted_pools, struct adopted_pool[HUGE_MAX_HSTATE], NULL, NULL);

static struct adopted_pool *adopted_pool(struct ksu_restore *r, struct hstate *h)
{
	return &(*adopted_pools(r))[hstate_index(h)];
}

/* The restore, if its image has pools. This is static because adopt_pools() is an initcall. */
static struct ksu_restore *waiting_restore;

static int pool_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	waiting_restore = r;
	return 0;
}

/* Returns the huge page at @pfn if it still has its boot reference, or else NULL. */
struct folio *ksu_pool_find(struct hstate *h, u64 pfn)
{
	struct folio *folio = ksu_frames_kept(pfn, 1) ? pfn_folio(pfn) : NULL;

	if (!folio || folio_pfn(folio) != pfn || !folio_test_hugetlb(folio))
		return NULL;
	return folio_hstate(folio) == h ? folio : NULL;
}

static int __init add_frames(struct hstate *h, const struct ksu_blob *blob, struct list_head *batch)
{
	struct ksu_run run;

	ksu_for_each_extent(&run, blob) {
		if (!ksu_frames_kept(run.pfn, run.nr))
			return -ENXIO;
		for (u64 i = 0; i < run.nr; i += pages_per_huge_page(h)) {
			struct page *head = pfn_to_page(run.pfn + i);

			if (!ksu_join_frames(head, huge_page_order(h)))
				return -EEXIST;
			set_page_count(head, 0);
			ksu_hugetlb_add_folio(h, page_folio(head), batch);
			cond_resched();
		}
	}
	return 0;
}

/* Drops the boot references of the pages in @blob. Those that nobody has claimed are free then. */
static void release_frames(struct hstate *h, const struct ksu_blob *blob)
{
	struct ksu_run run;

	ksu_for_each_extent(&run, blob) {
		for (u64 i = 0; i < run.nr; i += pages_per_huge_page(h)) {
			struct folio *folio = ksu_pool_find(h, run.pfn + i);

			if (folio)
				ksu_frames_put(folio);
			cond_resched();
		}
	}
}

static int __init adopt_pool(struct hstate *h, struct adopted_pool *pool)
{
	const struct ksu_hugetlb_pool_rec *rec = ksu_rec(pool->obj, hugetlb_pool);
	struct ksu_object *node;
	LIST_HEAD(batch);
	int err;

	err = ksu_frames_copy_bitmap();
	if (err)
		return err;
	err = add_frames(h, &rec->used, &batch) ?: add_frames(h, &rec->spare, &batch);
	ksu_hugetlb_add_batch(h, &batch);
	/* The pool was empty, so this gives each of the new pages its boot reference back. */
	while (ksu_hugetlb_dequeue(h))
		cond_resched();
	release_frames(h, &rec->spare);
	if (err || rec->reserved > h->free_huge_pages)
		return err ?: -ENOSPC;

	pool->reserved = rec->reserved;
	ksu_hugetlb_adjust_reserved(h, rec->reserved);
	ksu_for_each_child(node, pool->obj, hugetlb_node)
		ksu_hugetlb_make_surplus(h, ksu_rec(node, hugetlb_node)->node,
					 ksu_rec(node, hugetlb_node)->surplus);
	return 0;
}

/*
 * Returns whether the previous kernel was asked for the same pages. The pool of a whole system
 * then keeps its size, which the admin may have changed since that boot.
 */
static bool __init is_old_request(struct ksu_restore *r, struct hstate *h)
{
	const struct ksu_object *pool = r && r->whole_system ? adopted_pool(r, h)->obj : NULL;
	struct ksu_object *child;

	if (!pool || ksu_rec(pool, hugetlb_pool)->requested != ksu_hugetlb_request(h))
		return false;
	ksu_for_each_child(child, pool, hugetlb_node) {
		const struct ksu_hugetlb_node_rec *rec = ksu_rec(child, hugetlb_node);

		if (rec->node < MAX_NUMNODES && rec->requested != h->max_huge_pages_node[rec->node])
			return false;
	}
	return true;
}

static struct hstate *hstate_of(const struct ksu_object *pool)
{
	return size_to_hstate(PAGE_SIZE << ksu_rec(pool, hugetlb_pool)->order);
}

static void __init adopt_all(struct ksu_restore *r)
{
	struct ksu_object *obj;

	ksu_for_each_object(obj, &r->image, hugetlb_pool) {
		struct hstate *h = hstate_of(obj);
		struct adopted_pool *pool = h ? adopted_pool(r, h) : NULL;

		if (!pool || pool->obj || h->nr_huge_pages)
			continue;
		pool->obj = obj;
		pool->err = adopt_pool(h, pool);
	}
}

/* This follows hugetlb_init(). If frames are missing, the image is about to be rejected. */
static int __init adopt_pools(void)
{
	struct hstate *h;

	if (waiting_restore && ksu_frames_intact())
		adopt_all(waiting_restore);
	for_each_hstate(h) {
		if (ksu_hugetlb_request_is_deferred(h) && !is_old_request(waiting_restore, h))
			ksu_hugetlb_apply_request(h);
	}
	return 0;
}
subsys_initcall_sync(adopt_pools);

/* Returns the pool that has taken the pages of @obj, or NULL. */
static struct adopted_pool *adopter_of(struct ksu_restore *r, const struct ksu_object *obj)
{
	struct hstate *h = hstate_of(obj);

	return h && adopted_pool(r, h)->obj == obj ? adopted_pool(r, h) : NULL;
}

/* The live object is the struct hstate. */
static void *pool_create(struct ksu_restore *r, struct ksu_object *obj)
{
	struct adopted_pool *pool = adopter_of(r, obj);
	int err = pool ? pool->err : -ENODEV;

	if (!err)
		return hstate_of(obj);
	return ERR_PTR(ksu_restore_fail(r, err, "cannot take over the huge pages of %lu KiB: %pe",
					K(1UL << ksu_rec(obj, hugetlb_pool)->order), ERR_PTR(err)));
}

/* Hands @nr reservations over to the caller, who must return them even if this fails. */
int ksu_pool_claim_reserved(struct ksu_restore *r, struct hstate *h, unsigned long nr)
{
	struct adopted_pool *pool = adopted_pool(r, h);

	if (nr <= pool->reserved) {
		pool->reserved -= nr;
		return 0;
	}
	ksu_hugetlb_adjust_reserved(h, nr);
	return ksu_restore_fail(r, -EINVAL, "the pool %s has too few reserved pages", h->name);
}

/* This cannot wait until the tasks run, since a page that they free must be free at once. */
static void pool_put(struct ksu_restore *r, struct ksu_object *obj)
{
	struct adopted_pool *pool = adopter_of(r, obj);

	waiting_restore = NULL;
	if (!pool)
		return;
	release_frames(hstate_of(obj), &ksu_rec(obj, hugetlb_pool)->used);
	ksu_hugetlb_adjust_reserved(hstate_of(obj), -pool->reserved);
}

static const struct ksu_kind pool_kind = {
	.stage		= KSU_STAGE_MEMORY,
	.save_all	= save_all_pools,
	.validate	= pool_validate,
	.reserve	= pool_reserve,
	.create		= pool_create,
	.put		= pool_put,
	.is_common	= ksu_always_common,
};
ksu_register_kind(hugetlb_pool, pool_kind);
