// SPDX-License-Identifier: GPL-2.0
/* JSON objects, whose fields are named by JSON pointers. */
#include "common/json.h"

json_object *get(json_object *json, const char *field)
{
	json_object *value;

	return json_pointer_get(json, field, &value) ? NULL : value;
}

/* A field that is null reads as "", as 0 or as false. */
const char *get_text(json_object *json, const char *field)
{
	return json_object_get_string(get(json, field)) ?: "";
}

int64_t get_number(json_object *json, const char *field)
{
	return json_object_get_int64(get(json, field));
}

bool get_bool(json_object *json, const char *field)
{
	return json_object_get_boolean(get(json, field));
}

bool is_empty(json_object *json, const char *field)
{
	return !json_object_array_length(get(json, field));
}

/* A @field that ends in "/-" appends to an array. */
void set(json_object *json, const char *field, json_object *value)
{
	must(json_pointer_set(&json, field, value) ? NULL : json);
}

void set_text(json_object *json, const char *field, const char *text)
{
	set(json, field, text ? must(json_object_new_string(text)) : NULL);
}

void set_number(json_object *json, const char *field, int64_t number)
{
	set(json, field, must(json_object_new_int64(number)));
}

void set_bool(json_object *json, const char *field, bool value)
{
	set(json, field, must(json_object_new_boolean(value)));
}

/* Makes @field an empty array. */
void set_empty(json_object *json, const char *field)
{
	set(json, field, must(json_object_new_array()));
}

/* Makes @field an empty object, and returns that. */
json_object *add_item(json_object *json, const char *field)
{
	json_object *item = must(json_object_new_object());

	set(json, field, item);
	return item;
}
