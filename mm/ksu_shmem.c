// SPDX-License-Identifier: GPL-2.0
/*
 * Compiled as the tail of mm/shmem.c: fills a file with folios that exist
 * already, and sees to the inode numbers of a tmpfs.
 */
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

/*
 * Nothing tells which tmpfs of the new boot a kept file will be put on, so all
 * of them count from here: @narrow for those whose numbers have 32 bits.
 */
static struct {
	ino_t internal, narrow, wide;
} ksu_first_ino __ro_after_init;

u64 ksu_shmem_next_ino(struct super_block *sb)
{
	return sb->s_op == &shmem_ops ? READ_ONCE(SHMEM_SB(sb)->next_ino) : 0;
}

/* For a file system that has only its root. */
void ksu_shmem_avoid_kept_inos(struct super_block *sb)
{
	struct shmem_sb_info *sbinfo = SHMEM_SB(sb);
	ino_t first = sbinfo->full_inums ? ksu_first_ino.wide : ksu_first_ino.narrow;
	int cpu;

	if (sb->s_flags & SB_KERNMOUNT) {
		first = round_up(ksu_first_ino.internal, SHMEM_INO_BATCH);
		for_each_possible_cpu(cpu)
			*per_cpu_ptr(sbinfo->ino_batch, cpu) = 0;
	}
	sbinfo->next_ino = max(sbinfo->next_ino, first);
}

static void ksu_avoid_if_shmem(struct super_block *sb, void *unused)
{
	if (sb->s_op == &shmem_ops)
		ksu_shmem_avoid_kept_inos(sb);
}

void ksu_shmem_reserve_inos(bool internal, u64 end)
{
	if (internal) {
		ksu_first_ino.internal = max_t(ino_t, ksu_first_ino.internal, end);
	} else {
		ksu_first_ino.wide = max_t(ino_t, ksu_first_ino.wide, end);
		if (end <= UINT_MAX)
			ksu_first_ino.narrow = max_t(ino_t, ksu_first_ino.narrow, end);
	}
	/* The internal one and rootfs are mounted already. */
	iterate_supers(ksu_avoid_if_shmem, NULL);
}
