// SPDX-License-Identifier: GPL-2.0
/* Settings that wait on the disk for the next boot, and with which the restore could fail. */
#include <string.h>

#include "boot/boot.h"
#include "lib/systemd.h"
#include "record/blocker.h"

/* The kernel lifts most limits for a restore. These would also stop the boot, or other tasks. */
static const char *const strict_sysctls[] = {
	"fs/nr_open",
	"kernel/sched_rt_period_us",
	"kernel/sched_rt_runtime_us",
	"vm/overcommit_kbytes",
	"vm/overcommit_memory",
	"vm/overcommit_ratio",
};

/* Leaves @value as it is unless a line of @files sets @name. The last such line counts. */
static void find_sysctl(const char *files, const char *name, long long *value)
{
	char *lines __autofree = format("%s", files);

	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
		char *key = line + strspn(line, "- \t/"), *equals = strchr(key, '=');

		if (!equals)
			continue;
		key[strcspn(key, " \t=")] = '\0';
		for (char *dot = key; (dot = strchr(dot, '.'));)
			*dot = '/';
		if (!strcmp(key, name))
			*value = strtoll(equals + 1, NULL, 0);
	}
}

static void check_sysctl(struct record *rec, const char *files, const char *name)
{
	char *path __autofree = format("/proc/sys/%s", name);
	char *text __autofree = read_file(path);
	long long now, next;

	if (!text)
		return;
	now = atoll(text);
	next = now;
	find_sysctl(files, name, &next);
	if (next == now)
		return;
	record_block(rec, BLOCKER_SYSTEM,
		     "the next boot would change %s from %lld to %lld, and kept processes might not fit. Make sysctl.d agree with it",
		     path, now, next);
}

static void check_sysctls(struct record *rec)
{
	char *files __autofree = NULL;

	if (run(&files, "/usr/lib/systemd/systemd-sysctl", "--cat-config"))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(strict_sysctls); i++)
		check_sysctl(rec, files, strict_sysctls[i]);
}

static void check_restore_unit(struct record *rec)
{
	struct sd_bus_message *reply __automessage = NULL;
	const char *state = "";

	if (!systemd_call(&reply, "GetUnitFileState", "s", RESTORE_UNIT))
		sd_bus_message_read(reply, "s", &state);
	/* A mask in /run, which is "masked-runtime", ends with this boot. */
	if (!strcmp(state, "masked") ||
	    strstr(rec->next.command_line, "systemd.mask=" RESTORE_UNIT))
		record_block(rec, BLOCKER_SYSTEM,
			     RESTORE_UNIT " would be masked, so nothing would be restored");
}

void settings_check(struct record *rec)
{
	check_sysctls(rec);
	check_restore_unit(rec);
}
