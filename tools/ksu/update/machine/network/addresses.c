// SPDX-License-Identifier: GPL-2.0
/* IP addresses, and the labels by which IPv6 chooses among them. */
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "machine/network/network.h"

#include <linux/if_addrlabel.h>

#define DAD_TIMEOUT_US	(5 * 1000000)
#define POLL_US		1000

/* This is in the flags of a saved request, which are not compared. */
#define WAS_TENTATIVE	1

static const struct attr_rule address_schema[NR_ATTRS] = {
	KEEP(IFA_ADDRESS), KEEP(IFA_LOCAL), KEEP(IFA_LABEL), KEEP(IFA_BROADCAST),
	KEEP(IFA_RT_PRIORITY), KEEP(IFA_PROTO), DROP(IFA_CACHEINFO), DROP(IFA_FLAGS),
};

static const struct nlattr *address_attr(const struct nlmsghdr *message, uint16_t type)
{
	return message_attr(message, sizeof(struct ifaddrmsg), type);
}

static char *describe_address(struct network *n, const struct nlmsghdr *message)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message);
	const struct nlattr *local = address_attr(message, IFA_LOCAL) ?:
				     address_attr(message, IFA_ADDRESS);
	char *address __autofree = format_address(header->ifa_family, local);

	return format("the address %s/%u on %s", address, header->ifa_prefixlen,
		      link_name(n, header->ifa_index));
}

static struct nlmsghdr *begin_address(struct network *n, uint32_t flags)
{
	struct ifaddrmsg header = *(struct ifaddrmsg *)mnl_nlmsg_get_payload(n->dumped);
	const struct nlattr *times = address_attr(n->dumped, IFA_CACHEINFO);
	struct ifa_cacheinfo lifetimes = *(struct ifa_cacheinfo *)mnl_attr_get_payload(times);
	struct nlmsghdr *request;

	header.ifa_flags = 0;
	request = begin_object(n, &header);
	copy_kept_attrs(n, address_schema);
	if (flags & IFA_F_DEPRECATED)
		lifetimes.ifa_prefered = 0;
	mnl_attr_put_u32(request, IFA_FLAGS, flags & ~IFA_F_DEPRECATED);
	mnl_attr_put(request, IFA_CACHEINFO, sizeof(lifetimes), &lifetimes);
	return request;
}

static void distil_ipv4(struct network *n, const struct nlmsghdr *dumped)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(dumped);

	if (header->ifa_family == AF_INET) {
		begin_address(n, value_of(address_attr(dumped, IFA_FLAGS)));
		keep_object(n, header->ifa_index);
	} else if (header->ifa_family != AF_INET6) {
		refuse_object(n, "is not an IP address, and cannot be carried");
	}
}

static void distil_ipv6(struct network *n, const struct nlmsghdr *dumped)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(dumped);
	uint32_t flags = value_of(address_attr(dumped, IFA_FLAGS));
	struct link *link = find_link(n, header->ifa_index);
	struct nlmsghdr *request;

	if (link && link->flags & IFF_UP && !(flags & IFA_F_TENTATIVE))
		link->unrouted++;
	if (flags & IFA_F_DADFAILED)
		refuse_object(n, "is a duplicate of another machine's: delete it");
	/*
	 * Only the kernel can make a temporary address, and it makes a new one. The old one serves
	 * its connections until it expires, as an ordinary address that is deprecated.
	 */
	if (flags & IFA_F_TEMPORARY) {
		if (!n->s)
			return;
		flags = IFA_F_DEPRECATED | IFA_F_NOPREFIXROUTE;
	}
	request = begin_address(n, flags & ~(IFA_F_TENTATIVE | IFA_F_OPTIMISTIC | IFA_F_DADFAILED |
					     IFA_F_STABLE_PRIVACY));
	request->nlmsg_flags = flags & IFA_F_TENTATIVE ? WAS_TENTATIVE : 0;
	keep_object(n, (uint64_t)header->ifa_index << 8 | header->ifa_scope);
}

/* The newest address comes first in a dump, and wins a tie when a source is chosen. */
static void read_ipv6(struct network *n)
{
	const struct nlmsghdr **messages __autofree = NULL;
	struct items dump;
	size_t count = 0;

	begin_dump(n, RTM_GETADDR);
	dump = finish_dump(n);
	messages = must(calloc(dump.len / NLMSG_HDRLEN + 1, sizeof(*messages)));
	items_for_each(item, dump)
		messages[count++] = message_of(item);
	while (count)
		distil_message(n, messages[--count]);
	items_free(&dump);
}

