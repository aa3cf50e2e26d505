// SPDX-License-Identifier: GPL-2.0
/*
 * The settings in sysfs that admins, tuned and udev's rules make. Most other attributes that can
 * be written are actions, so only those in this list are touched.
 */
#include <errno.h>
#include <string.h>

#include "machine/settings/knobs.h"

#define CPUS	"devices/system/cpu/"
#define MM	"kernel/mm/"

/* What it means if the next kernel does not take a value. */
enum weight {
	/* That is a loss, unless the kernel lacks the whole feature. */
	OF_MACHINE,
	/* The same, and the kernel may fall short of the value without an error. */
	POOL,
	/* Drivers differ in what they offer, and the value is mostly their default. */
	OF_DRIVER,
};

/* They are replayed in this order. */
static const struct {
	enum weight weight;
	const char *patterns;
	const char *except;
} groups[] = {
	{ OF_MACHINE, CPUS "smt/control " CPUS "cpu[0-9]*/online", "" },
	{ POOL, "devices/system/node/node*/hugepages/*/nr_hugepages", "" },
	{ POOL, MM "hugepages/*/@(nr_hugepages|nr_overcommit_hugepages)", "" },
	{ OF_MACHINE, MM "transparent_hugepage/** " MM "ksm/!(run) " MM "ksm/run", "" },
	{ OF_MACHINE, MM "@(lru_gen|numa|swap)/* kernel/rcu_@(expedited|normal)", "" },
	{ OF_MACHINE, "devices/system/memory/auto_online_blocks", "" },
	{ OF_MACHINE, "devices/system/clocksource/*/current_clocksource", "" },
	{ OF_MACHINE, "devices/virtual/workqueue/cpumask devices/virtual/workqueue/*/cpumask", "" },
	{ OF_DRIVER, CPUS "*_pstate/status " CPUS "*_pstate/* " CPUS "cpufreq/boost", "" },
	{ OF_DRIVER, CPUS "cpufreq/policy*/scaling_governor " CPUS "cpufreq/*/*", "" },
	{ OF_DRIVER, CPUS "cpuidle/current_governor " CPUS "cpu[0-9]*/cpuidle/*/disable", "" },
	{ OF_DRIVER, CPUS "cpu[0-9]*/power/@(energy_perf_bias|pm_qos_resume_latency_us)", "" },
	/* A change of the scheduler resets others. */
	{ OF_DRIVER, "block/*/queue/scheduler block/*/queue/iosched/*", "" },
	{ OF_DRIVER, "block/*/queue/@(nr_requests|max_sectors_kb|rotational|rq_affinity)", "" },
	{ OF_DRIVER, "block/*/queue/@(nomerges|add_random|iostats|io_timeout|write_cache)", "" },
	{ OF_DRIVER, "block/*/queue/@(read_ahead_kb|wbt_lat_usec|discard_max_bytes)", "" },
	{ OF_DRIVER, "block/*/device/@(timeout|eh_timeout|queue_depth)", "" },
	{ OF_DRIVER, "block/*/md/@(stripe_cache_size|group_thread_cnt)", "" },
	{ OF_DRIVER, "block/*/bdi/@(min_ratio|max_ratio|strict_limit)", "" },
	{ OF_DRIVER, "fs/ext4/*/* fs/xfs/*/error/**", "" },
	{ OF_DRIVER, "class/net/*/@(gro_flush_timeout|napi_defer_hard_irqs|threaded)", "" },
	{ OF_DRIVER, "class/net/*/queues/*/@(rps_*|xps_*|tx_maxrate)", "" },
	{ OF_DRIVER, "class/net/*/queues/*/byte_queue_limits/limit_m@(in|ax)", "" },
	{ OF_DRIVER, "bus/pci/devices/*/power/control", "" },
	/* The exceptions are actions, counters or sysctls, or cannot be written as they read. */
	{ OF_DRIVER, "module/*/parameters/*",
	  "module/acpi/*/@(debug|trace)_* module/kernel/*/panic* module/nf_conntrack/*/hashsize "
	  "*/@(do_rcu_barrier|peak_allocated_bytes|page_reporting_order)" },
};

static void save_sysfs(struct machine_save *s)
{
	int sys __autofd = mount_to_save(s, "sysfs");

	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		knobs_save(s, sys, groups[i].weight, groups[i].patterns, groups[i].except);
}

static int replay_pool(int sys, const struct item *knob)
{
	char *now __autofree = NULL;

	if (knob_replay(sys, knob))
		return -1;
	now = read_at(sys, knob->data);
	errno = ENOMEM;
	return now && strcmp(now, knob_value(knob)) ? -1 : 0;
}

static void replay_knob(struct machine_replay *r, int sys, const struct item *knob)
{
	const char *value = knob_value(knob);

	/* A parameter that is text reads so until it has been set. */
	if (!strcmp(value, "(null)") || is_overridden(r, knob->data))
		return;
	if (!(knob->type == POOL ? replay_pool : knob_replay)(sys, knob))
		return;
	if (errno == ENOENT) {
		if (knob->type != OF_DRIVER)
			replay_warn(r, "this kernel has no /sys/%s, which was %s", knob->data, value);
	} else if (knob->type == OF_DRIVER) {
		replay_warn(r, "/sys/%s cannot be set to %s: %m", knob->data, value);
	} else {
		replay_lose(r, "/sys/%s cannot be set to %s: %m", knob->data, value);
	}
}

static int replay_sysfs(struct machine_replay *r, struct items knobs)
{
	int sys __autofd = mount_to_replay(r, "sysfs");

	if (sys < 0)
		return -1;
	items_for_each(knob, knobs)
		replay_knob(r, sys, knob);
	return 0;
}

static const struct part sysfs = {
	.name = "the settings in sysfs",
	.save = save_sysfs,
	.replay[STEP_SETTINGS] = replay_sysfs,
};

register_part(sysfs);
