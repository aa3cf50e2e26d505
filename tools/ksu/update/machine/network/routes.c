// SPDX-License-Identifier: GPL-2.0
/* The routes of all tables. */
#include <errno.h>
#include <net/route.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "machine/network/network.h"

/* <linux/ipv6_route.h> has these, but cannot be included beside <net/route.h>. */
#define RTF_PREFIX_RT	0x00080000
#define RTF_EXPIRES	0x00400000
#define RTF_ROUTEINFO	0x00800000
#define RTF_PREF_SHIFT	27

#define RA_FLAGS	(RTF_ADDRCONF | RTF_DEFAULT | RTF_PREFIX_RT | RTF_ROUTEINFO)
#define TICKS_PER_S	100

/*
 * A route that the kernel has learned from a router advertisement. It recognises such a route
 * by flags that netlink neither shows nor sets. If it finds a default route without them, it
 * ignores the rest of every advertisement, and the machine's addresses expire.
 */
struct learned_route {
	struct in6_addr destination, gateway;
	uint32_t prefix_len, metric;
	char link[IFNAMSIZ];
};

/* These belong to the reading in hand. The type of each item is the route's flags. */
static struct items learned_routes;
static bool has_read_learned_routes;

static const struct attr_rule route_schema[NR_ATTRS] = {
	KEEP(RTA_DST), KEEP(RTA_SRC), KEEP(RTA_PRIORITY), KEEP(RTA_PREFSRC), KEEP(RTA_TABLE),
	KEEP(RTA_PREF), DROP(RTA_CACHEINFO), DROP(RTA_MULTIPATH), DROP(RTA_PAD),
	KEEP(RTA_METRICS), KEEP(RTA_OIF), KEEP(RTA_GATEWAY), KEEP(RTA_VIA),
	KEEP(RTA_FLOW), FIXED(RTA_ENCAP, ABSENT), DROP(RTA_ENCAP_TYPE),
};

/* The dump repeats what the nexthop object has. */
static const struct attr_rule indirect_schema[NR_ATTRS] = {
	KEEP(RTA_DST), KEEP(RTA_SRC), KEEP(RTA_PRIORITY), KEEP(RTA_PREFSRC), KEEP(RTA_TABLE),
	KEEP(RTA_PREF), DROP(RTA_CACHEINFO), DROP(RTA_MULTIPATH), DROP(RTA_PAD),
	KEEP(RTA_METRICS), KEEP(RTA_NH_ID), DROP(RTA_OIF), DROP(RTA_GATEWAY),
	DROP(RTA_VIA), DROP(RTA_FLOW), DROP(RTA_ENCAP), DROP(RTA_ENCAP_TYPE),
};

/* The link's sysctls have the MTU and the hop limit too, until they are advertised again. */
static const struct attr_rule learned_schema[NR_ATTRS] = {
	KEEP(RTA_DST), KEEP(RTA_PRIORITY), KEEP(RTA_TABLE), KEEP(RTA_PREF), KEEP(RTA_OIF),
	KEEP(RTA_GATEWAY), DROP(RTA_METRICS), DROP(RTA_CACHEINFO), DROP(RTA_PAD),
};

static const struct nlattr *route_attr(const struct nlmsghdr *message, uint16_t type)
{
	return message_attr(message, sizeof(struct rtmsg), type);
}

static struct in6_addr ipv6_address(const struct nlmsghdr *message, uint16_t type)
{
	const struct nlattr *attr = route_attr(message, type);

	return attr ? *(struct in6_addr *)mnl_attr_get_payload(attr) : in6addr_any;
}

static char *describe_route(struct network *n, const struct nlmsghdr *message)
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(message);
	uint32_t table = value_of(route_attr(message, RTA_TABLE));
	char *to = format_address(header->rtm_family, route_attr(message, RTA_DST));
	char *text = format("the route to %s/%u", to, header->rtm_dst_len);

	if (route_attr(message, RTA_OIF))
		append(&text, " on %s", link_name(n, value_of(route_attr(message, RTA_OIF))));
	if (table != RT_TABLE_MAIN)
		append(&text, " in table %u", table);
	free(to);
	return text;
}

