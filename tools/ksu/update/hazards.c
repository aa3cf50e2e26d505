// SPDX-License-Identifier: GPL-2.0
/*
 * Warns of what kept processes use and a boot would not bring back. What a boot
 * will do can only be guessed, so none of this blocks an update.
 */
#include <arpa/inet.h>
#include <glob.h>
#include <limits.h>
#include <linux/rtnetlink.h>
#include <mntent.h>
#include <string.h>
#include <unistd.h>

#include "policy.h"

#define NETWORK_CONFIGURATION								\
	"/etc/network", "/etc/systemd/network", "/usr/lib/systemd/network", "/etc/netplan",	\
	"/etc/NetworkManager/system-connections", "/etc/sysconfig/network-scripts",	\
	"/etc/dhcpcd.conf", "/etc/rc.local", "/proc/cmdline"

/* The first kept process of which @uses says so, or NULL. */
static json_object *find_user(struct record *rec, bool (*uses)(pid_t pid, const char *what),
			      const char *what)
{
	json_object *processes = get(rec->json, "/processes"), *process;

	for_each_item(process, processes)
		if (uses(get_number(process, "/pid"), what))
			return process;
	return NULL;
}

static __printf(3, 4) void warn_of(struct record *rec, json_object *user, const char *fmt, ...)
{
	char *what __autofree = format_rest(fmt);
	const char *unit = get_text(user, "/unit");

	record_warn(rec, "%s%spid %s (%s) uses %s", unit, *unit ? ": " : "",
		    get_text(user, "/pid"), get_text(user, "/comm"), what);
}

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

/* Whether the initrd or systemd mounts it without being told. */
static bool is_system_mount(const char *dir)
{
	static const char *const points[] = { "/", "/usr", "/run", "/run/lock" };
	static const char *const trees[] = {
		"/dev", "/proc", "/sys", "/run/credentials", "/run/user",
	};

	for (size_t i = 0; i < ARRAY_SIZE(points); i++)
		if (!strcmp(dir, points[i]))
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(trees); i++)
		if (lies_in(dir, trees[i]))
			return true;
	return false;
}

static bool fstab_mounts(const char *dir)
{
	FILE *fstab = setmntent("/etc/fstab", "re");
	char strings[2 * PATH_MAX];
	struct mntent entry;
	bool found = false;

	if (!fstab)
		return false;
	while (!found && getmntent_r(fstab, &entry, strings, sizeof(strings)))
		found = lies_in(entry.mnt_dir, dir) && strlen(entry.mnt_dir) <= strlen(dir) + 1 &&
			!hasmntopt(&entry, "noauto");
	endmntent(fstab);
	return found;
}

/* Whether it has a unit that outlasts /run, and that something pulls in. */
static bool unit_mounts(const char *dir)
{
	char *output __autofree = NULL;
	bool lasts = false, wanted = false;

	if (run(&output, "systemctl", "show", "--property=FragmentPath,WantedBy,RequiredBy,TriggeredBy",
		"--", dir))
		return false;
	for (char *rest = output, *value; (value = strsep(&rest, "\n"));) {
		const char *name = strsep(&value, "=");

		if (!value || !*value)
			continue;
		if (strcmp(name, "FragmentPath"))
			wanted = true;
		else
			lasts = !lies_in(value, "/run") || strstr(value, "/systemd/generator");
	}
	return lasts && wanted;
}

static void check_mount(struct record *rec, const struct mntent *mount)
{
	const char *dir = mount->mnt_dir;
	json_object *user;

	if (is_system_mount(dir) || fstab_mounts(dir))
		return;
	user = find_user(rec, uses_directory, dir);
	if (!user || unit_mounts(dir))
		return;
	if (*mount->mnt_fsname == '/')
		warn_of(rec, user, "%s, which a boot would not mount. The restore fails unless %s is there by then: list it in /etc/fstab",
			dir, mount->mnt_fsname);
	else
		warn_of(rec, user, "%s (%s), which a boot would not mount: list it in /etc/fstab",
			dir, mount->mnt_type);
}

