// SPDX-License-Identifier: GPL-2.0
/* An update of the whole system. The worker is carried with it, and concludes it. */
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "boot/boot.h"
#include "common/initrd.h"
#include "common/losses.h"
#include "common/outcome.h"
#include "common/pending.h"
#include "common/process.h"
#include "common/systemd.h"
#include "system/system.h"
#include "worker/check.h"
#include "worker/kernels.h"
#include "worker/mounts.h"
#include "worker/phases.h"
#include "worker/plan.h"
#include "worker/processes.h"
#include "worker/restart.h"
#include "worker/supervision.h"

#define UDEV_QUEUE		"/run/udev/queue"
#define UDEV_PATIENCE_S		10
#define NOTIFY_PATIENCE_S	10
/* The fallback gets ten times the deadline, after the next kernel has had it once. */
#define DEADLINES		11
#define SPARE_S			600

/*
 * Whether a blocker was dropped because it will be gone. The kernel does not verify an
 * image that has blockers, and names only one of the processes that share an object.
 */
static bool excused;

static void excuse_blockers(struct record *rec)
{
	json_object *blockers = get(rec->json, "/blockers");

	for (size_t i = json_object_array_length(blockers); i--;) {
		const char *unit = get_text(json_object_array_get_idx(blockers, i), "/unit");

		if (entry_is(plan_entry(rec, unit), "stop")) {
			json_object_array_del_idx(blockers, i, 1);
			excused = true;
		}
	}
}

static int check_disconnects(struct record *rec)
{
	json_object *disconnects = get(rec->json, "/disconnects"), *item;

	for_each_item(item, disconnects) {
		char *unit __autofree = process_unit(get_number(item, "/pid"));

		if (entry_is(plan_entry(rec, unit), "stop"))
			return reject_or_fail(rec, "--disconnect: pid %s is not kept; name the end that is",
					      get_text(item, "/pid"));
	}
	return 0;
}

static int check(struct record *rec)
{
	check_kexec_and_cgroups(rec);
	if (plan_make(rec) || check_disconnects(rec))
		return -1;
	list_kept_processes(rec);
	if (check_processes(rec))
		return -1;
	excuse_blockers(rec);
	plan_blame(rec);
	kernels_check_command_lines(rec);
	check_loader(rec);
	served_check(rec);
	return check_conclude(rec);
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
	return get(rec->json, "/message") ? -1 : fail(rec, "cannot check the processes: %m");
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
	if (plan_refresh(rec))
		return -1;
	list_kept_processes(rec);
	served_check(rec);
	return fail_if_blocked(rec);
}

/* The clock runs on through the pause, and RuntimeMaxSec= is not meant for that. */
static void extend_time_limit(struct record *rec)
{
	int64_t deadline = get_number(rec->json, "/fallback/deadline_s") ?: KSU_MAX_DEADLINE;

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
	{ "check",	check,		NULL },
	{ "load",	kernels_load,	kernels_unload },
	{ "stop",	stop,		resume },
	{ "sync",	prepare,	NULL },
	{ "quiesce",	jump,		stay },
	{}
};

/* Or in the fallback. */
void conclude_in_next_kernel(struct record *rec)
{
	if (!get(rec->json, "/kept")) {
		outcome_note_boot(rec);
		/* The log may have wrapped by the time that the units have started. */
		kernel_log_heed(rec);
		record_save(rec);
	}
	forget_reboot_request();
	resume(rec);
	losses_find(rec);
	failures_find(rec);
	outcome_judge(rec);
}
