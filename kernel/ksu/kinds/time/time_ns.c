// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores time namespaces. The clocks run on through an update, so the offsets stay
 * as they are. Timers and sleeps need nothing, because the kernel keeps their deadlines in the
 * time of the initial namespace.
 */

#include <linux/sched/task.h>
#include <linux/user_namespace.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/kinds/time_ns.h>
#include <ksu/kinds/without_limit.h>

static void drop_namespace(struct ksu_save *s, void *ns, ksu_id_t id)
{
	put_time_ns(ns);
}

ksu_id_t __ksu_time_ns_save(struct ksu_save *s, struct time_namespace *ns)
{
	struct ksu_time_ns_rec rec = {
		.creator = from_kuid(&init_user_ns, ns->ucounts->uid),
		.monotonic_sec = ns->offsets.monotonic.tv_sec,
		.monotonic_nsec = ns->offsets.monotonic.tv_nsec,
		.boottime_sec = ns->offsets.boottime.tv_sec,
		.boottime_nsec = ns->offsets.boottime.tv_nsec,
		.frozen = ns->frozen_offsets,
	};
	ksu_id_t id;

	if (!ksu_save_once(s, time_ns, ns, &id))
		return id;

	ksu_save_on_undo(s, drop_namespace, get_time_ns(ns), id);
	rec.owner = ksu_user_ns_save(s, ns->user_ns);
	ksu_ns_number_save(s, &ns->ns, id);
	return ksu_emit(s, time_ns, id, 0, &rec);
}

static void time_ns_save_task(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	struct ksu_in_time_ns_rec rec = {
		.own = ksu_time_ns_save(s, task->nsproxy->time_ns),
		.for_children = ksu_time_ns_save(s, task->nsproxy->time_ns_for_children),
	};

	if (rec.own || rec.for_children)
		ksu_emit(s, in_time_ns, 0, id, &rec);
}

static bool is_offset(s64 seconds)
{
	return seconds >= -KTIME_SEC_MAX && seconds <= KTIME_SEC_MAX;
}

static const char *time_ns_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_time_ns_rec *rec = ksu_rec(obj, time_ns);

	if (!is_offset(rec->monotonic_sec) || !is_offset(rec->boottime_sec))
		return "an offset is out of range";
	return NULL;
}

static void *time_ns_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_time_ns_rec *rec = ksu_rec(obj, time_ns);
	struct user_namespace *owner = ksu_user_ns_get(r, rec->owner);
	struct time_namespace *ns;

	if (IS_ERR(owner))
		return owner;
	ns = ksu_create_ns_as(rec->creator, UCOUNT_TIME_NAMESPACES,
			      copy_time_ns(CLONE_NEWTIME, owner, &init_time_ns));
	if (IS_ERR(ns))
		return ns;

	ksu_ns_number_restore(obj, &ns->ns);
	ns->offsets.monotonic = (struct timespec64){ rec->monotonic_sec, rec->monotonic_nsec };
	ns->offsets.boottime = (struct timespec64){ rec->boottime_sec, rec->boottime_nsec };
	/* This does not move the current task, which only has to fault its vvar pages in again. */
	if (rec->frozen)
		timens_commit(current, ns);
	return ns;
}

static void assign(struct time_namespace **slot, struct time_namespace *ns)
{
	get_time_ns(ns);
	task_lock(current);
	swap(*slot, ns);
	task_unlock(current);
	put_time_ns(ns);
}

int ksu_time_ns_install(struct ksu_restore *r, const struct ksu_object *obj)
{
	const struct ksu_object *in = ksu_first_child(obj, in_time_ns);
	struct time_namespace *own, *for_children;
	int err;

	if (!in)
		return 0;
	own = ksu_time_ns_get(r, ksu_rec(in, in_time_ns)->own);
	for_children = ksu_time_ns_get(r, ksu_rec(in, in_time_ns)->for_children);
	err = PTR_ERR_OR_ZERO(own) ?: PTR_ERR_OR_ZERO(for_children) ?: ksu_unshare_nsproxy();
	if (err)
		return err;

	assign(&current->nsproxy->time_ns, own);
	assign(&current->nsproxy->time_ns_for_children, for_children);
	timens_commit(current, own);
	return 0;
}

static void time_ns_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		put_time_ns(obj->live);
}

static const struct ksu_kind time_ns_kind = {
	.stage		= KSU_STAGE_TASKS,
	.save_task	= time_ns_save_task,
	.validate	= time_ns_validate,
	.create		= time_ns_create,
	.put		= time_ns_put,
	.is_common	= ksu_always_common,
};

ksu_register_kind(time_ns, time_ns_kind);
