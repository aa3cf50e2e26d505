// SPDX-License-Identifier: GPL-2.0
/* The kinds of virtual links: which of their attributes are settings, and their checks. */
#include <string.h>

#include "machine/network/network.h"

#include <linux/if_arp.h>
#include <linux/if_bridge.h>
#include <linux/if_tun.h>

/* These are newer than the first Linux 6.1. */
#define IFLA_BR_FDB_N_LEARNED			48
#define IFLA_BR_FDB_MAX_LEARNED			49
#define IFLA_BRPORT_MAB				40
#define IFLA_BRPORT_MCAST_N_GROUPS		41
#define IFLA_BRPORT_MCAST_MAX_GROUPS		42
#define IFLA_BRPORT_NEIGH_VLAN_SUPPRESS		43
#define IFLA_BRPORT_BACKUP_NHID			44
#define IFLA_BOND_COUPLED_CONTROL		32
#define IFLA_BOND_SLAVE_ACTOR_PORT_PRIO		10
#define IFLA_BOND_SLAVE_AD_CHURN_ACTOR_STATE	11
#define IFLA_BOND_SLAVE_AD_CHURN_PARTNER_STATE	12
#define IFLA_MACVLAN_BC_CUTOFF			9

enum { NO_STP, KERNEL_STP, USER_STP };

static const struct attr_rule bridge_schema[NR_ATTRS] = {
	KEEP(IFLA_BR_FORWARD_DELAY), KEEP(IFLA_BR_HELLO_TIME), KEEP(IFLA_BR_MAX_AGE),
	KEEP(IFLA_BR_AGEING_TIME), KEEP(IFLA_BR_STP_STATE), KEEP(IFLA_BR_PRIORITY),
	KEEP(IFLA_BR_GROUP_FWD_MASK), KEEP(IFLA_BR_GROUP_ADDR), KEEP(IFLA_BR_MULTI_BOOLOPT),
	KEEP(IFLA_BR_VLAN_FILTERING), KEEP(IFLA_BR_VLAN_PROTOCOL), KEEP(IFLA_BR_VLAN_DEFAULT_PVID),
	KEEP(IFLA_BR_VLAN_STATS_ENABLED), KEEP(IFLA_BR_VLAN_STATS_PER_PORT),
	KEEP(IFLA_BR_MCAST_ROUTER), KEEP(IFLA_BR_MCAST_SNOOPING), KEEP(IFLA_BR_MCAST_QUERIER),
	KEEP(IFLA_BR_MCAST_QUERY_USE_IFADDR), KEEP(IFLA_BR_MCAST_HASH_MAX),
	KEEP(IFLA_BR_MCAST_LAST_MEMBER_CNT), KEEP(IFLA_BR_MCAST_LAST_MEMBER_INTVL),
	KEEP(IFLA_BR_MCAST_STARTUP_QUERY_CNT), KEEP(IFLA_BR_MCAST_STARTUP_QUERY_INTVL),
	KEEP(IFLA_BR_MCAST_MEMBERSHIP_INTVL), KEEP(IFLA_BR_MCAST_QUERIER_INTVL),
	KEEP(IFLA_BR_MCAST_QUERY_INTVL), KEEP(IFLA_BR_MCAST_QUERY_RESPONSE_INTVL),
	KEEP(IFLA_BR_MCAST_STATS_ENABLED), KEEP(IFLA_BR_MCAST_IGMP_VERSION),
	KEEP(IFLA_BR_MCAST_MLD_VERSION), KEEP(IFLA_BR_NF_CALL_IPTABLES),
	KEEP(IFLA_BR_NF_CALL_IP6TABLES), KEEP(IFLA_BR_NF_CALL_ARPTABLES),
	NEWER(IFLA_BR_FDB_MAX_LEARNED, 0),
	DROP(IFLA_BR_ROOT_ID ... IFLA_BR_GC_TIMER), DROP(IFLA_BR_MCAST_HASH_ELASTICITY),
	DROP(IFLA_BR_PAD), DROP(IFLA_BR_MCAST_QUERIER_STATE), DROP(IFLA_BR_FDB_N_LEARNED),
};

