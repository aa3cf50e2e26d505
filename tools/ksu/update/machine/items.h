/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The format of the attachment: a list of typed items, which may be lists themselves.
 * One version of the commands both writes and reads it, so it may change freely.
 */
#ifndef KSU_ITEMS_H
#define KSU_ITEMS_H

#include "lib/util.h"

/* A zero byte that @len does not count follows @data, so any item can be read as text. */
struct item {
	uint32_t type;
	uint32_t len;
	char data[] __attr(aligned(8));
};

/* A list that has been added to owns @data. One from item_children() does not. */
struct items {
	char *data;
	size_t len;
	size_t room;
};

void items_add(struct items *items, uint32_t type, const void *data, size_t len);
void items_add_text(struct items *items, uint32_t type, const char *text);
/* Adds @children as one item, and frees and empties them. */
void items_add_list(struct items *items, uint32_t type, struct items *children);
void items_free(struct items *items);
#define __autoitems	__attr(cleanup(items_free))

/* Returns the item after @item, or the first if that is NULL. Returns NULL at the end. */
const struct item *items_next(struct items items, const struct item *item);
/* Returns the first item of @type, or NULL. */
const struct item *items_find(struct items items, uint32_t type);
/* Returns the text of the first item of @type, or NULL. */
const char *items_text(struct items items, uint32_t type);
/* Returns whether any of the @items has the same data as @item. */
bool items_contain(struct items items, const struct item *item);
/* An @item that is NULL has no children. */
struct items item_children(const struct item *item);

#define items_for_each(it, list) \
	for (const struct item *it = NULL; (it = items_next(list, it));)

#endif /* KSU_ITEMS_H */
