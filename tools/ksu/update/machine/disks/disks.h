/* SPDX-License-Identifier: GPL-2.0 */
/* What ksu-init and the builder of its initrd need to know of the disks. */
#ifndef KSU_DISKS_H
#define KSU_DISKS_H

#include "machine/items.h"

/**
 * struct driver - code that the next kernel needs before it has the root
 * @alias: What the kernel would ask modprobe for. It may be empty.
 * @module: The name that it probably has in the running kernel.
 * @user: What needs it, such as "the disk vda".
 */
struct driver {
	char alias[256];
	char module[64];
	char user[128];
};

/*
 * Returns a struct driver for each that is needed now, in the order to load them. The list
 * is kept, and the pause is refused if the machine has come to need another since.
 */
struct items disks_choose_drivers(bool for_fallback);

/* ksu-init calls these before and after it loads the drivers. They give up if they fail. */
void drives_listen(void);
void disks_set_up(struct items attachment);

#endif /* KSU_DISKS_H */
