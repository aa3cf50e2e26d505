// SPDX-License-Identifier: GPL-2.0
/*
 * Turns a dump of nftables into the requests that would create the same. Most attributes are
 * copied. A shape lists those of one message or nest that are not.
 */
#include <sys/param.h>

#include "machine/firewall/nft.h"

#include <linux/netfilter/nf_tables_compat.h>

#define MAX_ATTR		31
/* A nest must stay below 64 KiB. */
#define ELEMENTS_PER_REQUEST	(32 << 10)
/* Less than a jiffy could be taken for the full timeout. */
#define SHORTEST_LIFE_MS	10

/**
 * struct translation - the work on one entry
 * @rules: The ruleset.
 * @entry: The entry.
 * @use: What the requests are for.
 * @age_ms: The time since the dump.
 * @out: The request in hand.
 * @nest: The nest of the attribute in hand.
 * @fleeting: The element in hand may be gone before it is read again.
 */
struct translation {
	struct ruleset *rules;
	struct nft_entry *entry;
	enum request_use use;
	uint64_t age_ms;
	struct nlmsghdr *out;
	const struct nlattr *nest;
	bool fleeting;
};

typedef void (*put_fn)(struct translation *t, const struct nlattr *attr);

struct shape {
	const char *name;
	put_fn put[MAX_ATTR + 1];
};

static void put_attr(struct translation *t, const struct shape *shape, const struct nlattr *attr)
{
	uint16_t type = mnl_attr_get_type(attr);

	if (shape && type <= MAX_ATTR && shape->put[type])
		shape->put[type](t, attr);
	else
		copy_attr(t->out, attr);
}

static void put_nest(struct translation *t, const struct shape *shape, const struct nlattr *nest)
{
	struct nlattr *start = mnl_attr_nest_start(t->out, mnl_attr_get_type(nest));
	const struct nlattr *attr;

	mnl_attr_for_each_nested(attr, nest) {
		t->nest = nest;
		put_attr(t, shape, attr);
	}
	mnl_attr_nest_end(t->out, start);
}

static __printf(2, 3) void want_module(struct translation *t, const char *fmt, ...)
{
	char *alias __autofree = t->use == TO_SEND ? format_rest(fmt) : NULL;

	if (!alias)
		return;
	items_for_each(known, t->rules->modules)
		if (!strcmp(known->data, alias))
			return;
	items_add_text(&t->rules->modules, 0, alias);
}

static void drop(struct translation *t __attr(unused), const struct nlattr *attr __attr(unused))
{
}

static void only_send(struct translation *t, const struct nlattr *attr)
{
	if (t->use == TO_SEND)
		copy_attr(t->out, attr);
}

static void only_compare(struct translation *t, const struct nlattr *attr)
{
	if (t->use == TO_COMPARE)
		copy_attr(t->out, attr);
}

static void unless_zero(struct translation *t, const struct nlattr *attr)
{
	if (attr_number(attr))
		copy_attr(t->out, attr);
}

static const struct nft_entry *refer_to(struct translation *t, enum nft_kind kind,
					uint32_t object_type, const struct nlattr *name)
{
	const struct nft_entry *target =
		ruleset_find(t->rules, t->entry, kind, object_type, attr_text(name));

	if (target) {
		t->entry->needs = MAX(t->entry->needs, target->complete_at);
		t->entry->binds += target->anonymous;
	}
	return target;
}

static void put_set_name(struct translation *t, const struct nlattr *attr)
{
	refer_to(t, KIND_SET, 0, attr);
	copy_attr(t->out, attr);
}

static void put_flowtable_name(struct translation *t, const struct nlattr *attr)
{
	refer_to(t, KIND_FLOWTABLE, 0, attr);
	copy_attr(t->out, attr);
}

static void put_object_name(struct translation *t, const struct nlattr *attr)
{
	const struct nlattr *type = t->entry->kind == KIND_SET ?
				    attr_of(t->entry->message, NFTA_SET_OBJ_TYPE) :
				    nested_attr(t->nest, NFTA_OBJREF_IMM_TYPE);

	refer_to(t, KIND_OBJECT, attr_number(type), attr);
	copy_attr(t->out, attr);
}

/*
 * The kernel must name an anonymous chain itself, or it would give that name out again. Until
 * then, the chain's handle serves as its id.
 */
