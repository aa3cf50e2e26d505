// SPDX-License-Identifier: GPL-2.0
/*
 * Carries the keyboard's signal (KDSIGACCEPT). Only one task gets it, usually PID 1. It is
 * refused unless the whole system is carried, because the next boot's init would claim it.
 */

#include <linux/vt_kern.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/console.h>

static void keyboard_signal_save(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	struct ksu_keyboard_signal_rec rec = {};

	spin_lock_irq(&vt_spawn_con.lock);
	if (vt_spawn_con.pid == task_pid(task))
		rec.signal = vt_spawn_con.sig;
	spin_unlock_irq(&vt_spawn_con.lock);

	if (rec.signal && s->whole_system)
		ksu_emit(s, keyboard_signal, 0, id, &rec);
	else if (rec.signal)
		ksu_refuse(s, "the keyboard's signal (KDSIGACCEPT) cannot be carried");
}

static const char *keyboard_signal_validate(const struct ksu_image *image,
					    const struct ksu_object *obj)
{
	u32 signal = ksu_rec(obj, keyboard_signal)->signal;

	return signal && signal != SIGKILL ? NULL : "its signal is 0 or SIGKILL";
}

static void keyboard_signal_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	struct pid *pid = get_task_pid(obj->parent->live, PIDTYPE_PID);

	spin_lock_irq(&vt_spawn_con.lock);
	swap(vt_spawn_con.pid, pid);
	vt_spawn_con.sig = ksu_rec(obj, keyboard_signal)->signal;
	spin_unlock_irq(&vt_spawn_con.lock);
	put_pid(pid);
}

static const struct ksu_kind keyboard_signal_kind = {
	.stage		= KSU_STAGE_TERMINALS,
	.save_task	= keyboard_signal_save,
	.validate	= keyboard_signal_validate,
	.commit		= keyboard_signal_commit,
};

ksu_register_kind(keyboard_signal, keyboard_signal_kind);
