// SPDX-License-Identifier: GPL-2.0
/* The locks by which other programs ask that the machine stay up: logind's and dpkg's. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/process.h"
#include "lib/systemd.h"
#include "record/blocker.h"
#include "worker/locks.h"

#define LOGIND		"org.freedesktop.login1"
#define LOGIND_CGROUP	"/sys/fs/cgroup/system.slice/systemd-logind.service"

/* The holder may be gone, or in another pid namespace. */
static __printf(3, 4) void block(struct record *rec, pid_t holder, const char *fmt, ...)
{
	char *reason __autofree = format_rest(fmt);
	struct blocker *blocker = record_block(rec, BLOCKER_LOCK, "%s", reason);
	struct process process;

	list_add(&blocker->remedies)->action = REMEDY_RETRY;
	if (holder <= 0 || process_read(holder, &process))
		return;
	blocker->pid = holder;
	blocker->comm = intern(process.comm);
	blocker_describe(blocker, NULL);
}

/*
 * A delay only asks for notice, and stock Debian always has such an inhibitor. udisks has one
 * for as long as md scrubs an array, but with the whole system the scrub goes on.
 */
static bool stands_in_the_way(const struct record *rec, const char *what, const char *why,
			      const char *mode)
{
	return strstr(what, "shutdown") && strcmp(mode, "delay") &&
	       !(rec->whole_system && strstr(why, "(mdraid-check-job)"));
}

static int read_inhibitors(struct record *rec, sd_bus_message *reply)
{
	const char *what, *who, *why, *mode;
	int ret = sd_bus_message_enter_container(reply, SD_BUS_TYPE_ARRAY, "(ssssuu)");
	uint32_t pid;

	while (ret > 0) {
		ret = sd_bus_message_read(reply, "(ssssuu)", &what, &who, &why, &mode, NULL, &pid);
		if (ret > 0 && stands_in_the_way(rec, what, why, mode))
			block(rec, pid, "\"%s\" inhibits shutdown (%s). Wait for it, or end it",
			      who, why);
	}
	return ret;
}

static void heed_inhibitors(struct record *rec)
{
	sd_bus_message *reply __automessage = NULL;
	sd_bus_error error = SD_BUS_ERROR_NULL;
	sd_bus *bus = NULL;
	int ret;

	/* To ask would start D-Bus and logind, where they run on demand. */
	if (access(LOGIND_CGROUP, F_OK))
		return;
	ret = sd_bus_open_system(&bus);
	if (ret >= 0)
		ret = sd_bus_call_method(bus, LOGIND, "/org/freedesktop/login1", LOGIND ".Manager",
					 "ListInhibitors", &error, &reply, NULL);
	if (ret >= 0)
		ret = read_inhibitors(rec, reply);
	if (ret < 0)
		block(rec, 0, "cannot ask logind whether shutdown is inhibited: %s",
		      error.message ?: strerror(-ret));
	sd_bus_error_free(&error);
	sd_bus_flush_close_unref(bus);
}

/* Returns 0 if the lock is free, or is now ours; 1 if @holder has it; or -1. */
static int try_lock(int fd, bool take, pid_t *holder)
{
	struct flock lock;

	do {
		lock = (struct flock){ .l_type = F_WRLCK, .l_whence = SEEK_SET };
		if (fcntl(fd, F_GETLK, &lock))
			return -1;
		*holder = lock.l_pid;
		if (lock.l_type != F_UNLCK)
			return 1;
		lock.l_type = F_WRLCK;
		if (!take || !fcntl(fd, F_SETLK, &lock))
			return 0;
	} while (errno == EAGAIN || errno == EACCES);
	return -1;
}

/* A lock that is taken lasts, with its descriptor, as long as this process. */
static int heed_dpkg_lock(struct record *rec, const char *path, bool take)
{
	int fd = open(path, O_CLOEXEC | O_NOFOLLOW | (take ? O_RDWR | O_CREAT : O_RDONLY), 0640);
	pid_t holder;
	int ret;

	/* Then there is no dpkg, or it cannot run either. */
	if (fd < 0 && (errno == ENOENT || errno == EROFS))
		return 0;
	ret = fd < 0 ? -1 : try_lock(fd, take, &holder);
	if (ret < 0)
		block(rec, 0, "cannot lock %s: %m", path);
	else if (ret)
		block(rec, holder, "packages are being changed (%s is locked). Wait for that", path);
	if (fd >= 0 && (ret || !take))
		close(fd);
	return ret;
}

static void heed_locks(struct record *rec, bool take)
{
	heed_inhibitors(rec);
	if (!heed_dpkg_lock(rec, "/var/lib/dpkg/lock-frontend", take))
		heed_dpkg_lock(rec, "/var/lib/dpkg/lock", take);
}

/* Adds a blocker for each lock that is held. Not for a process that holds dpkg's. */
void locks_look(struct record *rec)
{
	heed_locks(rec, false);
}

/* The same, and keeps dpkg from starting until this process ends, unless in a dry run. */
void locks_take(struct record *rec)
{
	heed_locks(rec, !rec->dry_run);
}
