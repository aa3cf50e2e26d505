// SPDX-License-Identifier: GPL-2.0
/*
 * Of the base chains that share a hook and a priority, the youngest runs first. A replay keeps
 * the order of their serial numbers. But those do not tell the age of a table of iptables-legacy,
 * of the one hook behind all the chains of NAT, or of a device that has been added to a chain.
 *
 * That does no harm to chains that only filter, since a packet must pass them all. So two such
 * chains are refused only if one changes something that the other may look at.
 */
#include <limits.h>

#include "machine/firewall/nft.h"

#include <linux/netfilter_ipv4.h>

#define CHANGING_EXPRESSIONS	"dup fwd nat notrack redir synproxy tproxy"
#define CHANGING_TARGETS \
	"CT DNAT DNPT DSCP HL NETMAP NOTRACK REDIRECT SNAT SNPT SYNPROXY TEE TOS TPROXY TTL " \
	"arpreply dnat mangle redirect snat"

/* What the rules that a base chain can reach may do. */
enum {
	LOOKS = 1,
	USES_MARK = 2,
	SETS_MARK = 4,
	MASQUERADES = 8,
	/* It changes the packet, its way or its connection in some other manner. */
	CHANGES = 16,
};

/* @visited has a flag for each entry of @rules. */
struct walk {
	const struct ruleset *rules;
	bool *visited;
	unsigned int effects;
};

static unsigned int effects_of_access(bool is_mark, bool sets)
{
	if (is_mark)
		return USES_MARK | (sets ? SETS_MARK : 0);
	return sets ? CHANGES : 0;
}

unsigned int effects_of_extension(bool is_target, const char *name)
{
	if (!strcmp(name, "MASQUERADE"))
		return MASQUERADES;
	if (matches_any_of("CONNMARK HMARK MARK connmark mark mark_m", name))
		return effects_of_access(true, is_target);
	return is_target && matches_any_of(CHANGING_TARGETS, name) ? CHANGES : 0;
}

static unsigned int effects_of_expression(const char *name, const struct nlattr *data)
{
	uint32_t key;

	/* The name of a match or target is its first attribute. */
	if (!strcmp(name, "match") || !strcmp(name, "target"))
		return effects_of_extension(!strcmp(name, "target"),
					    attr_text(nested_attr(data, 1)));
	if (!strcmp(name, "meta")) {
		key = attr_number(nested_attr(data, NFTA_META_KEY));
		return effects_of_access(key == NFT_META_MARK, key != NFT_META_NFTRACE &&
					 nested_attr(data, NFTA_META_SREG));
	}
	if (!strcmp(name, "ct")) {
		key = attr_number(nested_attr(data, NFTA_CT_KEY));
		return effects_of_access(key == NFT_CT_MARK, nested_attr(data, NFTA_CT_SREG));
	}
	if (!strcmp(name, "payload"))
		return effects_of_access(false, nested_attr(data, NFTA_PAYLOAD_SREG));
	if (!strcmp(name, "masq"))
		return MASQUERADES;
	return matches_any_of(CHANGING_EXPRESSIONS, name) ? CHANGES : 0;
}

static bool visit(struct walk *w, const struct nft_entry *entry)
{
	if (!entry || w->visited[entry - w->rules->entries])
		return false;
	w->visited[entry - w->rules->entries] = true;
	return true;
}

static void walk_chain(struct walk *w, const struct nft_entry *chain);

static void walk_verdict(struct walk *w, const struct nft_entry *user, const struct nlattr *data)
{
	const struct nlattr *name = nested_attr(nested_attr(data, NFTA_DATA_VERDICT),
						NFTA_VERDICT_CHAIN);

	if (name)
		walk_chain(w, ruleset_find(w->rules, user, KIND_CHAIN, 0, attr_text(name)));
}

static void walk_map(struct walk *w, const struct nft_entry *rule, const char *name)
{
	const struct nft_entry *map = ruleset_find(w->rules, rule, KIND_SET, 0, name);

	if (!visit(w, map))
		return;
	items_for_each(element, map->elements)
		walk_verdict(w, map, nested_attr((const void *)element->data, NFTA_SET_ELEM_DATA));
}

static void walk_rule(struct walk *w, const struct nft_entry *rule)
{
	const struct nlattr *expression, *list = attr_of(rule->message, NFTA_RULE_EXPRESSIONS);

	mnl_attr_for_each_nested(expression, list) {
		const char *name = attr_text(nested_attr(expression, NFTA_EXPR_NAME));
		const struct nlattr *data = nested_attr(expression, NFTA_EXPR_DATA);

		w->effects |= LOOKS | effects_of_expression(name, data);
		if (!strcmp(name, "immediate"))
			walk_verdict(w, rule, nested_attr(data, NFTA_IMMEDIATE_DATA));
		else if (!strcmp(name, "lookup"))
			walk_map(w, rule, attr_text(nested_attr(data, NFTA_LOOKUP_SET)));
	}
}

static void walk_chain(struct walk *w, const struct nft_entry *chain)
{
	if (!visit(w, chain))
		return;
	ruleset_for_each(rule, w->rules)
		if (rule->kind == KIND_RULE && rule->table == chain->table &&
		    !strcmp(rule->name, chain->name))
			walk_rule(w, rule);
}

static unsigned int effects_of_chain(const struct ruleset *rules, const struct nft_entry *chain)
{
	bool *visited __autofree = must(calloc(rules->count, sizeof(*visited)));
	struct walk w = { .rules = rules, .visited = visited };

	walk_chain(&w, chain);
	return w.effects;
}

