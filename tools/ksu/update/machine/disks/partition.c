// SPDX-License-Identifier: GPL-2.0
/*
 * The partitions of a disk, as the kernel knows them. The next kernel reads the table on the
 * disk, which says something else after addpart, or if it has been written and not reread.
 */
#include <linux/blkpg.h>
#include <string.h>

#include "machine/disks/internal.h"

void partitions_save(const struct block *disk, struct items *items)
{
	glob_t paths __autoglob = glob_paths("/sys/block/%s/%s*", disk->name, disk->name);
	struct block partition;

	for (size_t i = 0; i < paths.gl_pathc; i++)
		if (block_read(basename(paths.gl_pathv[i]), &partition))
			items_add(items, ITEM_PARTITION, &partition, sizeof(partition));
}

static bool is_among(const struct block *partition, struct items items)
{
	items_for_each(item, items) {
		const struct block *other = (const struct block *)item->data;

		if (item->type == ITEM_PARTITION && other->number == partition->number &&
		    other->start == partition->start && other->sectors == partition->sectors)
			return true;
	}
	return false;
}

/* Applies @op to each of the partitions in @items that @others lacks. */
static int change_rest(struct machine_replay *r, const struct block *disk, int op,
		       struct items items, struct items others)
{
	struct blkpg_partition data = {};
	struct blkpg_ioctl_arg change = { .op = op, .datalen = sizeof(data), .data = &data };

	items_for_each(item, items) {
		const struct block *partition = (const struct block *)item->data;

		if (item->type != ITEM_PARTITION || is_among(partition, others))
			continue;
		data.pno = partition->number;
		data.start = partition->start * SECTOR_SIZE;
		data.length = partition->sectors * SECTOR_SIZE;
		if (block_ioctl(disk->name, BLKPG, &change))
			return replay_fail(r, "cannot %s the partition %s: %m",
					   op == BLKPG_ADD_PARTITION ? "add" : "remove",
					   partition->name);
	}
	return 0;
}

int partitions_set_up(struct machine_replay *r, const struct block *disk, struct items items)
{
	struct items found __autoitems = {};

	partitions_save(disk, &found);
	if (change_rest(r, disk, BLKPG_DEL_PARTITION, found, items) ||
	    change_rest(r, disk, BLKPG_ADD_PARTITION, items, found))
		return -1;
	items_for_each(item, items)
		if (item->type == ITEM_PARTITION && block_verify(r, (struct block *)item->data))
			return -1;
	return 0;
}
