// SPDX-License-Identifier: GPL-2.0
/* Turns one tracked connection, as it is dumped, into the request that would create it. */
#include <arpa/inet.h>
#include <string.h>

#include "machine/firewall/connection.h"

#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/netfilter/nf_conntrack_tcp.h>

/* A connection in a flowtable shows no timeout. Its next packet sets the real one. */
#define OFFLOADED_TCP_SECONDS	(24 * 60 * 60)
#define OFFLOADED_UDP_SECONDS	120

#define BIT(n)			(1ULL << (n))
#define COPIED_ATTRS		(BIT(CTA_TUPLE_ORIG) | BIT(CTA_ZONE) | BIT(CTA_MARK) | \
				 BIT(CTA_LABELS) | BIT(CTA_HELP) | BIT(CTA_SYNPROXY) | \
				 BIT(CTA_SEQ_ADJ_ORIG) | BIT(CTA_SEQ_ADJ_REPLY))
#define REWRITTEN_ATTRS		(BIT(CTA_TUPLE_REPLY) | BIT(CTA_TUPLE_MASTER) | BIT(CTA_STATUS) | \
				 BIT(CTA_TIMEOUT) | BIT(CTA_PROTOINFO))
/* The kernel does not let these be set. The rules that set a security mark are refused. */
#define READ_ONLY_ATTRS		(BIT(CTA_ID) | BIT(CTA_USE) | BIT(CTA_SECCTX) | \
				 BIT(CTA_TIMESTAMP) | BIT(CTA_COUNTERS_ORIG) | \
				 BIT(CTA_COUNTERS_REPLY))

/* A tuple has a nest with its addresses, and one with its protocol and ports. */
struct tuple {
	const struct nlattr *addresses;
	const struct nlattr *protocol;
};

static struct tuple tuple_of(const struct nlmsghdr *connection, uint16_t type)
{
	const struct nlattr *nest = attr_of(connection, type);

	return (struct tuple){
		.addresses = nested_attr(nest, CTA_TUPLE_IP),
		.protocol = nested_attr(nest, CTA_TUPLE_PROTO),
	};
}

static uint8_t protocol_of(const struct nlmsghdr *connection)
{
	struct tuple tuple = tuple_of(connection, CTA_TUPLE_ORIG);

	return attr_number(nested_attr(tuple.protocol, CTA_PROTO_NUM));
}

char *connection_describe(const struct nlmsghdr *connection)
{
	struct tuple tuple = tuple_of(connection, CTA_TUPLE_ORIG);
	uint8_t family = family_of(connection);
	char ends[2][INET6_ADDRSTRLEN] = {};

	for (int i = 0; i < 2; i++) {
		uint16_t type = (family == AF_INET ? CTA_IP_V4_SRC : CTA_IP_V6_SRC) + i;
		const struct nlattr *address = nested_attr(tuple.addresses, type);

		if (address)
			inet_ntop(family, mnl_attr_get_payload(address), ends[i], sizeof(ends[i]));
	}
	return format("the connection from %s to port %u of %s with protocol %u", ends[0],
		      (unsigned int)attr_number(nested_attr(tuple.protocol, CTA_PROTO_DST_PORT)),
		      ends[1], protocol_of(connection));
}

void connection_check(struct machine_save *s, const struct nlmsghdr *connection)
{
	const struct nlattr *attr;

	message_for_each_attr(attr, connection) {
		uint16_t type = mnl_attr_get_type(attr);

		if (type >= 64 || !(BIT(type) & (COPIED_ATTRS | REWRITTEN_ATTRS | READ_ONLY_ATTRS)))
			machine_refuse(s, "a tracked connection has unknown attribute %u", type);
	}
}

/* Adds the value of @attr under another type, unless it is NULL. */
static void put_as(struct nlmsghdr *request, uint16_t type, const struct nlattr *attr)
{
	if (attr)
		mnl_attr_put(request, type, mnl_attr_get_payload_len(attr),
			     mnl_attr_get_payload(attr));
}

