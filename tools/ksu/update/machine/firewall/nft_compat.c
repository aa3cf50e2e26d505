// SPDX-License-Identifier: GPL-2.0
/*
 * A match or target of iptables-nft must be told its rule's protocol. A dump leaves that out,
 * but has the comparison that goes with it.
 */
#include <linux/if_ether.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>

#include "machine/firewall/nft.h"

/* Returns whether @expression loads what iptables or ebtables compares for its option -p. */
static bool loads_protocol(uint8_t family, const struct nlattr *expression)
{
	const char *name = attr_text(nested_attr(expression, NFTA_EXPR_NAME));
	const struct nlattr *data = nested_attr(expression, NFTA_EXPR_DATA);
	uint32_t base, offset;

	if (!strcmp(name, "meta"))
		return attr_number(nested_attr(data, NFTA_META_KEY)) ==
		       (family == NFPROTO_BRIDGE ? NFT_META_PROTOCOL : NFT_META_L4PROTO);
	if (strcmp(name, "payload"))
		return false;
	base = attr_number(nested_attr(data, NFTA_PAYLOAD_BASE));
	offset = attr_number(nested_attr(data, NFTA_PAYLOAD_OFFSET));
	if (family == NFPROTO_BRIDGE)
		return base == NFT_PAYLOAD_LL_HEADER && offset == offsetof(struct ethhdr, h_proto);
	return base == NFT_PAYLOAD_NETWORK_HEADER &&
	       offset == (family == NFPROTO_IPV6 ? offsetof(struct ip6_hdr, ip6_nxt) :
						   offsetof(struct iphdr, protocol));
}

static void put_protocol(struct nlmsghdr *rule, const struct nlattr *comparison)
{
	const struct nlattr *value = nested_attr(nested_attr(comparison, NFTA_CMP_DATA),
						 NFTA_DATA_VALUE);
	bool inverted = attr_number(nested_attr(comparison, NFTA_CMP_OP)) == NFT_CMP_NEQ;
	struct nlattr *start = mnl_attr_nest_start(rule, NFTA_RULE_COMPAT);
	uint16_t protocol = attr_number(value);

	put_be32(rule, NFTA_RULE_COMPAT_PROTO,
		 family_of(rule) == NFPROTO_BRIDGE ? htobe16(protocol) : protocol);
	put_be32(rule, NFTA_RULE_COMPAT_FLAGS, inverted ? NFT_RULE_COMPAT_F_INV : 0);
	mnl_attr_nest_end(rule, start);
}

void nft_put_compat(struct nlmsghdr *rule, const struct nlattr *expressions)
{
	const struct nlattr *attr, *previous = NULL;

	mnl_attr_for_each_nested(attr, expressions) {
		if (!strcmp(attr_text(nested_attr(attr, NFTA_EXPR_NAME)), "cmp") &&
		    loads_protocol(family_of(rule), previous)) {
			put_protocol(rule, nested_attr(attr, NFTA_EXPR_DATA));
			return;
		}
		previous = attr;
	}
}
