// SPDX-License-Identifier: GPL-2.0
/*
 * The knobs and modules that only one series of Linux has. A knob that is at its default may be
 * left behind, so this file knows those.
 */
#include <string.h>

#include "machine/settings/knobs.h"

#define ANY	"*"
#define MM	"kernel/mm/"
#define SCHED	"kernel/debug/sched/"
#define THP	MM "transparent_hugepage/"

/* Both members are patterns. With ANY, the knob means nothing to a kernel that lacks it. */
struct optional_knob {
	const char *path;
	const char *unset;
};

static const struct optional_knob not_in_6_1[] = {
	/* Its default is a matter of configuration. */
	{ "sys/dev/tty/legacy_tiocsti", ANY },
	{ "sys/kernel/apparmor_restrict_unprivileged_unconfined", "0" },
	{ "sys/kernel/core_file_note_size_limit", "4194304" },
	{ "sys/kernel/core_sort_vma", "0" },
	{ "sys/kernel/io_uring_disabled", "0" },
	{ "sys/kernel/io_uring_group", "-1" },
	{ "sys/kernel/kexec_load_limit_*", "-1" },
	{ "sys/kernel/user_events_max", ANY },
	{ "sys/net/core/rps_default_mask", "*([0,])" },
	{ "sys/net/ipv4/tcp_backlog_ack_defer", ANY },
	{ "sys/net/ipv4/tcp_pingpong_thresh", "1" },
	{ "sys/net/ipv4/tcp_plb_enabled", "0" },
	{ "sys/net/ipv4/tcp_plb_*", ANY },
	{ "sys/net/ipv4/tcp_rto_min_us", "200000" },
	{ "sys/net/ipv4/tcp_syn_linear_timeouts", "[04]" },
	{ "sys/net/ipv4/fib_multipath_hash_seed", "0" },
	{ "sys/net/ipv4/udp_child_hash_entries", "0" },
	{ "sys/net/ipv4/vs/est_*", ANY },
	{ "sys/net/ipv6/conf/*/ra_honor_pio_*", "0" },
	{ "sys/net/ipv6/conf/*/regen_min_advance", "2" },
	{ "sys/net/ipv6/icmp/error_anycast_as_unicast", "0" },
	{ "sys/net/mptcp/blackhole_timeout", ANY },
	{ "sys/net/mptcp/close_timeout", "60" },
	{ "sys/net/mptcp/scheduler", "default" },
	{ "sys/net/sctp/l3mdev_accept", "1" },
	{ "sys/vm/enable_soft_offline", "1" },
	{ "sys/vm/mem_profiling", ANY },
	{ "sys/vm/memfd_noexec", "0" },
	{ SCHED "base_slice_ns", ANY },
	{ MM "ksm/advisor_mode", "none" },
	{ MM "ksm/@(advisor_*|smart_scan)", ANY },
	{ THP "hugepages-2048kB/*", "inherit" },
	{ THP "hugepages-*/*", "never" },
	{ THP "shrink_underused", ANY },
	{}
};

static const struct optional_knob not_in_6_12[] = {
	{ "sys/kernel/sched_child_runs_first", "0" },
	/* The series have different schedulers. tuned sets these. */
	{ SCHED "@(latency|*_granularity)_ns", ANY },
	{}
};

/* Any kernel may be configured without these. One that reads zero turns on nothing it lacks. */
static const struct optional_knob by_configuration[] = {
	{ "sys/kernel/unprivileged_userns_clone", "1" },
	{ "sys/net/core/flow_limit_table_len", ANY },
	{ "*", "*([0,])" },
	{}
};

/* A module that has become a part of another leaves no alias behind. */
static const struct {
	const char *name;
	const char *heir;
} merged_modules[] = {
	{ "nft_objref", "nf_tables" },
};

const char *heir_of_module(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(merged_modules); i++)
		if (!strcmp(merged_modules[i].name, name))
			return merged_modules[i].heir;
	return "";
}

static const struct optional_knob *find(const struct optional_knob *knob, const char *path)
{
	while (knob->path && !matches_any_of(knob->path, path))
		knob++;
	return knob->path ? knob : NULL;
}

bool is_dispensable(const char *path, const char *value)
{
	const struct optional_knob *knob = find(not_in_6_1, path) ?: find(not_in_6_12, path);

	return matches_any_of((knob ?: find(by_configuration, path))->unset, value);
}

void check_series(struct machine_save *s, const char *path, const char *value)
{
	char *name __autofree = NULL;
	const struct optional_knob *knob = NULL;

	if (next_is_series(s, "6.1"))
		knob = find(not_in_6_1, path);
	else if (next_is_series(s, "6.12"))
		knob = find(not_in_6_12, path);
	if (!knob || matches_any_of(knob->unset, value))
		return;
	name = knob_name(path);
	machine_refuse(s, "%s is set to %s, and Linux %s does not have it. Set it back to its default",
		       name, value, s->next_release);
}
