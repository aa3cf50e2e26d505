// SPDX-License-Identifier: GPL-2.0
/*
 * The settings of links. Each is an object of its own, so a replay sends only those that
 * differ. That matters, because many are refused even if they would change nothing.
 */
#include <string.h>
#include <sys/param.h>

#include "machine/network/network.h"

#include <linux/if_bonding.h>
#include <linux/if_bridge.h>
#include <linux/if_vlan.h>

/* These are newer than Linux 6.1. */
#define IFLA_DEVLINK_PORT	62
#define IFLA_GSO_IPV4_MAX_SIZE	63
#define IFLA_GRO_IPV4_MAX_SIZE	64
#define IFLA_DPLL_PIN		65

#define USUAL_OFFLOAD_SIZE	65536
#define FAIL_OVER_MAC_ACTIVE	1
#define SETTABLE_FLAGS		(IFF_DEBUG | IFF_NOTRAILERS | IFF_NOARP | IFF_PROMISC | \
				 IFF_ALLMULTI | IFF_MULTICAST | IFF_PORTSEL | IFF_AUTOMEDIA | \
				 IFF_DYNAMIC)

static const struct attr_rule link_schema[NR_ATTRS] = {
	KEEP(IFLA_BROADCAST), KEEP(IFLA_MTU), KEEP(IFLA_TXQLEN), KEEP(IFLA_LINKMODE),
	KEEP(IFLA_IFALIAS), KEEP(IFLA_GROUP), KEEP(IFLA_PROTO_DOWN), KEEP(IFLA_PROTO_DOWN_REASON),
	KEEP(IFLA_CARRIER), KEEP(IFLA_GSO_MAX_SEGS), KEEP(IFLA_GSO_MAX_SIZE),
	KEEP(IFLA_GRO_MAX_SIZE), KEEP(IFLA_IFNAME), EACH(IFLA_PROP_LIST),
	NEWER(IFLA_GSO_IPV4_MAX_SIZE, USUAL_OFFLOAD_SIZE),
	NEWER(IFLA_GRO_IPV4_MAX_SIZE, USUAL_OFFLOAD_SIZE),

	DROP(IFLA_ADDRESS), DROP(IFLA_LINK), DROP(IFLA_MASTER), DROP(IFLA_QDISC),
	DROP(IFLA_OPERSTATE), DROP(IFLA_LINKINFO), DROP(IFLA_AF_SPEC), DROP(IFLA_XDP),
	DROP(IFLA_NUM_TX_QUEUES), DROP(IFLA_NUM_RX_QUEUES), DROP(IFLA_LINK_NETNSID),

	DROP(IFLA_STATS), DROP(IFLA_STATS64), DROP(IFLA_MAP), DROP(IFLA_PAD), DROP(IFLA_MIN_MTU),
	DROP(IFLA_MAX_MTU), DROP(IFLA_PROMISCUITY), DROP(IFLA_ALLMULTI), DROP(IFLA_PERM_ADDRESS),
	DROP(IFLA_CARRIER_CHANGES), DROP(IFLA_CARRIER_UP_COUNT), DROP(IFLA_CARRIER_DOWN_COUNT),
	DROP(IFLA_PHYS_PORT_ID), DROP(IFLA_PHYS_PORT_NAME), DROP(IFLA_PHYS_SWITCH_ID),
	DROP(IFLA_PARENT_DEV_NAME), DROP(IFLA_PARENT_DEV_BUS_NAME), DROP(IFLA_TSO_MAX_SIZE),
	DROP(IFLA_TSO_MAX_SEGS), DROP(IFLA_DEVLINK_PORT), DROP(IFLA_DPLL_PIN),
};

static void read_links(struct network *n)
{
	struct items dump = {};

	if (n->s) {
		for_each_link(link, n)
			distil_message(n, link->message);
		return;
	}
	dump = dump_links(n);
	items_for_each(item, dump)
		if (find_link(n, parse_link(message_of(item)).index))
			distil_message(n, message_of(item));
	items_free(&dump);
}

static int index_in(const struct nlmsghdr *message)
{
	return ((const struct ifinfomsg *)mnl_nlmsg_get_payload(message))->ifi_index;
}

