// SPDX-License-Identifier: GPL-2.0
/*
 * What ethtool sets. This uses the ioctl, because ethtool's netlink is optional in a kernel.
 * Nothing tells an admin's choice from the old driver's default, so all that differs is set.
 */
#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>

#include "machine/network/network.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>

#define MAX_FLAGS	256
#define MAX_MODE_WORDS	16

/* Flags are saved by name, as their numbers differ between kernels. */
struct flag {
	char name[ETH_GSTRING_LEN];
	bool on;
};

struct flag_set {
	uint32_t count;
	char names[MAX_FLAGS][ETH_GSTRING_LEN];
	bool changeable[MAX_FLAGS], on[MAX_FLAGS];
};

/* @set is ETH_SS_FEATURES or ETH_SS_PRIV_FLAGS. Only the first @count of the @flags are saved. */
struct saved_flags {
	int index;
	uint32_t set, count;
	struct flag flags[MAX_FLAGS];
};

union parameters {
	uint32_t cmd;
	struct ethtool_channels channels;
	struct ethtool_ringparam rings;
	struct ethtool_coalesce coalescing;
	struct ethtool_pauseparam pause;
	struct ethtool_wolinfo wake;
};

/* @group is an index into groups[]. */
struct saved_parameters {
	int index;
	uint32_t group;
	union parameters values;
};

