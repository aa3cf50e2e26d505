// SPDX-License-Identifier: GPL-2.0
/*
 * Blocks an update whose restore would not find a file: one on a volume that
 * comes too late, or one whose key goes with the running kernel. The fallback
 * boots in the same way, and would not find it either.
 */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/un.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "boot/volume.h"
#include "lib/mounts.h"
#include "lib/process.h"
#include "lib/systemd.h"
#include "record/blocker.h"

#define KERNEL_MINOR_BITS	20
#define AWAIT_US		(60 * 1000000LL)

/* @why_late is NULL if the boot has it in time. */
struct device {
	dev_t dev;
	const char *why_late;
};

struct devices {
	LIST_MEMBERS(struct device);
};

/**
 * struct survey - the state of one check
 * @rec: Where the blockers go.
 * @host: The host's mounts.
 * @devices: The devices that have been looked at.
 * @any_late: Whether any of those is late.
 * @seen: The mount namespaces and mount points that have been looked at.
 * @pid: The process in hand.
 * @causes: What that has been blocked for.
 */
struct survey {
	struct record *rec;
	struct mounts host;
	struct devices devices;
	bool any_late;
	struct texts seen;
	pid_t pid;
	struct texts causes;
};

/* @dir is where the host has @dev, or NULL. One that holds up the whole boot is told of here. */
static char *why_device_is_late(struct survey *survey, dev_t dev, const char *dir)
{
	struct delay delay = device_delay(dev);

	if (delay.lateness < LATE_UNLESS_SEEN && dir && boot_needs_network_for(dir)) {
		free(delay.reason);
		return format("/etc/fstab says that it needs the network");
	}
	if (delay.lateness == LATE_NEVER || !dir || !boot_awaits(dir))
		return delay.reason;
	if (delay.lateness == LATE_ALWAYS ||
	    (delay.lateness == LATE_UNLESS_SEEN && !boot_had_in_time(dir)))
		block_boot(survey->rec, dir, delay.reason);
	free(delay.reason);
	return NULL;
}

/* A file system is late too if the one that it is mounted on is. */
static const char *why_late(struct survey *survey, dev_t dev)
{
	char *own __autofree = NULL;
	const struct mount *mount, *parent;
	size_t index = survey->devices.count;
	const char *reason;

	for_each(known, &survey->devices)
		if (known->dev == dev)
			return known->why_late;
	list_add(&survey->devices)->dev = dev;

	mount = mounts_first_of(&survey->host, dev);
	parent = mount ? mounts_parent(&survey->host, mount) : NULL;
	if (major(dev) && mount && boot_mounts_another(mount))
		own = format("/etc/fstab has another device for %s", mount->point);
	else if (major(dev))
		own = why_device_is_late(survey, dev, mount ? mount->point : NULL);
	reason = !own && parent ? why_late(survey, parent->dev) : intern(own);
	survey->devices.all[index].why_late = reason;
	if (reason)
		survey->any_late = true;
	return reason;
}

/* @where says which object of the process is meant. Each cause is told once for a process. */
static void block(struct survey *survey, struct blocker where, const char *what, const char *cause)
{
	char *reason __autofree = format("%s %s", what, cause);

	where.pid = survey->pid;
	if (texts_add_new(&survey->causes, cause))
		record_block_process(survey->rec, where, reason);
}

/* Lists, for volumes_await(), the mounts from @mount down that the boot does not wait for. */
static void note_use(struct survey *survey, const struct mount *mount)
{
	for (; mount && texts_add_new(&survey->seen, mount->point);
	     mount = mounts_parent(&survey->host, mount)) {
		if (!major(mount->dev) || boot_awaits(mount->point))
			continue;
		*list_add(&survey->rec->volumes) = (struct volume){
			.device = internf("%u:%u", major(mount->dev), minor(mount->dev)),
			.point = boot_mounts(mount->point) ? mount->point : NULL,
		};
	}
}

static void check_device(struct survey *survey, struct blocker where, const char *what, dev_t dev)
{
	char *cause __autofree = NULL;
	const char *why = why_late(survey, dev);

	if (!why) {
		note_use(survey, mounts_first_of(&survey->host, dev));
		return;
	}
	cause = format("is on a volume that the next boot will not have in time: %s", why);
	block(survey, where, what, cause);
}

static void check_watches(struct survey *survey, struct blocker where, pid_t thread)
{
	char *path __autofree = format("/proc/%d/fdinfo/%d", thread, where.fd);
	char *info __autofree = read_file(path);

	for (char *s = info; s && (s = strstr(s, " sdev:")); s++) {
		unsigned long dev = strtoul(s + strlen(" sdev:"), NULL, 16);

		check_device(survey, where, "a watched file",
			     makedev(dev >> KERNEL_MINOR_BITS, dev % (1 << KERNEL_MINOR_BITS)));
	}
}

/* The mode of a link in /proc tells how its file was opened. */
static void check_writer(struct survey *survey, struct blocker where, const char *link,
			 const char *path, dev_t dev)
{
	const struct mount *mount = mounts_first_of(&survey->host, dev);
	struct stat st;

	if (where.kind != BLOCKER_TASK && mount && !lstat(link, &st) && st.st_mode & 0200 &&
	    boot_mounts_read_only(mount->point))
		block(survey, where, path, "is open for writing, and /etc/fstab mounts its volume read-only");
}

