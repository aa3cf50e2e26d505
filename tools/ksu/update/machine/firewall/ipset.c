// SPDX-License-Identifier: GPL-2.0
/*
 * IP sets. Rules refer to a set by its index, so that is kept. The dump has one message with
 * the header and the first members of each set, and more messages with the other members.
 */
#include "machine/firewall/firewall.h"

#include <linux/netfilter/ipset/ip_set.h>

/* This is newer than Linux 6.1. */
#define ATTR_BITMASK	(IPSET_ATTR_MARKMASK + 1)
/* No program would choose such a name. */
#define FILLER		"ksu\tfiller %u"

static struct nlmsghdr *ipset_request(uint8_t command, const char *name)
{
	struct nlmsghdr *request = nfnl_begin(NFNL_SUBSYS_IPSET, command, NLM_F_EXCL, AF_INET);

	mnl_attr_put_u8(request, IPSET_ATTR_PROTOCOL, IPSET_PROTOCOL);
	if (name)
		mnl_attr_put_strz(request, IPSET_ATTR_SETNAME, name);
	return request;
}

static const char *name_of(const struct nlmsghdr *set)
{
	return attr_text(attr_of(set, IPSET_ATTR_SETNAME));
}

static bool has_header(const struct nlmsghdr *set)
{
	return attr_of(set, IPSET_ATTR_TYPENAME);
}

static unsigned int index_of(const struct nlmsghdr *set)
{
	return attr_number(attr_of(set, IPSET_ATTR_INDEX));
}

static int dump_sets(struct netlink *nl, struct items *items)
{
	return netlink_open(nl, NETLINK_NETFILTER) ?:
	       nfnl_dump(nl, ipset_request(IPSET_CMD_LIST, NULL), items, 0);
}

static bool has_mask_that_6_1_lacks(const struct nlmsghdr *set)
{
	const char *type = attr_text(attr_of(set, IPSET_ATTR_TYPENAME));
	const struct nlattr *options = attr_of(set, IPSET_ATTR_DATA);

	return nested_attr(options, ATTR_BITMASK) ||
	       (nested_attr(options, IPSET_ATTR_NETMASK) &&
		!matches_any_of("hash:ip bitmap:ip", type));
}

static void save_ipset(struct firewall_save *f)
{
	struct netlink nl __autoclose = {};

	if (!subsystem_is_active(NFNL_SUBSYS_IPSET))
		return;
	if (dump_sets(&nl, &f->items))
		machine_refuse(f->machine, "cannot read the IP sets: %s", nl.complaint);
	items_for_each(item, f->items)
		if (next_is_6_1(f) && has_mask_that_6_1_lacks(message_of(item)))
			machine_refuse(f->machine,
				       "the IP set %s has a mask that the next kernel lacks",
				       name_of(message_of(item)));
}

/*
 * The kernel takes only values that are marked as big-endian. It dumps an address, which is in
 * a nest, without that mark, and the mask for marks in its own byte order.
 */
static void put_value(struct nlmsghdr *request, const struct nlattr *attr)
{
	struct nlattr *copy = mnl_nlmsg_get_payload_tail(request);

	if (attr->nla_type == IPSET_ATTR_MARKMASK) {
		put_be32(request, attr->nla_type | NLA_F_NET_BYTEORDER, mnl_attr_get_u32(attr));
		return;
	}
	copy_attr(request, attr);
	if (attr->nla_type & NLA_F_NESTED)
		((struct nlattr *)mnl_attr_get_payload(copy))->nla_type |= NLA_F_NET_BYTEORDER;
}

/* Returns the request that creates a set like @set. It still lacks the revision of the type. */
static struct nlmsghdr *begin_set(const struct nlmsghdr *set, const char *name, bool to_compare)
{
	const struct nlattr *attr, *options = attr_of(set, IPSET_ATTR_DATA);
	struct nlmsghdr *request = ipset_request(IPSET_CMD_CREATE, name);
	struct nlattr *nest;

