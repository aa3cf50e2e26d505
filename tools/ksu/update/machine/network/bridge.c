// SPDX-License-Identifier: GPL-2.0
/* The VLANs and the permanent multicast groups of bridges and their ports. */
#include <string.h>

#include "machine/network/network.h"

#include <linux/if_bridge.h>

/* This is newer than Linux 6.1. */
#define BRIDGE_VLANDB_ENTRY_MCAST_N_GROUPS	7

static const struct attr_rule vlan_schema[NR_ATTRS] = {
	KEEP(BRIDGE_VLANDB_ENTRY_INFO), KEEP(BRIDGE_VLANDB_ENTRY_RANGE),
	FIXED(BRIDGE_VLANDB_ENTRY_STATE, BR_STATE_FORWARDING),
	FIXED(BRIDGE_VLANDB_ENTRY_TUNNEL_INFO, ABSENT),
	FIXED(BRIDGE_VLANDB_ENTRY_MCAST_ROUTER, MDB_RTR_TYPE_TEMP_QUERY),
	DROP(BRIDGE_VLANDB_ENTRY_MCAST_N_GROUPS),
};

static char *describe_vlan(struct network *n, const struct nlmsghdr *message)
{
	const struct br_vlan_msg *header = mnl_nlmsg_get_payload(message);

	return format("a bridge VLAN of %s", link_name(n, header->ifindex));
}

static void distil_vlans(struct network *n, const struct nlmsghdr *dumped)
{
	const struct br_vlan_msg *header = mnl_nlmsg_get_payload(dumped);
	const struct nlattr *entry;

	mnl_attr_for_each(entry, dumped, sizeof(*header)) {
		struct nlmsghdr *request = begin_object(n, header);
		struct nlattr *nest = mnl_attr_nest_start(request, BRIDGE_VLANDB_ENTRY);

		copy_kept_nested(n, vlan_schema, request, entry);
		mnl_attr_nest_end(request, nest);
		keep_object(n, 0);
	}
}

const struct topic bridge_vlans = {
	.name = "VLANs of bridges",
	.type = RTM_NEWVLAN,
	.family = AF_BRIDGE,
	.header_len = sizeof(struct br_vlan_msg),
	.removes = true,
	.distil = distil_vlans,
	.describe = describe_vlan,
};

/* A permanent entry has the mode "exclude", which is 0, unless it has sources. */
static const struct attr_rule group_schema[NR_ATTRS] = {
	DROP(MDBA_MDB_EATTR_TIMER), FIXED(MDBA_MDB_EATTR_SRC_LIST, ABSENT),
	FIXED(MDBA_MDB_EATTR_GROUP_MODE, 0), FIXED(MDBA_MDB_EATTR_SOURCE, ABSENT),
	FIXED(MDBA_MDB_EATTR_RTPROT, RTPROT_STATIC),
};

static char *describe_group(struct network *n, const struct nlmsghdr *message)
{
	const struct br_port_msg *header = mnl_nlmsg_get_payload(message);

	return format("a multicast group of the bridge %s", link_name(n, header->ifindex));
}

static void distil_member(struct network *n, const struct nlattr *info)
{
	const struct br_port_msg *dumped = mnl_nlmsg_get_payload(n->dumped);
	struct br_mdb_entry *entry = mnl_attr_get_payload(info);
	struct br_port_msg header;
	const struct nlattr *attr;

	if (entry->state != MDB_PERMANENT)
		return;
	mnl_attr_for_each_payload((void *)(entry + 1),
				  mnl_attr_get_payload_len(info) - sizeof(*entry))
		judge_attr(n, group_schema, attr);
	/* It has padding, which is compared too. */
	memset(&header, 0, sizeof(header));
	header.family = AF_BRIDGE;
	header.ifindex = dumped->ifindex;
	entry->flags = 0;
	mnl_attr_put(begin_object(n, &header), MDBA_SET_ENTRY, sizeof(*entry), entry);
	keep_object(n, 0);
}

static void distil_groups(struct network *n, const struct nlmsghdr *dumped)
{
	const struct nlattr *groups = message_attr(dumped, sizeof(struct br_port_msg), MDBA_MDB);
	const struct nlattr *group, *member;

	if (!groups)
		return;
	mnl_attr_for_each_nested(group, groups)
		mnl_attr_for_each_nested(member, group)
			distil_member(n, member);
}

const struct topic bridge_mdb = {
	.name = "multicast groups of bridges",
	.type = RTM_NEWMDB,
	.family = AF_BRIDGE,
	.header_len = sizeof(struct br_port_msg),
	.flags = NLM_F_CREATE | NLM_F_EXCL,
	.removes = true,
	.distil = distil_groups,
	.describe = describe_group,
};