static void check_mounts(struct record *rec)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char strings[2 * PATH_MAX];
	struct mntent mount;

	if (!mounts)
		return;
	while (getmntent_r(mounts, &mount, strings, sizeof(strings)))
		check_mount(rec, &mount);
	endmntent(mounts);
}

/* How long after the kernel's start the boot was over; 0 if it is not. */
static int64_t boot_duration_us(void)
{
	char *output __autofree = NULL;
	struct ksu_state_info info = {};

	if (run(&output, "systemctl", "show", "--value", "--property=FinishTimestampMonotonic") ||
	    !atoll(output))
		return 0;
	/* That clock has run on through updates. */
	ksu_state(&info);
	return atoll(output) - info.boot_ns / 1000;
}

static bool is_configured(const char *address)
{
	char *pattern __autofree = format("^[^#]*\\<%s\\>", address);
	char *output __autofree = NULL;

	return !run(&output, "grep", "-Riqs", "--devices=skip", pattern, NETWORK_CONFIGURATION);
}

static bool is_among_owners(pid_t pid, const char *sockets)
{
	char *owner __autofree = format(",pid=%d,", pid);

	return strstr(sockets, owner);
}

static void check_address(struct record *rec, const char *address)
{
	char *filter __autofree = format("[%s]", address);
	char *sockets __autofree = NULL;
	json_object *user;

	if (is_configured(address))
		return;
	if (run(&sockets, "ss", "-Hatunp", "src", strchr(address, ':') ? filter : address)) {
		record_warn(rec, "cannot tell what uses %s, which a boot would not add: %s", address,
			    sockets);
		return;
	}
	user = find_user(rec, is_among_owners, sockets);
	if (user)
		warn_of(rec, user, "the address %s, which a boot would not add: put it in the network's configuration",
			address);
}

static void *find_attribute(struct nlmsghdr *message, unsigned short type)
{
	struct rtattr *attr = IFA_RTA(NLMSG_DATA(message));

	for (int len = IFA_PAYLOAD(message); RTA_OK(attr, len); attr = RTA_NEXT(attr, len))
		if (attr->rta_type == type)
			return RTA_DATA(attr);
	return NULL;
}

/* A lease will be had again, and whatever the last boot added the next will too. */
static void check_if_late(struct record *rec, struct nlmsghdr *message, int64_t boot_us)
{
	const struct ifaddrmsg *header = NLMSG_DATA(message);
	const struct ifa_cacheinfo *times = find_attribute(message, IFA_CACHEINFO);
	void *local = find_attribute(message, IFA_LOCAL) ?: find_attribute(message, IFA_ADDRESS);
	char address[INET6_ADDRSTRLEN];

	if ((header->ifa_flags & IFA_F_PERMANENT) && header->ifa_scope < RT_SCOPE_LINK &&
	    times && times->cstamp * 10000LL > boot_us &&
	    local && inet_ntop(header->ifa_family, local, address, sizeof(address)))
		check_address(rec, address);
}

static void read_addresses(struct record *rec, int fd, int64_t boot_us)
{
	struct nlmsghdr buffer[2048], *message;
	ssize_t len;

	while ((len = recv(fd, buffer, sizeof(buffer), 0)) > 0) {
		for (message = buffer; NLMSG_OK(message, len); message = NLMSG_NEXT(message, len)) {
			if (message->nlmsg_type != RTM_NEWADDR)
				return;
			check_if_late(rec, message, boot_us);
		}
	}
}

/* Only netlink tells when an address was added. */
static void check_addresses(struct record *rec)
{
	const struct {
		struct nlmsghdr header;
		struct ifaddrmsg body;
	} request = {
		.header.nlmsg_len = sizeof(request),
		.header.nlmsg_type = RTM_GETADDR,
		.header.nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP,
	};
	int64_t boot_us = boot_duration_us();
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

	if (fd < 0)
		return;
	if (boot_us && send(fd, &request, sizeof(request), 0) > 0)
		read_addresses(rec, fd, boot_us);
	close(fd);
}

/* Goes by the record's "processes". */
void hazards_warn(struct record *rec)
{
	check_mounts(rec);
	check_addresses(rec);
}
