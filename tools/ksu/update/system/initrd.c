// SPDX-License-Identifier: GPL-2.0
/* Builds the initrd with which the next kernel, or the fallback, takes over the whole system. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "system/initrd.h"

#define INIT_PATH	"/usr/libexec/ksu/ksu-init"

int system_initrd(struct record *rec, const struct boot_files *files)
{
	int fd = memfd_create("initrd", MFD_CLOEXEC);
	struct archive a = { .out = fd < 0 ? NULL : fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "w") };

	if (!a.out) {
		close(fd);
		return fail(rec, "cannot make the initrd: %m");
	}
	archive_add_early_files(&a, files->initrd ?: "");
	archive_add_file(&a, "/init", INIT_PATH);
	archive_add_node(&a, "/dev/console", makedev(5, 1));
	archive_add_node(&a, "/dev/kmsg", makedev(1, 11));
	initrd_add_modules(&a, rec, files);
	archive_end(&a);
	fclose(a.out);
	if (a.error) {
		close(fd);
		fd = fail(rec, "cannot make the initrd: %s", a.error);
		free(a.error);
	}
	return fd;
}
