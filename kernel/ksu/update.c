// SPDX-License-Identifier: GPL-2.0
/* The old kernel's phases, up to the jump or back, and the dry run of them. */

#define pr_fmt(fmt) "ksu: " fmt

#include <linux/freezer.h>
#include <linux/ksu.h>
#include <linux/ksu_notify.h>
#include <linux/slab.h>
#include <linux/stop_machine.h>
#include <linux/syscalls.h>
#include <linux/utsname.h>
#include <ksu/engine/access.h>
#include <ksu/engine/fallback.h>
#include <ksu/engine/mark.h>
#include <ksu/image/frames.h>
#include <ksu/kinds/clock.h>
#include <ksu/kinds/gate.h>
#include <ksu/kinds/watchdog.h>

#include "../rcu/rcu.h"
#include "engine/fault.h"
#include "engine/phases.h"
#include "engine/target.h"
#include "image/dump.h"
#include "image/header.h"
#include "kinds/fs/requests.h"
#include "kinds/task/park.h"
#include "kinds/task/tree.h"
#include "update.h"

struct ksu_blockers ksu_last_refusal = KSU_BLOCKERS_INIT(ksu_last_refusal);

/**
 * struct ksu_update - one update or dry run
 * @save: What the engine and the kinds work on.
 * @tree: The kept tasks.
 * @dump: Where a dry run copies its image to, or NULL.
 * @target: The kernel that has been checked, with a reference. A dry run has none.
 * @for_pause: The caller returns to user space before the update is completed.
 * @others_frozen: The processes that are not kept have been frozen.
 */
struct ksu_update {
	struct ksu_save save;
	struct ksu_tree tree;
	struct ksu_dump *dump;
	struct ksu_target *target;
	bool for_pause;
	bool others_frozen;
};

/* Does the slow work that can be done while everything still runs. */
static void prepare(struct ksu_update *u)
{
	ksys_sync();
	ksu_save_prepare(&u->save);
	ksu_watchdogs_stop(&u->save);
}

/* Parks the kept tasks and freezes all others. The pause begins here. */
static void quiesce(struct ksu_update *u)
{
	struct ksu_save *s = &u->save;

	ksu_header()->quiesce_ns = cpu_to_le64(ktime_get_ns());
	/* Since the system was marked, the kernel may have started a helper, such as modprobe. */
	if (u->for_pause)
		ksu_mark_system(KSU_MARK_KEEP);
	if (ksu_park_all(s))
		ksu_refuse(s, "the update was interrupted by a signal");
	if (ksu_save_blocked(s))
		return;

	/* Some file systems cannot be frozen. Sync them while their daemons still run. */
	ksu_disks_sync(s);
	if (ksu_save_blocked(s))
		return;

	/* From here on, no other process signals the kept tasks or writes to their files. */
	u->others_frozen = !freeze_processes();
	if (!u->others_frozen)
		ksu_refuse(s, "a process that is not kept did not freeze; the kernel log names it");
}

/* Saves the tasks and all that they lead to. It goes on past blockers, to find them all. */
static void save(struct ksu_update *u)
{
	struct ksu_save *s = &u->save;

	ksu_header()->save_ns = cpu_to_le64(ktime_get_ns());
	ksu_notify_quiet_save(s);
	ksu_tree_save(s, &u->tree);
	ksu_disconnects_apply(s, &u->tree);
	ksu_ties_save(s);
	ksu_save_run_queue(s, KSU_QUEUE_LATER);

	ksu_save_stages(s, KSU_STAGE_FIRST, KSU_STAGE_SOCKETS);
	ksu_gate_close(s);
	ksu_save_stages(s, KSU_STAGE_CONNECTIONS, KSU_STAGE_LAST);
	ksu_save_run_queue(s, KSU_QUEUE_LAST);
}

static void check_room(struct ksu_update *u)
{
	ksu_machine_check_room(&u->save);
}

static void keep_fallback(struct ksu_update *u)
{
	ksu_fallback_save(&u->save, &ksu_header()->fallback);
}

static void clean_disks(struct ksu_update *u)
{
	ksu_disks_freeze(&u->save);
}

static int seal_stopped(void *data)
{
	struct ksu_update *u = data;

	ksu_save_run_queue(&u->save, KSU_QUEUE_SEAL);
	ksu_clock_save(&ksu_header()->clock);
	return 0;
}

/* Timers go on firing until the jump, so what they change is read with the machine stopped. */
static void seal(struct ksu_update *u)
{
	ksu_refuse_error(&u->save, stop_machine(seal_stopped, u, NULL), "stop the machine");
}

static void complete_header(struct ksu_update *u)
{
	struct ksu_header *header = ksu_header();

	ksu_save_end_image(&u->save);
	header->nr_processes = cpu_to_le32(u->tree.nr_processes);
	header->nr_threads = cpu_to_le32(u->tree.nr_tasks);
	header->nr_files = cpu_to_le32(u->save.nr_files);
	strscpy(header->release, init_utsname()->release, sizeof(header->release));
}

/* Reads the image back as the next kernel will, while an error in it still costs nothing. */
static void verify(struct ksu_update *u)
{
	char why[KSU_REASON_LEN];
	struct ksu_source source;
	struct ksu_image image = {};
	const char *reason;

	complete_header(u);
	reason = ksu_header_read(&source, &image, ksu_kind_validate, why);
	if (reason)
		ksu_refuse(&u->save, "the image could not be restored: %s", reason);
	else if (u->dump)
		ksu_dump_take(u->dump, &source);
	ksu_image_free(&image);
	ksu_header_close(&source);
}

