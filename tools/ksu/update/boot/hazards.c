// SPDX-License-Identifier: GPL-2.0
/* What kept processes use and a boot would not bring back. */
#include <arpa/inet.h>
#include <glob.h>
#include <limits.h>
#include <linux/rtnetlink.h>
#include <string.h>
#include <unistd.h>

#include "common/policy.h"
#include "boot/volume.h"

#define NETWORK_CONFIGURATION								\
	"/etc/network", "/etc/systemd/network", "/usr/lib/systemd/network", "/etc/netplan",	\
	"/etc/NetworkManager/system-connections", "/etc/sysconfig/network-scripts",	\
	"/etc/dhcpcd.conf", "/etc/keepalived", "/etc/wireguard", "/etc/rc.local", "/proc/cmdline"
#define LEASES "/var/lib/dhcp", "/run/systemd/netif/leases"
#define NO_BACKUPS \
	"--exclude=*~", "--exclude=*.bak", "--exclude=*.dpkg-*", "--exclude=*.old", "--exclude=*.orig"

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

/* The restore mounts it, but only the files that kept processes hold will be there. */
static void check_mount(struct record *rec, const struct mount *mount)
{
	json_object *processes = get(rec->json, "/processes"), *user;

	if (!matches_any_of("tmpfs ramfs", mount->type) || boot_mounts(mount->point))
		return;
	for_each_item(user, processes) {
		const char *unit = get_text(user, "/unit");

		if (!uses_directory(get_number(user, "/pid"), mount->point))
			continue;
		record_warn(rec, "%s%spid %s (%s) uses %s (%s), which a boot would not mount: only its open files would be kept",
			    unit, *unit ? ": " : "", get_text(user, "/pid"), get_text(user, "/comm"),
			    mount->point, mount->type);
		return;
	}
}

static void check_mounts(struct record *rec)
{
	struct mounts mounts = mounts_of(getpid());

	for_each_mount(mount, &mounts)
		check_mount(rec, mount);
	mounts_free(&mounts);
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
	/* Not in a comment, nor as another machine's. */
	char *pattern __autofree =
		format("^(?![-\\s]*(dns|gateway|option|via))[^#]*\\b\\Q%s\\E\\b", address);
	char *output __autofree = NULL;

	return !run(&output, "grep", "-PRiqs", "--devices=skip", NO_BACKUPS, pattern,
		    NETWORK_CONFIGURATION, LEASES);
}

static bool is_among_owners(pid_t pid, const char *sockets)
{
	char *owner __autofree = format(",pid=%d,", pid);

	return strstr(sockets, owner);
}

static void check_address(struct record *rec, const char *address)
{
	char *filter __autofree = format("[%s]", address);
	char *sockets __autofree = NULL, *reason __autofree = NULL;
	json_object *processes = get(rec->json, "/processes"), *process;

	if (is_configured(address))
		return;
	if (run(&sockets, "ss", "-Hatunp", "src", strchr(address, ':') ? filter : address)) {
		reason = format("cannot tell what uses %s, which a boot would not add: %s", address,
				sockets);
		record_blocker(rec, "system", reason);
		return;
	}
	reason = format("it uses the address %s, which a boot would not add. Put that in the network's configuration",
			address);
	for_each_item(process, processes) {
		struct ksu_blocker where = { .kind = KSU_BLOCKER_TASK, .pid = get_number(process, "/pid") };

		if (is_among_owners(where.pid, sockets))
			ksu_block_process(rec, &where, reason);
	}
}

static void *find_attribute(struct nlmsghdr *message, unsigned short type)
{
	struct rtattr *attr = IFA_RTA(NLMSG_DATA(message));

	for (int len = IFA_PAYLOAD(message); RTA_OK(attr, len); attr = RTA_NEXT(attr, len))
		if (attr->rta_type == type)
			return RTA_DATA(attr);
	return NULL;
}

/*
 * Whether the kernel has made the address, or else dhcpcd or NetworkManager, which
 * add the route for a lease themselves. Other DHCP clients have their leases in files.
 */
static bool is_automatic(struct nlmsghdr *message)
{
	const struct ifaddrmsg *header = NLMSG_DATA(message);
	const uint32_t *flags = find_attribute(message, IFA_FLAGS);
	bool expires = !(header->ifa_flags & IFA_F_PERMANENT);

	if (header->ifa_family == AF_INET6)
		return expires || header->ifa_scope >= RT_SCOPE_LINK;
	return header->ifa_scope >= RT_SCOPE_HOST ||
	       (expires && flags && *flags & IFA_F_NOPREFIXROUTE);
}

/* Whatever the last boot added, the next will too. */
static void check_if_late(struct record *rec, struct nlmsghdr *message, int64_t boot_us)
{
	const struct ifaddrmsg *header = NLMSG_DATA(message);
	const struct ifa_cacheinfo *times = find_attribute(message, IFA_CACHEINFO);
	void *local = find_attribute(message, IFA_LOCAL) ?: find_attribute(message, IFA_ADDRESS);
	char address[INET6_ADDRSTRLEN];

	if (!is_automatic(message) && times && times->cstamp * 10000LL > boot_us &&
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

/* As /proc shows it: "unconfined", or profiles that "//&" joins, and then a mode. */
static char *label_of(pid_t pid)
{
	char *path __autofree = format("/proc/%d/attr/apparmor/current", pid);
	char *label = read_file(path), *mode = label ? strrchr(label, '(') : NULL;

	if (mode && mode > label) {
		mode[-1] = '\0';
		return label;
	}
	free(label);
	return NULL;
}

/* The names of the profiles that a boot loads, each between two newlines. */
static char *profiles_of_boot(void)
{
	char *names __autofree = NULL;

	/* It fails for any file that it cannot read, and lists the others all the same. */
	run(&names, "apparmor_parser", "--names", "--", "/etc/apparmor.d");
	return format("\n%s\n", names);
}

static void check_label(struct record *rec, pid_t pid, char **known)
{
	char *label __autofree = label_of(pid);

	for (char *name = label, *next; name; name = next) {
		char *line __autofree = NULL, *reason __autofree = NULL;

		next = strstr(name, "//&");
		if (next) {
			*next = '\0';
			next += strlen("//&");
		}
		*known = *known ?: profiles_of_boot();
		line = format("\n%s\n", name);
		/* The kernel refuses those that complain mode has made up. */
		if (strstr(*known, line) || !strcmp(name, "unconfined") || strstr(name, "//null-"))
			continue;
		reason = format("it has the AppArmor profile %s, which a boot would not load. Put that in /etc/apparmor.d",
				name);
		ksu_block_process(rec, &(struct ksu_blocker){ .kind = KSU_BLOCKER_TASK, .pid = pid },
				  reason);
	}
}

static void check_labels(struct record *rec)
{
	char *known __autofree = NULL;
	json_object *processes = get(rec->json, "/processes"), *process;

	for_each_item(process, processes)
		check_label(rec, get_number(process, "/pid"), &known);
}

/* Goes by the record's "processes". */
void hazards_check(struct record *rec)
{
	volumes_check(rec);
	check_mounts(rec);
	check_addresses(rec);
	check_labels(rec);
}
