// SPDX-License-Identifier: GPL-2.0
/* The state of netfilter that is not carried, and so blocks an update. */
#include <errno.h>
#include <net/if.h>
#include <unistd.h>

#include "machine/firewall/firewall.h"

#include <linux/netfilter/nfnetlink_acct.h>
#include <linux/netfilter/nfnetlink_cthelper.h>
#include <linux/netfilter/nfnetlink_cttimeout.h>
#include <linux/netfilter_arp/arp_tables.h>
#include <linux/netfilter_bridge/ebtables.h>

static const struct object_kind {
	const char *noun;
	const char *program;
	uint8_t subsystem;
	uint8_t command;
	uint16_t name;
} object_kinds[] = {
	{ "accounting object", "nfacct", NFNL_SUBSYS_ACCT, NFNL_MSG_ACCT_GET, NFACCT_NAME },
	{ "timeout policy", "nfct", NFNL_SUBSYS_CTNETLINK_TIMEOUT, IPCTNL_MSG_TIMEOUT_GET,
	  CTA_TIMEOUT_NAME },
	{ "user-space helper", "nfct", NFNL_SUBSYS_CTHELPER, NFNL_MSG_CTHELPER_GET, NFCTH_NAME },
};

static const char *const bridge_tables[] = { "filter", "nat", "broute" };

void prepare_refusals(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(object_kinds); i++)
		subsystem_is_active(object_kinds[i].subsystem);
}

static void refuse_objects(struct machine_save *s, const struct object_kind *kind)
{
	struct items objects __autoitems = {};
	struct netlink nl __autoclose = {};

	if (!subsystem_is_active(kind->subsystem))
		return;
	if (netlink_open(&nl, NETLINK_NETFILTER) ||
	    nfnl_dump(&nl, nfnl_begin(kind->subsystem, kind->command, 0, AF_UNSPEC), &objects, 0))
		machine_refuse(s, "cannot look for a %s: %s", kind->noun, nl.complaint);
	items_for_each(item, objects)
		machine_refuse(s, "the %s %s of netfilter cannot be carried; delete it with %s",
			       kind->noun, attr_text(attr_of(message_of(item), kind->name)),
			       kind->program);
}

/* A rule that queues is carried, but its listener would get no more packets. */
static void refuse_queue_listeners(struct machine_save *s)
{
	char *text __autofree = read_file(PROC_NET "netfilter/nfnetlink_queue");
	char *rest = text, *line;
	unsigned int number;

	while ((line = strsep(&rest, "\n")))
		if (sscanf(line, "%u", &number) == 1)
			machine_refuse(s, "a program listens to the queue %u of netfilter; stop it",
				       number);
}

/* The list begins with three lines of headings. */
static void refuse_virtual_servers(struct machine_save *s)
{
	char *text __autofree = read_file(PROC_NET "ip_vs");
	char *rest = text;

	for (int line = 0; line < 3; line++)
		strsep(&rest, "\n");
	if (rest && *rest)
		machine_refuse(s, "IPVS has virtual servers, which cannot be carried");
}

/* A table that is as new has a policy of ACCEPT for each hook, and then its end. */
static bool arp_table_is_empty(int fd)
{
	struct arpt_getinfo info = { .name = "filter" };
	struct arpt_get_entries *rules __autofree = NULL;
	socklen_t len = sizeof(info);

	if (getsockopt(fd, IPPROTO_IP, ARPT_SO_GET_INFO, &info, &len) ||
	    info.num_entries != NF_ARP_NUMHOOKS + 1)
		return false;
	len = sizeof(*rules) + info.size;
	rules = must(calloc(1, len));
	strcpy(rules->name, info.name);
	rules->size = info.size;
	if (getsockopt(fd, IPPROTO_IP, ARPT_SO_GET_ENTRIES, rules, &len))
		return false;
	for (int hook = 0; hook < NF_ARP_NUMHOOKS; hook++) {
		struct arpt_entry *rule = (void *)((char *)(rules + 1) + info.underflow[hook]);
		struct xt_standard_target *policy = (void *)arpt_get_target(rule);

		if (policy->verdict != -NF_ACCEPT - 1)
			return false;
	}
	return true;
}

/* Without rules, a table is an array of the headers of its chains. */
static bool bridge_table_is_empty(int fd, const char *name)
{
	struct ebt_entries *chains __autofree = NULL;
	struct ebt_replace table = {};
	socklen_t len = sizeof(table);
	size_t count;

	strcpy(table.name, name);
	if (getsockopt(fd, IPPROTO_IP, EBT_SO_GET_INFO, &table, &len))
		return errno == ENOPROTOOPT || errno == ENOENT;
	count = __builtin_popcount(table.valid_hooks);
	if (table.nentries || table.entries_size != count * sizeof(*chains))
		return false;
	chains = must(calloc(count, sizeof(*chains)));
	table.entries = (char *)chains;
	table.num_counters = 0;
	len = sizeof(table) + table.entries_size;
	if (getsockopt(fd, IPPROTO_IP, EBT_SO_GET_ENTRIES, &table, &len))
		return false;
	while (count--)
		if (chains[count].policy != EBT_ACCEPT)
			return false;
	return true;
}

/* Asking for a table would load its module, provided that ebtables itself is there. */
static void refuse_legacy_tables(struct machine_save *s)
{
	char *arp_tables __autofree = read_file(PROC_NET "arp_tables_names");
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (arp_tables && *arp_tables && !arp_table_is_empty(fd))
		machine_refuse(s, "arptables-legacy has rules; move them to arptables-nft");
	for (size_t i = 0; i < ARRAY_SIZE(bridge_tables); i++) {
		char *module __autofree = format("ebtable_%s", bridge_tables[i]);

		if ((module_is_loaded(module) || !module_is_loaded("ebtables")) &&
		    !bridge_table_is_empty(fd, bridge_tables[i]))
			machine_refuse(s, "ebtables-legacy has rules in %s; use ebtables-nft",
				       bridge_tables[i]);
	}
	close(fd);
}

void refuse_the_rest(struct machine_save *s)
{
	for (size_t i = 0; i < ARRAY_SIZE(object_kinds); i++)
		refuse_objects(s, &object_kinds[i]);
	refuse_queue_listeners(s);
	refuse_virtual_servers(s);
	refuse_legacy_tables(s);
}
