/* SPDX-License-Identifier: GPL-2.0 */
/* What the tails of mm/hugetlb.c and fs/hugetlbfs/inode.c offer the kinds for hugetlb memory. */
#ifndef _KSU_KINDS_HUGETLB_TAIL_H
#define _KSU_KINDS_HUGETLB_TAIL_H

#include <linux/hugetlb.h>

/* Returns how many pages the command line has asked for, and whether they have been put off. */
unsigned long ksu_hugetlb_request(struct hstate *h);
bool ksu_hugetlb_request_is_deferred(struct hstate *h);
/* Gives the pool the size that the command line has asked for. */
void ksu_hugetlb_apply_request(struct hstate *h);

/* Sets up a compound page that has no references. The second function must follow. */
void ksu_hugetlb_add_folio(struct hstate *h, struct folio *folio, struct list_head *batch);
/* Makes the folios of @batch free pages of the pool. */
void ksu_hugetlb_add_batch(struct hstate *h, struct list_head *batch);
/* Takes a page off the free lists, even a reserved one. Returns it with a reference, or NULL. */
struct folio *ksu_hugetlb_dequeue(struct hstate *h);
/* Undoes that. Unlike folio_put(), it leaves a surplus page in the pool. */
void ksu_hugetlb_requeue(struct folio *folio);
/* Counts @nr more pages of @node as surplus, or pages of other nodes if it has too few. */
void ksu_hugetlb_make_surplus(struct hstate *h, int node, unsigned long nr);
/* Changes the number of reserved pages. It does not check that they are free. */
void ksu_hugetlb_adjust_reserved(struct hstate *h, long delta);
/* Returns how many small pages of the vmemmap have been freed for @folio. */
unsigned long ksu_hugetlb_vmemmap_freed(struct folio *folio);

struct resv_map *ksu_inode_resv_map(struct inode *inode);
/* Returns the map of a private mapping that has reserved its pages, or else NULL. */
struct resv_map *ksu_vma_resv_map(struct vm_area_struct *vma);
void ksu_vma_set_resv_map(struct vm_area_struct *vma, struct resv_map *map);
/* Returns whether the owner of the reservation has had to take a page away from @vma. */
bool ksu_vma_has_lost_page(struct vm_area_struct *vma);
/* Adds a region of huge pages to @map, and accounts for nothing. Returns how many were new. */
long ksu_resv_map_add(struct resv_map *map, long from, long to);

pte_t ksu_hugetlb_make_pte(struct vm_area_struct *vma, struct folio *folio, bool writable);

/* Returns the kernel's own mount for pages of this size, or NULL. */
struct vfsmount *ksu_hugetlbfs_mount(struct hstate *h);
/* Returns a new, empty file on @mnt. It has no link, and shows as @label. */
struct file *ksu_hugetlbfs_new_file(struct vfsmount *mnt, const char *label);

#endif /* _KSU_KINDS_HUGETLB_TAIL_H */
