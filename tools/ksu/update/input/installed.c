// SPDX-License-Identifier: GPL-2.0
/* The kernels that have been installed, and do not run yet. */
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "input/installed.h"
#include "lib/bzimage.h"
#include "lib/paths.h"

#define PENDING_KERNEL	STATE_DIR "/pending"
#define REBOOT_REQUEST	"/run/reboot-required"
#define REQUESTERS	REBOOT_REQUEST ".pkgs"
/* What dpkg, "make install" and admins leave beside a kernel. */
#define LEFTOVERS	"*.dpkg-* *.old *.bak *~"

/* The kernel that the packages' hook has noted, unless it runs or has been removed; or NULL. */
char *pending_kernel(void)
{
	char *path = realpath(PENDING_KERNEL, NULL);
	struct kernel_image image;

	if (!path || !kernel_image_load(path, &image) || !image.is_running)
		return path;
	free(path);
	return NULL;
}

/* One with KSU is better than any without, which would take a reboot. */
static bool is_better(const struct kernel_image *image, const struct kernel_image *best)
{
	if (image->has_ksu != best->has_ksu)
		return image->has_ksu;
	return strverscmp(image->release, best->release) > 0;
}

/* Returns the newest installed kernel, or NULL if none is newer than the one that runs. */
char *newest_kernel(void)
{
	glob_t paths __autoglob = glob_paths("{/boot/vmlinuz-*," PENDING_KERNEL "}");
	struct kernel_image best = {}, image;
	const char *found = NULL;
	struct utsname uts;

	uname(&uts);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		const char *path = paths.gl_pathv[i];

		if (matches_any_of(LEFTOVERS, path) || !kernel_image_load(path, &image) ||
		    image.is_running || strverscmp(image.release, uts.release) < 0)
			continue;
		if (!found || is_better(&image, &best)) {
			found = path;
			best = image;
		}
	}
	return found ? real_path("%s", found) : NULL;
}

/*
 * The package of the kernel that now runs has asked for a reboot, and unattended-upgrades
 * may be set to make one. The request stays if another package has made it too.
 */
void forget_reboot_request(void)
{
	char *packages __autofree = read_file(REQUESTERS), *others __autofree = NULL;
	char *own __autofree = NULL;
	struct utsname uts;
	bool found = false;

	uname(&uts);
	own = format("linux-image-%s", uts.release);
	for (char *rest = packages, *name; (name = strsep(&rest, "\n"));) {
		if (!strcmp(name, own))
			found = true;
		else if (*name)
			append(&others, "%s%s", others ? "\n" : "", name);
	}
	if (found && others) {
		replace_file(REQUESTERS, others);
	} else if (found) {
		unlink(REQUESTERS);
		unlink(REBOOT_REQUEST);
	}
}
