/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The records for hugetlb memory. Their lists of pages are arrays of struct ksu_extent, which
 * count small pages and are aligned to the size of the huge ones. All other amounts count huge
 * pages.
 */
#if !defined(_KSU_SCHEMA_HUGETLB_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_HUGETLB_H

#include <ksu/image/schema.h>

/*
 * The pool of the huge pages that consist of 2^@order small ones. Other records claim the pages
 * in @used, and @reserved of those in @spare. The kernel's command line has asked for @requested
 * pages. If this size @is_default, the kernel's own mount for it is numbered like any internal
 * file system. Otherwise it has the @number.
 */
KSU_RECORD(hugetlb_pool, 660, none)
	KSU_ENUM(1, order, 18)
	KSU_BLOB(2, used)
	KSU_BLOB(3, spare)
	KSU_U32(4, reserved)
	KSU_U64(5, requested)
	KSU_BOOL(6, is_default)
	KSU_OPT_REF(7, number, fs_number)
KSU_END

/* A NUMA node's share of the pool: its @surplus pages, and those @requested for it by number. */
KSU_RECORD(hugetlb_node, 661, hugetlb_pool)
	KSU_ENUM(1, node, 1023)
	KSU_U32(2, surplus)
	KSU_U32(3, requested)
KSU_END

/*
 * The parent is a file on hugetlbfs. @regions lists the pages that it has, or has reserved.
 * @payer is charged for the reservation of them all.
 */
KSU_RECORD(hugetlb_file, 662, shmem)
	KSU_REF(1, pool, hugetlb_pool)
	KSU_BLOB(2, regions)
	KSU_OPT_REF(3, payer, hugetlb_payer)
KSU_END

/*
 * The parent is a private mapping, and has reserved all its pages but those in @consumed.
 * @payer is charged for the reservation of them all.
 */
KSU_RECORD(hugetlb_reserve, 663, vma)
	KSU_BLOB(1, consumed)
	KSU_OPT_REF(2, payer, hugetlb_payer)
KSU_END

/*
 * The option min_size= of a hugetlbfs, which overrides that in the parent's options. Of its
 * @minimum of pages, no file has taken the @unclaimed ones yet.
 */
KSU_RECORD(hugetlb_minimum, 664, mount)
	KSU_REF(1, pool, hugetlb_pool)
	KSU_U32(2, minimum)
	KSU_U32(3, unclaimed)
KSU_END

/* The hugetlb controller of a @cgroup. */
KSU_RECORD(hugetlb_payer, 665, none)
	KSU_REF(1, cgroup, cgroup)
KSU_END

/* @payer is charged for these @pages of @pool, or else for their @reservation. */
KSU_RECORD(hugetlb_charge, 666, none)
	KSU_REF(1, pool, hugetlb_pool)
	KSU_REF(2, payer, hugetlb_payer)
	KSU_BLOB(3, pages)
	KSU_BOOL(4, reservation)
KSU_END

#endif /* _KSU_SCHEMA_HUGETLB_H */
