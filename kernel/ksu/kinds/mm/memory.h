/* SPDX-License-Identifier: GPL-2.0 */
/* What the files that save and restore memory share with each other. */
#ifndef _KSU_MM_MEMORY_H
#define _KSU_MM_MEMORY_H

#include <ksu/compat/folio.h>
#include <ksu/compat/memcg.h>
#include <ksu/compat/mm.h>
#include <ksu/compat/shmem.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/mm.h>

#include "extent.h"

struct ksu_payer;

#define KSU_HUGE_NR		(1UL << PMD_ORDER)
#define KSU_MAX_FILE_PAGES	((MAX_LFS_FILESIZE >> PAGE_SHIFT) + 1)

/**
 * struct ksu_flag - translates one flag between the image and this kernel
 * @saved: The flag in the image.
 * @live: The bits that stand for the flag in this kernel, or 0 if it has none.
 * @feature: The feature that the next kernel needs if the flag is set, or NULL.
 */
struct ksu_flag {
	u64 saved;
	unsigned long live;
	const char *feature;
};

/* These translate a set of flags. The @table must end with an empty entry. */
u64 ksu_flags_save(struct ksu_save *s, const struct ksu_flag *table, unsigned long live);
unsigned long ksu_flags_restore(const struct ksu_flag *table, u64 saved);

/* vma.c */
extern const struct ksu_flag ksu_vma_flags[];
void ksu_vmas_save(struct ksu_save *s, struct mm_struct *mm, ksu_id_t mm_id);
int ksu_vma_restore(struct ksu_restore *r, struct ksu_object *obj);

/* anon.c */
void ksu_anon_fault_in(struct vm_area_struct *vma, unsigned long start, unsigned long end);
void ksu_anon_save(struct ksu_save *s, struct vm_area_struct *vma, struct ksu_vma_rec *rec);
const char *ksu_anon_validate(const struct ksu_vma_rec *rec);
int ksu_anon_restore(struct ksu_restore *r, struct vm_area_struct *vma,
		     const struct ksu_vma_rec *rec);
void ksu_anon_add_to_lru(struct ksu_restore *r);
pmd_t *ksu_alloc_pmd(struct mm_struct *mm, unsigned long addr);

/* plain.c */
int ksu_plain_restore(struct vm_area_struct *vma, const struct ksu_blob *blob,
		      const struct ksu_payer *payer, struct list_head *adopted,
		      struct ksu_run *failed);

/* Plain pages are small anonymous pages that only one mapping has. */
static inline bool ksu_run_is_plain(const struct ksu_run *run)
{
	return !(run->flags & (KSU_EXTENT_HUGE | KSU_EXTENT_SHARED));
}

/* policy.c, only with CONFIG_NUMA */
void ksu_policy_save_vma(struct ksu_save *s, struct vm_area_struct *vma, ksu_id_t id);
void ksu_policy_save_shmem(struct ksu_save *s, struct inode *inode, ksu_id_t id);

/* swap.c */
bool ksu_swap_check(struct ksu_save *s, struct mm_struct *mm, unsigned long nr);
void ksu_swap_prepare(struct ksu_save *s);

/* shmem_pages.c */
void ksu_shmem_swap_in(struct inode *inode, pgoff_t index, pgoff_t end);
void ksu_shmem_pages_save(struct ksu_save *s, struct inode *inode, struct ksu_blob *blob);
const char *ksu_shmem_pages_validate(const struct ksu_shmem_rec *rec);
int ksu_shmem_pages_restore(struct ksu_restore *r, struct inode *inode,
			    const struct ksu_blob *blob);
void ksu_shmem_pages_commit(struct ksu_restore *r);

/* resident.c */
void ksu_resident_save(struct ksu_save *s, struct vm_area_struct *vma, struct ksu_blob *blob);
void ksu_resident_lock(const struct ksu_vma_rec *rec);
void ksu_resident_read_ahead(struct ksu_restore *r, struct ksu_object *obj);

/* charge.c, only with CONFIG_MEMCG */
u32 ksu_payer_flags(struct folio *folio);
struct xarray *ksu_payer_table(struct ksu_restore *r);
struct mem_cgroup *ksu_payer_of(struct xarray *table, const struct ksu_run *run);
struct mem_cgroup *ksu_payer_without_limit(struct ksu_restore *r, struct mem_cgroup *memcg);

static inline u32 ksu_folio_payer(struct folio *folio)
{
	return IS_ENABLED(CONFIG_MEMCG) ? ksu_payer_flags(folio) : 0;
}

/* Returns the cgroup that pays for the pages of @run, or @usual if the image does not say. */
static inline struct mem_cgroup *ksu_run_payer(struct xarray *table, const struct ksu_run *run,
					       struct mem_cgroup *usual)
{
	struct mem_cgroup *memcg = IS_ENABLED(CONFIG_MEMCG) ? ksu_payer_of(table, run) : NULL;

	return memcg ?: usual;
}

/**
 * struct ksu_payer - charges a series of adopted folios to their memory cgroups
 * @table: The result of ksu_payer_table(), or NULL without CONFIG_MEMCG.
 * @own: The cgroup of the current task.
 * @memcg: The cgroup that pays for the next folio.
 * @outer: The active cgroup that ksu_payer_end() goes back to.
 * @credit: The number of pages that @memcg has paid for in advance.
 */
struct ksu_payer {
	struct xarray *table;
	struct mem_cgroup *own, *memcg;
	struct mem_cgroup *outer;
	unsigned int credit;
};

/* adopt.c */
bool ksu_join_frames(struct page *head, unsigned int order);
void ksu_payer_begin(struct ksu_restore *r, struct ksu_payer *payer);
void ksu_payer_switch(struct ksu_payer *payer, struct mem_cgroup *memcg);
void ksu_payer_end(struct ksu_payer *payer);
struct folio *ksu_adopt(unsigned long pfn, bool huge, struct ksu_payer *payer);
void ksu_adopt_finish(struct list_head *adopted);

/* Returns whether @page has yet to be adopted. The caller must know that its frame was kept. */
static inline bool ksu_frame_is_unclaimed(struct page *page)
{
	return !PageCompound(page) && page_ref_count(page) == 1 && !page->mapping;
}

#endif /* _KSU_MM_MEMORY_H */
