// SPDX-License-Identifier: GPL-2.0
/*
 * Gives each misc device that asks for any minor the one that it had before the update. From
 * misc.c this needs misc_list and misc_mtx.
 */

#include <ksu/kinds/device.h>

static bool ksu_minor_is_free(int minor)
{
	struct miscdevice *misc;

	lockdep_assert_held(&misc_mtx);

	list_for_each_entry(misc, &misc_list, list)
		if (misc->minor == minor)
			return false;
	return true;
}

/*
 * Chooses the minor of @misc, and returns true; or returns false if no minors are kept. It
 * chooses for new devices too, since the kernel's allocator does not know the kept minors.
 */
bool ksu_misc_set_minor(struct miscdevice *misc)
{
	int minor = ksu_device_number_of(KSU_MISC_MINOR, misc->name ?: "");

	if (!ksu_has_device_numbers(KSU_MISC_MINOR))
		return false;
	if (minor < 0 || !ksu_minor_is_free(minor)) {
		minor = MISC_DYNAMIC_MINOR + 1;
		while (ksu_device_number_owner(KSU_MISC_MINOR, minor) || !ksu_minor_is_free(minor))
			minor++;
	}
	misc->minor = minor;
	return true;
}

void ksu_misc_minors_save(struct ksu_save *s)
{
	struct miscdevice *misc;

	guard(mutex)(&misc_mtx);
	list_for_each_entry(misc, &misc_list, list)
		ksu_device_number_save(s, KSU_MISC_MINOR, misc->minor, misc->name);
}
