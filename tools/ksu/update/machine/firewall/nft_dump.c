// SPDX-License-Identifier: GPL-2.0
/* Dumps the ruleset of nftables, and indexes the dump. */
#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <sys/param.h>
#include <unistd.h>

#include "machine/firewall/nft.h"

#define MAX_DUMPS_OF_SET	8

static const struct {
	const char *noun;
	uint8_t command;
	uint16_t table, name, handle;
} kinds[] = {
	[KIND_TABLE] = { "table", NFT_MSG_GETTABLE,
			 NFTA_TABLE_NAME, NFTA_TABLE_NAME, NFTA_TABLE_HANDLE },
	[KIND_CHAIN] = { "chain", NFT_MSG_GETCHAIN,
			 NFTA_CHAIN_TABLE, NFTA_CHAIN_NAME, NFTA_CHAIN_HANDLE },
	[KIND_OBJECT] = { "object", NFT_MSG_GETOBJ,
			  NFTA_OBJ_TABLE, NFTA_OBJ_NAME, NFTA_OBJ_HANDLE },
	[KIND_FLOWTABLE] = { "flowtable", NFT_MSG_GETFLOWTABLE,
			     NFTA_FLOWTABLE_TABLE, NFTA_FLOWTABLE_NAME, NFTA_FLOWTABLE_HANDLE },
	[KIND_SET] = { "set", NFT_MSG_GETSET,
		       NFTA_SET_TABLE, NFTA_SET_NAME, NFTA_SET_HANDLE },
	[KIND_RULE] = { "rule", NFT_MSG_GETRULE,
			NFTA_RULE_TABLE, NFTA_RULE_CHAIN, NFTA_RULE_HANDLE },
};

/* The element that catches all has no @key. */
struct element {
	const struct nlattr *attr;
	const struct nlattr *key;
	bool is_end;
};

/* An interval that begins where another ends must be added after that end. */
static int compare_elements(const void *left, const void *right)
{
	const struct element *a = left, *b = right;

	if (!a->key || !b->key)
		return !a->key - !b->key;
	return memcmp(a->key, b->key, MIN(a->key->nla_len, b->key->nla_len)) ?:
	       b->is_end - a->is_end;
}

/* Returns the number of elements in @messages, and puts them in @elements unless that is NULL. */
static size_t list_elements(struct items messages, struct element *elements)
{
	size_t count = 0;

	items_for_each(item, messages) {
		const struct nlattr *attr, *list;

		list = attr_of(message_of(item), NFTA_SET_ELEM_LIST_ELEMENTS);
		mnl_attr_for_each_nested(attr, list) {
			if (elements)
				elements[count] = (struct element){
					.attr = attr,
					.key = nested_attr(attr, NFTA_SET_ELEM_KEY),
					.is_end = is_interval_end(attr),
				};
			count++;
		}
	}
	return count;
}

/* Returns the number of elements that it has added to @items, each of them once. */
static size_t pick_elements(struct items messages, uint32_t set_flags, struct items *items)
{
	size_t count = list_elements(messages, NULL), picked = 0;
	struct element *elements __autofree = must(calloc(count + 1, sizeof(*elements)));
	/* Concatenated ranges can overlap, and then the older one wins. */
	bool keep_order = set_flags & NFT_SET_CONCAT && set_flags & NFT_SET_INTERVAL;

	list_elements(messages, elements);
	if (!keep_order)
		qsort(elements, count, sizeof(*elements), compare_elements);
	for (struct element *element = elements; element < elements + count; element++) {
		const struct element *previous = element > elements ? element - 1 : NULL;
		const struct nlattr *key = nested_attr(element->key, NFTA_DATA_VALUE);
		static const char zero[NFT_DATA_VALUE_MAXLEN];

		if (previous && !keep_order && !compare_elements(previous, element))
			continue;
		/* An end outlasts a start that has expired. Only the end at 0 never had one. */
		if (element->is_end && key && (!previous || previous->is_end) &&
		    memcmp(mnl_attr_get_payload(key), zero, mnl_attr_get_payload_len(key)))
			continue;
		items_add(items, 0, element->attr, element->attr->nla_len);
		picked++;
	}
	return picked;
}

