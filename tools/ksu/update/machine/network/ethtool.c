// SPDX-License-Identifier: GPL-2.0
/*
 * What ethtool sets. This uses the ioctl, because ethtool's netlink is optional in a kernel.
 * Nothing tells an admin's choice from the old driver's default, so all that differs is set.
 */
#include <errno.h>
#include <stddef.h>
#include <string.h>

#include "machine/network/network.h"

#include <linux/ethtool.h>
#include <linux/net_tstamp.h>
#include <linux/sockios.h>

#define MAX_RSS_ENTRIES	4096
#define MAX_MODE_WORDS	16

union parameters {
	uint32_t cmd;
	struct ethtool_channels channels;
	struct ethtool_ringparam rings;
	struct ethtool_coalesce coalescing;
	struct ethtool_pauseparam pause;
	struct ethtool_wolinfo wake;
	struct ethtool_eee energy;
	struct ethtool_fecparam correction;
	struct ethtool_rxnfc hashing;
};

/* @group is an index into groups[]. */
struct saved_parameters {
	int index;
	uint32_t group;
	union parameters values;
};

#define FIELDS(type, first, last) \
	.start = offsetof(struct type, first), \
	.end = offsetof(struct type, last) + sizeof(((struct type *)0)->last)
#define HASHING(type) \
	{ "flow hashing", ETHTOOL_GRXFH, ETHTOOL_SRXFH, FIELDS(ethtool_rxnfc, data, data), \
	  .flow = type }

/* The fields from @start to @end are settings. The others are limits, or tell the state. */
static const struct group {
	const char *name;
	uint32_t get, set;
	size_t start, end;
	uint32_t flow;
} groups[] = {
	{ "channels", ETHTOOL_GCHANNELS, ETHTOOL_SCHANNELS,
	  FIELDS(ethtool_channels, rx_count, combined_count) },
	{ "ring sizes", ETHTOOL_GRINGPARAM, ETHTOOL_SRINGPARAM,
	  FIELDS(ethtool_ringparam, rx_pending, tx_pending) },
	{ "interrupt coalescing", ETHTOOL_GCOALESCE, ETHTOOL_SCOALESCE,
	  FIELDS(ethtool_coalesce, rx_coalesce_usecs, rate_sample_interval) },
	{ "pause parameters", ETHTOOL_GPAUSEPARAM, ETHTOOL_SPAUSEPARAM,
	  FIELDS(ethtool_pauseparam, autoneg, tx_pause) },
	{ "wake-on-LAN options", ETHTOOL_GWOL, ETHTOOL_SWOL,
	  FIELDS(ethtool_wolinfo, wolopts, sopass) },
	{ "energy saving", ETHTOOL_GEEE, ETHTOOL_SEEE,
	  FIELDS(ethtool_eee, eee_enabled, eee_enabled) },
	{ "error correction", ETHTOOL_GFECPARAM, ETHTOOL_SFECPARAM,
	  FIELDS(ethtool_fecparam, fec, fec) },
	HASHING(TCP_V4_FLOW), HASHING(UDP_V4_FLOW), HASHING(TCP_V6_FLOW), HASHING(UDP_V6_FLOW),
};

/* This is a struct ethtool_rxfh_indir, with room. */
struct rss_table {
	uint32_t cmd, size, rings[MAX_RSS_ENTRIES];
};

struct saved_rss_table {
	int index;
	struct rss_table table;
};

struct saved_timestamping {
	int index;
	struct hwtstamp_config config;
};

/* The masks of the supported, the advertised and the partner's modes follow @settings. */
union modes {
	struct ethtool_link_settings settings;
	uint32_t room[sizeof(struct ethtool_link_settings) / 4 + 3 * MAX_MODE_WORDS];
};

struct saved_modes {
	int index;
	union modes modes;
};

int ethtool(struct network *n, const struct link *link, void *command)
{
	return link_ioctl(n, link, SIOCETHTOOL, &(struct ifreq){ .ifr_data = command });
}

/* A NIC works without its tuning, and no check could have foreseen this. */
void driver_refuses(struct network *n, const struct link *link, const char *what)
{
	if (link->nic)
		replay_lose(n->r, "the %s of the NIC %s: %m", what, link->name);
	else
		network_fail(n, "cannot set the %s of the link %s: %m", what, link->name);
}

