// SPDX-License-Identifier: GPL-2.0
/*
 * The loop devices. They need their files, so the loader sets them up once the mounts are
 * back. Therefore nothing that is mounted can be built on one.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/loop.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "machine/disks/internal.h"

/* A device that is not in use has neither. */
enum { LOOP_PATH = FIRST_OWN_ITEM, LOOP_CONFIG };

/* Returns whether @path is the node that devtmpfs has for a disk that ksu-init sets up. */
static bool is_early_node(const char *path, const struct loop_info64 *info)
{
	struct block block;

	return lies_in(path, "/dev") && block_read(path + strlen("/dev/"), &block) &&
	       block.dev == info->lo_rdevice && !matches_any_of(loop_ops.names, block.name);
}

static const char *loop_blocker(const char *name, const char *path, const struct loop_info64 *info)
{
	glob_t holders __autoglob = glob_paths("/sys/block/%s/{.,%sp*}/holders/*", name, name);
	struct stat st;

	if (holders.gl_pathc)
		return "is part of an array or a mapped device";
	if (info->lo_flags & LO_FLAGS_AUTOCLEAR)
		return "is to be detached when it is closed";
	if (!major(info->lo_device) && !is_early_node(path, info))
		return "has a file that is not on a disk";
	if (stat(path, &st) || st.st_dev != info->lo_device || st.st_ino != info->lo_inode)
		return "has a file that is deleted or hidden";
	return NULL;
}

static void save_loop(struct survey *survey, const struct block *disk, struct items *items)
{
	char *path __autofree = block_text(disk->name, "loop/backing_file");
	struct loop_config config = {};
	const char *why;

	need_driver(survey, "", "loop", "the loop device %s", disk->name);
	if (!path)
		return;
	if (block_ioctl(disk->name, LOOP_GET_STATUS64, &config.info)) {
		machine_refuse(survey->s, "cannot read the state of %s: %m", disk->name);
		return;
	}
	why = loop_blocker(disk->name, path, &config.info);
	if (why && !block_is_mounted(disk->name))
		machine_refuse(survey->s,
			       "the loop device %s, for %s, %s. Detach it with losetup -d",
			       disk->name, path, why);
	config.block_size = block_number(disk->name, "queue/logical_block_size");
	items_add_text(items, LOOP_PATH, path);
	items_add(items, LOOP_CONFIG, &config, sizeof(config));
}

static int create(const char *name)
{
	int control __autofd = open("/dev/loop-control", O_RDWR | O_CLOEXEC);

	if (control >= 0 && ioctl(control, LOOP_CTL_ADD, atol(name + strlen("loop"))) >= 0)
		return 0;
	return errno == EEXIST ? 0 : -1;
}

static int attach(const char *name, const char *path, struct loop_config config)
{
	int file __autofd = -1, device __autofd = -1;
	int mode = config.info.lo_flags & LO_FLAGS_READ_ONLY ? O_RDONLY : O_RDWR;

	file = open(path, mode | O_CLOEXEC);
	if (file < 0)
		return -1;
	config.fd = file;
	device = block_open(name, mode);
	return device < 0 ? -1 : ioctl(device, LOOP_CONFIGURE, &config);
}

static int set_up_loop(struct machine_replay *r, const struct block *disk, struct items items)
{
	const struct item *config = items_find(items, LOOP_CONFIG);
	const char *path = items_text(items, LOOP_PATH);

	if (create(disk->name))
		return replay_fail(r, "cannot create %s: %m", disk->name);
	if (config && attach(disk->name, path, *(const struct loop_config *)config->data))
		return replay_fail(r, "cannot attach %s to %s: %m", path, disk->name);
	return 0;
}

const struct disk_ops loop_ops = {
	.names = "loop*",
	.save = save_loop,
	.set_up = set_up_loop,
};
