// SPDX-License-Identifier: GPL-2.0
/* The order in which the network is saved and replayed. */
#include <linux/genetlink.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "machine/attachment.h"
#include "machine/network/network.h"

#define SAVE_TRIES	8

static const struct topic *const topics[] = {
	&kind_settings, &link_settings, &masters, &port_settings, &link_states, &active_ports,
	&bridge_vlans, &wireguard, &qdiscs, &ipv4_addresses, &ipv6_addresses, &address_labels,
	&nexthops, &routes, &rules, &neighbours, &multicast_addresses, &bridge_fdb, &bridge_mdb,
	&unicast_addresses,
};

void network_fail(struct network *n, const char *fmt, ...)
{
	char *reason __autofree = format_rest(fmt);

	if (n->s)
		machine_refuse(n->s, "%s", reason);
	else if (!n->r->rehearsal && is_fallback())
		replay_lose(n->r, "%s", reason);
	else
		replay_fail(n->r, "%s", reason);
}

bool has_failed(const struct network *n)
{
	return n->r->error;
}

struct items saved_objects(const struct network *n, const struct topic *topic)
{
	size_t i = 0;

	while (topics[i] != topic)
		i++;
	return item_children(items_find(n->saved, ITEM_FIRST_TOPIC + i));
}

/* To ask for the family by name would have its module loaded. */
uint16_t find_family(struct network *n, const char *name)
{
	struct nlmsghdr *request = netlink_begin(&n->generic, GENL_ID_CTRL, 0, GENL_HDRLEN);
	struct genlmsghdr *header = mnl_nlmsg_get_payload(request);
	struct items families = {};
	uint16_t id = 0;

	header->cmd = CTRL_CMD_GETFAMILY;
	if (netlink_dump(&n->generic, &families, 0))
		network_fail(n, "cannot list the netlink families: %s", n->generic.complaint);
	items_for_each(item, families) {
		const struct nlmsghdr *family = message_of(item);
		const struct nlattr *its = message_attr(family, GENL_HDRLEN, CTRL_ATTR_FAMILY_NAME);

		if (its && !strcmp(mnl_attr_get_str(its), name))
			id = value_of(message_attr(family, GENL_HDRLEN, CTRL_ATTR_FAMILY_ID));
	}
	items_free(&families);
	return id;
}

/* A dump of routes that is not strict includes the cached ones. */
bool open_sockets(struct network *n)
{
	int on = 1;

	netlink_close(&n->nl);
	netlink_close(&n->generic);
	if (!netlink_open(&n->nl, NETLINK_ROUTE) && !netlink_open(&n->generic, NETLINK_GENERIC) &&
	    !mnl_socket_setsockopt(n->nl.socket, NETLINK_GET_STRICT_CHK, &on, sizeof(on)))
		return true;
	network_fail(n, "cannot open a netlink socket: %m");
	return false;
}

static void close_network(struct network *n)
{
	netlink_close(&n->nl);
	netlink_close(&n->generic);
	free(n->links);
	free(n->draft);
}

/* Returns false if something that other objects depend on has changed in the meantime. */
static bool try_to_save(struct network *n)
{
	static const int groups[] = {
		RTNLGRP_LINK, RTNLGRP_IPV4_IFADDR, RTNLGRP_IPV6_IFADDR, RTNLGRP_NEXTHOP,
	};
	struct netlink watch __autoclose = {};
	struct items links;

	if (netlink_open(&watch, NETLINK_ROUTE)) {
		network_fail(n, "cannot open a netlink socket: %m");
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		mnl_socket_setsockopt(watch.socket, NETLINK_ADD_MEMBERSHIP, (void *)&groups[i],
				      sizeof(*groups));
	links = save_links(n);
	for (size_t i = 0; i < ARRAY_SIZE(topics); i++) {
		struct items objects = read_topic(n, topics[i]);

		items_add_list(&n->s->items, ITEM_FIRST_TOPIC + i, &objects);
	}
	items_free(&links);
	return !poll(&(struct pollfd){ mnl_socket_get_fd(watch.socket), POLLIN, 0 }, 1, 0);
}

static void save_network(struct machine_save *s)
{
	struct network n __attr(cleanup(close_network)) = { .s = s };
	size_t earlier_blockers = s->blockers.len;

	if (!open_sockets(&n))
		return;
	for (int tries = 1; !try_to_save(&n) && tries < SAVE_TRIES; tries++) {
		items_free(&s->items);
		s->blockers.len = earlier_blockers;
	}
	refuse_other_state(&n);
}

static void set_up_links(struct network *n)
{
	place_links(n);
	reconcile(n, &kind_settings);
	reconcile(n, &link_settings);
	reconcile(n, &masters);
	/* A port can change the MTU of its master, and the other way round. */
	if (saved_objects(n, &masters).len)
		reconcile(n, &link_settings);
	reconcile(n, &port_settings);
	reconcile(n, &bridge_vlans);
	reconcile(n, &wireguard);
	/* Many of these would restart a NIC that is up, and so cost its carrier. */
	replay_ethtool(n, ITEM_ETHTOOL_FLAGS, ITEM_ETHTOOL_MODES);
}

static void set_up_addresses(struct network *n)
{
	struct items held = {}, taps = {};

	suspend_dad(n, &held);
	raise_links(n, &taps);
	/* The cost of a bridge's port follows the speed, which is only known now. */
	reconcile(n, &port_settings);
	reconcile(n, &active_ports);
	replay_ethtool(n, ITEM_RSS_TABLE, ITEM_TIMESTAMPING);
	reconcile(n, &qdiscs);
	reconcile(n, &ipv4_addresses);
	reconcile(n, &ipv6_addresses);
	reconcile(n, &address_labels);
	await_addresses(n);
	release_sysctls(&held);
	items_for_each(tap, taps)
		close(tap->type);
	items_free(&taps);
}

static void set_up_routes(struct network *n)
{
	reconcile(n, &nexthops);
	reconcile(n, &routes);
	reconcile(n, &rules);
	reconcile(n, &neighbours);
	reconcile(n, &multicast_addresses);
	reconcile(n, &bridge_fdb);
	reconcile(n, &bridge_mdb);
	reconcile(n, &unicast_addresses);
}

static void verify_topics(struct network *n)
{
	for (size_t i = 0; i < ARRAY_SIZE(topics); i++)
		if (!topics[i]->drifts)
			verify(n, topics[i]);
}

static int take_step(struct machine_replay *r, struct items items, void (*step)(struct network *))
{
	struct network n __attr(cleanup(close_network)) = { .r = r, .saved = items };

	list_links(&n, items);
	if (open_sockets(&n))
		step(&n);
	return has_failed(&n) ? -1 : 0;
}

static int replay_links(struct machine_replay *r, struct items items)
{
	return take_step(r, items, set_up_links);
}

static int replay_addresses(struct machine_replay *r, struct items items)
{
	return take_step(r, items, set_up_addresses);
}

static int replay_routes(struct machine_replay *r, struct items items)
{
	return take_step(r, items, set_up_routes);
}

static int verify_network(struct machine_replay *r, struct items items)
{
	return take_step(r, items, verify_topics);
}

static const struct part network = {
	.name = "the network",
	.rehearsed = true,
	.prepare = load_xfrm_user,
	.save = save_network,
	.replay[STEP_LINKS] = replay_links,
	.replay[STEP_ADDRESSES] = replay_addresses,
	.replay[STEP_ROUTES] = replay_routes,
	.replay[STEP_VERIFY] = verify_network,
};

register_part(network);