static const struct nlattr *hook_attr(const struct nft_entry *chain, uint16_t type)
{
	return nested_attr(attr_of(chain->message, NFTA_CHAIN_HOOK), type);
}

static bool is_base_chain(const struct nft_entry *entry)
{
	return entry->kind == KIND_CHAIN && hook_attr(entry, NFTA_HOOK_HOOKNUM);
}

static bool is_nat(const struct nft_entry *chain)
{
	return !strcmp(attr_text(attr_of(chain->message, NFTA_CHAIN_TYPE)), "nat");
}

static int32_t priority_of_nat(uint32_t hook)
{
	return hook == NF_INET_PRE_ROUTING || hook == NF_INET_LOCAL_OUT ? NF_IP_PRI_NAT_DST :
									  NF_IP_PRI_NAT_SRC;
}

/* The chains of NAT run together, at a fixed priority. Their own counts only among them. */
static int32_t priority_beside(const struct nft_entry *chain, bool other_is_nat)
{
	if (!is_nat(chain) || other_is_nat)
		return attr_number(hook_attr(chain, NFTA_HOOK_PRIORITY));
	return priority_of_nat(attr_number(hook_attr(chain, NFTA_HOOK_HOOKNUM)));
}

static bool covers(uint8_t family, uint8_t other)
{
	return family == other ||
	       (family == NFPROTO_INET && (other == NFPROTO_IPV4 || other == NFPROTO_IPV6));
}

static bool share_a_hook(const struct nft_entry *a, const struct nft_entry *b)
{
	const struct nlattr *first = hook_attr(a, NFTA_HOOK_DEV);
	const struct nlattr *second = hook_attr(b, NFTA_HOOK_DEV);

	if (first && second && strcmp(attr_text(first), attr_text(second)))
		return false;
	return (covers(family_of(a->message), family_of(b->message)) ||
		covers(family_of(b->message), family_of(a->message))) &&
	       attr_number(hook_attr(a, NFTA_HOOK_HOOKNUM)) ==
	       attr_number(hook_attr(b, NFTA_HOOK_HOOKNUM));
}

/* Whichever chain of NAT masquerades a connection, it gets the same address. */
static bool affects(unsigned int own, unsigned int others, bool other_is_nat)
{
	if (own & CHANGES || (own & MASQUERADES && !other_is_nat))
		return others;
	return own & SETS_MARK && others & USES_MARK;
}

static bool order_matters(const struct ruleset *rules, const struct nft_entry *chain,
			  unsigned int others, bool other_is_nat)
{
	unsigned int own = effects_of_chain(rules, chain);

	return affects(own, others, other_is_nat) || affects(others, own, is_nat(chain));
}

static bool keeps_its_order(const struct nft_entry *a, const struct nft_entry *b)
{
	return a->table == b->table ||
	       (is_nat(a) == is_nat(b) && family_of(a->message) != NFPROTO_NETDEV);
}

static void check_pair(struct firewall_save *f, const struct ruleset *rules,
		       const struct nft_entry *a, const struct nft_entry *b)
{
	char *first __autofree = NULL, *second __autofree = NULL;

	if (keeps_its_order(a, b) || !share_a_hook(a, b) ||
	    priority_beside(a, is_nat(b)) != priority_beside(b, is_nat(a)) ||
	    !order_matters(rules, a, effects_of_chain(rules, b), is_nat(b)))
		return;
	first = nft_describe(a);
	second = nft_describe(b);
	machine_refuse(f->machine,
		       "%s and %s have the same hook and priority, and their order matters; give one of them another priority",
		       first, second);
}

static int32_t priority_of_legacy(const struct legacy_chain *legacy)
{
	if (!strcmp(legacy->table, "nat"))
		return priority_of_nat(legacy->hook);
	if (!strcmp(legacy->table, "raw"))
		return NF_IP_PRI_RAW;
	if (!strcmp(legacy->table, "mangle"))
		return NF_IP_PRI_MANGLE;
	return strcmp(legacy->table, "security") ? NF_IP_PRI_FILTER : NF_IP_PRI_SECURITY;
}

static void check_legacy(struct firewall_save *f, const struct ruleset *rules,
			 const struct nft_entry *chain, const struct legacy_chain *legacy)
{
	char *what __autofree = NULL;
	bool does_nat = !strcmp(legacy->table, "nat");

	if (!covers(family_of(chain->message), legacy->family) ||
	    attr_number(hook_attr(chain, NFTA_HOOK_HOOKNUM)) != legacy->hook ||
	    priority_beside(chain, does_nat) != priority_of_legacy(legacy) ||
	    !order_matters(rules, chain, LOOKS | legacy->effects, does_nat))
		return;
	what = nft_describe(chain);
	machine_refuse(f->machine,
		       "%s and the table %s of %s have the same hook and priority, and their order matters; give the chain another priority",
		       what, legacy->table, legacy->program);
}

void nft_check_order(struct firewall_save *f, const struct ruleset *rules)
{
	ruleset_for_each(chain, rules) {
		if (!is_base_chain(chain))
			continue;
		for (const struct nft_entry *other = rules->entries; other < chain; other++)
			if (is_base_chain(other))
				check_pair(f, rules, other, chain);
		items_for_each(legacy, f->legacy_chains)
			check_legacy(f, rules, chain, (const struct legacy_chain *)legacy->data);
	}
}
