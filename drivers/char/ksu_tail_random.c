// SPDX-License-Identifier: GPL-2.0
/* Gives kernel/ksu/kinds/boot/identity.c the boot id. This needs the static sysctl_bootid. */

#include <ksu/kinds/boot.h>

u8 *ksu_boot_id(void)
{
	return sysctl_bootid;
}
