// SPDX-License-Identifier: GPL-2.0
/*
 * Gives each character driver that asks for any major the one that it had before the update.
 * From char_dev.c this needs chrdevs[], chrdevs_lock and major_to_index().
 */

#include <ksu/kinds/device.h>

/* Returns the dynamic major that the kernel tries after @major, or 0 after the last. */
static int ksu_next_major(int major)
{
	if (major == CHRDEV_MAJOR_DYN_END)
		return CHRDEV_MAJOR_DYN_EXT_START;
	return major == CHRDEV_MAJOR_DYN_EXT_END ? 0 : major - 1;
}

#define ksu_for_each_major(major) \
	for (int major = CHRDEV_MAJOR_HASH_SIZE - 1; major; major = ksu_next_major(major))

static const char *ksu_driver_of(int major)
{
	lockdep_assert_held(&chrdevs_lock);

	for (struct char_device_struct *cd = chrdevs[major_to_index(major)]; cd; cd = cd->next)
		if (cd->major == major)
			return cd->name;
	return NULL;
}

/* Returns a major that the driver @name had, or else a free one that no driver had, or 0. */
int ksu_chrdev_major(const char *name)
{
	int unowned = 0;

	if (!ksu_has_device_numbers(KSU_CHAR_MAJOR))
		return 0;
	ksu_for_each_major(major) {
		const char *owner = ksu_device_number_owner(KSU_CHAR_MAJOR, major);

		if (ksu_driver_of(major))
			continue;
		if (owner && !strncmp(owner, name, sizeof(chrdevs[0]->name) - 1))
			return major;
		if (!owner && !unowned)
			unowned = major;
	}
	return unowned;
}

void ksu_chrdev_majors_save(struct ksu_save *s)
{
	guard(mutex)(&chrdevs_lock);
	ksu_for_each_major(major)
		if (ksu_driver_of(major))
			ksu_device_number_save(s, KSU_CHAR_MAJOR, major, ksu_driver_of(major));
}
