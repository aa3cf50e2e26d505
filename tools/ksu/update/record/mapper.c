// SPDX-License-Identifier: GPL-2.0
/* Copies between a struct and a JSON object, in either direction. */
#include "record/mapper.h"

#define __autojson	__attr(cleanup(put_indirect))

static void put_indirect(json_object **json)
{
	json_object_put(*json);
}

/* Returns a reference to the member, or NULL if it is null or not of @type. */
static json_object *take(struct mapper *m, const char *name, enum json_type type)
{
	json_object *value;

	if (name) {
		value = json_object_get(json_object_object_get(m->json, name));
		json_object_object_del(m->json, name);
	} else {
		value = json_object_get(json_object_array_get_idx(m->json, m->next++));
	}
	if (!value || json_object_is_type(value, type))
		return value;
	*m->malformed = true;
	json_object_put(value);
	return NULL;
}

/* Takes over the reference to @value, which is NULL for null. */
static void give(struct mapper *m, const char *name, json_object *value)
{
	if (name ? json_object_object_add(m->json, name, value) :
		   json_object_array_add(m->json, value))
		must(NULL);
}

static struct mapper map_container(struct mapper *m, const char *name, enum json_type type)
{
	json_object *json = m->reading ? take(m, name, type) : NULL;

	if (!json)
		json = must(type == json_type_array ? json_object_new_array() :
						      json_object_new_object());
	if (!m->reading)
		give(m, name, json_object_get(json));
	return (struct mapper){ .json = json, .reading = m->reading, .malformed = m->malformed };
}

struct mapper map_object(struct mapper *m, const char *name)
{
	return map_container(m, name, json_type_object);
}

struct mapper map_array(struct mapper *m, const char *name)
{
	return map_container(m, name, json_type_array);
}

void mapper_end(struct mapper *m)
{
	json_object_put(m->json);
}

bool map_unless_missing(struct mapper *m, const char *name, bool *present)
{
	if (!m->reading)
		return *present;
	*present = json_object_object_get(m->json, name);
	if (!*present)
		json_object_object_del(m->json, name);
	return *present;
}

bool map_unless_null(struct mapper *m, const char *name, bool *present)
{
	if (!m->reading && !*present)
		give(m, name, NULL);
	return map_unless_missing(m, name, present);
}

bool map_if_set(struct mapper *m, const char *name, bool set)
{
	return map_unless_missing(m, name, &set);
}

void map_text(struct mapper *m, const char *name, const char **text)
{
	json_object *value __autojson = m->reading ? take(m, name, json_type_string) : NULL;

	if (m->reading)
		*text = intern(json_object_get_string(value));
	else
		give(m, name, *text ? must(json_object_new_string(*text)) : NULL);
}

void map_bool(struct mapper *m, const char *name, bool *truth)
{
	json_object *value __autojson = m->reading ? take(m, name, json_type_boolean) : NULL;

	if (m->reading)
		*truth = json_object_get_boolean(value);
	else
		give(m, name, must(json_object_new_boolean(*truth)));
}

int64_t mapped_number(struct mapper *m, const char *name, int64_t number, int64_t none)
{
	json_object *value __autojson = m->reading ? take(m, name, json_type_int) : NULL;

	if (!m->reading) {
		give(m, name, number == none ? NULL : must(json_object_new_int64(number)));
		return number;
	}
	if (value)
		return json_object_get_int64(value);
	return none == INT64_MIN ? 0 : none;
}

int mapped_choice(struct mapper *m, const char *name, int choice, const char *const names[],
		  int count)
{
	const char *text = names[choice];

	map_text(m, name, &text);
	for (int i = 0; i < count; i++)
		if (same_text(text, names[i]))
			return i;
	return 0;
}

void map_others(struct mapper *m, const char **others)
{
	json_object *members __autojson = NULL;
	json_object_iter member;

	if (m->reading && json_object_object_length(m->json)) {
		*others = intern(must((char *)json_object_to_json_string(m->json)));
	} else if (!m->reading && *others) {
		members = must(json_tokener_parse(*others));
		json_object_object_foreachC(members, member)
			give(m, member.key, json_object_get(member.val));
	}
}
