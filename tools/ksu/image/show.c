// SPDX-License-Identifier: GPL-2.0
/* An image, or the schema, as people and programs read it. Fields that are zero are left out. */
#include "image.h"

#define JSON_SCHEMA	1
/* Smaller numbers are no address or mask that reads better in hexadecimal. */
#define LARGE_NUMBER	0x10000

/* Sign extended. 0 for a field that is no number or reference. */
u64 field_number(const struct ksu_field *field, const void *rec)
{
	const void *value = rec + field->offset;

	switch (field->type) {
	case KSU_FIELD_BOOL:
		return *(const bool *)value;
	case KSU_FIELD_S32:
		return *(const s32 *)value;
	case KSU_FIELD_U64:
		return *(const u64 *)value;
	case KSU_FIELD_U32:
	case KSU_FIELD_REF:
	case KSU_FIELD_OPT_REF:
		return *(const u32 *)value;
	default:
		return 0;
	}
}

/* Empty for a number or reference. */
struct ksu_bytes field_bytes(const struct ksu_field *field, const void *rec)
{
	const void *value = rec + field->offset;
	const char *const *string = value;
	const struct ksu_blob *blob = value;

	switch (field->type) {
	case KSU_FIELD_STRING:
		return (struct ksu_bytes){ *string, strlen(*string) };
	case KSU_FIELD_BYTES:
		return *(const struct ksu_bytes *)value;
	case KSU_FIELD_BLOB:
		return (struct ksu_bytes){ blob->data, blob->len };
	default:
		return (struct ksu_bytes){};
	}
}

static bool is_set(const struct ksu_field *field, const void *rec)
{
	return field_number(field, rec) || field_bytes(field, rec).len;
}

static bool is_flags(const struct ksu_field *field)
{
	return field->type == KSU_FIELD_U64 && field->limit != U64_MAX;
}

static const char *type_name(u32 type)
{
	if (type == KSU_TYPE_none || type == KSU_TYPE_any)
		return type == KSU_TYPE_none ? "none" : "any";
	return ksu_schema_of(type)->name;
}

static char *hex(struct ksu_bytes bytes)
{
	char *text = must(calloc(bytes.len + 1, 2));
	const u8 *data = bytes.data;

	for (size_t i = 0; i < bytes.len; i++) {
		text[2 * i] = "0123456789abcdef"[data[i] >> 4];
		text[2 * i + 1] = "0123456789abcdef"[data[i] & 15];
	}
	return text;
}

static void add(json_object *json, const char *name, json_object *value)
{
	must(json_object_object_add(json, name, must(value)) ? NULL : json);
}

static json_object *summarise(void)
{
	const struct ksu_header *header = ksu_header();
	u64 bulk_pages = le64_to_cpu(header->bulk_pages.size) / sizeof(__le64);
	size_t len = strnlen(header->release, sizeof(header->release));
	const struct {
		const char *name;
		u64 value;
	} numbers[] = {
		{ "format",		le32_to_cpu(header->version) },
		{ "machine",		ksu_header_machine(header) },
		{ "page_size",		ksu_header_page_size(header) },
		{ "processes",		le32_to_cpu(header->nr_processes) },
		{ "threads",		le32_to_cpu(header->nr_threads) },
		{ "files",		le32_to_cpu(header->nr_files) },
		{ "memory_bytes",	(ksu_frames_count() - bulk_pages) * PAGE_SIZE },
		{ "record_bytes",	le64_to_cpu(header->records.size) },
		{ "bulk_bytes",		le64_to_cpu(header->bulk.size) },
	};
	json_object *json = must(json_object_new_object());

	add(json, "release", json_object_new_string_len(header->release, len));
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		add(json, numbers[i].name, json_object_new_uint64(numbers[i].value));
	return json;
}

static char *decimal(const struct ksu_field *field, u64 number)
{
	return format(field->is_signed ? "%lld" : "%llu", number);
}

static char *number_text(const struct ksu_field *field, u64 number)
{
	if (is_flags(field))
		return format("%#llx", number);
	if (field->is_signed || number < LARGE_NUMBER)
		return decimal(field, number);
	return format("%llu (%#llx)", number, number);
}

static char *value_text(const struct ksu_image *image, const struct ksu_field *field,
			const void *rec, bool with_data)
{
	struct ksu_bytes bytes = field_bytes(field, rec);
	u64 number = field_number(field, rec);

	switch (field->type) {
	case KSU_FIELD_BOOL:
		return format("true");
	case KSU_FIELD_REF:
	case KSU_FIELD_OPT_REF:
		return format("%s #%llu", type_name(ksu_image_object(image, number)->type), number);
	case KSU_FIELD_STRING:
		return format("\"%s\"", (const char *)bytes.data);
	case KSU_FIELD_BYTES:
		return hex(bytes);
	case KSU_FIELD_BLOB:
		return with_data ? hex(bytes) : format("%zu bytes", bytes.len);
	default:
		return number_text(field, number);
	}
}

