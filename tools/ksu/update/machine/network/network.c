// SPDX-License-Identifier: GPL-2.0
/* The order in which the network is saved and replayed. */
#include <linux/genetlink.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "machine/attachment.h"
#include "machine/network/network.h"

#define PART_NAME	"the network"
#define SAVE_TRIES	8
#define CHANGE_WAIT_MS	1000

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
	uint16_t id = 0;

	header->cmd = CTRL_CMD_GETFAMILY;
	if (!n->families.len && netlink_dump(&n->generic, &n->families, 0))
		network_fail(n, "cannot list the netlink families: %s", n->generic.complaint);
	items_for_each(item, n->families) {
		const struct nlmsghdr *family = message_of(item);
		const struct nlattr *its = message_attr(family, GENL_HDRLEN, CTRL_ATTR_FAMILY_NAME);

		if (its && !strcmp(mnl_attr_get_str(its), name))
			id = value_of(message_attr(family, GENL_HDRLEN, CTRL_ATTR_FAMILY_ID));
	}
	return id;
}

/* A dump of routes that is not strict includes the cached ones. */
bool open_sockets(struct network *n)
{
	int on = 1;

	netlink_close(&n->nl);
	netlink_close(&n->generic);
	n->is_open = !netlink_open(&n->nl, NETLINK_ROUTE) &&
		     !netlink_open(&n->generic, NETLINK_GENERIC) &&
		     !mnl_socket_setsockopt(n->nl.socket, NETLINK_GET_STRICT_CHK, &on, sizeof(on));
	if (!n->is_open)
		network_fail(n, "cannot open a netlink socket: %m");
	return n->is_open;
}

static void close_network(struct network *n)
{
	netlink_close(&n->nl);
	netlink_close(&n->generic);
	items_for_each(tap, n->taps)
		close(tap->type);
	items_free(&n->taps);
	items_free(&n->families);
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
	n->expects_change = false;
	links = save_links(n);
	for (size_t i = 0; i < ARRAY_SIZE(topics); i++) {
		struct items objects = read_topic(n, topics[i]);

		items_add_list(&n->s->items, ITEM_FIRST_TOPIC + i, &objects);
	}
	items_free(&links);
	return !poll(&(struct pollfd){ mnl_socket_get_fd(watch.socket), POLLIN, 0 }, 1,
		     n->expects_change ? CHANGE_WAIT_MS : 0);
}

static void save_network(struct machine_save *s)
{
	struct network n __attr(cleanup(close_network)) = { .s = s, .ns = s->ns };
	size_t earlier_blockers = s->blockers.len;

	if (!open_sockets(&n))
		return;
	for (int tries = 1; !try_to_save(&n) && tries < SAVE_TRIES; tries++) {
		items_free(&s->items);
		s->blockers.len = earlier_blockers;
	}
	refuse_other_state(&n);
}

struct net_ns *enter_network(const struct network *n)
{
	struct net_ns *ns = &n->r->namespaces.all[n - n->all];

	replay_enter(n->r, ns);
	return ns;
}

struct network *first_open(const struct network *n, struct network *from)
{
	for (; from < n->all + n->r->namespaces.count; from++)
		if (from->is_open)
			return from;
	return NULL;
}

void in_each_network(struct network *n, void (*work)(struct network *n))
{
	for_each_network(each, n) {
		enter_network(each);
		work(each);
	}
	enter_network(n);
}

static void configure_links(struct network *n)
{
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

static void set_up_links(struct network *n)
{
	place_links(n);
	in_each_network(n, configure_links);
}

static void add_addresses(struct network *n)
{
	release_sysctls(&n->held_mtus);
	/* The cost of a bridge's port follows the speed, which is only known now. */
	reconcile(n, &port_settings);
	reconcile(n, &active_ports);
	replay_ethtool(n, ITEM_RSS_TABLE, ITEM_TIMESTAMPING);
	reconcile(n, &qdiscs);
	reconcile(n, &ipv4_addresses);
	reconcile(n, &ipv6_addresses);
	reconcile(n, &address_labels);
}

static void resume_dad(struct network *n)
{
	release_sysctls(&n->held);
}

/* A veth gets its carrier only once its peer is up too. */
static void set_up_addresses(struct network *n)
{
	in_each_network(n, suspend_dad);
	in_each_network(n, raise_links);
	await_carriers(n);
	in_each_network(n, add_addresses);
	await_addresses(n);
	in_each_network(n, resume_dad);
}

static void add_routes(struct network *n)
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

static void set_up_routes(struct network *n)
{
	in_each_network(n, add_routes);
}

static void verify_topics(struct network *n)
{
	for (size_t i = 0; i < ARRAY_SIZE(topics); i++)
		if (!topics[i]->drifts)
			verify(n, topics[i]);
}

static void verify_all(struct network *n)
{
	in_each_network(n, verify_topics);
}

static void open_network(struct network *n)
{
	n->saved = attachment_part(n->ns->parts, PART_NAME);
	list_links(n, n->saved);
	if (n->ns->fd < 0)
		return;
	enter_network(n);
	open_sockets(n);
}

/* @step gets the initial namespace, and reaches the others from there. */
static int take_step(struct machine_replay *r, void (*step)(struct network *))
{
	size_t count = r->namespaces.count;
	struct network *all __autofree = must(calloc(count, sizeof(*all)));

	for (size_t i = 0; i < count; i++) {
		all[i] = (struct network){ .r = r, .ns = &r->namespaces.all[i], .all = all };
		open_network(&all[i]);
	}
	enter_network(all);
	if (all->is_open)
		step(all);
	while (count)
		close_network(&all[--count]);
	return r->error ? -1 : 0;
}

static int replay_links(struct machine_replay *r, struct items items __attr(unused))
{
	return take_step(r, set_up_links);
}

static int replay_addresses(struct machine_replay *r, struct items items __attr(unused))
{
	return take_step(r, set_up_addresses);
}

static int replay_routes(struct machine_replay *r, struct items items __attr(unused))
{
	return take_step(r, set_up_routes);
}

static int verify_network(struct machine_replay *r, struct items items __attr(unused))
{
	return take_step(r, verify_all);
}

static void cut_off(struct network *n)
{
	in_each_network(n, lower_links);
}

static int replay_cut_off(struct machine_replay *r, struct items items __attr(unused))
{
	for_each(ns, &r->namespaces)
		if (ns->cut_off)
			return take_step(r, cut_off);
	return 0;
}

static const struct part network = {
	.name = PART_NAME,
	.per_namespace = true,
	.joins_namespaces = true,
	.prepare = load_xfrm_user,
	.save = save_network,
	.replay[STEP_LINKS] = replay_links,
	.replay[STEP_ADDRESSES] = replay_addresses,
	.replay[STEP_ROUTES] = replay_routes,
	.replay[STEP_VERIFY] = verify_network,
	.replay[STEP_CUT_OFF] = replay_cut_off,
};

register_part(network);
