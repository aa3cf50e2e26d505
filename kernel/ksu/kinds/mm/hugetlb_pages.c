// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the pages of hugetlb memory: those of a file, and the anonymous ones of
 * a private mapping. All else about the file is left to shmem.c.
 *
 * Only anonymous pages get their page table entries back. The processes fault a file's pages
 * in again, and thereby also share their page tables again.
 */
#include <linux/pagevec.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/number.h>

#include "hugetlb.h"

static bool has_memcg(struct folio *folio)
{
	guard(rcu)();
	return folio_memcg(folio);
}

/* Adds @folio to @out as the small page @index. Returns false if it has refused the page. */
static bool save_folio(struct ksu_extent_writer *out, struct folio *folio, pgoff_t index, u32 flags)
{
	if (folio_maybe_dma_pinned(folio) || folio_test_hwpoison(folio)) {
		ksu_refuse(out->s, "a page of hugetlb memory is %s",
			   folio_test_hwpoison(folio) ? "poisoned" : "pinned for I/O");
		return false;
	}
	if (has_memcg(folio)) {
		ksu_refuse(out->s, "huge pages are charged to a memory cgroup, which cannot be carried. Restart the program without memory_hugetlb_accounting");
		return false;
	}
	if (IS_ENABLED(CONFIG_CGROUP_HUGETLB) && !ksu_folio_charges_check(out->s, folio))
		return false;
	ksu_pool_keep(out->s, folio);
	ksu_extent_add(out, index, folio_pfn(folio), folio_nr_pages(folio),
		       KSU_EXTENT_HUGE | flags);
	return true;
}

/*
 * Claims the page at @pfn for @inode or for a private mapping of it. The caller must give
 * it its mapping, and take its own reference. Returns the folio, or an ERR_PTR().
 */
static struct folio *claim_folio(struct ksu_restore *r, struct inode *inode, u64 pfn)
{
	struct folio *folio = ksu_pool_find(hstate_inode(inode), pfn);

	if (!folio || folio->mapping)
		return ERR_PTR(ksu_restore_fail(r, -EINVAL,
						"frame %#llx is no unclaimed huge page", pfn));
	ksu_subpool_add(inode, 1);
	hugetlb_set_folio_subpool(folio, HUGETLBFS_SB(inode->i_sb)->spool);
	folio_mark_uptodate(folio);
	folio_set_hugetlb_migratable(folio);
	return folio;
}

/* Returns the number of huge pages that it has listed. */
static unsigned long save_cache(struct ksu_save *s, struct inode *inode, struct ksu_blob *blob)
{
	struct ksu_extent_writer out = { s, blob };
	struct folio_batch batch;
	unsigned long nr = 0;
	pgoff_t next = 0;
	bool more = true;

	folio_batch_init(&batch);
	while (more && filemap_get_folios(inode->i_mapping, &next, ULONG_MAX, &batch)) {
		for (unsigned int i = 0; more && i < folio_batch_count(&batch); i++, nr++)
			more = save_folio(&out, batch.folios[i], folio_pgoff(batch.folios[i]), 0);
		folio_batch_release(&batch);
		cond_resched();
	}
	ksu_extent_flush(&out);
	return nr;
}

void ksu_hugetlb_file_save(struct ksu_save *s, const struct path *path, ksu_id_t id,
			   struct ksu_blob *pages)
{
	struct inode *inode = d_inode(path->dentry);
	struct hugepage_subpool *spool = HUGETLBFS_SB(inode->i_sb)->spool;
	struct ksu_hugetlb_file_rec rec = { .pool = ksu_pool_save(s, hstate_inode(inode)) };

	/* The next boot could not mount it, as it would have to reserve the kept pages again. */
	if (!s->whole_system && spool && spool->min_hpages > 0)
		ksu_refuse_path(s, "file", path,
				"is on a hugetlbfs with min_size=, and can be carried only with the whole system");
	ksu_file_regions_save(s, inode, save_cache(s, inode, pages), &rec.regions);
	if (IS_ENABLED(CONFIG_CGROUP_HUGETLB))
		rec.payer = ksu_file_payer_save(s, inode);
	ksu_emit(s, hugetlb_file, 0, id, &rec);
}

unsigned int *ksu_hugetlb_seals(struct inode *inode)
{
	return &HUGETLBFS_I(inode)->seals;
}

static const char *file_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_shmem_rec *shmem = ksu_rec(obj->parent, shmem);

	if (shmem->reserved || shmem->allocated_end || ksu_first_child(obj->parent, numa_policy))
		return "hugetlb memory has the attributes of a file on tmpfs";
	return ksu_extents_validate(&shmem->pages, 0, KSU_MAX_FILE_PAGES, KSU_EXTENT_HUGE) ?:
	       ksu_extents_validate(&ksu_rec(obj, hugetlb_file)->regions, 0, KSU_MAX_FILE_PAGES,
				    KSU_EXTENT_HUGE);
}