static int read_parameters(struct network *n, const struct link *link, uint32_t group,
			   union parameters *values)
{
	memset(values, 0, sizeof(*values));
	values->cmd = groups[group].get;
	values->hashing.flow_type = groups[group].flow;
	return ethtool(n, link, values);
}

static void replay_parameters(struct network *n, const struct link *link,
			      const struct saved_parameters *saved)
{
	const struct group *group = &groups[saved->group];
	const char *wanted = (const char *)&saved->values + group->start;
	union parameters values;
	char *present = (char *)&values + group->start;

	if (read_parameters(n, link, saved->group, &values) ||
	    !memcmp(present, wanted, group->end - group->start))
		return;
	memcpy(present, wanted, group->end - group->start);
	values.cmd = group->set;
	/* What the driver cannot set, the admin has not set. */
	if (ethtool(n, link, &values) && errno != EOPNOTSUPP)
		driver_refuses(n, link, group->name);
}

static bool read_rss_table(struct network *n, const struct link *link, struct rss_table *table)
{
	*table = (struct rss_table){ .cmd = ETHTOOL_GRXFHINDIR, .size = MAX_RSS_ENTRIES };
	return !ethtool(n, link, table);
}

/* The usual table takes the rings in turn. To set it would keep it from following the channels. */
static void save_rss_table(struct network *n, const struct link *link)
{
	struct ethtool_rxnfc rings = { .cmd = ETHTOOL_GRXRINGS };
	struct saved_rss_table saved = { .index = link->index };

	if (ethtool(n, link, &rings) || !rings.data || !read_rss_table(n, link, &saved.table))
		return;
	for (uint32_t i = 0; i < saved.table.size; i++) {
		if (saved.table.rings[i] != i % rings.data) {
			items_add(&n->s->items, ITEM_RSS_TABLE, &saved, sizeof(saved));
			return;
		}
	}
}

static void replay_rss_table(struct network *n, const struct link *link,
			     const struct saved_rss_table *saved)
{
	struct rss_table table;

	if (!read_rss_table(n, link, &table) || !memcmp(&table, &saved->table, sizeof(table)))
		return;
	/* A table of another size repeats the pattern. */
	for (uint32_t i = 0; i < table.size; i++)
		table.rings[i] = saved->table.rings[i % saved->table.size];
	table.cmd = ETHTOOL_SRXFHINDIR;
	if (ethtool(n, link, &table) && errno != EOPNOTSUPP)
		driver_refuses(n, link, "RSS table");
}

static void save_timestamping(struct network *n, const struct link *link)
{
	struct saved_timestamping saved = { .index = link->index };
	struct ifreq request = { .ifr_data = (void *)&saved.config };

	if (!link_ioctl(n, link, SIOCGHWTSTAMP, &request) &&
	    (saved.config.tx_type || saved.config.rx_filter))
		items_add(&n->s->items, ITEM_TIMESTAMPING, &saved, sizeof(saved));
}

static void replay_timestamping(struct network *n, const struct link *link,
				const struct saved_timestamping *saved)
{
	struct hwtstamp_config config = saved->config;
	struct ifreq request = { .ifr_data = (void *)&config };

	if (link_ioctl(n, link, SIOCSHWTSTAMP, &request))
		driver_refuses(n, link, "hardware timestamping");
}

/* The first call only returns the length of the masks, negated. */
static bool read_modes(struct network *n, const struct link *link, union modes *modes)
{
	struct ethtool_link_settings *settings = &modes->settings;

	memset(modes, 0, sizeof(*modes));
	settings->cmd = ETHTOOL_GLINKSETTINGS;
	if (ethtool(n, link, modes) || -settings->link_mode_masks_nwords > MAX_MODE_WORDS)
		return false;
	settings->link_mode_masks_nwords = -settings->link_mode_masks_nwords;
	return !ethtool(n, link, modes);
}

