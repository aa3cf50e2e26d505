// SPDX-License-Identifier: GPL-2.0
/* The tables of iptables-legacy and ip6tables-legacy, which the kernel hands out as blobs. */
#include <assert.h>
#include <errno.h>
#include <net/if.h>

#include "machine/firewall/firewall.h"

#include <linux/netfilter_ipv4/ip_tables.h>
#include <linux/netfilter_ipv6/ip6_tables.h>

#define READ_TRIES	16

/* The options and their headers are the same for both families. Only the rules differ. */
static_assert(sizeof(struct ipt_replace) == sizeof(struct ip6t_replace), "headers differ");

/* The index of a family is the type of its items. */
static const struct family {
	const char *program;
	const char *names;
	int domain;
	int level;
	size_t rule_size;
	size_t tail;
	size_t counters;
} families[] = {
	{ "iptables-legacy", PROC_NET "ip_tables_names", AF_INET, IPPROTO_IP,
	  sizeof(struct ipt_entry), offsetof(struct ipt_entry, target_offset),
	  offsetof(struct ipt_entry, counters) },
	{ "ip6tables-legacy", PROC_NET "ip6_tables_names", AF_INET6, IPPROTO_IPV6,
	  sizeof(struct ip6t_entry), offsetof(struct ip6t_entry, target_offset),
	  offsetof(struct ip6t_entry, counters) },
};

/* What a rule of either family has at &family.tail. */
struct rule_tail {
	uint16_t target_offset;
	uint16_t next_offset;
};

static const struct rule_tail *tail_of(const struct family *family, const char *rule)
{
	return (const struct rule_tail *)(rule + family->tail);
}

/* A table is saved as the struct ipt_replace that loads it, followed by its rules. */
#define table_for_each_rule(rule, family, table) \
	for (char *rule = (char *)((table) + 1); rule < (char *)((table) + 1) + (table)->size; \
	     rule += tail_of(family, rule)->next_offset)

static size_t size_of_table(const struct ipt_replace *table)
{
	return sizeof(*table) + table->size;
}