typedef void (*phase_t)(struct ksu_update *u);

/* With KSU_SAVE_PAUSE, user space runs between these two lists. */
static const phase_t first_phases[] = {
	prepare,
	quiesce,
	save,
	NULL
};

static const phase_t last_phases[] = {
	check_room,
	keep_fallback,
	clean_disks,
	seal,
	verify,
	NULL
};

/* Undoes as many of the phases as have run, and lets all processes go on. */
static void roll_back(struct ksu_update *u)
{
	ksu_save_run_queue(&u->save, KSU_QUEUE_UNDO);
	ksu_save_discard(&u->save);
	ksu_tree_put(&u->tree);
	if (u->others_frozen) {
		/* After a pause, this need not be the task that has frozen them. */
		current->flags |= PF_SUSPEND_TASK;
		thaw_processes();
	}
	ksu_unpark_all();
}

/* Returns whether the update can go on. */
static bool run_phases(struct ksu_update *u, const phase_t *phase)
{
	struct ksu_save *s = &u->save;

	for (; *phase && !ksu_save_blocked(s); phase++) {
		(*phase)(u);
		if (!ksu_save_blocked(s) && ksu_should_fail())
			ksu_refuse(s, "a failure was injected after the phase %ps", *phase);
	}
	return !ksu_save_blocked(s);
}

static void refuse_kept_caller(struct ksu_save *s)
{
	s->where = (struct ksu_where){ .kind = KSU_BLOCKER_TASK, .task = current };
	if (ksu_task_is_kept(current))
		ksu_refuse(s, "the process that calls reboot() cannot be kept");
	s->where = (struct ksu_where){};
}

/* Rolls back an update that has a blocker, and frees it. */
void ksu_update_abort(struct ksu_update *u)
{
	lockdep_assert_held(&ksu_lock);

	roll_back(u);
	rcu_unexpedite_gp();
	ksu_blockers_log(&ksu_last_refusal);
	ksu_target_put(u->target);
	kfree(u);
}

/**
 * ksu_update_begin() - pause and save the marked processes
 * @image: The next kernel. The caller holds the kexec lock.
 * @for_pause: Whether this is for KSU_SAVE_PAUSE.
 *
 * Return: The update, which must be completed or aborted. If it is refused, this
 * returns ERR_PTR(-EBUSY), and everything runs on as before.
 */
struct ksu_update *ksu_update_begin(struct kimage *image, bool for_pause)
{
	struct ksu_update *u = kzalloc(sizeof(*u), GFP_KERNEL);

	ksu_blockers_clear(&ksu_last_refusal);
	if (!u)
		return ERR_PTR(-ENOMEM);
	if (!ksu_save_begin(&u->save, &ksu_last_refusal, false)) {
		ksu_blockers_log(&ksu_last_refusal);
		kfree(u);
		return ERR_PTR(-EBUSY);
	}

	/* Freezing a file system waits for grace periods, and so does stopping a device. */
	rcu_expedite_gp();
	u->for_pause = for_pause;
	u->target = ksu_target_get(image);
	ksu_target_check(&u->save, image);
	ksu_machine_check(&u->save);
	refuse_kept_caller(&u->save);
	if (run_phases(u, first_phases))
		return u;
	ksu_update_abort(u);
	return ERR_PTR(-EBUSY);
}

struct ksu_save *ksu_update_save(struct ksu_update *u)
{
	return &u->save;
}

/* Returns true if the image is sealed, and all that is left to do is the jump to @image. */
bool ksu_update_complete(struct ksu_update *u, struct kimage *image)
{
	if (image->ksu != u->target)
		ksu_refuse(&u->save, "another kernel has been loaded during the pause");
	if (!run_phases(u, last_phases)) {
		ksu_update_abort(u);
		return false;
	}

	ksu_target_skip_hash(image);
	ksu_header()->jump_ns = cpu_to_le64(ktime_get_ns());
	ksu_header_seal(ksu_target_nonce());
	pr_info("saved %u processes, and kept %lu pages\n", u->tree.nr_processes,
		ksu_frames_count());
	ksu_save_end(&u->save);
	return true;
}

/* Runs the phases that change nothing. Only the kept tasks are paused. */
static int run_dry_phases(struct ksu_update *u)
{
	int err = ksu_park_all(&u->save);

	if (err)
		return err;
	save(u);
	check_room(u);
	ksu_save_run_queue(&u->save, KSU_QUEUE_SEAL);
	if (!ksu_save_blocked(&u->save))
		verify(u);
	return 0;
}

/**
 * ksu_dry_run() - find all that would block an update
 * @blockers: The list to add the blockers to.
 * @target: The next kernel, or NULL to assume one like this.
 * @dump: Gets a copy of the image if nothing blocks.
 *
 * Return: 0, or an errno if the dry run could not be made.
 */
int ksu_dry_run(struct ksu_blockers *blockers, const struct ksu_save_attr *target,
		struct ksu_dump *dump)
{
	struct ksu_update u = { .dump = dump };
	struct ksu_save *s = &u.save;
	struct ksu_manifest *manifest = NULL;
	int err;

	if (!ksu_save_begin(s, blockers, true))
		return 0;

	err = target ? ksu_target_try(s, target, &manifest) : 0;
	ksu_machine_check(s);
	ksu_watchdogs_stop(s);
	/* No task is paused for a kernel or a machine that could not take any update. */
	if (!err && !ksu_save_blocked(s))
		err = run_dry_phases(&u);
	roll_back(&u);
	kvfree(manifest);
	return err;
}
