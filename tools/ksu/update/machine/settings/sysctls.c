// SPDX-License-Identifier: GPL-2.0
/*
 * Every sysctl gets its old value, also one that the kernel has computed from the memory of its
 * boot. Each is read just before it is written, since one may set others.
 */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>

#include "machine/attachment.h"
#include "machine/settings/knobs.h"

/* In Linux 6.1 only the initial namespace has it, and its value holds for all. */
#define OPTMEM_MAX	"sys/net/core/optmem_max"
#define FB_TUNNELS	"sys/net/core/fb_tunnels_only_for_init_net"

/* Those that set others, or limit their range, come first as well as in their own turn. */
#define NETWORK \
	"sys/net/ipv4/@(ip_forward|tcp_congestion_control) sys/net/ipv6/conf/*/stable_secret " \
	"sys/net/*/conf/all/* sys/net/*/@(conf|neigh)/default/* sys/net/**"
/* A namespace in which none has been written has the defaults, apart from these. */
#define INHERITED \
	"sys/net/ipv4/tcp_congestion_control sys/net/ipv4/tcp_rmem sys/net/ipv4/tcp_wmem " \
	"sys/net/ipv4/conf/all/* sys/net/ipv4/conf/default/* sys/net/ipv4/conf/lo/* " \
	"sys/net/*/conf/!(all|default|lo)/* sys/net/*/neigh/*/* " OPTMEM_MAX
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

#define NETWORK_PART	"the network's sysctls"

/*
 * DEFAULTS is the list of the sysctls that a network namespace does not miss: those of a new one,
 * and the OPTMEM_MAX of the initial one. Only the initial namespace has that list.
 */
enum { SYSCTL, DEFAULTS };

static struct items network_defaults;
static char *initial_optmem;

/* They tell whether anything is lost with a feature that the next kernel is built without. */
static void read_network_defaults(struct machine_save *s)
{
	int proc __autofd = mount_to_save(s, "proc"), home __autofd = -1;
	struct machine_save fresh = { .paused = true };

	free(initial_optmem);
	initial_optmem = read_at(proc, OPTMEM_MAX);
	home = openat(proc, "self/ns/net", O_RDONLY | O_CLOEXEC);
	if (home < 0 || unshare(CLONE_NEWNET))
		return;
	knobs_save(&fresh, proc, SYSCTL, "sys/net/**", NO_SETTINGS);
	if (initial_optmem)
		knob_add(&fresh.items, SYSCTL, OPTMEM_MAX, initial_optmem);
	items_free(&network_defaults);
	network_defaults = fresh.items;
	if (setns(home, CLONE_NEWNET))
		machine_refuse(s, "cannot return to the initial network namespace: %m");
}

/* Linux 6.1 has fewer of them in the other namespaces, and fewer still in a user's. */
static void refuse_those_not_in_6_1(struct machine_save *s)
{
	const char *missing = s->ns->flags & KSU_NETWORK_OF_USER ?
			      "sys/net/core/* sys/net/ipv4/vs/*" : OPTMEM_MAX;

	items_for_each(knob, s->items) {
		char *name __autofree = NULL;

		if (!matches_any_of(missing, knob->data) || items_contain(network_defaults, knob))
			continue;
		name = knob_name(knob->data);
		machine_refuse(s, "%s is set to %s, and Linux %s does not have it there. Set it back to its default",
			       name, knob_value(knob), s->next_release);
	}
}

static void save_network(struct machine_save *s)
{
	int proc __autofd = mount_to_save(s, "proc");
	bool has_own = is_initial(s->ns) || s->ns->flags & KSU_NETWORK_OWN_SYSCTLS;

	knobs_save(s, proc, SYSCTL, has_own ? NETWORK : INHERITED, NO_SETTINGS);
	if (initial_optmem && !exists_at(proc, OPTMEM_MAX))
		knob_add(&s->items, SYSCTL, OPTMEM_MAX, initial_optmem);
	if (is_initial(s->ns))
		items_add(&s->items, DEFAULTS, network_defaults.data, network_defaults.len);
	else if (!s->paused && next_is_series(s, "6.1"))
		refuse_those_not_in_6_1(s);
}

/* No process but the first exists yet when the sysctls are written. */
static void check_cad_pid(struct machine_save *s, int proc)
{
	char *pid __autofree = read_at(proc, "sys/kernel/cad_pid");

	if (pid && strcmp(pid, "1"))
		machine_refuse(s, "kernel.cad_pid is %s, which cannot be carried. Set it to 1",
			       pid);
}

