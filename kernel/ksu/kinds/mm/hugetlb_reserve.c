// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the reservations of huge pages, and what counts against a mount's limits.
 *
 * The regions of a file's map are the pages that it has or has reserved. Those of a private
 * mapping's map are the opposite: the pages for which it has used up its reservation. When the
 * file or the mapping goes, the kernel works out from the map how many reservations to return.
 * So the restore accounts for whatever it has put into a map, even if it then fails.
 */
#include "hugetlb.h"

static unsigned int count_regions(struct resv_map *map)
{
	struct file_region *region;
	unsigned int nr = 0;

	spin_lock(&map->lock);
	list_for_each_entry(region, &map->regions, link)
		nr++;
	spin_unlock(&map->lock);
	return nr;
}

/* Lists the regions between the huge pages @start and @end. Returns their number of pages. */
static unsigned long save_regions(struct ksu_save *s, struct resv_map *map, struct hstate *h,
				  long start, long end, struct ksu_blob *blob)
{
	unsigned int order = huge_page_order(h), room = count_regions(map);
	struct ksu_extent_writer out = { s, blob };
	struct file_region *region;
	unsigned long nr = 0;

	if (ksu_extent_reserve(&out, room))
		return 0;
	spin_lock(&map->lock);
	list_for_each_entry(region, &map->regions, link) {
		long from = max(region->from, start) - start, to = min(region->to, end) - start;

		/* In a dry run, another task may have added regions. */
		if (!room--)
			break;
		if (from >= to)
			continue;
		ksu_extent_add(&out, from << order, from << order, (to - from) << order,
			       KSU_EXTENT_HUGE);
		nr += to - from;
	}
	spin_unlock(&map->lock);
	ksu_extent_flush(&out);
	return nr;
}

/*
 * Adds the regions in @blob to the empty @map, from the small page @base on, and adds their
 * number of huge pages to *@nr. It goes backwards, so that the list never has to be searched.
 */
int ksu_regions_restore(struct resv_map *map, struct hstate *h, pgoff_t base,
			const struct ksu_blob *blob, unsigned long *nr)
{
	unsigned int order = huge_page_order(h);
	struct ksu_run run;
	long added;

	for (size_t i = blob->len / sizeof(struct ksu_extent); ksu_extent_read(blob, --i, &run);) {
		if (!ksu_run_is_aligned(&run, order))
			return -EINVAL;
		added = ksu_resv_map_add(map, (base + run.index) >> order,
					 (base + run.index + run.nr) >> order);
		if (added < 0)
			return added;
		*nr += added;
		cond_resched();
	}
	return 0;
}

DEFINE_KSU_RESTORE_XARRAY(held_subpools);

/*
 * Keeps the subpool of @inode until the restore has ended. A page points to its subpool without
 * a reference, and its boot reference lets it outlive a mount that the restore gives up.
 */
int ksu_subpool_hold(struct ksu_restore *r, struct inode *inode)
{
	struct hugepage_subpool *spool = HUGETLBFS_SB(inode->i_sb)->spool;
	void *old;

	if (!spool)
		return 0;
	old = xa_store(held_subpools(r), (unsigned long)spool, spool, GFP_KERNEL);
	if (old)
		return xa_err(old);
	spin_lock_irq(&spool->lock);
	spool->count++;
	spin_unlock_irq(&spool->lock);
	return 0;
}

static void put_subpools(struct ksu_restore *r)
{
	struct hugepage_subpool *spool;
	unsigned long index;

	xa_for_each(held_subpools(r), index, spool)
		hugepage_put_subpool(spool);
}

/* Counts @nr pages against the size= of the mount. They exist already, so they may exceed it. */
void ksu_subpool_add(struct inode *inode, long nr)
{
	struct hugepage_subpool *spool = HUGETLBFS_SB(inode->i_sb)->spool;

	if (!spool || spool->max_hpages == -1)
		return;
	spin_lock_irq(&spool->lock);
	spool->used_hpages += nr;
	spin_unlock_irq(&spool->lock);
}

/* Accounts for @nr pages that @inode, or a private mapping of it, has reserved and not touched. */
int ksu_reservation_restore(struct ksu_restore *r, struct inode *inode, unsigned long nr)
{
	ksu_subpool_add(inode, nr);
	return ksu_pool_claim_reserved(r, hstate_inode(inode), nr);
}

/* Saves the regions of a file that has @nr_pages huge pages. */
void ksu_file_regions_save(struct ksu_save *s, struct inode *inode, unsigned long nr_pages,
			   struct ksu_blob *blob)
{
	struct hstate *h = hstate_inode(inode);
	unsigned long nr = save_regions(s, ksu_inode_resv_map(inode), h, 0, LONG_MAX, blob);

	if (nr >= nr_pages)
		ksu_pool_keep_reserved(s, h, nr - nr_pages);
	else if (!s->dry_run && !ksu_save_blocked(s))
		ksu_refuse(s, "hugetlb memory has pages that the kernel has not accounted for");
}

static unsigned long huge_pages_of(struct vm_area_struct *vma)
{
	return vma_pages(vma) >> huge_page_order(hstate_vma(vma));
}

/*
 * The parts of a mapping that has been split share a map, but each uses only its own range of
 * it, and they never merge again. So each comes back with a map of its own.
 */
