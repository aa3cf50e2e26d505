// SPDX-License-Identifier: GPL-2.0
/* Makes records, and dumps of them with the kernel's writer. */
#include "test.h"

#define REGION_SIZE	(8 << 20)
#define TEXT_SIZE	(128UL << 10)

/* Of exactly that size, so that a read past its end is caught. */
void *copy_of(const void *data, size_t size)
{
	return memcpy(must(malloc(size)), data, size);
}

void set_number_field(const struct ksu_field *field, void *rec, u64 number)
{
	void *value = rec + field->offset;

	if (field->type == KSU_FIELD_BOOL)
		*(bool *)value = number;
	else if (field->type == KSU_FIELD_U64)
		*(u64 *)value = number;
	else
		*(u32 *)value = number;
}

void set_bytes_field(const struct ksu_field *field, void *rec, struct ksu_bytes bytes)
{
	void *value = rec + field->offset;

	if (field->type == KSU_FIELD_STRING)
		*(const char **)value = bytes.data;
	else if (field->type == KSU_FIELD_BYTES)
		*(struct ksu_bytes *)value = bytes;
	else
		*(struct ksu_blob *)value = (struct ksu_blob){ bytes.data, bytes.len, 0 };
}

/* Any bytes but NUL, and then a NUL. They last for good. */
struct ksu_bytes random_text(size_t len)
{
	static char text[TEXT_SIZE + 1];

	for (size_t i = 0; !text[TEXT_SIZE - 1]; i++)
		text[i] = 1 + crc32(0, &i, sizeof(i)) % 255;
	len = min(len, TEXT_SIZE);
	return (struct ksu_bytes){ text + TEXT_SIZE - len, len };
}

/* In two pieces, as a kind that gathers its data does. */
static int write_blob(struct ksu_writer *w, struct ksu_blob *blob)
{
	const void *data = blob->data;
	size_t len = blob->len, first = random_below(len + 1);

	*blob = (struct ksu_blob){};
	return ksu_writer_add_bulk(w, blob, data, first) ?:
	       ksu_writer_add_bulk(w, blob, data + first, len - first);
}

static int write_record(struct ksu_writer *w, const struct ksu_object *obj)
{
	const struct ksu_schema *schema = ksu_schema_of(obj->type);
	void *rec = copy_of(obj->rec, schema->size);
	const struct ksu_field *field;
	int err = 0;

	ksu_for_each_field(field, schema)
		if (field->type == KSU_FIELD_BLOB)
			err = err ?: write_blob(w, rec + field->offset);
	err = err ?: ksu_writer_add_record(w, obj->type, obj->id,
					   obj->parent ? obj->parent->id : 0, rec);
	free(rec);
	return err;
}

/* Valid or not. */
static struct buffer take_dump(struct ksu_writer *w, u32 nr_objects)
{
	struct dump dump = {};
	struct buffer taken;

	ksu_writer_end(w);
	ksu_header()->nr_objects = cpu_to_le32(nr_objects);
	ksu_header_read(&dump.source, &dump.image, ksu_kind_validate, dump.why);
	taken.data = must(ksu_header_dump(&dump.source, &taken.size));
	ksu_image_free(&dump.image);
	ksu_header_close(&dump.source);
	return taken;
}

/* @frames is the bitmap of kept frames. Returns no data if the writer runs out of room. */
struct buffer write_dump(const struct ksu_object *objects, size_t count, struct ksu_bytes frames)
{
	static u64 region[REGION_SIZE / sizeof(u64)];
	struct buffer dump = {};
	struct ksu_writer w;
	u32 last_id = 0;
	int err = 0;

	use_region(region, sizeof(region));
	max_pfn = frames.len * BITS_PER_BYTE;
	if (ksu_writer_begin(&w))
		return dump;
	memcpy((void *)region + KSU_HEADER_ROOM, frames.data, frames.len);

	for (const struct ksu_object *obj = objects; obj < objects + count && !err; obj++) {
		if (obj->type != KSU_TYPE_none)
			err = write_record(&w, obj);
		if (obj->id > last_id)
			last_id = obj->id;
	}
	if (!err)
		dump = take_dump(&w, last_id);
	ksu_writer_discard(&w);
	return dump;
}

void check_same_record(const struct ksu_object *read, const struct ksu_object *written)
{
	const struct ksu_schema *schema = ksu_schema_of(written->type);
	const struct ksu_field *field;

	check(read->type == written->type && !read->parent == !written->parent &&
	      (!read->parent || read->parent->id == written->parent->id),
	      "%s record %u has changed its type or parent", schema->name, written->id);

	ksu_for_each_field(field, schema) {
		struct ksu_bytes a = field_bytes(field, read->rec);
		struct ksu_bytes b = field_bytes(field, written->rec);

		check(field_number(field, read->rec) == field_number(field, written->rec) &&
		      a.len == b.len && (!a.len || !memcmp(a.data, b.data, a.len)),
		      "%s record %u has changed its %s", schema->name, written->id, field->name);
	}
}
