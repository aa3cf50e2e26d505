// SPDX-License-Identifier: GPL-2.0
/*
 * Gives each device of device-mapper its old minor number. Otherwise the numbers would
 * depend on the order in which volumes are activated.
 *
 * The key of a device is its UUID, or else the name that it was created with. This file
 * is built in even if device-mapper is a module.
 */

#include <linux/export.h>
#include <linux/fs.h>
#include <linux/ksu_number.h>
#include <linux/mutex.h>
#include <linux/slab.h>
#include <linux/xarray.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/fs.h>

/*
 * These are static because device-mapper uses them before the restore, and long after
 * it. From the first initcall on, keys_lock protects both XArrays.
 */
static DEFINE_MUTEX(keys_lock);
/* The key of each device that has been created in this kernel, by dev_t. */
static DEFINE_XARRAY(devices);
/* The key of each of the old kernel's devices that has not been created again yet, by minor. */
static DEFINE_XARRAY(awaited);
/* This is written only before the first initcall. */
static int first_minor __ro_after_init;

/* Returns the minor that the device @key had in the old kernel, only once; or else -1. */
int ksu_dm_old_minor(const char *key)
{
	unsigned long minor;
	char *known;

	guard(mutex)(&keys_lock);
	xa_for_each(&awaited, minor, known) {
		if (!strcmp(known, key)) {
			kfree(xa_erase(&awaited, minor));
			return minor;
		}
	}
	return -1;
}
EXPORT_SYMBOL_GPL(ksu_dm_old_minor);

/* Returns the lowest minor for a device that the old kernel did not have. */
int ksu_dm_first_minor(void)
{
	return first_minor;
}
EXPORT_SYMBOL_GPL(ksu_dm_first_minor);

/* Records the key of a new device, for the next save. */
void ksu_dm_note_device(dev_t dev, const char *key)
{
	const gfp_t gfp = GFP_KERNEL | __GFP_NOFAIL;

	guard(mutex)(&keys_lock);
	kfree(xa_erase(&awaited, MINOR(dev)));
	kfree(xa_store(&devices, dev, kstrdup(key, gfp), gfp));
}
EXPORT_SYMBOL_GPL(ksu_dm_note_device);

static void dm_minors_save(struct ksu_save *s)
{
	unsigned long dev;
	char *key;

	guard(mutex)(&keys_lock);
	xa_for_each(&devices, dev, key) {
		struct ksu_dm_minor_rec rec = { .minor = MINOR(dev), .key = key };
		/* There is no inode if the device has been removed. */
		struct inode *inode = ilookup(blockdev_superblock, dev);

		if (inode)
			ksu_emit(s, dm_minor, 0, 0, &rec);
		iput(inode);
	}
}

static int dm_minor_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_dm_minor_rec *rec = ksu_rec(obj, dm_minor);
	char *key = kstrdup(rec->key, GFP_KERNEL);
	int err = key ? xa_insert(&awaited, rec->minor, key, GFP_KERNEL) : -ENOMEM;

	if (err) {
		kfree(key);
		return err;
	}
	/* A minor that was chosen by hand can be so high that it would leave none for others. */
	if (rec->minor < MINORMASK / 2)
		first_minor = max_t(int, first_minor, rec->minor + 1);
	return 0;
}

static const struct ksu_kind dm_minor_kind = {
	.stage		= KSU_STAGE_FILES,
	.save_all	= dm_minors_save,
	.reserve	= dm_minor_reserve,
};

ksu_register_kind(dm_minor, dm_minor_kind);
