// SPDX-License-Identifier: GPL-2.0
/* Creates the virtual links, each with its old index and name, and after its lower link. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "machine/network/network.h"

#include <linux/if_tun.h>
#include <linux/veth.h>

/* A link has these on its way to its namespace. No far end has this index, as lo has none. */
#define TRANSIT_INDEX	(INT_MAX - 1)
#define TRANSIT_NAME	"ksu-transit"

int open_tun(const struct link *link)
{
	struct ifreq request = { .ifr_flags = value_of(nested_attr(link->data, IFLA_TUN_TYPE)) };
	int fd = open("/dev/net/tun", O_RDWR | O_CLOEXEC);

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", link->name);
	if (!value_of(nested_attr(link->data, IFLA_TUN_PI)))
		request.ifr_flags |= IFF_NO_PI;
	if (value_of(nested_attr(link->data, IFLA_TUN_VNET_HDR)))
		request.ifr_flags |= IFF_VNET_HDR;
	if (value_of(nested_attr(link->data, IFLA_TUN_MULTI_QUEUE)))
		request.ifr_flags |= IFF_MULTI_QUEUE;
	if (fd < 0 || (!ioctl(fd, TUNSETIFINDEX, &link->index) && !ioctl(fd, TUNSETIFF, &request)))
		return fd;
	close(fd);
	return -1;
}

/* The kernel attaches the descriptors later. It then clears IFF_PERSIST, if that was clear. */
static void create_tun(struct network *n, const struct link *link)
{
	const struct nlattr *owner = nested_attr(link->data, IFLA_TUN_OWNER);
	const struct nlattr *group = nested_attr(link->data, IFLA_TUN_GROUP);
	int fd = open_tun(link);

	if (fd < 0 || ioctl(fd, TUNSETPERSIST, 1UL) ||
	    (owner && ioctl(fd, TUNSETOWNER, (unsigned long)value_of(owner))) ||
	    (group && ioctl(fd, TUNSETGROUP, (unsigned long)value_of(group))))
		network_fail(n, "cannot create the link %s: %m", link->name);
	close(fd);
}

static void put_identity(struct nlmsghdr *request, const struct link *link)
{
	const struct nlattr *address = own_address(link);

	mnl_attr_put_strz(request, IFLA_IFNAME, link->name);
	copy_attr(request, link_attr(link, IFLA_NUM_TX_QUEUES));
	copy_attr(request, link_attr(link, IFLA_NUM_RX_QUEUES));
	/* A VLAN follows the address of its lower link, until it is given one. */
	if (address && !is_kind(link, "vlan"))
		mnl_attr_put(request, IFLA_ADDRESS, mnl_attr_get_payload_len(address),
			     mnl_attr_get_payload(address));
}

static struct nlattr *begin_peer(struct nlmsghdr *request, int index)
{
	struct nlattr *nest = mnl_attr_nest_start(request, VETH_INFO_PEER);
	struct ifinfomsg *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));

	header->ifi_index = index;
	return nest;
}

/* In a rehearsal, a veth stands in for a NIC, and for a veth whose peer is not known. */
static bool is_stood_in_for(const struct link *link, const struct link *other)
{
	return link->nic || (is_kind(link, "veth") && !other);
}

static int index_of_far_end(const struct link *link)
{
	return INT_MAX - link->index;
}

/* An MTU this small keeps IPv6 off the far end of a stand-in. */
static void put_far_end(struct nlmsghdr *request, const struct link *link)
{
	struct nlattr *nest = begin_peer(request, index_of_far_end(link));

	mnl_attr_put_strz(request, IFLA_IFNAME, "ksu-cable%d");
	mnl_attr_put_u32(request, IFLA_MTU, ETH_MIN_MTU);
	mnl_attr_nest_end(request, nest);
}