/* Returns the kernel's own mount for @pool, with its old device number if that is possible. */
static struct vfsmount *internal_mount(struct ksu_restore *r, const struct ksu_object *pool)
{
	const struct ksu_hugetlb_pool_rec *rec = ksu_rec(pool, hugetlb_pool);
	struct hstate *h = pool->live;
	struct vfsmount *mnt = ksu_hugetlbfs_mount(h);
	bool is_default = h == &default_hstate;

	if (mnt && (rec->is_default != is_default ||
		    !ksu_fs_number_restore(r, rec->number, mnt->mnt_sb)))
		ksu_not_carried("the device number of memory from the pool %s, because the default size has changed",
				h->name);
	return mnt;
}

struct file *ksu_hugetlb_file_new(struct ksu_restore *r, const struct ksu_object *shmem,
				  struct vfsmount *mnt)
{
	ksu_id_t pool = ksu_rec(ksu_first_child(shmem, hugetlb_file), hugetlb_file)->pool;
	const struct ksu_shmem_rec *rec = ksu_rec(shmem, shmem);
	struct hstate *h = ksu_restore_get(r, pool);
	struct file *file;

	if (IS_ERR(h))
		return ERR_CAST(h);
	mnt = mnt ?: internal_mount(r, ksu_image_object(&r->image, pool));
	if (!mnt || !ksu_is_hugetlbfs(mnt->mnt_sb) || HUGETLBFS_SB(mnt->mnt_sb)->hstate != h)
		return ERR_PTR(ksu_restore_fail(r, -EINVAL,
						"a file's mount is no hugetlbfs of the pool %s",
						h->name));
	file = ksu_hugetlbfs_new_file(mnt, rec->label);
	if (IS_ERR(file))
		return file;
	i_size_write(file_inode(file), rec->size);
	if (rec->kernel_private)
		file_inode(file)->i_flags |= S_PRIVATE;
	return file;
}

/* Each page uses up one of the *@reserved pages that the file's regions stand for. */
static int fill_run(struct ksu_restore *r, struct inode *inode, const struct ksu_run *run,
		    unsigned long *reserved)
{
	unsigned int order = huge_page_order(hstate_inode(inode));
	int err;

	if (!ksu_run_is_aligned(run, order) || run->nr >> order > *reserved)
		return -EINVAL;
	for (u64 i = 0; i < run->nr; i += 1UL << order) {
		struct folio *folio = claim_folio(r, inode, run->pfn + i);

		if (IS_ERR(folio))
			return PTR_ERR(folio);
		err = ksu_hugetlb_add_to_cache(folio, inode->i_mapping, (run->index + i) >> order);
		if (err)
			return err;
		folio_unlock(folio);
		--*reserved;
		cond_resched();
	}
	return 0;
}

int ksu_hugetlb_file_fill(struct ksu_restore *r, const struct ksu_object *shmem,
			  struct inode *inode)
{
	const struct ksu_object *obj = ksu_first_child(shmem, hugetlb_file);
	unsigned long reserved = 0;
	struct ksu_run run;
	int err;

	err = ksu_subpool_hold(r, inode) ?:
	      ksu_regions_restore(ksu_inode_resv_map(inode), hstate_inode(inode), 0,
				  &ksu_rec(obj, hugetlb_file)->regions, &reserved);
	ksu_for_each_extent(&run, &ksu_rec(shmem, shmem)->pages)
		err = err ?: fill_run(r, inode, &run, &reserved);
	if (err)
		ksu_restore_fail(r, err, "cannot fill hugetlb memory: %pe", ERR_PTR(err));
	return ksu_reservation_restore(r, inode, reserved) ?: err;
}

/* A file with a name may have been restored before the cgroups. */
static int file_link(struct ksu_restore *r, struct ksu_object *obj)
{
	if (!IS_ENABLED(CONFIG_CGROUP_HUGETLB))
		return 0;
	return ksu_file_payer_restore(r, ksu_rec(obj, hugetlb_file)->payer,
				      file_inode(obj->parent->live));
}

static const struct ksu_kind file_kind = {
	.validate	= file_validate,
	.link		= file_link,
};
ksu_register_kind(hugetlb_file, file_kind);

/* Returns false if it has refused the page at @addr. */
static bool save_entry(struct ksu_extent_writer *out, struct vm_area_struct *vma,
		       unsigned long addr, pte_t *ptep)
{
	spinlock_t *ptl = huge_pte_lock(hstate_vma(vma), vma->vm_mm, ptep);
	pte_t pte = ptep_get(ptep);
	struct folio *folio = pte_present(pte) ? page_folio(pte_page(pte)) : NULL;
	bool saved = true;

	if (folio)
		folio_get(folio);
	spin_unlock(ptl);
	if (folio) {
		if (folio_test_anon(folio))
			saved = save_folio(out, folio, PHYS_PFN(addr - vma->vm_start),
					   PageAnonExclusive(&folio->page) ? 0 : KSU_EXTENT_SHARED);
		folio_put(folio);
	} else if (!huge_pte_none(pte)) {
		if (is_hugetlb_entry_migration(pte))
			ksu_refuse_as_passing(out->s);
		ksu_refuse(out->s, "the huge page at %#lx is poisoned or is being moved", addr);
		saved = false;
	}
	return saved;
}

