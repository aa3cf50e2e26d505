/* SPDX-License-Identifier: GPL-2.0 */
/* An image that has been read: records as structs, linked into a forest. */
#ifndef _KSU_IMAGE_IMAGE_H
#define _KSU_IMAGE_IMAGE_H

#include <ksu/image/schema.h>

/**
 * struct ksu_object - one record, and what the restore has created for it
 * @type: Its KSU_TYPE_*.
 * @state: Private to the restore.
 * @id: Its id.
 * @parent: The record that it belongs to, or NULL.
 * @child: The first record that belongs to it.
 * @sibling: The next record with the same parent.
 * @rec: Its fields. They last until &ksu_kind.post_commit has run.
 * @live: What &ksu_kind.create returned. Kinds without one may use it freely.
 */
struct ksu_object {
	u16 type;
	u8 state;
	ksu_id_t id;
	struct ksu_object *parent, *child, *sibling;
	const void *rec;
	void *live;
};

/* @objects is indexed by id - 1. An unused id has the type KSU_TYPE_none. */
struct ksu_image {
	struct ksu_object *objects;
	u32 nr_objects;
	void *recs;
};

/* An image as bytes. They must outlive the struct ksu_image that is read from them. */
struct ksu_source {
	struct ksu_bytes records;
	struct ksu_bytes bulk;
	u32 nr_objects;
};

/* Checks a record for what the schema cannot say. Returns what is wrong with it, or NULL. */
typedef const char *(*ksu_validate_t)(const struct ksu_image *image, const struct ksu_object *obj);

#define ksu_rec(obj, name) ((const struct ksu_##name##_rec *)(obj)->rec)

/* Follows a reference, which the reader has checked. Returns NULL for the id 0. */
static inline struct ksu_object *ksu_image_object(const struct ksu_image *image, ksu_id_t id)
{
	return id ? &image->objects[id - 1] : NULL;
}

/* Returns the first of @obj and its later siblings that has this type. */
static inline struct ksu_object *ksu_next_of_type(struct ksu_object *obj, unsigned int type)
{
	while (obj && obj->type != type)
		obj = obj->sibling;
	return obj;
}

#define ksu_first_child(obj, name) ksu_next_of_type((obj)->child, KSU_TYPE_##name)

#define ksu_for_each_child(pos, obj, name)		\
	for ((pos) = ksu_first_child(obj, name); (pos);	\
	     (pos) = ksu_next_of_type((pos)->sibling, KSU_TYPE_##name))

/* Returns the next object of @type, which may be KSU_TYPE_any. A NULL @obj starts the search. */
struct ksu_object *ksu_image_next(const struct ksu_image *image, const struct ksu_object *obj,
				  unsigned int type);

#define ksu_for_each_object(pos, image, name) \
	for ((pos) = NULL; ((pos) = ksu_image_next(image, pos, KSU_TYPE_##name));)

#endif /* _KSU_IMAGE_IMAGE_H */
