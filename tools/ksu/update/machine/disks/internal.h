/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A disk is any entry of /sys/block. A drive is a disk that hardware or a hypervisor
 * provides. ksu-init links all of this folder, so it may use no library but libc.
 */
#ifndef KSU_DISKS_INTERNAL_H
#define KSU_DISKS_INTERNAL_H

#include <sys/types.h>

#include "machine/disks/disks.h"
#include "machine/machine.h"

#define SECTOR_SIZE	512
#define NAME_SIZE	48

/* The part has a list for each disk, after those that the disk is made of. */
enum disk_type { DISK_DRIVE, DISK_ARRAY, DISK_MAPPING, DISK_LOOP, NR_DISK_TYPES };

/* Such a list has a struct block for the disk and for each partition, then its type's items. */
enum { ITEM_DISK, ITEM_PARTITION, FIRST_OWN_ITEM };

/* A disk or a partition. A disk has no @number and no @start. */
struct block {
	char name[NAME_SIZE];
	dev_t dev;
	int number;
	uint64_t start;
	uint64_t sectors;
	bool read_only;
};

/**
 * struct survey - one reading of the disks
 * @s: Takes the disks and the blockers.
 * @seen: The names of the disks that have been looked at.
 * @drivers: A struct driver for each that they need.
 */
struct survey {
	struct machine_save *s;
	struct items seen;
	struct items drivers;
};

/**
 * struct disk_ops - how one type of disk is carried
 * @names: The names of its disks, as for matches_any_of().
 * @save: Adds the type's own items, or refuses the disk.
 * @set_up: Makes the disk appear. Returns 0, or -1 from replay_fail().
 */
struct disk_ops {
	const char *names;
	void (*save)(struct survey *survey, const struct block *disk, struct items *items);
	int (*set_up)(struct machine_replay *r, const struct block *disk, struct items items);
};

extern const struct disk_ops drive_ops, array_ops, mapping_ops, loop_ops;

static inline const struct block *disk_of(const struct item *list)
{
	return (const struct block *)items_find(item_children(list), ITEM_DISK)->data;
}

#define copy_text(array, text)	snprintf(array, sizeof(array), "%s", text)

/* block.c: @name is that of a disk or a partition, and @file lies in its directory in sysfs. */
char *block_text(const char *name, const char *file);
uint64_t block_number(const char *name, const char *file);
bool block_has(const char *name, const char *file, const char *patterns);
int block_write(const char *name, const char *file, const char *text);
bool block_read(const char *name, struct block *block);
int block_open(const char *name, int flags);
int block_ioctl(const char *name, unsigned long request, void *argument);
bool block_is_mounted(const char *name);
int block_verify(struct machine_replay *r, const struct block *old);

/* partition.c */
void partitions_save(const struct block *disk, struct items *items);
int partitions_set_up(struct machine_replay *r, const struct block *disk, struct items items);

/* drive.c */
char *drive_device(const char *name);
char *drive_identity(const char *name);
const char *drive_old_identity(struct items items);
size_t drive_index(const char *name);
int drive_delete(const char *name);
int drives_delete_strangers(struct machine_replay *r, struct items disks);

/* iscsi.c */
/* Returns whether the disk @name is of iSCSI, or is made directly of such disks. */
bool is_on_iscsi(const char *name);
void iscsi_check(struct machine_save *s);

/* probe.c */
void drives_await(struct items disks);

/* mapping.c */
void mappings_check_unloaded(struct survey *survey);
int mapping_defer_removal(struct machine_replay *r, const struct item *list);

/* drivers.c */
__printf(4, 5) void need_driver(struct survey *survey, const char *alias, const char *module,
				const char *fmt, ...);
bool has_driver(struct items drivers, const struct driver *driver);
void need_device_drivers(struct survey *survey, const char *device, const char *name);
void need_filesystems(struct survey *survey);

#endif /* KSU_DISKS_INTERNAL_H */
