// SPDX-License-Identifier: GPL-2.0
/* Routing rules and nexthop objects. */
#include "machine/network/network.h"

#include <linux/fib_rules.h>
#include <linux/nexthop.h>

/* These are newer than Linux 6.1. */
#define FRA_DSCP	25
#define NHA_OP_FLAGS	14

static const struct attr_rule rule_schema[NR_ATTRS] = {
	KEEP(FRA_DST), KEEP(FRA_SRC), KEEP(FRA_IIFNAME), KEEP(FRA_OIFNAME), KEEP(FRA_GOTO),
	KEEP(FRA_FWMARK), KEEP(FRA_FWMASK), KEEP(FRA_FLOW), KEEP(FRA_TUN_ID), KEEP(FRA_TABLE),
	KEEP(FRA_SUPPRESS_IFGROUP), KEEP(FRA_SUPPRESS_PREFIXLEN), KEEP(FRA_L3MDEV),
	KEEP(FRA_UID_RANGE), KEEP(FRA_PROTOCOL), KEEP(FRA_IP_PROTO), KEEP(FRA_SPORT_RANGE),
	KEEP(FRA_DPORT_RANGE), NEWER(FRA_DSCP, ABSENT), DROP(FRA_PRIORITY), DROP(FRA_PAD),
};

static uint32_t priority_of(const struct nlmsghdr *rule)
{
	return value_of(message_attr(rule, sizeof(struct fib_rule_hdr), FRA_PRIORITY));
}

static char *describe_rule(struct network *n __attr(unused), const struct nlmsghdr *message)
{
	const struct fib_rule_hdr *header = mnl_nlmsg_get_payload(message);
	const char *family = header->family == AF_INET ? "IPv4" :
			     header->family == AF_INET6 ? "IPv6" : "multicast";

	return format("the %s routing rule %u", family, priority_of(message));
}

static void distil_rule(struct network *n, const struct nlmsghdr *dumped)
{
	struct fib_rule_hdr header = *(struct fib_rule_hdr *)mnl_nlmsg_get_payload(dumped);
	struct nlmsghdr *request;

	/* Only a process in that user namespace may add one. */
	if (n->ns->flags & KSU_NETWORK_OF_USER &&
	    message_attr(dumped, sizeof(header), FRA_UID_RANGE))
		refuse_object(n, "has the user ids of a user namespace, and cannot be carried");
	header.flags &= ~(FIB_RULE_UNRESOLVED | FIB_RULE_IIF_DETACHED | FIB_RULE_OIF_DETACHED);
	request = begin_object(n, &header);
	copy_kept_attrs(n, rule_schema);
	/* A dump leaves out the priority 0, but a request without one gets another. */
	mnl_attr_put_u32(request, FRA_PRIORITY, priority_of(dumped));
	keep_object(n, (uint64_t)header.family << 32 | priority_of(dumped));
}

const struct topic rules = {
	.name = "routing rules",
	.type = RTM_NEWRULE,
	.header_len = sizeof(struct fib_rule_hdr),
	.flags = NLM_F_CREATE,
	.removes = true,
	.distil = distil_rule,
	.describe = describe_rule,
};

static const struct attr_rule nexthop_schema[NR_ATTRS] = {
	KEEP(NHA_ID), KEEP(NHA_GROUP), KEEP(NHA_GROUP_TYPE), KEEP(NHA_BLACKHOLE), KEEP(NHA_OIF),
	KEEP(NHA_GATEWAY), KEEP(NHA_FDB), FIXED(NHA_ENCAP, ABSENT), DROP(NHA_ENCAP_TYPE),
	DROP(NHA_RES_GROUP), DROP(NHA_OP_FLAGS),
};

static const struct attr_rule resilient_schema[NR_ATTRS] = {
	KEEP(NHA_RES_GROUP_BUCKETS), KEEP(NHA_RES_GROUP_IDLE_TIMER),
	KEEP(NHA_RES_GROUP_UNBALANCED_TIMER), DROP(NHA_RES_GROUP_UNBALANCED_TIME),
	DROP(NHA_RES_GROUP_PAD),
};

static char *describe_nexthop(struct network *n __attr(unused), const struct nlmsghdr *message)
{
	return format("the nexthop %u",
		      value_of(message_attr(message, sizeof(struct nhmsg), NHA_ID)));
}

static void distil_nexthop(struct network *n, const struct nlmsghdr *dumped)
{
	struct nhmsg header = *(struct nhmsg *)mnl_nlmsg_get_payload(dumped);
	const struct nlattr *resilient = message_attr(dumped, sizeof(header), NHA_RES_GROUP);
	struct nlmsghdr *request;

	header.nh_scope = 0;
	header.nh_flags &= RTNH_F_ONLINK;
	request = begin_object(n, &header);
	copy_kept_attrs(n, nexthop_schema);
	if (resilient) {
		struct nlattr *nest = mnl_attr_nest_start(request, NHA_RES_GROUP);

		copy_kept_nested(n, resilient_schema, request, resilient);
		mnl_attr_nest_end(request, nest);
	}
	keep_object(n, 0);
}

const struct topic nexthops = {
	.name = "nexthops",
	.type = RTM_NEWNEXTHOP,
	.header_len = sizeof(struct nhmsg),
	.flags = NLM_F_CREATE | NLM_F_EXCL,
	.distil = distil_nexthop,
	.describe = describe_nexthop,
};
