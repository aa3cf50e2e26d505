// SPDX-License-Identifier: GPL-2.0
/* The file systems in memory that kept processes use, and that a boot would not mount. */
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "boot/boot.h"
#include "boot/volume.h"
#include "lib/mounts.h"

/* Goes by names, since stat() could hang on a network file system. */
static bool uses_directory(pid_t pid, const char *dir)
{
	char *pattern __autofree = format("/proc/%d/{cwd,root,fd/*,map_files/*}", pid);
	bool found = false;
	glob_t links = {};

	glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &links);
	for (size_t i = 0; i < links.gl_pathc && !found; i++) {
		char path[PATH_MAX] = "";

		found = readlink(links.gl_pathv[i], path, sizeof(path) - 1) > 0 &&
			lies_in(path, dir);
	}
	globfree(&links);
	return found;
}

/* The restore mounts it, but only the files that kept processes hold will be there. */
static void check_mount(struct record *rec, const struct mount *mount)
{
	if (!matches_any_of("tmpfs ramfs", mount->type) || boot_mounts(mount->point))
		return;
	for_each(user, &rec->processes) {
		const char *unit = user->unit ?: "";

		if (!uses_directory(user->pid, mount->point))
			continue;
		record_warn(rec, "%s%spid %d (%s) uses %s (%s), which a boot would not mount: only its open files would be kept",
			    unit, *unit ? ": " : "", user->pid, user->comm, mount->point,
			    mount->type);
		return;
	}
}

void tmpfs_check(struct record *rec)
{
	struct mounts mounts __autoclear = mounts_of(getpid());

	for_each(mount, &mounts)
		check_mount(rec, mount);
}
