// SPDX-License-Identifier: GPL-2.0
/*
 * Carries PID 1, and with it the whole system.
 *
 * PID 1 is saved like any other process. In the new kernel, the boot's init starts the
 * loader and waits, and the restore then turns it into the old PID 1.
 */

#define pr_fmt(fmt) "ksu: " fmt

#include <linux/fs_struct.h>
#include <linux/kthread.h>
#include <linux/pid_namespace.h>
#include <linux/posix-timers.h>
#include <linux/reboot.h>
#include <linux/sched/task.h>
#include <linux/seccomp.h>
#include <linux/syscalls.h>
#include <ksu/compat/task.h>
#include <ksu/kinds/gate.h>
#include <ksu/kinds/task_parts.h>

static bool is_user_process(const struct task_struct *process)
{
	return !(process->flags & PF_KTHREAD);
}

/* No boot will start an unmarked process afresh, so it would be gone without anyone knowing. */
static void refuse_unkept(struct ksu_save *s)
{
	struct task_struct *process;

	read_lock(&tasklist_lock);
	for_each_process(process) {
		if (!is_user_process(process) || ksu_task_is_kept(process) ||
		    same_thread_group(process, current))
			continue;
		s->where = (struct ksu_where){ .kind = KSU_BLOCKER_TASK, .task = process };
		/* It is most likely a helper that the kernel has just started. */
		ksu_refuse_as_passing(s);
		ksu_refuse(s, "it is not marked, although the whole system is to be carried");
	}
	read_unlock(&tasklist_lock);
}

static void init_save(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	struct ksu_init_rec rec = { .next_pid = idr_get_cursor(&init_pid_ns.idr) };

	if (!is_global_init(task))
		return;
	ksu_emit(s, init, 0, id, &rec);
	refuse_unkept(s);
}

static const char *init_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_object *leader = ksu_first_child(obj->parent, task);

	if (!leader || ksu_rec(ksu_image_object(image, ksu_rec(leader, task)->pid), pid)->nr != 1)
		return "its process is not PID 1";
	if (ksu_rec(leader, task)->dead || ksu_rec(obj->parent, process)->parent)
		return "PID 1 has a parent, or its main thread has exited";
	if (ksu_image_next(image, obj, KSU_TYPE_init))
		return "there is more than one PID 1";
	return NULL;
}

static int init_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	r->whole_system = true;
	ksu_gate_close_to_all();
	return 0;
}

static void init_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	idr_set_cursor(&init_pid_ns.idr, ksu_rec(obj, init)->next_pid);
}

static bool is_unconfined(struct task_struct *init)
{
	bool initial;

	task_lock(init);
	initial = init->nsproxy == &init_nsproxy;
	task_unlock(init);
	return initial && task_cred_xxx(init, user_ns) == &init_user_ns &&
	       !seccomp_mode(&init->seccomp) && !task_no_new_privs(init) && !init->ptrace &&
	       has_capability_noaudit(init, CAP_SYS_ADMIN);
}

/*
 * Returns whether this boot's init may become the old PID 1. A process that it has
 * started would run on beside the carried system, which knows nothing of it. Helpers that
 * the kernel has started, such as modprobe, end by themselves.
 */
static bool init_is_ready(void)
{
	struct task_struct *init, *child;
	bool ready;

	read_lock(&tasklist_lock);
	init = init_pid_ns.child_reaper;
	ready = thread_group_empty(init) && is_unconfined(init);
	list_for_each_entry(child, &init->children, sibling)
		ready &= child == current;
	read_unlock(&tasklist_lock);
	return ready;
}

/* An init that waits for the loader in vfork() could not be interrupted. */
bool ksu_init_is_replaceable(void)
{
	return !is_global_init(current) && thread_group_empty(current) &&
	       list_empty(&current->children) && !current->vfork_done && init_is_ready();
}

/*
 * The old PID 1 must not hear of the loader's exit. So the loader becomes a child of kthreadd,
 * which ignores SIGCHLD, and is then reaped automatically.
 */
static void disown_loader(void)
{
	struct task_struct *loader, *next;

	write_lock_irq(&tasklist_lock);
	list_for_each_entry_safe(loader, next, &current->children, sibling) {
		loader->exit_signal = SIGCHLD;
		ksu_process_reparent(loader, kthreadd_task, false);
	}
	write_unlock_irq(&tasklist_lock);
}

/* Runs in the boot's init, and clears what a task that had just been cloned would not have. */
static int reset_self(struct ksu_restore *r, struct ksu_object *obj)
{
	sigset_t all;

	disown_loader();
	current->rseq = NULL;
	current->rseq_sig = 0;
	exit_itimers(current);
	hrtimer_cancel(&current->signal->real_timer);
	flush_signals(current);
	/* It may have been waiting in sigsuspend() or ppoll(), with a mask to go back to. */
	clear_restore_sigmask();

	/* The other puppets inherit this mask from the loader. */
	siginitsetinv(&all, sigmask(SIGKILL));
	set_current_blocked(&all);
	return 0;
}

/* This checks the boot's init again, because it could still run until it became a puppet. */
int ksu_init_reset(struct ksu_restore *r, struct ksu_object *obj)
{
	if (!init_is_ready())
		return ksu_restore_fail(r, -EPERM, "init has started a task, or confined itself");
	return ksu_restore_in_task(r, obj->id, reset_self, obj);
}

/*
 * Without PID 1, nothing is left that could run the machine. Even if the boot's init
 * has not been overwritten yet, it may have lost its mounts.
 */
void ksu_reboot_if_init(struct ksu_object *lost)
{
	if (!ksu_is_init(lost))
		return;
	pr_emerg("PID 1 cannot be restored, so the machine reboots\n");
	ksys_sync();
	kernel_restart(NULL);
	panic("the reboot has failed");
}

static const struct ksu_kind init_kind = {
	.stage		= KSU_STAGE_TASKS,
	.save_process	= init_save,
	.validate	= init_validate,
	.reserve	= init_reserve,
	.commit		= init_commit,
};

ksu_register_kind(init, init_kind);
