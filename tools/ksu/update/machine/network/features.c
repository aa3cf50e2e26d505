// SPDX-License-Identifier: GPL-2.0
/* The features of links, and the private flags of their drivers. */
#include <stddef.h>
#include <string.h>

#include "machine/network/network.h"

#include <linux/ethtool.h>

#define MAX_FLAGS	256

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

/* Private flags come first, as they may decide what else can be set. */
void save_features(struct network *n, const struct link *link)
{
	save_flags(n, link, ETH_SS_PRIV_FLAGS);
	save_flags(n, link, ETH_SS_FEATURES);
}

/* A flag that this driver lacks, or does not let be changed, is left as the driver has it. */
void replay_features(struct network *n, const struct link *link, const struct item *item)
{
	const struct saved_flags *saved = (const void *)item->data;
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
		driver_refuses(n, link, saved->set == ETH_SS_FEATURES ? "features" : "flags");
}