/* Asks no server, which might not answer. Returns whether @link is an inotify instance. */
static bool check_link(struct survey *survey, struct blocker where, const char *link)
{
	char path[PATH_MAX] = "";
	struct statx st;
	dev_t dev;

	if (readlink(link, path, sizeof(path) - 1) < 0 || *path != '/')
		return !strcmp(path, "anon_inode:inotify");
	if (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, 0, &st))
		return false;
	if (st.stx_attributes & STATX_ATTR_ENCRYPTED)
		block(survey, where, path, "is encrypted with fscrypt, and the next boot will not have its key");
	dev = makedev(st.stx_dev_major, st.stx_dev_minor);
	if (S_ISREG(st.stx_mode))
		check_writer(survey, where, link, path, dev);
	check_device(survey, where, path, dev);
	return false;
}

static void check_links(struct survey *survey, pid_t thread)
{
	char *pattern __autofree = format("/proc/%d/{fd/*,map_files/*,cwd,root}", thread);
	glob_t links = {};

	glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &links);
	for (size_t i = 0; i < links.gl_pathc; i++) {
		struct blocker where = { .kind = BLOCKER_TASK };
		const char *link = links.gl_pathv[i];

		if (sscanf(link, "/proc/%*d/fd/%d", &where.fd) == 1)
			where.kind = BLOCKER_FD;
		else if (sscanf(link, "/proc/%*d/map_files/%lx-%lx", &where.start, &where.end) == 2)
			where.kind = BLOCKER_MAPPING;
		if (check_link(survey, where, link))
			check_watches(survey, where, thread);
	}
	globfree(&links);
}

/* Only a copy of a Unix socket leads to the file that is its name. */
static void check_socket_name(struct survey *survey, pid_t pid, int fd)
{
	int pidfd = pidfd_open(pid, 0), copy = pidfd_getfd(pidfd, fd, 0);
	int domain = AF_UNSPEC, file = -1;
	socklen_t len = sizeof(domain);

	if (!getsockopt(copy, SOL_SOCKET, SO_DOMAIN, &domain, &len) && domain == AF_UNIX)
		file = ioctl(copy, SIOCUNIXFILE);
	if (file >= 0) {
		char *link __autofree = format("/proc/self/fd/%d", file);

		check_link(survey, (struct blocker){ .kind = BLOCKER_FD, .fd = fd }, link);
		close(file);
	}
	close(copy);
	close(pidfd);
}

/* Other files are not copied, since closing a copy may flush them. */
static void check_socket_names(struct survey *survey, pid_t pid)
{
	char *pattern __autofree = format("/proc/%d/fd/*", pid);
	glob_t links = {};
	struct stat st;

	glob(pattern, GLOB_NOSORT, NULL, &links);
	for (size_t i = 0; i < links.gl_pathc; i++)
		if (!stat(links.gl_pathv[i], &st) && S_ISSOCK(st.st_mode))
			check_socket_name(survey, pid, atoi(basename(links.gl_pathv[i])));
	globfree(&links);
}

/* A namespace can go without its copies of the host's mounts, but not without its own. */
static void check_own_mounts(struct survey *survey, pid_t thread)
{
	char *link __autofree = format("/proc/%d/ns/mnt", thread);
	struct blocker where = { .kind = BLOCKER_TASK };
	char name[NAME_MAX] = "";
	struct mounts mounts __autoclear = {};

	if (readlink(link, name, sizeof(name) - 1) < 0 || !texts_add_new(&survey->seen, name))
		return;
	mounts = mounts_of(thread);
	for_each(mount, &mounts) {
		char *what __autofree = format("its mount %s", mount->point);
		const struct mount *parent = mounts_parent(&mounts, mount);

		if (mounts_copy_of(&survey->host, mount))
			continue;
		check_device(survey, where, what, mount->dev);
		if (parent)
			check_device(survey, where, what, parent->dev);
	}
}

static void check_process(struct survey *survey, pid_t pid)
{
	pid_t thread = process_live_thread(pid);

	survey->pid = pid;
	check_links(survey, thread);
	check_own_mounts(survey, thread);
	if (survey->any_late)
		check_socket_names(survey, pid);
	list_clear(&survey->causes);
}

/* Goes by the record's processes. */
void volumes_check(struct record *rec)
{
	struct survey survey = { .rec = rec, .host = mounts_of(getpid()) };

	list_clear(&rec->volumes);
	boot_check_fstab(rec);
	for_each(mount, &survey.host)
		why_late(&survey, mount->dev);
	for_each(process, &rec->processes)
		check_process(&survey, process->pid);
	list_clear(&survey.seen);
	list_clear(&survey.devices);
	list_clear(&survey.host);
}

static bool has_come(const struct volume *volume)
{
	struct mounts mounts __autoclear = {};

	if (!volume->point)
		return file_exists("/sys/dev/block/%s", volume->device);
	mounts = mounts_of(getpid());
	for_each(mount, &mounts)
		if (major(mount->dev) && !strcmp(mount->point, volume->point))
			return true;
	return false;
}

/* Before the restore, which could otherwise overtake the probe of a disk, or its fsck. */
void volumes_await(struct record *rec)
{
	int64_t deadline = monotonic_us() + AWAIT_US;

	for_each(volume, &rec->volumes) {
		char *unit __autofree = volume->point ? mount_unit(volume->point) : NULL;

		/* It may be an automount, which waits for its first use. */
		if (unit)
			systemd_start(unit);
	}
	for_each(volume, &rec->volumes)
		while (!has_come(volume) && monotonic_us() < deadline)
			usleep(POLL_US);
}
