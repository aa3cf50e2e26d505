/* SPDX-License-Identifier: GPL-2.0 */
/* The ruleset of nftables. It is saved as the kernel dumps it. */
#ifndef KSU_NFT_H
#define KSU_NFT_H

#include "machine/firewall/firewall.h"

#include <linux/netfilter/nf_tables.h>

/* The types of the saved items, in their order. All but the last two are messages from a dump. */
enum nft_kind {
	KIND_TABLE,
	KIND_CHAIN,
	KIND_OBJECT,
	KIND_FLOWTABLE,
	KIND_SET,
	KIND_RULE,
	/* It follows its set, and has an item with the attribute of each element. */
	KIND_ELEMENTS,
	/* It follows its base chain, and has a uint64_t. */
	KIND_SERIAL,
};

/**
 * struct nft_entry - anything in the ruleset that has a handle
 * @kind: What it is.
 * @message: Its message.
 * @table: The table that it is in, or is.
 * @name: Its name. For a rule, that of its chain.
 * @object_type: NFT_OBJECT_*. Objects of different types can have the same name.
 * @handle: Its handle.
 * @serial: For a base chain, its place in the order in which they have been hooked in, or 0.
 * @anonymous: It is a chain or set that must be created in one batch with its only rule.
 * @elements: The elements of a set.
 * @complete_at: The highest handle that must exist before a rule can refer to it.
 * @needs: The highest @complete_at of all that this rule or these elements refer to.
 * @binds: The number of anonymous entries that this rule refers to.
 * @requests: The request that creates it, followed by those that add its elements.
 */
struct nft_entry {
	enum nft_kind kind;
	const struct nlmsghdr *message;
	const struct nft_entry *table;
	const char *name;
	uint32_t object_type;
	uint64_t handle;
	uint64_t serial;
	bool anonymous;
	struct items elements;
	uint64_t complete_at;
	uint64_t needs;
	int binds;
	struct items requests;
};

/**
 * struct ruleset - an index of the saved items
 * @entries: The entries, in the order of the items.
 * @count: Their number.
 * @by_name: A search tree of all but the rules.
 * @modules: The aliases of the modules that the requests may need.
 */
struct ruleset {
	struct nft_entry *entries;
	size_t count;
	void *by_name;
	struct items modules;
};

#define ruleset_for_each(entry, rules) \
	for (struct nft_entry *entry = (rules)->entries; \
	     entry < (rules)->entries + (rules)->count; entry++)

static inline struct nlmsghdr *nft_request(uint8_t command, uint16_t flags, uint8_t family)
{
	return nfnl_begin(NFNL_SUBSYS_NFTABLES, command, flags, family);
}

static inline bool is_interval_end(const struct nlattr *element)
{
	return attr_number(nested_attr(element, NFTA_SET_ELEM_FLAGS)) & NFT_SET_ELEM_INTERVAL_END;
}

/* nft_dump.c */

/* A large set is dumped in pieces, and a change in between can hide elements that are there. */
enum element_dump {
	NO_ELEMENTS,
	/* Some may be missed. */
	MOST_ELEMENTS,
	/* None is missed, provided that only the kernel changes the sets. */
	ALL_ELEMENTS,
	/* The same, even if the sets have only just been filled. */
	ALL_NEW_ELEMENTS,
};

int nft_dump(struct netlink *nl, struct items *items, enum element_dump how);
void ruleset_index(struct ruleset *rules, struct items items);
void ruleset_free(struct ruleset *rules);
#define __free_ruleset	__attr(cleanup(ruleset_free))
/* Returns the entry with this name in the table of @user, or NULL. */
struct nft_entry *ruleset_find(const struct ruleset *rules, const struct nft_entry *user,
			       enum nft_kind kind, uint32_t object_type, const char *name);
/* Returns words for a message, to be freed. */
char *nft_describe(const struct nft_entry *entry);

/* nft_check.c */
void nft_check(struct firewall_save *f, struct items items);

/* nft_order.c */
void nft_check_order(struct firewall_save *f, const struct ruleset *rules);

/* nft_compat.c */
void nft_put_compat(struct nlmsghdr *rule, const struct nlattr *expressions);

/* nft_requests.c */

enum request_use {
	TO_SEND,
	/* These have handles, but lack what changes by itself. Each has one element at most. */
	TO_COMPARE,
};

/* Fills in the requests of all entries, as they are due @age_ms after the dump. */
void nft_make_requests(struct ruleset *rules, enum request_use use, uint64_t age_ms);

/* nft_replay.c */
int nft_replay(struct machine_replay *r, struct items items);

#endif /* KSU_NFT_H */
