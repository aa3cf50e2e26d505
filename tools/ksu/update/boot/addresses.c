// SPDX-License-Identifier: GPL-2.0
/* The addresses that kept processes use, and that a boot would not add. */
#include <arpa/inet.h>
#include <linux/rtnetlink.h>
#include <string.h>
#include <unistd.h>

#include "boot/boot.h"
#include "lib/syscalls.h"
#include "lib/systemd.h"
#include "machine/netlink.h"
#include "record/blocker.h"

#define NETWORK_CONFIGURATION								\
	"/etc/network", "/etc/systemd/network", "/usr/lib/systemd/network", "/etc/netplan",	\
	"/etc/NetworkManager/system-connections", "/etc/sysconfig/network-scripts",	\
	"/etc/dhcpcd.conf", "/etc/keepalived", "/etc/wireguard", "/etc/rc.local", "/proc/cmdline"
#define BOOT_ADDRESSES	RUN_DIR "/boot-addresses"
#define LEASES "/var/lib/dhcp", "/run/systemd/netif/leases"
#define NO_BACKUPS \
	"--exclude=*~", "--exclude=*.bak", "--exclude=*.dpkg-*", "--exclude=*.old", "--exclude=*.orig"

/* @late: It was added after the boot. */
struct address {
	const char *text;
	bool late;
};

struct addresses {
	LIST_MEMBERS(struct address);
};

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

	if (is_configured(address))
		return;
	if (run(&sockets, "ss", "-Hatunp", "src", strchr(address, ':') ? filter : address)) {
		record_block(rec, BLOCKER_SYSTEM,
			     "cannot tell what uses %s, which a boot would not add: %s", address,
			     sockets);
		return;
	}
	reason = format("it uses the address %s, which a boot would not add. Put that in the network's configuration",
			address);
	for_each(process, &rec->processes) {
		struct blocker where = { .kind = BLOCKER_TASK, .pid = process->pid };

		if (is_among_owners(where.pid, sockets))
			record_block_process(rec, where, reason);
	}
}

/*
 * Whether the kernel has made the address, or else dhcpcd or NetworkManager, which
 * add the route for a lease themselves. Other DHCP clients have their leases in files.
 */
static bool is_automatic(const struct nlmsghdr *message)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message);
	const struct nlattr *flags = message_attr(message, sizeof(*header), IFA_FLAGS);
	bool expires = !(header->ifa_flags & IFA_F_PERMANENT);

	if (header->ifa_family == AF_INET6)
		return expires || header->ifa_scope >= RT_SCOPE_LINK;
	return header->ifa_scope >= RT_SCOPE_HOST ||
	       (expires && flags && mnl_attr_get_u32(flags) & IFA_F_NOPREFIXROUTE);
}

static void add_address(struct addresses *addresses, const struct nlmsghdr *message,
			int64_t boot_us)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message);
	const struct nlattr *cache = message_attr(message, sizeof(*header), IFA_CACHEINFO);
	const struct nlattr *local = message_attr(message, sizeof(*header), IFA_LOCAL) ?:
				     message_attr(message, sizeof(*header), IFA_ADDRESS);
	const struct ifa_cacheinfo *times = cache ? mnl_attr_get_payload(cache) : NULL;
	char text[INET6_ADDRSTRLEN];

	if (is_automatic(message) || !local ||
	    !inet_ntop(header->ifa_family, mnl_attr_get_payload(local), text, sizeof(text)))
		return;
	*list_add(addresses) = (struct address){
		.text = intern(text),
		.late = boot_us && times && times->cstamp * 10000LL > boot_us,
	};
}

/* Only netlink tells when an address was added. */
static int read_addresses(struct addresses *addresses)
{
	int64_t boot_us = boot_duration_us();
	struct items replies __autoitems = {};
	struct netlink nl __autoclose = {};

	if (netlink_open(&nl, NETLINK_ROUTE))
		return -1;
	netlink_begin(&nl, RTM_GETADDR, 0, sizeof(struct ifaddrmsg));
	if (netlink_dump(&nl, &replies, 0))
		return -1;
	items_for_each(reply, replies)
		add_address(addresses, message_of(reply), boot_us);
	return 0;
}

/* Whatever the last boot has added, the next will too. */
void addresses_check(struct record *rec)
{
	char *early __autofree = read_file(BOOT_ADDRESSES);
	struct addresses addresses __autoclear = {};

	if (read_addresses(&addresses))
		record_block(rec, BLOCKER_SYSTEM, "cannot list the addresses: %m");
	for_each(address, &addresses) {
		char *line __autofree = format("\n%s\n", address->text);

		if (address->late && !(early && strstr(early, line)))
			check_address(rec, address->text);
	}
}

/* An update of the whole system adds every address anew, and so makes them all look late. */
void addresses_remember(void)
{
	struct addresses addresses __autoclear = {};
	char *early __autofree = format("\n");

	if (!access(BOOT_ADDRESSES, F_OK) || read_addresses(&addresses))
		return;
	for_each(address, &addresses)
		if (!address->late)
			append(&early, "%s\n", address->text);
	replace_file(BOOT_ADDRESSES, early);
}