/* Takes over what was advertised, for the modes that both drivers have. Returns if that differs. */
static bool advertise(struct ethtool_link_settings *now, const struct ethtool_link_settings *old)
{
	int words = now->link_mode_masks_nwords, old_words = old->link_mode_masks_nwords;
	bool differs = false;

	for (int i = 0; i < words && i < old_words; i++) {
		uint32_t *advertised = &now->link_mode_masks[words + i];
		uint32_t change = (*advertised ^ old->link_mode_masks[old_words + i]) &
				  now->link_mode_masks[i] & old->link_mode_masks[i];

		*advertised ^= change;
		differs |= change;
	}
	return differs;
}

/* A driver may accept a forced speed, and negotiate it all the same. */
static int set_modes(struct network *n, const struct link *link, union modes *modes)
{
	uint8_t autoneg = modes->settings.autoneg;

	if (ethtool(n, link, modes))
		return -1;
	if (!read_modes(n, link, modes) || modes->settings.autoneg == autoneg)
		return 0;
	errno = EINVAL;
	return -1;
}

static void replay_modes(struct network *n, const struct link *link,
			 const struct ethtool_link_settings *old)
{
	union modes modes;
	struct ethtool_link_settings *now = &modes.settings;
	bool chosen, forced;

	if (!read_modes(n, link, &modes))
		return;
	chosen = (old->autoneg && advertise(now, old)) || now->autoneg != old->autoneg;
	/* Many NICs never negotiate, and report no speed while they are down, as this one is. */
	forced = !old->autoneg && old->speed != (uint32_t)SPEED_UNKNOWN &&
		 (now->speed != old->speed || now->duplex != old->duplex);
	if (!chosen && !forced)
		return;
	now->cmd = ETHTOOL_SLINKSETTINGS;
	now->autoneg = old->autoneg;
	now->master_slave_cfg = 0;
	now->master_slave_state = 0;
	if (forced) {
		now->speed = old->speed;
		now->duplex = old->duplex;
	}
	if (set_modes(n, link, &modes) && chosen && errno != EOPNOTSUPP)
		driver_refuses(n, link, "link modes");
}

void save_ethtool(struct network *n, const struct link *link)
{
	struct ethtool_rxnfc filters = { .cmd = ETHTOOL_GRXCLSRLCNT };
	struct saved_parameters saved = { .index = link->index };
	struct saved_modes modes = { .index = link->index };

	if (!ethtool(n, link, &filters) && filters.rule_cnt)
		network_fail(n, "the NIC %s has ntuple filters, which cannot be carried",
			     link->name);
	save_features(n, link);
	for (saved.group = 0; saved.group < ARRAY_SIZE(groups); saved.group++)
		if (!read_parameters(n, link, saved.group, &saved.values))
			items_add(&n->s->items, ITEM_ETHTOOL_PARAMETERS, &saved, sizeof(saved));
	/* The other kinds report a fixed speed, or that of their lower links. */
	if ((is_nic(link) || is_kind(link, "tun")) && read_modes(n, link, &modes.modes))
		items_add(&n->s->items, ITEM_ETHTOOL_MODES, &modes, sizeof(modes));
	if (is_nic(link)) {
		save_rss_table(n, link);
		save_timestamping(n, link);
		save_tuning(n, link);
	}
}

void replay_ethtool(struct network *n, enum network_item first, enum network_item last)
{
	items_for_each(item, n->saved) {
		const void *saved = item->data;
		const struct link *link;

		if (item->type < first || item->type > last || has_failed(n))
			continue;
		link = find_link(n, *(const int *)saved);
		if (link->nic && n->r->rehearsal)
			continue;
		if (item->type == ITEM_ETHTOOL_FLAGS)
			replay_features(n, link, item);
		else if (item->type == ITEM_ETHTOOL_PARAMETERS)
			replay_parameters(n, link, saved);
		else if (item->type == ITEM_ETHTOOL_MODES)
			replay_modes(n, link, &((const struct saved_modes *)saved)->modes.settings);
		else if (item->type == ITEM_RSS_TABLE)
			replay_rss_table(n, link, saved);
		else if (item->type == ITEM_TIMESTAMPING)
			replay_timestamping(n, link, saved);
		else
			replay_tuning(n, link, item);
	}
}
