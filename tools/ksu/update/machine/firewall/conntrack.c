// SPDX-License-Identifier: GPL-2.0
/* The tracked connections, with their NAT bindings, and the connections that are expected. */
#include <errno.h>
#include <string.h>
#include <arpa/inet.h>

#include "machine/firewall/netfilter.h"

#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/netfilter/nf_conntrack_tcp.h>
#include <linux/netfilter/nfnetlink_conntrack.h>

#define SYSCTLS			"/proc/sys/net/netfilter/nf_conntrack_"
#define BATCH_BYTES		(256 << 10)
#define REHEARSED_CONNECTIONS	1000
/* A connection in a flowtable shows no timeout. Its next packet sets the real one. */
#define OFFLOADED_TCP_SECONDS	(24 * 60 * 60)
#define OFFLOADED_UDP_SECONDS	120

enum { CONNECTION, EXPECTATION };

#define BIT(n)			(1ULL << (n))
#define COPIED_ATTRS		(BIT(CTA_TUPLE_ORIG) | BIT(CTA_ZONE) | BIT(CTA_MARK) | \
				 BIT(CTA_LABELS) | BIT(CTA_HELP) | BIT(CTA_SYNPROXY) | \
				 BIT(CTA_SEQ_ADJ_ORIG) | BIT(CTA_SEQ_ADJ_REPLY))
#define REWRITTEN_ATTRS		(BIT(CTA_TUPLE_REPLY) | BIT(CTA_TUPLE_MASTER) | BIT(CTA_STATUS) | \
				 BIT(CTA_TIMEOUT) | BIT(CTA_PROTOINFO))
/* The kernel does not let these be set. The rules that set a security mark are refused. */
#define READ_ONLY_ATTRS		(BIT(CTA_ID) | BIT(CTA_USE) | BIT(CTA_SECCTX) | BIT(CTA_TIMESTAMP) | \
				 BIT(CTA_COUNTERS_ORIG) | BIT(CTA_COUNTERS_REPLY))

/* A tuple has a nest with its addresses, and one with its protocol and ports. */
struct tuple {
	const struct nlattr *addresses;
	const struct nlattr *protocol;
};

static struct tuple tuple_of(const struct nlmsghdr *connection, uint16_t type)
{
	const struct nlattr *nest = attr_of(connection, type);

	return (struct tuple){ nested_attr(nest, CTA_TUPLE_IP), nested_attr(nest, CTA_TUPLE_PROTO) };
}

static uint8_t protocol_of(const struct nlmsghdr *connection)
{
	return attr_number(nested_attr(tuple_of(connection, CTA_TUPLE_ORIG).protocol, CTA_PROTO_NUM));
}

/* Returns words for a message, to be freed. */
static char *describe(const struct nlmsghdr *connection)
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

/* Returns -1 if the kernel does not track connections. */
static long read_sysctl(const char *name)
{
	char *path __autofree = format(SYSCTLS "%s", name);
	char *text __autofree = read_file(path);

	return text ? atol(text) : -1;
}

/* Asking for the statistics has ctnetlink loaded, which must not happen in the pause. */
static void prepare_conntrack(struct machine_save *s __attr(unused))
{
	struct netlink nl __autoclose = {};

	if (read_sysctl("count") >= 0 && !netlink_open(&nl, NETLINK_NETFILTER))
		nfnl_call(&nl, nfnl_begin(NFNL_SUBSYS_CTNETLINK, IPCTNL_MSG_CT_GET_STATS, 0,
						AF_UNSPEC), NULL);
}

static void check_connection(struct machine_save *s, const struct nlmsghdr *connection)
{
	const struct nlattr *attr;

	message_for_each_attr(attr, connection) {
		uint16_t type = mnl_attr_get_type(attr);

		if (type >= 64 || !(BIT(type) & (COPIED_ATTRS | REWRITTEN_ATTRS | READ_ONLY_ATTRS)))
			machine_refuse(s, "a tracked connection has the unknown attribute %u", type);
	}
}

static int dump_connections(struct netlink *nl, struct items *items)
{
	return nfnl_dump(nl, nfnl_begin(NFNL_SUBSYS_CTNETLINK, IPCTNL_MSG_CT_GET, 0, AF_UNSPEC),
			    items, CONNECTION);
}

