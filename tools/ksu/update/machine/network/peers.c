// SPDX-License-Identifier: GPL-2.0
/*
 * What ties one network namespace to another: the ids by which it knows the others, and the
 * links whose peer or lower link is in one of those.
 */
#include "machine/network/network.h"

#include <linux/net_namespace.h>

/* @position is that of the other namespace in the list of all. */
struct peer_id {
	int id;
	uint32_t position;
};

static int compare_ids(const void *a, const void *b)
{
	const struct peer_id *first = a, *second = b;

	return (first->id > second->id) - (first->id < second->id);
}

static const struct peer_id *find_id(const struct peer_id *ids, size_t count,
				     const struct nlattr *id)
{
	return bsearch(&(struct peer_id){ .id = value_of(id) }, ids, count, sizeof(*ids),
		       compare_ids);
}

static struct nlmsghdr *begin_id_request(struct network *n, uint16_t type)
{
	return netlink_begin(&n->nl, type, 0, sizeof(struct rtgenmsg));
}

static size_t count_ids(struct network *n)
{
	struct items dump __autoitems = {};
	size_t count = 0;

	begin_id_request(n, RTM_GETNSID);
	if (netlink_dump(&n->nl, &dump, 0))
		network_fail(n, "cannot read the ids of other namespaces: %s", n->nl.complaint);
	items_for_each(item, dump)
		count++;
	return count;
}

static int id_of(struct network *n, const struct net_ns *other)
{
	struct items reply __autoitems = {};

	mnl_attr_put_u32(begin_id_request(n, RTM_GETNSID), NETNSA_FD, other->fd);
	if (netlink_call(&n->nl, &reply, 0) || !reply.len) {
		network_fail(n, "cannot read the id of another namespace: %m");
		return NETNSA_NSID_NOT_ASSIGNED;
	}
	return value_of(message_attr(message_of(items_next(reply, NULL)), sizeof(struct rtgenmsg),
				     NETNSA_NSID));
}

/*
 * The kernel lists every namespace that is alive. So in the pause, a link that leads to none of
 * them is about to be deleted. In the check, its namespace may also be new.
 */
static void check_peers(struct network *n, struct items links, const struct peer_id *ids,
			size_t count)
{
	items_for_each(item, links) {
		struct link link = parse_link(message_of(item));
		const struct nlattr *id = link_attr(&link, IFLA_LINK_NETNSID);

		if (!id || !n->s->paused || find_id(ids, count, id))
			continue;
		n->expects_change = true;
		network_fail(n, "the link %s leads to a network namespace that is ending: try again",
			     link.name);
	}
}

/* A dump does not tell whose the ids are. Most namespaces know only the first, the initial one. */
void save_peer_ids(struct network *n, struct items links)
{
	const struct namespaces *all = n->s->namespaces;
	size_t total = count_ids(n), count = 0;
	struct peer_id *ids __autofree = must(calloc(total + 1, sizeof(*ids)));

	for (uint32_t position = 0; position < all->count && count < total; position++) {
		int id = id_of(n, &all->all[position]);

		if (id != NETNSA_NSID_NOT_ASSIGNED)
			ids[count++] = (struct peer_id){ id, position };
	}
	qsort(ids, count, sizeof(*ids), compare_ids);
	items_add(&n->s->items, ITEM_PEER_IDS, ids, count * sizeof(*ids));
	check_peers(n, links, ids, count);
}

static const struct peer_id *saved_ids(const struct network *n, size_t *count)
{
	const struct item *item = items_find(n->saved, ITEM_PEER_IDS);

	*count = item->len / sizeof(struct peer_id);
	return (const struct peer_id *)item->data;
}

/* This comes before any link leads to another namespace, or the kernel would choose the id. */
void replay_peer_ids(struct network *n)
{
	size_t count;
	const struct peer_id *ids = saved_ids(n, &count);

	for (const struct peer_id *peer = ids; peer < ids + count; peer++) {
		const struct network *other = &n->all[peer->position];
		struct nlmsghdr *request = begin_id_request(n, RTM_NEWNSID);

		mnl_attr_put_u32(request, NETNSA_NSID, peer->id);
		mnl_attr_put_u32(request, NETNSA_FD, other->ns->fd);
		if (other->is_open && netlink_call(&n->nl, NULL, 0))
			network_fail(n, "cannot give another namespace the id %d: %s", peer->id,
				     n->nl.complaint);
	}
}

static const struct network *network_of_other_end(const struct link *link)
{
	const struct nlattr *id = link_attr(link, IFLA_LINK_NETNSID);
	const struct network *n = link->network;
	const struct peer_id *ids, *peer;
	size_t count;

	if (!id)
		return n;
	ids = saved_ids(n, &count);
	peer = find_id(ids, count, id);
	return peer && n->all[peer->position].is_open ? &n->all[peer->position] : NULL;
}

static struct link *follow(const struct link *link)
{
	const struct network *there = network_of_other_end(link);

	return there ? find_link(there, value_of(link_attr(link, IFLA_LINK))) : NULL;
}

/* The check reads one namespace after the other, so it may have missed one end of a veth. */
struct link *other_end(const struct link *link)
{
	struct link *other = follow(link);

	if (other && is_kind(link, "veth") && (!is_kind(other, "veth") || follow(other) != link))
		return NULL;
	return other;
}

int move_link(struct netlink *nl, int index, int ns_fd, int new_index, const char *new_name)
{
	struct nlmsghdr *request = begin_link_request(nl, RTM_NEWLINK, 0, index);

	mnl_attr_put_u32(request, IFLA_NET_NS_FD, ns_fd);
	mnl_attr_put_u32(request, IFLA_NEW_IFINDEX, new_index);
	mnl_attr_put_strz(request, IFLA_IFNAME, new_name);
	return netlink_call(nl, NULL, 0);
}