/* The reply as it would be without NAT. */
static void put_plain_reply(struct nlmsghdr *request, const struct nlmsghdr *connection)
{
	static const uint16_t opposite_address[] = {
		[CTA_IP_V4_SRC] = CTA_IP_V4_DST, [CTA_IP_V4_DST] = CTA_IP_V4_SRC,
		[CTA_IP_V6_SRC] = CTA_IP_V6_DST, [CTA_IP_V6_DST] = CTA_IP_V6_SRC,
	};
	static const uint16_t origin_of_port[] = {
		[CTA_PROTO_SRC_PORT] = CTA_PROTO_DST_PORT,
		[CTA_PROTO_DST_PORT] = CTA_PROTO_SRC_PORT,
		[CTA_PROTO_ICMP_ID] = CTA_PROTO_ICMP_ID,
		[CTA_PROTO_ICMPV6_ID] = CTA_PROTO_ICMPV6_ID,
	};
	struct tuple original = tuple_of(connection, CTA_TUPLE_ORIG);
	struct tuple reply = tuple_of(connection, CTA_TUPLE_REPLY);
	struct nlattr *nest, *tuple = mnl_attr_nest_start(request, CTA_TUPLE_REPLY);
	const struct nlattr *attr;

	nest = mnl_attr_nest_start(request, CTA_TUPLE_IP);
	for (size_t type = CTA_IP_V4_SRC; type < ARRAY_SIZE(opposite_address); type++)
		put_as(request, type, nested_attr(original.addresses, opposite_address[type]));
	mnl_attr_nest_end(request, nest);

	nest = mnl_attr_nest_start(request, CTA_TUPLE_PROTO);
	mnl_attr_for_each_nested(attr, reply.protocol) {
		uint16_t type = mnl_attr_get_type(attr);
		uint16_t origin = type < ARRAY_SIZE(origin_of_port) ? origin_of_port[type] : 0;

		put_as(request, type, origin ? nested_attr(original.protocol, origin) : attr);
	}
	mnl_attr_nest_end(request, nest);
	copy_attr(request, nested_attr(attr_of(connection, CTA_TUPLE_REPLY), CTA_TUPLE_ZONE));
	mnl_attr_nest_end(request, tuple);
}

/* The reply comes from where the destination was mapped to, and goes to the mapped source. */
static void put_binding(struct nlmsghdr *request, const struct nlmsghdr *connection, uint16_t type)
{
	struct tuple reply = tuple_of(connection, CTA_TUPLE_REPLY);
	struct nlattr *nest, *binding = mnl_attr_nest_start(request, type);
	bool source = type == CTA_NAT_SRC;
	/* An ICMP id counts as a source port. */
	struct tuple ids = source ? reply : tuple_of(connection, CTA_TUPLE_ORIG);
	const struct nlattr *port =
		nested_attr(reply.protocol, source ? CTA_PROTO_DST_PORT : CTA_PROTO_SRC_PORT) ?:
		nested_attr(ids.protocol, CTA_PROTO_ICMP_ID) ?:
		nested_attr(ids.protocol, CTA_PROTO_ICMPV6_ID);

	put_as(request, CTA_NAT_V4_MINIP,
	       nested_attr(reply.addresses, source ? CTA_IP_V4_DST : CTA_IP_V4_SRC));
	put_as(request, CTA_NAT_V6_MINIP,
	       nested_attr(reply.addresses, source ? CTA_IP_V6_DST : CTA_IP_V6_SRC));
	nest = mnl_attr_nest_start(request, CTA_NAT_PROTO);
	put_as(request, CTA_PROTONAT_PORT_MIN, port);
	mnl_attr_nest_end(request, nest);
	mnl_attr_nest_end(request, binding);
}

/*
 * The kernel shows neither the windows nor the highest acknowledgment. It must accept the next
 * segment whatever its numbers, as it does for a connection that it picks up in the middle.
 */