/* A private mapping shares no page tables, so the mmap lock keeps them from being freed. */
void ksu_hugetlb_anon_save(struct ksu_save *s, struct vm_area_struct *vma, struct ksu_blob *pages)
{
	struct ksu_extent_writer out = { s, pages };
	struct hstate *h = hstate_vma(vma);

	mmap_assert_locked(vma->vm_mm);

	for (unsigned long addr = vma->vm_start; addr < vma->vm_end; addr += huge_page_size(h)) {
		pte_t *ptep = huge_pte_offset(vma->vm_mm, addr, huge_page_size(h));

		if (!ptep)
			addr |= hugetlb_mask_last_page(h);
		else if (!save_entry(&out, vma, addr, ptep))
			break;
		cond_resched();
	}
	ksu_extent_flush(&out);
}

/* Returns the page at @pfn if another mapping has claimed it, and @vma may share it at @addr. */
static struct folio *find_shared(struct vm_area_struct *vma, unsigned long addr, u64 pfn)
{
	struct folio *folio = ksu_pool_find(hstate_vma(vma), pfn);

	if (!folio || folio_anon_vma(folio) != vma->anon_vma->root ||
	    PageAnonExclusive(&folio->page) || folio->index != linear_page_index(vma, addr))
		return NULL;
	return folio;
}

/* Returns the page at @pfn with one more mapping counted, or an ERR_PTR(). */
static struct folio *add_rmap(struct ksu_restore *r, struct vm_area_struct *vma,
			      unsigned long addr, u64 pfn, bool shared)
{
	struct folio *folio = shared ? find_shared(vma, addr, pfn) : NULL;

	if (folio) {
		hugetlb_add_anon_rmap(folio, vma, addr, RMAP_NONE);
		return folio;
	}
	folio = claim_folio(r, file_inode(vma->vm_file), pfn);
	if (IS_ERR(folio))
		return folio;
	hugetlb_add_new_anon_rmap(folio, vma, addr);
	if (shared) {
		ClearPageAnonExclusive(&folio->page);
		WRITE_ONCE(folio->mapping, (void *)vma->anon_vma->root + PAGE_MAPPING_ANON);
	}
	return folio;
}

static int map_page(struct ksu_restore *r, struct vm_area_struct *vma, unsigned long addr, u64 pfn,
		    bool shared)
{
	struct hstate *h = hstate_vma(vma);
	pte_t *ptep = huge_pte_alloc(vma->vm_mm, vma, addr, huge_page_size(h));
	struct folio *folio;
	spinlock_t *ptl;

	if (!ptep)
		return -ENOMEM;
	ptl = huge_pte_lock(h, vma->vm_mm, ptep);
	folio = add_rmap(r, vma, addr, pfn, shared);
	if (!IS_ERR(folio)) {
		folio_get(folio);
		set_pte_at(vma->vm_mm, addr, ptep,
			   ksu_hugetlb_make_pte(vma, folio, !shared && vma->vm_flags & VM_WRITE));
		hugetlb_count_add(pages_per_huge_page(h), vma->vm_mm);
	}
	spin_unlock(ptl);
	return PTR_ERR_OR_ZERO(folio);
}

int ksu_hugetlb_anon_restore(struct ksu_restore *r, struct vm_area_struct *vma,
			     const struct ksu_blob *pages)
{
	unsigned int order = huge_page_order(hstate_vma(vma));
	struct ksu_run run;
	int err;

	mmap_assert_write_locked(vma->vm_mm);

	ksu_for_each_extent(&run, pages) {
		if (!ksu_run_is_aligned(&run, order))
			return -EINVAL;
		for (u64 i = 0; i < run.nr; i += 1UL << order) {
			err = map_page(r, vma, vma->vm_start + PFN_PHYS(run.index + i), run.pfn + i,
				       run.flags & KSU_EXTENT_SHARED);
			if (err)
				return err;
			cond_resched();
		}
	}
	return 0;
}

/* The call may enlarge the file, so shmem.c sets its size again afterwards. */
int ksu_hugetlb_mmap(struct vm_area_struct *vma)
{
	vm_flags_t no_reserve = vma->vm_flags & VM_NORESERVE;
	int err;

	if ((vma->vm_start | vma->vm_end) & ~huge_page_mask(hstate_vma(vma)) ||
	    vma->vm_flags & KSU_NOT_FOR_HUGETLB)
		return -EINVAL;
	vm_flags_set(vma, VM_NORESERVE);
	err = mmap_file(vma->vm_file, vma);
	vm_flags_init(vma, (vma->vm_flags & ~VM_NORESERVE) | no_reserve);
	return err;
}
