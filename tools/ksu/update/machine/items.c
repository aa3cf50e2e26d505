// SPDX-License-Identifier: GPL-2.0
/* Writes and reads the lists of items that make up the attachment. */
#include <string.h>
#include <sys/param.h>

#include "machine/items.h"

static size_t size_of_item(size_t len)
{
	return roundup(sizeof(struct item) + len + 1, __alignof__(struct item));
}

void items_add(struct items *items, uint32_t type, const void *data, size_t len)
{
	size_t size = size_of_item(len);
	struct item *item;

	if (items->len + size > items->room) {
		items->room = 2 * (items->len + size);
		items->data = must(realloc(items->data, items->room));
	}
	item = memset(items->data + items->len, 0, size);
	*item = (struct item){ .type = type, .len = len };
	if (len)
		memcpy(item->data, data, len);
	items->len += size;
}

void items_add_text(struct items *items, uint32_t type, const char *text)
{
	items_add(items, type, text, strlen(text));
}

void items_add_list(struct items *items, uint32_t type, struct items *children)
{
	items_add(items, type, children->data, children->len);
	items_free(children);
}

void items_free(struct items *items)
{
	free(items->data);
	*items = (struct items){};
}

const struct item *items_next(struct items items, const struct item *item)
{
	size_t at = item ? (const char *)item - items.data + size_of_item(item->len) : 0;

	if (items.len - at < sizeof(*item))
		return NULL;
	item = (const struct item *)(items.data + at);
	return size_of_item(item->len) <= items.len - at ? item : NULL;
}

const struct item *items_find(struct items items, uint32_t type)
{
	items_for_each(item, items)
		if (item->type == type)
			return item;
	return NULL;
}

const char *items_text(struct items items, uint32_t type)
{
	const struct item *item = items_find(items, type);

	return item ? item->data : NULL;
}

bool items_contain(struct items items, const struct item *item)
{
	items_for_each(other, items)
		if (other->len == item->len && !memcmp(other->data, item->data, item->len))
			return true;
	return false;
}

struct items item_children(const struct item *item)
{
	return item ? (struct items){ .data = (char *)item->data, .len = item->len } : (struct items){};
}
