/* SPDX-License-Identifier: GPL-2.0 */
/* Shared memory: what depends on the series or the configuration. */
#ifndef _KSU_COMPAT_SHMEM_H
#define _KSU_COMPAT_SHMEM_H

#include <linux/shmem_fs.h>
#include <ksu/compat/core.h>

#if KSU_LINUX_6_12

#define ksu_shmem_get_folio(inode, index, foliop, sgp) shmem_get_folio(inode, index, 0, foliop, sgp)
#define ksu_shmem_has_xattrs(inode) (!RB_EMPTY_ROOT(&SHMEM_I(inode)->xattrs.rb_root))

/* For mm/shmem.c. */
#define ksu_shmem_inode_room(sbinfo) ((sbinfo)->free_ispace)
#define KSU_SHMEM_INODE_COST BOGO_INODE_SIZE
#define KSU_SHMEM_INSERT_CHARGES false
#define ksu_shmem_insert(folio, mapping, index) \
	shmem_add_to_page_cache(folio, mapping, index, NULL, GFP_KERNEL)

#else /* 6.1 */

/* No file has this seal. */
#define F_SEAL_EXEC 0

#define ksu_shmem_get_folio(inode, index, foliop, sgp) shmem_get_folio(inode, index, foliop, sgp)
#define ksu_shmem_has_xattrs(inode) (!list_empty(&SHMEM_I(inode)->xattrs.head))

#define inode_get_atime(inode) ((inode)->i_atime)
#define inode_get_mtime(inode) ((inode)->i_mtime)
#define inode_set_atime(inode, sec, nsec) ((inode)->i_atime = (struct timespec64){ sec, nsec })
#define inode_set_mtime(inode, sec, nsec) ((inode)->i_mtime = (struct timespec64){ sec, nsec })

/* The insertion charges the active cgroup. An atomic charge may exceed the limit. */
#define KSU_SHMEM_INSERT_CHARGES true
#define ksu_shmem_insert(folio, mapping, index) \
	shmem_add_to_page_cache(folio, mapping, index, NULL, GFP_ATOMIC, NULL)

#define ksu_shmem_inode_room(sbinfo) ((sbinfo)->free_inodes)
#define KSU_SHMEM_INODE_COST 1

/* The callers count the blocks. */
#define shmem_inode_acct_blocks(inode, nr) \
	(shmem_inode_acct_block(inode, nr) ? (inode_add_bytes(inode, PFN_PHYS(nr)), 0) : -ENOSPC)

#endif /* 6.1 */

#ifndef CONFIG_TMPFS
#define shmem_default_max_blocks() 0
#define shmem_default_max_inodes() 0
#endif

#endif /* _KSU_COMPAT_SHMEM_H */
