// SPDX-License-Identifier: GPL-2.0
/*
 * Hardware watchdogs, in an update with --pid alone. Nothing feeds one from the pause until
 * the next boot has its driver, and many count on through a kexec. So each is stopped through
 * the file of the process that feeds it, which goes on doing so and notices nothing.
 */
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <linux/watchdog.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "boot/watchdog.h"
#include "record/blocker.h"

struct watchdog {
	char path[PATH_MAX];
	pid_t feeder;
	int fd;
};

typedef void (*handler_t)(struct record *rec, const struct watchdog *watchdog);

static bool leads_to_watchdog(const char *link, char path[PATH_MAX])
{
	ssize_t len = readlink(link, path, PATH_MAX - 1);

	path[len < 0 ? 0 : len] = '\0';
	return matches_any_of("/dev/watchdog /dev/watchdog[0-9]*", path);
}

static void visit(struct record *rec, const char *link, handler_t handle)
{
	struct watchdog watchdog = { .feeder = atoi(link + strlen("/proc/")) };
	int pidfd;

	if (!leads_to_watchdog(link, watchdog.path))
		return;
	pidfd = pidfd_open(watchdog.feeder, 0);
	if (pidfd < 0)
		return;
	watchdog.fd = pidfd_getfd(pidfd, atoi(basename(link)), 0);
	if (watchdog.fd >= 0) {
		handle(rec, &watchdog);
		close(watchdog.fd);
	}
	close(pidfd);
}

static void visit_watchdogs(struct record *rec, handler_t handle)
{
	glob_t links = {};

	/* The search is not worth its time on a machine that has none. */
	if (access("/dev/watchdog", F_OK) && access("/dev/watchdog0", F_OK))
		return;
	glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &links);
	for (size_t i = 0; i < links.gl_pathc; i++)
		visit(rec, links.gl_pathv[i], handle);
	globfree(&links);
}

static int set_option(const struct watchdog *watchdog, int option)
{
	return ioctl(watchdog->fd, WDIOC_SETOPTIONS, &option);
}

static void stop(struct record *rec, const struct watchdog *watchdog)
{
	if (set_option(watchdog, WDIOS_DISABLECARD))
		record_block(rec, BLOCKER_SYSTEM,
			     "the watchdog %s, which pid %d feeds, cannot be stopped (%s), and could reset the machine during the update",
			     watchdog->path, watchdog->feeder,
			     errno == EBUSY ? "nowayout" : strerror(errno));
}

static void restart(struct record *rec, const struct watchdog *watchdog)
{
	if (set_option(watchdog, WDIOS_ENABLECARD))
		record_warn(rec, "cannot start the watchdog %s again: %m", watchdog->path);
}

/* No roll-back follows a check, so no signal may come between the two. */
static void try_to_stop(struct record *rec, const struct watchdog *watchdog)
{
	sigset_t all, blocked;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &blocked);
	stop(rec, watchdog);
	restart(rec, watchdog);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
}

/* This and watchdogs_stop() add a blocker for each that will not stop. */
void watchdogs_check(struct record *rec)
{
	visit_watchdogs(rec, try_to_stop);
}

void watchdogs_stop(struct record *rec)
{
	visit_watchdogs(rec, stop);
}

void watchdogs_start(struct record *rec)
{
	visit_watchdogs(rec, restart);
}
