// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores cgroup.freeze with the whole system. A frozen task parks like any other,
 * and counts as frozen meanwhile, so cgroup.events does not change in either kernel.
 */

#include <linux/cgroup.h>
#include <linux/sched/jobctl.h>
#include <ksu/schema/isolation.h>

#include "cgroup.h"

void ksu_cgroup_freeze_save(struct ksu_save *s, struct cgroup *cgroup, ksu_id_t id)
{
	if (READ_ONCE(cgroup->freezer.freeze))
		ksu_emit(s, cgroup_freeze, 0, id, &(struct ksu_cgroup_freeze_rec){});
}

static const char *freeze_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	return ksu_rec(obj->parent, cgroup)->parent ? NULL : "the root cannot be frozen";
}

static void *freeze_create(struct ksu_restore *r, struct ksu_object *obj)
{
	return ksu_cgroup_get(r, obj->parent->id);
}

static void freeze_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	guard(mutex)(&cgroup_mutex);
	cgroup_freeze(obj->live, true);
}

static int enter_frozen(struct ksu_restore *r, struct ksu_object *obj)
{
	cgroup_enter_frozen();
	return 0;
}

/* The tasks would get here by themselves, but only after their manager may have looked. */
static void freeze_commit_all(struct ksu_restore *r)
{
	struct ksu_object *obj;

	ksu_for_each_object(obj, &r->image, task) {
		struct task_struct *task = obj->live;

		if (task && !ksu_is_lost(r, obj) && READ_ONCE(task->jobctl) & JOBCTL_TRAP_FREEZE)
			ksu_restore_in_task(r, obj->id, enter_frozen, obj);
	}
}

static void freeze_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		cgroup_put(obj->live);
}

static const struct ksu_kind freeze_kind = {
	.stage		= KSU_STAGE_TASKS,
	.validate	= freeze_validate,
	.create		= freeze_create,
	.commit		= freeze_commit,
	.commit_all	= freeze_commit_all,
	.put		= freeze_put,
};

ksu_register_kind(cgroup_freeze, freeze_kind);
