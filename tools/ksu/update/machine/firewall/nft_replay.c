// SPDX-License-Identifier: GPL-2.0
/*
 * Creates a ruleset of nftables with its old handles, which programs remember.
 *
 * The kernel counts the handles up, for the tables and within each table. So all entries are
 * created in the order of their handles, and fillers use up the numbers in between. A rule that
 * refers to something younger has been replaced. It begins empty, and is replaced again.
 * The tables take turns, so that the base chains get their hooks in the old order.
 */
#include <sys/param.h>

#include "machine/firewall/nft.h"

/* No program would choose this name. */
#define FILLER			"ksu\tfiller"
/* A batch needs memory for each filler, and finds a table by walking past all others. */
#define FILLER_RULES_PER_BATCH	16384
#define FILLER_TABLES_PER_BATCH	64

enum action { CREATE, ADD_ELEMENTS, REPLACE };

/**
 * struct task - something to do within a table
 * @entry: The entry to do it for.
 * @action: What to do.
 * @due: The handle that it creates, or else the last one that it needs.
 * @after: For a rule, the task of the nearest older rule before it in its chain, if any.
 * @is_last: For a rule, all older rules of its chain are before it.
 */
struct task {
	const struct nft_entry *entry;
	enum action action;
	uint64_t due;
	const struct task *after;
	bool is_last;
};

/**
 * struct progress - how far a table has been filled
 * @tasks: Its tasks, in the order of its entries.
 * @order: The same in the order in which they are due, and then NULL.
 * @next: The first in @order that is still to do.
 * @handle: The last handle that has been used in it.
 * @has_filler_chain: It has the chain for its fillers.
 */
struct progress {
	struct task *tasks;
	struct task **order, **next;
	uint64_t handle;
	bool has_filler_chain;
};

/**
 * struct builder - the replay of a ruleset
 * @replay: The replay of the machine.
 * @rules: The ruleset.
 * @nl: The socket.
 * @batch: The requests that have not been sent, tagged with the indexes of their entries.
 * @table_handle: The last handle that a table has got.
 * @tables: The progress of each table, by the index of its entry.
 * @fillers: The number of fillers in @batch.
 * @unbound: The number of anonymous entries that wait for their rules.
 */
struct builder {
	struct machine_replay *replay;
	struct ruleset *rules;
	struct netlink *nl;
	struct items batch;
	uint64_t table_handle;
	struct progress *tables;
	int fillers;
	int unbound;
};

static struct progress *progress_of(struct builder *b, const struct nft_entry *table)
{
	return &b->tables[table - b->rules->entries];
}

static void add_delimiter(struct builder *b, uint8_t type)
{
	struct nlmsghdr *request = nfnl_begin(NFNL_SUBSYS_NONE, type, 0, AF_UNSPEC);
	struct nfgenmsg *header = mnl_nlmsg_get_payload(request);

	header->res_id = htobe16(NFNL_SUBSYS_NFTABLES);
	batch_add(&b->batch, NO_TAG, request);
}

static void add(struct builder *b, const struct nft_entry *entry, const struct nlmsghdr *request)
{
	batch_add(&b->batch, entry - b->rules->entries, request);
}

/* Sends the batch, and begins the next. */
static int commit(struct builder *b)
{
	uint32_t tag;

	add_delimiter(b, NFNL_MSG_BATCH_END);
	if (batch_send(b->nl, &b->batch, 0, &tag)) {
		char *reason __autofree = format("%m");
		char *subject __autofree = tag == NO_TAG ? format("the ruleset of nftables") :
					   nft_describe(&b->rules->entries[tag]);

		return replay_fail(b->replay, "the kernel rejects %s: %s", subject, reason);
	}
	add_delimiter(b, NFNL_MSG_BATCH_BEGIN);
	b->fillers = 0;
	return 0;
}

static void add_filler_table(struct builder *b, uint8_t command)
{
	struct nlmsghdr *request = nft_request(command, 0, family_of(b->rules->entries->message));

	mnl_attr_put_strz(request, NFTA_TABLE_NAME, FILLER);
	batch_add(&b->batch, NO_TAG, request);
}

static int create_table(struct builder *b, const struct nft_entry *table)
{
	while (++b->table_handle < table->handle) {
		add_filler_table(b, NFT_MSG_NEWTABLE);
		add_filler_table(b, NFT_MSG_DELTABLE);
		if (++b->fillers >= FILLER_TABLES_PER_BATCH && commit(b))
			return -1;
	}
	add(b, table, message_of(items_next(table->requests, NULL)));
	return 0;
}