static char *describe_setting(struct network *n, const struct nlmsghdr *message)
{
	const struct nlattr *note = message_attr(message, sizeof(struct ifinfomsg), ATTR_NOTE);
	const char *name = link_name(n, index_in(message));

	if (!note)
		return format("the link %s", name);
	return format("the setting %s of the link %s", mnl_attr_get_str(note), name);
}

static struct nlmsghdr *begin_setting(struct network *n, const char *name)
{
	struct nlmsghdr *request;

	request = begin_object(n, &(struct ifinfomsg){ .ifi_index = index_in(n->dumped) });
	mnl_attr_put_strz(request, ATTR_NOTE, name);
	return request;
}

static void keep_flags(struct network *n, const char *name, unsigned int flags, unsigned int mask)
{
	struct ifinfomsg *header = mnl_nlmsg_get_payload(begin_setting(n, name));

	header->ifi_flags = flags & mask;
	header->ifi_change = mask;
	keep_object(n, 0);
}

static void keep_value(struct network *n, const char *name, uint16_t type,
		       const struct nlattr *value)
{
	if (!value)
		return;
	mnl_attr_put(begin_setting(n, name), type, mnl_attr_get_payload_len(value),
		     mnl_attr_get_payload(value));
	keep_object(n, 0);
}

static void keep_ipv6_setting(struct network *n, const char *name, const struct nlattr *attr)
{
	struct nlmsghdr *request = begin_setting(n, name);
	struct nlattr *families = mnl_attr_nest_start(request, IFLA_AF_SPEC);
	struct nlattr *family = mnl_attr_nest_start(request, AF_INET6);

	copy_attr(request, attr);
	mnl_attr_nest_end(request, family);
	mnl_attr_nest_end(request, families);
	keep_object(n, 0);
}

/* The other attributes are sysctls. So is the secret that turns stable privacy on. */
static void distil_ipv6(struct network *n, const struct link *link)
{
	const struct nlattr *ipv6 = nested_attr(link_attr(link, IFLA_AF_SPEC), AF_INET6);
	const struct nlattr *mode = nested_attr(ipv6, IFLA_INET6_ADDR_GEN_MODE);
	const struct nlattr *token = nested_attr(ipv6, IFLA_INET6_TOKEN);

	if (token && !IN6_IS_ADDR_UNSPECIFIED(mnl_attr_get_payload(token)))
		keep_ipv6_setting(n, "IFLA_INET6_TOKEN", token);
	if (mode && value_of(mode) != IN6_ADDR_GEN_MODE_STABLE_PRIVACY)
		keep_ipv6_setting(n, "IFLA_INET6_ADDR_GEN_MODE", mode);
}

static void distil_other_names(struct network *n, const struct nlattr *names)
{
	const struct nlattr *name;

	mnl_attr_for_each_nested(name, names) {
		struct nlmsghdr *request = begin_setting(n, "IFLA_ALT_IFNAME");
		struct nlattr *list = mnl_attr_nest_start(request, IFLA_PROP_LIST);

		request->nlmsg_type = RTM_NEWLINKPROP;
		copy_attr(request, name);
		mnl_attr_nest_end(request, list);
		keep_object(n, 0);
	}
}

/* Returns whether the value is the driver's, which the next driver may choose differently. */
static bool is_the_drivers(const struct link *link, const struct nlattr *attr)
{
	uint32_t max_size = value_of(link_attr(link, IFLA_TSO_MAX_SIZE));

	switch (attr->nla_type) {
	case IFLA_GSO_MAX_SIZE:
	case IFLA_GSO_IPV4_MAX_SIZE:
		return value_of(attr) == MIN(max_size, USUAL_OFFLOAD_SIZE);
	case IFLA_GSO_MAX_SEGS:
		return value_of(attr) == value_of(link_attr(link, IFLA_TSO_MAX_SEGS));
	case IFLA_CARRIER:
		return !is_kind(link, "dummy");
	default:
		return false;
	}
}

