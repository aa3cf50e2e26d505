// SPDX-License-Identifier: GPL-2.0
/* Reads untrusted bytes into a struct ksu_image, and checks them against the schema. */

#include <linux/sched.h>
#include <linux/slab.h>
#include <ksu/image/format.h>

#include "reader.h"
#include "schema.h"

/* @obj and @field are what is being read, for the error message. */
struct reader {
	struct ksu_image *image;
	const struct ksu_source *source;
	const struct ksu_object *obj;
	const struct ksu_field *field;
	size_t recs_size;
	char *why;
};

static __printf(2, 3) int reject(struct reader *rd, const char *fmt, ...)
{
	va_list args;
	int len = 0;

	if (rd->obj)
		len = scnprintf(rd->why, KSU_REASON_LEN, "%s record %u%s%s: ",
				ksu_schema_of(rd->obj->type)->name, rd->obj->id,
				rd->field ? ", " : "", rd->field ? rd->field->name : "");
	va_start(args, fmt);
	vsnprintf(rd->why + len, KSU_REASON_LEN - len, fmt, args);
	va_end(args);
	return -EBADMSG;
}

/* Takes @len bytes and their padding off the front of @from, if it has them. */
static const void *take(struct ksu_bytes *from, size_t len)
{
	const void *data = from->data;

	len = ALIGN(len, KSU_ALIGN);
	if (len > from->len)
		return NULL;
	from->data += len;
	from->len -= len;
	return data;
}

static int read_number(struct reader *rd, void *to, struct ksu_bytes value)
{
	u64 number, limit = rd->field->limit;
	bool valid;

	if (value.len != sizeof(__le64))
		return reject(rd, "not a number");
	number = le64_to_cpup(value.data);

	switch (rd->field->type) {
	case KSU_FIELD_BOOL:
		valid = number <= limit;
		*(bool *)to = number;
		break;
	case KSU_FIELD_U32:
		valid = number <= limit;
		*(u32 *)to = number;
		break;
	case KSU_FIELD_S32:
		valid = (s64)number == (s32)number;
		*(s32 *)to = number;
		break;
	case KSU_FIELD_U64:
		valid = !(number & ~limit);
		*(u64 *)to = number;
		break;
	default:
		valid = number <= rd->image->nr_objects;
		*(ksu_id_t *)to = number;
	}
	return valid ? 0 : reject(rd, "out of range");
}

static int read_blob(struct reader *rd, struct ksu_blob *blob, struct ksu_bytes value)
{
	const struct ksu_wire_blob *wire = value.data;
	const struct ksu_bytes *bulk = &rd->source->bulk;

	if (value.len != sizeof(*wire))
		return reject(rd, "not a blob");

	blob->offset = le64_to_cpu(wire->offset);
	blob->len = le64_to_cpu(wire->size);
	if (!IS_ALIGNED(blob->offset, KSU_ALIGN) || blob->offset > bulk->len ||
	    blob->len > bulk->len - blob->offset)
		return reject(rd, "outside the bulk data");
	blob->data = bulk->data + blob->offset;
	return 0;
}

static int read_value(struct reader *rd, void *to, struct ksu_bytes value)
{
	switch (rd->field->type) {
	case KSU_FIELD_STRING:
		if (strnlen(value.data, value.len) + 1 != value.len)
			return reject(rd, "not a string");
		*(const char **)to = value.data;
		return value.len - 1 > rd->field->limit ? reject(rd, "too long") : 0;
	case KSU_FIELD_BYTES:
		*(struct ksu_bytes *)to = value;
		return value.len > rd->field->limit ? reject(rd, "too long") : 0;
	case KSU_FIELD_BLOB:
		return read_blob(rd, to, value);
	default:
		return read_number(rd, to, value);
	}
}

static const struct ksu_field *find_field(const struct ksu_field *from, u32 tag)
{
	for (; from->type != KSU_FIELD_END; from++)
		if (from->tag == tag)
			return from;
	return NULL;
}

static int read_fields(struct reader *rd, void *rec, struct ksu_bytes bytes)
{
	const struct ksu_schema *schema = ksu_schema_of(rd->obj->type);
	const struct ksu_field *field, *last = schema->fields();
	int err = 0;

	ksu_for_each_field(field, schema)
		if (field->type == KSU_FIELD_STRING)
			*(const char **)(rec + field->offset) = "";

	while (bytes.len && !err) {
		const struct ksu_wire_field *wire = take(&bytes, sizeof(*wire));
		struct ksu_bytes value = { .len = wire ? le32_to_cpu(wire->size) : 0 };

		value.data = take(&bytes, value.len);
		if (!wire || !value.data)
			return reject(rd, "a field is cut short");

		/* Fields are usually in the order of the schema, so look onwards first. */
		rd->field = find_field(last, le32_to_cpu(wire->tag)) ?:
			    find_field(schema->fields(), le32_to_cpu(wire->tag));
		last = rd->field ?: last;
		if (rd->field)
			err = read_value(rd, rec + rd->field->offset, value);
		else if (!(le32_to_cpu(wire->tag) & KSU_TAG_OPTIONAL))
			err = reject(rd, "tag %u is unknown", le32_to_cpu(wire->tag));
		rd->field = NULL;
	}
	return err;
}

static size_t rec_size(u32 type)
{
	return ALIGN(ksu_schema_of(type)->size, KSU_ALIGN);
}

