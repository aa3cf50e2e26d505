/* SPDX-License-Identifier: GPL-2.0 */
/* The firewall is one part of the machine, whose sections are replayed in a fixed order. */
#ifndef KSU_FIREWALL_H
#define KSU_FIREWALL_H

#include <string.h>

#include "machine/firewall/nfnl.h"

/**
 * struct firewall_save - one reading of the firewall
 * @machine: The reading of the machine that it belongs to.
 * @items: What the section in hand has saved so far.
 * @recent_matches: A struct xt_recent_mtinfo for each use of the match "recent".
 * @legacy_chains: A struct legacy_chain for each built-in chain of iptables-legacy that has rules.
 */
struct firewall_save {
	struct machine_save *machine;
	struct items items;
	struct items recent_matches;
	struct items legacy_chains;
};

/* @effects are those of its whole table, from effects_of_extension(). */
struct legacy_chain {
	const char *program;
	char table[32];
	uint8_t family;
	uint32_t hook;
	unsigned int effects;
};

/**
 * struct firewall_section - one of the kernel's interfaces to the firewall
 * @save: Adds to &firewall_save.items, and refuses all state that it cannot carry.
 * @replay: Takes those items, if there are any. Returns 0, or -1 from replay_fail().
 * @verify: The same, but reads the state again and compares it. It is optional.
 */
struct firewall_section {
	void (*save)(struct firewall_save *f);
	int (*replay)(struct machine_replay *r, struct items items);
	int (*verify)(struct machine_replay *r, struct items items);
};

extern const struct firewall_section ipset_section, iptables_section, nftables_section;
extern const struct firewall_section recent_section;

/* Linux 6.1 lacks some of the features of 6.12, and the other way round. */
static inline bool next_is_6_1(const struct firewall_save *f)
{
	return next_is_series(f->machine, "6.1");
}

/* xtables.c */

/* Returns whether a rule with this match or target of iptables can be carried. */
bool note_extension(struct firewall_save *f, const char *name, uint8_t revision, const void *info);

/* nft_order.c */

/* Returns what a match or target of iptables may do, as far as the order of chains goes. */
unsigned int effects_of_extension(bool is_target, const char *name);

/* refusals.c */
void prepare_refusals(void);
void refuse_the_rest(struct machine_save *s);

#endif /* KSU_FIREWALL_H */
