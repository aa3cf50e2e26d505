// SPDX-License-Identifier: GPL-2.0
/*
 * Lets a restore add existing folios to a shmem file, and set the limits and the inode
 * counter of a tmpfs.
 *
 * From shmem.c this needs shmem_add_to_page_cache(), shmem_inode_acct_blocks(),
 * shmem_ops, SHMEM_SB(), the default limits, BOGO_INODE_SIZE, SHMEM_INO_BATCH and the
 * handlers for extended attributes.
 */
#include <ksu/compat/shmem.h>
#include <ksu/compat/shmem_xattr.h>
#include <ksu/kinds/shmem.h>

/*
 * Accounts for pages that are about to be added. If some never are, evicting the inode
 * corrects the count.
 */
int ksu_shmem_account(struct inode *inode, long nr_pages)
{
	struct shmem_inode_info *info = SHMEM_I(inode);
	unsigned long unreserved = info->flags & VM_NORESERVE;
	int err;

	/* The pages exist already. Clearing VM_NORESERVE skips the check for overcommit. */
	info->flags &= ~VM_NORESERVE;
	err = shmem_inode_acct_blocks(inode, nr_pages);
	info->flags |= unreserved;
	if (err)
		return err;
	if (unreserved)
		vm_acct_memory(nr_pages);

	spin_lock_irq(&info->lock);
	info->alloced += nr_pages;
	spin_unlock_irq(&info->lock);
	return 0;
}

/*
 * Adds @folio, which must be on no LRU list, to the page cache of @inode. Unless
 * KSU_SHMEM_INSERT_CHARGES is true, the caller must have charged it to a cgroup.
 */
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

void ksu_shmem_allow_user_xattrs(struct super_block *sb)
{
	if (sb->s_op == &shmem_ops)
		ksu_add_user_xattr_handler(sb);
}

/* A limit is lifted by adding this to it. With no limit at all, tmpfs would stop counting. */
#define KSU_SHMEM_LIFT BIT(50)

static void ksu_set_max_inodes(struct shmem_sb_info *sbinfo, unsigned long limit)
{
	unsigned long used = sbinfo->max_inodes * KSU_SHMEM_INODE_COST -
			     ksu_shmem_inode_room(sbinfo);

	lockdep_assert_held(&sbinfo->stat_lock);

	sbinfo->max_inodes = limit ? max(limit, DIV_ROUND_UP(used, KSU_SHMEM_INODE_COST)) : 0;
	ksu_shmem_inode_room(sbinfo) = limit ? sbinfo->max_inodes * KSU_SHMEM_INODE_COST - used : 0;
}

static void ksu_set_max_blocks(struct shmem_sb_info *sbinfo, unsigned long limit)
{
	unsigned long used = percpu_counter_sum_positive(&sbinfo->used_blocks);

	lockdep_assert_held(&sbinfo->stat_lock);

	sbinfo->max_blocks = limit ? max(limit, used) : 0;
}

void ksu_shmem_lift_limits(struct super_block *sb)
{
	struct shmem_sb_info *sbinfo = SHMEM_SB(sb);

	if (sb->s_op != &shmem_ops)
		return;
	raw_spin_lock(&sbinfo->stat_lock);
	if (sbinfo->max_blocks && sbinfo->max_blocks < KSU_SHMEM_LIFT)
		ksu_set_max_blocks(sbinfo, sbinfo->max_blocks + KSU_SHMEM_LIFT);
	if (sbinfo->max_inodes && sbinfo->max_inodes < KSU_SHMEM_LIFT)
		ksu_set_max_inodes(sbinfo, sbinfo->max_inodes + KSU_SHMEM_LIFT);
	raw_spin_unlock(&sbinfo->stat_lock);
}

/* Returns the value of the mount option that begins with @key, or @usual if there is none. */
static unsigned long ksu_option_value(const char *options, const char *key, unsigned long usual)
{
	while (*options && !strstarts(options, key)) {
		options = strchrnul(options, ',');
		options += !!*options;
	}
	return *options ? memparse(options + strlen(key), NULL) : usual;
}

void ksu_shmem_restore_limits(struct super_block *sb, const char *options)
{
	struct shmem_sb_info *sbinfo = SHMEM_SB(sb);
	unsigned long blocks, inodes;

	if (sb->s_op != &shmem_ops)
		return;
	raw_spin_lock(&sbinfo->stat_lock);
	if (options) {
		blocks = PFN_UP(ksu_option_value(options, "size=",
						 PFN_PHYS(shmem_default_max_blocks())));
		inodes = min(ksu_option_value(options, "nr_inodes=", shmem_default_max_inodes()),
			     ULONG_MAX / KSU_SHMEM_INODE_COST);
	} else {
		blocks = sbinfo->max_blocks - KSU_SHMEM_LIFT;
		inodes = sbinfo->max_inodes - KSU_SHMEM_LIFT;
	}
	if (sbinfo->max_blocks > KSU_SHMEM_LIFT)
		ksu_set_max_blocks(sbinfo, blocks);
	if (sbinfo->max_inodes > KSU_SHMEM_LIFT)
		ksu_set_max_inodes(sbinfo, inodes);
	raw_spin_unlock(&sbinfo->stat_lock);
}

/*
 * The lowest inode numbers that a tmpfs may give out. It is not known in advance which
 * tmpfs of the new boot a kept file will be put on, so they apply to all: @internal to
 * the kernel's own, @narrow to those with 32-bit numbers, and @wide to the others.
 *
 * This is static because every mount of a tmpfs reads it, in any task and also after
 * the restore. It has no lock, as it is only written before the first initcall.
 */
static struct {
	ino_t internal, narrow, wide;
} ksu_first_ino __ro_after_init;

u64 ksu_shmem_next_ino(struct super_block *sb)
{
	return sb->s_op == &shmem_ops ? READ_ONCE(SHMEM_SB(sb)->next_ino) : 0;
}

/* Moves the inode counter of @sb past the kept numbers. @sb must have only its root so far. */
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
	/* The kernel's internal tmpfs and rootfs are mounted already. */
	iterate_supers(ksu_avoid_if_shmem, NULL);
}
