// SPDX-License-Identifier: GPL-2.0
/* Arrays that grow, and strings that need not be freed. */
#include <errno.h>
#include <search.h>
#include <string.h>

#include "lib/list.h"

/* Returns @all with one more item, which is zeroed. The room doubles at each power of two. */
void *list_grow(void *all, size_t count, size_t size)
{
	if (!(count & (count - 1)))
		all = must(reallocarray(all, count ? 2 * count : 1, size));
	memset((char *)all + count * size, 0, size);
	return all;
}

void list_close_gap(void *all, size_t count, size_t index, size_t size)
{
	char *gap = (char *)all + index * size;

	memmove(gap, gap + size, (count - index - 1) * size);
}

static int by_text(const void *a, const void *b)
{
	return strcmp(a, b);
}

/*
 * Returns a copy of @text that lasts as long as the process, or NULL for NULL. Equal texts
 * share one copy, so a loop does not use up memory. It keeps errno.
 */
const char *intern(const char *text)
{
	static void *tree;
	int error = errno;
	const char **found;

	if (!text)
		return NULL;
	found = tfind(text, &tree, by_text);
	if (!found)
		found = must(tsearch(must(strdup(text)), &tree, by_text));
	errno = error;
	return *found;
}

const char *internf(const char *fmt, ...)
{
	char *text __autofree = format_rest(fmt);

	return intern(text);
}

/* NULL is the same as nothing, not even as NULL. */
bool same_text(const char *a, const char *b)
{
	return a && b && !strcmp(a, b);
}

bool texts_have(const struct texts *texts, const char *text)
{
	for_each(known, texts)
		if (same_text(*known, text))
			return true;
	return false;
}

/* Returns false if @texts has had @text already. */
bool texts_add_new(struct texts *texts, const char *text)
{
	if (texts_have(texts, text))
		return false;
	list_append(texts, intern(text));
	return true;
}

bool pids_have(const struct pids *pids, pid_t pid)
{
	for_each(known, pids)
		if (*known == pid)
			return true;
	return false;
}