static void put_chain(struct translation *t, const struct nft_entry *chain,
		      const struct nlattr *name, uint16_t id_type)
{
	if (chain && chain->anonymous)
		put_be32(t->out, id_type, chain->handle);
	else
		copy_attr(t->out, name);
}

static void put_chain_name(struct translation *t, const struct nlattr *attr)
{
	put_chain(t, t->entry, attr, NFTA_CHAIN_ID);
}

static void put_chain_of_rule(struct translation *t, const struct nlattr *attr)
{
	put_chain(t, ruleset_find(t->rules, t->entry, KIND_CHAIN, 0, attr_text(attr)), attr,
		  NFTA_RULE_CHAIN_ID);
}

static void put_jump(struct translation *t, const struct nlattr *attr)
{
	put_chain(t, refer_to(t, KIND_CHAIN, 0, attr), attr, NFTA_VERDICT_CHAIN_ID);
}

static void put_verdict(struct translation *t, const struct nlattr *attr)
{
	static const struct shape verdict = { .put[NFTA_VERDICT_CHAIN] = put_jump };

	put_nest(t, &verdict, attr);
}

static void put_data(struct translation *t, const struct nlattr *attr)
{
	static const struct shape data = { .put[NFTA_DATA_VERDICT] = put_verdict };

	put_nest(t, &data, attr);
}

static void put_quota_flags(struct translation *t, const struct nlattr *attr)
{
	put_be32(t->out, NFTA_QUOTA_FLAGS, attr_number(attr) & ~NFT_QUOTA_F_DEPLETED);
}

static void put_last_use(struct translation *t, const struct nlattr *attr)
{
	if (t->use == TO_SEND)
		put_be64(t->out, NFTA_LAST_MSECS, attr_number(attr) + t->age_ms);
}

static void put_dynset_flags(struct translation *t, const struct nlattr *attr)
{
	bool has_list = nested_attr(t->nest, NFTA_DYNSET_EXPRESSIONS);

	put_be32(t->out, NFTA_DYNSET_FLAGS, attr_number(attr) | (has_list ? NFT_DYNSET_F_EXPR : 0));
}

/* An expression that removes a TCP option has no register, and takes no place either. */
static void put_option_place(struct translation *t, const struct nlattr *attr)
{
	if (nested_attr(t->nest, NFTA_EXTHDR_DREG) || nested_attr(t->nest, NFTA_EXTHDR_SREG))
		copy_attr(t->out, attr);
}

/* The kernel removes an element that counts connections as soon as it has none. */
static void put_connection_limit(struct translation *t, const struct nlattr *attr)
{
	t->fleeting = true;
	copy_attr(t->out, attr);
}

/* The matches for ICMP are in one module in Linux 6.1, and in another in 6.12. */
static void put_match_name(struct translation *t, const struct nlattr *attr)
{
	if (family_of(t->out) == NFPROTO_IPV4)
		want_module(t, "ipt_%s", attr_text(attr));
	else if (family_of(t->out) == NFPROTO_IPV6)
		want_module(t, "ip6t_%s", attr_text(attr));
	copy_attr(t->out, attr);
}

static void put_expression(struct translation *t, const struct nlattr *attr);
static void put_expressions(struct translation *t, const struct nlattr *attr);

static const struct shape expressions[] = {
	{ "connlimit", { [NFTA_CONNLIMIT_COUNT] = put_connection_limit } },
	{ "counter", { [NFTA_COUNTER_BYTES] = only_send, [NFTA_COUNTER_PACKETS] = only_send } },
	{ "dynset", { [NFTA_DYNSET_SET_NAME] = put_set_name,
		      [NFTA_DYNSET_TIMEOUT] = unless_zero,
		      [NFTA_DYNSET_FLAGS] = put_dynset_flags,
		      [NFTA_DYNSET_EXPR] = put_expression,
		      [NFTA_DYNSET_EXPRESSIONS] = put_expressions } },
	{ "exthdr", { [NFTA_EXTHDR_FLAGS] = unless_zero,
		      [NFTA_EXTHDR_OFFSET] = put_option_place,
		      [NFTA_EXTHDR_LEN] = put_option_place } },
	{ "flow_offload", { [NFTA_FLOW_TABLE_NAME] = put_flowtable_name } },
	{ "immediate", { [NFTA_IMMEDIATE_DATA] = put_data } },
	{ "last", { [NFTA_LAST_SET] = only_send, [NFTA_LAST_MSECS] = put_last_use } },
	{ "lookup", { [NFTA_LOOKUP_SET] = put_set_name } },
	{ "match", { [NFTA_MATCH_NAME] = put_match_name } },
	{ "objref", { [NFTA_OBJREF_IMM_NAME] = put_object_name,
		      [NFTA_OBJREF_SET_NAME] = put_set_name } },
	{ "quota", { [NFTA_QUOTA_CONSUMED] = only_send, [NFTA_QUOTA_FLAGS] = put_quota_flags } },
};

