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
#include <sys/sysmacros.h>
#include <unistd.h>

#include "boot/volume.h"
#include "common/process.h"
#include "common/systemd.h"
#include "worker/blockers.h"
#include "worker/mounts.h"

#define KERNEL_MINOR_BITS	20
#define AWAIT_US		(60 * 1000000LL)

/**
 * struct survey - the state of one check
 * @rec: Where the blockers go.
 * @host: The host's mounts.
 * @reasons: For each device that has been looked at, why it is late, or null.
 * @any_late: Whether any of those is.
 * @seen: The mount namespaces and mount points that have been looked at, and
 *	the causes that each process has been blocked for.
 * @pid: The process in hand.
 */
struct survey {
	struct record *rec;
	struct mounts host;
	json_object *reasons;
	bool any_late;
	json_object *seen;
	pid_t pid;
};

static bool is_new(struct survey *survey, const char *key)
{
	return !json_object_object_get_ex(survey->seen, key, NULL) &&
	       !json_object_object_add(survey->seen, key, NULL);
}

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
	char *key __autofree = format("%ju", (uintmax_t)dev), *reason __autofree = NULL;
	const struct mount *mount, *parent;
	json_object *known;

	if (json_object_object_get_ex(survey->reasons, key, &known))
		return json_object_get_string(known);
	json_object_object_add(survey->reasons, key, NULL);

	mount = mounts_first_of(&survey->host, dev);
	parent = mount ? mounts_parent(&survey->host, mount) : NULL;
	if (major(dev) && mount && boot_mounts_another(mount))
		reason = format("/etc/fstab has another device for %s", mount->point);
	else if (major(dev))
		reason = why_device_is_late(survey, dev, mount ? mount->point : NULL);
	if (!reason && parent && why_late(survey, parent->dev))
		reason = format("%s", why_late(survey, parent->dev));
	if (!reason)
		return NULL;
	known = must(json_object_new_string(reason));
	json_object_object_add(survey->reasons, key, known);
	survey->any_late = true;
	return json_object_get_string(known);
}

/* @where says which object of the process is meant. Each cause is told once for a process. */
static void block(struct survey *survey, struct ksu_blocker where, const char *what, const char *cause)
{
	char *key __autofree = format("%d %s", survey->pid, cause);
	char *reason __autofree = format("%s %s", what, cause);

	where.pid = survey->pid;
	if (is_new(survey, key))
		blocker_add_process(survey->rec, &where, reason);
}

/* Lists, for volumes_await(), the mounts from @mount down that the boot does not wait for. */
static void note_use(struct survey *survey, const struct mount *mount)
{
	for (; mount && is_new(survey, mount->point); mount = mounts_parent(&survey->host, mount)) {
		char *dev __autofree = format("%u:%u", major(mount->dev), minor(mount->dev));
		json_object *item;

		if (!major(mount->dev) || boot_awaits(mount->point))
			continue;
		item = add_item(survey->rec->json, "/volumes/-");
		set_text(item, "/device", dev);
		set_text(item, "/point", boot_mounts(mount->point) ? mount->point : NULL);
	}
}

static void check_device(struct survey *survey, struct ksu_blocker where, const char *what, dev_t dev)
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

static void check_watches(struct survey *survey, struct ksu_blocker where, pid_t thread)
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
static void check_writer(struct survey *survey, struct ksu_blocker where, const char *link,
			 const char *path, dev_t dev)
{
	const struct mount *mount = mounts_first_of(&survey->host, dev);
	struct stat st;

	if (where.kind != KSU_BLOCKER_TASK && mount && !lstat(link, &st) && st.st_mode & 0200 &&
	    boot_mounts_read_only(mount->point))
		block(survey, where, path, "is open for writing, and /etc/fstab mounts its volume read-only");
}