static struct nlmsghdr *rule_request(uint8_t command, const struct nft_entry *table,
				     const char *chain)
{
	uint16_t flags = command == NFT_MSG_NEWRULE ? NLM_F_CREATE : 0;
	struct nlmsghdr *request = nft_request(command, flags, family_of(table->message));

	mnl_attr_put_strz(request, NFTA_RULE_TABLE, table->name);
	mnl_attr_put_strz(request, NFTA_RULE_CHAIN, chain);
	return request;
}

static void add_filler_chain(struct builder *b, uint8_t command, const struct nft_entry *table)
{
	struct nlmsghdr *request = nft_request(command, 0, family_of(table->message));

	mnl_attr_put_strz(request, NFTA_CHAIN_TABLE, table->name);
	mnl_attr_put_strz(request, NFTA_CHAIN_NAME, FILLER);
	add(b, table, request);
	progress_of(b, table)->has_filler_chain = command == NFT_MSG_NEWCHAIN;
}

/* The fillers in a table are one chain, and empty rules in that. */
static int skip_to(struct builder *b, const struct nft_entry *entry)
{
	struct progress *p = progress_of(b, entry->table);

	while (++p->handle < entry->handle) {
		if (!p->has_filler_chain)
			add_filler_chain(b, NFT_MSG_NEWCHAIN, entry->table);
		else
			add(b, entry->table, rule_request(NFT_MSG_NEWRULE, entry->table, FILLER));
		if (++b->fillers < FILLER_RULES_PER_BATCH || b->unbound)
			continue;
		add(b, entry->table, rule_request(NFT_MSG_DELRULE, entry->table, FILLER));
		if (commit(b))
			return -1;
	}
	return 0;
}

static struct nlmsghdr *full_rule(struct builder *b, const struct nft_entry *rule)
{
	const struct item *item = items_next(rule->requests, NULL);

	b->unbound -= rule->binds;
	return memcpy(nft_request(NFT_MSG_NEWRULE, 0, AF_UNSPEC), item->data, item->len);
}

/* The kernel searches the chain for a position, so the ends of a chain are not given as one. */
static void create_rule(struct builder *b, const struct task *task)
{
	const struct nft_entry *rule = task->entry;
	struct nlmsghdr *request = rule->needs < rule->handle ? full_rule(b, rule) :
				   rule_request(NFT_MSG_NEWRULE, rule->table, rule->name);

	if (task->after)
		request->nlmsg_flags |= NLM_F_APPEND;
	if (task->after && !task->is_last)
		put_be64(request, NFTA_RULE_POSITION, task->after->entry->handle);
	add(b, rule, request);
}

static int do_task(struct builder *b, const struct task *task)
{
	const struct nft_entry *entry = task->entry;
	const struct item *item = items_next(entry->requests, NULL);
	struct nlmsghdr *request;

	switch (task->action) {
	case CREATE:
		if (skip_to(b, entry))
			return -1;
		b->unbound += entry->anonymous;
		if (entry->kind == KIND_RULE)
			create_rule(b, task);
		else
			add(b, entry, message_of(item));
		break;
	case ADD_ELEMENTS:
		while ((item = items_next(entry->requests, item)))
			add(b, entry, message_of(item));
		break;
	case REPLACE:
		request = full_rule(b, entry);
		request->nlmsg_flags = NLM_F_REQUEST | NLM_F_REPLACE;
		put_be64(request, NFTA_RULE_HANDLE, entry->handle);
		add(b, entry, request);
	}
	return 0;
}

static bool in_same_chain(const struct task *a, const struct task *b)
{
	return a->entry->kind == KIND_RULE && b->entry->kind == KIND_RULE &&
	       !strcmp(a->entry->name, b->entry->name);
}

/* @tasks are those that create a table's entries. The rules of a chain are in their order. */
static void place_rules(struct task *tasks, size_t count)
{
	uint64_t oldest_behind = UINT64_MAX;

	for (size_t i = 1; i < count; i++) {
		const struct task *after = &tasks[i - 1];

		if (!in_same_chain(after, &tasks[i]))
			continue;
		while (after && after->due > tasks[i].due)
			after = after->after;
		tasks[i].after = after;
	}
	for (size_t i = count; i--;) {
		if (i + 1 < count && !in_same_chain(&tasks[i], &tasks[i + 1]))
			oldest_behind = UINT64_MAX;
		tasks[i].is_last = tasks[i].due < oldest_behind;
		oldest_behind = MIN(oldest_behind, tasks[i].due);
	}
}

