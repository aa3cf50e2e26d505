// SPDX-License-Identifier: GPL-2.0
/* The new kernel's phases in load_saved_state(), which rebuild the processes and release them. */

#define pr_fmt(fmt) "ksu: " fmt

#include <linux/sched/signal.h>
#include <linux/task_work.h>
#include <ksu/engine/access.h>
#include <ksu/engine/fallback.h>
#include <ksu/image/frames.h>
#include <ksu/kinds/console.h>
#include <ksu/kinds/gate.h>
#include <ksu/kinds/mm.h>
#include <ksu/kinds/mount.h>
#include <ksu/kinds/net_ns.h>
#include <ksu/kinds/without_limit.h>

#include "../rcu/rcu.h"
#include "engine/loss.h"
#include "engine/phases.h"
#include "image/header.h"
#include "kinds/task/tree.h"
#include "restore.h"

/* A node in devtmpfs must be there before it can get its old owner, or be bound. */
static int restore_mounts(struct ksu_restore *r)
{
	if (IS_ENABLED(CONFIG_VT))
		ksu_consoles_allocate(r);
	return ksu_init_ns_restore(r);
}

static int lift_memory_limits(struct ksu_restore *r)
{
	return IS_ENABLED(CONFIG_MEMCG) ? ksu_charges_begin(r) : 0;
}

/* Any of these may fail, and none does anything that the fallback could not do again. */
static int (*const phases[])(struct ksu_restore *r) = {
	restore_mounts,
	lift_memory_limits,
	ksu_tree_spawn,
	ksu_tree_install_resources,
	ksu_objects_create,
	ksu_objects_link,
	ksu_tree_finish,
	ksu_tree_check_alive,
};

/*
 * The loader and the new tasks take turns, several times for each task. On one CPU
 * a turn costs a context switch, and not the wakeup of another CPU. Each task
 * leaves that CPU when it gets its own affinity back.
 */
static int run_phases(struct ksu_restore *r)
{
	int err = 0;

	cpumask_copy(&r->loader_cpus, &current->cpus_mask);
	set_cpus_allowed_ptr(current, cpumask_of(raw_smp_processor_id()));
	for (unsigned int i = 0; i < ARRAY_SIZE(phases) && !err; i++)
		err = phases[i](r);
	set_cpus_allowed_ptr(current, &r->loader_cpus);
	return err;
}

/* This is the point of no return: nothing from here on can fail. */
static void commit(struct ksu_restore *r)
{
	ksu_fallback_disarm();
	ksu_objects_commit(r);
	ksu_commit_stages(r, KSU_STAGE_FIRST, KSU_STAGE_SOCKETS);
	ksu_gate_open(r);
	ksu_commit_stages(r, KSU_STAGE_CONNECTIONS, KSU_STAGE_LAST);

	ksu_objects_put(r);
	/* The last fput() of a file is deferred, and must take effect before the tasks run. */
	task_work_run();

	r->info.commit_ns = ktime_get_ns();
	ksu_tree_release(r);
}

static void report_result(struct ksu_restore *r)
{
	u32 nr_restored = r->info.nr_processes - r->nr_lost;

	strscpy(r->error, r->loss_reason, sizeof(r->error));
	if (r->nr_lost && !nr_restored) {
		ksu_restore_give_up(r);
		return;
	}

	r->info.state = KSU_STATE_RESTORED;
	r->info.nr_lost = r->nr_lost;
	if (r->nr_lost)
		pr_err("restored %u processes, and lost %u\n", nr_restored, r->nr_lost);
	else
		pr_info("restored %u processes\n", nr_restored);
}

/* Whether KSU_LOAD_MOUNTS has expedited RCU. A boot has only one restore. */
static bool expedites_for_loader;

static void free_image(struct ksu_restore *r)
{
	if (expedites_for_loader)
		rcu_unexpedite_gp();
	/* No hook may look for a slot from here on. */
	current->ksu.restore = NULL;
	ksu_objects_free(r);
	ksu_header_wipe(&r->source);
	ksu_header_close(&r->source);
	ksu_frames_release();
}

/* Starts the fallback if there is one. Otherwise it records the failure, and returns. */
void ksu_restore_give_up(struct ksu_restore *r)
{
	ksu_fall_back(r->error);
	r->info.state = KSU_STATE_FAILED;
	pr_err("the kept processes are lost: %*pE\n", (int)strlen(r->error), r->error);
}

/* Frees all that has been reserved or created, and the image with it. */
void ksu_restore_undo(struct ksu_restore *r)
{
	ksu_fallback_disarm();
	ksu_objects_put(r);
	free_image(r);
}

/* Returns only if there is no fallback. */
static void fail(struct ksu_restore *r, int err)
{
	ksu_restore_fail(r, err, "cannot restore the processes: %pe", ERR_PTR(err));
	ksu_restore_give_up(r);
	ksu_tree_kill(r);
	ksu_restore_undo(r);
}

static int restore_all(struct ksu_restore *r)
{
	int err = ksu_without_limit(*ksu_file_max(), LONG_MAX, run_phases(r));

	if (err)
		return err;
	ksu_objects_drop_lost(r);
	commit(r);
	report_result(r);
	ksu_objects_post_commit(r);
	free_image(r);
	return 0;
}

/* Makes the current task the loader, for the time of @step. */
static int run_as_loader(struct ksu_restore *r, int (*step)(struct ksu_restore *r))
{
	sigset_t all, blocked;
	int err;

	lockdep_assert_held(&ksu_lock);

	/* There is one try, which a stray signal must not spoil. The new tasks inherit the mask. */
	siginitsetinv(&all, sigmask(SIGKILL));
	sigprocmask(SIG_SETMASK, &all, &blocked);
	/* Many steps wait for a grace period, such as each move to a cgroup. */
	rcu_expedite_gp();
	current->ksu.restore = r;

	/* A fallback is the last try, so it alone may restore only some of the processes. */
	if (ksu_fallback_cause() && !r->loss_graph)
		ksu_loss_begin(r);
	err = step(r);
	if (err)
		fail(r, err);

	current->ksu.restore = NULL;
	rcu_unexpedite_gp();
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	return r->info.state == KSU_STATE_FAILED ? -ENOTRECOVERABLE : 0;
}

int ksu_restore_load(struct ksu_restore *r)
{
	r->info.restore_ns = ktime_get_ns();
	return run_as_loader(r, restore_all);
}

static int prepare_for_loader(struct ksu_restore *r)
{
	/* The firewall of each network namespace may make the loader wait for a grace period. */
	if (!expedites_for_loader)
		rcu_expedite_gp();
	expedites_for_loader = true;
	return restore_mounts(r) ?: ksu_net_ns_create_all(r);
}

/* Runs the first phase ahead of the others. It finds nothing left to do when it runs again. */
int ksu_restore_mounts(struct ksu_restore *r)
{
	return run_as_loader(r, prepare_for_loader);
}

static int cancel(struct ksu_restore *r)
{
	return -ECANCELED;
}

/* User space has found that it cannot do its part. */
int ksu_restore_abort(struct ksu_restore *r, const char *reason)
{
	ksu_restore_fail(r, 0, "%s", reason);
	return run_as_loader(r, cancel);
}

void ksu_restore_discard(struct ksu_restore *r)
{
	lockdep_assert_held(&ksu_lock);

	r->info.state = KSU_STATE_DISCARDED;
	pr_notice("discarded %u processes\n", r->info.nr_processes);
	ksu_restore_undo(r);
}
