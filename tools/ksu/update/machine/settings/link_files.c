// SPDX-License-Identifier: GPL-2.0
/*
 * The settings that the links of other network namespaces have in sysfs. A mount of that shows
 * the links of only one namespace, so sysfs.c has only those of the initial one.
 */
#include <errno.h>

#include "machine/settings/knobs.h"

static void save_link_files(struct machine_save *s)
{
	int sys __autofd = -1;

	if (is_initial(s->ns))
		return;
	sys = mount_to_save(s, "sysfs");
	knobs_save(s, sys, 0, LINK_FILES, "");
}

/* The series differ in which kinds of link have byte queue limits. */
static int replay_link_files(struct machine_replay *r, struct items knobs)
{
	int sys __autofd = -1;

	if (!knobs.len)
		return 0;
	sys = mount_to_replay(r, "sysfs");
	if (sys < 0)
		return -1;
	items_for_each(knob, knobs)
		if (knob_replay(sys, knob) && errno != ENOENT)
			replay_lose(r, "/sys/%s cannot be set to %s: %m", knob->data,
				    knob_value(knob));
	return 0;
}

static const struct part link_files = {
	.name = "the settings of links in sysfs",
	.per_namespace = true,
	.save = save_link_files,
	.replay[STEP_SETTINGS] = replay_link_files,
};

register_part(link_files);
