// SPDX-License-Identifier: GPL-2.0
/* An update of the whole system. The worker is carried with it, and concludes it. */
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "advice/advice.h"
#include "boot/boot.h"
#include "input/initrd.h"
#include "input/installed.h"
#include "lib/process.h"
#include "lib/syscalls.h"
#include "lib/systemd.h"
#include "plan/plan.h"
#include "plan/restart.h"
#include "plan/supervision.h"
#include "plan/timeouts.h"
#include "record/blocker.h"
#include "record/file.h"
#include "record/losses.h"
#include "record/outcome.h"
#include "save/processes.h"
#include "save/served.h"
#include "system/system.h"
#include "worker/check.h"
#include "worker/crash_kernel.h"
#include "worker/kernels.h"
#include "worker/phases.h"

#define UDEV_QUEUE		"/run/udev/queue"
#define UDEV_PATIENCE_S		10
#define NOTIFY_PATIENCE_S	10
/* The fallback gets ten times the deadline, after the next kernel has had it once. */
#define DEADLINES		11
#define SPARE_S			600

/*
 * Whether a blocker was dropped because it will be gone. The kernel does not verify an
 * image that has blockers, so the check must then be made again.
 */
static bool excused;

static int check_disconnects(struct record *rec)
{
	for_each(disconnect, &rec->disconnects) {
		char *unit __autofree = process_unit(disconnect->pid);

		if (plan_stops(rec, unit))
			return reject_or_fail(rec, "--disconnect: pid %d is not kept; name the end that is",
					      disconnect->pid);
	}
	return 0;
}

/* The first release's command could carry services into a new boot, and today's cannot. */
static int refuse_old_kernel(struct record *rec)
{
	record_block(rec, BLOCKER_SYSTEM,
		     "Linux %s is too old to carry the whole system. Install version 0.1 of the package ksu, make this one update with it, and then upgrade the package again. Or name the processes to keep with --pid, or reboot",
		     rec->from.release);
	return conclude_if_blocked(rec);
}

static int check(struct record *rec)
{
	if (ksu_is_too_old())
		return refuse_old_kernel(rec);
	check_kexec_and_cgroups(rec);
	if (plan_make(rec) || check_disconnects(rec))
		return -1;
	list_kept_processes(rec);
	if (check_processes(rec))
		return -1;
	kernels_check_command_lines(rec);
	check_loader(rec);
	crash_kernel_check(rec);
	served_check(rec);
	return advise_on_check(rec, &excused) ?: check_conclude(rec);
}

static int stop(struct record *rec)
{
	return units_hold(rec) ?: units_stop(rec);
}

/* An event that is being handled holds a disk open, or is about to rename an interface. */
static void await_udev(struct record *rec)
{
	int64_t deadline = monotonic_us() + UDEV_PATIENCE_S * USEC_PER_SEC;

	while (!access(UDEV_QUEUE, F_OK) && monotonic_us() < deadline)
		usleep(POLL_US);
	if (!access(UDEV_QUEUE, F_OK))
		record_warn(rec, "udevd was still busy after %d seconds", UDEV_PATIENCE_S);
}

static int check_again(struct record *rec)
{
	struct kernel_files next = kernels_next();

	if (!system_check(rec, next.kernel, next.initrd, -1))
		return fail_if_blocked(rec);
	return rec->message ? -1 : fail(rec, "cannot check the processes: %m");
}

static int prepare(struct record *rec)
{
	await_udev(rec);
	if (supervision_suspend(rec) || (excused && check_again(rec)))
		return -1;
	/* The initrds would otherwise be carried. */
	kernels_close();
	remember_initrd_use();
	addresses_remember();
	/* What is written now need not be written during the pause. */
	sync();
	timeouts_await(rec);
	if (plan_refresh(rec) || crash_kernel_remember(rec))
		return -1;
	list_kept_processes(rec);
	served_check(rec);
	return fail_if_blocked(rec);
}

/* The clock runs on through the pause, and RuntimeMaxSec= is not meant for that. */
static void extend_time_limit(struct record *rec)
{
	int64_t deadline = rec->deadline_s > 0 ? rec->deadline_s : KSU_MAX_DEADLINE;

	sd_notifyf(false, "EXTEND_TIMEOUT_USEC=%lld",
		   (DEADLINES * deadline + SPARE_S) * USEC_PER_SEC);
	sd_notify_barrier(false, NOTIFY_PATIENCE_S * USEC_PER_SEC);
}

static int jump(struct record *rec)
{
	if (!named_processes_are_alive(rec))
		return fail(rec, "a process to keep has exited");
	/* A daemon-reload since the last phase would have turned the watchdogs on again. */
	if (supervision_turn_off(rec))
		return -1;
	systemd_disconnect();
	extend_time_limit(rec);
	return system_jump(rec);
}

static void stay(struct record *rec __attr(unused))
{
	system_unmark();
}

/* In either kernel. It may run a second time, if the worker dies in it. */
static void resume(struct record *rec)
{
	units_restart(rec);
	supervision_resume(rec);
}

const struct phase system_phases[] = {
	{ PHASE_CHECK,	check,		NULL },
	{ PHASE_LOAD,	kernels_load,	kernels_unload },
	{ PHASE_STOP,	stop,		resume },
	{ PHASE_SYNC,	prepare,	NULL },
	{ PHASE_QUIESCE,	jump,		stay },
	{}
};

/* Or in the fallback. */
void conclude_in_next_kernel(struct record *rec)
{
	if (!rec->restored) {
		outcome_note_boot(rec);
		/* The log may have wrapped by the time that the units have started. */
		kernel_log_heed(rec);
		record_save(rec);
	}
	forget_reboot_request();
	resume(rec);
	crash_kernel_reload(rec);
	losses_find(rec);
	failures_find(rec);
	outcome_judge(rec);
}