static const struct attr_rule bridge_port_schema[NR_ATTRS] = {
	KEEP(IFLA_BRPORT_PRIORITY), KEEP(IFLA_BRPORT_COST), KEEP(IFLA_BRPORT_MODE),
	KEEP(IFLA_BRPORT_GUARD), KEEP(IFLA_BRPORT_PROTECT), KEEP(IFLA_BRPORT_FAST_LEAVE),
	KEEP(IFLA_BRPORT_LEARNING), KEEP(IFLA_BRPORT_UNICAST_FLOOD), KEEP(IFLA_BRPORT_PROXYARP),
	KEEP(IFLA_BRPORT_PROXYARP_WIFI), KEEP(IFLA_BRPORT_MULTICAST_ROUTER),
	KEEP(IFLA_BRPORT_MCAST_FLOOD), KEEP(IFLA_BRPORT_MCAST_TO_UCAST),
	KEEP(IFLA_BRPORT_VLAN_TUNNEL), KEEP(IFLA_BRPORT_BCAST_FLOOD),
	KEEP(IFLA_BRPORT_GROUP_FWD_MASK), KEEP(IFLA_BRPORT_NEIGH_SUPPRESS),
	KEEP(IFLA_BRPORT_ISOLATED), KEEP(IFLA_BRPORT_BACKUP_PORT), KEEP(IFLA_BRPORT_LOCKED),
	KEEP(IFLA_BRPORT_MCAST_EHT_HOSTS_LIMIT),
	NEWER(IFLA_BRPORT_MAB, 0), NEWER(IFLA_BRPORT_MCAST_MAX_GROUPS, 0),
	NEWER(IFLA_BRPORT_NEIGH_VLAN_SUPPRESS, 0), NEWER(IFLA_BRPORT_BACKUP_NHID, 0),
	DROP(IFLA_BRPORT_STATE), DROP(IFLA_BRPORT_ROOT_ID ... IFLA_BRPORT_HOLD_TIMER),
	DROP(IFLA_BRPORT_PAD), DROP(IFLA_BRPORT_MCAST_EHT_HOSTS_CNT),
	DROP(IFLA_BRPORT_MCAST_N_GROUPS),
};

static const struct attr_rule bond_schema[NR_ATTRS] = {
	KEEP(IFLA_BOND_MODE), KEEP(IFLA_BOND_MIIMON), KEEP(IFLA_BOND_UPDELAY),
	KEEP(IFLA_BOND_DOWNDELAY), KEEP(IFLA_BOND_USE_CARRIER), KEEP(IFLA_BOND_ARP_INTERVAL),
	KEEP(IFLA_BOND_ARP_IP_TARGET), KEEP(IFLA_BOND_ARP_VALIDATE),
	KEEP(IFLA_BOND_ARP_ALL_TARGETS), KEEP(IFLA_BOND_PRIMARY_RESELECT),
	KEEP(IFLA_BOND_FAIL_OVER_MAC), KEEP(IFLA_BOND_XMIT_HASH_POLICY),
	KEEP(IFLA_BOND_RESEND_IGMP), KEEP(IFLA_BOND_NUM_PEER_NOTIF),
	KEEP(IFLA_BOND_ALL_SLAVES_ACTIVE), KEEP(IFLA_BOND_MIN_LINKS), KEEP(IFLA_BOND_LP_INTERVAL),
	KEEP(IFLA_BOND_PACKETS_PER_SLAVE), KEEP(IFLA_BOND_AD_LACP_RATE), KEEP(IFLA_BOND_AD_SELECT),
	KEEP(IFLA_BOND_AD_ACTOR_SYS_PRIO), KEEP(IFLA_BOND_AD_USER_PORT_KEY),
	KEEP(IFLA_BOND_AD_ACTOR_SYSTEM), KEEP(IFLA_BOND_TLB_DYNAMIC_LB),
	KEEP(IFLA_BOND_PEER_NOTIF_DELAY), KEEP(IFLA_BOND_AD_LACP_ACTIVE),
	KEEP(IFLA_BOND_MISSED_MAX), KEEP(IFLA_BOND_NS_IP6_TARGET),
	NEWER(IFLA_BOND_COUPLED_CONTROL, 1),
	DROP(IFLA_BOND_ACTIVE_SLAVE), DROP(IFLA_BOND_PRIMARY), DROP(IFLA_BOND_AD_INFO),
};

static const struct attr_rule bond_port_schema[NR_ATTRS] = {
	KEEP(IFLA_BOND_SLAVE_QUEUE_ID), KEEP(IFLA_BOND_SLAVE_PRIO),
	NEWER(IFLA_BOND_SLAVE_ACTOR_PORT_PRIO, 255),
	DROP(IFLA_BOND_SLAVE_STATE ... IFLA_BOND_SLAVE_PERM_HWADDR),
	DROP(IFLA_BOND_SLAVE_AD_AGGREGATOR_ID ... IFLA_BOND_SLAVE_AD_PARTNER_OPER_PORT_STATE),
	DROP(IFLA_BOND_SLAVE_AD_CHURN_ACTOR_STATE), DROP(IFLA_BOND_SLAVE_AD_CHURN_PARTNER_STATE),
};

static const struct attr_rule vlan_schema[NR_ATTRS] = {
	CREATE(IFLA_VLAN_ID), CREATE(IFLA_VLAN_PROTOCOL), DROP(IFLA_VLAN_FLAGS),
	EACH(IFLA_VLAN_EGRESS_QOS), EACH(IFLA_VLAN_INGRESS_QOS),
};