static int add_address(struct network *n, const struct nlmsghdr *saved __attr(unused))
{
	const struct nlattr *times = address_attr(n->nl.request, IFA_CACHEINFO);
	struct ifa_cacheinfo *lifetimes = mnl_attr_get_payload(times);

	lifetimes->ifa_valid = time_to_live(n, lifetimes->ifa_valid);
	lifetimes->ifa_prefered = MIN(time_left(n, lifetimes->ifa_prefered), lifetimes->ifa_valid);
	return netlink_call(&n->nl, NULL, 0);
}

/* Returns whether the link has addresses that wait for a carrier, to be checked for duplicates. */
static bool awaits_dad(struct network *n, const struct link *link)
{
	if (link->flags & IFF_RUNNING)
		return false;
	items_for_each(item, saved_objects(n, &ipv6_addresses)) {
		const struct ifaddrmsg *header = mnl_nlmsg_get_payload(request_of(item));

		if (request_of(item)->nlmsg_flags & WAS_TENTATIVE &&
		    (int)header->ifa_index == link->index)
			return true;
	}
	return false;
}

/* IFA_F_NODAD would stay on the address, and not cover the link-local one that the kernel makes. */
void suspend_dad(struct network *n)
{
	hold_sysctl(&n->held, "0", "ipv6/conf/all/accept_dad");
	for_each_link(link, n)
		if (!(link->flags & IFF_LOOPBACK) && !awaits_dad(n, link))
			hold_sysctl(&n->held, "0", "ipv6/conf/%s/accept_dad", link->name);
}

static bool is_any_tentative(struct network *n)
{
	bool found = false;
	struct items dump;

	n->topic = &ipv6_addresses;
	begin_dump(n, RTM_GETADDR);
	dump = finish_dump(n);
	items_for_each(item, dump) {
		const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message_of(item));
		const struct link *link = find_link(n, header->ifa_index);

		found |= header->ifa_flags & IFA_F_TENTATIVE && link && !awaits_dad(n, link);
	}
	items_free(&dump);
	return found;
}

/* Even without the detection, an address is tentative until a worker has looked at it. */
void await_addresses(struct network *n)
{
	int64_t deadline = monotonic_us() + DAD_TIMEOUT_US;

	for_each_network(each, n)
		while (!has_failed(n) && is_any_tentative(each) && monotonic_us() < deadline)
			usleep(POLL_US);
}

#define ADDRESS_TOPIC					\
	.name = "addresses",				\
	.type = RTM_NEWADDR,				\
	.header_len = sizeof(struct ifaddrmsg),		\
	.flags = NLM_F_CREATE | NLM_F_EXCL,		\
	.timer = IFA_CACHEINFO,				\
	.removes = true,				\
	.describe = describe_address,			\
	.add = add_address

const struct topic ipv4_addresses = { ADDRESS_TOPIC, .distil = distil_ipv4 };
const struct topic ipv6_addresses = {
	ADDRESS_TOPIC, .family = AF_INET6, .read = read_ipv6, .distil = distil_ipv6,
};

static char *describe_label(struct network *n __attr(unused), const struct nlmsghdr *message)
{
	const struct ifaddrlblmsg *header = mnl_nlmsg_get_payload(message);
	const struct nlattr *attr = message_attr(message, sizeof(*header), IFAL_ADDRESS);
	char *prefix = format_address(AF_INET6, attr);
	char *text = format("the address label for %s/%u", prefix, header->ifal_prefixlen);

	free(prefix);
	return text;
}

static void distil_label(struct network *n, const struct nlmsghdr *dumped)
{
	static const struct attr_rule schema[NR_ATTRS] = { KEEP(IFAL_ADDRESS), KEEP(IFAL_LABEL) };
	const struct ifaddrlblmsg *header = mnl_nlmsg_get_payload(dumped);

	/* The kernel does not remove the labels of a link that is gone. */
	if (header->ifal_index && !find_link(n, header->ifal_index))
		return;
	begin_object(n, &(struct ifaddrlblmsg){
		.ifal_family = AF_INET6,
		.ifal_prefixlen = header->ifal_prefixlen,
		.ifal_index = header->ifal_index,
	});
	copy_kept_attrs(n, schema);
	keep_object(n, 0);
}

const struct topic address_labels = {
	.name = "address labels",
	.type = RTM_NEWADDRLABEL,
	.family = AF_INET6,
	.header_len = sizeof(struct ifaddrlblmsg),
	.removes = true,
	.distil = distil_label,
	.describe = describe_label,
};
