/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how shared memory and tmpfs differ between kernels and configurations. */
#ifndef _KSU_COMPAT_SHMEM_H
#define _KSU_COMPAT_SHMEM_H

#include <linux/fcntl.h>
#include <linux/shmem_fs.h>
#include <ksu/compat/core.h>

/* In older kernels, no file has this seal. */
#ifndef F_SEAL_EXEC
#define F_SEAL_EXEC 0
#endif

/* Newer kernels also ask where a write will end, and 0 says that this is not a write. */
#ifdef CONFIG_KSU_HAS_SHMEM_GET_FOLIO_WRITE_END
#define ksu_shmem_get_folio(inode, index, foliop, sgp) shmem_get_folio(inode, index, 0, foliop, sgp)
#else
#define ksu_shmem_get_folio(inode, index, foliop, sgp) shmem_get_folio(inode, index, foliop, sgp)
#endif

/* An inode keeps its extended attributes in a tree, or in older kernels on a list. */
#ifdef CONFIG_KSU_HAS_SIMPLE_XATTRS_RBTREE
#define ksu_shmem_has_xattrs(inode) (!RB_EMPTY_ROOT(&SHMEM_I(inode)->xattrs.rb_root))
#else
#define ksu_shmem_has_xattrs(inode) (!list_empty(&SHMEM_I(inode)->xattrs.head))
#endif

/* Most of what follows uses private parts of mm/shmem.c, and works only in that file's tail. */

/*
 * These are the room that a tmpfs has left for inodes, and how much of it one inode
 * takes. Newer kernels count that room in bytes, and older ones in inodes.
 */
#ifdef CONFIG_KSU_HAS_SHMEM_FREE_ISPACE
#define ksu_shmem_inode_room(sbinfo) ((sbinfo)->free_ispace)
#define KSU_SHMEM_INODE_COST BOGO_INODE_SIZE
#else
#define ksu_shmem_inode_room(sbinfo) ((sbinfo)->free_inodes)
#define KSU_SHMEM_INODE_COST 1
#endif

/*
 * Adds @folio to the page cache. In older kernels this also charges the folio to the
 * active memory cgroup, and GFP_ATOMIC lets that charge exceed the limit.
 */
#ifdef CONFIG_KSU_HAS_SHMEM_ADD_WITHOUT_CHARGE
#define KSU_SHMEM_INSERT_CHARGES false
#define ksu_shmem_insert(folio, mapping, index) \
	shmem_add_to_page_cache(folio, mapping, index, NULL, GFP_KERNEL)
#else
#define KSU_SHMEM_INSERT_CHARGES true
#define ksu_shmem_insert(folio, mapping, index) \
	shmem_add_to_page_cache(folio, mapping, index, NULL, GFP_ATOMIC, NULL)
#endif

/* The older function returns true on success, and leaves i_blocks to its caller. */
#ifndef CONFIG_KSU_HAS_SHMEM_INODE_ACCT_BLOCKS
#define shmem_inode_acct_blocks(inode, nr) \
	(shmem_inode_acct_block(inode, nr) ? (inode_add_bytes(inode, PFN_PHYS(nr)), 0) : -ENOSPC)
#endif

#ifndef CONFIG_TMPFS
#define shmem_default_max_blocks() 0
#define shmem_default_max_inodes() 0
#endif

#endif /* _KSU_COMPAT_SHMEM_H */
