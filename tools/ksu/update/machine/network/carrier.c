// SPDX-License-Identifier: GPL-2.0
/* Brings the links up, and waits until they work. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "machine/attachment.h"
#include "machine/network/network.h"

/* A port of a bridge with a spanning tree takes 30 seconds. */
#define CARRIER_TIMEOUT_US	(40 * 1000000)
#define REHEARSAL_TIMEOUT_US	(5 * 1000000)
#define POLL_US			2000

enum { HELD_PATH, HELD_VALUE };

static void set_sysctl(const char *path, const char *value)
{
	char *present __autofree = read_file(path);

	if (present && strcmp(present, value))
		write_file(path, value);
}

void hold_sysctl(struct items *held, const char *value, const char *fmt, ...)
{
	char *name __autofree = format_rest(fmt);
	char *path __autofree = format("/proc/sys/net/%s", name);
	char *old __autofree = read_file(path);

	if (!old || (value && !strcmp(old, value)))
		return;
	items_add_text(held, HELD_PATH, path);
	items_add_text(held, HELD_VALUE, old);
	if (value)
		write_file(path, value);
}

void release_sysctls(struct items *held)
{
	items_for_each(item, *held)
		if (item->type == HELD_PATH)
			set_sysctl(item->data, items_next(*held, item)->data);
	items_free(held);
}

/*
 * The sysctl may have changed since the link first came up. All namespaces share it, but only
 * the initial one shows it.
 */
int call_with_default_qdisc(struct network *n, int index)
{
	const struct link *link = find_link(n, index);
	struct items held = {};
	int ret;

	if (!link || !link->default_qdisc || n->r->rehearsal)
		return netlink_call(&n->nl, NULL, 0);
	enter_network(n->all);
	hold_sysctl(&held, link->default_qdisc, "core/default_qdisc");
	ret = netlink_call(&n->nl, NULL, 0);
	release_sysctls(&held);
	enter_network(n);
	return ret;
}

static bool has_ports(const struct network *n, const struct link *master)
{
	for_each_link(link, n)
		if ((int)value_of(link_attr(link, IFLA_MASTER)) == master->index)
			return true;
	return false;
}

/* A bridge without ports loses its carrier for good when it is given its address. */
static bool expects_carrier(const struct link *link)
{
	const struct link *lower = other_end(link);

	if (!(link->flags & IFF_RUNNING) || !(link->flags & IFF_LOWER_UP))
		return false;
	if (is_kind(link, "bridge"))
		return has_ports(link->network, link);
	return !lower || is_kind(link, "veth") || expects_carrier(lower);
}

/* To ask for one link also makes Linux 6.12 take note of its carrier without delay. */
static bool is_ready(struct network *n, const struct link *link)
{
	uint32_t saved_state = value_of(link_attr(link, IFLA_OPERSTATE)), state;
	struct items reply = {};
	struct link present;

	begin_link_request(&n->nl, RTM_GETLINK, 0, link->index);
	if (netlink_call(&n->nl, &reply, ITEM_LINK) || !reply.len)
		return true;
	present = parse_link(message_of(items_next(reply, NULL)));
	state = value_of(link_attr(&present, IFLA_OPERSTATE));
	items_free(&reply);

	/* Listeners would hear of the difference, and a dormant link waits for just this. */
	if (saved_state == IF_OPER_UP && (state == IF_OPER_UNKNOWN || state == IF_OPER_DORMANT)) {
		mnl_attr_put_u8(begin_link_request(&n->nl, RTM_NEWLINK, 0, link->index),
				IFLA_OPERSTATE, IF_OPER_UP);
		netlink_call(&n->nl, NULL, 0);
	}
	return !expects_carrier(link) ||
	       (present.flags & IFF_RUNNING && present.flags & IFF_LOWER_UP);
}

static void await_carrier(struct network *n, const struct link *link, int64_t deadline)
{
	while (link->flags & IFF_UP && !has_failed(n) && !is_ready(n, link)) {
		if (monotonic_us() > deadline) {
			replay_warn(n->r, "the link %s has no carrier yet", link->name);
			return;
		}
		usleep(POLL_US);
	}
}

/* A network manager drops the configuration of a link if it hears that there is no carrier. */
void await_carriers(struct network *n)
{
	int64_t deadline = monotonic_us() +
			   (n->r->rehearsal ? REHEARSAL_TIMEOUT_US : CARRIER_TIMEOUT_US);

	for_each_network(each, n) {
		enter_network(each);
		for_each_link(link, each)
			await_carrier(each, link, deadline);
	}
	enter_network(n);
}

void raise_links(struct network *n)
{
	for_each_link(link, n) {
		int tap = is_kind(link, "tun") && link->flags & IFF_LOWER_UP ? open_tun(link) : -1;

		if (tap >= 0)
			items_add(&n->taps, tap, NULL, 0);
		/* It is reset when the link gets its carrier. */
		hold_sysctl(&n->held_mtus, NULL, "ipv6/conf/%s/mtu", link->name);
	}
	reconcile(n, &link_states);
}

/* No process may run in a namespace that has working links, but not its firewall. */
void lower_links(struct network *n)
{
	if (!n->ns->cut_off)
		return;
	for_each_link(link, n) {
		struct nlmsghdr *request = begin_link_request(&n->nl, RTM_NEWLINK, 0, link->index);

		((struct ifinfomsg *)mnl_nlmsg_get_payload(request))->ifi_change = IFF_UP;
		if (netlink_call(&n->nl, NULL, 0) && errno != ENODEV)
			give_up("cannot take the link %s down: %s", link->name, n->nl.complaint);
	}
}