static const struct attr_rule macvlan_schema[NR_ATTRS] = {
	CREATE(IFLA_MACVLAN_MODE), CREATE(IFLA_MACVLAN_FLAGS), KEEP(IFLA_MACVLAN_BC_QUEUE_LEN),
	NEWER(IFLA_MACVLAN_BC_CUTOFF, ABSENT), FIXED(IFLA_MACVLAN_MACADDR_COUNT, 0),
	DROP(IFLA_MACVLAN_MACADDR_DATA), DROP(IFLA_MACVLAN_BC_QUEUE_LEN_USED),
};

/* They are set through /dev/net/tun. */
static const struct attr_rule tun_schema[NR_ATTRS] = {
	DROP(IFLA_TUN_OWNER ... IFLA_TUN_NUM_DISABLED_QUEUES),
};

static const struct link_kind kinds[] = {
	{ "bond", "bonding", bond_schema, bond_port_schema },
	{ "bridge", "bridge", bridge_schema, bridge_port_schema },
	{ "dummy", "dummy", NULL, NULL },
	{ "ifb", "ifb", NULL, NULL },
	{ "macvlan", "macvlan", macvlan_schema, NULL },
	{ "tun", "tun", tun_schema, NULL },
	{ "veth", "veth", NULL, NULL },
	{ "vlan", "8021q", vlan_schema, NULL },
	{ "wireguard", "wireguard", NULL, NULL },
};

const struct link_kind *find_kind(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (!strcmp(kinds[i].name, name))
			return &kinds[i];
	return NULL;
}

static bool is_in_use(struct network *n, const struct link_kind *kind)
{
	for_each_network(each, n)
		for_each_link(link, each)
			if (is_kind(link, kind->name))
				return true;
	return false;
}

void load_kinds(struct network *n)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (is_in_use(n, &kinds[i]))
			load_module(kinds[i].module);
}

/* A link holds no reference to its module, so the part for the modules takes that for idle. */
bool check_module(struct network *n, const struct link *link, const char *name, const char *alias)
{
	char *why __autofree = NULL, *reason __autofree = NULL;

	if (n->s->paused || release_has_module(n->s->next_release, name, alias))
		return true;
	why = format("the link %s needs", link->name);
	reason = lack_of_module(n->s->next_release, name, why);
	network_fail(n, "%s", reason);
	return false;
}

/* To look for a module reads all of modprobe.d, which is too slow to do for each veth. */
static void check_module_of_kind(struct network *n, const struct link *link,
				 const struct link_kind *kind)
{
	static bool found[ARRAY_SIZE(kinds)];

	if (!found[kind - kinds])
		found[kind - kinds] = check_module(n, link, kind->module, "");
}

static void check_bridge(struct network *n, const struct link *link)
{
	uint32_t stp = value_of(nested_attr(link->data, IFLA_BR_STP_STATE));

	if (stp == USER_STP)
		network_fail(n, "a daemon runs the spanning tree of the bridge %s", link->name);
	/* For that long, the kernel reports a short ageing time in place of the real one. */
	if (stp == KERNEL_STP && value_of(nested_attr(link->data, IFLA_BR_TOPOLOGY_CHANGE)))
		network_fail(n, "the spanning tree of the bridge %s has just changed: %s",
			     link->name, "try again in a minute");
}

static void check_bridge_port(struct network *n, const struct link *port, const struct link *bridge)
{
	if (port->flags & IFF_RUNNING && port->flags & IFF_LOWER_UP && bridge->flags & IFF_UP &&
	    value_of(nested_attr(bridge->data, IFLA_BR_STP_STATE)) == NO_STP &&
	    value_of(nested_attr(port_data(port), IFLA_BRPORT_STATE)) != BR_STATE_FORWARDING)
		network_fail(n, "the port %s of the bridge %s has been set not to forward",
			     port->name, bridge->name);
}

void check_kind(struct network *n, const struct link *link)
{
	const struct link *master = find_link(n, value_of(link_attr(link, IFLA_MASTER)));
	const struct ifinfomsg *header = mnl_nlmsg_get_payload(link->message);
	const struct link_kind *kind = find_kind(link->kind);
	bool has_no_header = is_kind(link, "wireguard") ||
			     (is_kind(link, "tun") &&
			      value_of(nested_attr(link->data, IFLA_TUN_TYPE)) == IFF_TUN);

	if (!(link->flags & IFF_LOOPBACK) &&
	    header->ifi_type != (has_no_header ? ARPHRD_NONE : ARPHRD_ETHER))
		network_fail(n, "the link %s has the hardware type %u, which cannot be carried",
			     link->name, header->ifi_type);
	if (kind)
		check_module_of_kind(n, link, kind);
	if (is_kind(link, "bridge"))
		check_bridge(n, link);
	if (master && is_kind(master, "bridge"))
		check_bridge_port(n, link, master);
	if (master && is_nic(master))
		network_fail(n, "the NIC %s is a port of the NIC %s, which cannot be carried",
			     link->name, master->name);
}