static const struct shape *shape_of_expression(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(expressions); i++)
		if (!strcmp(expressions[i].name, name))
			return &expressions[i];
	return NULL;
}

static void put_expression_data(struct translation *t, const struct nlattr *attr)
{
	put_nest(t, shape_of_expression(attr_text(nested_attr(t->nest, NFTA_EXPR_NAME))), attr);
}

static void put_expression_name(struct translation *t, const struct nlattr *attr)
{
	want_module(t, "nft-expr-%u-%s", family_of(t->out), attr_text(attr));
	want_module(t, "nft-expr-%s", attr_text(attr));
	copy_attr(t->out, attr);
}

static void put_expression(struct translation *t, const struct nlattr *attr)
{
	static const struct shape expression = {
		.put = { [NFTA_EXPR_NAME] = put_expression_name,
			 [NFTA_EXPR_DATA] = put_expression_data },
	};

	put_nest(t, &expression, attr);
}

static void put_expressions(struct translation *t, const struct nlattr *attr)
{
	static const struct shape list = { .put[NFTA_LIST_ELEM] = put_expression };

	put_nest(t, &list, attr);
}

static void put_rule_body(struct translation *t, const struct nlattr *attr)
{
	put_expressions(t, attr);
	nft_put_compat(t->out, attr);
}

static void put_chain_type(struct translation *t, const struct nlattr *attr)
{
	want_module(t, "nft-chain-%u-%s", family_of(t->out), attr_text(attr));
	copy_attr(t->out, attr);
}

static void put_flowtable_hook(struct translation *t, const struct nlattr *attr)
{
	want_module(t, "nf-flowtable-%u", family_of(t->out));
	copy_attr(t->out, attr);
}

static void put_object_data(struct translation *t, const struct nlattr *attr)
{
	uint32_t type = t->entry->object_type;

	want_module(t, "nft-obj-%u", type);
	put_nest(t, shape_of_expression(type == NFT_OBJECT_COUNTER ? "counter" :
					type == NFT_OBJECT_QUOTA ? "quota" : ""), attr);
}

/* A new set must have an id, even if nothing refers to that. */
static void put_set_handle(struct translation *t, const struct nlattr *attr)
{
	only_compare(t, attr);
	put_be32(t->out, NFTA_SET_ID, t->entry->handle);
}

static const struct shape messages[] = {
	[KIND_TABLE].put = { [NFTA_TABLE_HANDLE] = only_compare, [NFTA_TABLE_USE] = drop },
	[KIND_CHAIN].put = { [NFTA_CHAIN_HANDLE] = only_compare, [NFTA_CHAIN_USE] = drop,
			     [NFTA_CHAIN_NAME] = put_chain_name,
			     [NFTA_CHAIN_TYPE] = put_chain_type,
			     [NFTA_CHAIN_COUNTERS] = only_send },
	[KIND_OBJECT].put = { [NFTA_OBJ_HANDLE] = only_compare, [NFTA_OBJ_USE] = drop,
			      [NFTA_OBJ_DATA] = put_object_data },
	[KIND_FLOWTABLE].put = { [NFTA_FLOWTABLE_HANDLE] = only_compare,
				 [NFTA_FLOWTABLE_USE] = drop,
				 [NFTA_FLOWTABLE_HOOK] = put_flowtable_hook },
	[KIND_SET].put = { [NFTA_SET_HANDLE] = put_set_handle,
			   [NFTA_SET_EXPR] = put_expression,
			   [NFTA_SET_EXPRESSIONS] = put_expressions },
	[KIND_RULE].put = { [NFTA_RULE_HANDLE] = only_compare, [NFTA_RULE_POSITION] = only_compare,
			    [NFTA_RULE_CHAIN] = put_chain_of_rule,
			    [NFTA_RULE_EXPRESSIONS] = put_rule_body },
};

