// SPDX-License-Identifier: GPL-2.0
/*
 * The minor numbers of device-mapper, which gives them out in the order in which
 * volumes are activated. A device is known by its UUID, or else by its first
 * name. This is built in even where device-mapper is a module.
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

/* Their keys: by dev_t for the devices of this kernel, by minor for those yet to come back. */
static DEFINE_XARRAY(devices);
static DEFINE_XARRAY(awaited);
static DEFINE_MUTEX(keys_lock);
static int first_minor __ro_after_init;

/* The minor that the device @key had, the first time that it is asked for; or -1. */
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

/* Any other device gets a number from here on. */
int ksu_dm_first_minor(void)
{
	return first_minor;
}
EXPORT_SYMBOL_GPL(ksu_dm_first_minor);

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
		/* There is none if the device has been removed. */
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
	/* One that was chosen by hand may be the highest that there is. */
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
