// SPDX-License-Identifier: GPL-2.0
/*
 * Every file system is frozen in the pause, which writes to it when no process runs. So
 * it blocks the update if a program serves its device.
 */
#include <glob.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/mounts.h"
#include "record/blocker.h"
#include "save/served.h"

static char *device_server(dev_t dev);

static char *server_of_disk(const char *dir)
{
	char *metadata __autofree = read_attribute(dir, "md/metadata_version");
	char *file __autofree = read_attribute(dir, "loop/backing_file");
	const char *name = basename(dir);
	struct statfs fs;
	struct stat st;

	if (metadata && matches_any_of("external:*", metadata))
		return format("mdmon keeps the metadata of %s", name);
	if (matches_any_of("nbd* ublkb*", name))
		return format("a program serves %s", name);
	if (!file || statfs(file, &fs) || stat(file, &st))
		return NULL;
	if (fs.f_type == FUSE_SUPER_MAGIC && !S_ISBLK(st.st_mode))
		return format("a FUSE server has the file of %s", name);
	return device_server(S_ISBLK(st.st_mode) ? st.st_rdev : st.st_dev);
}

static char *server_of(const char *link)
{
	char *dir __autofree = realpath(link, NULL);
	char *partition __autofree = dir ? read_attribute(dir, "partition") : NULL;
	char *pattern __autofree = NULL;
	glob_t parts = {};
	char *server;

	if (!dir)
		return NULL;
	if (partition)
		*strrchr(dir, '/') = '\0';
	server = server_of_disk(dir);
	pattern = format("%s/slaves/*", dir);
	glob(pattern, 0, NULL, &parts);
	for (size_t i = 0; i < parts.gl_pathc && !server; i++)
		server = server_of(parts.gl_pathv[i]);
	globfree(&parts);
	return server;
}

/* Why a write to @dev needs a process to run, to be freed; or NULL. */
static char *device_server(dev_t dev)
{
	char *link __autofree = format("/sys/dev/block/%u:%u", major(dev), minor(dev));

	return server_of(link);
}

static void check_mount(struct record *rec, const struct mount *mount)
{
	char *server __autofree = device_server(mount->dev);
	struct blocker *blocker;

	if (!server)
		return;
	blocker = record_block(rec, BLOCKER_SYSTEM,
			       "%s cannot be written to in the pause, since %s. Unmount it, or mount it read-only",
			       mount->point, server);
	blocker->mount_id = mount->id;
}

void served_check(struct record *rec)
{
	struct mounts mounts __autoclear = mounts_of(getpid());

	for_each(mount, &mounts)
		if (major(mount->dev) && mount->writable &&
		    mounts_first_of(&mounts, mount->dev) == mount)
			check_mount(rec, mount);
}
