// SPDX-License-Identifier: GPL-2.0
/* The new kernel's half of an update, from early boot to the commit. */

#define pr_fmt(fmt) "ksu: " fmt

#include <linux/io.h>
#include <linux/ksu.h>
#include <linux/oom.h>
#include <linux/sched/signal.h>
#include <linux/task_work.h>
#include <ksu/engine/arch.h>
#include <ksu/engine/fallback.h>
#include <ksu/image/frames.h>
#include <ksu/engine/lift.h>
#include <ksu/kinds/mm.h>
#include <ksu/engine/restore.h>
#include <ksu/schema/task.h>

#include "../rcu/rcu.h"
#include "image/header.h"
#include "engine/loss.h"
#include "image/reader.h"
#include "restore.h"
#include "image/schema.h"
#include "kinds/task/tree.h"

enum object_state {
	OBJECT_NEW,
	OBJECT_CREATING,
	OBJECT_CREATED,
};

static struct ksu_restore restore;
static struct ksu_source source;
static struct ksu_state_info status;

int ksu_restore_fail(struct ksu_restore *r, int err, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	if (!r->error[0])
		vsnprintf(r->error, sizeof(r->error), fmt, args);
	va_end(args);
	return err;
}

/* Names the record, for a kind that has failed without saying more. */
static int fail_object(struct ksu_restore *r, const struct ksu_object *obj, int err)
{
	return ksu_restore_fail(r, err, "cannot restore %s record %u: %pe",
				ksu_schema_of(obj->type)->name, obj->id, ERR_PTR(err));
}

void *ksu_restore_get(struct ksu_restore *r, ksu_id_t id)
{
	struct ksu_object *obj = ksu_image_object(&r->image, id);
	void *live;

	if (!obj)
		return NULL;
	if (obj->state == OBJECT_CREATED || !ksu_kind_of(obj->type)->create)
		return obj->live;
	if (obj->state == OBJECT_CREATING)
		return ERR_PTR(fail_object(r, obj, -ELOOP));

	obj->state = OBJECT_CREATING;
	live = ksu_kind_of(obj->type)->create(r, obj);
	if (IS_ERR(live)) {
		fail_object(r, obj, PTR_ERR(live));
		/* All who need it go now, for its reason. */
		ksu_lose(obj, r->error);
		return live;
	}

	obj->state = OBJECT_CREATED;
	obj->live = live;
	return live;
}

/**
 * ksu_restore_each() - take each record of a type through one step
 * @r: The restore.
 * @type: The type, or KSU_TYPE_any.
 * @step: What to do. It is spared the records that are lost.
 *
 * Return: The first error; except in the fallback, which goes on without that record.
 */
int ksu_restore_each(struct ksu_restore *r, unsigned int type,
		     int (*step)(struct ksu_restore *r, struct ksu_object *obj))
{
	struct ksu_object *obj = NULL;

	while ((obj = ksu_image_next(&r->image, obj, type))) {
		int err = ksu_is_lost(obj) ? 0 : step(r, obj);

		if (err) {
			fail_object(r, obj, err);
			if (!ksu_lose(obj, r->error))
				return err;
			r->error[0] = '\0';
		}
		cond_resched();
	}
	return 0;
}

static void put_object(struct ksu_restore *r, struct ksu_object *obj)
{
	if (ksu_kind_of(obj->type)->put)
		ksu_kind_of(obj->type)->put(r, obj);
	cond_resched();
}

static void put_objects(struct ksu_restore *r)
{
	const struct ksu_kind *kind;
	ksu_id_t id;

	for (id = r->image.nr_objects; id; id--)
		put_object(r, ksu_image_object(&r->image, id));
	ksu_for_each_kind(kind)
		if (kind->cleanup)
			kind->cleanup(r);
}

static void free_image(struct ksu_restore *r)
{
	ksu_loss_end();
	ksu_image_free(&r->image);
	ksu_header_wipe(&source);
	ksu_header_close(&source);
	ksu_frames_release();
}

static void discard(struct ksu_restore *r)
{
	ksu_fallback_disarm();
	put_objects(r);
	free_image(r);
}

/* Returns only if the previous kernel cannot be given the image instead. */
static void give_up(struct ksu_restore *r)
{
	ksu_fall_back(r->error);
	status.state = KSU_STATE_FAILED;
	pr_err("the kept processes are lost: %*pE\n", (int)strlen(r->error), r->error);
}

static void __init reject_image(const char *problem)
{
	ksu_restore_fail(&restore, 0, "the image is damaged: %s", problem);
	give_up(&restore);
}

