// SPDX-License-Identifier: GPL-2.0
/*
 * The finer settings of a NIC: its RSS key, tunables, the coalescing of single queues, and the
 * options that only ethtool's netlink has. As in ethtool.c, all that differs is set.
 */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "machine/network/network.h"

#include <linux/ethtool.h>
#include <linux/ethtool_netlink.h>
#include <linux/genetlink.h>

#define MAX_KEY_SIZE		256
/* Drivers hand out the lowest id that is free. */
#define MAX_RSS_CONTEXTS	64

/* These are newer than Linux 6.1. */
#define RINGS_TX_PUSH_BUF_LEN		(ETHTOOL_A_RINGS_TX_PUSH + 2)
#define COALESCE_TX_AGGR_TIME_USECS	(ETHTOOL_A_COALESCE_USE_CQE_MODE_RX + 3)

/* What the replay needs to know of one setting. It is to be found as @which of its sort. */
struct tuning {
	int index;
	uint32_t which;
	uint32_t size;
	union {
		uint8_t bytes[MAX_KEY_SIZE];
		struct ethtool_coalesce coalescing;
	};
};

static void keep(struct network *n, const struct link *link, enum network_item type,
		 struct tuning *tuning)
{
	tuning->index = link->index;
	items_add(&n->s->items, type, tuning, sizeof(*tuning));
}

static bool is_same(const struct tuning *a, const struct tuning *b)
{
	return a->which == b->which && a->size == b->size && !memcmp(a->bytes, b->bytes, a->size);
}

/* What the driver cannot set, the admin has not set. */
static void set(struct network *n, const struct link *link, void *command, const char *what)
{
	if (ethtool(n, link, command) && errno != EOPNOTSUPP)
		driver_refuses(n, link, what);
}

union rss {
	struct ethtool_rxfh rxfh;
	char room[sizeof(struct ethtool_rxfh) + MAX_KEY_SIZE];
};

/* &tuning.which is the hash function. The first call only returns the size of the key. */
static bool read_key(struct network *n, const struct link *link, struct tuning *key)
{
	union rss u = { .rxfh.cmd = ETHTOOL_GRSSH };

	if (ethtool(n, link, &u) || !u.rxfh.key_size || u.rxfh.key_size > MAX_KEY_SIZE)
		return false;
	u.rxfh = (struct ethtool_rxfh){ .cmd = ETHTOOL_GRSSH, .key_size = u.rxfh.key_size };
	if (ethtool(n, link, &u))
		return false;
	*key = (struct tuning){ .which = u.rxfh.hfunc, .size = u.rxfh.key_size };
	memcpy(key->bytes, u.rxfh.rss_config, key->size);
	return true;
}

/* Most drivers take the key that the kernel draws in each boot, and nobody depends on that. */
static bool is_boots_key(const struct tuning *key)
{
	char *drawn __autofree = read_file("/proc/sys/net/core/netdev_rss_key");
	char *text __autofree = NULL;

	for (uint32_t i = 0; i < key->size; i++)
		append(&text, "%s%02x", i ? ":" : "", key->bytes[i]);
	return drawn && !strncmp(drawn, text, strlen(text));
}

static void save_rss(struct network *n, const struct link *link)
{
	struct tuning key;

	if (!read_key(n, link, &key))
		return;
	if (is_boots_key(&key))
		key.size = 0;
	keep(n, link, ITEM_RSS_KEY, &key);
	for (uint32_t context = 1; context <= MAX_RSS_CONTEXTS; context++) {
		union rss u = { .rxfh = { .cmd = ETHTOOL_GRSSH, .rss_context = context } };

		if (!ethtool(n, link, &u))
			network_fail(n, "the NIC %s has further RSS contexts, which cannot be carried. Delete them with ethtool -X",
				     link->name);
	}
}

static void replay_key(struct network *n, const struct link *link, const struct tuning *old)
{
	union rss u = { .rxfh = { ETHTOOL_SRSSH, .indir_size = ETH_RXFH_INDIR_NO_CHANGE } };
	struct tuning now;

	if (!read_key(n, link, &now))
		return;
	if (old->which != now.which)
		u.rxfh.hfunc = old->which;
	if (memcmp(old->bytes, now.bytes, old->size))
		u.rxfh.key_size = old->size;
	memcpy(u.rxfh.rss_config, old->bytes, old->size);
	if (u.rxfh.hfunc || u.rxfh.key_size)
		set(n, link, &u, "RSS key");
}

