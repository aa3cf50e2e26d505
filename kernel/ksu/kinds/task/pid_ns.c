// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores pid namespaces.
 *
 * A namespace is created together with the pid of its init. The kernel's own code does the
 * rest: the task that is cloned with that pid becomes the reaper, and if it was a zombie, its
 * exit closes the namespace again.
 */

#include <linux/user_namespace.h>
#include <ksu/compat/pid_ns.h>
#include <ksu/engine/feature.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/kinds/task_parts.h>
#include <ksu/kinds/without_limit.h>

#include "pid.h"

static void check_namespace(struct ksu_save *s, struct pid_namespace *ns)
{
	struct task_struct *init;

	if (ksu_pid_ns_is_accounted(ns))
		ksu_refuse(s, "the process accounting of the pid namespace %u cannot be carried",
			   ns->ns.inum);

	guard(rcu)();
	init = find_task_by_pid_ns(1, ns);
	if (init && !ksu_task_is_kept(init) && !(init->exit_state && thread_group_empty(init)))
		ksu_refuse(s, "a pid namespace cannot be carried without its init, which is pid %d (%s)",
			   init->tgid, init->comm);
}

static void emit_namespace(struct ksu_save *s, struct pid_namespace *ns, ksu_id_t id)
{
	struct ksu_pid_ns_rec rec = {
		.parent = ksu_save_find(s, pid_ns, ns->parent),
		.owner = ksu_user_ns_save(s, ns->user_ns),
		.creator = from_kuid(&init_user_ns, ns->ucounts->uid),
		.init = ksu_pid_ns_init_id(s, ns),
		.memfd_noexec = ksu_memfd_noexec(ns),
	};

	if (rec.init) {
		rec.next_pid = idr_get_cursor(&ns->idr);
	} else {
		rec.closed = !(READ_ONCE(ns->pid_allocated) & PIDNS_ADDING);
		rec.had_init = READ_ONCE(ns->child_reaper);
	}
	if (rec.memfd_noexec)
		ksu_need(s, "memfd_noexec");
	ksu_emit(s, pid_ns, id, 0, &rec);
}

static void drop_namespace(struct ksu_save *s, void *ns, ksu_id_t id)
{
	put_pid_ns(ns);
}

static void save_namespace(struct ksu_save *s, struct pid_namespace *ns)
{
	ksu_id_t id;

	if (!ksu_save_once(s, pid_ns, ns, &id))
		return;
	ksu_save_on_undo(s, drop_namespace, get_pid_ns(ns), id);
	check_namespace(s, ns);
	emit_namespace(s, ns, id);
	ksu_ns_number_save(s, &ns->ns, id);
}

static struct pid_namespace *ancestor(struct pid_namespace *ns, unsigned int level)
{
	while (ns->level > level)
		ns = ns->parent;
	return ns;
}

/* Saves the ancestors of @ns first, so that a parent always has a lower id than its children. */
ksu_id_t __ksu_pid_ns_save(struct ksu_save *s, struct pid_namespace *ns)
{
	for (unsigned int level = 1; level <= ns->level; level++)
		save_namespace(s, ancestor(ns, level));
	return ksu_save_find(s, pid_ns, ns);
}

/* Returns the id of the pid of the process @id, or 0 if it has no task. */
static ksu_id_t pid_of(const struct ksu_image *image, ksu_id_t id)
{
	const struct ksu_object *leader = ksu_first_child(ksu_image_object(image, id), task);

	return leader ? ksu_rec(leader, task)->pid : 0;
}

static bool has_proper_init(const struct ksu_image *image, const struct ksu_object *obj)
{
	ksu_id_t pid = pid_of(image, ksu_rec(obj, pid_ns)->init);
	const struct ksu_inner_pid_rec *inner = pid ? ksu_innermost_pid(image, pid) : NULL;

	return inner && inner->ns == obj->id && inner->nr == 1;
}

static const char *pid_ns_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	if (ksu_rec(obj, pid_ns)->init && !has_proper_init(image, obj))
		return "its init does not have the pid 1 in it";
	for (int level = 1; obj; level++) {
		if (level > MAX_PID_NS_LEVEL || ksu_rec(obj, pid_ns)->parent >= obj->id)
			return "its ancestors are too many or out of order";
		obj = ksu_image_object(image, ksu_rec(obj, pid_ns)->parent);
	}
	return NULL;
}

