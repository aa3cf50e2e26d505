/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how hugetlb memory differs between kernels and configurations. */
#ifndef _KSU_COMPAT_HUGETLB_H
#define _KSU_COMPAT_HUGETLB_H

#include <linux/hugetlb.h>
#include <linux/hugetlb_cgroup.h>
#include <linux/rmap.h>

/* Older kernels take a page, and count a further mapping as they would for a file. */
#ifndef CONFIG_KSU_HAS_HUGETLB_RMAP
#define hugetlb_add_new_anon_rmap(folio, vma, addr) \
	hugepage_add_new_anon_rmap(&(folio)->page, vma, addr)
#define hugetlb_add_anon_rmap(folio, vma, addr, flags) page_dup_file_rmap(&(folio)->page, true)
#endif

/*
 * Older kernels keep their pools as pages. The macros that follow the first stand for static
 * functions of mm/hugetlb.c, and are only for its tail.
 */
#ifdef CONFIG_KSU_HAS_HUGETLB_FOLIOS
#define ksu_hugetlb_add_to_cache hugetlb_add_to_page_cache
#else
#define ksu_hugetlb_add_to_cache(folio, mapping, index) \
	hugetlb_add_to_page_cache(&(folio)->page, mapping, index)
#define enqueue_hugetlb_folio(h, folio) enqueue_huge_page(h, &(folio)->page)
#define dequeue_hugetlb_folio_node_exact(h, nid) \
	((struct folio *)dequeue_huge_page_node_exact(h, nid))
#endif

/*
 * Newer kernels add a whole list of folios to a pool, which is faster if their vmemmap is to be
 * freed. Older ones add each as it is set up, and so leave nothing to do for the list.
 */
#ifdef CONFIG_KSU_HAS_HUGETLB_BATCHES
#define ksu_hugetlb_prepare(h, folio, list) \
	(init_new_hugetlb_folio(h, folio), list_add_tail(&(folio)->lru, list))
#else
#define ksu_hugetlb_prepare(h, folio, list) \
	(prep_new_huge_page(h, &(folio)->page, folio_nid(folio)), free_huge_page(&(folio)->page))
#define prep_and_add_allocated_folios(h, list) ((void)(list))
#endif

/* Only newer kernels have idmapped mounts of hugetlbfs. This is for the tail of its inode.c. */
#ifdef CONFIG_KSU_HAS_HUGETLBFS_IDMAP
#define ksu_hugetlbfs_get_inode(sb, mode) hugetlbfs_get_inode(sb, &nop_mnt_idmap, NULL, mode, 0)
#else
#define ksu_hugetlbfs_get_inode(sb, mode) hugetlbfs_get_inode(sb, NULL, mode, 0)
#endif

/* These return the state of the hugetlb controller that is charged, or NULL. */
#ifdef CONFIG_CGROUP_HUGETLB
#define ksu_reservation_css(map_or_region) ((map_or_region)->css)

static inline struct cgroup_subsys_state *ksu_hugetlb_folio_css(struct folio *folio, bool rsvd)
{
	struct hugetlb_cgroup *cgroup = __hugetlb_cgroup_from_folio(folio, rsvd);

	return cgroup ? &cgroup->css : NULL;
}
#else
#define ksu_reservation_css(map_or_region) ((struct cgroup_subsys_state *)NULL)

static inline struct cgroup_subsys_state *ksu_hugetlb_folio_css(struct folio *folio, bool rsvd)
{
	return NULL;
}
#endif

#endif /* _KSU_COMPAT_HUGETLB_H */
