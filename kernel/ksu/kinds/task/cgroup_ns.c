// SPDX-License-Identifier: GPL-2.0
/* Saves and restores cgroup namespaces with the whole system, as for ProtectControlGroups=. */

#include <linux/cgroup.h>
#include <linux/sched/task.h>
#include <ksu/kinds/cgroup_ns.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/kinds/without_limit.h>
#include <ksu/schema/isolation.h>

#include "cgroup.h"

/* By now, every cgroup has been saved. */
static void save_namespace(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct cgroup_namespace *ns = live;
	struct ksu_cgroup_ns_rec rec = {
		.root = ksu_save_find(s, cgroup, ns->root_cset->dfl_cgrp),
		.owner = ksu_user_ns_save(s, ns->user_ns),
		.creator = from_kuid(&init_user_ns, ns->ucounts->uid),
	};

	if (!rec.root)
		ksu_refuse(s, "a cgroup namespace whose root has been removed cannot be carried");
	ksu_ns_number_save(s, &ns->ns, id);
	ksu_emit(s, cgroup_ns, id, 0, &rec);
}

static void drop_namespace(struct ksu_save *s, void *ns, ksu_id_t id)
{
	put_cgroup_ns(ns);
}

void ksu_cgroup_ns_save_for(struct ksu_save *s, struct cgroup_namespace *ns, ksu_id_t id)
{
	struct ksu_in_cgroup_ns_rec rec;

	if (ns == &init_cgroup_ns)
		return;
	if (!s->whole_system) {
		ksu_refuse(s, "a cgroup namespace cannot be carried");
		return;
	}
	if (ksu_save_once(s, cgroup_ns, ns, &rec.ns)) {
		get_cgroup_ns(ns);
		if (!ksu_save_on_undo(s, drop_namespace, ns, 0))
			ksu_save_later(s, save_namespace, ns, rec.ns);
	}
	ksu_emit(s, in_cgroup_ns, 0, id, &rec);
}

static void cgroup_ns_save_task(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	ksu_cgroup_ns_save_for(s, task->nsproxy->cgroup_ns, id);
}

static int set_root(struct ksu_restore *r, struct cgroup_namespace *ns, ksu_id_t id)
{
	struct cgroup *root = ksu_cgroup_get(r, id);
	int err;

	if (IS_ERR(root))
		return PTR_ERR(root);
	err = ksu_cgroup_ns_set_root(ns, root);
	cgroup_put(root);
	return err;
}

static void *cgroup_ns_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_cgroup_ns_rec *rec = ksu_rec(obj, cgroup_ns);
	struct user_namespace *owner = ksu_user_ns_get(r, rec->owner);
	struct cgroup_namespace *ns;
	int err;

	if (IS_ERR(owner))
		return owner;
	ns = ksu_create_ns_as(rec->creator, UCOUNT_CGROUP_NAMESPACES,
			      copy_cgroup_ns(CLONE_NEWCGROUP, owner, &init_cgroup_ns));
	if (IS_ERR(ns))
		return ns;

	ksu_ns_number_restore(obj, &ns->ns);
	err = set_root(r, ns, rec->root);
	if (!err)
		return ns;
	put_cgroup_ns(ns);
	return ERR_PTR(err);
}

int ksu_cgroup_ns_assign(struct ksu_restore *r, const struct ksu_object *obj,
			 struct cgroup_namespace **slot)
{
	const struct ksu_object *in = ksu_first_child(obj, in_cgroup_ns);
	struct cgroup_namespace *ns = in ? ksu_restore_get(r, ksu_rec(in, in_cgroup_ns)->ns) : NULL;

	if (IS_ERR_OR_NULL(ns))
		return PTR_ERR_OR_ZERO(ns);
	get_cgroup_ns(ns);
	task_lock(current);
	swap(*slot, ns);
	task_unlock(current);
	put_cgroup_ns(ns);
	return 0;
}

int ksu_cgroup_ns_install(struct ksu_restore *r, const struct ksu_object *obj)
{
	if (!ksu_first_child(obj, in_cgroup_ns))
		return 0;
	return ksu_unshare_nsproxy() ?: ksu_cgroup_ns_assign(r, obj, &current->nsproxy->cgroup_ns);
}

static void cgroup_ns_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		put_cgroup_ns(obj->live);
}

static const struct ksu_kind cgroup_ns_kind = {
	.stage		= KSU_STAGE_TASKS,
	.save_task	= cgroup_ns_save_task,
	.create		= cgroup_ns_create,
	.put		= cgroup_ns_put,
	.outlives_users	= true,
};

ksu_register_kind(cgroup_ns, cgroup_ns_kind);