static void __init note_header(const struct ksu_header *header)
{
	status.state = KSU_STATE_WAITING;
	status.nr_processes = le32_to_cpu(header->nr_processes);
	status.nr_threads = le32_to_cpu(header->nr_threads);
	status.nr_files = le32_to_cpu(header->nr_files);
	status.kept_bytes = PFN_PHYS(ksu_frames_count() - le32_to_cpu(header->fallback.nr_pages) -
				     le64_to_cpu(header->bulk_pages.size) / sizeof(__le64));
	status.image_bytes = le64_to_cpu(header->records.size) + le64_to_cpu(header->bulk.size);
	status.quiesce_ns = le64_to_cpu(header->quiesce_ns);
	status.save_ns = le64_to_cpu(header->save_ns);
	status.jump_ns = le64_to_cpu(header->jump_ns);
	strscpy(status.release, header->release, sizeof(status.release));
}

void __init ksu_boot_claim_image(const struct ksu_handover *handover)
{
	phys_addr_t base = le64_to_cpu(handover->region_base);
	struct ksu_header *header = phys_to_virt(base);
	const char *problem;

	if (!ksu_header_is_announced(header, handover))
		return;
	/* Whatever becomes of this boot, no other will take the image. */
	header->state = cpu_to_le32(KSU_IMAGE_CLAIMED);

	if (ksu_region_adopt(base, le64_to_cpu(handover->region_size)))
		problem = "its region cannot be reserved";
	else
		problem = ksu_header_check();
	if (problem) {
		reject_image(problem);
		return;
	}

	ksu_frames_adopt(base + le64_to_cpu(header->frames.offset),
			 le64_to_cpu(header->frames.size) * BITS_PER_BYTE);
	ksu_fallback_arm(&header->fallback);
	ksu_clock_restore(&header->clock);
	note_header(header);
}

static int __init reserve_objects(struct ksu_restore *r)
{
	struct ksu_object *obj;
	int err;

	ksu_for_each_object(obj, &r->image, any) {
		const struct ksu_kind *kind = ksu_kind_of(obj->type);

		err = kind->reserve ? kind->reserve(r, obj) : 0;
		if (err)
			return fail_object(r, obj, err);
	}
	return 0;
}

/* Runs in PID 1, before any pid but its own and kthreadd's is given out. */
void __init ksu_restore_reserve(void)
{
	char why[KSU_REASON_LEN];
	const char *problem;

	ksu_kinds_init();
	if (!ksu_restore_is_waiting())
		return;

	ksu_fallback_start_deadline();
	problem = ksu_header_read(&source, &restore.image, why);
	if (problem)
		reject_image(problem);
	else if (reserve_objects(&restore))
		give_up(&restore);
	else
		pr_info("%u processes from %s wait\n", status.nr_processes, status.release);
}

/* Only now has the page allocator been offered every frame, and can take any back. */
static int __init check_frames(void)
{
	if (ksu_restore_is_waiting() && !ksu_frames_intact()) {
		/* The fallback could not tell that such a frame has been overwritten. */
		ksu_fallback_disarm();
		reject_image("some of its memory is missing, or has been put to other use");
	}
	if (status.state == KSU_STATE_FAILED && ksu_frames_adopted())
		discard(&restore);
	return 0;
}
late_initcall(check_frames);

static int create_object(struct ksu_restore *r, struct ksu_object *obj)
{
	return PTR_ERR_OR_ZERO(ksu_restore_get(r, obj->id));
}

static int create_objects(struct ksu_restore *r)
{
	return ksu_restore_each(r, KSU_TYPE_any, create_object);
}

static int link_object(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_kind *kind = ksu_kind_of(obj->type);

	return kind->link ? kind->link(r, obj) : 0;
}

static int link_objects(struct ksu_restore *r)
{
	return ksu_restore_each(r, KSU_TYPE_any, link_object);
}

static int lift_memory_limits(struct ksu_restore *r)
{
	return IS_ENABLED(CONFIG_MEMCG) ? ksu_charges_begin(r) : 0;
}

/* A task that has been killed still takes orders, and would die only once it is released. */
static int check_survivor(struct ksu_restore *r, struct ksu_object *obj)
{
	struct task_struct *task = obj->live;

	if (ksu_rec(obj, task)->dead || !__fatal_signal_pending(task))
		return 0;
	return ksu_restore_fail(r, -ESRCH, "pid %d (%s) was killed during the restore%s", task->tgid,
				task->comm, tsk_is_oom_victim(task) ? ", for lack of memory" : "");
}

static int check_survivors(struct ksu_restore *r)
{
	return ksu_restore_each(r, KSU_TYPE_task, check_survivor);
}

static int (*const phases[])(struct ksu_restore *r) = {
	lift_memory_limits,
	ksu_tree_spawn,
	ksu_tree_install_resources,
	create_objects,
	link_objects,
	ksu_tree_finish,
	check_survivors,
};

