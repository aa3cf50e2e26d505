/* SPDX-License-Identifier: GPL-2.0 */
/* The file systems that the next boot will not have by the time of the restore. */
#ifndef KSU_VOLUME_H
#define KSU_VOLUME_H

#include "lib/mounts.h"
#include "record/record.h"

#define AWAIT	". List it in /etc/fstab, without nofail"

/**
 * enum lateness - whether a boot has a device in time, from the best case to the worst
 * @LATE_NEVER: The kernel finds it by itself.
 * @LATE_UNLESS_AWAITED: It comes when udev gets round to it, so the boot must wait.
 * @LATE_UNLESS_SEEN: Nothing known sets it up. Only the last boot can prove otherwise.
 * @LATE_ALWAYS: No boot has it without someone at the console.
 */
enum lateness {
	LATE_NEVER,
	LATE_UNLESS_AWAITED,
	LATE_UNLESS_SEEN,
	LATE_ALWAYS,
};

struct delay {
	enum lateness lateness;
	char *reason;
};

/* device.c */
struct delay device_delay(dev_t dev);

/* fstab.c */
char *mount_unit(const char *dir);
bool boot_mounts(const char *dir);
bool boot_awaits(const char *dir);
bool boot_had_in_time(const char *dir);
bool boot_needs_network_for(const char *dir);
bool boot_mounts_read_only(const char *dir);
bool boot_mounts_another(const struct mount *mount);
void boot_check_fstab(struct record *rec);
void block_boot(struct record *rec, const char *dir, const char *why);

/* volumes.c */
void volumes_check(struct record *rec);
void volumes_await(struct record *rec);

#endif /* KSU_VOLUME_H */