	copy_attr(request, attr_of(set, IPSET_ATTR_TYPENAME));
	copy_attr(request, attr_of(set, IPSET_ATTR_FAMILY));
	if (to_compare)
		copy_attr(request, attr_of(set, IPSET_ATTR_INDEX));
	nest = mnl_attr_nest_start(request, IPSET_ATTR_DATA);
	mnl_attr_for_each_nested(attr, options) {
		uint16_t type = mnl_attr_get_type(attr);

		if (type == IPSET_ATTR_REFERENCES || type == IPSET_ATTR_MEMSIZE ||
		    type == IPSET_ATTR_ELEMENTS || (to_compare && type == IPSET_ATTR_HASHSIZE))
			continue;
		put_value(request, attr);
	}
	mnl_attr_nest_end(request, nest);
	return request;
}

/* The program ipset picks the newest revision that the kernel has, even if it needs none of it. */
static uint8_t choose_revision(struct netlink *nl, const struct nlmsghdr *set)
{
	uint8_t newest, revision = attr_number(attr_of(set, IPSET_ATTR_REVISION));
	struct nlmsghdr *request = ipset_request(IPSET_CMD_TYPE, NULL);
	struct items replies __autoitems = {};

	copy_attr(request, attr_of(set, IPSET_ATTR_TYPENAME));
	copy_attr(request, attr_of(set, IPSET_ATTR_FAMILY));
	if (nfnl_call(nl, request, &replies))
		return revision;
	newest = attr_number(attr_of(message_of(items_next(replies, NULL)), IPSET_ATTR_REVISION));
	/* Only a type's newest revision shows its bucket size, and 6.12 has added one to some. */
	if (nested_attr(attr_of(set, IPSET_ATTR_DATA), IPSET_ATTR_BUCKETSIZE))
		revision++;
	return newest < revision ? newest : revision;
}

/* Returns the set with the lowest index from @index on, or NULL. */
static const struct nlmsghdr *find_set(struct items items, unsigned int index)
{
	const struct nlmsghdr *found = NULL;

	items_for_each(item, items) {
		const struct nlmsghdr *set = message_of(item);

		if (has_header(set) && index_of(set) >= index &&
		    (!found || index_of(set) < index_of(found)))
			found = set;
	}
	return found;
}

/* The kernel gives out the lowest free index, so empty sets fill the gaps for the time being. */
static int create_sets(struct machine_replay *r, struct netlink *nl, struct items items)
{
	struct items removals __autoitems = {};
	const struct nlmsghdr *set;
	uint32_t tag;

	for (unsigned int index = 0; (set = find_set(items, index)); index++) {
		char *filler __autofree = index < index_of(set) ? format(FILLER, index) : NULL;
		uint8_t revision = choose_revision(nl, set);
		struct nlmsghdr *request = begin_set(set, filler ?: name_of(set), false);

		mnl_attr_put_u8(request, IPSET_ATTR_REVISION, revision);
		if (nfnl_call(nl, request, NULL))
			return replay_fail(r, "the kernel rejects the IP set %s: %s", name_of(set),
					   nl->complaint);
		if (filler)
			batch_add(&removals, 0, ipset_request(IPSET_CMD_DESTROY, filler));
	}
	if (batch_send(nl, &removals, 0, &tag))
		return replay_fail(r, "cannot free the unused indexes of IP sets: %m");
	return 0;
}

/* A timeout of 0 means none. */
static bool has_expired(const struct nlattr *member, uint64_t age_ms)
{
	uint64_t seconds = attr_number(nested_attr(member, IPSET_ATTR_TIMEOUT));

	return seconds && seconds <= age_ms / 1000;
}