#define OF_NIC(id, bits) \
	{ ETHTOOL_GTUNABLE, ETHTOOL_STUNABLE, ETHTOOL_##id, ETHTOOL_TUNABLE_U##bits, bits / 8 }
#define OF_PHY(id, bits) \
	{ ETHTOOL_PHY_GTUNABLE, ETHTOOL_PHY_STUNABLE, ETHTOOL_PHY_##id, ETHTOOL_TUNABLE_U##bits, \
	  bits / 8 }

static const struct {
	uint32_t get, set, id, type, size;
} tunables[] = {
	OF_NIC(RX_COPYBREAK, 32), OF_NIC(TX_COPYBREAK, 32), OF_NIC(PFC_PREVENTION_TOUT, 16),
	OF_NIC(TX_COPYBREAK_BUF_SIZE, 32), OF_PHY(DOWNSHIFT, 8), OF_PHY(FAST_LINK_DOWN, 8),
	OF_PHY(EDPD, 16),
};

union tunable {
	struct ethtool_tunable header;
	char room[sizeof(struct ethtool_tunable) + sizeof(uint32_t)];
};

static bool read_tunable(struct network *n, const struct link *link, uint32_t which,
			 union tunable *u, struct tuning *value)
{
	u->header = (struct ethtool_tunable){
		tunables[which].get, tunables[which].id, tunables[which].type, tunables[which].size,
	};
	if (ethtool(n, link, u))
		return false;
	*value = (struct tuning){ .which = which, .size = tunables[which].size };
	memcpy(value->bytes, u->header.data, value->size);
	return true;
}

static void save_tunables(struct network *n, const struct link *link)
{
	struct tuning value;
	union tunable u;

	for (uint32_t which = 0; which < ARRAY_SIZE(tunables); which++)
		if (read_tunable(n, link, which, &u, &value))
			keep(n, link, ITEM_TUNABLE, &value);
}

static void replay_tunable(struct network *n, const struct link *link, const struct tuning *old)
{
	struct tuning now;
	union tunable u;

	if (!read_tunable(n, link, old->which, &u, &now) || is_same(old, &now))
		return;
	u.header.cmd = tunables[old->which].set;
	memcpy(u.header.data, old->bytes, old->size);
	set(n, link, &u, "tunables");
}

/* This is a struct ethtool_per_queue_op for one queue. */
struct queue_request {
	uint32_t cmd, sub_command, mask[MAX_NUM_QUEUE / 32];
	struct ethtool_coalesce values;
};

static bool read_queue(struct network *n, const struct link *link, uint32_t queue,
		       struct queue_request *request)
{
	*request = (struct queue_request){ ETHTOOL_PERQUEUE, ETHTOOL_GCOALESCE, {}, {} };
	request->mask[queue / 32] = 1U << queue % 32;
	return !ethtool(n, link, request);
}

/* Returns whether @values have changed. What the driver adapts by itself is left to it. */
static bool take_over(struct ethtool_coalesce *values, struct ethtool_coalesce wanted)
{
	bool differs;

	wanted.cmd = values->cmd;
	if (wanted.use_adaptive_rx_coalesce) {
		wanted.rx_coalesce_usecs = values->rx_coalesce_usecs;
		wanted.rx_max_coalesced_frames = values->rx_max_coalesced_frames;
	}
	if (wanted.use_adaptive_tx_coalesce) {
		wanted.tx_coalesce_usecs = values->tx_coalesce_usecs;
		wanted.tx_max_coalesced_frames = values->tx_max_coalesced_frames;
	}
	differs = memcmp(values, &wanted, sizeof(wanted));
	*values = wanted;
	return differs;
}

static void save_queues(struct network *n, const struct link *link)
{
	struct ethtool_coalesce common = { .cmd = ETHTOOL_GCOALESCE };
	struct ethtool_channels channels = { .cmd = ETHTOOL_GCHANNELS };
	struct queue_request request;
	uint32_t count;

	if (ethtool(n, link, &common) || ethtool(n, link, &channels))
		return;
	count = channels.combined_count + MAX(channels.rx_count, channels.tx_count);
	count = MIN(count, MAX_NUM_QUEUE);
	for (uint32_t i = 0; i < count && read_queue(n, link, i, &request); i++) {
		struct tuning queue = { .which = i, .coalescing = common };

		if (take_over(&queue.coalescing, request.values))
			keep(n, link, ITEM_QUEUE_COALESCING, &queue);
	}
}

static void replay_queue(struct network *n, const struct link *link, const struct tuning *old)
{
	struct queue_request request;

	if (!read_queue(n, link, old->which, &request) ||
	    !take_over(&request.values, old->coalescing))
		return;
	request.sub_command = ETHTOOL_SCOALESCE;
	set(n, link, &request, "coalescing of a queue");
}

/* The attributes from @first to @last are settings. The command that sets them follows @get. */
static const struct {
	const char *name;
	uint8_t get;
	uint16_t first, last;
} option_groups[] = {
	{ "ring options", ETHTOOL_MSG_RINGS_GET, ETHTOOL_A_RINGS_RX_BUF_LEN,
	  RINGS_TX_PUSH_BUF_LEN },
	{ "coalescing options", ETHTOOL_MSG_COALESCE_GET, ETHTOOL_A_COALESCE_USE_CQE_MODE_TX,
	  COALESCE_TX_AGGR_TIME_USECS },
};

/* The header is the same attribute in each of ethtool's messages. */
static struct nlmsghdr *begin_options(struct network *n, const struct link *link, uint16_t family,
				      uint8_t command)
{
	struct nlmsghdr *request = netlink_begin(&n->generic, family, 0, GENL_HDRLEN);
	struct genlmsghdr *header = mnl_nlmsg_get_payload(request);
	struct nlattr *nest = mnl_attr_nest_start(request, ETHTOOL_A_RINGS_HEADER);

	*header = (struct genlmsghdr){ command, ETHTOOL_GENL_VERSION, 0 };
	mnl_attr_put_u32(request, ETHTOOL_A_HEADER_DEV_INDEX, link->index);
	mnl_attr_nest_end(request, nest);
	return request;
}

/* Returns a struct tuning for each option, whose @which has the group above the attribute. */
static struct items read_options(struct network *n, const struct link *link, uint16_t family,
				 uint32_t group)
{
	struct items reply __autoitems = {}, options = {};
	const struct nlattr *attr;

	begin_options(n, link, family, option_groups[group].get);
	if (!family || netlink_call(&n->generic, &reply, 0) || !reply.len)
		return options;
	mnl_attr_for_each(attr, message_of(items_next(reply, NULL)), GENL_HDRLEN) {
		uint16_t type = mnl_attr_get_type(attr);
		struct tuning option = {
			link->index, group << 16 | type, mnl_attr_get_payload_len(attr), {},
		};

		if (type < option_groups[group].first || type > option_groups[group].last)
			continue;
		memcpy(option.bytes, mnl_attr_get_payload(attr), option.size);
		items_add(&options, 0, &option, sizeof(option));
	}
	return options;
}

static void save_options(struct network *n, const struct link *link)
{
	uint16_t family = find_family(n, ETHTOOL_GENL_NAME);

	for (uint32_t group = 0; group < ARRAY_SIZE(option_groups); group++) {
		struct items options __autoitems = read_options(n, link, family, group);

		items_for_each(option, options)
			items_add(&n->s->items, ITEM_NETLINK_OPTION, option->data, option->len);
	}
}

static void replay_option(struct network *n, const struct link *link, const struct tuning *old)
{
	uint16_t family = find_family(n, ETHTOOL_GENL_NAME), group = old->which >> 16;
	struct items options __autoitems = read_options(n, link, family, group);

	items_for_each(option, options) {
		const struct tuning *now = (const struct tuning *)option->data;

		if (now->which != old->which || is_same(old, now))
			continue;
		mnl_attr_put(begin_options(n, link, family, option_groups[group].get + 1),
			     (uint16_t)old->which, old->size, old->bytes);
		if (netlink_call(&n->generic, NULL, 0) && errno != EOPNOTSUPP)
			driver_refuses(n, link, option_groups[group].name);
	}
}

void save_tuning(struct network *n, const struct link *link)
{
	save_tunables(n, link);
	save_options(n, link);
	save_rss(n, link);
	save_queues(n, link);
}

void replay_tuning(struct network *n, const struct link *link, const struct item *item)
{
	const struct tuning *old = (const struct tuning *)item->data;

	if (item->type == ITEM_TUNABLE)
		replay_tunable(n, link, old);
	else if (item->type == ITEM_NETLINK_OPTION)
		replay_option(n, link, old);
	else if (item->type == ITEM_RSS_KEY)
		replay_key(n, link, old);
	else
		replay_queue(n, link, old);
}
