// SPDX-License-Identifier: GPL-2.0
/* Which boot this is, and whether a worker attends to an update in it. */
#include <err.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/update.h"

char *read_boot_id(void)
{
	char *id = read_file("/proc/sys/kernel/random/boot_id");

	if (!id)
		err(EXIT_FAILURE, "cannot read the boot id");
	return id;
}

/* NULL if the kernel has none, or does not tell. */
char *read_kernel_id(void)
{
	static const __u8 none[KSU_ID_LEN];
	struct ksu_state_info info;
	char *id = NULL;

	if (ksu_state(&info) < 0 || !memcmp(info.kernel_id, none, KSU_ID_LEN))
		return NULL;
	for (int i = 0; i < KSU_ID_LEN; i++)
		append(&id, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", info.kernel_id[i]);
	return id;
}

/* Opens nothing, so a kept caller can be paused at any moment. */
bool update_is_running(void)
{
	return !access(WORKER_DIR, F_OK);
}

/*
 * Held to begin an update, or to judge one that no worker attends to. Returns
 * a descriptor, to be closed.
 */
int lock_records(void)
{
	int fd;

	mkdir(RUN_DIR, 0700);
	fd = open(RUN_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || flock(fd, LOCK_EX))
		err(EXIT_FAILURE, "cannot lock " RUN_DIR);
	return fd;
}
