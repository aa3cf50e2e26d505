// SPDX-License-Identifier: GPL-2.0
/* The drives. The next kernel finds them by itself, so they only have to be recognized. */
#include <string.h>

#include "machine/attachment.h"
#include "machine/disks/internal.h"

/* Where in sysfs the machine's own buses are, and what on them leads to another machine. */
#define LOCAL_DEVICES	"/sys/devices/pci* /sys/devices/platform/* /sys/devices/LNXSYSTM* " \
			"/sys/devices/vbd-*"
#define REMOTE_DEVICES	"*/ctlr_[0-9]*/* */vhci_hcd*"
/* The devices that a controller's driver creates, and numbers in the order of its probes. */
#define NUMBERED_DEVICES "ata[0-9]* host[0-9]* nvme usb[0-9]* virtio[0-9]*"

enum { DRIVE_IDENTITY = FIRST_OWN_ITEM };

/* Returns the directory of the device behind the drive @name, or NULL. */
char *drive_device(const char *name)
{
	char *link __autofree = format("/sys/block/%s/device", name);
	/* An NVMe namespace that could have several paths belongs to a subsystem instead. */
	glob_t controllers __autoglob = glob_paths("%s/nvme*/transport", link);

	if (!controllers.gl_pathc)
		return real_path("%s", link);
	*strrchr(controllers.gl_pathv[0], '/') = '\0';
	return real_path("%s", controllers.gl_pathv[0]);
}

static char *serial_of(const char *name)
{
	static const char *const files[] = { "wwid", "device/wwid", "serial" };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		char *serial = block_text(name, files[i]);

		if (serial && *serial)
			return serial;
		free(serial);
	}
	return NULL;
}

/*
 * Returns a text that names the drive in any kernel: its controller's address, and its serial
 * number. If it has none, its USB port and SCSI address stand in, less their bus numbers.
 */
char *drive_identity(const char *name)
{
	char *device __autofree = drive_device(name), *serial __autofree = serial_of(name);
	char *rest = device, *step, *identity;
	const char *controller = "";

	while ((step = strsep(&rest, "/")) && !matches_any_of(NUMBERED_DEVICES, step))
		controller = step;
	if (serial)
		return format("%s at %s", serial, controller);
	identity = format("at %s", controller);
	while ((step = strsep(&rest, "/")))
		if (matches_any_of("[0-9]*[-:]*", step))
			append(&identity, " %s", strpbrk(step, "-:") + 1);
	return identity;
}

const char *drive_old_identity(struct items items)
{
	return items_text(items, DRIVE_IDENTITY);
}

static size_t count_paths(glob_t paths)
{
	size_t count = paths.gl_pathc;

	globfree(&paths);
	return count;
}

/* Returns the number from which the driver makes the name: 0 for sda, and 1 for nvme1n1. */
size_t drive_index(const char *name)
{
	size_t index = 0;

	if (!matches_any_of("sd* vd*", name))
		return atol(name + strcspn(name, "0123456789"));
	for (const char *letter = name + 2; *letter; letter++)
		index = index * 26 + *letter - 'a' + 1;
	return index - 1;
}

/* Drivers hand out the lowest name that is free. Only that of CD-ROMs cannot be told otherwise. */
static bool follows_a_gap(const char *name)
{
	return matches_any_of("sr*", name) &&
	       drive_index(name) >= count_paths(glob_paths("/sys/block/sr*"));
}

/* Returns why the drive @name, whose directory is @device, cannot be carried; or NULL. */
static const char *drive_blocker(const char *name, const char *device)
{
	if (device && strstr(device, "/nvme-fabrics/"))
		return "is reached over the network. Disconnect it with nvme disconnect";
	if (device && matches_any_of(REMOTE_DEVICES, device))
		return "is reached over the network. Disconnect it";
	if (!device || !matches_any_of(LOCAL_DEVICES, device))
		return "is emulated by software. Remove it";
	if (follows_a_gap(name))
		return "would get another name, since an earlier one is gone. Attach it anew";
	/* Linux 6.12 scans the namespaces of a controller in parallel, and none can be unbound. */
	if (matches_any_of("nvme*", name) && !ends_with(name, "n1"))
		return "is not its controller's first, and could get another name. Detach it";
	return NULL;
}

/* The multipath device is refused, and that covers its paths. */
static bool is_a_path(const char *name)
{
	char *uuid __autofree = NULL;
	glob_t uuids __autoglob = glob_paths("/sys/block/%s/holders/*/dm/uuid", name);

	if (uuids.gl_pathc)
		uuid = read_file(uuids.gl_pathv[0]);
	return uuid && matches_any_of("mpath-*", uuid);
}

static void refuse_twins(struct machine_save *s, const struct block *disk, const char *identity)
{
	items_for_each(other, s->items)
		if (other->type == DISK_DRIVE &&
		    !strcmp(drive_old_identity(item_children(other)), identity))
			machine_refuse(s,
				       "the disks %s and %s cannot be told apart. Detach one of them",
				       disk_of(other)->name, disk->name);
}

static void save_drive(struct survey *survey, const struct block *disk, struct items *items)
{
	char *identity __autofree = drive_identity(disk->name);
	char *device __autofree = drive_device(disk->name);
	const char *why = drive_blocker(disk->name, device);

	items_add_text(items, DRIVE_IDENTITY, identity);
	if (why) {
		machine_refuse(survey->s, "the disk %s %s", disk->name, why);
		return;
	}
	if (!is_a_path(disk->name))
		refuse_twins(survey->s, disk, identity);
	need_device_drivers(survey, device, disk->name);
}

static int recognize_drive(struct machine_replay *r, const struct block *disk, struct items items)
{
	char *identity __autofree = NULL;
	struct block found;

	if (!block_read(disk->name, &found))
		return replay_fail(r, "%s (%s) has not appeared", disk->name,
				   drive_old_identity(items));
	identity = drive_identity(disk->name);
	if (strcmp(identity, drive_old_identity(items)))
		give_up("cannot restore the disks: %s was the disk %s, and is now the disk %s",
			disk->name, drive_old_identity(items), identity);
	return 0;
}

/* Only SCSI has this. Unlike a drive that is unbound, one that is deleted is found by a scan. */
int drive_delete(const char *name)
{
	return block_write(name, "device/delete", "1");
}

static bool is_among(const char *name, struct items disks)
{
	items_for_each(disk, disks)
		if (!strcmp(disk_of(disk)->name, name))
			return true;
	return false;
}

/* udev would know nothing of a drive that the admin has deleted, or has not scanned for yet. */
int drives_delete_strangers(struct machine_replay *r __attr(unused), struct items disks)
{
	glob_t paths __autoglob = glob_paths("/sys/block/s[dr]*");

	for (size_t i = 0; i < paths.gl_pathc; i++)
		if (!is_among(basename(paths.gl_pathv[i]), disks))
			drive_delete(basename(paths.gl_pathv[i]));
	return 0;
}

const struct disk_ops drive_ops = {
	.names = "fd[0-9]* nvme* sd* sr* vd* xvd*",
	.save = save_drive,
	.set_up = recognize_drive,
};
