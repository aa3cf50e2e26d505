// SPDX-License-Identifier: GPL-2.0
/*
 * The affinities of interrupts. Their numbers change, so each is known by its handlers' names.
 * Those that share their names are told apart by their PCI devices, and then by their order.
 */
#include <errno.h>
#include <string.h>

#include "machine/settings/knobs.h"

#define DEFAULT_AFFINITY	"irq/default_smp_affinity"

/* An AFFINITY is a knob that has the interrupt's name in place of a path. */
enum { DEFAULT, AFFINITY };

/* Returns the names of each interrupt's handlers, with its number as their type. */
static struct items find_handlers(int sys)
{
	struct items paths __autoitems = find_paths(sys, "kernel/irq/*/actions");
	struct items handlers = {};

	items_for_each(path, paths) {
		char *names __autofree = read_at(sys, path->data);

		if (names && *names)
			items_add_text(&handlers, atoi(path->data + strlen("kernel/irq/")), names);
	}
	return handlers;
}

/* Returns the address of the PCI device whose message signals the interrupt, or "none". */
static char *device_of(struct items messages, uint32_t irq)
{
	items_for_each(path, messages) {
		const char *address = path->data + strlen("bus/pci/devices/");

		if (strtoul(basename(path->data), NULL, 10) == irq)
			return must(strndup(address, strcspn(address, "/")));
	}
	return format("none");
}

static char *name_of(struct items handlers, struct items messages, const struct item *irq)
{
	char *device __autofree = NULL;
	int earlier = 0;

	items_for_each(other, handlers) {
		char *others __autofree = NULL;

		if (other == irq || strcmp(other->data, irq->data))
			continue;
		device = device ?: device_of(messages, irq->type);
		others = device_of(messages, other->type);
		earlier += other->type < irq->type && !strcmp(device, others);
	}
	return device ? format("%s (%d of %s)", irq->data, earlier, device) :
			format("%s", irq->data);
}

/* Returns knobs that have an interrupt's name for a path, and its affinity's path for a value. */
static struct items find_irqs(int sys)
{
	struct items messages __autoitems = find_paths(sys, "bus/pci/devices/*/msi_irqs/*");
	struct items handlers __autoitems = find_handlers(sys);
	struct items irqs = {};

	items_for_each(irq, handlers) {
		char *file __autofree = format("irq/%u/smp_affinity_list", irq->type);
		char *name __autofree = name_of(handlers, messages, irq);

		knob_add(&irqs, 0, name, file);
	}
	return irqs;
}

static const char *affinity_of(struct items irqs, const char *name)
{
	items_for_each(irq, irqs)
		if (!strcmp(irq->data, name))
			return knob_value(irq);
	return NULL;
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
