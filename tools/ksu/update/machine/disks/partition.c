// SPDX-License-Identifier: GPL-2.0
/*
 * The partitions of a disk, as the kernel knows them. The next kernel reads the table on the
 * disk, which says something else after addpart, or if it has been written and not reread.
 */
#include <fcntl.h>
#include <linux/blkpg.h>
#include <string.h>
#include <unistd.h>

#include "machine/disks/internal.h"

#define SCAN_PATIENCE_US	(5 * 1000000)
#define SCAN_POLL_US		1000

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

/*
 * An NVMe namespace that could have several paths has its table read only after it has
 * appeared. Once that has begun, opening the disk waits for the end.
 */
static void await_late_scan(const struct block *disk, struct items items)
{
	const struct item *first = items_find(items, ITEM_PARTITION);
	int64_t deadline = monotonic_us() + SCAN_PATIENCE_US;

	if (!first || !file_exists("/sys/block/%s/device/iopolicy", disk->name))
		return;
	while (!file_exists("/sys/class/block/%s", ((const struct block *)first->data)->name) &&
	       monotonic_us() < deadline)
		usleep(SCAN_POLL_US);
	close(block_open(disk->name, O_RDONLY));
}

int partitions_set_up(struct machine_replay *r, const struct block *disk, struct items items)
{
	struct items found __autoitems = {};

	await_late_scan(disk, items);
	partitions_save(disk, &found);
	if (change_rest(r, disk, BLKPG_DEL_PARTITION, found, items) ||
	    change_rest(r, disk, BLKPG_ADD_PARTITION, items, found))
		return -1;
	items_for_each(item, items)
		if (item->type == ITEM_PARTITION && block_verify(r, (struct block *)item->data))
			return -1;
	return 0;
}