/* The fields from the offset @first on are settings, and those before it are limits. */
static const struct {
	const char *name;
	uint32_t get, set;
	size_t first;
} groups[] = {
	{ "channels", ETHTOOL_GCHANNELS, ETHTOOL_SCHANNELS,
	  offsetof(struct ethtool_channels, rx_count) },
	{ "ring sizes", ETHTOOL_GRINGPARAM, ETHTOOL_SRINGPARAM,
	  offsetof(struct ethtool_ringparam, rx_pending) },
	{ "interrupt coalescing", ETHTOOL_GCOALESCE, ETHTOOL_SCOALESCE,
	  offsetof(struct ethtool_coalesce, rx_coalesce_usecs) },
	{ "pause parameters", ETHTOOL_GPAUSEPARAM, ETHTOOL_SPAUSEPARAM,
	  offsetof(struct ethtool_pauseparam, autoneg) },
	{ "wake-on-LAN options", ETHTOOL_GWOL, ETHTOOL_SWOL,
	  offsetof(struct ethtool_wolinfo, wolopts) },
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

/* A socket of any family passes this ioctl on to the link. */
static int ethtool(struct network *n, const struct link *link, void *command)
{
	struct ifreq request = { .ifr_data = command };

	strncpy(request.ifr_name, link->name, IFNAMSIZ - 1);
	return ioctl(mnl_socket_get_fd(n->nl.socket), SIOCETHTOOL, &request) < 0 ? -1 : 0;
}

/* The old kernel would only do the same again, so a driver that refuses is no cause to go back. */
static void lose(struct network *n, const struct link *link, const char *what)
{
	if (link->nic)
		replay_lose(n->r, "the %s of the NIC %s: %m", what, link->name);
	else
		network_fail(n, "cannot set the %s of the link %s: %m", what, link->name);
}

static bool read_names(struct network *n, const struct link *link, uint32_t set, struct flag_set *f)
{
	union {
		struct ethtool_sset_info sets;
		struct ethtool_gstrings strings;
		char room[sizeof(struct ethtool_gstrings) + sizeof(f->names)];
	} u = { .sets = { .cmd = ETHTOOL_GSSET_INFO, .sset_mask = 1ULL << set } };

	if (ethtool(n, link, &u) || !u.sets.sset_mask || u.sets.data[0] > MAX_FLAGS)
		return false;
	f->count = u.sets.data[0];
	u.strings = (struct ethtool_gstrings){ ETHTOOL_GSTRINGS, set, f->count };
	if (!f->count || ethtool(n, link, &u))
		return false;
	memcpy(f->names, u.strings.data, f->count * ETH_GSTRING_LEN);
	return true;
}

static bool read_flags(struct network *n, const struct link *link, uint32_t set, struct flag_set *f)
{
	union {
		struct ethtool_value private;
		struct ethtool_gfeatures all;
		char room[sizeof(struct ethtool_gfeatures) + MAX_FLAGS / 2];
	} u = { .all = { ETHTOOL_GFEATURES, MAX_FLAGS / 32 } };

	if (set == ETH_SS_PRIV_FLAGS)
		u.private.cmd = ETHTOOL_GPFLAGS;
	if (!read_names(n, link, set, f) || ethtool(n, link, &u))
		return false;
	for (uint32_t i = 0; i < f->count; i++) {
		const struct ethtool_get_features_block *block = &u.all.features[i / 32];
		uint32_t bit = 1U << i % 32;

		f->changeable[i] = set == ETH_SS_FEATURES ? block->available & bit : i < 32;
		f->on[i] = bit & (set == ETH_SS_FEATURES ? block->requested : u.private.data);
	}
	return true;
}

static int write_flags(struct network *n, const struct link *link, uint32_t set,
		       const struct flag_set *f)
{
	union {
		struct ethtool_sfeatures all;
		char room[sizeof(struct ethtool_sfeatures) + MAX_FLAGS / 4];
	} u = { .room = {} };
	struct ethtool_value private = { .cmd = ETHTOOL_SPFLAGS };

	u.all.cmd = ETHTOOL_SFEATURES;
	u.all.size = (f->count + 31) / 32;
	for (uint32_t i = 0; i < f->count; i++) {
		u.all.features[i / 32].valid |= (uint32_t)f->changeable[i] << i % 32;
		u.all.features[i / 32].requested |= (uint32_t)f->on[i] << i % 32;
	}
	private.data = u.all.features[0].requested;
	return ethtool(n, link, set == ETH_SS_FEATURES ? (void *)&u : &private);
}

static void save_flags(struct network *n, const struct link *link, uint32_t set)
{
	struct saved_flags saved = { .index = link->index, .set = set };
	struct flag_set f;

	if (!read_flags(n, link, set, &f))
		return;
	for (uint32_t i = 0; i < f.count; i++) {
		if (!f.changeable[i])
			continue;
		memcpy(saved.flags[saved.count].name, f.names[i], ETH_GSTRING_LEN);
		saved.flags[saved.count++].on = f.on[i];
	}
	items_add(&n->s->items, ITEM_ETHTOOL_FLAGS, &saved,
		  offsetof(struct saved_flags, flags) + saved.count * sizeof(*saved.flags));
}

/* A flag that this driver lacks, or does not let be changed, is left as the driver has it. */
static void replay_flags(struct network *n, const struct link *link,
			 const struct saved_flags *saved)
{
	bool differs = false;
	struct flag_set f;

	if (!read_flags(n, link, saved->set, &f))
		return;
	for (const struct flag *flag = saved->flags; flag < saved->flags + saved->count; flag++) {
		for (uint32_t i = 0; i < f.count; i++) {
			if (!f.changeable[i] || strncmp(f.names[i], flag->name, ETH_GSTRING_LEN))
				continue;
			differs |= f.on[i] != flag->on;
			f.on[i] = flag->on;
		}
	}
	if (differs && write_flags(n, link, saved->set, &f))
		lose(n, link, saved->set == ETH_SS_FEATURES ? "features" : "private flags");
}

static int read_parameters(struct network *n, const struct link *link, uint32_t group,
			   union parameters *values)
{
	memset(values, 0, sizeof(*values));
	values->cmd = groups[group].get;
	return ethtool(n, link, values);
}

static void replay_parameters(struct network *n, const struct link *link,
			      const struct saved_parameters *saved)
{
	size_t first = groups[saved->group].first, len = sizeof(saved->values) - first;
	const char *wanted = (const char *)&saved->values + first;
	union parameters values;

	if (read_parameters(n, link, saved->group, &values) ||
	    !memcmp((char *)&values + first, wanted, len))
		return;
	memcpy((char *)&values + first, wanted, len);
	values.cmd = groups[saved->group].set;
	/* What the driver cannot set, the admin has not set. */
	if (ethtool(n, link, &values) && errno != EOPNOTSUPP)
		lose(n, link, groups[saved->group].name);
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
	now->master_slave_state = 0;
	if (forced) {
		now->speed = old->speed;
		now->duplex = old->duplex;
	}
	if (ethtool(n, link, &modes) && chosen && errno != EOPNOTSUPP)
		lose(n, link, "link modes");
}

void save_ethtool(struct network *n, const struct link *link)
{
	struct ethtool_rxnfc filters = { .cmd = ETHTOOL_GRXCLSRLCNT };
	struct saved_parameters saved = { .index = link->index };
	struct saved_modes modes = { .index = link->index };

	if (!ethtool(n, link, &filters) && filters.rule_cnt)
		network_fail(n, "the NIC %s has ntuple filters, which cannot be carried",
			     link->name);
	/* Private flags may decide what else can be set. */
	save_flags(n, link, ETH_SS_PRIV_FLAGS);
	save_flags(n, link, ETH_SS_FEATURES);
	for (saved.group = 0; saved.group < ARRAY_SIZE(groups); saved.group++)
		if (!read_parameters(n, link, saved.group, &saved.values))
			items_add(&n->s->items, ITEM_ETHTOOL_PARAMETERS, &saved, sizeof(saved));
	/* The other kinds report a fixed speed, or that of their lower links. */
	if ((is_nic(link) || is_kind(link, "tun")) && read_modes(n, link, &modes.modes))
		items_add(&n->s->items, ITEM_ETHTOOL_MODES, &modes, sizeof(modes));
}

void replay_ethtool(struct network *n)
{
	items_for_each(item, n->saved) {
		const void *saved = item->data;
		const struct link *link;

		if (item->type < ITEM_ETHTOOL_FLAGS || item->type > ITEM_ETHTOOL_MODES)
			continue;
		link = find_link(n, *(const int *)saved);
		if (has_failed(n) || (link->nic && n->r->rehearsal))
			continue;
		if (item->type == ITEM_ETHTOOL_FLAGS)
			replay_flags(n, link, saved);
		else if (item->type == ITEM_ETHTOOL_PARAMETERS)
			replay_parameters(n, link, saved);
		else
			replay_modes(n, link, &((const struct saved_modes *)saved)->modes.settings);
	}
}
