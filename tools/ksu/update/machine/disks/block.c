// SPDX-License-Identifier: GPL-2.0
/* Reaches a disk or a partition by its name, through sysfs and the kernel's own node. */
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include "machine/attachment.h"
#include "machine/disks/internal.h"

char *block_text(const char *name, const char *file)
{
	char *path __autofree = format("/sys/class/block/%s/%s", name, file);

	return read_file(path);
}

/* A file that does not exist counts as 0. */
uint64_t block_number(const char *name, const char *file)
{
	char *text __autofree = block_text(name, file);

	return strtoull(text ?: "", NULL, 10);
}

bool block_has(const char *name, const char *file, const char *patterns)
{
	char *text __autofree = block_text(name, file);

	return text && matches_any_of(patterns, text);
}

int block_write(const char *name, const char *file, const char *text)
{
	char *path __autofree = format("/sys/class/block/%s/%s", name, file);

	return write_file(path, text);
}

/* Returns false if @name is gone, or is hidden, as the paths to an NVMe namespace are. */
bool block_read(const char *name, struct block *block)
{
	char *dev __autofree = block_text(name, "dev");
	unsigned int high, low;

	if (!dev || sscanf(dev, "%u:%u", &high, &low) != 2 || block_number(name, "hidden"))
		return false;
	*block = (struct block){
		.dev = makedev(high, low),
		.number = block_number(name, "partition"),
		.start = block_number(name, "start"),
		.sectors = block_number(name, "size"),
		.read_only = block_number(name, "ro"),
	};
	copy_text(block->name, name);
	return true;
}

int block_open(const char *name, int flags)
{
	char *node __autofree = format("/dev/%s", name);

	return open(node, flags | O_CLOEXEC);
}

int block_ioctl(const char *name, unsigned long request, void *argument)
{
	int fd __autofd = block_open(name, O_RDONLY | O_NONBLOCK);

	return fd < 0 ? -1 : ioctl(fd, request, argument);
}

/*
 * Returns whether the disk or one of its partitions is mounted. The kernel refuses a mount on a
 * disk that it will not have in time, so such a disk needs no second blocker.
 */
bool block_is_mounted(const char *name)
{
	char *mounts __autofree = read_file("/proc/1/mountinfo");
	glob_t paths __autoglob = glob_paths("/sys/block/%s/{.,%sp*}/dev", name, name);

	for (size_t i = 0; mounts && i < paths.gl_pathc; i++) {
		char *number __autofree = read_file(paths.gl_pathv[i]);
		char *field __autofree = format(" %s /", number ?: "none");

		if (strstr(mounts, field))
			return true;
	}
	return false;
}

/*
 * Checks that @old is back. A disk may have grown without the old kernel having been told, and
 * a drive without a medium has no size that means anything.
 */
int block_verify(struct machine_replay *r, const struct block *old)
{
	struct block new;

	if (!block_read(old->name, &new))
		return replay_fail(r, "%s is missing", old->name);
	/* Not even the fallback may go on, since the old number could lead to another device. */
	if (new.dev != old->dev)
		give_up("cannot restore the disks: %s was device %u:%u, and is now %u:%u",
			old->name, major(old->dev), minor(old->dev), major(new.dev),
			minor(new.dev));
	if (new.sectors == old->sectors || block_number(old->name, "removable"))
		return 0;
	if (new.sectors < old->sectors)
		give_up("cannot restore the disks: %s had %ju sectors, and now has %ju", old->name,
			(uintmax_t)old->sectors, (uintmax_t)new.sectors);
	replay_warn(r, "%s has grown from %ju to %ju sectors", old->name, (uintmax_t)old->sectors,
		    (uintmax_t)new.sectors);
	return 0;
}
