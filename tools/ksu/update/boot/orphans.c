// SPDX-License-Identifier: GPL-2.0
/*
 * During an update the kernel gives deleted files a name in a directory of its own. A
 * reset leaves them there.
 */
#include <dirent.h>
#include <fcntl.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "boot/boot.h"

static void remove_orphans_of(const char *mount_point)
{
	char *path __autofree = format("%s/.ksu-orphans", mount_point);
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct dirent *entry;
	struct stat st;
	DIR *dir;

	if (fd < 0)
		return;
	dir = must(fdopendir(fd));
	if (!fstat(fd, &st) && !st.st_uid && !(st.st_mode & 0077)) {
		while ((entry = readdir(dir)))
			unlinkat(fd, entry->d_name, 0);
		rmdir(path);
	}
	closedir(dir);
}

void orphans_remove(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct mntent *mount;

	if (!mounts)
		return;
	while ((mount = getmntent(mounts)))
		if (!strncmp(mount->mnt_fsname, "/dev/", 5) && hasmntopt(mount, MNTOPT_RW))
			remove_orphans_of(mount->mnt_dir);
	endmntent(mounts);
}
