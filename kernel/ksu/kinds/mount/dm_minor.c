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
static DEFINE_XARRAY(ksu_dm_devices);
static DEFINE_XARRAY(ksu_dm_awaited);
static DEFINE_MUTEX(ksu_dm_lock);
static int ksu_dm_first __ro_after_init;

/* The minor that the device @key had, the first time that it is asked for; or -1. */
int ksu_dm_old_minor(const char *key)
{
	unsigned long minor;
	char *known;

	guard(mutex)(&ksu_dm_lock);
	xa_for_each(&ksu_dm_awaited, minor, known) {
		if (!strcmp(known, key)) {
			kfree(xa_erase(&ksu_dm_awaited, minor));
			return minor;
		}
	}
	return -1;
}
EXPORT_SYMBOL_GPL(ksu_dm_old_minor);

/* Any other device gets a number from here on. */
int ksu_dm_first_minor(void)
{
	return ksu_dm_first;
}
EXPORT_SYMBOL_GPL(ksu_dm_first_minor);

void ksu_dm_note_device(dev_t dev, const char *key)
{
	const gfp_t gfp = GFP_KERNEL | __GFP_NOFAIL;

	guard(mutex)(&ksu_dm_lock);
	kfree(xa_erase(&ksu_dm_awaited, MINOR(dev)));
	kfree(xa_store(&ksu_dm_devices, dev, kstrdup(key, gfp), gfp));
}
EXPORT_SYMBOL_GPL(ksu_dm_note_device);

static void ksu_dm_minors_save(struct ksu_save *s)
{
	unsigned long dev;
	char *key;

	guard(mutex)(&ksu_dm_lock);
	xa_for_each(&ksu_dm_devices, dev, key) {
		struct ksu_dm_minor_rec rec = { .minor = MINOR(dev), .key = key };
		/* There is none if the device has been removed. */
		struct inode *inode = ilookup(blockdev_superblock, dev);

		if (inode)
			ksu_emit(s, dm_minor, 0, 0, &rec);
		iput(inode);
	}
}

static int ksu_dm_minor_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_dm_minor_rec *rec = ksu_rec(obj, dm_minor);
	char *key = kstrdup(rec->key, GFP_KERNEL);
	int err = key ? xa_insert(&ksu_dm_awaited, rec->minor, key, GFP_KERNEL) : -ENOMEM;

	if (err) {
		kfree(key);
		return err;
	}
	/* One that was chosen by hand may be the highest that there is. */
	if (rec->minor < MINORMASK / 2)
		ksu_dm_first = max_t(int, ksu_dm_first, rec->minor + 1);
	return 0;
}

static const struct ksu_kind ksu_dm_minor_kind = {
	.stage		= KSU_STAGE_FILES,
	.save_all	= ksu_dm_minors_save,
	.reserve	= ksu_dm_minor_reserve,
};

ksu_register_kind(dm_minor, ksu_dm_minor_kind);