static int call(const struct family *family, bool set, int option, void *data, socklen_t len)
{
	int fd __autofd = socket(family->domain, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -1;
	return set ? setsockopt(fd, family->level, option, data, len) :
		     getsockopt(fd, family->level, option, data, &len);
}

/* This has the kernel create the table if it is not there. */
static int read_info(const struct family *family, const char *name, struct ipt_getinfo *info)
{
	*info = (struct ipt_getinfo){};
	snprintf(info->name, sizeof(info->name), "%s", name);
	return call(family, false, IPT_SO_GET_INFO, info, sizeof(*info));
}

static struct ipt_replace *try_read_table(const struct family *family, const char *name)
{
	struct ipt_get_entries *rules __autofree = NULL;
	struct ipt_replace *table;
	struct ipt_getinfo info;

	if (read_info(family, name, &info))
		return NULL;
	rules = must(calloc(1, sizeof(*rules) + info.size));
	strcpy(rules->name, info.name);
	rules->size = info.size;
	if (call(family, false, IPT_SO_GET_ENTRIES, rules, sizeof(*rules) + info.size))
		return NULL;

	table = must(calloc(1, sizeof(*table) + info.size));
	strcpy(table->name, info.name);
	table->valid_hooks = info.valid_hooks;
	table->num_entries = info.num_entries;
	table->size = info.size;
	memcpy(table->hook_entry, info.hook_entry, sizeof(info.hook_entry));
	memcpy(table->underflow, info.underflow, sizeof(info.underflow));
	memcpy(table + 1, rules + 1, info.size);
	return table;
}

/* Returns the table, to be freed. */
static struct ipt_replace *read_table(const struct family *family, const char *name)
{
	for (int tries = 1;; tries++) {
		struct ipt_replace *table = try_read_table(family, name);

		if (table || errno != EAGAIN || tries == READ_TRIES)
			return table;
	}
}

/*
 * Returns the effects of the rule. It ends with its matches and then its target, which all have
 * the same header.
 */
static unsigned int check_rule(struct firewall_save *f, const struct family *family,
			       const char *table, const char *rule)
{
	const struct rule_tail *tail = tail_of(family, rule);
	unsigned int effects = 0;

	for (size_t at = family->rule_size; at <= tail->target_offset;) {
		const struct xt_entry_match *match = (struct xt_entry_match *)(rule + at);
		const char *name = match->u.user.name;

		if (*name && !note_extension(f, name, match->u.user.revision, match->data))
			machine_refuse(f->machine,
				       "the table %s of %s has a %s %s that cannot be carried",
				       table, family->program,
				       at < tail->target_offset ? "match" : "target", name);
		effects |= effects_of_extension(at == tail->target_offset, name);
		at += match->u.match_size;
	}
	return effects;
}

/* A chain without rules begins with its policy. The domains are also netfilter's families. */
static void note_chains(struct firewall_save *f, const struct family *family,
			const struct ipt_replace *table, unsigned int effects)
{
	struct legacy_chain chain = { family->program, "", family->domain, 0, effects };

	snprintf(chain.table, sizeof(chain.table), "%s", table->name);
	for (; chain.hook < NF_INET_NUMHOOKS; chain.hook++)
		if (table->valid_hooks & 1U << chain.hook &&
		    table->hook_entry[chain.hook] != table->underflow[chain.hook])
			items_add(&f->legacy_chains, 0, &chain, sizeof(chain));
}

static void save_table(struct firewall_save *f, const struct family *family, const char *name)
{
	struct ipt_replace *table __autofree = read_table(family, name);
	unsigned int effects = 0;

	if (!table) {
		machine_refuse(f->machine, "cannot read the table %s of %s: %m", name,
			       family->program);
		return;
	}
	table_for_each_rule(rule, family, table)
		effects |= check_rule(f, family, name, rule);
	note_chains(f, family, table, effects);
	items_add(&f->items, family - families, table, size_of_table(table));
}

/* The kernel lists the newest table first, so the list is taken from its end. */
static void save_family(struct firewall_save *f, const struct family *family)
{
	char *names __autofree = read_file(family->names);

	if (!names && errno != ENOENT)
		machine_refuse(f->machine, "cannot list the tables of %s: %m", family->program);
	while (names && *names) {
		char *newline = strrchr(names, '\n');

		save_table(f, family, newline ? newline + 1 : names);
		*(newline ?: names) = '\0';
	}
}

static void save_iptables(struct firewall_save *f)
{
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		save_family(f, &families[i]);
}

/* The kernel insists on handing back the counters of the rules that are replaced. */
static int load_rules(const struct family *family, struct ipt_replace *table)
{
	struct xt_counters *old_counters __autofree = NULL;
	struct ipt_getinfo old;

	if (read_info(family, table->name, &old))
		return -1;
	old_counters = must(calloc(old.num_entries, sizeof(*old_counters)));
	table->num_counters = old.num_entries;
	table->counters = old_counters;
	return call(family, true, IPT_SO_SET_REPLACE, table, size_of_table(table));
}

static int load_counters(const struct family *family, const struct ipt_replace *table)
{
	size_t size = sizeof(struct xt_counters_info) +
		      table->num_entries * sizeof(struct xt_counters);
	struct xt_counters_info *info __autofree = must(calloc(1, size));

	strcpy(info->name, table->name);
	table_for_each_rule(rule, family, table)
		memcpy(&info->counters[info->num_counters++], rule + family->counters,
		       sizeof(struct xt_counters));
	return call(family, true, IPT_SO_SET_ADD_COUNTERS, info, size);
}

static struct ipt_replace *copy_table(const struct item *item)
{
	return memcpy(must(malloc(item->len)), item->data, item->len);
}

static int replay_iptables(struct machine_replay *r, struct items items)
{
	items_for_each(item, items) {
		struct ipt_replace *table __autofree = copy_table(item);
		const struct family *family = &families[item->type];

		if (load_rules(family, table) || load_counters(family, table))
			return replay_fail(r, "the kernel rejects the table %s of %s: %m",
					   table->name, family->program);
	}
	return 0;
}

static struct ipt_replace *clear_counters(const struct family *family, struct ipt_replace *table)
{
	table_for_each_rule(rule, family, table)
		memset(rule + family->counters, 0, sizeof(struct xt_counters));
	return table;
}

static int verify_iptables(struct machine_replay *r, struct items items)
{
	items_for_each(item, items) {
		const struct family *family = &families[item->type];
		struct ipt_replace *saved __autofree = clear_counters(family, copy_table(item));
		struct ipt_replace *table __autofree = read_table(family, saved->name);

		if (!table || table->size != saved->size ||
		    memcmp(clear_counters(family, table), saved, item->len))
			return replay_fail(r, "the table %s of %s comes out differently",
					   saved->name, family->program);
	}
	return 0;
}

const struct firewall_section iptables_section = {
	.save = save_iptables,
	.replay = replay_iptables,
	.verify = verify_iptables,
};