static int restore_state(struct ksu_restore *r, struct pid_namespace *ns,
			 const struct ksu_pid_ns_rec *rec)
{
	ksu_set_memfd_noexec(ns, rec->memfd_noexec);
	if (rec->init) {
		idr_set_cursor(&ns->idr, rec->next_pid);
		return ksu_pid_enter(ksu_image_object(&r->image, pid_of(&r->image, rec->init)), ns);
	}
	if (rec->closed || rec->had_init)
		disable_pid_allocation(ns);
	/* The kernel leaves a stale pointer there, and only ever tests it for NULL. */
	if (rec->had_init)
		ns->child_reaper = &init_task;
	return 0;
}

static void *pid_ns_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_pid_ns_rec *rec = ksu_rec(obj, pid_ns);
	struct pid_namespace *ns, *parent = ksu_pid_ns_get(r, rec->parent);
	struct user_namespace *owner = ksu_user_ns_get(r, rec->owner);
	int err = PTR_ERR_OR_ZERO(parent) ?: PTR_ERR_OR_ZERO(owner);

	if (err)
		return ERR_PTR(err);
	ns = ksu_create_ns_as(rec->creator, UCOUNT_PID_NAMESPACES,
			      ksu_create_pid_ns(owner, parent));
	if (IS_ERR(ns))
		return ns;

	ksu_ns_number_restore(obj, &ns->ns);
	err = restore_state(r, ns, rec);
	if (!err)
		return ns;
	put_pid_ns(ns);
	return ERR_PTR(err);
}

static void pid_ns_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		put_pid_ns(obj->live);
}

/*
 * The end of an init kills all processes in its namespace. The namespace itself stays, and so
 * do their pids, so that nothing outside is lost for referring to them.
 */
static int depend_on_inits(struct ksu_restore *r)
{
	const struct ksu_object *process, *inner;

	ksu_for_each_object(process, &r->image, process) {
		ksu_id_t pid = pid_of(&r->image, process->id);

		ksu_for_each_child(inner, ksu_image_object(&r->image, pid), inner_pid) {
			ksu_id_t ns = ksu_rec(inner, inner_pid)->ns;
			ksu_id_t init = ksu_rec(ksu_image_object(&r->image, ns), pid_ns)->init;

			if (ksu_loss_depend(r, process->id, ns) ||
			    ksu_loss_depend(r, process->id, init))
				return -ENOMEM;
		}
	}
	return 0;
}

static const struct ksu_kind pid_ns_kind = {
	.validate		= pid_ns_validate,
	.create			= pid_ns_create,
	.put			= pid_ns_put,
	.is_common		= ksu_always_common,
	.add_dependencies	= depend_on_inits,
};

ksu_register_kind(pid_ns, pid_ns_kind);

static void for_children_save(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	struct pid_namespace *ns = task->nsproxy->pid_ns_for_children;
	struct ksu_pid_ns_for_children_rec rec = { .ns = ksu_pid_ns_save(s, ns) };

	/* This has also saved the task's own namespace, which is @ns or an ancestor. */
	if (ns != task_active_pid_ns(task))
		ksu_emit(s, pid_ns_for_children, 0, id, &rec);
}

static const char *for_children_validate(const struct ksu_image *image,
					 const struct ksu_object *obj)
{
	if (!ksu_pid_ns_is_within(image, ksu_rec(obj, pid_ns_for_children)->ns,
				  ksu_pid_ns_of(image, obj->parent)))
		return "it is not below the namespace of its task";
	return NULL;
}

static int for_children_install(struct ksu_restore *r, struct ksu_object *obj)
{
	struct pid_namespace *ns = ksu_pid_ns_get(r, ksu_rec(obj, pid_ns_for_children)->ns);

	return PTR_ERR_OR_ZERO(ns) ?: ksu_set_pid_ns_for_children(ns);
}

/* By now the task has cloned its threads, which it could not do afterwards. */
static int for_children_link(struct ksu_restore *r, struct ksu_object *obj)
{
	return ksu_restore_in_task(r, obj->parent->id, for_children_install, obj);
}

static const struct ksu_kind for_children_kind = {
	.stage		= KSU_STAGE_TASKS,
	.save_task	= for_children_save,
	.validate	= for_children_validate,
	.link		= for_children_link,
};

ksu_register_kind(pid_ns_for_children, for_children_kind);
