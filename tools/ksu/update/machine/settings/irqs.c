// SPDX-License-Identifier: GPL-2.0
/* The affinities of interrupts. Their numbers change, so each is known by its handlers' names. */
#include <errno.h>
#include <string.h>

#include "machine/settings/knobs.h"

#define DEFAULT_AFFINITY	"irq/default_smp_affinity"

/* An AFFINITY is a knob that has the names of the handlers in place of a path. */
enum { DEFAULT, AFFINITY };

/* Returns knobs that have those names for a path, and the path of the affinity for a value. */
static struct items find_irqs(int sys)
{
	struct items paths __autoitems = find_paths(sys, "kernel/irq/*/actions");
	struct items irqs = {};

	items_for_each(path, paths) {
		char *file __autofree = format("irq/%d/smp_affinity_list",
					       atoi(path->data + strlen("kernel/irq/")));
		char *names __autofree = read_at(sys, path->data);

		if (names && *names)
			knob_add(&irqs, 0, names, file);
	}
	return irqs;
}

/* Returns the path of the affinity, unless the @names fit no interrupt or several. */
static const char *affinity_of(struct items irqs, const char *names)
{
	const char *path = NULL;

	items_for_each(irq, irqs) {
		if (strcmp(irq->data, names))
			continue;
		if (path)
			return NULL;
		path = knob_value(irq);
	}
	return path;
}

static void save_irqs(struct machine_save *s)
{
	int proc __autofd = mount_to_save(s, "proc"), sys __autofd = mount_to_save(s, "sysfs");
	struct items irqs __autoitems = find_irqs(sys);

	knobs_save(s, proc, DEFAULT, DEFAULT_AFFINITY, "");
	items_for_each(irq, irqs) {
		char *cpus __autofree = read_at(proc, knob_value(irq));

		if (cpus)
			knob_add(&s->items, AFFINITY, irq->data, cpus);
	}
}

static void replay_affinity(struct machine_replay *r, int proc, const char *path,
			    const struct item *knob)
{
	char *now __autofree = path ? read_at(proc, path) : NULL;

	if (!now || !strcmp(now, knob_value(knob)) || !write_at(proc, path, knob_value(knob)))
		return;
	/* The kernel manages that interrupt itself, so nobody has set its affinity. */
	if (errno != EIO && errno != EPERM && errno != EACCES)
		replay_warn(r, "cannot set the affinity of %s to %s: %m", knob->data,
			    knob_value(knob));
}

static int replay_irqs(struct machine_replay *r, struct items knobs)
{
	int proc __autofd = mount_to_replay(r, "proc"), sys __autofd = mount_to_replay(r, "sysfs");
	struct items irqs __autoitems = find_irqs(sys);

	if (proc < 0 || sys < 0)
		return -1;
	if (is_overridden(r, DEFAULT_AFFINITY))
		return 0;
	items_for_each(knob, knobs)
		replay_affinity(r, proc,
				knob->type == DEFAULT ? knob->data : affinity_of(irqs, knob->data),
				knob);
	return 0;
}

/* Links request their interrupts as they come up, and a CPU that goes offline moves some. */
static const struct part irq_affinities = {
	.name = "the affinities of interrupts",
	.save = save_irqs,
	.replay[STEP_ONE_WAY] = replay_irqs,
};

register_part(irq_affinities);