static int raise_far_end(struct netlink *nl, const struct link *link)
{
	struct nlmsghdr *request = begin_link_request(nl, RTM_NEWLINK, 0, index_of_far_end(link));
	struct ifinfomsg *header = mnl_nlmsg_get_payload(request);

	header->ifi_flags = IFF_UP;
	header->ifi_change = IFF_UP;
	return netlink_call(nl, NULL, 0);
}

static void put_peer(struct nlmsghdr *request, const struct link *peer)
{
	struct nlattr *nest = begin_peer(request, peer->index);

	put_identity(request, peer);
	mnl_attr_put_u32(request, IFLA_NET_NS_FD, peer->network->ns->fd);
	mnl_attr_nest_end(request, nest);
}

static void put_kind(struct nlmsghdr *request, const struct link *link, const struct link *other)
{
	struct nlattr *info = mnl_attr_nest_start(request, IFLA_LINKINFO), *data;
	const struct nlattr *attr;

	mnl_attr_put_strz(request, IFLA_INFO_KIND, link->nic ? "veth" : link->kind);
	data = mnl_attr_nest_start(request, IFLA_INFO_DATA);
	if (is_stood_in_for(link, other)) {
		put_far_end(request, link);
	} else if (is_kind(link, "veth")) {
		put_peer(request, other);
	} else if (link->data) {
		const struct attr_rule *schema = find_kind(link->kind)->schema;

		mnl_attr_for_each_nested(attr, link->data)
			if (schema && attr->nla_type < NR_ATTRS &&
			    schema[attr->nla_type].use == USE_CREATE)
				copy_attr(request, attr);
	}
	mnl_attr_nest_end(request, data);
	mnl_attr_nest_end(request, info);
}

/* @other is the peer of a veth, or the lower link, which must be in the namespace of @nl. */
static int request_link(struct netlink *nl, const struct link *link, const struct link *other)
{
	struct nlmsghdr *request = begin_link_request(nl, RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL,
						      link->index);

	put_identity(request, link);
	mnl_attr_put_u32(request, IFLA_NET_NS_FD, link->network->ns->fd);
	if (other && !is_kind(link, "veth"))
		mnl_attr_put_u32(request, IFLA_LINK, other->index);
	put_kind(request, link, other);
	if (netlink_call(nl, NULL, 0))
		return -1;
	if (is_stood_in_for(link, other) && link->flags & IFF_LOWER_UP)
		return raise_far_end(nl, link);
	return 0;
}

/*
 * The kernel rejects an index that is taken in the namespace of the lower link, even for a link
 * that is to be in another. A move can give it that index, but waits for grace periods.
 */
static int request_upper_link(const struct link *link, const struct link *lower)
{
	struct netlink *nl = &lower->network->nl;
	struct link transit = *link;

	if (!request_link(nl, link, lower))
		return 0;
	if (errno != EEXIST || lower->network == link->network)
		return -1;
	transit.network = lower->network;
	transit.index = TRANSIT_INDEX;
	transit.name = TRANSIT_NAME;
	return request_link(nl, &transit, lower) ?:
	       move_link(nl, transit.index, link->network->ns->fd, link->index, link->name);
}

static void create_link(struct link *link)
{
	struct link *other = other_end(link), *lower = is_kind(link, "veth") ? NULL : other;
	struct network *n = link->network;
	struct netlink *nl = lower ? &lower->network->nl : &n->nl;

	if (link->placed || has_failed(n) || link->flags & IFF_LOOPBACK ||
	    (link->nic && !n->r->rehearsal))
		return;
	link->placed = true;
	if (lower)
		create_link(lower);
	else if (other)
		other->placed = true;

	enter_network(n);
	if (is_kind(link, "tun"))
		create_tun(n, link);
	else if (lower ? request_upper_link(link, lower) : request_link(nl, link, other))
		network_fail(n, "cannot create %s %s: %s",
			     link->nic ? "a veth to stand in for" : "the link", link->name,
			     nl->complaint);
}

void create_links(struct network *n)
{
	for_each_link(link, n)
		create_link(link);
}
