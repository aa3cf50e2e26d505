// SPDX-License-Identifier: GPL-2.0
/* Refuses what a dump of nftables does not describe in full, or the next kernel lacks. */
#include <inttypes.h>

#include "machine/firewall/nft.h"

/* These are newer than Linux 6.1. */
#define TABLE_F_PERSIST		0x4
#define EXTHDR_OP_DCCP		(NFT_EXTHDR_OP_SCTP + 1)
#define META_BRI_BROUTE		(NFT_META_SDIFNAME + 1)

/* Skipping this many handles takes several seconds of the pause. */
#define MAX_UNUSED_HANDLES	4000000

/* "osf" is missing, because its fingerprints cannot be read. */
#define KNOWN_EXPRESSIONS \
	"bitwise byteorder cmp connlimit counter ct dup dynset exthdr fib flow_offload fwd hash " \
	"immediate inner last limit log lookup masq meta nat notrack numgen objref payload " \
	"queue quota range redir reject rt socket synproxy tproxy tunnel xfrm"

static __printf(3, 4) void refuse(struct firewall_save *f, const struct nft_entry *entry,
				  const char *fmt, ...)
{
	char *subject __autofree = nft_describe(entry);
	char *predicate __autofree = format_rest(fmt);

	machine_refuse(f->machine, "%s %s", subject, predicate);
}

static bool is_lacking_in_6_1(const struct ruleset *rules, const struct nft_entry *rule,
			      const char *name, const struct nlattr *data)
{
	const struct nft_entry *set;

	if (!strcmp(name, "exthdr"))
		return attr_number(nested_attr(data, NFTA_EXTHDR_OP)) >= EXTHDR_OP_DCCP;
	if (!strcmp(name, "meta"))
		return attr_number(nested_attr(data, NFTA_META_KEY)) >= META_BRI_BROUTE;
	if (!strcmp(name, "lookup") && !nested_attr(data, NFTA_LOOKUP_DREG)) {
		set = ruleset_find(rules, rule, KIND_SET, 0,
				   attr_text(nested_attr(data, NFTA_LOOKUP_SET)));
		return set && attr_number(attr_of(set->message, NFTA_SET_FLAGS)) & NFT_SET_MAP;
	}
	return !strcmp(name, "inner");
}

static bool is_lacking_in_6_12(const char *name, const struct nlattr *data)
{
	return !strcmp(name, "byteorder") && attr_number(nested_attr(data, NFTA_BYTEORDER_LEN)) !=
					     attr_number(nested_attr(data, NFTA_BYTEORDER_SIZE));
}

/* A match and a target both have their name, revision and data as attributes 1 to 3. */
static void check_extension(struct firewall_save *f, const struct nft_entry *rule,
			    const char *noun, const struct nlattr *data)
{
	enum { NAME = 1, REVISION, INFO };
	const char *name = attr_text(nested_attr(data, NAME));

	if (!note_extension(f, name, attr_number(nested_attr(data, REVISION)),
			    mnl_attr_get_payload(nested_attr(data, INFO))))
		refuse(f, rule, "has a %s %s that cannot be carried", noun, name);
}

static void check_rule(struct firewall_save *f, const struct ruleset *rules,
		       const struct nft_entry *rule)
{
	const struct nlattr *expression, *list = attr_of(rule->message, NFTA_RULE_EXPRESSIONS);

	mnl_attr_for_each_nested(expression, list) {
		const char *name = attr_text(nested_attr(expression, NFTA_EXPR_NAME));
		const struct nlattr *data = nested_attr(expression, NFTA_EXPR_DATA);

		if (!strcmp(name, "match") || !strcmp(name, "target"))
			check_extension(f, rule, name, data);
		else if (!matches_any_of(KNOWN_EXPRESSIONS, name))
			refuse(f, rule, "has the expression %s, which cannot be carried", name);
		else if (next_is_6_1(f) ? is_lacking_in_6_1(rules, rule, name, data) :
					  is_lacking_in_6_12(name, data))
			refuse(f, rule, "has a form of %s that the next kernel lacks", name);
	}
}

static void check_table(struct firewall_save *f, const struct nft_entry *table, uint64_t unused)
{
	uint32_t flags = attr_number(attr_of(table->message, NFTA_TABLE_FLAGS));

	if (flags & NFT_TABLE_F_OWNER)
		refuse(f, table, "is owned by the netlink socket with port %" PRIu64
		       "; stop the program that has it",
		       attr_number(attr_of(table->message, NFTA_TABLE_OWNER)));
	else if (flags & TABLE_F_PERSIST && next_is_6_1(f))
		refuse(f, table, "has the flag persist, which the next kernel lacks");
	if (unused > MAX_UNUSED_HANDLES)
		refuse(f, table, "has used up too many handles; delete it and load it again");
}

static void check_chain(struct firewall_save *f, const struct nft_entry *chain)
{
	const struct nlattr *hook = attr_of(chain->message, NFTA_CHAIN_HOOK);
	const struct nlattr *devices = nested_attr(hook, NFTA_HOOK_DEVS);

	if (devices && !mnl_attr_get_payload_len(devices) && next_is_6_1(f))
		refuse(f, chain, "has a hook without a device, which the next kernel forbids");
}

static uint64_t unused_handles(const struct ruleset *rules, const struct nft_entry *table)
{
	uint64_t highest = 0, used = 0;

	ruleset_for_each(entry, rules) {
		if (entry->table != table || entry == table)
			continue;
		used++;
		if (entry->handle > highest)
			highest = entry->handle;
	}
	return highest > used ? highest - used : 0;
}

void nft_check(struct firewall_save *f, struct items items)
{
	struct ruleset rules __free_ruleset;

	ruleset_index(&rules, items);
	ruleset_for_each(entry, &rules) {
		if (entry->kind == KIND_TABLE)
			check_table(f, entry, unused_handles(&rules, entry));
		else if (entry->kind == KIND_CHAIN)
			check_chain(f, entry);
		else if (entry->kind == KIND_RULE)
			check_rule(f, &rules, entry);
		else if (entry->object_type == NFT_OBJECT_SECMARK)
			refuse(f, entry, "has a security mark, which connections would lose");
	}
	nft_check_order(f, &rules);
}
