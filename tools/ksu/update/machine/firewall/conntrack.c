// SPDX-License-Identifier: GPL-2.0
/* The tracked connections, with their NAT bindings, and the connections that are expected. */
#include <errno.h>
#include <string.h>

#include "machine/firewall/connection.h"

#define SYSCTLS			"/proc/sys/net/netfilter/nf_conntrack_"
#define BATCH_BYTES		(256 << 10)
#define REHEARSED_CONNECTIONS	1000

enum { CONNECTION, EXPECTATION };

/* Returns -1 if the kernel does not track connections. */
static long read_sysctl(const char *name)
{
	char *path __autofree = format(SYSCTLS "%s", name);
	char *text __autofree = read_file(path);

	return text ? atol(text) : -1;
}

static struct nlmsghdr *query(uint8_t subsystem, uint8_t command)
{
	return nfnl_begin(subsystem, command, 0, AF_UNSPEC);
}

/* Asking for the statistics has ctnetlink loaded, which must not happen in the pause. */
static void prepare_conntrack(struct machine_save *s __attr(unused))
{
	struct netlink nl __autoclose = {};

	if (read_sysctl("count") >= 0 && !netlink_open(&nl, NETLINK_NETFILTER))
		nfnl_call(&nl, query(NFNL_SUBSYS_CTNETLINK, IPCTNL_MSG_CT_GET_STATS), NULL);
}

static int dump_connections(struct netlink *nl, struct items *items)
{
	return nfnl_dump(nl, query(NFNL_SUBSYS_CTNETLINK, IPCTNL_MSG_CT_GET), items, CONNECTION);
}

static int dump_expectations(struct netlink *nl, struct items *items)
{
	return nfnl_dump(nl, query(NFNL_SUBSYS_CTNETLINK_EXP, IPCTNL_MSG_EXP_GET), items,
			 EXPECTATION);
}

static void save_conntrack(struct machine_save *s)
{
	struct netlink nl __autoclose = {};

	if (read_sysctl("count") <= 0)
		return;
	if (netlink_open(&nl, NETLINK_NETFILTER) || dump_connections(&nl, &s->items) ||
	    dump_expectations(&nl, &s->items))
		machine_refuse(s, "cannot read the tracked connections through ctnetlink: %s",
			       nl.complaint);
	items_for_each(item, s->items)
		if (item->type == CONNECTION)
			connection_check(s, message_of(item));
}

static int fail(struct machine_replay *r, const struct nlmsghdr *connection, const char *reason)
{
	char *subject __autofree = connection_describe(connection);

	return replay_fail(r, "%s: %s", subject, reason);
}

static int send_connections(struct machine_replay *r, struct netlink *nl, struct items saved,
			    struct items *batch)
{
	uint32_t tag;

	/* A dump repeats some connections if another goes away in the middle of it. */
	if (!batch_send(nl, batch, EEXIST, &tag))
		return 0;
	if (tag == NO_TAG)
		return replay_fail(r, "%m");
	return fail(r, message_of(item_with_tag(saved, tag)), strerror(errno));
}

/* Adds the connections that have no master. */
static int add_connections(struct machine_replay *r, struct netlink *nl, struct items items)
{
	long count = 0, room = read_sysctl("max");
	struct items batch __autoitems = {};
	uint64_t age_ms = ms_since_save(r);

	items_for_each(item, items) {
		const struct nlmsghdr *connection = message_of(item);
		struct nlmsghdr *request;
		int64_t left;

		left = item->type == CONNECTION ? connection_seconds_left(connection, age_ms) : 0;
		if (left <= 0)
			continue;
		/* The kernel would make room by dropping others. */
		if (++count > room && room > 0)
			return replay_fail(r, "there are more than nf_conntrack_max, %ld", room);
		if (attr_of(connection, CTA_TUPLE_MASTER))
			continue;
		request = connection_request(connection);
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
	int64_t left = master ? connection_seconds_left(connection, ms_since_save(r)) : 0;

	while (left > 0) {
		struct nlmsghdr *request = connection_request(connection);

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
	struct items dump __autoitems = {}, saved __autoitems = {}, found __autoitems = {};
	const struct item *odd;

	if (dump_connections(nl, &dump))
		return replay_fail(r, "%s", nl->complaint);
	items_for_each(item, dump)
		batch_add(&found, tag_of(dump, item), connection_request(message_of(item)));
	items_for_each(item, items)
		if (item->type == CONNECTION)
			batch_add(&saved, 0, connection_request(message_of(item)));
	odd = first_missing(found, saved);
	if (!odd)
		return 0;
	return fail(r, message_of(item_with_tag(dump, odd->type)), "it comes out differently");
}

/* The sample has the first connections, and all that involve a helper. */
static struct items take_sample(struct items items)
{
	struct items sample = {};
	size_t count = 0;

	items_for_each(item, items)
		if (item->type == EXPECTATION || count++ < REHEARSED_CONNECTIONS ||
		    attr_of(message_of(item), CTA_HELP) ||
		    attr_of(message_of(item), CTA_TUPLE_MASTER))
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
	struct items sample __autoitems = {};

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
		if (item->type == CONNECTION ? add_related(r, &nl, message_of(item)) :
					       add_expectation(r, &nl, message_of(item)))
			return -1;
	if (read_sysctl("acct") > 0 || read_sysctl("timestamp") > 0)
		replay_warn(r, "the counters and start times of tracked connections begin afresh");
	return r->rehearsal ? verify_connections(r, &nl, items) : 0;
}

static const struct part conntrack = {
	.name = "the tracked connections",
	.per_namespace = true,
	.prepare = prepare_conntrack,
	.save = save_conntrack,
	.replay[STEP_CONNTRACK] = replay_conntrack,
};

register_part(conntrack);