static void put_tcp_state(struct nlmsghdr *request, const struct nlattr *info)
{
	const struct nlattr *tcp = nested_attr(info, CTA_PROTOINFO_TCP);
	struct nlattr *outer = mnl_attr_nest_start(request, CTA_PROTOINFO);
	struct nlattr *inner = mnl_attr_nest_start(request, CTA_PROTOINFO_TCP);
	uint8_t common_flags = UINT8_MAX;

	mnl_attr_put_u8(request, CTA_PROTOINFO_TCP_STATE,
			tcp ? attr_number(nested_attr(tcp, CTA_PROTOINFO_TCP_STATE)) :
			      TCP_CONNTRACK_ESTABLISHED);
	for (int type = CTA_PROTOINFO_TCP_FLAGS_ORIGINAL; type <= CTA_PROTOINFO_TCP_FLAGS_REPLY;
	     type++) {
		const struct nlattr *saved = nested_attr(tcp, type);
		struct nf_ct_tcp_flags flags = {};

		if (saved)
			memcpy(&flags, mnl_attr_get_payload(saved), sizeof(flags));
		flags.flags |= IP_CT_TCP_FLAG_BE_LIBERAL;
		flags.flags &= ~IP_CT_TCP_FLAG_MAXACK_SET;
		flags.mask = UINT8_MAX;
		common_flags &= flags.flags;
		mnl_attr_put(request, type, sizeof(flags), &flags);
	}
	if (common_flags & IP_CT_TCP_FLAG_WINDOW_SCALE) {
		copy_attr(request, nested_attr(tcp, CTA_PROTOINFO_TCP_WSCALE_ORIGINAL));
		copy_attr(request, nested_attr(tcp, CTA_PROTOINFO_TCP_WSCALE_REPLY));
	}
	mnl_attr_nest_end(request, inner);
	mnl_attr_nest_end(request, outer);
}

struct nlmsghdr *connection_request(const struct nlmsghdr *connection)
{
	struct nlmsghdr *request = nfnl_begin(NFNL_SUBSYS_CTNETLINK, IPCTNL_MSG_CT_NEW,
					      NLM_F_CREATE | NLM_F_EXCL, family_of(connection));
	uint32_t status = attr_number(attr_of(connection, CTA_STATUS));
	const struct nlattr *attr;

	message_for_each_attr(attr, connection) {
		if (BIT(mnl_attr_get_type(attr) % 64) & COPIED_ATTRS)
			copy_attr(request, attr);
		if (mnl_attr_get_type(attr) == CTA_HELP)
			status |= IPS_HELPER;
	}
	/* The kernel derives the reply and the status of NAT from the bindings. */
	if (status & IPS_NAT_DONE_MASK) {
		put_plain_reply(request, connection);
		put_binding(request, connection, CTA_NAT_DST);
		put_binding(request, connection, CTA_NAT_SRC);
	} else {
		copy_attr(request, attr_of(connection, CTA_TUPLE_REPLY));
	}
	put_be32(request, CTA_STATUS, (status & ~IPS_UNCHANGEABLE_MASK) | IPS_CONFIRMED);
	if (protocol_of(connection) == IPPROTO_TCP)
		put_tcp_state(request, attr_of(connection, CTA_PROTOINFO));
	else
		copy_attr(request, attr_of(connection, CTA_PROTOINFO));
	return request;
}

/* The timeout has been rounded down, so the age is too. */
int64_t connection_seconds_left(const struct nlmsghdr *connection, uint64_t age_ms)
{
	const struct nlattr *timeout = attr_of(connection, CTA_TIMEOUT);

	if (timeout)
		return (int64_t)attr_number(timeout) - (int64_t)(age_ms / 1000);
	return protocol_of(connection) == IPPROTO_TCP ? OFFLOADED_TCP_SECONDS :
							OFFLOADED_UDP_SECONDS;
}
