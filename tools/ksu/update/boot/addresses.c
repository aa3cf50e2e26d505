// SPDX-License-Identifier: GPL-2.0
/* The addresses that kept processes use, and that a boot would not add. */
#include <arpa/inet.h>
#include <linux/rtnetlink.h>
#include <string.h>
#include <unistd.h>

#include "boot/boot.h"
#include "common/syscalls.h"
#include "common/systemd.h"
#include "worker/blockers.h"

#define NETWORK_CONFIGURATION								\
	"/etc/network", "/etc/systemd/network", "/usr/lib/systemd/network", "/etc/netplan",	\
	"/etc/NetworkManager/system-connections", "/etc/sysconfig/network-scripts",	\
	"/etc/dhcpcd.conf", "/etc/keepalived", "/etc/wireguard", "/etc/rc.local", "/proc/cmdline"
#define BOOT_ADDRESSES	RUN_DIR "/boot-addresses"
#define LEASES "/var/lib/dhcp", "/run/systemd/netif/leases"
#define NO_BACKUPS \
	"--exclude=*~", "--exclude=*.bak", "--exclude=*.dpkg-*", "--exclude=*.old", "--exclude=*.orig"

/* How long after this kernel's start the boot was over; 0 if it is not. */
static int64_t boot_duration_us(void)
{
	int64_t finished = systemd_number(NULL, "FinishTimestampMonotonic");
	struct ksu_state_info info;

	/* That clock has run on through updates. */
	ksu_state(&info);
	return finished ? finished - (int64_t)info.boot_ns / 1000 : 0;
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
			blocker_add_process(rec, &where, reason);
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

/* Adds a line to the text @data for an address that the boot has added. */
static void note_if_early(void *data, const char *address, bool late)
{
	if (!late)
		append(data, "%s\n", address);
}

/* Whatever the last boot added, the next will too. */
static void check_if_late(void *rec, const char *address, bool late)
{
	char *early __autofree = read_file(BOOT_ADDRESSES);
	char *line __autofree = format("\n%s\n", address);

	if (late && !(early && strstr(early, line)))
		check_address(rec, address);
}

typedef void (*visitor_t)(void *data, const char *address, bool late);

static void visit_address(struct nlmsghdr *message, int64_t boot_us, visitor_t visit, void *data)
{
	const struct ifaddrmsg *header = NLMSG_DATA(message);
	const struct ifa_cacheinfo *times = find_attribute(message, IFA_CACHEINFO);
	void *local = find_attribute(message, IFA_LOCAL) ?: find_attribute(message, IFA_ADDRESS);
	char address[INET6_ADDRSTRLEN];

	if (!is_automatic(message) && local &&
	    inet_ntop(header->ifa_family, local, address, sizeof(address)))
		visit(data, address, boot_us && times && times->cstamp * 10000LL > boot_us);
}

static void read_addresses(int fd, int64_t boot_us, visitor_t visit, void *data)
{
	struct nlmsghdr buffer[2048], *message;
	ssize_t len;

	while ((len = recv(fd, buffer, sizeof(buffer), 0)) > 0) {
		for (message = buffer; NLMSG_OK(message, len); message = NLMSG_NEXT(message, len)) {
			if (message->nlmsg_type != RTM_NEWADDR)
				return;
			visit_address(message, boot_us, visit, data);
		}
	}
}

/* Only netlink tells when an address was added. */
static void visit_addresses(visitor_t visit, void *data)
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
	if (send(fd, &request, sizeof(request), 0) > 0)
		read_addresses(fd, boot_us, visit, data);
	close(fd);
}

void addresses_check(struct record *rec)
{
	visit_addresses(check_if_late, rec);
}

/* An update of the whole system adds every address anew, and so makes them all look late. */
void addresses_remember(void)
{
	char *early __autofree = format("\n");

	if (!access(BOOT_ADDRESSES, F_OK))
		return;
	visit_addresses(note_if_early, &early);
	replace_file(BOOT_ADDRESSES, early);
}
