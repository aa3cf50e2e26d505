// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores seccomp modes and filters. This needs struct seccomp_filter, and
 * the static functions that check, cache, install and release filters.
 *
 * Filters form a tree, which is restored in the same shape, because
 * SECCOMP_FILTER_FLAG_TSYNC works only among threads that share the very same
 * filters.
 */

#include <ksu/kinds/filter.h>
#include <ksu/kinds/task_parts.h>

static void ksu_save_filter(struct ksu_save *s, struct seccomp_filter *filter)
{
	const struct sock_fprog_kern *program = filter->prog->orig_prog;
	struct ksu_seccomp_filter_rec rec = {
		.previous = ksu_save_find(s, seccomp_filter, filter->prev),
		.log = filter->log,
		.wait_killable = filter->wait_killable_recv,
	};
	ksu_id_t id;

	if (filter->notif)
		ksu_refuse(s, "a seccomp filter with a notification listener cannot be carried");

	ksu_save_once(s, seccomp_filter, filter, &id);
	ksu_blob_append(s, &rec.program, program->filter, bpf_classic_proglen(program));
	ksu_emit(s, seccomp_filter, id, 0, &rec);
}

/*
 * Saves @newest and the filters before it, oldest first, and returns the id of
 * @newest. It does not recurse, because a task may have thousands of filters.
 */
static ksu_id_t ksu_save_filters(struct ksu_save *s, struct seccomp_filter *newest)
{
	struct seccomp_filter *filter, **unsaved;
	size_t nr = 0, i;

	for (filter = newest; filter && !ksu_save_find(s, seccomp_filter, filter);
	     filter = filter->prev)
		nr++;

	unsaved = ksu_save_alloc(s, nr * sizeof(*unsaved));
	if (!unsaved)
		return 0;
	for (i = 0, filter = newest; i < nr; i++, filter = filter->prev)
		unsaved[i] = filter;
	while (nr)
		ksu_save_filter(s, unsaved[--nr]);

	return ksu_save_find(s, seccomp_filter, newest);
}

static void ksu_save_seccomp(struct ksu_save *s, struct task_struct *task, ksu_id_t id)
{
	struct ksu_seccomp_rec rec = {};

	if (task->seccomp.mode == SECCOMP_MODE_DISABLED)
		return;
	if (task->seccomp.mode == SECCOMP_MODE_DEAD)
		ksu_refuse(s, "its seccomp filter is about to kill it");
	if (task->seccomp.mode == SECCOMP_MODE_FILTER)
		rec.filter = ksu_save_filters(s, task->seccomp.filter);
	ksu_emit(s, seccomp, 0, id, &rec);
}

static const char *ksu_validate_filter(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_seccomp_filter_rec *rec = ksu_rec(obj, seccomp_filter);
	size_t len = rec->program.len / sizeof(struct sock_filter);

	if (!len || len > BPF_MAXINSNS || rec->program.len % sizeof(struct sock_filter))
		return "its program has an impossible length";
	return rec->previous < obj->id ? NULL : "its previous filter does not have a lower id";
}

static void *ksu_create_filter(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_seccomp_filter_rec *rec = ksu_rec(obj, seccomp_filter);
	struct seccomp_filter *filter = kzalloc(sizeof(*filter), GFP_KERNEL);

	if (!filter)
		return ERR_PTR(-ENOMEM);

	filter->prog = ksu_filter_create(rec->program.data,
					 rec->program.len / sizeof(struct sock_filter),
					 seccomp_check_filter);
	if (IS_ERR(filter->prog)) {
		void *err = filter->prog;

		kfree(filter);
		return err;
	}

	mutex_init(&filter->notify_lock);
	init_waitqueue_head(&filter->wqh);
	refcount_set(&filter->refs, 1);
	refcount_set(&filter->users, 1);
	filter->log = rec->log;
	filter->wait_killable_recv = rec->wait_killable;
	return filter;
}

/* Returns the filter @id with a reference for a new user, or NULL for the id 0. */
static struct seccomp_filter *ksu_use_filter(struct ksu_restore *r, ksu_id_t id)
{
	struct seccomp_filter *filter = ksu_restore_get(r, id);

	if (filter) {
		refcount_inc(&filter->refs);
		refcount_inc(&filter->users);
	}
	return filter;
}

/*
 * A filter's cache builds on that of the previous filter. That one has a lower id,
 * and so has been linked already.
 */
static int ksu_link_filter(struct ksu_restore *r, struct ksu_object *obj)
{
	struct seccomp_filter *filter = obj->live;

	filter->prev = ksu_use_filter(r, ksu_rec(obj, seccomp_filter)->previous);
	seccomp_cache_prepare(filter);
	return 0;
}

static void ksu_put_filter(struct ksu_restore *r, struct ksu_object *obj)
{
	__seccomp_filter_release(obj->live);
}

int ksu_seccomp_install(struct ksu_restore *r, struct ksu_object *obj)
{
	struct seccomp_filter *newest = ksu_use_filter(r, ksu_rec(obj, seccomp)->filter), *filter;

	spin_lock_irq(&ksu_sighand(current)->siglock);
	current->seccomp.filter = newest;
	for (filter = newest; filter; filter = filter->prev)
		atomic_inc(&current->seccomp.filter_count);
	/* Leave the speculation controls alone: they have been restored already. */
	seccomp_assign_mode(current, newest ? SECCOMP_MODE_FILTER : SECCOMP_MODE_STRICT,
			    SECCOMP_FILTER_FLAG_SPEC_ALLOW);
	spin_unlock_irq(&ksu_sighand(current)->siglock);
	return 0;
}

static const struct ksu_kind ksu_filter_kind = {
	.validate	= ksu_validate_filter,
	.create		= ksu_create_filter,
	.link		= ksu_link_filter,
	.put		= ksu_put_filter,
	.is_common	= ksu_always_common,
};

static const struct ksu_kind ksu_seccomp_kind = {
	.stage		= KSU_STAGE_TASKS,
	.save_task	= ksu_save_seccomp,
};

ksu_register_kind(seccomp_filter, ksu_filter_kind);
ksu_register_kind(seccomp, ksu_seccomp_kind);
