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

static inline void hugetlb_add_anon_rmap(struct folio *folio, struct vm_area_struct *vma,
					 unsigned long addr, rmap_t flags)
{
	page_dup_file_rmap(&folio->page, true);
}
#endif

/* Older kernels take a page here too. */
#ifdef CONFIG_KSU_HAS_HUGETLB_FOLIOS
#define ksu_hugetlb_add_to_cache hugetlb_add_to_page_cache
#else
#define ksu_hugetlb_add_to_cache(folio, mapping, index) \
	hugetlb_add_to_page_cache(&(folio)->page, mapping, index)
#endif

/* Only newer kernels have idmapped mounts of hugetlbfs. This is for the tail of its inode.c. */
#ifdef CONFIG_KSU_HAS_HUGETLBFS_IDMAP
#define ksu_hugetlbfs_get_inode(sb, mode) hugetlbfs_get_inode(sb, &nop_mnt_idmap, NULL, mode, 0)
#else
#define ksu_hugetlbfs_get_inode(sb, mode) hugetlbfs_get_inode(sb, NULL, mode, 0)
#endif

#endif /* _KSU_COMPAT_HUGETLB_H */
