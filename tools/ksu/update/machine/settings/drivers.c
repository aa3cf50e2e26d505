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
#define STABLE_BUSES	"bus/@(acpi|platform|pnp|virtio|vmbus|xen)/"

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

void drivers_save(struct machine_save *s, int sys)
{
	struct items devices __autoitems = find_paths(sys, "bus/!(cpu|memory|node)/devices/*");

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

static bool lacks_driver(int sys, const char *device)
{
	char *driver __autofree = driver_of(sys, device);

	return !driver && exists_at(sys, device);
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