static int index_record(struct reader *rd, const struct ksu_wire_record *wire)
{
	u32 id = le32_to_cpu(wire->id), parent = le32_to_cpu(wire->parent);
	u32 type = le32_to_cpu(wire->type);
	struct ksu_image *image = rd->image;

	if (!ksu_schema_of(type))
		return reject(rd, "record type %u is unknown", type);
	if (!id || id > image->nr_objects || parent > image->nr_objects)
		return reject(rd, "an id is out of range");
	if (ksu_image_object(image, id)->type != KSU_TYPE_none)
		return reject(rd, "two records have one id");

	/* Until decode_object(), rec is the record as it is on the wire. */
	*ksu_image_object(image, id) = (struct ksu_object){
		.type = type,
		.id = id,
		.parent = ksu_image_object(image, parent),
		.rec = wire,
	};
	rd->recs_size += rec_size(type);
	return 0;
}

static int index_records(struct reader *rd)
{
	struct ksu_bytes bytes = rd->source->records;
	int err = 0;

	while (bytes.len && !err) {
		const struct ksu_wire_record *wire = take(&bytes, sizeof(*wire));

		if (!wire || !take(&bytes, le32_to_cpu(wire->size)))
			return reject(rd, "a record is cut short");
		err = index_record(rd, wire);
	}
	return err;
}

static bool is_of_type(const struct ksu_object *obj, unsigned int type)
{
	if (!obj)
		return type == KSU_TYPE_none;
	return obj->type != KSU_TYPE_none && (obj->type == type || type == KSU_TYPE_any);
}

static int check_references(struct reader *rd)
{
	const struct ksu_schema *schema = ksu_schema_of(rd->obj->type);
	const struct ksu_field *field;

	if (!is_of_type(rd->obj->parent, schema->parent))
		return reject(rd, "its parent is missing or of the wrong type");

	ksu_for_each_field(field, schema) {
		const ksu_id_t *id = rd->obj->rec + field->offset;

		if (field->type != KSU_FIELD_REF && (field->type != KSU_FIELD_OPT_REF || !*id))
			continue;
		if (!is_of_type(ksu_image_object(rd->image, *id), field->limit)) {
			rd->field = field;
			return reject(rd, "refers to no record of the right type");
		}
	}
	return 0;
}

static int decode_object(struct reader *rd, struct ksu_object *obj, void *rec)
{
	const struct ksu_wire_record *wire = obj->rec;

	rd->obj = obj;
	obj->rec = rec;
	return read_fields(rd, rec, (struct ksu_bytes){ wire + 1, le32_to_cpu(wire->size) }) ?:
	       check_references(rd);
}

static int decode_objects(struct reader *rd)
{
	void *rec = kvzalloc(rd->recs_size, GFP_KERNEL | __GFP_NOWARN);
	struct ksu_object *obj;
	int err;

	if (!rec)
		return -ENOMEM;
	rd->image->recs = rec;

	ksu_for_each_object(obj, rd->image, any) {
		err = decode_object(rd, obj, rec);
		if (err)
			return err;
		rec += rec_size(obj->type);
		cond_resched();
	}
	return 0;
}

/* This goes backwards, so that each list comes out in the order of its ids. */
static void link_children(struct ksu_image *image)
{
	ksu_id_t id;

	for (id = image->nr_objects; id; id--) {
		struct ksu_object *obj = ksu_image_object(image, id);

		if (obj->parent) {
			obj->sibling = obj->parent->child;
			obj->parent->child = obj;
		}
	}
}

static int validate_objects(struct reader *rd, ksu_validate_t validate)
{
	struct ksu_object *obj;

	link_children(rd->image);
	ksu_for_each_object(obj, rd->image, any) {
		const char *reason = validate(rd->image, obj);

		rd->obj = obj;
		if (reason)
			return reject(rd, "%s", reason);
		cond_resched();
	}
	return 0;
}

int ksu_image_read(struct ksu_image *image, const struct ksu_source *source,
		   ksu_validate_t validate, char why[KSU_REASON_LEN])
{
	struct reader rd = { .image = image, .source = source, .why = why };
	int err = -ENOMEM;

	*image = (struct ksu_image){};
	/* A real image leaves few ids unused. A small one must not make us allocate gigabytes. */
	if (source->nr_objects > source->records.len)
		return reject(&rd, "it has far more ids than records");

	image->nr_objects = source->nr_objects;
	image->objects = kvcalloc(image->nr_objects, sizeof(*image->objects),
				  GFP_KERNEL | __GFP_NOWARN);
	if (image->objects)
		err = index_records(&rd);
	if (!err)
		err = decode_objects(&rd);
	if (!err)
		err = validate_objects(&rd, validate);

	if (err == -ENOMEM)
		strscpy(why, "there is not enough memory to read it", KSU_REASON_LEN);
	if (err)
		ksu_image_free(image);
	return err;
}

void ksu_image_free(struct ksu_image *image)
{
	kvfree(image->recs);
	kvfree(image->objects);
	*image = (struct ksu_image){};
}

struct ksu_object *ksu_image_next(const struct ksu_image *image, const struct ksu_object *obj,
				  unsigned int type)
{
	u32 index;

	for (index = obj ? obj->id : 0; index < image->nr_objects; index++)
		if (is_of_type(&image->objects[index], type))
			return &image->objects[index];
	return NULL;
}
