// SPDX-License-Identifier: GPL-2.0
/*
 * Every sysctl gets its old value, also one that the kernel has computed from the memory of its
 * boot. Each is read just before it is written, since one may set others.
 */
#include <errno.h>
#include <string.h>

#include "machine/settings/knobs.h"

/* Those that set others, or limit their range, come first as well as in their own turn. */
#define NETWORK \
	"sys/net/ipv4/@(ip_forward|tcp_congestion_control) sys/net/ipv6/conf/*/stable_secret " \
	"sys/net/*/conf/all/* sys/net/*/@(conf|neigh)/default/* sys/net/**"
#define OTHERS	"sys/kernel/perf_cpu_time_max_percent sys/!(net)/**"

/* They are actions or counters, have no effect, or are carried under another name. */
#define NO_SETTINGS \
	"sys/kernel/@(tainted|ns_last_pid|*_next_id|random/*|hostname|domainname|cad_pid) " \
	"sys/kernel/@(modprobe|sched_energy_aware) sys/vm/@(stat_refresh|nr_*hugepages*) " \
	"sys/net/*/@(base_reachable_time|retrans_time|gc_min_interval)"

/*
 * They cannot be turned back, or would hinder the replay or silence its reports. The settings
 * for huge pages change min_free_kbytes.
 */
#define LAST \
	"sys/kernel/@(modules_disabled|kexec_load_*|unprivileged_bpf_disabled|yama/*) " \
	"sys/kernel/@(usermodehelper/*|hotplug|printk|printk_de*|panic_on_warn) " \
	"sys/vm/min_free_kbytes"

/* A link resets it as it comes up. */
#define RESET_BY_LINKS	"sys/net/ipv6/conf/*/mtu"

/*
 * What the first pass has left, by whether it is the network's. A sysctl may appear later, or
 * fit only once another is set.
 */
static struct items pending[2];

static struct items *pending_of(struct items knobs)
{
	const struct item *first = items_next(knobs, NULL);

	return &pending[first && lies_in(first->data, "sys/net")];
}

static void save_network(struct machine_save *s)
{
	int proc __autofd = mount_to_save(s, "proc");

	knobs_save(s, proc, 0, NETWORK, NO_SETTINGS);
}

/* No process but the first exists yet when the sysctls are written. */
static void check_cad_pid(struct machine_save *s, int proc)
{
	char *pid __autofree = read_at(proc, "sys/kernel/cad_pid");

	if (pid && strcmp(pid, "1"))
		machine_refuse(s, "kernel.cad_pid is %s, which cannot be carried. Set it to 1",
			       pid);
}

static void save_others(struct machine_save *s)
{
	int proc __autofd = mount_to_save(s, "proc");

	check_cad_pid(s, proc);
	knobs_save(s, proc, 0, OTHERS, NO_SETTINGS);
}

static int replay_first(struct machine_replay *r, struct items knobs)
{
	int proc __autofd = mount_to_replay(r, "proc");
	struct items *left = pending_of(knobs);

	if (proc < 0)
		return -1;
	items_free(left);
	items_for_each(knob, knobs) {
		if (matches(LAST, knob->data) || is_overridden(r, knob->data))
			continue;
		if (knob_replay(proc, knob) || matches(RESET_BY_LINKS, knob->data))
			items_add(left, 0, knob->data, knob->len);
	}
	return 0;
}

/* Returns -1 if the machine had better fall back than do without the sysctl. */
static int report(struct machine_replay *r, const struct item *knob, int error)
{
	char *name __autofree = knob_name(knob->data);
	const char *value = knob_value(knob);

	/* Any other network namespace lacks some sysctls, and may not write others. */
	if (r->rehearsal && error != EINVAL)
		return 0;
	if (error == ENOENT) {
		replay_warn(r, "this kernel has no sysctl %s, which was %s", name, value);
		return 0;
	}
	return fail_or_lose(r, "the sysctl %s cannot be set to %s: %s", name, value,
			    strerror(error));
}

static int replay_or_report(struct machine_replay *r, struct items knobs, const char *patterns)
{
	int proc __autofd = mount_to_replay(r, "proc");

	if (proc < 0)
		return -1;
	items_for_each(knob, knobs)
		if (matches(patterns, knob->data) && !is_overridden(r, knob->data) &&
		    knob_replay(proc, knob) && report(r, knob, errno))
			return -1;
	return 0;
}

static int replay_pending(struct machine_replay *r, struct items knobs)
{
	return replay_or_report(r, *pending_of(knobs), "*");
}

static int replay_last(struct machine_replay *r, struct items knobs)
{
	return replay_or_report(r, knobs, LAST);
}

static const struct part network_sysctls = {
	.name = "the network's sysctls",
	.rehearsed = true,
	.save = save_network,
	.replay[STEP_SYSCTLS] = replay_first,
	.replay[STEP_SETTINGS] = replay_pending,
};

register_part(network_sysctls);

static const struct part other_sysctls = {
	.name = "the sysctls",
	.save = save_others,
	.replay[STEP_SYSCTLS] = replay_first,
	.replay[STEP_SETTINGS] = replay_pending,
	.replay[STEP_ONE_WAY] = replay_last,
};

register_part(other_sysctls);
