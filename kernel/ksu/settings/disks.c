// SPDX-License-Identifier: GPL-2.0
/* What the drivers of disks have to know, for user space to set the disks up as they were. */

#include <linux/export.h>
#include <linux/kexec.h>
#include <linux/ksu_settings.h>
#include <linux/moduleparam.h>

/*
 * A driver gives a new drive the lowest index that is free, and the name follows from that.
 * While ksu-init probes a drive whose name follows a gap, it sets this to the drive's index.
 */
static unsigned int first_drive;
core_param(ksu_first_drive, first_drive, uint, 0600);

unsigned int ksu_first_drive(void)
{
	return READ_ONCE(first_drive);
}
EXPORT_SYMBOL_GPL(ksu_first_drive);

bool ksu_is_jumping(void)
{
	return kexec_in_progress;
}
EXPORT_SYMBOL_GPL(ksu_is_jumping);
