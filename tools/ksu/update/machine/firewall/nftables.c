// SPDX-License-Identifier: GPL-2.0
/* The ruleset of nftables, which also has the rules of iptables-nft. */
#include "machine/firewall/nft.h"

#define DUMP_TRIES	4
/* The kernel's clock for elements is coarse. */
#define EXPIRY_SLACK_MS	100

static uint32_t generation(struct netlink *nl)
{
	struct items replies __autoitems = {};

	if (nfnl_call(nl, nft_request(NFT_MSG_GETGEN, 0, AF_UNSPEC), &replies))
		return 0;
	return attr_number(attr_of(message_of(items_next(replies, NULL)), NFTA_GEN_ID));
}

/* Only the check can meet a ruleset that keeps changing. It makes do with the last dump. */
static int dump_one_generation(struct netlink *nl, struct items *items, enum element_dump how)
{
	for (int tries = 1;; tries++) {
		uint32_t before = generation(nl);

		items->len = 0;
		if (nft_dump(nl, items, how))
			return -1;
		if (generation(nl) == before || tries == DUMP_TRIES)
			return 0;
	}
}

static void save_nftables(struct firewall_save *f)
{
	struct netlink nl __autoclose = {};

	if (!subsystem_is_active(NFNL_SUBSYS_NFTABLES))
		return;
	if (netlink_open(&nl, NETLINK_NETFILTER) ||
	    dump_one_generation(&nl, &f->items, f->machine->paused ? ALL_ELEMENTS : MOST_ELEMENTS))
		machine_refuse(f->machine, "cannot read the ruleset of nftables: %s", nl.complaint);
	else
		nft_check(f, f->items);
}

/* Returns the requests of all entries, tagged with their indexes. */
static struct items list_requests(struct ruleset *rules, uint64_t age_ms)
{
	struct items requests = {};

	nft_make_requests(rules, TO_COMPARE, age_ms);
	ruleset_for_each(entry, rules)
		items_for_each(item, entry->requests)
			batch_add(&requests, entry - rules->entries, message_of(item));
	return requests;
}

/* Reading a large set takes long, so only the rehearsal compares the elements. */
static int verify_nftables(struct machine_replay *r, struct items items)
{
	struct items dump __autoitems = {}, wanted __autoitems = {}, found __autoitems = {};
	struct ruleset saved __free_ruleset = {}, replayed __free_ruleset = {};
	struct netlink nl __autoclose = {};
	char *subject __autofree = NULL;
	const struct item *missing;

	if (netlink_open(&nl, NETLINK_NETFILTER) ||
	    nft_dump(&nl, &dump, r->rehearsal ? ALL_NEW_ELEMENTS : NO_ELEMENTS))
		return replay_fail(r, "cannot read the ruleset of nftables: %s", nl.complaint);
	ruleset_index(&saved, items);
	ruleset_index(&replayed, dump);
	if (!r->rehearsal) {
		ruleset_for_each(entry, &saved)
			entry->elements = (struct items){};
	}
	wanted = list_requests(&saved, ms_since_save(r) + EXPIRY_SLACK_MS);
	found = list_requests(&replayed, 0);
	missing = first_missing(wanted, found);
	if (!missing)
		return 0;
	subject = nft_describe(&saved.entries[missing->type]);
	return replay_fail(r, "%s comes out differently", subject);
}

const struct firewall_section nftables_section = {
	.save = save_nftables,
	.replay = nft_replay,
	.verify = verify_nftables,
};