static long long number_at(int proc, const char *path, const char *key)
{
	char *text __autofree = read_at(proc, path);
	const char *start = text ? strstr(text, key) : NULL;

	return start ? atoll(start + strlen(key)) : 0;
}

/* The restore maps all memory again under this limit, of which the kernel holds back some. */
static void check_overcommit(struct machine_save *s, int proc)
{
	long long committed = number_at(proc, "meminfo", "Committed_AS:");
	long long limit = number_at(proc, "meminfo", "CommitLimit:");
	long long reserve = number_at(proc, "sys/vm/admin_reserve_kbytes", "") + committed / 32;

	if (number_at(proc, "sys/vm/overcommit_memory", "") == 2 && committed + reserve > limit)
		machine_refuse(s, "vm.overcommit_memory is 2, and the %lld kB that are committed leave no room below the limit of %lld kB. Raise the limit",
			       committed, limit);
}

static void save_others(struct machine_save *s)
{
	int proc __autofd = mount_to_save(s, "proc");

	check_cad_pid(s, proc);
	check_overcommit(s, proc);
	knobs_save(s, proc, SYSCTL, OTHERS, NO_SETTINGS);
}

/*
 * A module gives every namespace its fallback tunnels as it loads. The saved value has to wait,
 * since the initial namespace may have got its tunnels before that forbade them there too.
 */
static int withhold_tunnels(struct machine_replay *r, struct items knobs)
{
	if (r->rehearsal || !is_initial(r->ns) || is_overridden(r, FB_TUNNELS))
		return 0;
	items_for_each(knob, knobs) {
		char *now __autofree = NULL;

		if (knob->type != SYSCTL || strcmp(knob->data, FB_TUNNELS) ||
		    !strcmp(knob_value(knob), "0"))
			continue;
		now = read_at(AT_FDCWD, "/proc/" FB_TUNNELS);
		if (now && !strcmp(now, "0") && write_at(AT_FDCWD, "/proc/" FB_TUNNELS, "1"))
			replay_lose(r, "other network namespaces may get fallback tunnels: %m");
	}
	return 0;
}

/* The notes get what is left. A sysctl may appear later, or fit only once another is set. */
static int replay_first(struct machine_replay *r, struct items knobs)
{
	int proc __autofd = mount_to_replay(r, "proc");

	if (proc < 0)
		return -1;
	items_for_each(knob, knobs) {
		if (knob->type != SYSCTL || is_overridden(r, knob->data) ||
		    (is_initial(r->ns) && matches_any_of(LAST, knob->data)))
			continue;
		if (knob_replay(proc, knob) || matches_any_of(RESET_BY_LINKS, knob->data))
			items_add(r->notes, SYSCTL, knob->data, knob->len);
	}
	return 0;
}

/* Returns -1 if the machine had better fall back than do without the sysctl. */
static int report(struct machine_replay *r, const struct item *knob, int error,
		  struct items defaults)
{
	char *name __autofree = knob_name(knob->data);
	const char *value = knob_value(knob);

	/* Any other network namespace lacks some sysctls, and may not write others. */
	if (r->rehearsal && is_initial(r->ns) && error != EINVAL)
		return 0;
	if (error == ENOENT) {
		if (!items_contain(defaults, knob))
			replay_lose(r, "this kernel has no sysctl %s, which was %s", name, value);
		return 0;
	}
	return fail_or_lose(r, "the sysctl %s cannot be set to %s: %s", name, value,
			    strerror(error));
}

static int replay_or_report(struct machine_replay *r, struct items knobs, const char *patterns,
			    struct items defaults)
{
	int proc __autofd = mount_to_replay(r, "proc");

	if (proc < 0)
		return -1;
	items_for_each(knob, knobs)
		if (matches_any_of(patterns, knob->data) && !is_overridden(r, knob->data) &&
		    knob_replay(proc, knob) && report(r, knob, errno, defaults))
			return -1;
	return 0;
}

static int replay_pending(struct machine_replay *r, struct items knobs __attr(unused))
{
	struct items initial;

	if (!r->notes->len)
		return 0;
	initial = attachment_part(r->attachment, NETWORK_PART);
	return replay_or_report(r, *r->notes, "*", item_children(items_find(initial, DEFAULTS)));
}

static int replay_last(struct machine_replay *r, struct items knobs)
{
	return replay_or_report(r, knobs, LAST, (struct items){});
}

static const struct part network_sysctls = {
	.name = NETWORK_PART,
	.per_namespace = true,
	.prepare = read_network_defaults,
	.save = save_network,
	.replay[STEP_BEFORE_MODULES] = withhold_tunnels,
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
