// SPDX-License-Identifier: GPL-2.0
/* The old kernel's half of an update, from reboot() to the jump or back. */

#define pr_fmt(fmt) "ksu: " fmt

#include <linux/freezer.h>
#include <linux/ksu.h>
#include <linux/rhashtable.h>
#include <linux/slab.h>
#include <linux/stop_machine.h>
#include <linux/syscalls.h>
#include <linux/utsname.h>
#include <ksu/engine/fallback.h>
#include <ksu/image/frames.h>

#include "../rcu/rcu.h"
#include "engine/disks.h"
#include "image/dump.h"
#include "engine/fault.h"
#include "image/header.h"
#include "engine/machine.h"
#include "engine/mark.h"
#include "kinds/task/park.h"
#include "kinds/fs/requests.h"
#include "image/reader.h"
#include "engine/target.h"
#include "kinds/task/tree.h"
#include "update.h"
#include "engine/save.h"

DEFINE_MUTEX(ksu_lock);
struct ksu_blockers ksu_last_refusal = KSU_BLOCKERS_INIT(ksu_last_refusal);

struct update {
	struct ksu_walk walk;
	struct ksu_tree tree;
	struct ksu_dump *dump;
	bool others_frozen;
};

/* The slow work that can be done while everything still runs. */
static void prepare(struct update *u)
{
	const struct ksu_kind *kind;

	ksys_sync();
	ksu_for_each_kind(kind) {
		if (kind->prepare)
			kind->prepare(&u->walk.save);
		u->walk.save.where = (struct ksu_where){};
	}
}

static void quiesce(struct update *u)
{
	struct ksu_save *s = &u->walk.save;

	ksu_header()->quiesce_ns = cpu_to_le64(ktime_get_ns());
	if (ksu_park_all(s))
		ksu_refuse(s, "the update was interrupted by a signal");
	if (ksu_save_blocked(s))
		return;

	/* For the file systems that cannot be frozen, while their daemons still run. */
	ksu_disks_sync(s);
	if (ksu_save_blocked(s))
		return;

	/* From here on, nobody else signals or writes to the kept tasks. */
	u->others_frozen = !freeze_processes();
	if (!u->others_frozen)
		ksu_refuse(s, "a process that is not kept did not freeze; the kernel log names it");
}

static void save(struct update *u)
{
	struct ksu_save *s = &u->walk.save;
	const struct ksu_kind *kind;

	ksu_header()->save_ns = cpu_to_le64(ktime_get_ns());
	ksu_tree_save(s, &u->tree);
	ksu_disconnects_apply(s, &u->tree);
	ksu_ties_save(s);
	ksu_walk_run(&u->walk, KSU_QUEUE_LATER);

	ksu_for_each_kind(kind) {
		if (kind->save_all)
			kind->save_all(s);
		s->where = (struct ksu_where){};
		ksu_walk_run(&u->walk, KSU_QUEUE_LATER);
	}
	ksu_walk_run(&u->walk, KSU_QUEUE_LAST);
}

static void check_room(struct update *u)
{
	ksu_machine_check_room(&u->walk.save);
}

static void keep_fallback(struct update *u)
{
	ksu_fallback_save(&u->walk.save, &ksu_header()->fallback);
}

static void clean_disks(struct update *u)
{
	ksu_disks_freeze(&u->walk.save);
}

static int seal_stopped(void *data)
{
	struct update *u = data;

	ksu_walk_run(&u->walk, KSU_QUEUE_SEAL);
	ksu_clock_save(&ksu_header()->clock);
	return 0;
}

/* Timers fire to the last. What they change is read with the machine stopped. */
static void seal(struct update *u)
{
	ksu_refuse_error(&u->walk.save, stop_machine(seal_stopped, u, NULL), "stop the machine");
}

static void describe_image(struct update *u)
{
	struct ksu_header *header = ksu_header();

	ksu_writer_end(&u->walk.writer);
	header->nr_objects = cpu_to_le32(u->walk.last_id);
	header->nr_processes = cpu_to_le32(u->tree.nr_processes);
	header->nr_threads = cpu_to_le32(u->tree.nr_tasks);
	header->nr_files = cpu_to_le32(u->walk.save.nr_files);
	strscpy(header->release, init_utsname()->release, sizeof(header->release));
}

