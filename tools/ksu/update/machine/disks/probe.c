// SPDX-License-Identifier: GPL-2.0
/*
 * Waits in ksu-init for the drives to appear, and gives them their old names.
 *
 * A drive shows in sysfs before its partition table has been read, but its uevent comes
 * afterwards. Its name depends on the order of the probes. So those that have got the wrong
 * name are taken from their drivers, and are given back one by one in the old order. The
 * kernel is told the index of each, in case that follows a gap.
 */
#include <linux/netlink.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "machine/attachment.h"
#include "machine/disks/internal.h"

#define PATIENCE_US		(60 * 1000000LL)
#define FIRST_DRIVE		"/sys/module/kernel/parameters/ksu_first_drive"
#define KERNEL_UEVENTS		1
#define UEVENT_BUFFER_BYTES	(64 << 20)

/**
 * struct drive - a drive that has appeared in this kernel
 * @next: The one that appeared before it.
 * @name: Its name, or NULL while it is taken from its driver.
 * @identity: See drive_identity().
 * @device: The directory of the device that its driver is bound to.
 * @driver: The directory of that driver.
 */
struct drive {
	struct drive *next;
	char *name;
	char *identity;
	char *device;
	char *driver;
};

static struct drive *drives;
static int uevents;

static void find_driver(struct drive *drive)
{
	for (char *end; (end = strrchr(drive->device, '/')); *end = '\0') {
		drive->driver = real_path("%s/driver", drive->device);
		if (drive->driver)
			return;
	}
}

static void note_drive(const char *name)
{
	struct drive *drive;
	struct block block;
	char *device;

	if (!matches_any_of(drive_ops.names, name) || !block_read(name, &block))
		return;
	/* A partition has none. */
	device = drive_device(name);
	if (!device)
		return;
	drive = must(malloc(sizeof(*drive)));
	*drive = (struct drive){ drives, format("%s", name), drive_identity(name), device, NULL };
	find_driver(drive);
	drives = drive;
}

void drives_listen(void)
{
	struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENTS };
	int size = UEVENT_BUFFER_BYTES;
	glob_t paths;

	uevents = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT);
	if (uevents < 0 || setsockopt(uevents, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)) ||
	    bind(uevents, (struct sockaddr *)&address, sizeof(address)))
		give_up("cannot listen for the disks: %m");

	/* These have drivers that are built in. */
	paths = glob_paths("/sys/block/*");
	for (size_t i = 0; i < paths.gl_pathc; i++)
		note_drive(basename(paths.gl_pathv[i]));
	globfree(&paths);
}

/* A uevent begins with its action and the path of its device. Returns false if none comes. */
static bool hear_uevent(int64_t deadline)
{
	struct pollfd ready = { .fd = uevents, .events = POLLIN };
	int64_t left_us = deadline - monotonic_us();
	char event[1024] = "";

	if (poll(&ready, 1, left_us > 0 ? left_us / 1000 : 0) <= 0)
		return false;
	if (recv(uevents, event, sizeof(event) - 1, 0) > 0 && matches_any_of("add@*", event))
		note_drive(basename(event));
	return true;
}

/* Returns the latest that is known of the drive in the list @disk, or NULL. */
static struct drive *find_drive(const struct item *disk)
{
	struct drive *drive = drives;

	while (drive && strcmp(drive->identity, drive_old_identity(item_children(disk))))
		drive = drive->next;
	return drive;
}

/* Returns NULL if the drive has not appeared by the @deadline. */
static struct drive *await_drive(const struct item *disk, int64_t deadline)
{
	struct drive *drive;

	while (!(drive = find_drive(disk)) || !drive->name)
		if (!hear_uevent(deadline))
			return NULL;
	return drive;
}

/* A failure shows later, when the drives are recognized. */
static void tell_driver(const struct drive *drive, const char *file)
{
	char *path __autofree = format("%s/%s", drive->driver ?: "", file);

	write_file(path, basename(drive->device));
}

static void set_first_drive(size_t index)
{
	char *text __autofree = format("%zu", index);

	write_file(FIRST_DRIVE, text);
}

/* Returns NULL if the old kernel did not have the drive. The check has refused any twins. */
static const char *old_name(const struct drive *drive, struct items disks)
{
	items_for_each(disk, disks)
		if (disk->type == DISK_DRIVE &&
		    !strcmp(drive_old_identity(item_children(disk)), drive->identity))
			return disk_of(disk)->name;
	return NULL;
}

/* A drive that the old kernel did not have is not given back, and makes room for the others. */
static void probe_in_old_order(struct items disks)
{
	int64_t deadline = monotonic_us() + PATIENCE_US;
	struct drive *drive;

	for (drive = drives; drive; drive = drive->next) {
		const char *name = old_name(drive, disks);

		if (name && !strcmp(name, drive->name))
			continue;
		if (name || drive_delete(drive->name))
			tell_driver(drive, "unbind");
		drive->name = NULL;
	}
	items_for_each(disk, disks) {
		drive = disk->type == DISK_DRIVE ? find_drive(disk) : NULL;
		if (drive && !drive->name) {
			set_first_drive(drive_index(disk_of(disk)->name));
			tell_driver(drive, "bind");
			await_drive(disk, deadline);
		}
	}
	set_first_drive(0);
}

void drives_await(struct items disks)
{
	int64_t deadline = monotonic_us() + PATIENCE_US;
	bool misnamed = false;

	items_for_each(disk, disks) {
		struct drive *drive = disk->type == DISK_DRIVE ? await_drive(disk, deadline) : NULL;

		misnamed |= drive && strcmp(drive->name, disk_of(disk)->name);
	}
	if (misnamed) {
		while (hear_uevent(0))
			continue;
		probe_in_old_order(disks);
	}
	close(uevents);
}
