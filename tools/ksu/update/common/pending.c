// SPDX-License-Identifier: GPL-2.0
/* The kernel that has been installed, and does not run yet. */
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/bzimage.h"
#include "common/pending.h"

#define PENDING_KERNEL	STATE_DIR "/pending"
#define REBOOT_REQUEST	"/run/reboot-required"
#define REQUESTERS	REBOOT_REQUEST ".pkgs"

/* The installed kernel whose release sorts highest, unless it runs or has been removed; or NULL. */
char *pending_kernel(void)
{
	char *path = realpath(PENDING_KERNEL, NULL);
	struct kernel_image image;

	if (!path || !kernel_image_load(path, &image) || !image.is_running)
		return path;
	free(path);
	return NULL;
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
