// SPDX-License-Identifier: GPL-2.0
/* The neighbours and forwarding entries that were configured. The others are learned again. */
#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>

#include "machine/network/network.h"

#include <linux/if_ether.h>

static const struct attr_rule neighbour_schema[NR_ATTRS] = {
	KEEP(NDA_DST), KEEP(NDA_LLADDR), KEEP(NDA_PROTOCOL), KEEP(NDA_VLAN),
	FIXED(NDA_FDB_EXT_ATTRS, ABSENT), DROP(NDA_FLAGS_EXT), DROP(NDA_CACHEINFO),
	DROP(NDA_PROBES), DROP(NDA_MASTER),
};

static const struct nlattr *neighbour_attr(const struct nlmsghdr *message, uint16_t type)
{
	return message_attr(message, sizeof(struct ndmsg), type);
}

static char *describe_neighbour(struct network *n, const struct nlmsghdr *message)
{
	const struct ndmsg *header = mnl_nlmsg_get_payload(message);
	char *address = format_address(header->ndm_family, neighbour_attr(message, NDA_DST));
	char *text = format("the neighbour %s on %s", address, link_name(n, header->ndm_ifindex));

	free(address);
	return text;
}

static void read_neighbours(struct network *n)
{
	struct ndmsg *header;

	begin_dump(n, RTM_GETNEIGH);
	distil_dump(n);
	header = begin_dump(n, RTM_GETNEIGH);
	header->ndm_flags = NTF_PROXY;
	distil_dump(n);
}

/* The kernel itself uses NUD_NOARP wherever there is nothing to resolve. */
static bool is_configured(struct network *n, const struct ndmsg *header)
{
	const struct link *link = find_link(n, header->ndm_ifindex);

	if (header->ndm_flags & NTF_PROXY || header->ndm_state & NUD_PERMANENT)
		return true;
	return header->ndm_state & NUD_NOARP && header->ndm_type == RTN_UNICAST && link &&
	       !(link->flags & (IFF_NOARP | IFF_LOOPBACK | IFF_POINTOPOINT)) &&
	       link_attr(link, IFLA_ADDRESS);
}

static void keep_neighbour(struct network *n, uint8_t flags)
{
	const struct ndmsg *header = mnl_nlmsg_get_payload(n->dumped);

	begin_object(n, &(struct ndmsg){
		.ndm_family = header->ndm_family,
		.ndm_ifindex = header->ndm_ifindex,
		/* A dump gives a proxy no state. Only a permanent one outlasts the carrier. */
		.ndm_state = flags & NTF_PROXY ? NUD_PERMANENT : header->ndm_state,
		.ndm_flags = flags,
	});
	copy_kept_attrs(n, neighbour_schema);
	keep_object(n, 0);
}

static void distil_neighbour(struct network *n, const struct nlmsghdr *dumped)
{
	const struct ndmsg *header = mnl_nlmsg_get_payload(dumped);

	if (header->ndm_flags & NTF_EXT_LEARNED || value_of(neighbour_attr(dumped, NDA_FLAGS_EXT)))
		refuse_object(n, "is managed or externally learned, and cannot be carried");
	else if (is_configured(n, header))
		keep_neighbour(n, header->ndm_flags & (NTF_PROXY | NTF_ROUTER));
}

const struct topic neighbours = {
	.name = "neighbours",
	.type = RTM_NEWNEIGH,
	.header_len = sizeof(struct ndmsg),
	.flags = NLM_F_CREATE | NLM_F_REPLACE,
	.read = read_neighbours,
	.distil = distil_neighbour,
	.describe = describe_neighbour,
};

static char *describe_entry(struct network *n, const struct nlmsghdr *message)
{
	const struct ndmsg *header = mnl_nlmsg_get_payload(message);
	const uint8_t *mac = mnl_attr_get_payload(neighbour_attr(message, NDA_LLADDR));

	return format("the forwarding entry for %02x:%02x:%02x:%02x:%02x:%02x on %s", mac[0],
		      mac[1], mac[2], mac[3], mac[4], mac[5], link_name(n, header->ndm_ifindex));
}

