// SPDX-License-Identifier: GPL-2.0
/* The list of links, and how each gets its old index and name back. */
#include <string.h>
#include <sys/ioctl.h>

#include "machine/network/network.h"

struct link parse_link(const struct nlmsghdr *message)
{
	const struct ifinfomsg *header = mnl_nlmsg_get_payload(message);
	struct link link = { message, .index = header->ifi_index, .flags = header->ifi_flags };
	const struct nlattr *info = link_attr(&link, IFLA_LINKINFO);
	const struct nlattr *kind = nested_attr(info, IFLA_INFO_KIND);

	link.name = mnl_attr_get_str(link_attr(&link, IFLA_IFNAME));
	link.kind = kind ? mnl_attr_get_str(kind) : "";
	link.data = nested_attr(info, IFLA_INFO_DATA);
	return link;
}

const struct nlattr *link_attr(const struct link *link, uint16_t type)
{
	return message_attr(link->message, sizeof(struct ifinfomsg), type);
}

const struct nlattr *port_data(const struct link *link)
{
	return nested_attr(link_attr(link, IFLA_LINKINFO), IFLA_INFO_SLAVE_DATA);
}

const struct nlattr *own_address(const struct link *link)
{
	const struct nlattr *info = link_attr(link, IFLA_LINKINFO);
	const struct nlattr *master = nested_attr(info, IFLA_INFO_SLAVE_KIND);

	if (master && !strcmp(mnl_attr_get_str(master), "bond"))
		return nested_attr(port_data(link), IFLA_BOND_SLAVE_PERM_HWADDR);
	return link_attr(link, IFLA_ADDRESS);
}

bool is_kind(const struct link *link, const char *kind)
{
	return !strcmp(link->kind, kind);
}

bool is_nic(const struct link *link)
{
	return !*link->kind && link_attr(link, IFLA_PARENT_DEV_NAME);
}

static int compare_links(const void *a, const void *b)
{
	const struct link *first = a, *second = b;

	return first->index - second->index;
}

struct link *find_link(const struct network *n, int index)
{
	return bsearch(&(struct link){ .index = index }, n->links, n->nr_links, sizeof(*n->links),
		       compare_links);
}

const char *link_name(const struct network *n, int index)
{
	const struct link *link = find_link(n, index);

	return link ? link->name : "a link that is not carried";
}

struct nlmsghdr *begin_link_request(struct netlink *nl, uint16_t type, uint16_t flags, int index)
{
	struct nlmsghdr *request = netlink_begin(nl, type, flags, sizeof(struct ifinfomsg));
	struct ifinfomsg *header = mnl_nlmsg_get_payload(request);

	header->ifi_index = index;
	return request;
}

/* A socket of any family passes these on to the link. */
int link_ioctl(struct network *n, const struct link *link, int command, struct ifreq *request)
{
	snprintf(request->ifr_name, sizeof(request->ifr_name), "%s", link->name);
	return ioctl(mnl_socket_get_fd(n->nl.socket), command, request) < 0 ? -1 : 0;
}

struct items dump_links(struct network *n)
{
	struct nlmsghdr *request = begin_link_request(&n->nl, RTM_GETLINK, 0, 0);
	struct items dump = {};

	mnl_attr_put_u32(request, IFLA_EXT_MASK, RTEXT_FILTER_SKIP_STATS);
	if (netlink_dump(&n->nl, &dump, ITEM_LINK))
		network_fail(n, "cannot read the links: %s", n->nl.complaint);
	return dump;
}

void list_links(struct network *n, struct items items)
{
	size_t count = 0;

	items_for_each(item, items)
		count += item->type == ITEM_LINK;
	free(n->links);
	n->links = must(calloc(count + 1, sizeof(*n->links)));
	n->nr_links = 0;
	items_for_each(item, items)
		if (item->type == ITEM_LINK)
			n->links[n->nr_links++] = parse_link(message_of(item));
	qsort(n->links, count, sizeof(*n->links), compare_links);
	for_each_link(link, n)
		link->network = n;

	items_for_each(item, items) {
		const struct default_qdisc *qdisc = (const void *)item->data;
		const struct nic *nic = (const void *)item->data;

		if (item->type == ITEM_NIC)
			find_link(n, nic->index)->nic = nic;
		else if (item->type == ITEM_DEFAULT_QDISC)
			find_link(n, qdisc->index)->default_qdisc = qdisc->kind;
	}
}

/* Refuses the link if it is neither carried nor comes back by itself. */
static bool is_carried(struct network *n, const struct link *link)
{
	if (is_fallback_tunnel(link)) {
		if (link->flags & IFF_UP)
			network_fail(n, "the tunnel %s is up, and cannot be carried", link->name);
		return false;
	}
	if (link->flags & IFF_LOOPBACK || is_nic(link) || find_kind(link->kind))
		return true;
	network_fail(n, "the link %s is of the kind %s, which cannot be carried", link->name,
		     *link->kind ? link->kind : "unknown");
	return false;
}

struct items save_links(struct network *n)
{
	struct items dump = dump_links(n), carried = {};

	save_peer_ids(n, dump);
	items_for_each(item, dump) {
		struct link link = parse_link(message_of(item));

		if (is_carried(n, &link))
			items_add(&carried, ITEM_LINK, item->data, item->len);
	}
	items_free(&dump);
	list_links(n, carried);

	for_each_link(link, n) {
		items_add(&n->s->items, ITEM_LINK, link->message, link->message->nlmsg_len);
		if (value_of(nested_attr(link_attr(link, IFLA_XDP), IFLA_XDP_ATTACHED)))
			network_fail(n, "the link %s has an XDP program", link->name);
		if (is_nic(link))
			save_nic(n, link);
		check_kind(n, link);
		save_ethtool(n, link);
	}
	return carried;
}

/* Some modules create a link as they are loaded, such as bond0. */
static void remove_virtual_links(struct network *n)
{
	struct items dump = dump_links(n);

	items_for_each(item, dump) {
		struct link link = parse_link(message_of(item));

		if (!find_kind(link.kind))
			continue;
		begin_link_request(&n->nl, RTM_DELLINK, 0, link.index);
		if (netlink_call(&n->nl, NULL, 0))
			network_fail(n, "cannot remove the link %s: %s", link.name,
				     n->nl.complaint);
	}
	items_free(&dump);
}

void place_links(struct network *n)
{
	unsigned int evicted = 0;

	if (!n->r->rehearsal) {
		load_kinds(n);
		await_nics(n);
		remove_virtual_links(n);
	}
	for_each_network(each, n) {
		enter_network(each);
		evicted |= evict_fallback_tunnels(each);
	}
	in_each_network(n, replay_peer_ids);
	if (!n->r->rehearsal && !has_failed(n))
		place_nics(n);
	in_each_network(n, create_links);
	return_fallback_tunnels(evicted);
}
