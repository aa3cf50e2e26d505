// SPDX-License-Identifier: GPL-2.0
/*
 * round-trip SEED
 *
 * Whatever the schema allows, the reader gets back from the writer. One step past
 * a limit, it names the field.
 */
#include "test.h"

#define ROUNDS		100
#define MAX_LEN		(3 * PAGE_SIZE)

/* One of each type, with its id and its place in the image left to chance. */
static struct ksu_object objects[KSU_NR_TYPES];
static size_t count;

static struct ksu_object *object_of_type(u32 type)
{
	for (size_t i = 0; i < count; i++)
		if (objects[i].type == type)
			return &objects[i];
	return type == KSU_TYPE_any ? &objects[random_below(count)] : NULL;
}

static u64 random_up_to(u64 limit)
{
	u64 choices[] = { 0, limit, random_u64() % (limit ?: 1) };

	return choices[random_below(ARRAY_SIZE(choices))];
}

static void fill_field(const struct ksu_field *field, void *rec)
{
	switch (field->type) {
	case KSU_FIELD_S32:
		return set_number_field(field, rec, random_up_to(U32_MAX));
	case KSU_FIELD_U64:
		return set_number_field(field, rec, random_up_to(U64_MAX) & field->limit);
	case KSU_FIELD_OPT_REF:
		if (random_below(2))
			return set_number_field(field, rec, 0);
		__attr(fallthrough);
	case KSU_FIELD_REF:
		return set_number_field(field, rec, object_of_type(field->limit)->id);
	case KSU_FIELD_STRING:
	case KSU_FIELD_BYTES:
		return set_bytes_field(field, rec, random_text(random_up_to(field->limit)));
	case KSU_FIELD_BLOB:
		return set_bytes_field(field, rec, random_text(random_up_to(MAX_LEN)));
	default:
		return set_number_field(field, rec, random_up_to(field->limit));
	}
}

static void create_objects(void)
{
	for (u32 type = 0; type < KSU_NR_TYPES; type++) {
		size_t place = random_below(count + 1);

		if (!ksu_schema_of(type))
			continue;
		objects[count++] = objects[place];
		objects[place].type = type;
		objects[place].rec = must(calloc(1, ksu_schema_of(type)->size));
	}
}

/* Every other id stays unused. */
static void shuffle_ids(void)
{
	for (size_t i = 0; i < count; i++) {
		size_t other = random_below(i + 1);

		objects[i].id = objects[other].id;
		objects[other].id = 2 * i + 1;
	}
}

static void fill_objects(void)
{
	shuffle_ids();
	for (struct ksu_object *obj = objects; obj < objects + count; obj++) {
		const struct ksu_schema *schema = ksu_schema_of(obj->type);
		const struct ksu_field *field;

		obj->parent = object_of_type(schema->parent);
		ksu_for_each_field(field, schema)
			fill_field(field, (void *)obj->rec);
	}
}

/* What the reader has against the objects, or "" once it has them all back. */
static char *write_and_read(void)
{
	static const u8 no_frames[128];
	struct buffer file = write_dump(objects, count, KSU_BYTES_OF(no_frames));
	struct dump dump;
	char *problem = format("%s", dump_open(&dump, must(file.data), file.size) ?: "");

	for (size_t i = 0; i < count && !*problem; i++)
		check_same_record(ksu_image_object(&dump.image, objects[i].id), &objects[i]);
	dump_close(&dump);
	free(file.data);
	return problem;
}

/* False if every value that the field can hold is valid. */
static bool overstep(const struct ksu_field *field, void *rec)
{
	u64 limit = field->limit;

	if (field->type == KSU_FIELD_STRING || field->type == KSU_FIELD_BYTES) {
		set_bytes_field(field, rec, random_text(limit + 1));
		return field_bytes(field, rec).len > limit;
	}
	if (field->type == KSU_FIELD_U32 && limit < U32_MAX)
		set_number_field(field, rec, limit + 1);
	else if (field->type == KSU_FIELD_U64 && limit < U64_MAX)
		set_number_field(field, rec, ~limit & (limit + 1));
	else if (field->type == KSU_FIELD_REF || field->type == KSU_FIELD_OPT_REF)
		set_number_field(field, rec, 2);
	else
		return false;
	return true;
}

static void check_limit(struct ksu_object *obj, const struct ksu_field *field)
{
	char *name __autofree = format("%s record %u, %s: ", ksu_schema_of(obj->type)->name,
				       obj->id, field->name);

	if (overstep(field, (void *)obj->rec)) {
		char *problem __autofree = write_and_read();

		check(!strncmp(problem, name, strlen(name)), "%sgot \"%s\"", name, problem);
	}
	fill_field(field, (void *)obj->rec);
}

int main(int argc, char **argv)
{
	const struct ksu_field *field;

	check(argc == 2, "usage: round-trip SEED");
	srandom(atoi(argv[1]));
	create_objects();

	for (int i = 0; i < ROUNDS; i++) {
		char *problem __autofree = NULL;

		fill_objects();
		problem = write_and_read();
		check(!*problem, "round %d: %s", i, problem);
	}
	for (struct ksu_object *obj = objects; obj < objects + count; obj++)
		ksu_for_each_field(field, ksu_schema_of(obj->type))
			check_limit(obj, field);
	return EXIT_SUCCESS;
}
