// SPDX-License-Identifier: GPL-2.0
/* An update with --pid alone. All other processes end, and the next kernel boots. */
#include <errno.h>
#include <linux/reboot.h>
#include <string.h>
#include <sys/reboot.h>
#include <unistd.h>

#include "boot/boot.h"
#include "boot/volume.h"
#include "worker/check.h"
#include "worker/kernels.h"
#include "worker/phases.h"
#include "worker/processes.h"
#include "worker/restart.h"
#include "worker/save.h"
#include "worker/watchdog.h"

/* What the kept processes use, and a boot would not bring back. */
static void check_hazards(struct record *rec)
{
	volumes_check(rec);
	tmpfs_check(rec);
	addresses_check(rec);
	profiles_check(rec);
	settings_check(rec);
}

static int check(struct record *rec)
{
	check_kexec_and_cgroups(rec);
	list_process_trees(rec);
	if ((record_is_dry_run(rec) && shutdown_plan(rec)) || check_processes(rec))
		return -1;
	check_hazards(rec);
	watchdogs_check(rec);
	return check_conclude(rec);
}

static int plan(struct record *rec)
{
	list_process_trees(rec);
	return shutdown_plan(rec);
}

/* What is written now need not be written during the pause. */
static int flush(struct record *rec)
{
	sync();
	list_process_trees(rec);
	volumes_check(rec);
	return fail_if_blocked(rec);
}

static int jump(struct record *rec)
{
	int error;

	if (ksu_mark(rec))
		return errno == ESRCH ? fail(rec, "a process to keep has exited") :
					fail(rec, "cannot mark the processes: %m");
	watchdogs_stop(rec);
	if (fail_if_blocked(rec))
		return -1;
	reboot(LINUX_REBOOT_CMD_KEXEC);
	error = errno;
	if (error == EBUSY && ksu_explain_refusal(rec) > 0)
		return fail(rec, "the kernel refused at the last moment");
	return fail(rec, "cannot start the new kernel: %s", strerror(error));
}

static void stay(struct record *rec)
{
	watchdogs_start(rec);
	ksu_unmark(rec);
}

const struct phase pid_phases[] = {
	{ "check",	check,			NULL },
	{ "move",	cgroup_move_out,	cgroup_move_back },
	{ "load",	kernels_load,		kernels_unload },
	{ "plan",	plan,			NULL },
	{ "stop",	units_stop,		units_restart },
	{ "sync",	flush,			NULL },
	{ "quiesce",	jump,			stay },
	{}
};
