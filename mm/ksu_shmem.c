// SPDX-License-Identifier: GPL-2.0
/* Compiled as the tail of mm/shmem.c: fills a file with folios that exist already. */
#include <ksu/compat/shmem.h>
#include <ksu/shmem.h>

/* Pays for pages that are about to be added. Eviction refunds those that never are. */
int ksu_shmem_account(struct inode *inode, long nr_pages)
{
	struct shmem_inode_info *info = SHMEM_I(inode);
	int err = shmem_inode_acct_blocks(inode, nr_pages);

	if (err)
		return err;
	spin_lock_irq(&info->lock);
	info->alloced += nr_pages;
	spin_unlock_irq(&info->lock);
	return 0;
}

/* For a folio on no LRU list, which is charged unless KSU_SHMEM_INSERT_CHARGES. */
int ksu_shmem_add_folio(struct inode *inode, struct folio *folio, pgoff_t index)
{
	int err;

	__folio_set_locked(folio);
	__folio_set_swapbacked(folio);
	err = ksu_shmem_insert(folio, inode->i_mapping, index);
	if (!err)
		folio_set_dirty(folio);
	folio_unlock(folio);
	return err;
}
