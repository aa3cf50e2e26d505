// SPDX-License-Identifier: GPL-2.0
/*
 * The settings in sysfs that keep their values whether or not anybody has written them, since
 * sysctls, ioctls and the command line set them too. changed_files.c carries the others.
 */
#include <errno.h>
#include <string.h>

#include "machine/settings/knobs.h"

#define CPUS	"devices/system/cpu/"
#define MM	"kernel/mm/"

/* They are actions, counters or sysctls, or cannot be written as they read. */
#define NO_SETTINGS \
	"module/@(acpi/*/@(debug|trace)_*|kernel/*/panic*|nf_conntrack/*/hashsize) " \
	"module/*/@(do_rcu_barrier|peak_allocated_bytes|page_reporting_order)"

/* What an attribute reads if it has no value. */
#define NO_VALUES	"(null) notsupported notimplemented"

/* What it means if the next kernel does not take a value. */
enum weight {
	/* That is a loss. */
	OF_MACHINE,
	/* The same, and the kernel may fall short of the value without an error. */
	POOL,
	/* Drivers differ in what they offer, and the value is mostly their default. */
	OF_DRIVER,
};

/**
 * struct group - attributes that are carried alike
 * @weight: What it means if one cannot be set.
 * @patterns: Their paths.
 * @driver: A file that names the driver, if the values would mean something else to another.
 */
struct group {
	enum weight weight;
	const char *patterns;
	const char *driver;
};

#define GROUP(w, ...)	{ .weight = w, .patterns = __VA_ARGS__ }

/* They are replayed in this order. */
static const struct group groups[] = {
	GROUP(OF_MACHINE, CPUS "smt/control " CPUS "cpu[1-9]*/online"),
	GROUP(POOL, "devices/system/node/node*/hugepages/*/nr_hugepages"),
	GROUP(POOL, MM "hugepages/*/@(nr_hugepages|nr_overcommit_hugepages)"),
	GROUP(OF_MACHINE, MM "transparent_hugepage/** " MM "ksm/!(run) " MM "ksm/run"),
	GROUP(OF_MACHINE, MM "@(lru_gen|numa|swap)/* kernel/rcu_@(expedited|normal)"),
	GROUP(OF_MACHINE, "devices/system/memory/auto_online_blocks"),
	GROUP(OF_MACHINE, "devices/system/clocksource/*/current_clocksource"),
	GROUP(OF_MACHINE, "devices/virtual/workqueue/cpumask"),
	GROUP(OF_DRIVER, "devices/virtual/workqueue/*/cpumask"),
	GROUP(OF_DRIVER, CPUS "*_pstate/status " CPUS "*_pstate/* " CPUS "cpufreq/boost"),
	GROUP(OF_DRIVER, CPUS "cpufreq/policy*/scaling_governor " CPUS "cpufreq/*/*",
	      .driver = CPUS "cpu0/cpufreq/scaling_driver"),
	GROUP(OF_DRIVER, CPUS "cpuidle/current_governor " CPUS "cpu[0-9]*/cpuidle/*/disable",
	      .driver = CPUS "cpuidle/current_driver"),
	GROUP(OF_DRIVER, CPUS "cpu[0-9]*/power/@(energy_perf_bias|pm_qos_resume_latency_us)"),
	/* A change of the scheduler resets others. */
	GROUP(OF_DRIVER, "block/*/queue/scheduler block/*/queue/iosched/*"),
	GROUP(OF_DRIVER, "block/*/queue/@(nr_requests|max_sectors_kb|rotational|rq_affinity)"),
	GROUP(OF_DRIVER, "block/*/queue/@(nomerges|add_random|iostats|io_timeout)"),
	GROUP(OF_DRIVER, "block/*/queue/@(read_ahead_kb|wbt_lat_usec|discard_max_bytes)"),
	GROUP(OF_DRIVER, "block/*/device/@(timeout|eh_timeout|queue_depth)"),
	GROUP(OF_DRIVER, "block/*/bdi/@(min_ratio|max_ratio|strict_limit)"),
	GROUP(OF_DRIVER, "fs/ext4/*/* fs/xfs/*/error/**"),
	GROUP(OF_DRIVER, LINK_FILES),
	GROUP(OF_DRIVER, "bus/pci/devices/*/power/control"),
	GROUP(OF_DRIVER, "module/*/parameters/*"),
};

/* A knob's type is the index of its group. A DRIVER comes before the knobs of its group. */
#define DRIVER	0x8000

bool sysfs_is_carried_with_care(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		if ((groups[i].weight != OF_DRIVER || groups[i].driver) &&
		    matches_any_of(groups[i].patterns, path))
			return true;
	return false;
}

/* A disk without a size, such as a free loop device, has only what its last user has left. */
static char *find_exceptions(int sys)
{
	struct items sizes __autoitems = find_paths(sys, "block/*/size");
	char *patterns = format("%s", NO_SETTINGS);

	items_for_each(path, sizes) {
		char *size __autofree = read_at(sys, path->data);

		if (size && !strcmp(size, "0"))
			append(&patterns, " %.*s*", (int)(path->len - strlen("size")), path->data);
	}
	return patterns;
}

static void save_sysfs(struct machine_save *s)
{
	char *except __autofree = NULL;
	int sys __autofd = mount_to_save(s, "sysfs");

	except = find_exceptions(sys);
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
		char *driver __autofree = groups[i].driver ? read_at(sys, groups[i].driver) : NULL;

		if (driver)
			knob_add(&s->items, DRIVER | i, groups[i].driver, driver);
		knobs_save(s, sys, i, groups[i].patterns, except);
	}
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
	const char *path = knob->data, *value = knob_value(knob);
	enum weight weight = groups[knob->type].weight;

	if (matches_any_of(NO_VALUES, value) || is_overridden(r, path))
		return;
	if (!(weight == POOL ? replay_pool(sys, knob) : knob_replay(sys, knob)))
		return;
	if (weight != OF_DRIVER)
		replay_lose(r, "/sys/%s cannot be set to %s: %m", path, value);
	else if (errno != ENOENT)
		replay_warn(r, "/sys/%s cannot be set to %s: %m", path, value);
}

/* To one driver of cpufreq the governor "powersave" means the lowest speed, to another any. */
static bool has_same_driver(struct machine_replay *r, int sys, const struct item *knob)
{
	char *now __autofree = read_at(sys, knob->data);

	if (now && !strcmp(now, knob_value(knob)))
		return true;
	if (!is_overridden(r, knob->data))
		replay_warn(r, "/sys/%s is %s in this kernel, so the settings for %s do not apply",
			    knob->data, now ?: "missing", knob_value(knob));
	return false;
}

static int replay_sysfs(struct machine_replay *r, struct items knobs)
{
	int sys __autofd = mount_to_replay(r, "sysfs");
	uint32_t skipped = DRIVER;

	if (sys < 0)
		return -1;
	items_for_each(knob, knobs) {
		if (knob->type & DRIVER && !has_same_driver(r, sys, knob))
			skipped = knob->type & ~DRIVER;
		else if (!(knob->type & DRIVER) && knob->type != skipped)
			replay_knob(r, sys, knob);
	}
	return 0;
}

static const struct part sysfs = {
	.name = "the settings in sysfs",
	.save = save_sysfs,
	.replay[STEP_SETTINGS] = replay_sysfs,
};

register_part(sysfs);
