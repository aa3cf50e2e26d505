// SPDX-License-Identifier: GPL-2.0
/* The AppArmor profiles that kept processes have, and that a boot would not load. */
#include <string.h>

#include "boot/boot.h"
#include "record/blocker.h"

/* As /proc shows it: "unconfined", or profiles that "//&" joins, and then a mode. */
static char *label_of(pid_t pid)
{
	char *path __autofree = format("/proc/%d/attr/apparmor/current", pid);
	char *label = read_file(path), *mode = label ? strrchr(label, '(') : NULL;

	if (mode && mode > label) {
		mode[-1] = '\0';
		return label;
	}
	free(label);
	return NULL;
}

/* The names of the profiles that a boot loads, each between two newlines. */
static char *profiles_of_boot(void)
{
	char *names __autofree = NULL;

	/* It fails for any file that it cannot read, and lists the others all the same. */
	run(&names, "apparmor_parser", "--names", "--", "/etc/apparmor.d");
	return format("\n%s\n", names);
}

static void check_label(struct record *rec, pid_t pid, char **known)
{
	char *label __autofree = label_of(pid);
	struct blocker where = { .kind = BLOCKER_TASK, .pid = pid };

	for (char *name = label, *next; name; name = next) {
		char *line __autofree = NULL, *reason __autofree = NULL;

		next = strstr(name, "//&");
		if (next) {
			*next = '\0';
			next += strlen("//&");
		}
		*known = *known ?: profiles_of_boot();
		line = format("\n%s\n", name);
		/* The kernel refuses those that complain mode has made up. */
		if (strstr(*known, line) || !strcmp(name, "unconfined") || strstr(name, "//null-"))
			continue;
		reason = format("it has the AppArmor profile %s, which a boot would not load. Put that in /etc/apparmor.d",
				name);
		record_block_process(rec, where, reason);
	}
}

void profiles_check(struct record *rec)
{
	char *known __autofree = NULL;

	for_each(process, &rec->processes)
		check_label(rec, process->pid, &known);
}
