// SPDX-License-Identifier: GPL-2.0
/*
 * A word that the admin adds to the kernel's command line wins over the value that is carried.
 * Only the kernel that has that line knows of it, so the fallback gets all of the old values.
 */
#include <fcntl.h>
#include <string.h>

#include "machine/attachment.h"
#include "machine/settings/knobs.h"

#define COMMAND_LINE	"the command line"
#define CPUS		"devices/system/cpu/"

/* The parameters whose names do not tell which knobs they set. Both members are patterns. */
static const struct {
	const char *key;
	const char *paths;
} aliases[] = {
	{ "audit", "audit/enabled" },
	{ "audit_backlog_limit", "audit/backlog_limit" },
	{ "clocksource tsc notsc", "devices/system/clocksource/*" },
	{ "cpufreq.* intel_pstate amd_pstate", CPUS "*@(cpufreq|_pstate)/*" },
	{ "cpuidle.* idle *.max_cstate", CPUS "*cpuidle/*" },
	{ "hugepages hugepagesz default_hugepagesz", "*/nr_hugepages" },
	{ "hugetlb_free_vmemmap", "sys/vm/hugetlb_optimize_vmemmap" },
	{ "ignore_loglevel", "module/printk/parameters/ignore_loglevel" },
	{ "irqaffinity isolcpus", "irq/*" },
	{ "irqaffinity isolcpus nohz_full", "kthreads/affinity" },
	{ "isolcpus nohz_full workqueue.unbound_cpus", "*/workqueue/* */watchdog_cpumask" },
	{ "loglevel quiet debug", "sys/kernel/printk" },
	{ "memhp_default_state", "devices/system/memory/*" },
	{ "nf_conntrack.hashsize", "*/nf_conntrack_@(buckets|max)" },
	{ "norandmaps", "sys/kernel/randomize_va_space" },
	{ "nosmt maxcpus mitigations", CPUS "smt/control " CPUS "*/online" },
	{ "nowatchdog nosoftlockup nmi_watchdog", "sys/kernel/?(soft_|nmi_)watchdog" },
	{ "oops", "sys/kernel/panic_on_oops" },
	{ "printk.devkmsg", "sys/kernel/printk_devkmsg" },
	{ "rcupdate.rcu_expedited", "kernel/rcu_expedited" },
	{ "rcupdate.rcu_normal", "kernel/rcu_normal" },
	{ "rcutree.kthread_prio", "kthreads/rcu_policy" },
	{ "sysctl.net.ipv4.@(ip_forward|conf.all.forwarding)", "sys/net/ipv4/*forward?(ing)" },
	{ "sysctl.net.ipv6.conf.all.disable_ipv6", "sys/net/ipv6/conf/*/disable_ipv6" },
	{ "sysctl.net.ipv6.conf.all.forwarding", "sys/net/ipv6/conf/*/forwarding" },
	{ "sysctl.*.nf_conntrack_max", "*/nf_conntrack_max" },
	{ "sysctl.vm.dirty_@(bytes|ratio)", "sys/vm/dirty_@(bytes|ratio)" },
	{ "sysctl.vm.dirty_background_*", "sys/vm/dirty_background_*" },
	{ "sysctl.vm.nr_hugepages", "*/nr_hugepages" },
	{ "sysctl.vm.overcommit_@(kbytes|ratio)", "sys/vm/overcommit_@(kbytes|ratio)" },
	{ "thp_anon", "kernel/mm/transparent_hugepage/hugepages-*/enabled" },
	{ "transparent_hugepage", "kernel/mm/transparent_hugepage/enabled" },
};

static void save_command_line(struct machine_save *s)
{
	char *line __autofree = read_at(AT_FDCWD, "/proc/cmdline");

	items_add_text(&s->items, 0, line ?: "");
}

static const struct part command_line = {
	.name = COMMAND_LINE,
	.save = save_command_line,
};

register_part(command_line);

static void replace_all(char *text, char from, char to)
{
	while ((text = strchr(text, from)))
		*text = to;
}

/* Adds the patterns of the knobs that the parameter @key sets. */
static void add_knobs_of(char **patterns, char *key)
{
	char *dot;

	replace_all(key, '-', '_');
	replace_all(key, '/', '.');
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
		if (matches_any_of(aliases[i].key, key))
			append(patterns, " %s", aliases[i].paths);

	/* Each of these stands for either of two characters. */
	replace_all(key, '_', '?');
	dot = strchr(key, '.');
	if (!dot) {
		append(patterns, " sys/kernel/%s module/kernel/parameters/%s", key, key);
	} else if (!strncmp(key, "sysctl.", strlen("sysctl."))) {
		replace_all(key, '.', '/');
		append(patterns, " sys%s module/kernel/parameters/%s", dot, basename(key));
	} else {
		*dot = '\0';
		append(patterns, " module/%s/parameters/%s", key, dot + 1);
	}
}

static char *find_overrides(struct items saved)
{
	char *line __autofree = read_at(AT_FDCWD, "/proc/cmdline");
	char *old_words __autofree = format(" %s ", items_text(saved, 0));
	char *patterns = format("%s", "");

	for (char *rest = line, *word; (word = strsep(&rest, " ")) && strcmp(word, "--");) {
		char *spaced __autofree = format(" %s ", word);

		word += *word == '"';
		if (!strstr(old_words, spaced))
			add_knobs_of(&patterns, strsep(&word, "="));
	}
	return patterns;
}

bool is_overridden(const struct machine_replay *r, const char *path)
{
	static char *patterns;

	if (!is_initial(r->ns))
		return false;
	if (!patterns)
		patterns = find_overrides(attachment_part(r->attachment, COMMAND_LINE));
	return matches_any_of(patterns, path);
}
