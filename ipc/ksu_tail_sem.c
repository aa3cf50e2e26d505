// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores System V semaphores and their undo lists.
 *
 * From sem.c this needs struct sem_array, struct sem and the undo structures throughout,
 * and the functions that create, lock and free them.
 */

#include <ksu/kinds/ipc.h>
#include <ksu/kinds/task.h>
#include <ksu/kinds/without_limit.h>

/*
 * The waiting image, if it has semaphore sets. This is static because ksu_sem_make_all() is
 * an initcall, and gets no struct ksu_restore. It has no lock, as only the initcall reads
 * it, and no other task can write it before user space runs.
 */
static const struct ksu_image *ksu_sem_image;

/* Even an empty undo list is saved, because its threads must go on sharing later entries. */
static void ksu_sem_save_task(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	struct ksu_sem_undo_list_rec list = {};
	struct ksu_sem_undo_user_rec rec;

	if (!task->sysvsem.undo_list)
		return;
	if (ksu_save_once(s, sem_undo_list, task->sysvsem.undo_list, &rec.list))
		ksu_emit(s, sem_undo_list, rec.list, 0, &list);
	ksu_emit(s, sem_undo_user, 0, id, &rec);
}

/*
 * Saves the kept processes' adjustments of one semaphore. Returns its value with the
 * adjustments of all other processes applied, as if those had exited.
 */
static int ksu_sem_save_undos(struct ksu_save *s, struct sem_array *sma, int index, ksu_id_t id)
{
	int value = sma->sems[index].semval;
	struct sem_undo *undo;

	lockdep_assert_held(&sma->sem_perm.lock);

	list_for_each_entry(undo, &sma->list_id, list_id) {
		struct ksu_sem_undo_rec rec = {
			.list = ksu_save_find(s, sem_undo_list, undo->ulp),
			.index = index,
			.adjustment = undo->semadj[index],
		};

		if (!rec.list)
			value = clamp(value + rec.adjustment, 0, SEMVMX);
		else if (rec.adjustment)
			ksu_emit(s, sem_undo, 0, id, &rec);
	}
	return value;
}

static void ksu_sem_save_one(struct ksu_save *s, struct sem_array *sma, int index, ksu_id_t id)
{
	struct ksu_sem_rec rec = { .index = index };
	struct pid *pid;

	sem_lock(sma, NULL, -1);
	rec.value = ksu_sem_save_undos(s, sma, index, id);
	pid = get_pid(sma->sems[index].sempid);
	sem_unlock(sma, -1);

	rec.pid = ksu_pid_save(s, pid);
	put_pid(pid);
	if (rec.value || rec.pid)
		ksu_emit(s, sem, 0, id, &rec);
}

static ksu_id_t ksu_sem_save(struct ksu_save *s, struct kern_ipc_perm *perm)
{
	struct sem_array *sma = container_of(perm, struct sem_array, sem_perm);
	struct ksu_sem_set_rec rec = {
		.size = sma->sem_nsems,
		.otime = get_semotime(sma),
		.ctime = sma->sem_ctime,
	};
	ksu_id_t id = ksu_emit(s, sem_set, 0, 0, &rec);

	for (int index = 0; index < sma->sem_nsems; index++)
		ksu_sem_save_one(s, sma, index, id);
	return id;
}

void ksu_sem_save_ns(struct ksu_save *s, struct ipc_namespace *ns)
{
	ksu_ipc_save_all(s, ns, &sem_ids(ns), ksu_sem_save);
}

static void ksu_sem_save_all(struct ksu_save *s)
{
	ksu_sem_save_ns(s, &init_ipc_ns);
}

static const char *ksu_sem_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	u32 size = ksu_rec(obj, sem_set)->size;
	struct ksu_object *child;

	ksu_for_each_child(child, obj, sem)
		if (ksu_rec(child, sem)->index >= size)
			return "a semaphore lies outside its set";
	ksu_for_each_child(child, obj, sem_undo) {
		const struct ksu_sem_undo_rec *rec = ksu_rec(child, sem_undo);

		if (rec->index >= size || rec->adjustment != (short)rec->adjustment)
			return "an undo entry has an impossible semaphore or adjustment";
	}
	return size && ksu_ipc_perm(obj) ? NULL : "a semaphore set has no size or no id";
}

static int ksu_sem_reserve(struct ksu_restore *r, struct ksu_object *obj)
{
	ksu_sem_image = &r->image;
	return 0;
}

/* Ignores the limits in kernel.sem, which the new boot's user space has not raised yet. */
static int ksu_sem_new(struct ipc_namespace *ns, key_t key, const struct ksu_object *obj)
{
	struct ipc_params params = { .key = key, .u.nsems = ksu_rec(obj, sem_set)->size };

	lockdep_assert_held_write(&sem_ids(ns).rwsem);

	return ksu_without_limit(ns->sc_semmni, INT_MAX,
			ksu_without_limit(ns->sc_semmns, INT_MAX, newary(ns, &params)));
}

static void ksu_sem_fill(struct sem_array *sma, const struct ksu_object *obj)
{
	struct ksu_object *child;

	sma->sem_ctime = ksu_rec(obj, sem_set)->ctime;
	sma->sems[0].sem_otime = ksu_rec(obj, sem_set)->otime;
	ksu_for_each_child(child, obj, sem)
		sma->sems[ksu_rec(child, sem)->index].semval = ksu_rec(child, sem)->value;
}

/* ksu_sem_link() reports a failure. */
static void ksu_sem_make(struct ipc_namespace *ns, struct ksu_object *obj)
{
	struct kern_ipc_perm *perm = ksu_ipc_make(ns, &sem_ids(ns), obj, ksu_sem_new);

	if (perm) {
		obj->live = container_of(perm, struct sem_array, sem_perm);
		ksu_sem_fill(obj->live, obj);
	}
}

