// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps the numbers that the kernel gives to devices as they appear, with the whole system.
 * They depend on the series, and on the order in which modules were loaded and devices were
 * plugged in. But udev's database and links hold them, and so do the cgroups' device filters.
 */

#include <linux/device.h>
#include <linux/export.h>
#include <linux/ksu_device.h>
#include <linux/mutex.h>
#include <linux/slab.h>
#include <linux/xarray.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/device.h>

/*
 * For each class, the name that each number belongs to. This is static because a driver may
 * ask at any time. Only the last two classes change after the boot, under owners_lock.
 */
static struct xarray owners[] = {
	[KSU_CHAR_MAJOR]	= XARRAY_INIT(owners[KSU_CHAR_MAJOR], 0),
	[KSU_MISC_MINOR]	= XARRAY_INIT(owners[KSU_MISC_MINOR], 0),
	[KSU_EXTENDED_MINOR]	= XARRAY_INIT(owners[KSU_EXTENDED_MINOR], 0),
	[KSU_VIRTIO_INDEX]	= XARRAY_INIT(owners[KSU_VIRTIO_INDEX], 0),
	[KSU_SG_INDEX]		= XARRAY_INIT(owners[KSU_SG_INDEX], 0),
};

static DEFINE_MUTEX(owners_lock);

static int set_owner(unsigned int class, unsigned int number, const char *name)
{
	char *copy = kstrdup(name, GFP_KERNEL);
	int err = copy ? xa_insert(&owners[class], number, copy, GFP_KERNEL) : -ENOMEM;

	if (err)
		kfree(copy);
	return err;
}

void ksu_device_number_save(struct ksu_save *s, unsigned int class, unsigned int number,
			    const char *name)
{
	struct ksu_device_number_rec rec = { .class = class, .number = number, .name = name };

	if (s->whole_system)
		ksu_emit(s, device_number, 0, 0, &rec);
}

bool ksu_has_device_numbers(unsigned int class)
{
	return !xa_empty(&owners[class]);
}

const char *ksu_device_number_owner(unsigned int class, unsigned int number)
{
	return xa_load(&owners[class], number);
}

int ksu_device_number_of(unsigned int class, const char *name)
{
	unsigned long number;
	const char *owner;

	xa_for_each(&owners[class], number, owner)
		if (!strcmp(owner, name))
			return number;
	return -ENOENT;
}

/* Returns the number that is kept for @name, or else the lowest that is kept for nobody. */
static unsigned int number_for(unsigned int class, const char *name)
{
	int number = ksu_device_number_of(class, name);

	if (number < 0)
		for (number = 0; ksu_device_number_owner(class, number);)
			number++;
	return number;
}

/*
 * Returns the index for the virtio device on @transport, which is part of its path in sysfs and
 * of the names of its serial ports. An index stays with a bus address for good, since the
 * virtio core may be a module, and its devices then cannot be listed from here.
 */
unsigned int ksu_virtio_index(const struct device *transport)
{
	unsigned int index;

	if (!transport)
		return 0;
	guard(mutex)(&owners_lock);
	index = number_for(KSU_VIRTIO_INDEX, dev_name(transport));
	if (!ksu_device_number_owner(KSU_VIRTIO_INDEX, index))
		set_owner(KSU_VIRTIO_INDEX, index, dev_name(transport));
	return index;
}
EXPORT_SYMBOL_GPL(ksu_virtio_index);

unsigned int ksu_sg_index(const char *name)
{
	guard(mutex)(&owners_lock);
	return number_for(KSU_SG_INDEX, name);
}
EXPORT_SYMBOL_GPL(ksu_sg_index);

/* @name is NULL when the device is gone. */
void ksu_sg_set_owner(unsigned int index, const char *name)
{
	guard(mutex)(&owners_lock);
	kfree(xa_erase(&owners[KSU_SG_INDEX], index));
	if (name)
		set_owner(KSU_SG_INDEX, index, name);
}
EXPORT_SYMBOL_GPL(ksu_sg_set_owner);

static void save_owners(struct ksu_save *s, unsigned int class)
{
	unsigned long number;
	const char *name;

	guard(mutex)(&owners_lock);
	xa_for_each(&owners[class], number, name)
		ksu_device_number_save(s, class, number, name);
}

static void numbers_save(struct ksu_save *s)
{
	ksu_chrdev_majors_save(s);
	ksu_misc_minors_save(s);
	save_owners(s, KSU_VIRTIO_INDEX);
	save_owners(s, KSU_SG_INDEX);
}

static int number_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_device_number_rec *rec = ksu_rec(obj, device_number);
	int err = set_owner(rec->class, rec->number, rec->name);

	/* Drivers can share a major, by asking for the one that another has been given. */
	return err == -EBUSY ? 0 : err;
}

static const struct ksu_kind number_kind = {
	.stage		= KSU_STAGE_DEVICES,
	.save_all	= numbers_save,
	.reserve	= number_reserve,
};

ksu_register_kind(device_number, number_kind);