/*
 * Each piece of a dump begins by skipping a number of elements. That goes wrong in a hash table
 * that collects garbage or grows meanwhile, so the dump is repeated until it shows nothing new.
 */
static int dump_elements(struct netlink *nl, const struct nlmsghdr *set, struct items *items,
			 enum element_dump how)
{
	uint32_t flags = attr_number(attr_of(set, NFTA_SET_FLAGS));
	bool repeat = how == ALL_NEW_ELEMENTS ||
		      (how == ALL_ELEMENTS && flags & (NFT_SET_TIMEOUT | NFT_SET_EVAL));
	struct nlmsghdr *request = nft_request(NFT_MSG_GETSETELEM, 0, family_of(set));
	struct items messages __autoitems = {}, elements __autoitems = {};
	size_t count = 0, before;
	int dumps = 0;

	if (flags & NFT_SET_CONCAT && flags & NFT_SET_INTERVAL)
		repeat = false;
	mnl_attr_put_strz(request, NFTA_SET_ELEM_LIST_TABLE,
			  attr_text(attr_of(set, NFTA_SET_TABLE)));
	mnl_attr_put_strz(request, NFTA_SET_ELEM_LIST_SET, attr_text(attr_of(set, NFTA_SET_NAME)));
	do {
		/* The set can be deleted while the machine runs. */
		if (nfnl_dump(nl, request, &messages, 0))
			return how == MOST_ELEMENTS && errno == ENOENT ? 0 : -1;
		before = count;
		elements.len = 0;
		count = pick_elements(messages, flags, &elements);
	} while (repeat && count > before && ++dumps < MAX_DUMPS_OF_SET);
	items_add_list(items, KIND_ELEMENTS, &elements);
	return 0;
}

static int dump_serial(struct netlink *nl, const struct nlmsghdr *chain, struct items *items)
{
	const char *table = attr_text(attr_of(chain, NFTA_CHAIN_TABLE));
	struct ksu_chain handles = { .chain = attr_number(attr_of(chain, NFTA_CHAIN_HANDLE)) };
	int64_t serial;

	for (const struct item *item = items_next(*items, NULL); item && item->type == KIND_TABLE;
	     item = items_next(*items, item)) {
		const struct nlmsghdr *one = message_of(item);

		if (family_of(one) == family_of(chain) &&
		    !strcmp(attr_text(attr_of(one, NFTA_TABLE_NAME)), table))
			handles.table = attr_number(attr_of(one, NFTA_TABLE_HANDLE));
	}
	serial = syscall(KSU_NR_is_state_present, &handles, sizeof(handles), KSU_STATE_CHAIN);
	if (serial < 0) {
		free(nl->complaint);
		nl->complaint = format("the order of its chains: %m");
		return -1;
	}
	items_add(items, KIND_SERIAL, &serial, sizeof(serial));
	return 0;
}

int nft_dump(struct netlink *nl, struct items *items, enum element_dump how)
{
	for (enum nft_kind kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
		struct items messages __autoitems = {};

		if (nfnl_dump(nl, nft_request(kinds[kind].command, 0, AF_UNSPEC), &messages, kind))
			return -1;
		items_for_each(item, messages) {
			items_add(items, kind, item->data, item->len);
			if (kind == KIND_CHAIN && attr_of(message_of(item), NFTA_CHAIN_HOOK) &&
			    dump_serial(nl, message_of(item), items))
				return -1;
			if (kind == KIND_SET && how != NO_ELEMENTS &&
			    dump_elements(nl, message_of(item), items, how))
				return -1;
		}
	}
	return 0;
}

static int compare_names(const void *left, const void *right)
{
	const struct nft_entry *a = left, *b = right;

	if (a->kind != b->kind)
		return (int)a->kind - (int)b->kind;
	if (a->kind != KIND_TABLE && a->table != b->table)
		return a->table < b->table ? -1 : 1;
	return family_of(a->message) - family_of(b->message) ?:
	       (int)(a->object_type - b->object_type) ?: strcmp(a->name, b->name);
}

