// SPDX-License-Identifier: GPL-2.0
/* The matches and targets of iptables, in both its backends, and the lists of "recent". */
#include <errno.h>
#include <sys/param.h>
#include <time.h>

#include "machine/firewall/firewall.h"

#include <linux/netfilter/xt_bpf.h>
#include <linux/netfilter/xt_cgroup.h>
#include <linux/netfilter/xt_owner.h>
#include <linux/netfilter/xt_recent.h>

/*
 * A rule describes these in full, apart from rates and counts of connections. Among those
 * that are missing, "quota", "osf", "SECMARK", "IDLETIMER", "LED" and "RATEEST" have state
 * that cannot be read.
 */
#define KNOWN_MATCHES \
	"addrtype ah bpf cgroup cluster comment connbytes connlabel connlimit connmark conntrack " \
	"cpu dccp devgroup dscp dst ecn esp eui64 frag hashlimit hbh helper hl icmp icmp6 ipcomp " \
	"iprange ipv6header l2tp length limit mac mark mh multiport owner physdev pkttype policy " \
	"realm recent rpfilter rt sctp set socket srh state statistic string tcp tcpmss time tos " \
	"ttl u32 udp udplite"
#define KNOWN_TARGETS \
	"AUDIT CHECKSUM CLASSIFY CONNMARK CT DNAT DNPT DSCP ECN ERROR HL HMARK LOG MARK " \
	"MASQUERADE NETMAP NFLOG NFQUEUE NOTRACK REDIRECT REJECT SET SNAT SNPT SYNPROXY TCPMSS " \
	"TCPOPTSTRIP TEE TOS TPROXY TRACE TTL"
#define KNOWN_BRIDGE_EXTENSIONS \
	"802_3 arp arpreply dnat ip ip6 log mangle mark_m nflog redirect snat stp vlan"

#define RECENT_LISTS	PROC_NET "xt_recent/"

enum { LIST_NAME, LIST_HIT };

/* One packet from @address, which the list's rules count for another @left_ms. */
struct hit {
	char address[INET6_ADDRSTRLEN];
	uint64_t left_ms;
};

bool note_extension(struct firewall_save *f, const char *name, uint8_t revision, const void *info)
{
	if (!strcmp(name, "recent"))
		items_add(&f->recent_matches, 0, info, sizeof(struct xt_recent_mtinfo));
	/* The firewall is replayed before the cgroups and the programs of BPF are back. */
	if (!strcmp(name, "cgroup") && revision)
		return !((const struct xt_cgroup_info_v1 *)info)->has_path;
	if (!strcmp(name, "bpf") && revision)
		return ((const struct xt_bpf_info_v1 *)info)->mode == XT_BPF_MODE_BYTECODE;
	/* Only a process in the user namespace that owns the rules may name users and groups. */
	if (!strcmp(name, "owner") && f->machine->ns->flags & KSU_NETWORK_OF_USER)
		return !(((const struct xt_owner_match_info *)info)->match &
			 (XT_OWNER_UID | XT_OWNER_GID));
	return matches_any_of(KNOWN_MATCHES " " KNOWN_TARGETS " " KNOWN_BRIDGE_EXTENSIONS, name);
}

/* Returns how far back the rules look in the list @name. */
static uint64_t memory_ms(struct items matches, const char *name)
{
	uint64_t longest = 0;
	bool is_checked = false;

	items_for_each(item, matches) {
		const struct xt_recent_mtinfo *match = (const void *)item->data;

		if (strcmp(match->name, name) ||
		    !(match->check_set & (XT_RECENT_CHECK | XT_RECENT_UPDATE)))
			continue;
		is_checked = true;
		longest = MAX(longest, match->seconds ? match->seconds * 1000ULL : INT64_MAX);
	}
	return is_checked ? longest : INT64_MAX;
}

/* Returns 0 if they cannot be read. times() will not do, as it runs on through an update. */
static uint64_t read_jiffies(void)
{
	char *timers __autofree = read_file("/proc/timer_list");
	const char *line = timers ? strstr(timers, "\njiffies:") : NULL;

	return line ? strtoull(strchr(line, ':') + 1, NULL, 10) : 0;
}

/* A coarse clock moves by one jiffy at a time. */
static uint64_t jiffies_to_ms(uint64_t jiffies)
{
	struct timespec tick;

	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	return jiffies * tick.tv_nsec / 1000000;
}

/* A line has an address and some other fields, and then the times of its packets. */
static bool save_hits(struct firewall_save *f, const char *line, uint64_t now, uint64_t memory)
{
	unsigned long jiffy;
	struct hit hit = {};
	int len = 0;

	if (sscanf(line, "src=%45s ttl: %*u last_seen: %*u oldest_pkt: %*u%n", hit.address,
		   &len) != 1 || !len)
		return false;
	for (line += len; sscanf(line, "%*[, ]%lu%n", &jiffy, &len) == 1; line += len) {
		uint64_t age = now > jiffy ? jiffies_to_ms(now - jiffy) : 0;

		hit.left_ms = memory - age;
		if (age < memory)
			items_add(&f->items, LIST_HIT, &hit, sizeof(hit));
	}
	return true;
}

static void save_list(struct firewall_save *f, const char *name, uint64_t now)
{
	char *path __autofree = format(RECENT_LISTS "%s", name);
	char *text __autofree = read_file(path);
	uint64_t memory = memory_ms(f->recent_matches, name);
	char *rest = text, *line;

	/* Its rule can be deleted while the machine runs. */
	if (!text && (errno != ENOENT || f->machine->paused))
		machine_refuse(f->machine, "cannot read %s: %m", path);
	items_add_text(&f->items, LIST_NAME, name);
	while ((line = strsep(&rest, "\n")))
		if (*line && !save_hits(f, line, now, memory))
			machine_refuse(f->machine, "%s has an unknown format", path);
}

static bool is_saved(struct items items, const char *name)
{
	items_for_each(item, items)
		if (item->type == LIST_NAME && !strcmp(item->data, name))
			return true;
	return false;
}

static void save_recent(struct firewall_save *f)
{
	uint64_t now = f->recent_matches.len ? read_jiffies() : 0;

	if (f->recent_matches.len && !now)
		machine_refuse(f->machine, "cannot read the time for the match recent");
	items_for_each(item, f->recent_matches) {
		const struct xt_recent_mtinfo *match = (const void *)item->data;

		if (!is_saved(f->items, match->name))
			save_list(f, match->name, now);
	}
}

/* The kernel takes no time with an address, so a packet that still counts becomes a new one. */
static int replay_recent(struct machine_replay *r, struct items items)
{
	const char *name = NULL;

	items_for_each(item, items) {
		char *path __autofree = NULL, *command __autofree = NULL;
		const struct hit *hit = (const void *)item->data;

		if (item->type == LIST_NAME)
			name = item->data;
		if (item->type == LIST_NAME || hit->left_ms <= ms_since_save(r))
			continue;
		path = format(RECENT_LISTS "%s", name);
		command = format("+%s", hit->address);
		if (write_file(path, command))
			return replay_fail(r, "cannot add %s to %s: %m", hit->address, path);
	}
	return 0;
}

const struct firewall_section recent_section = {
	.save = save_recent,
	.replay = replay_recent,
};
