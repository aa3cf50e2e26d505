// SPDX-License-Identifier: GPL-2.0
/*
 * Reports a drive whose write cache has been turned on or off by the reset of its controller.
 *
 * queue/write_cache shows that state, but must not get its old value back. Writing it only tells
 * the kernel to stop flushing, and fsync() would then leave the data in the drive's cache.
 */
#include <string.h>

#include "machine/settings/knobs.h"

static void save_caches(struct machine_save *s)
{
	int sys __autofd = mount_to_save(s, "sysfs");

	knobs_save(s, sys, 0, "block/@(nvme+([0-9])n|sd|vd|xvd)*/queue/write_cache", "");
}

static int verify_caches(struct machine_replay *r, struct items knobs)
{
	int sys __autofd = mount_to_replay(r, "sysfs");

	if (sys < 0)
		return -1;
	items_for_each(knob, knobs) {
		char *now __autofree = read_at(sys, knob->data);
		const char *disk = knob->data + strlen("block/");

		if (now && strcmp(now, knob_value(knob)))
			replay_lose(r, "the cache of the disk %.*s was \"%s\", and is now \"%s\"",
				    (int)strcspn(disk, "/"), disk, knob_value(knob), now);
	}
	return 0;
}

static const struct part write_caches = {
	.name = "the disks' caches",
	.save = save_caches,
	.replay[STEP_VERIFY] = verify_caches,
};

register_part(write_caches);
