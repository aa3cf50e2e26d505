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
	/* The paths in sysfs of devices that have a driver, and of those that have none. */
	BOUND_DEVICE,
	UNBOUND_DEVICE,
	/* The path of a driver that could have had those, and must not take them now. */
	IDLE_DRIVER,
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
	/* A knob whose value is an option that was given by hand, with its name. */
	MODULE_OPTION,
};

/* module_load.c */
int modules_replay(struct machine_replay *r, struct items items);

/* module_options.c */
void module_options_save(struct kmod_module *module, struct items *items);
/* These return the saved options, or those that the module now lacks, to be freed; or NULL. */
char *module_options_given(const struct machine_replay *r, struct items saved);
char *module_options_missing(const struct machine_replay *r, struct items saved);

/* drivers.c */
void drivers_save(struct machine_save *s, int sys);
int drivers_replay(struct machine_replay *r, int sys, struct items items);

#endif /* KSU_SETTINGS_MODULES_H */