static void print_record(FILE *out, const struct ksu_image *image, const struct ksu_object *obj,
			 bool with_data)
{
	const struct ksu_field *field;

	fprintf(out, "\n%s #%u", type_name(obj->type), obj->id);
	if (obj->parent)
		fprintf(out, " of %s #%u", type_name(obj->parent->type), obj->parent->id);
	fputc('\n', out);

	ksu_for_each_field(field, ksu_schema_of(obj->type)) {
		char *text __autofree = NULL;

		if (!is_set(field, obj->rec))
			continue;
		text = value_text(image, field, obj->rec, with_data);
		print_line(out, "    %s: %s", field->name, text);
	}
}

void show_text(FILE *out, const struct ksu_image *image, bool with_data)
{
	json_object *summary = summarise();
	struct ksu_object *obj;

	json_object_object_foreach(summary, name, value)
		print_line(out, "%s: %s", name, json_object_get_string(value));
	json_object_put(summary);

	ksu_for_each_object(obj, image, any)
		print_record(out, image, obj, with_data);
}

static json_object *take_string(char *text)
{
	json_object *json = json_object_new_string(text);

	free(text);
	return json;
}

static json_object *blob_json(struct ksu_bytes bytes, bool with_data)
{
	json_object *json = must(json_object_new_object());

	add(json, "size", json_object_new_uint64(bytes.len));
	if (with_data)
		add(json, "data", take_string(hex(bytes)));
	return json;
}

static json_object *value_json(const struct ksu_field *field, const void *rec, bool with_data)
{
	struct ksu_bytes bytes = field_bytes(field, rec);
	u64 number = field_number(field, rec);

	switch (field->type) {
	case KSU_FIELD_BOOL:
		return json_object_new_boolean(true);
	case KSU_FIELD_U64:
		/* As text, because many readers of JSON round beyond 53 bits. */
		return take_string(decimal(field, number));
	case KSU_FIELD_STRING:
		return json_object_new_string(bytes.data);
	case KSU_FIELD_BYTES:
		return take_string(hex(bytes));
	case KSU_FIELD_BLOB:
		return blob_json(bytes, with_data);
	default:
		return json_object_new_int64(number);
	}
}

static json_object *record_json(const struct ksu_object *obj, bool with_data)
{
	json_object *json = must(json_object_new_object());
	json_object *fields = must(json_object_new_object());
	const struct ksu_field *field;

	ksu_for_each_field(field, ksu_schema_of(obj->type))
		if (is_set(field, obj->rec))
			add(fields, field->name, value_json(field, obj->rec, with_data));

	add(json, "id", json_object_new_int64(obj->id));
	add(json, "type", json_object_new_string(type_name(obj->type)));
	add(json, "parent", json_object_new_int64(obj->parent ? obj->parent->id : 0));
	add(json, "fields", fields);
	return json;
}

void show_json(FILE *out, const struct ksu_image *image, bool with_data)
{
	json_object *json = must(json_object_new_object());
	json_object *records = must(json_object_new_array());
	struct ksu_object *obj;

	ksu_for_each_object(obj, image, any)
		must(json_object_array_add(records, record_json(obj, with_data)) ? NULL : records);

	add(json, "schema", json_object_new_int(JSON_SCHEMA));
	add(json, "header", summarise());
	add(json, "records", records);
	print_json(out, json);
	json_object_put(json);
}

static char *kind_and_limit(const struct ksu_field *field)
{
	switch (field->type) {
	case KSU_FIELD_BOOL:
		return format("bool -");
	case KSU_FIELD_U32:
		return format("u32 %llu", field->limit);
	case KSU_FIELD_S32:
		return format("s32 -");
	case KSU_FIELD_U64:
		return field->is_signed ? format("s64 -") : format("u64 %#llx", field->limit);
	case KSU_FIELD_REF:
		return format("ref %s", type_name(field->limit));
	case KSU_FIELD_OPT_REF:
		return format("optional-ref %s", type_name(field->limit));
	case KSU_FIELD_STRING:
		return format("string %llu", field->limit);
	case KSU_FIELD_BYTES:
		return format("bytes %llu", field->limit);
	default:
		return format("blob -");
	}
}

void show_schema(FILE *out)
{
	for (u32 type = 0; type < KSU_NR_TYPES; type++) {
		const struct ksu_schema *schema = ksu_schema_of(type);
		const struct ksu_field *field;

		if (!schema)
			continue;
		fprintf(out, "%u %s record %s\n", type, schema->name, type_name(schema->parent));
		ksu_for_each_field(field, schema) {
			char *rest __autofree = kind_and_limit(field);

			fprintf(out, "%u.%u %s.%s %s\n", type, field->tag, schema->name, field->name,
				rest);
		}
	}
}
