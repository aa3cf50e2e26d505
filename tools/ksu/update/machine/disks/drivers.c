// SPDX-License-Identifier: GPL-2.0
/* Lists the drivers that the disks and the mounts need, before there is a modprobe. */
#include <mntent.h>
#include <string.h>

#include "machine/disks/internal.h"

/* ext4 asks for these if its superblock has the feature, which no mount option shows. */
static const char *const ext4_extras[] = { "quota_v2", "utf8data" };

void need_driver(struct survey *survey, const char *alias, const char *module, const char *fmt, ...)
{
	char *user __autofree = format_rest(fmt);
	struct driver driver = {};

	copy_text(driver.alias, alias);
	copy_text(driver.module, module);
	copy_text(driver.user, user);
	if (!has_driver(survey->drivers, &driver))
		items_add(&survey->drivers, 0, &driver, sizeof(driver));
}

bool has_driver(struct items drivers, const struct driver *driver)
{
	items_for_each(item, drivers) {
		const struct driver *other = (const struct driver *)item->data;

		if (!strcmp(other->alias, driver->alias) && !strcmp(other->module, driver->module))
			return true;
	}
	return false;
}

/* Adds the drivers of @device and of all above it in sysfs, from the top down. */
void need_device_drivers(struct survey *survey, const char *device, const char *name)
{
	char *parent __autofree = must(strndup(device, strrchr(device, '/') - device));
	/* A driver that is built in may not say which module it would be. */
	char *driver __autofree = real_path("%s/driver/module", device) ?:
				  real_path("%s/driver", device);
	char *alias __autofree = read_attribute(device, "modalias");

	if (*parent)
		need_device_drivers(survey, parent, name);
	if (driver)
		need_driver(survey, alias ?: "", basename(driver), "the disk %s", name);
}

static char *option_value(const struct mntent *mount, const char *option)
{
	const char *found = hasmntopt(mount, option);

	if (!found || found[strlen(option)] != '=')
		return NULL;
	found += strlen(option) + 1;
	return must(strndup(found, strcspn(found, ",")));
}

/* The module for @option is called @prefix and the option's value. */
static void need_character_set(struct survey *survey, const struct mntent *mount,
			       const char *option, const char *prefix)
{
	char *value __autofree = option_value(mount, option);
	char *module __autofree = format("%s%s", prefix, value ?: "");

	if (value)
		need_driver(survey, "", module, "the mount %s", mount->mnt_dir);
}

/* XFS finds its other devices by their paths, and udev's links come back too late for that. */
static void check_device_option(struct machine_save *s, const struct mntent *mount,
				const char *option)
{
	char *path __autofree = option_value(mount, option);
	struct block block;

	if (path && !(lies_in(path, "/dev") && block_read(path + strlen("/dev/"), &block)))
		machine_refuse(s,
			       "the mount %s has %s=%s. Mount it with the kernel's own name for that device",
			       mount->mnt_dir, option, path);
}

static void need_filesystem(struct survey *survey, const struct mntent *mount)
{
	char *alias __autofree = format("fs-%s", mount->mnt_type);

	need_driver(survey, alias, mount->mnt_type, "the mount %s", mount->mnt_dir);
	need_character_set(survey, mount, "codepage", "nls_cp");
	need_character_set(survey, mount, "iocharset", "nls_");
	check_device_option(survey->s, mount, "logdev");
	check_device_option(survey->s, mount, "rtdev");
	for (size_t i = 0; i < ARRAY_SIZE(ext4_extras); i++)
		if (matches_any_of("ext[234]", mount->mnt_type) &&
		    file_exists("/sys/module/%s/initstate", ext4_extras[i]))
			need_driver(survey, "", ext4_extras[i], "the mount %s", mount->mnt_dir);
}

/* Other mount namespaces are restored with the processes, when modules load on demand. */
void need_filesystems(struct survey *survey)
{
	FILE *mounts = setmntent("/proc/1/mounts", "r");
	const struct mntent *mount;

	if (!mounts) {
		machine_refuse(survey->s, "cannot read the mounts: %m");
		return;
	}
	while ((mount = getmntent(mounts)))
		need_filesystem(survey, mount);
	if (ferror(mounts))
		machine_refuse(survey->s, "cannot read all of the mounts");
	endmntent(mounts);
}
