/* SPDX-License-Identifier: GPL-2.0 */
/* Arrays that grow, and strings that need not be freed. */
#ifndef KSU_LIST_H
#define KSU_LIST_H

#include <sys/types.h>

#include "lib/util.h"

/* The members of a list. One that is zeroed is empty. */
#define LIST_MEMBERS(type)	\
	typeof(type *) all;	\
	size_t count

#define for_each(item, list) \
	for (__auto_type item = (list)->all; item != (list)->all + (list)->count; item++)

/* Appends a zeroed item, and returns it. The others may move. */
#define list_add(list) ({								\
	typeof(list) list_ = (list);							\
											\
	list_->all = list_grow(list_->all, list_->count, sizeof(*list_->all));		\
	&list_->all[list_->count++];							\
})

/* @value is computed first, so it may be an item of @list. */
#define list_append(list, value) ({			\
	typeof(*(list)->all) value_ = (value);		\
							\
	*list_add(list) = value_;			\
})

#define list_remove(list, index) \
	list_close_gap((list)->all, (list)->count--, index, sizeof(*(list)->all))

#define list_clear(list) ({		\
	free((list)->all);		\
	(list)->all = NULL;		\
	(list)->count = 0;		\
})

/* For a variable that is any list. */
#define __autoclear	__attr(cleanup(free_indirect))

struct texts {
	LIST_MEMBERS(const char *);
};

struct pids {
	LIST_MEMBERS(pid_t);
};

void *list_grow(void *all, size_t count, size_t size);
void list_close_gap(void *all, size_t count, size_t index, size_t size);

const char *intern(const char *text);
const char *internf(const char *fmt, ...) __printf(1, 2);
bool same_text(const char *a, const char *b);
bool texts_have(const struct texts *texts, const char *text);
bool texts_add_new(struct texts *texts, const char *text);
bool pids_have(const struct pids *pids, pid_t pid);

#endif /* KSU_LIST_H */
