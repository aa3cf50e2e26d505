/* SPDX-License-Identifier: GPL-2.0 */
/* What the files that save and restore hugetlb memory share with each other. */
#ifndef _KSU_MM_HUGETLB_H
#define _KSU_MM_HUGETLB_H

#include <ksu/compat/hugetlb.h>
#include <ksu/kinds/hugetlb.h>
#include <ksu/kinds/hugetlb_tail.h>

#include "memory.h"

/* hugetlb_charge.c, which exists only with CONFIG_CGROUP_HUGETLB */
bool ksu_folio_charges_check(struct ksu_save *s, struct folio *folio);
void ksu_folio_charges_save(struct ksu_save *s, ksu_id_t pool, struct xarray *folios);
ksu_id_t ksu_mapping_payer_save(struct ksu_save *s, struct resv_map *map);
int ksu_mapping_payer_restore(struct ksu_restore *r, ksu_id_t id, struct resv_map *map,
			      struct hstate *h, unsigned long nr);
ksu_id_t ksu_file_payer_save(struct ksu_save *s, struct inode *inode);
int ksu_file_payer_restore(struct ksu_restore *r, ksu_id_t id, struct inode *inode);

/* hugetlb_pool.c */
ksu_id_t ksu_pool_save(struct ksu_save *s, struct hstate *h);
void ksu_pool_keep(struct ksu_save *s, struct folio *folio);
void ksu_pool_keep_reserved(struct ksu_save *s, struct hstate *h, unsigned long nr);
int ksu_pool_claim_reserved(struct ksu_restore *r, struct hstate *h, unsigned long nr);
struct folio *ksu_pool_find(struct hstate *h, u64 pfn);

/* hugetlb_reserve.c */
int ksu_subpool_hold(struct ksu_restore *r, struct inode *inode);
void ksu_subpool_add(struct inode *inode, long nr);
void ksu_file_regions_save(struct ksu_save *s, struct inode *inode, unsigned long nr_pages,
			   struct ksu_blob *blob);
int ksu_regions_restore(struct resv_map *map, struct hstate *h, pgoff_t base,
			const struct ksu_blob *blob, unsigned long *nr);
int ksu_reservation_restore(struct ksu_restore *r, struct inode *inode, unsigned long nr);

/* Returns whether @run consists of whole huge pages of @order. */
static inline bool ksu_run_is_aligned(const struct ksu_run *run, unsigned int order)
{
	return IS_ALIGNED(run->index | run->pfn | run->nr, 1UL << order);
}

#endif /* _KSU_MM_HUGETLB_H */