/* The entries without a master are the addresses that a link listens to, for its users. */
static void distil_entry(struct network *n, const struct nlmsghdr *dumped)
{
	const struct ndmsg *header = mnl_nlmsg_get_payload(dumped);
	int bridge = value_of(neighbour_attr(dumped, NDA_MASTER));

	if (!bridge)
		return;
	if (header->ndm_flags & NTF_EXT_LEARNED)
		refuse_object(n, "is externally learned, and cannot be carried");
	else if (header->ndm_state & (NUD_PERMANENT | NUD_NOARP))
		keep_neighbour(n, (header->ndm_flags & NTF_STICKY) |
				  (header->ndm_ifindex == bridge ? NTF_SELF : NTF_MASTER));
}

const struct topic bridge_fdb = {
	.name = "forwarding entries",
	.type = RTM_NEWNEIGH,
	.family = AF_BRIDGE,
	.header_len = sizeof(struct ndmsg),
	.flags = NLM_F_CREATE | NLM_F_REPLACE,
	.removes = true,
	.distil = distil_entry,
	.describe = describe_entry,
};

/*
 * Nothing tells an address that was added by hand from one that a link above has asked for. But
 * those of the second sort are back before this topic is replayed.
 */
static void distil_unicast_address(struct network *n, const struct nlmsghdr *dumped)
{
	const struct ndmsg *header = mnl_nlmsg_get_payload(dumped);
	const struct nlattr *address = neighbour_attr(dumped, NDA_LLADDR);
	const struct link *link = find_link(n, header->ndm_ifindex);

	if (link && !is_kind(link, "bridge") && header->ndm_flags == NTF_SELF &&
	    header->ndm_state == NUD_PERMANENT && !neighbour_attr(dumped, NDA_MASTER) &&
	    address && !(*(const uint8_t *)mnl_attr_get_payload(address) & 1))
		keep_neighbour(n, NTF_SELF);
}

const struct topic unicast_addresses = {
	.name = "unicast addresses",
	.type = RTM_NEWNEIGH,
	.family = AF_BRIDGE,
	.header_len = sizeof(struct ndmsg),
	.flags = NLM_F_CREATE | NLM_F_EXCL,
	.drifts = true,
	.distil = distil_unicast_address,
	.describe = describe_entry,
};

/* Only this file tells the addresses that were added by hand, as lldpd does, from the others. */
static void read_multicast_addresses(struct network *n)
{
	FILE *file = fopen("/proc/self/net/dev_mcast", "re");
	struct ndmsg header = {};
	char hex[2 * ETH_ALEN + 1];
	int by_hand;

	while (file && fscanf(file, "%d %*s %*d %d %12s%*[^\n]", &header.ndm_ifindex, &by_hand,
			      hex) == 3) {
		uint8_t mac[ETH_ALEN];

		if (!by_hand || !find_link(n, header.ndm_ifindex))
			continue;
		parse_hex(hex, mac, sizeof(mac));
		mnl_attr_put(begin_object(n, &header), NDA_LLADDR, sizeof(mac), mac);
		keep_object(n, 0);
	}
	if (file)
		fclose(file);
}

static int add_multicast_address(struct network *n, const struct nlmsghdr *saved)
{
	const struct ndmsg *header = mnl_nlmsg_get_payload(saved);
	const struct link *link = find_link(n, header->ndm_ifindex);
	struct ifreq request = {};

	memcpy(request.ifr_hwaddr.sa_data, mnl_attr_get_payload(neighbour_attr(saved, NDA_LLADDR)),
	       ETH_ALEN);
	return link_ioctl(n, link, SIOCADDMULTI, &request) ? reject_request(n, strerror(errno)) : 0;
}

const struct topic multicast_addresses = {
	.name = "multicast addresses",
	.header_len = sizeof(struct ndmsg),
	.read = read_multicast_addresses,
	.describe = describe_entry,
	.add = add_multicast_address,
};