/* Members to compare lack their counters, and only say whether they have a timeout. */
static void put_member(struct nlmsghdr *request, const struct nlattr *member, uint64_t age_ms,
		       bool to_compare)
{
	struct nlattr *nest = mnl_attr_nest_start(request, IPSET_ATTR_DATA);
	const struct nlattr *attr;

	mnl_attr_for_each_nested(attr, member) {
		uint16_t type = mnl_attr_get_type(attr);

		if (type == IPSET_ATTR_TIMEOUT && attr_number(attr))
			put_be32(request, attr->nla_type,
				 to_compare ? 1 : attr_number(attr) - age_ms / 1000);
		else if (!to_compare || (type != IPSET_ATTR_BYTES && type != IPSET_ATTR_PACKETS))
			put_value(request, attr);
	}
	mnl_attr_nest_end(request, nest);
}

static int add_members(struct machine_replay *r, struct netlink *nl, const struct nlmsghdr *set)
{
	const struct nlattr *member, *members = attr_of(set, IPSET_ATTR_ADT);
	struct nlmsghdr *request = ipset_request(IPSET_CMD_ADD, name_of(set));
	uint64_t age_ms = ms_since_save(r);
	struct nlattr *nest;

	if (!members)
		return 0;
	/* The check can see a member twice, if it is removed and added again meanwhile. */
	request->nlmsg_flags &= ~NLM_F_EXCL;
	mnl_attr_put_u32(request, IPSET_ATTR_LINENO, 0);
	nest = mnl_attr_nest_start(request, IPSET_ATTR_ADT);
	mnl_attr_for_each_nested(member, members)
		if (!has_expired(member, age_ms))
			put_member(request, member, age_ms, false);
	mnl_attr_nest_end(request, nest);
	if (nfnl_call(nl, request, NULL))
		return replay_fail(r, "the kernel rejects a member of the IP set %s: %s",
				   name_of(set), nl->complaint);
	return 0;
}

static int replay_ipset(struct machine_replay *r, struct items items)
{
	struct netlink nl __autoclose = {};

	if (netlink_open(&nl, NETLINK_NETFILTER))
		return replay_fail(r, "cannot reach the IP sets: %m");
	if (create_sets(r, &nl, items))
		return -1;
	items_for_each(item, items)
		if (add_members(r, &nl, message_of(item)))
			return -1;
	return 0;
}

/* Returns a request for each set and each member, tagged with its item. */
static struct items list_requests(struct items items, uint64_t age_ms)
{
	struct items requests = {};

	items_for_each(item, items) {
		const struct nlmsghdr *set = message_of(item);
		const struct nlattr *member, *members = attr_of(set, IPSET_ATTR_ADT);

		if (has_header(set))
			batch_add(&requests, tag_of(items, item),
				  begin_set(set, name_of(set), true));
		if (!members)
			continue;
		mnl_attr_for_each_nested(member, members) {
			struct nlmsghdr *request = ipset_request(IPSET_CMD_ADD, name_of(set));

			put_member(request, member, age_ms, true);
			if (!has_expired(member, age_ms))
				batch_add(&requests, tag_of(items, item), request);
		}
	}
	return requests;
}

static int verify_ipset(struct machine_replay *r, struct items items)
{
	struct items dump __autoitems = {}, wanted __autoitems = {}, found __autoitems = {};
	struct netlink nl __autoclose = {};
	const struct item *missing;

	if (dump_sets(&nl, &dump))
		return replay_fail(r, "cannot read the IP sets: %s", nl.complaint);
	/* Timeouts count in whole seconds. */
	wanted = list_requests(items, ms_since_save(r) + 1000);
	found = list_requests(dump, 0);
	missing = first_missing(wanted, found);
	if (missing)
		return replay_fail(r, "the IP set %s comes out differently",
				   name_of(message_of(item_with_tag(items, missing->type))));
	return 0;
}

const struct firewall_section ipset_section = {
	.save = save_ipset,
	.replay = replay_ipset,
	.verify = verify_ipset,
};
