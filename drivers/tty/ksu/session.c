// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores job control: the session and foreground process group of a
 * terminal, and the controlling terminal of a process.
 */

#include <linux/audit.h>
#include <linux/sched/task.h>
#include <ksu/compat/tty.h>
#include <ksu/engine/feature.h>
#include <ksu/kinds/task.h>
#include <ksu/schema/task.h>

#include "../tty.h"
#include "session.h"

static struct pid *get_session(struct tty_struct *tty)
{
	struct pid *session;

	spin_lock_irq(&tty->ctrl.lock);
	session = get_pid(tty->ctrl.session);
	spin_unlock_irq(&tty->ctrl.lock);
	return session;
}

static bool is_led_by_kept(struct pid *session)
{
	struct task_struct *leader;

	guard(rcu)();
	leader = pid_task(session, PIDTYPE_PID);
	return leader && ksu_task_is_kept(leader);
}

/*
 * Refuses a terminal whose session leader is not kept. That leader ends with the
 * update, which would hang up the kept processes on the terminal.
 */
static void check_leader(struct ksu_save *s, struct tty_struct *tty)
{
	struct pid *session = get_session(tty);
	struct task_struct *leader = get_pid_task(session, PIDTYPE_PID);

	if (leader && !ksu_task_is_kept(leader))
		ksu_refuse(s, "terminal %s controls the session of pid %d (%s), which is not kept; keep that too",
			   tty_name(tty), task_tgid_nr(leader), leader->comm);
	if (leader)
		put_task_struct(leader);
	put_pid(session);
}

void ksu_session_save(struct ksu_save *s, struct tty_struct *tty, struct ksu_tty_rec *rec)
{
	struct pid *session = get_session(tty), *foreground = tty_get_pgrp(tty);

	if (is_led_by_kept(session)) {
		rec->session = ksu_pid_save(s, session);
		rec->foreground = ksu_pid_save(s, foreground);
	} else if (rec->pty) {
		check_leader(s, tty);
	}
	put_pid(foreground);
	put_pid(session);
}

void ksu_session_commit(struct ksu_restore *r, struct tty_struct *tty,
			const struct ksu_tty_rec *rec)
{
	struct pid *session, *foreground;

	if (!rec->session)
		return;
	session = get_pid(ksu_restore_get(r, rec->session));
	foreground = get_pid(ksu_restore_get(r, rec->foreground));

	tty_lock(tty);
	spin_lock_irq(&tty->ctrl.lock);
	swap(tty->ctrl.session, session);
	swap(tty->ctrl.pgrp, foreground);
	spin_unlock_irq(&tty->ctrl.lock);

	/* If a session of the new boot had the terminal, take it away, as TIOCSCTTY does. */
	read_lock(&tasklist_lock);
	session_clear_tty(session);
	read_unlock(&tasklist_lock);
	tty_unlock(tty);

	put_pid(foreground);
	put_pid(session);
}

/* @task is parked or a puppet. It can neither exit nor exec, so its sighand is stable. */
static spinlock_t *siglock_of(struct task_struct *task)
{
	return &unrcu_pointer(task->sighand)->siglock;
}

static void process_tty_save(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	unsigned int audit = ksu_tty_audit(task->signal);
	struct ksu_process_tty_rec rec = {
		.audited = audit & AUDIT_TTY_ENABLE,
		.passwords_audited = audit & AUDIT_TTY_LOG_PASSWD,
	};
	struct pid *last_foreground;
	struct tty_struct *tty;

	spin_lock_irq(siglock_of(task));
	tty = tty_kref_get(task->signal->tty);
	last_foreground = get_pid(task->signal->tty_old_pgrp);
	spin_unlock_irq(siglock_of(task));

	if (tty) {
		rec.tty = ksu_terminal_save(s, tty);
		if (!ksu_is_pty_slave(tty))
			check_leader(s, tty);
	}
	if (audit)
		ksu_need(s, "tty_audit");
	rec.last_foreground = ksu_pid_save(s, last_foreground);
	if (tty || last_foreground || audit)
		ksu_emit(s, process_tty, 0, id, &rec);
	put_pid(last_foreground);
	tty_kref_put(tty);
}

static const char *process_tty_validate(const struct ksu_image *image,
					const struct ksu_object *obj)
{
	const struct ksu_object *tty = ksu_image_object(image, ksu_rec(obj, process_tty)->tty);
	struct ksu_object *task;

	if (tty && ksu_rec(tty, tty)->is_master)
		return "the master of a pty cannot be a controlling terminal";
	ksu_for_each_child(task, obj->parent, task)
		if (!ksu_rec(task, task)->dead)
			return NULL;
	return "its process is dead";
}

static void process_tty_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_process_tty_rec *rec = ksu_rec(obj, process_tty);
	struct pid *last_foreground = get_pid(ksu_restore_get(r, rec->last_foreground));
	struct ksu_terminal *terminal = ksu_restore_get(r, rec->tty);
	struct tty_struct *tty = terminal ? tty_kref_get(terminal->tty) : NULL;
	struct task_struct *task = obj->parent->live;

	spin_lock_irq(siglock_of(task));
	swap(task->signal->tty, tty);
	swap(task->signal->tty_old_pgrp, last_foreground);
	ksu_tty_set_audit(task->signal, (rec->audited ? AUDIT_TTY_ENABLE : 0) |
					(rec->passwords_audited ? AUDIT_TTY_LOG_PASSWD : 0));
	spin_unlock_irq(siglock_of(task));
	put_pid(last_foreground);
	tty_kref_put(tty);
}

static const struct ksu_kind process_tty_kind = {
	.stage		= KSU_STAGE_TERMINALS,
	.save_process	= process_tty_save,
	.validate	= process_tty_validate,
	.commit		= process_tty_commit,
};

ksu_register_kind(process_tty, process_tty_kind);