/* To read this file takes quadratic time, so it is left alone unless some route expires. */
static void read_learned_routes(void)
{
	FILE *file = fopen("/proc/self/net/ipv6_route", "re");
	char destination[33], gateway[33], line[256];

	has_read_learned_routes = true;
	while (file && fgets(line, sizeof(line), file)) {
		struct learned_route route = {};
		unsigned int flags;

		if (sscanf(line, "%32s %x %*s %*x %32s %x %*x %*x %x %15s", destination,
			   &route.prefix_len, gateway, &route.metric, &flags, route.link) != 6 ||
		    !(flags & RTF_ADDRCONF))
			continue;
		parse_hex(destination, &route.destination, sizeof(route.destination));
		parse_hex(gateway, &route.gateway, sizeof(route.gateway));
		items_add(&learned_routes, flags & RA_FLAGS, &route, sizeof(route));
	}
	if (file)
		fclose(file);
}

static uint32_t learned_flags(struct network *n, const struct nlmsghdr *dumped)
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(dumped);
	struct learned_route route = {};

	if (header->rtm_table != RT_TABLE_MAIN)
		return 0;
	if (!has_read_learned_routes)
		read_learned_routes();
	route.destination = ipv6_address(dumped, RTA_DST);
	route.gateway = ipv6_address(dumped, RTA_GATEWAY);
	route.prefix_len = header->rtm_dst_len;
	route.metric = value_of(route_attr(dumped, RTA_PRIORITY));
	snprintf(route.link, sizeof(route.link), "%s",
		 link_name(n, value_of(route_attr(dumped, RTA_OIF))));
	items_for_each(item, learned_routes)
		if (!memcmp(item->data, &route, sizeof(route)))
			return item->type;
	return 0;
}

static void read_routes(struct network *n)
{
	has_read_learned_routes = false;
	begin_dump(n, RTM_GETROUTE);
	distil_dump(n);
	items_free(&learned_routes);
	for_each_link(link, n)
		if (n->s && link->unrouted > 0)
			network_fail(n, "the local route of an IPv6 address on %s has been deleted",
				     link->name);
}

/* The other flags of a path tell its state. */
static void copy_paths(struct nlmsghdr *request, const struct nlattr *paths)
{
	struct rtnexthop *path = mnl_attr_get_payload(mnl_nlmsg_get_payload_tail(request));
	int left = mnl_attr_get_payload_len(paths);

	copy_attr(request, paths);
	while (left >= (int)sizeof(*path) && RTNH_OK(path, left)) {
		path->rtnh_flags &= RTNH_F_ONLINK;
		left -= RTNH_ALIGN(path->rtnh_len);
		path = RTNH_NEXT(path);
	}
}

/* Among the routes that agree in all of this, the first is used. */
static uint64_t group_of(const struct nlmsghdr *route)
{
	static const uint16_t keys[] = { RTA_TABLE, RTA_DST, RTA_SRC, RTA_PRIORITY };
	uint64_t hash = hash_bytes(0, mnl_nlmsg_get_payload(route),
				   offsetof(struct rtmsg, rtm_table));

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		hash = hash_attr(hash, route_attr(route, keys[i]));
	return hash;
}

/* Such a route is a part of its address, and no request can make one. */
static bool is_ipv6_address(const struct nlmsghdr *dumped)
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(dumped);

	return header->rtm_family == AF_INET6 && !value_of(route_attr(dumped, RTA_PRIORITY)) &&
	       (header->rtm_type == RTN_LOCAL || header->rtm_type == RTN_ANYCAST);
}

/* Returns the ticks until the route expires, which are negative once it has, or 0 for never. */
static int32_t expiry_of(const struct nlmsghdr *dumped)
{
	const struct nlattr *attr = route_attr(dumped, RTA_CACHEINFO);

	return attr ? ((struct rta_cacheinfo *)mnl_attr_get_payload(attr))->rta_expires : 0;
}

