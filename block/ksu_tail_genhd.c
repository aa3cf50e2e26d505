// SPDX-License-Identifier: GPL-2.0
/*
 * Gives each block driver its old major number, and each device its old extended minor.
 *
 * Drivers such as device-mapper and virtio-blk take the highest major that is free, so
 * their majors depend on the order in which they are loaded. The major is part of the
 * st_dev of every file on their disks.
 *
 * NVMe namespaces and their partitions, and the partitions of arrays, take the lowest
 * extended minor that is free. So theirs depend on the order of probes that run in parallel.
 *
 * From genhd.c this needs struct blk_major_name, major_names[], major_names_lock and
 * ext_devt_ida.
 */

#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/device.h>
#include <ksu/schema/fs.h>

/*
 * The name of the driver that had each major in the old kernel. This is static because
 * a driver may register at any time, even after the restore. It needs no lock, since it
 * is written only before the first initcall.
 */
static char ksu_major_owners[BLKDEV_MAJOR_HASH_SIZE][sizeof_field(struct blk_major_name, name)]
	__ro_after_init;

static bool ksu_major_is_free_for(int major, const char *owner)
{
	return !major_names[major] &&
	       !strncmp(ksu_major_owners[major], owner, sizeof(*ksu_major_owners) - 1);
}

/* Returns the major that the driver @name had, or else a free one that no driver had, or 0. */
int ksu_blkdev_major(const char *name)
{
	int unowned = 0;

	lockdep_assert_held(&major_names_lock);
	for (int major = BLKDEV_MAJOR_HASH_SIZE - 1; major > 0; major--) {
		if (ksu_major_is_free_for(major, name))
			return major;
		if (!unowned && ksu_major_is_free_for(major, ""))
			unowned = major;
	}
	return unowned;
}

static int ksu_take_ext_minor(unsigned int minor)
{
	return ida_alloc_range(&ext_devt_ida, minor, minor, GFP_KERNEL);
}

/* A drive that is probed again has just given its minors up, and those are freed by RCU. */
static int ksu_take_old_ext_minor(unsigned int minor)
{
	int ret = ksu_take_ext_minor(minor);

	if (ret != -ENOSPC)
		return ret;
	rcu_barrier();
	return ksu_take_ext_minor(minor);
}

/* Allocates the extended minor that the device @name had, or else one that no device had. */
int ksu_alloc_ext_minor(const char *name)
{
	int minor;

	if (!ksu_has_device_numbers(KSU_EXTENDED_MINOR))
		return blk_alloc_ext_minor();
	minor = ksu_device_number_of(KSU_EXTENDED_MINOR, name);
	minor = minor < 0 ? -ENOSPC : ksu_take_old_ext_minor(minor);
	for (unsigned int next = 0; minor == -ENOSPC && next < NR_EXT_DEVT; next++)
		if (!ksu_device_number_owner(KSU_EXTENDED_MINOR, next))
			minor = ksu_take_ext_minor(next);
	return minor == -ENOSPC ? -EBUSY : minor;
}

static int ksu_ext_minor_save(struct device *dev, void *s)
{
	if (MAJOR(dev->devt) == BLOCK_EXT_MAJOR)
		ksu_device_number_save(s, KSU_EXTENDED_MINOR, MINOR(dev->devt), dev_name(dev));
	return 0;
}

static void ksu_major_save(struct ksu_save *s, const struct blk_major_name *entry)
{
	struct ksu_block_major_rec rec = { .major = entry->major, .name = entry->name };

	ksu_emit(s, block_major, 0, 0, &rec);
}

static void ksu_block_numbers_save(struct ksu_save *s)
{
	struct blk_major_name *entry;

	class_for_each_device(&block_class, NULL, s, ksu_ext_minor_save);

	guard(mutex)(&major_names_lock);
	for (int i = 0; i < BLKDEV_MAJOR_HASH_SIZE; i++)
		for (entry = major_names[i]; entry; entry = entry->next)
			ksu_major_save(s, entry);
}

static int ksu_major_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_block_major_rec *rec = ksu_rec(obj, block_major);

	if (rec->major < BLKDEV_MAJOR_HASH_SIZE)
		strscpy(ksu_major_owners[rec->major], rec->name, sizeof(*ksu_major_owners));
	return 0;
}

static const struct ksu_kind ksu_major_kind = {
	.stage		= KSU_STAGE_FILES,
	.save_all	= ksu_block_numbers_save,
	.reserve	= ksu_major_reserve,
};

ksu_register_kind(block_major, ksu_major_kind);
