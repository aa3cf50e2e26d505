// SPDX-License-Identifier: GPL-2.0
/* The keys, peers and allowed addresses of WireGuard links. Sessions are negotiated again. */
#include <string.h>

#include "machine/network/network.h"

#include <linux/genetlink.h>
#include <linux/wireguard.h>

static const struct attr_rule device_schema[NR_ATTRS] = {
	KEEP(WGDEVICE_A_PRIVATE_KEY), KEEP(WGDEVICE_A_LISTEN_PORT), KEEP(WGDEVICE_A_FWMARK),
	DROP(WGDEVICE_A_IFINDEX), DROP(WGDEVICE_A_IFNAME), DROP(WGDEVICE_A_PUBLIC_KEY),
	DROP(WGDEVICE_A_PEERS),
};

static const struct attr_rule peer_schema[NR_ATTRS] = {
	KEEP(WGPEER_A_PUBLIC_KEY), KEEP(WGPEER_A_PRESHARED_KEY), KEEP(WGPEER_A_ENDPOINT),
	KEEP(WGPEER_A_PERSISTENT_KEEPALIVE_INTERVAL), FIXED(WGPEER_A_PROTOCOL_VERSION, 1),
	DROP(WGPEER_A_UNSPEC), DROP(WGPEER_A_LAST_HANDSHAKE_TIME), DROP(WGPEER_A_RX_BYTES),
	DROP(WGPEER_A_TX_BYTES), DROP(WGPEER_A_ALLOWEDIPS),
};

/* These belong to the last reading. Only the first message of a dump names the link. */
static uint16_t family;
static uint32_t link_index;

static char *describe_wireguard(struct network *n, const struct nlmsghdr *message)
{
	int index = value_of(message_attr(message, GENL_HDRLEN, WGDEVICE_A_IFINDEX)) ?: link_index;

	return format("%sthe WireGuard link %s",
		      message_attr(message, GENL_HDRLEN, WGDEVICE_A_PEERS) ? "a peer of " : "",
		      link_name(n, index));
}

static void read_device(struct network *n, const struct link *link)
{
	struct nlmsghdr *request = netlink_begin(&n->generic, family, 0, GENL_HDRLEN);
	struct genlmsghdr *header = mnl_nlmsg_get_payload(request);
	struct items dump = {};

	*header = (struct genlmsghdr){ .cmd = WG_CMD_GET_DEVICE, .version = WG_GENL_VERSION };
	mnl_attr_put_u32(request, WGDEVICE_A_IFINDEX, link->index);
	if (netlink_dump(&n->generic, &dump, 0))
		network_fail(n, "cannot read the WireGuard link %s: %s", link->name,
			     n->generic.complaint);
	link_index = link->index;
	items_for_each(item, dump)
		distil_message(n, message_of(item));
	items_free(&dump);
}

static void read_devices(struct network *n)
{
	family = 0;
	for_each_link(link, n) {
		if (is_kind(link, "wireguard")) {
			family = family ?: find_family(n, WG_GENL_NAME);
			read_device(n, link);
		}
	}
}

static struct nlmsghdr *begin_change(struct network *n)
{
	struct genlmsghdr header = { .cmd = WG_CMD_SET_DEVICE, .version = WG_GENL_VERSION };
	struct nlmsghdr *request = begin_object(n, &header);

	mnl_attr_put_u32(request, WGDEVICE_A_IFINDEX, link_index);
	return request;
}

/* Keeps one allowed @address of the @peer, or if that is NULL, its settings. */
static void keep_peer(struct network *n, const struct nlattr *peer, const struct nlattr *address)
{
	struct nlmsghdr *request = begin_change(n);
	struct nlattr *peers = mnl_attr_nest_start(request, WGDEVICE_A_PEERS);
	struct nlattr *entry = mnl_attr_nest_start(request, 0), *addresses;

	if (address) {
		copy_attr(request, nested_attr(peer, WGPEER_A_PUBLIC_KEY));
		addresses = mnl_attr_nest_start(request, WGPEER_A_ALLOWEDIPS);
		copy_attr(request, address);
		mnl_attr_nest_end(request, addresses);
	} else {
		copy_kept_nested(n, peer_schema, request, peer);
	}
	mnl_attr_nest_end(request, entry);
	mnl_attr_nest_end(request, peers);
	keep_object(n, 0);
}

/* A peer with many addresses goes on in the next message, which repeats only its public key. */
static void distil_peer(struct network *n, const struct nlattr *peer)
{
	const struct nlattr *addresses = nested_attr(peer, WGPEER_A_ALLOWEDIPS), *address;

	if (nested_attr(peer, WGPEER_A_PROTOCOL_VERSION))
		keep_peer(n, peer, NULL);
	if (!addresses)
		return;
	mnl_attr_for_each_nested(address, addresses)
		keep_peer(n, peer, address);
}

static void distil_device(struct network *n, const struct nlmsghdr *dumped)
{
	const struct nlattr *peers = message_attr(dumped, GENL_HDRLEN, WGDEVICE_A_PEERS), *peer;

	if (message_attr(dumped, GENL_HDRLEN, WGDEVICE_A_IFINDEX)) {
		begin_change(n);
		copy_kept_attrs(n, device_schema);
		keep_object(n, 0);
	}
	if (!peers)
		return;
	mnl_attr_for_each_nested(peer, peers)
		distil_peer(n, peer);
}

static int change_device(struct network *n, const struct nlmsghdr *saved __attr(unused))
{
	memcpy(n->generic.request, n->nl.request, n->nl.request->nlmsg_len);
	n->generic.request->nlmsg_type = family;
	return netlink_call(&n->generic, NULL, 0) ? reject_request(n, n->generic.complaint) : 0;
}

const struct topic wireguard = {
	.name = "WireGuard settings",
	.header_len = GENL_HDRLEN,
	/* A peer's endpoint follows its packets. */
	.drifts = true,
	.read = read_devices,
	.distil = distil_device,
	.describe = describe_wireguard,
	.add = change_device,
};