struct nft_entry *ruleset_find(const struct ruleset *rules, const struct nft_entry *user,
			       enum nft_kind kind, uint32_t object_type, const char *name)
{
	struct nft_entry key = {
		.kind = kind,
		.message = user->message,
		.table = user->table,
		.name = name,
		.object_type = object_type,
	};
	struct nft_entry **found = tfind(&key, &rules->by_name, compare_names);

	return found ? *found : NULL;
}

static bool has_flag(const struct nlmsghdr *message, uint16_t type, uint32_t flag)
{
	return attr_number(attr_of(message, type)) & flag;
}

/* Returns NULL if the entry's table has been created in the middle of the dump. */
static struct nft_entry *add_entry(struct ruleset *rules, enum nft_kind kind,
				   const struct nlmsghdr *message)
{
	const char *table = attr_text(attr_of(message, kinds[kind].table));
	struct nft_entry *entry = &rules->entries[rules->count], *chain;

	*entry = (struct nft_entry){
		.kind = kind,
		.message = message,
		.name = attr_text(attr_of(message, kinds[kind].name)),
		.handle = attr_number(attr_of(message, kinds[kind].handle)),
	};
	entry->complete_at = entry->handle;
	entry->table = kind == KIND_TABLE ? entry :
		       ruleset_find(rules, entry, KIND_TABLE, 0, table);
	if (!entry->table)
		return NULL;
	rules->count++;

	if (kind == KIND_RULE) {
		chain = ruleset_find(rules, entry, KIND_CHAIN, 0, entry->name);
		if (chain && chain->anonymous)
			chain->complete_at = MAX(chain->complete_at, entry->handle);
		return entry;
	}
	if (kind == KIND_OBJECT)
		entry->object_type = attr_number(attr_of(message, NFTA_OBJ_TYPE));
	else if (kind == KIND_CHAIN)
		entry->anonymous = has_flag(message, NFTA_CHAIN_FLAGS, NFT_CHAIN_BINDING);
	else if (kind == KIND_SET)
		entry->anonymous = has_flag(message, NFTA_SET_FLAGS, NFT_SET_ANONYMOUS);
	must(tsearch(entry, &rules->by_name, compare_names));
	return entry;
}

void ruleset_index(struct ruleset *rules, struct items items)
{
	struct nft_entry *entry = NULL;
	size_t room = 1;

	items_for_each(item, items)
		room++;
	*rules = (struct ruleset){ .entries = must(calloc(room, sizeof(*entry))) };
	items_for_each(item, items) {
		if (item->type < KIND_ELEMENTS)
			entry = add_entry(rules, item->type, message_of(item));
		else if (entry && item->type == KIND_ELEMENTS)
			entry->elements = item_children(item);
		else if (entry && item->len == sizeof(entry->serial))
			memcpy(&entry->serial, item->data, sizeof(entry->serial));
	}
}

static void keep_entry(void *entry __attr(unused))
{
}

void ruleset_free(struct ruleset *rules)
{
	tdestroy(rules->by_name, keep_entry);
	ruleset_for_each(entry, rules)
		items_free(&entry->requests);
	free(rules->entries);
	items_free(&rules->modules);
}

char *nft_describe(const struct nft_entry *entry)
{
	static const char *const families[NFPROTO_NUMPROTO] = {
		[NFPROTO_INET] = "inet", [NFPROTO_IPV4] = "ip", [NFPROTO_ARP] = "arp",
		[NFPROTO_NETDEV] = "netdev", [NFPROTO_BRIDGE] = "bridge", [NFPROTO_IPV6] = "ip6",
	};
	uint8_t family = family_of(entry->message);
	const char *name = family < ARRAY_SIZE(families) ? families[family] : NULL;
	char *text = format("the nftables table %s %s", name ?: "?", entry->table->name);

	if (entry->kind == KIND_RULE)
		append(&text, " (chain %s, handle %" PRIu64 ")", entry->name, entry->handle);
	else if (entry->kind != KIND_TABLE)
		append(&text, " (%s %s)", kinds[entry->kind].noun, entry->name);
	return text;
}