/* Asks no server, which might not answer. Returns whether @link is an inotify instance. */
static bool check_link(struct survey *survey, struct ksu_blocker where, const char *link)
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
		struct ksu_blocker where = { .kind = KSU_BLOCKER_TASK };
		const char *link = links.gl_pathv[i];

		if (sscanf(link, "/proc/%*d/fd/%d", &where.fd) == 1)
			where.kind = KSU_BLOCKER_FD;
		else if (sscanf(link, "/proc/%*d/map_files/%llx-%llx", &where.start, &where.end) == 2)
			where.kind = KSU_BLOCKER_MAPPING;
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

		check_link(survey, (struct ksu_blocker){ .kind = KSU_BLOCKER_FD, .fd = fd }, link);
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

static bool host_has(struct survey *survey, const struct mount *mount)
{
	for_each_mount(other, &survey->host)
		if (other->dev == mount->dev && !strcmp(other->root, mount->root) &&
		    !strcmp(other->point, mount->point))
			return true;
	return false;
}

/* A namespace can go without its copies of the host's mounts, but not without its own. */
static void check_own_mounts(struct survey *survey, pid_t thread)
{
	char *link __autofree = format("/proc/%d/ns/mnt", thread);
	struct ksu_blocker where = { .kind = KSU_BLOCKER_TASK };
	char name[NAME_MAX] = "";
	struct mounts mounts;

	if (readlink(link, name, sizeof(name) - 1) < 0 || !is_new(survey, name))
		return;
	mounts = mounts_of(thread);
	for_each_mount(mount, &mounts) {
		char *what __autofree = format("its mount %s", mount->point);
		const struct mount *parent = mounts_parent(&mounts, mount);

		if (host_has(survey, mount))
			continue;
		check_device(survey, where, what, mount->dev);
		if (parent)
			check_device(survey, where, what, parent->dev);
	}
	mounts_free(&mounts);
}

static void check_process(struct survey *survey, pid_t pid)
{
	pid_t thread = process_live_thread(pid);

	survey->pid = pid;
	check_links(survey, thread);
	check_own_mounts(survey, thread);
	if (survey->any_late)
		check_socket_names(survey, pid);
}

/* Goes by the record's "processes". */
void volumes_check(struct record *rec)
{
	json_object *processes = get(rec->json, "/processes"), *process;
	struct survey survey = {
		.rec = rec,
		.host = mounts_of(getpid()),
		.reasons = must(json_object_new_object()),
		.seen = must(json_object_new_object()),
	};

	set_empty(rec->json, "/volumes");
	boot_check_fstab(rec);
	served_check(rec);
	for_each_mount(mount, &survey.host)
		why_late(&survey, mount->dev);
	for_each_item(process, processes)
		check_process(&survey, get_number(process, "/pid"));
	json_object_put(survey.seen);
	json_object_put(survey.reasons);
	mounts_free(&survey.host);
}

static bool has_come(json_object *volume)
{
	char *device __autofree = format("/sys/dev/block/%s", get_text(volume, "/device"));
	struct mounts mounts;
	bool mounted = false;

	if (!get(volume, "/point"))
		return !access(device, F_OK);
	mounts = mounts_of(getpid());
	for_each_mount(mount, &mounts)
		mounted |= major(mount->dev) && !strcmp(mount->point, get_text(volume, "/point"));
	mounts_free(&mounts);
	return mounted;
}

/* Before the restore, which could otherwise overtake the probe of a disk, or its fsck. */
void volumes_await(struct record *rec)
{
	json_object *volumes = get(rec->json, "/volumes"), *volume;
	int64_t deadline = monotonic_us() + AWAIT_US;

	for_each_item(volume, volumes) {
		char *unit __autofree = mount_unit(get_text(volume, "/point"));

		/* It may be an automount, which waits for its first use. */
		if (get(volume, "/point"))
			systemd_start(unit);
	}
	for_each_item(volume, volumes)
		while (!has_come(volume) && monotonic_us() < deadline)
			usleep(POLL_US);
}
