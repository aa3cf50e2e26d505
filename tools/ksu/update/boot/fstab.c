// SPDX-License-Identifier: GPL-2.0
/* What a boot would mount, and when. */
#include <ctype.h>
#include <limits.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>

#include "boot/volume.h"
#include "lib/systemd.h"
#include "record/blocker.h"

#define LOCAL_FS	"local-fs.target"

static bool initrd_mounts(const char *dir)
{
	return !strcmp(dir, "/") || !strcmp(dir, "/usr");
}

/* Whether the initrd or systemd mounts it without being told. */
static bool is_system_mount(const char *dir)
{
	static const char *const trees[] = {
		"/dev", "/proc", "/sys", "/run/credentials", "/run/user",
	};

	for (size_t i = 0; i < ARRAY_SIZE(trees); i++)
		if (lies_in(dir, trees[i]))
			return true;
	return initrd_mounts(dir) || !strcmp(dir, "/run") || !strcmp(dir, "/run/lock");
}

/* The line of /etc/fstab for @dir, until the next call; or NULL. */
static const struct mntent *fstab_entry(const char *dir)
{
	FILE *fstab = setmntent("/etc/fstab", "re");
	const struct mntent *entry;

	if (!fstab)
		return NULL;
	while ((entry = getmntent(fstab)))
		if (lies_in(entry->mnt_dir, dir) && strlen(entry->mnt_dir) <= strlen(dir) + 1)
			break;
	endmntent(fstab);
	return entry;
}

static char *fstab_options(const char *dir)
{
	const struct mntent *entry = fstab_entry(dir);

	return entry ? format("%s", entry->mnt_opts) : NULL;
}

static bool has_option(char *options, const char *option)
{
	return options && hasmntopt(&(struct mntent){ .mnt_opts = options }, option);
}

/* Returns the name of the mount unit for @dir. */
char *mount_unit(const char *dir)
{
	char *name = NULL;

	dir += strspn(dir, "/");
	for (const unsigned char *c = (const unsigned char *)dir; *c; c++) {
		if (*c == '/')
			append(&name, "-");
		else if (isalnum(*c) || *c == ':' || *c == '_' || (*c == '.' && name))
			append(&name, "%c", *c);
		else
			append(&name, "\\x%02x", *c);
	}
	append(&name, "%s.mount", name ? "" : "-");
	return name;
}

static bool lists_local_fs(const char *unit, const char *property)
{
	char **names __autolist = systemd_list(unit, property);

	return list_has(names, LOCAL_FS);
}

/* Whether it has a unit that outlasts /run, and that something pulls in. */
static bool unit_mounts(const char *dir)
{
	char *unit __autofree = mount_unit(dir);
	char *file __autofree = systemd_text(unit, "Unit.FragmentPath");

	return *file && (!lies_in(file, "/run") || strstr(file, "/systemd/generator")) &&
	       (systemd_has_any(unit, "Unit.WantedBy") ||
		systemd_has_any(unit, "Unit.RequiredBy") ||
		systemd_has_any(unit, "Unit.TriggeredBy"));
}

static bool unit_is_awaited(const char *dir)
{
	char *unit __autofree = mount_unit(dir);

	return (lists_local_fs(unit, "Unit.WantedBy") || lists_local_fs(unit, "Unit.RequiredBy")) &&
	       lists_local_fs(unit, "Unit.Before");
}

bool boot_mounts(const char *dir)
{
	char *options __autofree = fstab_options(dir);

	return is_system_mount(dir) || (options && !has_option(options, "noauto")) || unit_mounts(dir);
}

/* Whether the restore begins only once it is mounted. */
bool boot_awaits(const char *dir)
{
	char *options __autofree = fstab_options(dir);

	if (initrd_mounts(dir))
		return true;
	if (!options)
		return unit_mounts(dir) && unit_is_awaited(dir);
	if (has_option(options, "noauto") || has_option(options, "_netdev") ||
	    has_option(options, "x-systemd.automount"))
		return false;
	return !has_option(options, "nofail") || has_option(options, "x-systemd.before=" LOCAL_FS) ||
	       has_option(options, "x-systemd.before=" RESTORE_UNIT);
}

/* Whether the boot that runs has had it by the point where a restore begins. */
bool boot_had_in_time(const char *dir)
{
	char *unit __autofree = mount_unit(dir);
	uint64_t mounted;

	if (initrd_mounts(dir))
		return true;
	mounted = systemd_number(unit, "Unit.ActiveEnterTimestampMonotonic");
	return mounted && mounted <= systemd_number(LOCAL_FS, "Unit.ActiveEnterTimestampMonotonic");
}

bool boot_needs_network_for(const char *dir)
{
	char *options __autofree = fstab_options(dir);

	return !initrd_mounts(dir) && has_option(options, "_netdev");
}

bool boot_mounts_read_only(const char *dir)
{
	char *options __autofree = fstab_options(dir);

	return has_option(options, "ro") && !has_option(options, "noauto");
}

static bool names_a_disk(const struct mntent *entry)
{
	return matches_any_of("/dev/* ID=* LABEL=* PARTLABEL=* PARTUUID=* UUID=*", entry->mnt_fsname) &&
	       !hasmntopt(entry, "bind") && !hasmntopt(entry, "rbind");
}

/* 0 if there is no such device. */
static dev_t find_disk(const char *source)
{
	char *node __autofree = NULL;
	struct stat st;

	if (run(&node, "findfs", source))
		return 0;
	return !stat(node, &st) && S_ISBLK(st.st_mode) ? st.st_rdev : 0;
}

/* The restore would then find something else in the place of @mount. */
bool boot_mounts_another(const struct mount *mount)
{
	const struct mntent *entry = initrd_mounts(mount->point) ? NULL : fstab_entry(mount->point);
	dev_t dev;

	if (!entry || !names_a_disk(entry) || hasmntopt(entry, "noauto"))
		return false;
	dev = find_disk(entry->mnt_fsname);
	return dev && dev != mount->dev;
}

void block_boot(struct record *rec, const char *dir, const char *why)
{
	record_block(rec, BLOCKER_SYSTEM, "the next boot would wait in vain for %s: %s", dir, why);
}

/* A boot that misses such a disk ends in emergency mode, and so does the fallback. */
void boot_check_fstab(struct record *rec)
{
	FILE *fstab = setmntent("/etc/fstab", "re");
	char strings[2 * PATH_MAX];
	struct mntent entry;

	if (!fstab)
		return;
	while (getmntent_r(fstab, &entry, strings, sizeof(strings))) {
		char *why __autofree = format("/etc/fstab names %s, which does not exist", entry.mnt_fsname);

		if (*entry.mnt_dir == '/' && !initrd_mounts(entry.mnt_dir) && names_a_disk(&entry) &&
		    boot_awaits(entry.mnt_dir) && !find_disk(entry.mnt_fsname))
			block_boot(rec, entry.mnt_dir, why);
	}
	endmntent(fstab);
}