static void distil_route(struct network *n, const struct nlmsghdr *dumped)
{
	struct rtmsg header = *(struct rtmsg *)mnl_nlmsg_get_payload(dumped);
	bool indirect = route_attr(dumped, RTA_NH_ID);
	int32_t expiry = expiry_of(dumped);
	uint32_t learned = expiry ? learned_flags(n, dumped) : 0;
	struct link *link = find_link(n, value_of(route_attr(dumped, RTA_OIF)));
	struct nlmsghdr *request;

	if (header.rtm_family != AF_INET && header.rtm_family != AF_INET6) {
		network_fail(n, "there are %s routes, which cannot be carried",
			     header.rtm_family >= RTNL_FAMILY_IPMR ? "multicast" : "MPLS or other");
		return;
	}
	if (is_ipv6_address(dumped) && header.rtm_type == RTN_LOCAL && link)
		link->unrouted--;
	if (is_ipv6_address(dumped) || expiry < 0)
		return;
	header.rtm_flags &= indirect ? 0 : RTNH_F_ONLINK;
	if (indirect && header.rtm_type == RTN_BLACKHOLE)
		header.rtm_type = RTN_UNICAST;
	if (learned)
		header.rtm_protocol = RTPROT_UNSPEC;

	request = begin_object(n, &header);
	copy_kept_attrs(n, learned ? learned_schema : indirect ? indirect_schema : route_schema);
	if (!indirect && route_attr(dumped, RTA_MULTIPATH))
		copy_paths(request, route_attr(dumped, RTA_MULTIPATH));
	if (learned)
		mnl_attr_put_u32(request, ATTR_NOTE, learned);
	if (expiry)
		mnl_attr_put_u32(request, RTA_EXPIRES, expiry / TICKS_PER_S);
	keep_object(n, group_of(dumped));
}

/* The ioctl can set the flags, though not the protocol. */
static int add_learned_route(struct network *n, uint32_t flags)
{
	const struct nlmsghdr *request = n->nl.request;
	const struct rtmsg *header = mnl_nlmsg_get_payload(request);
	uint64_t seconds = value_of(route_attr(request, RTA_EXPIRES));
	struct in6_rtmsg route = {
		.rtmsg_dst = ipv6_address(request, RTA_DST),
		.rtmsg_dst_len = header->rtm_dst_len,
		.rtmsg_gateway = ipv6_address(request, RTA_GATEWAY),
		.rtmsg_type = RTN_UNICAST,
		.rtmsg_metric = value_of(route_attr(request, RTA_PRIORITY)),
		.rtmsg_info = MIN(seconds * TICKS_PER_S, INT32_MAX),
		.rtmsg_flags = flags | RTF_UP | RTF_EXPIRES |
			       (route_attr(request, RTA_GATEWAY) ? RTF_GATEWAY : 0) |
			       value_of(route_attr(request, RTA_PREF)) << RTF_PREF_SHIFT,
		.rtmsg_ifindex = value_of(route_attr(request, RTA_OIF)),
	};
	int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int ret = ioctl(fd, SIOCADDRT, &route) ? reject_request(n, strerror(errno)) : 0;

	close(fd);
	return ret;
}

static int add_route(struct network *n, const struct nlmsghdr *saved)
{
	const struct nlattr *expiry = route_attr(n->nl.request, RTA_EXPIRES);
	uint32_t learned = value_of(route_attr(saved, ATTR_NOTE));

	if (expiry)
		*(uint32_t *)mnl_attr_get_payload(expiry) = time_to_live(n, value_of(expiry));
	return learned ? add_learned_route(n, learned) : netlink_call(&n->nl, NULL, 0);
}

const struct topic routes = {
	.name = "routes",
	.type = RTM_NEWROUTE,
	.header_len = sizeof(struct rtmsg),
	.flags = NLM_F_CREATE | NLM_F_APPEND,
	.timer = RTA_EXPIRES,
	.removes = true,
	.read = read_routes,
	.distil = distil_route,
	.describe = describe_route,
	.add = add_route,
};