/* Creates the sets of the initial namespace before user space can take their ids. */
static int __init ksu_sem_make_all(void)
{
	struct ksu_object *obj;

	if (!ksu_sem_image)
		return 0;
	ksu_for_each_object(obj, ksu_sem_image, sem_set)
		if (ksu_in_init_ipc_ns(obj))
			ksu_sem_make(&init_ipc_ns, obj);
	return 0;
}
late_initcall(ksu_sem_make_all);

static int ksu_sem_link(struct ksu_restore *r, struct ksu_object *obj)
{
	struct ipc_namespace *ns = ksu_ipc_ns_of(r, obj);
	struct ksu_object *child;
	struct sem_array *sma;

	if (IS_ERR(ns))
		return PTR_ERR(ns);
	if (!ksu_in_init_ipc_ns(obj))
		ksu_sem_make(ns, obj);
	sma = obj->live;
	if (!sma)
		return ksu_restore_fail(r, -ENOSPC, "cannot make semaphore set %u again",
					ksu_ipc_perm(obj)->id);

	ksu_for_each_child(child, obj, sem) {
		struct pid *pid = ksu_restore_get(r, ksu_rec(child, sem)->pid);
		struct sem *sem = &sma->sems[ksu_rec(child, sem)->index];

		sem_lock(sma, NULL, -1);
		if (ipc_valid_object(&sma->sem_perm) && !sem->sempid)
			ipc_update_pid(&sem->sempid, pid);
		sem_unlock(sma, -1);
	}
	return 0;
}

static void ksu_sem_put(struct ksu_restore *r, struct ksu_object *obj)
{
	struct sem_array *sma = obj->live;
	struct ipc_namespace *ns;

	ksu_sem_image = NULL;
	if (!sma)
		return;

	ns = ksu_ipc_ns_of(r, obj);
	guard(rwsem_write)(&sem_ids(ns).rwsem);
	if (!r->committed && ipc_valid_object(&sma->sem_perm)) {
		rcu_read_lock();
		sem_lock(sma, NULL, -1);
		freeary(ns, &sma->sem_perm);
		__release(&sma->sem_perm.lock);
		__release(RCU);
	}
	ipc_rcu_putref(&sma->sem_perm, sem_rcu_free);
}

static const struct ksu_kind ksu_sem_kind = {
	.stage		= KSU_STAGE_FILES,
	.save_task	= ksu_sem_save_task,
	.save_all	= ksu_sem_save_all,
	.validate	= ksu_sem_validate,
	.reserve	= ksu_sem_reserve,
	.link		= ksu_sem_link,
	.put		= ksu_sem_put,
};

ksu_register_kind(sem_set, ksu_sem_kind);

static struct ksu_object *ksu_sem_list_of(struct ksu_restore *r, const struct ksu_object *user)
{
	return ksu_image_object(&r->image, ksu_rec(user, sem_undo_user)->list);
}

/*
 * Gives the current task its undo list. The live object of a sem_undo_list is the
 * sem_undo_user that came first, whose live object in turn is the kernel's list.
 */
static int ksu_sem_join_list(struct ksu_restore *r, struct ksu_object *obj)
{
	struct ksu_object *list = ksu_sem_list_of(r, obj), *first = list->live;
	struct sem_undo_list *ulp;
	int err;

	exit_sem(current);
	if (first) {
		ulp = first->live;
		refcount_inc(&ulp->refcnt);
		current->sysvsem.undo_list = ulp;
		return 0;
	}
	err = get_undo_list(&ulp);
	if (!err) {
		obj->live = ulp;
		list->live = obj;
	}
	return err;
}

static const char *ksu_sem_user_validate(const struct ksu_image *image,
					 const struct ksu_object *obj)
{
	if (ksu_first_child(obj->parent, sem_undo_user) != obj)
		return "a task has more than one semaphore undo list";
	return NULL;
}

static int ksu_sem_user_link(struct ksu_restore *r, struct ksu_object *obj)
{
	return ksu_restore_in_task(r, obj->parent->id, ksu_sem_join_list, obj);
}

static const struct ksu_kind ksu_sem_user_kind = {
	.validate	= ksu_sem_user_validate,
	.link		= ksu_sem_user_link,
};

ksu_register_kind(sem_undo_user, ksu_sem_user_kind);

static int ksu_sem_add_undo(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_sem_undo_rec *rec = ksu_rec(obj, sem_undo);
	struct ipc_namespace *ns = current->nsproxy->ipc_ns;
	struct sem_array *sma = obj->parent->live;
	struct sem_undo *undo;

	if (ns != ksu_ipc_ns_of(r, obj->parent))
		return -EINVAL;
	guard(rwsem_read)(&sem_ids(ns).rwsem);
	if (!sma || !ipc_valid_object(&sma->sem_perm))
		return 0;
	undo = find_alloc_undo(ns, sma->sem_perm.id);
	if (IS_ERR(undo))
		return PTR_ERR(undo);
	__acquire(RCU);
	undo->semadj[rec->index] = rec->adjustment;
	rcu_read_unlock();
	return 0;
}

static int ksu_sem_undo_link(struct ksu_restore *r, struct ksu_object *obj)
{
	struct ksu_object *user = ksu_image_object(&r->image, ksu_rec(obj, sem_undo)->list)->live;

	if (!user)
		return ksu_restore_fail(r, -EINVAL, "an undo list has no user");
	return ksu_restore_in_task(r, user->parent->id, ksu_sem_add_undo, obj);
}

static const struct ksu_kind ksu_sem_undo_kind = {
	.link = ksu_sem_undo_link,
};

ksu_register_kind(sem_undo, ksu_sem_undo_kind);
