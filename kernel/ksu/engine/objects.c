// SPDX-License-Identifier: GPL-2.0
/*
 * Takes the objects of an image through the operations of their kinds.
 * Implements <ksu/engine/restore.h>.
 */

#include <linux/task_work.h>
#include <ksu/engine/access.h>

#include "../image/reader.h"
#include "../image/schema.h"
#include "loss.h"
#include "phases.h"

/* The values of &ksu_object.state. */
enum object_state {
	OBJECT_NEW,
	OBJECT_CREATING,
	OBJECT_CREATED,
};

int ksu_restore_fail(struct ksu_restore *r, int err, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	if (!r->error[0])
		vsnprintf(r->error, sizeof(r->error), fmt, args);
	va_end(args);
	return err;
}

/* Names the record as the reason, in case its kind has failed without giving one. */
static int fail_object(struct ksu_restore *r, const struct ksu_object *obj, int err)
{
	return ksu_restore_fail(r, err, "cannot restore %s record %u: %pe",
				ksu_schema_of(obj->type)->name, obj->id, ERR_PTR(err));
}

void *ksu_restore_get(struct ksu_restore *r, ksu_id_t id)
{
	struct ksu_object *obj = ksu_image_object(&r->image, id);
	void *live;

	if (!obj)
		return NULL;
	if (obj->state == OBJECT_CREATED || !ksu_kind_of(obj->type)->create)
		return obj->live;
	if (obj->state == OBJECT_CREATING)
		return ERR_PTR(fail_object(r, obj, -ELOOP));

	obj->state = OBJECT_CREATING;
	live = ksu_kind_of(obj->type)->create(r, obj);
	if (IS_ERR(live)) {
		fail_object(r, obj, PTR_ERR(live));
		/* In a fallback, all its users are lost now, and are reported with its reason. */
		ksu_lose(r, obj);
		return live;
	}

	obj->state = OBJECT_CREATED;
	obj->live = live;
	return live;
}

void *ksu_restore_get_optional(struct ksu_restore *r, ksu_id_t id)
{
	const struct ksu_object *obj = ksu_image_object(&r->image, id);
	void *live;

	if (!obj || !r->whole_system)
		return ksu_restore_get(r, id);
	live = ksu_is_lost(r, obj) ? NULL : ksu_restore_get(r, id);
	if (!ksu_is_lost(r, obj))
		return live;
	r->error[0] = '\0';
	return NULL;
}

/**
 * ksu_restore_each() - take each object of a type through one step
 * @r: The restore.
 * @type: The type, or KSU_TYPE_any.
 * @step: The function to call. It is not called for objects that are lost.
 *
 * Return: 0 or the first error. A fallback goes on without the object instead.
 */
int ksu_restore_each(struct ksu_restore *r, unsigned int type, ksu_step_t step)
{
	struct ksu_object *obj = NULL;

	while ((obj = ksu_image_next(&r->image, obj, type))) {
		int err = ksu_is_lost(r, obj) ? 0 : step(r, obj);

		if (err) {
			fail_object(r, obj, err);
			if (!ksu_lose(r, obj))
				return err;
			r->error[0] = '\0';
		}
		cond_resched();
	}
	return 0;
}

int __init ksu_objects_reserve(struct ksu_restore *r)
{
	struct ksu_object *obj;
	int err;

	r->slots = ksu_slots_alloc(KSU_SLOT_OF_restore);
	if (!r->slots) {
		/* No kind may run without its slots, not even to put an object. */
		ksu_image_free(&r->image);
		return ksu_restore_fail(r, -ENOMEM, "there is not enough memory for the restore");
	}

	ksu_for_each_object(obj, &r->image, any) {
		const struct ksu_kind *kind = ksu_kind_of(obj->type);

		err = kind->reserve ? kind->reserve(r, obj) : 0;
		if (err)
			return fail_object(r, obj, err);
	}
	return 0;
}

static int create_object(struct ksu_restore *r, struct ksu_object *obj)
{
	return PTR_ERR_OR_ZERO(ksu_restore_get(r, obj->id));
}

int ksu_objects_create(struct ksu_restore *r)
{
	int err = ksu_restore_each(r, KSU_TYPE_any, create_object);

	/* The files that were opened on the way must close before any watch could see that. */
	task_work_run();
	return err;
}

static int link_object(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_kind *kind = ksu_kind_of(obj->type);

	return kind->link ? kind->link(r, obj) : 0;
}

int ksu_objects_link(struct ksu_restore *r)
{
	return ksu_restore_each(r, KSU_TYPE_any, link_object);
}

static void put_object(struct ksu_restore *r, struct ksu_object *obj)
{
	if (ksu_kind_of(obj->type)->put)
		ksu_kind_of(obj->type)->put(r, obj);
	cond_resched();
}

/*
 * Undoes the lost objects as a failed restore would, and takes them out of the image.
 * From then on, a reference to one of them yields NULL.
 */
void ksu_objects_drop_lost(struct ksu_restore *r)
{
	struct ksu_object *obj;

	if (!r->loss_graph)
		return;

	ksu_for_each_object(obj, &r->image, any)
		if (ksu_is_lost(r, obj) && ksu_kind_of(obj->type)->abandon)
			ksu_kind_of(obj->type)->abandon(r, obj);
	for (ksu_id_t id = r->image.nr_objects; id; id--)
		if (ksu_is_lost(r, ksu_image_object(&r->image, id)))
			put_object(r, ksu_image_object(&r->image, id));
	/* The last fput() is deferred, and the lost files must close before the gate opens. */
	task_work_run();

	ksu_for_each_object(obj, &r->image, any) {
		if (!ksu_is_lost(r, obj))
			continue;
		WRITE_ONCE(obj->type, KSU_TYPE_none);
		obj->live = NULL;
	}
}

void ksu_objects_commit(struct ksu_restore *r)
{
	struct ksu_object *obj;

	lockdep_assert_held(&ksu_lock);

	r->committed = true;
	ksu_for_each_object(obj, &r->image, any)
		if (ksu_kind_of(obj->type)->commit)
			ksu_kind_of(obj->type)->commit(r, obj);
}

void ksu_commit_stages(struct ksu_restore *r, enum ksu_stage first, enum ksu_stage last)
{
	const struct ksu_kind *kind;

	ksu_for_each_kind(kind)
		if (kind->commit_all && kind->stage >= first && kind->stage <= last)
			kind->commit_all(r);
}

void ksu_objects_put(struct ksu_restore *r)
{
	const struct ksu_kind *kind;

	/* If the image could not even be read, no kind has run. */
	if (!r->slots)
		return;

	for (ksu_id_t id = r->image.nr_objects; id; id--)
		put_object(r, ksu_image_object(&r->image, id));
	ksu_for_each_kind(kind)
		if (kind->cleanup)
			kind->cleanup(r);
}

void ksu_objects_post_commit(struct ksu_restore *r)
{
	struct ksu_object *obj;

	ksu_for_each_object(obj, &r->image, any) {
		if (ksu_kind_of(obj->type)->post_commit)
			ksu_kind_of(obj->type)->post_commit(r, obj);
		cond_resched();
	}
}

void ksu_objects_free(struct ksu_restore *r)
{
	ksu_slots_free(r->slots);
	r->slots = NULL;
	ksu_loss_end(r);
	ksu_image_free(&r->image);
}
