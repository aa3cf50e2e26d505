// SPDX-License-Identifier: GPL-2.0
/* Converts the MNT_* flags, which are internal to a kernel, to those of the image and back. */

#include <ksu/schema/mount.h>

#include "internal.h"

/* A table of these ends with an entry of zeros. */
struct flag {
	unsigned int kernel, image;
};

static const struct flag mount_flags[] = {
	{ MNT_READONLY, MS_RDONLY }, { MNT_NOSUID, MS_NOSUID }, { MNT_NODEV, MS_NODEV },
	{ MNT_NOEXEC, MS_NOEXEC }, { MNT_NOSYMFOLLOW, MS_NOSYMFOLLOW },
	{ MNT_NOATIME, MS_NOATIME }, { MNT_NODIRATIME, MS_NODIRATIME },
	{ MNT_RELATIME, MS_RELATIME }, { MNT_UNBINDABLE, MS_UNBINDABLE },
	{}
};

static const struct flag mount_locks[] = {
	{ MNT_LOCK_ATIME, KSU_MOUNT_LOCK_ATIME }, { MNT_LOCK_NOEXEC, KSU_MOUNT_LOCK_NOEXEC },
	{ MNT_LOCK_NOSUID, KSU_MOUNT_LOCK_NOSUID }, { MNT_LOCK_NODEV, KSU_MOUNT_LOCK_NODEV },
	{ MNT_LOCK_READONLY, KSU_MOUNT_LOCK_RDONLY }, { MNT_LOCKED, KSU_MOUNT_LOCK_PLACE },
	{}
};

static u32 to_image(const struct flag *table, unsigned int flags)
{
	u32 result = 0;

	for (; table->kernel; table++)
		result |= flags & table->kernel ? table->image : 0;
	return result;
}

static unsigned int to_kernel(const struct flag *table, u32 flags)
{
	unsigned int result = 0;

	for (; table->kernel; table++)
		result |= flags & table->image ? table->kernel : 0;
	return result;
}

u32 ksu_mnt_flags_to_image(unsigned int mnt_flags)
{
	return to_image(mount_flags, mnt_flags);
}

unsigned int ksu_mnt_flags_to_kernel(u32 flags)
{
	return to_kernel(mount_flags, flags);
}

u32 ksu_mnt_locks_to_image(unsigned int mnt_flags)
{
	return to_image(mount_locks, mnt_flags);
}

unsigned int ksu_mnt_locks_to_kernel(u32 locks)
{
	return to_kernel(mount_locks, locks);
}
