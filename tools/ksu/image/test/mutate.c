// SPDX-License-Identifier: GPL-2.0
/* Damages a dump in ways that get past its checksums, and reads the result. */
#include "test.h"

/* To show an image takes far longer than to read it. */
#define SHOW_ONE_IN	64

static void repair_section(struct buffer dump, struct ksu_section *section)
{
	u64 offset = le64_to_cpu(section->offset), size = le64_to_cpu(section->size);

	if (offset <= dump.size && size <= dump.size - offset)
		section->crc = cpu_to_le32(crc32(~0, dump.data + offset, size));
}

void repair_checksums(struct buffer dump)
{
	size_t start = offsetofend(struct ksu_header, crc);
	struct ksu_header *header = dump.data;

	if (dump.size < KSU_HEADER_ROOM)
		return;
	repair_section(dump, &header->frames);
	repair_section(dump, &header->records);
	repair_section(dump, &header->bulk_pages);
	repair_section(dump, &header->bulk);
	header->crc = cpu_to_le32(crc32(~0, dump.data + start, KSU_HEADER_ROOM - start));
}

static u64 awkward_number(u64 old, u64 limit)
{
	u64 bit = 1ULL << random_below(64);
	u64 choices[] = {
		0, 1, old - 1, old + 1, old ^ bit, old + PAGE_SIZE, bit, bit - 1, -bit, limit,
		random_below(32),
	};

	return choices[random_below(ARRAY_SIZE(choices))];
}

/* One of that type if chance finds one, since any other gets no further than the reader. */
static struct ksu_object *random_object(const struct ksu_image *image, u32 type)
{
	struct ksu_object *obj = &image->objects[random_below(image->nr_objects)];

	return ksu_image_next(image, obj, type) ?: ksu_image_next(image, NULL, type) ?: obj;
}

static void change_bytes(const struct ksu_field *field, void *rec)
{
	struct ksu_bytes bytes = field_bytes(field, rec);
	size_t skip = random_below(min(bytes.len, 32UL) + 1);

	if (!bytes.len || random_below(2))
		bytes = random_text(random_below(40));
	else if (field->type == KSU_FIELD_STRING || random_below(2))
		bytes = (struct ksu_bytes){ bytes.data + skip, bytes.len - skip };
	else
		bytes.len -= skip;
	set_bytes_field(field, rec, bytes);
}

static void change_field(const struct ksu_image *image, const struct ksu_field *field, void *rec)
{
	switch (field->type) {
	case KSU_FIELD_STRING:
	case KSU_FIELD_BYTES:
	case KSU_FIELD_BLOB:
		return change_bytes(field, rec);
	case KSU_FIELD_REF:
	case KSU_FIELD_OPT_REF:
		return set_number_field(field, rec, random_below(4) ?
					random_object(image, field->limit)->id : 0);
	default:
		return set_number_field(field, rec,
					awkward_number(field_number(field, rec), field->limit));
	}
}

/* By type first, so that the many mappings do not crowd out the one timer. */
static struct ksu_object *choose_victim(const struct ksu_image *image)
{
	u32 type;

	do {
		type = random_below(KSU_NR_TYPES);
	} while (!ksu_schema_of(type));
	return random_object(image, type);
}

/* @twin is for a second record like the victim. */
static void change_record(const struct ksu_image *image, struct ksu_object *twin)
{
	struct ksu_object *obj = choose_victim(image);
	const struct ksu_schema *schema = ksu_schema_of(obj->type);
	const struct ksu_field *field;
	int how = random_below(16);

	if (!schema)
		return;
	if (how == 0) {
		obj->type = KSU_TYPE_none;
	} else if (how == 1 && obj->parent) {
		obj->parent = random_object(image, schema->parent);
	} else if (how == 2) {
		*twin = *obj;
		twin->id = image->nr_objects + 1;
	} else {
		ksu_for_each_field(field, schema)
			;
		if (field != schema->fields())
			change_field(image, field - 1 - random_below(field - schema->fields()),
				     (void *)obj->rec);
	}
}

static struct buffer change_and_write(const struct ksu_image *image, unsigned int nr_changes)
{
	const struct ksu_section *section = &ksu_header()->frames;
	struct ksu_bytes frames = {
		.data = (void *)ksu_header() + le64_to_cpu(section->offset),
		.len = le64_to_cpu(section->size),
	};
	size_t count = image->nr_objects;
	struct ksu_object *objects __autofree = must(calloc(count + 1, sizeof(*objects)));

	while (count && nr_changes--)
		change_record(image, &objects[count]);
	memcpy(objects, image->objects, count * sizeof(*objects));
	return write_dump(objects, count + 1, frames);
}

/* Reads @file, changes records and writes them again. Returns no data if either fails. */
struct buffer rewrite(struct buffer file, unsigned int nr_changes)
{
	struct buffer result = {};
	struct dump dump;

	if (!dump_open(&dump, file.data, file.size))
		result = change_and_write(&dump.image, nr_changes);
	dump_close(&dump);
	return result;
}

static void check_reference(const struct ksu_object *target, u32 type)
{
	check(target ? ksu_schema_of(target->type) && (type == KSU_TYPE_any || type == target->type)
		     : type == KSU_TYPE_none, "a reference leads astray");
}

/* What the restore takes for granted. */
static void check_field(const struct ksu_image *image, const struct ksu_field *field,
			const void *rec)
{
	struct ksu_bytes bytes = field_bytes(field, rec);
	u64 number = field_number(field, rec);
	const volatile u8 *data = bytes.data;

	if (bytes.len) {
		check(field->type == KSU_FIELD_BLOB || bytes.len <= field->limit, "too long");
		check(IS_ALIGNED((uintptr_t)data, KSU_ALIGN), "misaligned");
		(void)(data[0] + data[bytes.len - 1]);
	}
	if (field->type == KSU_FIELD_U32)
		check(number <= field->limit, "too large");
	if (field->type == KSU_FIELD_U64)
		check(!(number & ~field->limit), "unknown flags");
	if (field->type == KSU_FIELD_REF || (field->type == KSU_FIELD_OPT_REF && number))
		check_reference(ksu_image_object(image, number), field->limit);
}

static void check_image(const struct ksu_image *image)
{
	const struct ksu_field *field;
	struct ksu_object *obj;

	ksu_for_each_object(obj, image, any) {
		check_reference(obj->parent, ksu_schema_of(obj->type)->parent);
		ksu_for_each_field(field, ksu_schema_of(obj->type))
			check_field(image, field, obj->rec);
	}
}

static void show(const struct ksu_image *image)
{
	FILE *out = must(fopen("/dev/null", "w"));

	show_text(out, image, true);
	show_json(out, image, true);
	fclose(out);
}

/* Whether the reader accepts @file. If so, it must be sound. */
bool exercise(struct buffer file)
{
	struct dump dump;
	const char *problem = dump_open(&dump, file.data, file.size);

	check(!problem || *problem, "rejected without a reason");
	if (!problem)
		check_image(&dump.image);
	if (!problem && !(le32_to_cpu(ksu_header()->crc) % SHOW_ONE_IN))
		show(&dump.image);
	dump_close(&dump);
	return !problem;
}
