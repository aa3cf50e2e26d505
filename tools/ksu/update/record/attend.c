// SPDX-License-Identifier: GPL-2.0
/* Whether a worker attends to an update. */
#include <err.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/paths.h"
#include "record/attend.h"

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