/*
 * The loader and the new tasks take turns, several times for each. On one CPU
 * that costs a switch, and not the waking of another. Each task leaves it when
 * it gets its own affinity back.
 */
static int run_phases(struct ksu_restore *r)
{
	static cpumask_t cpus;
	int err = 0;

	cpumask_copy(&cpus, &current->cpus_mask);
	set_cpus_allowed_ptr(current, cpumask_of(raw_smp_processor_id()));
	for (unsigned int i = 0; i < ARRAY_SIZE(phases) && !err; i++)
		err = phases[i](r);
	set_cpus_allowed_ptr(current, &cpus);
	return err;
}

/* Undoes what is lost as a failed restore would, and takes it out of the image. */
static void drop_lost(struct ksu_restore *r)
{
	struct ksu_object *obj;
	ksu_id_t id;

	if (!ksu_fallback_cause())
		return;

	ksu_tree_kill_lost(r);
	ksu_reset_lost_peers(r);
	for (id = r->image.nr_objects; id; id--)
		if (ksu_is_lost(ksu_image_object(&r->image, id)))
			put_object(r, ksu_image_object(&r->image, id));
	/* Their files must close before the gate opens. */
	task_work_run();

	ksu_for_each_object(obj, &r->image, any)
		if (ksu_is_lost(obj))
			WRITE_ONCE(obj->type, KSU_TYPE_none);
}

static void commit(struct ksu_restore *r)
{
	const struct ksu_kind *kind;
	struct ksu_object *obj;

	ksu_fallback_disarm();
	r->committed = true;
	ksu_for_each_object(obj, &r->image, any)
		if (ksu_kind_of(obj->type)->commit)
			ksu_kind_of(obj->type)->commit(r, obj);
	ksu_for_each_kind(kind)
		if (kind->commit_all)
			kind->commit_all(r);

	put_objects(r);
	/* The last fput() of a file is deferred. */
	task_work_run();

	status.commit_ns = ktime_get_ns();
	ksu_tree_release(r);
}

static void conclude(struct ksu_restore *r)
{
	u32 nr_lost = ksu_loss_nr_processes();

	strscpy(r->error, ksu_loss_reason(), sizeof(r->error));
	if (nr_lost && nr_lost == status.nr_processes) {
		give_up(r);
		return;
	}

	status.state = KSU_STATE_RESTORED;
	status.nr_lost = nr_lost;
	if (nr_lost)
		pr_err("restored %u processes, and lost %u\n", status.nr_processes - nr_lost, nr_lost);
	else
		pr_info("restored %u processes\n", status.nr_processes);
}

static void tidy(struct ksu_restore *r)
{
	struct ksu_object *obj;

	ksu_for_each_object(obj, &r->image, any) {
		if (ksu_kind_of(obj->type)->post_commit)
			ksu_kind_of(obj->type)->post_commit(r, obj);
		cond_resched();
	}
}

int ksu_restore_load(void)
{
	struct ksu_restore *r = &restore;
	sigset_t all, blocked;
	int err;

	/* There is one try, and a stray signal must not spoil it. The tasks inherit this. */
	siginitsetinv(&all, sigmask(SIGKILL));
	sigprocmask(SIG_SETMASK, &all, &blocked);

	status.restore_ns = ktime_get_ns();
	/* Each move to a cgroup, for one, may wait for a grace period. */
	rcu_expedite_gp();
	/* Only the last try may settle for less than all. */
	if (ksu_fallback_cause())
		ksu_loss_begin(&r->image);
	err = ksu_without_limit(*ksu_file_max(), LONG_MAX, run_phases(r));
	if (err) {
		ksu_restore_fail(r, err, "cannot restore the processes: %pe", ERR_PTR(err));
		give_up(r);
		ksu_tree_kill(r);
		discard(r);
	} else {
		drop_lost(r);
		commit(r);
		conclude(r);
		tidy(r);
		free_image(r);
	}

	rcu_unexpedite_gp();
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	return status.state == KSU_STATE_FAILED ? -ENOTRECOVERABLE : 0;
}

void ksu_restore_discard(void)
{
	status.state = KSU_STATE_DISCARDED;
	pr_notice("discarded %u processes\n", status.nr_processes);
	discard(&restore);
}

bool ksu_restore_is_waiting(void)
{
	return status.state == KSU_STATE_WAITING;
}

void ksu_restore_info(struct ksu_state_info *info)
{
	*info = status;
	info->region_bytes = ksu_region.size;
	if (status.jump_ns)
		info->boot_ns = ksu_clock_boot_ns();
	if (status.state == KSU_STATE_FAILED || status.state == KSU_STATE_RESTORED)
		strscpy(info->error, restore.error, sizeof(info->error));
}

const struct ksu_lost_process *ksu_restore_lost(u32 index)
{
	return index < status.nr_lost ? ksu_loss_process(index) : NULL;
}