static void distil_link(struct network *n, const struct nlmsghdr *dumped)
{
	struct link link = parse_link(dumped);
	const struct attr_rule *rule;
	const struct nlattr *attr;

	/* Such a bond has the address of whichever port is active. */
	if (!is_kind(&link, "bond") ||
	    value_of(nested_attr(link.data, IFLA_BOND_FAIL_OVER_MAC)) != FAIL_OVER_MAC_ACTIVE)
		keep_value(n, "IFLA_ADDRESS", IFLA_ADDRESS, own_address(&link));
	mnl_attr_for_each(attr, dumped, sizeof(struct ifinfomsg)) {
		rule = is_the_drivers(&link, attr) ? NULL : judge_attr(n, link_schema, attr);
		if (rule && rule->use == USE_EACH)
			distil_other_names(n, attr);
		else if (rule)
			keep_value(n, rule->name, attr->nla_type, attr);
	}
	distil_ipv6(n, &link);
	keep_flags(n, "flags", link.flags, SETTABLE_FLAGS);
}

/* @where is IFLA_INFO_DATA or IFLA_INFO_SLAVE_DATA. */
static void keep_nested(struct network *n, const char *name, uint16_t where, uint16_t type,
			const void *value, size_t len)
{
	struct nlmsghdr *request = begin_setting(n, name);
	struct nlattr *info = mnl_attr_nest_start(request, IFLA_LINKINFO), *data;

	if (where == IFLA_INFO_DATA)
		mnl_attr_put_strz(request, IFLA_INFO_KIND, parse_link(n->dumped).kind);
	data = mnl_attr_nest_start(request, where);
	mnl_attr_put(request, type, len, value);
	mnl_attr_nest_end(request, data);
	mnl_attr_nest_end(request, info);
	keep_object(n, 0);
}

static void keep_nested_attr(struct network *n, const char *name, uint16_t where,
			     const struct nlattr *attr)
{
	if (attr)
		keep_nested(n, name, where, attr->nla_type, mnl_attr_get_payload(attr),
			    mnl_attr_get_payload_len(attr));
}

/* The mask in the dump has all options that the kernel knows, so it differs between kernels. */
static void distil_bridge_options(struct network *n, const char *name, const struct nlattr *attr)
{
	struct br_boolopt_multi options = *(struct br_boolopt_multi *)mnl_attr_get_payload(attr);

	if (options.optval & ~(1 << BR_BOOLOPT_NO_LL_LEARN))
		refuse_object(n, "has spanning trees or multicast snooping for each VLAN");
	options.optmask = 1 << BR_BOOLOPT_NO_LL_LEARN;
	keep_nested(n, name, IFLA_INFO_DATA, attr->nla_type, &options, sizeof(options));
}

/* A dump has a mask that no request may have, and has nothing at all if no flag is set. */
static void distil_vlan_flags(struct network *n, const struct nlattr *attr)
{
	struct ifla_vlan_flags flags = {};

	if (attr)
		flags = *(struct ifla_vlan_flags *)mnl_attr_get_payload(attr);
	flags.mask = flags.flags | VLAN_FLAG_REORDER_HDR;
	keep_nested(n, "IFLA_VLAN_FLAGS", IFLA_INFO_DATA, IFLA_VLAN_FLAGS, &flags, sizeof(flags));
}

static void distil_kind_attr(struct network *n, const struct link *link, const struct nlattr *attr)
{
	const struct attr_rule *rule = judge_attr(n, find_kind(link->kind)->schema, attr);
	const struct nlattr *entry;

	if (!rule || rule->use == USE_CREATE)
		return;
	if (is_kind(link, "bridge") && attr->nla_type == IFLA_BR_MULTI_BOOLOPT) {
		distil_bridge_options(n, rule->name, attr);
	} else if (rule->use == USE_EACH) {
		mnl_attr_for_each_nested(entry, attr)
			keep_nested(n, rule->name, IFLA_INFO_DATA, attr->nla_type, entry,
				    entry->nla_len);
	} else {
		keep_nested_attr(n, rule->name, IFLA_INFO_DATA, attr);
	}
}

