// SPDX-License-Identifier: GPL-2.0
/*
 * Refuses iSCSI. Its sessions are connections of the kernel's own, which end with it. Each target
 * is one blocker, however many sessions and disks it has, and whatever multipath makes of those.
 */
#include <string.h>

#include "machine/disks/internal.h"

#define SESSIONS	"/sys/class/iscsi_session/*"

bool is_on_iscsi(const char *name)
{
	char *dir __autofree = NULL;
	glob_t lower __autoglob = glob_paths("/sys/block/%s/slaves/*", name);

	dir = lower.gl_pathc ? real_path("%s", lower.gl_pathv[0]) :
			       real_path("/sys/block/%s", name);
	return dir && matches_any_of("*/session[0-9]*/*", dir);
}

static char *target_of(const char *session)
{
	return read_attribute(session, "targetname") ?: format("%s", basename(session));
}

static void refuse_target(struct machine_save *s, const glob_t *sessions, const char *target)
{
	char *names __autofree = NULL;

	for (size_t i = 0; i < sessions->gl_pathc; i++) {
		char *its __autofree = target_of(sessions->gl_pathv[i]);
		glob_t disks __autoglob = glob_paths("%s/device/target*/*/block/*",
						     sessions->gl_pathv[i]);

		for (size_t j = 0; !strcmp(its, target) && j < disks.gl_pathc; j++)
			append(&names, "%s%s", names ? ", " : "", basename(disks.gl_pathv[j]));
	}
	machine_refuse(s, "the iSCSI target %s (%s) is logged in, which cannot be carried. Unmount and deactivate all that is on it, and run iscsiadm --mode node --targetname %s --logout",
		       target, names ?: "no disks", target);
}

void iscsi_check(struct machine_save *s)
{
	glob_t sessions __autoglob = glob_paths(SESSIONS);

	for (size_t i = 0; i < sessions.gl_pathc; i++) {
		char *target __autofree = target_of(sessions.gl_pathv[i]);

		refuse_target(s, &sessions, target);
	}
}
