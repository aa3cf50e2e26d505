/* SPDX-License-Identifier: GPL-2.0 */
/* JSON objects, whose fields are named by JSON pointers. */
#ifndef KSU_COMMON_JSON_H
#define KSU_COMMON_JSON_H

#include <json-c/json.h>

#include "common/util.h"

#define for_each_item(item, array)					\
	for (size_t i_ = 0; i_ < json_object_array_length(array) &&	\
	     ((item) = json_object_array_get_idx(array, i_), true); i_++)

json_object *get(json_object *json, const char *field);
const char *get_text(json_object *json, const char *field);
int64_t get_number(json_object *json, const char *field);
bool get_bool(json_object *json, const char *field);
bool is_empty(json_object *json, const char *field);
void set(json_object *json, const char *field, json_object *value);
void set_text(json_object *json, const char *field, const char *text);
void set_number(json_object *json, const char *field, int64_t number);
void set_bool(json_object *json, const char *field, bool value);
void set_empty(json_object *json, const char *field);
json_object *add_item(json_object *json, const char *field);

#endif /* KSU_COMMON_JSON_H */