static void distil_kind(struct network *n, const struct nlmsghdr *dumped)
{
	struct link link = parse_link(dumped);
	const struct nlattr *attr;

	if (!link.data || !find_kind(link.kind))
		return;
	mnl_attr_for_each_nested(attr, link.data)
		distil_kind_attr(n, &link, attr);
	if (is_kind(&link, "vlan"))
		distil_vlan_flags(n, nested_attr(link.data, IFLA_VLAN_FLAGS));
}

static void distil_master(struct network *n, const struct nlmsghdr *dumped)
{
	struct link link = parse_link(dumped);

	keep_value(n, "IFLA_MASTER", IFLA_MASTER, link_attr(&link, IFLA_MASTER));
}

static bool is_same_attr(const struct nlattr *a, const struct nlattr *b)
{
	return a && b && a->nla_len == b->nla_len && !memcmp(a, b, a->nla_len);
}

/* Most bonds give their address to each port, but udev may have changed that a moment later. */
static void distil_bond_port(struct network *n, const struct link *port, const struct link *bond)
{
	const struct nlattr *address = link_attr(port, IFLA_ADDRESS);
	uint32_t mode = value_of(nested_attr(bond->data, IFLA_BOND_MODE));

	if (mode != BOND_MODE_TLB && mode != BOND_MODE_ALB &&
	    !value_of(nested_attr(bond->data, IFLA_BOND_FAIL_OVER_MAC)) &&
	    !is_same_attr(address, link_attr(bond, IFLA_ADDRESS)))
		keep_value(n, "IFLA_ADDRESS", IFLA_ADDRESS, address);
}

static void distil_port(struct network *n, const struct nlmsghdr *dumped)
{
	struct link link = parse_link(dumped);
	const struct link *master = find_link(n, value_of(link_attr(&link, IFLA_MASTER)));
	const struct link_kind *kind = master ? find_kind(master->kind) : NULL;
	const struct attr_rule *rule;
	const struct nlattr *attr;

	if (is_kind(&link, "bond"))
		keep_nested_attr(n, "IFLA_BOND_PRIMARY", IFLA_INFO_DATA,
				 nested_attr(link.data, IFLA_BOND_PRIMARY));
	if (!kind || !port_data(&link))
		return;
	if (is_kind(master, "bond"))
		distil_bond_port(n, &link, master);
	mnl_attr_for_each_nested(attr, port_data(&link)) {
		rule = judge_attr(n, kind->port_schema, attr);
		if (rule)
			keep_nested_attr(n, rule->name, IFLA_INFO_SLAVE_DATA, attr);
	}
}

static void distil_state(struct network *n, const struct nlmsghdr *dumped)
{
	keep_flags(n, "IFF_UP", parse_link(dumped).flags, IFF_UP);
}

static void distil_active_port(struct network *n, const struct nlmsghdr *dumped)
{
	struct link link = parse_link(dumped);

	if (is_kind(&link, "bond"))
		keep_nested_attr(n, "IFLA_BOND_ACTIVE_SLAVE", IFLA_INFO_DATA,
				 nested_attr(link.data, IFLA_BOND_ACTIVE_SLAVE));
}

static int add_and_open(struct network *n, const struct nlmsghdr *saved)
{
	return call_with_default_qdisc(n, index_in(saved));
}

#define LINK_TOPIC(distil_one)				\
	.name = "settings of links",			\
	.type = RTM_NEWLINK,				\
	.header_len = sizeof(struct ifinfomsg),		\
	.read = read_links,				\
	.distil = distil_one,				\
	.describe = describe_setting

/* A spanning tree changes the times of its bridge. */
const struct topic kind_settings = { LINK_TOPIC(distil_kind), .drifts = true };
const struct topic link_settings = { LINK_TOPIC(distil_link) };
/* A bond brings up the links that join it. */
const struct topic masters = { LINK_TOPIC(distil_master), .add = add_and_open };
const struct topic port_settings = { LINK_TOPIC(distil_port) };
const struct topic link_states = { LINK_TOPIC(distil_state), .add = add_and_open };
/* A bond chooses another port by itself, if this one has no carrier. */
const struct topic active_ports = {
	LINK_TOPIC(distil_active_port), .drifts = true, .optional = true,
};