static void save_conntrack(struct machine_save *s)
{
	struct netlink nl __autoclose = {};

	if (read_sysctl("count") <= 0)
		return;
	if (netlink_open(&nl, NETLINK_NETFILTER) || dump_connections(&nl, &s->items) ||
	    nfnl_dump(&nl, nfnl_begin(NFNL_SUBSYS_CTNETLINK_EXP, IPCTNL_MSG_EXP_GET, 0,
					    AF_UNSPEC), &s->items, EXPECTATION))
		machine_refuse(s, "cannot read the tracked connections from nf_conntrack_netlink: %s",
			       nl.complaint);
	items_for_each(item, s->items)
		if (item->type == CONNECTION)
			check_connection(s, message_of(item));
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
		[CTA_PROTO_SRC_PORT] = CTA_PROTO_DST_PORT, [CTA_PROTO_DST_PORT] = CTA_PROTO_SRC_PORT,
		[CTA_PROTO_ICMP_ID] = CTA_PROTO_ICMP_ID, [CTA_PROTO_ICMPV6_ID] = CTA_PROTO_ICMPV6_ID,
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
		flags.flags = (flags.flags | IP_CT_TCP_FLAG_BE_LIBERAL) & ~IP_CT_TCP_FLAG_MAXACK_SET;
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

/* Returns the request that creates @connection. It still lacks the timeout and the master. */
static struct nlmsghdr *begin_connection(const struct nlmsghdr *connection)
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

/* Returns 0 or less if @connection has expired. Its timeout has been rounded down. */
static int64_t seconds_left(const struct nlmsghdr *connection, uint64_t age_ms)
{
	const struct nlattr *timeout = attr_of(connection, CTA_TIMEOUT);

	if (timeout)
		return (int64_t)attr_number(timeout) - (int64_t)(age_ms / 1000);
	return protocol_of(connection) == IPPROTO_TCP ? OFFLOADED_TCP_SECONDS :
							OFFLOADED_UDP_SECONDS;
}

static int fail(struct machine_replay *r, const struct nlmsghdr *connection, const char *reason)
{
	char *subject __autofree = describe(connection);

	return replay_fail(r, "%s: %s", subject, reason);
}

static int send_connections(struct machine_replay *r, struct netlink *nl, struct items items,
			    struct items *batch)
{
	uint32_t tag;

	/* A dump repeats some connections if another goes away in the middle of it. */
	if (!batch_send(nl, batch, EEXIST, &tag))
		return 0;
	if (tag == NO_TAG)
		return replay_fail(r, "%m");
	return fail(r, message_of(item_with_tag(items, tag)), strerror(errno));
}

/* Adds the connections that have no master. */
static int add_connections(struct machine_replay *r, struct netlink *nl, struct items items)
{
	long count = 0, room = read_sysctl("max");
	struct items batch __free_items = {};
	uint64_t age_ms = ms_since_save(r);

	items_for_each(item, items) {
		const struct nlmsghdr *connection = message_of(item);
		int64_t left = item->type == CONNECTION ? seconds_left(connection, age_ms) : 0;
		struct nlmsghdr *request;

		if (left <= 0)
			continue;
		/* The kernel would make room by dropping others. */
		if (++count > room && room > 0)
			return replay_fail(r, "there are more than nf_conntrack_max, %ld", room);
		if (attr_of(connection, CTA_TUPLE_MASTER))
			continue;
		request = begin_connection(connection);
		put_be32(request, CTA_TIMEOUT, left);
		batch_add(&batch, tag_of(items, item), request);
		if (batch.len > BATCH_BYTES && send_connections(r, nl, items, &batch))
			return -1;
	}
	return send_connections(r, nl, items, &batch);
}

/* A connection outlives its master's place in the table. */
static int add_related(struct machine_replay *r, struct netlink *nl,
		       const struct nlmsghdr *connection)
{
	const struct nlattr *master = attr_of(connection, CTA_TUPLE_MASTER);
	int64_t left = master ? seconds_left(connection, ms_since_save(r)) : 0;

	while (left > 0) {
		struct nlmsghdr *request = begin_connection(connection);

		put_be32(request, CTA_TIMEOUT, left);
		copy_attr(request, master);
		if (!nfnl_call(nl, request, NULL) || errno == EEXIST)
			break;
		if (errno != ENOENT || !master)
			return fail(r, connection, nl->complaint);
		master = NULL;
	}
	return 0;
}

/* The kernel gives it its helper's full timeout. It goes with a master that has expired. */
static int add_expectation(struct machine_replay *r, struct netlink *nl,
			   const struct nlmsghdr *expectation)
{
	struct nlmsghdr *request = nfnl_begin(NFNL_SUBSYS_CTNETLINK_EXP, IPCTNL_MSG_EXP_NEW,
						 NLM_F_CREATE, family_of(expectation));
	const struct nlattr *attr;

	if (attr_number(attr_of(expectation, CTA_EXPECT_TIMEOUT)) * 1000 <= ms_since_save(r))
		return 0;
	message_for_each_attr(attr, expectation)
		if (mnl_attr_get_type(attr) != CTA_EXPECT_ID)
			copy_attr(request, attr);
	if (!nfnl_call(nl, request, NULL))
		return 0;
	if (errno != ENOENT)
		return replay_fail(r, "an expected connection: %s", nl->complaint);
	replay_warn(r, "an expectation of the helper %s is gone, as its connection was not found",
		    attr_text(attr_of(expectation, CTA_EXPECT_HELP_NAME)));
	return 0;
}

/* Connections may have expired since, but each that is there must be one that was saved. */
static int verify_connections(struct machine_replay *r, struct netlink *nl, struct items items)
{
	struct items dump __free_items = {}, saved __free_items = {}, found __free_items = {};
	const struct item *odd;

	if (dump_connections(nl, &dump))
		return replay_fail(r, "%s", nl->complaint);
	items_for_each(item, dump)
		batch_add(&found, tag_of(dump, item), begin_connection(message_of(item)));
	items_for_each(item, items)
		if (item->type == CONNECTION)
			batch_add(&saved, 0, begin_connection(message_of(item)));
	odd = first_missing(found, saved);
	if (odd)
		return fail(r, message_of(item_with_tag(dump, odd->type)), "it comes out differently");
	return 0;
}

/* The sample has the first connections, and all that involve a helper. */
static struct items take_sample(struct items items)
{
	struct items sample = {};
	size_t count = 0;

	items_for_each(item, items)
		if (item->type == EXPECTATION || count++ < REHEARSED_CONNECTIONS ||
		    attr_of(message_of(item), CTA_HELP) || attr_of(message_of(item), CTA_TUPLE_MASTER))
			items_add(&sample, item->type, item->data, item->len);
	return sample;
}

/* By default, a connection will only ever report events if someone listens as it is created. */
static void listen_to_events(struct netlink *nl)
{
	int group = NFNLGRP_CONNTRACK_DESTROY;

	if (!netlink_open(nl, NETLINK_NETFILTER))
		mnl_socket_setsockopt(nl->socket, NETLINK_ADD_MEMBERSHIP, &group, sizeof(group));
}

/* Only the rehearsal reads the table again, because it can be very large. */
static int replay_conntrack(struct machine_replay *r, struct items items)
{
	struct netlink nl __autoclose = {}, listener __autoclose = {};
	struct items sample __free_items = {};

	if (!items.len)
		return 0;
	if (netlink_open(&nl, NETLINK_NETFILTER))
		return replay_fail(r, "%m");
	if (r->rehearsal) {
		sample = take_sample(items);
		items = sample;
	} else {
		listen_to_events(&listener);
	}
	if (add_connections(r, &nl, items))
		return -1;
	items_for_each(item, items)
		if ((item->type == CONNECTION ? add_related : add_expectation)(r, &nl, message_of(item)))
			return -1;
	if (read_sysctl("acct") > 0 || read_sysctl("timestamp") > 0)
		replay_warn(r, "the counters and start times of tracked connections begin afresh");
	return r->rehearsal ? verify_connections(r, &nl, items) : 0;
}

static const struct part conntrack = {
	.name = "the tracked connections",
	.rehearsed = true,
	.prepare = prepare_conntrack,
	.save = save_conntrack,
	.replay[STEP_CONNTRACK] = replay_conntrack,
};

register_part(conntrack);
