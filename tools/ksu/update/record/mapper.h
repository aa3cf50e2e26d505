/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Copies between a struct and a JSON object, in either direction. One function names the
 * members of a struct for both, so what is written cannot differ from what is read.
 *
 * A member that is missing reads as null, since older records lack the newer members.
 */
#ifndef KSU_MAPPER_H
#define KSU_MAPPER_H

#include <json-c/json.h>

#include "lib/list.h"

/**
 * struct mapper - one JSON object or array that is being read or written
 * @json: The object or array. Reading takes each member out of an object.
 * @reading: The direction.
 * @malformed: It is set if a member has the wrong type.
 * @next: The index of an array's next item, which has no name.
 */
struct mapper {
	json_object *json;
	bool reading;
	bool *malformed;
	size_t next;
};

void mapper_end(struct mapper *m);
#define __automapper	__attr(cleanup(mapper_end))

/* These two return an object or array within @m, for __automapper. */
struct mapper map_object(struct mapper *m, const char *name);
struct mapper map_array(struct mapper *m, const char *name);

/* These two return *@present, which says whether the caller is to map the member. */
bool map_unless_null(struct mapper *m, const char *name, bool *present);
bool map_unless_missing(struct mapper *m, const char *name, bool *present);
/* Returns whether to map a private member, which is written only if it is @set. */
bool map_if_set(struct mapper *m, const char *name, bool set);

void map_text(struct mapper *m, const char *name, const char **text);
void map_bool(struct mapper *m, const char *name, bool *value);
/* Keeps the members that have not been mapped, as text. It must come last. */
void map_others(struct mapper *m, const char **others);

int64_t mapped_number(struct mapper *m, const char *name, int64_t number, int64_t none);
int mapped_choice(struct mapper *m, const char *name, int choice, const char *const names[],
		  int count);

/* These take a pointer to any integer. The number @none stands for null. */
#define map_optional(m, name, number, none) (*(number) = mapped_number(m, name, *(number), none))
#define map_number(m, name, number) (*(number) = mapped_number(m, name, *(number), INT64_MIN))
/* A value that is not among @names reads as the first. */
#define map_enum(m, name, choice, names) \
	(*(choice) = mapped_choice(m, name, *(choice), names, ARRAY_SIZE(names)))

/* Calls @map_item with the array, NULL for the name, and each item of @list. */
#define map_list(m, name, list, map_item) ({					\
	struct mapper array_ __automapper = map_array(m, name);			\
										\
	while (array_.reading && (list)->count < json_object_array_length(array_.json))	\
		(void)list_add(list);						\
	for_each(item_, list)							\
		map_item(&array_, NULL, item_);					\
})

#endif /* KSU_MAPPER_H */