/* Reads the image as the next kernel will, while a fault in it still costs nothing. */
static void verify(struct update *u)
{
	char why[KSU_REASON_LEN];
	struct ksu_source source;
	struct ksu_image image = {};
	const char *problem;

	describe_image(u);
	problem = ksu_header_read(&source, &image, why);
	if (problem)
		ksu_refuse(&u->walk.save, "the image could not be restored: %s", problem);
	else if (u->dump)
		ksu_dump_take(u->dump, &source);
	ksu_image_free(&image);
	ksu_header_close(&source);
}

static void roll_back(struct update *u)
{
	ksu_walk_run(&u->walk, KSU_QUEUE_UNDO);
	ksu_walk_discard(&u->walk);
	ksu_tree_put(&u->tree);
	if (u->others_frozen)
		thaw_processes();
	ksu_unpark_all();
}

static void (*const phases[])(struct update *u) = {
	prepare,
	quiesce,
	save,
	check_room,
	keep_fallback,
	clean_disks,
	seal,
	verify,
};

static void run_phase(struct update *u, void (*phase)(struct update *u))
{
	phase(u);
	if (!ksu_save_blocked(&u->walk.save) && ksu_should_fail())
		ksu_refuse(&u->walk.save, "a failure was injected after the phase %ps", phase);
}

static void refuse_kept_caller(struct ksu_save *s)
{
	s->where = (struct ksu_where){ .kind = KSU_BLOCKER_TASK, .task = current };
	if (ksu_task_is_kept(current))
		ksu_refuse(s, "the process that calls reboot() cannot be kept");
	s->where = (struct ksu_where){};
}

/* True if the image is sealed, and all that is left to do is the jump. */
static bool run_update(struct kimage *target)
{
	struct update u = {};
	struct ksu_save *s = &u.walk.save;
	unsigned int i;

	if (!ksu_walk_begin(&u.walk, &ksu_last_refusal, false))
		return false;

	ksu_target_check(s, target);
	ksu_machine_check(s);
	refuse_kept_caller(s);
	for (i = 0; i < ARRAY_SIZE(phases) && !ksu_save_blocked(s); i++)
		run_phase(&u, phases[i]);
	if (ksu_save_blocked(s)) {
		roll_back(&u);
		return false;
	}

	ksu_header()->jump_ns = cpu_to_le64(ktime_get_ns());
	ksu_header_seal(ksu_target_nonce());
	pr_info("saved %u processes, and kept %lu pages\n", u.tree.nr_processes,
		ksu_frames_count());
	/* Its worker would outlive this stack frame. */
	rhashtable_destroy(&u.walk.ids);
	return true;
}

/**
 * ksu_update() - save the marked processes, if there are any
 * @image: The kernel that kernel_kexec() is about to jump to.
 *
 * Return: 0 if it may, or an errno if everything runs on as before.
 */
int ksu_update(struct kimage *image)
{
	int err = mutex_lock_interruptible(&ksu_lock);

	if (err)
		return err;

	if (ksu_anything_marked()) {
		ksu_blockers_clear(&ksu_last_refusal);
		/* Freezing a file system waits for grace periods, and so does stopping a device. */
		rcu_expedite_gp();
		/* The lock stays taken: this kernel has nothing more to say. */
		if (run_update(image))
			return 0;
		rcu_unexpedite_gp();
		ksu_blockers_log(&ksu_last_refusal);
		err = -EBUSY;
	}
	mutex_unlock(&ksu_lock);
	return err;
}

/* The same walk, carried on past every blocker, with only the kept tasks paused. */
static int rehearse(struct update *u)
{
	int err = ksu_park_all(&u->walk.save);

	if (err)
		return err;
	save(u);
	check_room(u);
	ksu_walk_run(&u->walk, KSU_QUEUE_SEAL);
	if (!ksu_save_blocked(&u->walk.save))
		verify(u);
	return 0;
}

int ksu_dry_run(struct ksu_blockers *blockers, const struct ksu_save_attr *target,
		struct ksu_dump *dump)
{
	struct update u = { .dump = dump };
	struct ksu_save *s = &u.walk.save;
	struct ksu_manifest *manifest = NULL;
	int err;

	if (!ksu_walk_begin(&u.walk, blockers, true))
		return 0;

	err = target ? ksu_target_try(s, target, &manifest) : 0;
	ksu_machine_check(s);
	/* Nothing is paused for a kernel or a machine that could not take any update. */
	if (!err && !ksu_save_blocked(s))
		err = rehearse(&u);
	roll_back(&u);
	kvfree(manifest);
	return err;
}