/* Returns the number of tasks, of which each entry has two at most. */
static size_t list_tasks(const struct ruleset *rules, const struct nft_entry *table,
			 struct task *tasks)
{
	size_t count = 0, entries;

	ruleset_for_each(entry, rules)
		if (entry->table == table && entry != table)
			tasks[count++] = (struct task){ entry, CREATE, .due = entry->handle };
	entries = count;
	place_rules(tasks, entries);
	for (size_t i = 0; i < entries; i++) {
		const struct nft_entry *entry = tasks[i].entry;
		uint64_t due = MAX(entry->handle, entry->needs);

		if (entry->kind == KIND_SET)
			tasks[count++] = (struct task){ entry, ADD_ELEMENTS, .due = due };
		else if (entry->needs >= entry->handle)
			tasks[count++] = (struct task){ entry, REPLACE, .due = due };
	}
	return count;
}

static int compare_tasks(const void *left, const void *right)
{
	const struct task *a = *(const struct task **)left, *b = *(const struct task **)right;

	return a->due != b->due ? (a->due < b->due ? -1 : 1) : (int)a->action - (int)b->action;
}

static void plan_table(struct builder *b, const struct nft_entry *table)
{
	struct progress *p = progress_of(b, table);
	size_t count;

	p->tasks = must(calloc(2 * b->rules->count, sizeof(*p->tasks)));
	count = list_tasks(b->rules, table, p->tasks);
	p->order = must(calloc(count + 1, sizeof(*p->order)));
	for (size_t i = 0; i < count; i++)
		p->order[i] = &p->tasks[i];
	qsort(p->order, count, sizeof(*p->order), compare_tasks);
	p->next = p->order;
}

/* Does the tasks in @table that are due up to @handle. */
static int fill_table(struct builder *b, const struct nft_entry *table, uint64_t handle)
{
	struct progress *p = progress_of(b, table);

	for (; *p->next && (*p->next)->due <= handle; p->next++)
		if (do_task(b, *p->next))
			return -1;
	return 0;
}

/* Returns the base chain with the lowest serial number above @serial, or NULL. */
static const struct nft_entry *chain_after(const struct ruleset *rules, uint64_t serial)
{
	const struct nft_entry *next = NULL;

	ruleset_for_each(entry, rules)
		if (entry->serial > serial && (!next || entry->serial < next->serial))
			next = entry;
	return next;
}

static int finish_table(struct builder *b, const struct nft_entry *table)
{
	if (fill_table(b, table, UINT64_MAX))
		return -1;
	if (progress_of(b, table)->has_filler_chain)
		add_filler_chain(b, NFT_MSG_DELCHAIN, table);
	return 0;
}

/* All is one batch, unless there are very many fillers. */
static int build(struct builder *b)
{
	add_delimiter(b, NFNL_MSG_BATCH_BEGIN);
	ruleset_for_each(entry, b->rules)
		if (entry->kind == KIND_TABLE && create_table(b, entry))
			return -1;
	for (const struct nft_entry *chain = chain_after(b->rules, 0); chain;
	     chain = chain_after(b->rules, chain->serial))
		if (fill_table(b, chain->table, chain->handle))
			return -1;
	ruleset_for_each(entry, b->rules)
		if (entry->kind == KIND_TABLE && finish_table(b, entry))
			return -1;
	return commit(b);
}

int nft_replay(struct machine_replay *r, struct items items)
{
	struct ruleset rules __free_ruleset = {};
	struct netlink nl __autoclose = {};
	struct builder b = { .replay = r, .rules = &rules, .nl = &nl };
	int err;

	if (netlink_open(&nl, NETLINK_NETFILTER))
		return replay_fail(r, "cannot reach nftables: %m");
	ruleset_index(&rules, items);
	nft_make_requests(&rules, TO_SEND, ms_since_save(r));
	/* The kernel would start the batch over for a missing module, and use up more handles. */
	if (!r->rehearsal)
		load_modules(rules.modules);
	b.tables = must(calloc(rules.count + 1, sizeof(*b.tables)));
	ruleset_for_each(entry, &rules)
		if (entry->kind == KIND_TABLE)
			plan_table(&b, entry);
	err = build(&b);
	for (size_t i = 0; i < rules.count; i++) {
		free(b.tables[i].tasks);
		free(b.tables[i].order);
	}
	free(b.tables);
	items_free(&b.batch);
	return err;
}
