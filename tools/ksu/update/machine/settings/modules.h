/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of the part "the modules" share. */
#ifndef KSU_SETTINGS_MODULES_H
#define KSU_SETTINGS_MODULES_H

#include "machine/kmod.h"
#include "machine/settings/knobs.h"

/* The items of the part. */
enum {
	/* The knob kernel.modprobe. */
	MODPROBE,
	/* A list. They are in the order in which they were loaded. */
	MODULE,
	/* The paths in sysfs of devices that have a driver, and of PCI devices that have none. */
	BOUND_DEVICE,
	UNBOUND_DEVICE,
	/* The name of a PCI driver. */
	PCI_DRIVER,
};

/* The items of a module. */
enum {
	MODULE_NAME,
	/* It is in use, or drives a device. */
	MODULE_NEEDED,
	/* It is not part of the kernel's source. */
	MODULE_FOREIGN,
	/* The name of a module that does its job in the next kernel. */
	MODULE_SUCCESSOR,
	/* A knob that can be set only as the module is loaded. */
	MODULE_PARAMETER,
};

/* module_load.c */
int modules_replay(struct machine_replay *r, struct items items);

/* drivers.c */
void drivers_save(struct machine_save *s, int sys);
int drivers_replay(struct machine_replay *r, int sys, struct items items);

#endif /* KSU_SETTINGS_MODULES_H */