/* The two series dump these attributes in different orders, so they are sorted. */
static void translate_message(struct translation *t)
{
	const struct nlmsghdr *message = t->entry->message;
	const struct nlattr *attr, *by_type[MAX_ATTR + 1] = {};

	t->out = nft_request(NFNL_MSG_TYPE(message->nlmsg_type), NLM_F_CREATE, family_of(message));
	message_for_each_attr(attr, message) {
		if (mnl_attr_get_type(attr) <= MAX_ATTR)
			by_type[mnl_attr_get_type(attr)] = attr;
		else
			copy_attr(t->out, attr);
	}
	for (int type = 0; type <= MAX_ATTR; type++)
		if (by_type[type])
			put_attr(t, &messages[t->entry->kind], by_type[type]);
	batch_add(&t->entry->requests, 0, t->out);
}

/*
 * A dump leaves out the timeout if it is the set's, and in Linux 6.1 also if there is none.
 * An element that has expired in the pause comes back for the shortest time there is.
 */
static void put_lifetime(struct translation *t, const struct nlattr *element)
{
	const struct nlattr *expiration = nested_attr(element, NFTA_SET_ELEM_EXPIRATION);
	uint64_t timeout = attr_number(nested_attr(element, NFTA_SET_ELEM_TIMEOUT)) ?:
			   attr_number(attr_of(t->entry->message, NFTA_SET_TIMEOUT));
	uint64_t left = MAX(attr_number(expiration), SHORTEST_LIFE_MS);

	put_be64(t->out, NFTA_SET_ELEM_TIMEOUT, expiration ? MAX(timeout, left) : 0);
	if (!expiration)
		return;
	t->fleeting |= left <= t->age_ms;
	if (t->use == TO_SEND)
		put_be64(t->out, NFTA_SET_ELEM_EXPIRATION,
			 MAX(left, t->age_ms + SHORTEST_LIFE_MS) - t->age_ms);
}

static void put_element(struct translation *t, const struct nlattr *element, bool has_timeouts)
{
	static const struct shape shape = {
		.put = { [NFTA_SET_ELEM_DATA] = put_data,
			 [NFTA_SET_ELEM_OBJREF] = put_object_name,
			 [NFTA_SET_ELEM_TIMEOUT] = drop,
			 [NFTA_SET_ELEM_EXPIRATION] = drop,
			 [NFTA_SET_ELEM_EXPR] = put_expression,
			 [NFTA_SET_ELEM_EXPRESSIONS] = put_expressions },
	};
	struct nlattr *start = mnl_nlmsg_get_payload_tail(t->out);
	bool is_end = is_interval_end(element);

	/* The end of an interval goes with the start before it. */
	t->fleeting &= is_end;
	put_nest(t, &shape, element);
	if (has_timeouts && !is_end)
		put_lifetime(t, element);
	mnl_attr_nest_end(t->out, start);
}

static void translate_elements(struct translation *t)
{
	struct nft_entry *set = t->entry;
	uint32_t flags = attr_number(attr_of(set->message, NFTA_SET_FLAGS));
	const struct item *item = items_next(set->elements, NULL);

	t->fleeting = false;
	while (item) {
		struct nlattr *list;

		t->out = nft_request(NFT_MSG_NEWSETELEM, NLM_F_CREATE, family_of(set->message));
		mnl_attr_put_strz(t->out, NFTA_SET_ELEM_LIST_TABLE, set->table->name);
		mnl_attr_put_strz(t->out, NFTA_SET_ELEM_LIST_SET, set->name);
		list = mnl_attr_nest_start(t->out, NFTA_SET_ELEM_LIST_ELEMENTS);
		do {
			put_element(t, (const struct nlattr *)item->data, flags & NFT_SET_TIMEOUT);
			item = items_next(set->elements, item);
		} while (item && t->use == TO_SEND && t->out->nlmsg_len < ELEMENTS_PER_REQUEST);
		mnl_attr_nest_end(t->out, list);
		if (t->use == TO_SEND || !t->fleeting)
			batch_add(&set->requests, 0, t->out);
	}
	/* Such a set takes no more elements once a rule refers to it. */
	if (flags & (NFT_SET_CONSTANT | NFT_SET_ANONYMOUS))
		set->complete_at = MAX(set->handle, set->needs);
}

void nft_make_requests(struct ruleset *rules, enum request_use use, uint64_t age_ms)
{
	ruleset_for_each(entry, rules) {
		struct translation t = {
			.rules = rules, .entry = entry, .use = use, .age_ms = age_ms,
		};

		translate_message(&t);
		if (entry->kind == KIND_SET)
			translate_elements(&t);
	}
}
