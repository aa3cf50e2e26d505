// SPDX-License-Identifier: GPL-2.0
/* An update with --pid alone. All other processes end, and the next kernel boots. */
#include <errno.h>
#include <linux/reboot.h>
#include <string.h>
#include <sys/reboot.h>
#include <unistd.h>

#include "boot/boot.h"
#include "boot/volume.h"
#include "boot/watchdog.h"
#include "lib/process.h"
#include "plan/restart.h"
#include "save/processes.h"
#include "save/save.h"
#include "save/served.h"
#include "worker/check.h"
#include "worker/kernels.h"
#include "worker/phases.h"

static void list_process_trees(struct record *rec)
{
	size_t count;
	struct process *trees __autofree = process_trees(&rec->pids, &count);

	list_clear(&rec->processes);
	for (size_t i = 0; i < count; i++) {
		char *unit __autofree = cgroup_home_unit(rec, trees[i].pid);

		list_process(rec, &trees[i], unit);
	}
}

/* What the kept processes use, and a boot would not bring back. */
static void check_hazards(struct record *rec)
{
	served_check(rec);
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
	if ((rec->dry_run && shutdown_plan(rec)) || check_processes(rec))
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
	served_check(rec);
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
	{ PHASE_CHECK,	check,			NULL },
	{ PHASE_MOVE,	cgroup_move_out,	cgroup_move_back },
	{ PHASE_LOAD,	kernels_load,		kernels_unload },
	{ PHASE_PLAN,	plan,			NULL },
	{ PHASE_STOP,	units_stop,		units_restart },
	{ PHASE_SYNC,	flush,			NULL },
	{ PHASE_QUIESCE,	jump,			stay },
	{}
};