void ksu_hugetlb_reserve_save(struct ksu_save *s, struct vm_area_struct *vma, ksu_id_t id)
{
	struct resv_map *map = ksu_vma_resv_map(vma);
	struct ksu_hugetlb_reserve_rec rec = {};
	struct hstate *h = hstate_vma(vma);
	long start = vma->vm_pgoff >> huge_page_order(h), nr = huge_pages_of(vma);

	mmap_assert_locked(vma->vm_mm);

	if (ksu_vma_has_lost_page(vma))
		ksu_refuse(s, "hugetlb memory that has lost a page since fork(), because the pool was too small, cannot be carried");
	if (!map)
		return;
	nr -= save_regions(s, map, h, start, start + nr, &rec.consumed);
	ksu_pool_keep_reserved(s, h, nr);
	if (IS_ENABLED(CONFIG_CGROUP_HUGETLB))
		rec.payer = ksu_mapping_payer_save(s, map);
	ksu_emit(s, hugetlb_reserve, 0, id, &rec);
}

static const char *reserve_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_vma_rec *vma = ksu_rec(obj->parent, vma);

	if (vma->flags & KSU_VMA_SHARED)
		return "a shared mapping has the reservation of a private one";
	return ksu_extents_validate(&ksu_rec(obj, hugetlb_reserve)->consumed, 0,
				    PHYS_PFN(vma->end - vma->start), KSU_EXTENT_HUGE);
}

/* Gives @vma the reservation that is a child of its record @obj, if there is one. */
int ksu_hugetlb_reserve_restore(struct ksu_restore *r, struct vm_area_struct *vma,
				const struct ksu_object *obj)
{
	const struct ksu_object *reserve = ksu_first_child(obj, hugetlb_reserve);
	unsigned long consumed = 0;
	struct resv_map *map;
	int err;

	mmap_assert_write_locked(vma->vm_mm);

	if (!reserve)
		return 0;
	map = resv_map_alloc();
	if (!map)
		return -ENOMEM;
	err = ksu_regions_restore(map, hstate_vma(vma), vma->vm_pgoff,
				  &ksu_rec(reserve, hugetlb_reserve)->consumed, &consumed);
	ksu_vma_set_resv_map(vma, map);
	if (!err && IS_ENABLED(CONFIG_CGROUP_HUGETLB))
		err = ksu_mapping_payer_restore(r, ksu_rec(reserve, hugetlb_reserve)->payer, map,
						hstate_vma(vma), huge_pages_of(vma));
	return ksu_reservation_restore(r, file_inode(vma->vm_file),
				       huge_pages_of(vma) - consumed) ?: err;
}

static const struct ksu_kind reserve_kind = {
	.validate = reserve_validate,
};
ksu_register_kind(hugetlb_reserve, reserve_kind);

/*
 * Mounting would reserve the whole minimum from the free pages, although the files may have
 * some of it already. So the file system is mounted with none, and gets it once they are back.
 */
const char *ksu_hugetlb_minimum_save(struct ksu_save *s, struct super_block *sb, ksu_id_t id,
				     const char *options)
{
	static const char no_minimum[] = ",min_size=0";
	struct hugepage_subpool *spool = HUGETLBFS_SB(sb)->spool;
	struct ksu_hugetlb_minimum_rec rec = {};
	size_t size;
	char *both;

	if (!spool || spool->min_hpages <= 0 || !options)
		return options;
	rec.pool = ksu_pool_save(s, spool->hstate);
	rec.minimum = spool->min_hpages;
	rec.unclaimed = READ_ONCE(spool->rsv_hpages);
	ksu_pool_keep_reserved(s, spool->hstate, rec.unclaimed);
	ksu_emit(s, hugetlb_minimum, 0, id, &rec);

	size = strlen(options) + sizeof(no_minimum);
	both = ksu_save_alloc(s, size);
	if (both)
		snprintf(both, size, "%s%s", options, no_minimum);
	return both;
}

static const char *minimum_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_hugetlb_minimum_rec *rec = ksu_rec(obj, hugetlb_minimum);

	return rec->unclaimed > rec->minimum ? "more pages are left than the minimum has" : NULL;
}

static int minimum_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_hugetlb_minimum_rec *rec = ksu_rec(obj, hugetlb_minimum);
	struct vfsmount *mnt = obj->parent->live;
	struct hugepage_subpool *spool;

	if (!mnt)
		return 0;
	spool = ksu_is_hugetlbfs(mnt->mnt_sb) ? HUGETLBFS_SB(mnt->mnt_sb)->spool : NULL;
	if (!spool || spool->min_hpages)
		return -EINVAL;
	spin_lock_irq(&spool->lock);
	spool->min_hpages = rec->minimum;
	spool->rsv_hpages = rec->unclaimed;
	spin_unlock_irq(&spool->lock);
	return ksu_pool_claim_reserved(r, spool->hstate, rec->unclaimed);
}

static const struct ksu_kind minimum_kind = {
	.stage		= KSU_STAGE_MEMORY,
	.validate	= minimum_validate,
	.link		= minimum_link,
	.cleanup	= put_subpools,
};
ksu_register_kind(hugetlb_minimum, minimum_kind);
