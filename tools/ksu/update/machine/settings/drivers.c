// SPDX-License-Identifier: GPL-2.0
/*
 * No udev runs for the devices that the next kernel finds. So this loads a driver for each that
 * had one and has none yet, and unbinds the devices that were without.
 */
#include <string.h>

#include "machine/settings/modules.h"

/* On the other buses, the series disagree about which devices get a driver. */
#define REAL_DEVICES	"bus/@(pci|vmbus)/*"

/* On these too, a device has the same name in any kernel. */
#define STABLE_NAMES	"acpi|platform|pnp|virtio|vmbus|xen"
#define STABLE_BUSES	"bus/@(" STABLE_NAMES ")/"

/* The others have no such names. */
#define OTHER_UNBINDS	"bus/!(pci|" STABLE_NAMES ")/drivers/*/unbind"

static char *driver_of(int sys, const char *device)
{
	char *link __autofree = format("%s/driver", device);

	return link_name_at(sys, link);
}

/* Any driver of PCI may have failed to take a device. The others count if they were told to. */
static void save_idle_drivers(struct machine_save *s, int sys)
{
	struct items drivers __autoitems = find_paths(sys, "bus/pci/drivers/*");
	struct items others __autoitems = {};

	items_for_each(driver, drivers)
		items_add_text(&s->items, IDLE_DRIVER, driver->data);
	if (has_been_written(STABLE_BUSES "drivers/*/unbind"))
		others = find_paths(sys, STABLE_BUSES "drivers/*");
	items_for_each(driver, others) {
		char *unbind __autofree = format("%s/unbind", driver->data);

		if (has_been_written(unbind))
			items_add_text(&s->items, IDLE_DRIVER, driver->data);
	}
}

static bool lacks_driver(int sys, const char *device)
{
	char *driver __autofree = driver_of(sys, device);

	return !driver && exists_at(sys, device);
}

/* The kernel does not tell which device it was. SCSI's hosts and targets never have a driver. */
static void check_unbind(struct machine_save *s, int sys, const char *unbind)
{
	char *pattern __autofree = format("%.*s/devices/!(host*|target*)",
					  (int)(strstr(unbind, "/drivers/") - unbind), unbind);
	struct items devices __autoitems = find_paths(sys, pattern);

	items_for_each(device, devices) {
		if (lacks_driver(sys, device->data)) {
			machine_refuse(s, "/sys/%s has been written, and a device on that bus, such as %s, cannot be kept unbound. If it may get its driver back, write that path to " CHANGED_FILES,
				       unbind, basename(device->data));
			return;
		}
	}
}

/* The initrd unbinds drives only to probe them again, and that must not block the next update. */
static void forget_own_unbinds(void)
{
	struct items unbinds __autoitems = find_written(OTHER_UNBINDS);

	items_for_each(unbind, unbinds) {
		char *path __autofree = format("/sys/%s", unbind->data);

		write_file(CHANGED_FILES, path);
	}
}

void drivers_save(struct machine_save *s, int sys)
{
	struct items devices __autoitems = find_paths(sys, "bus/!(cpu|memory|node)/devices/*");
	struct items unbinds __autoitems = find_written(OTHER_UNBINDS);

	items_for_each(unbind, unbinds)
		check_unbind(s, sys, unbind->data);
	items_for_each(device, devices) {
		char *driver __autofree = driver_of(sys, device->data);

		if (driver && matches_any_of("vfio?pci pci-stub uio_pci_generic igb_uio", driver))
			machine_refuse(s, "the device %s has been bound to %s, which cannot be carried. Unbind it",
				       basename(device->data), driver);
		else if (driver)
			items_add_text(&s->items, BOUND_DEVICE, device->data);
		else if (matches_any_of("bus/pci/* " STABLE_BUSES "*", device->data))
			items_add_text(&s->items, UNBOUND_DEVICE, device->data);
	}
	save_idle_drivers(s, sys);
}

/* Returns whether the device has a driver now. */
static bool load_driver(int sys, const char *device)
{
	char *path __autofree = format("%s/modalias", device);
	char *modalias __autofree = read_at(sys, path);

	if (modalias)
		load_module(modalias);
	return !lacks_driver(sys, device);
}

/* A driver that the old kernel did not have may keep the device. */
static int keep_unbound(struct machine_replay *r, int sys, struct items items, const char *device)
{
	char *driver __autofree = driver_of(sys, device);
	char *unbind __autofree = format("%s/driver/unbind", device);
	char *path __autofree = NULL;

	if (!driver || !exists_at(sys, unbind))
		return 0;
	path = format("%.*s/drivers/%s", (int)(strstr(device, "/devices/") - device), device,
		      driver);
	items_for_each(old, items)
		if (old->type == IDLE_DRIVER && !strcmp(old->data, path) &&
		    write_at(sys, unbind, basename(device)))
			return fail_or_lose(r, "cannot unbind the device %s from %s: %m",
					    basename(device), driver);
	return 0;
}

int drivers_replay(struct machine_replay *r, int sys, struct items items)
{
	forget_own_unbinds();
	/* A driver may find further devices. */
	for (bool again = true; again;) {
		again = false;
		items_for_each(device, items)
			if (device->type == BOUND_DEVICE && lacks_driver(sys, device->data))
				again |= load_driver(sys, device->data);
	}
	items_for_each(device, items) {
		if (device->type == UNBOUND_DEVICE && keep_unbound(r, sys, items, device->data))
			return -1;
		if (device->type == BOUND_DEVICE && matches_any_of(REAL_DEVICES, device->data) &&
		    lacks_driver(sys, device->data))
			replay_lose(r, "the device %s has no driver now", basename(device->data));
	}
	return 0;
}
