// SPDX-License-Identifier: GPL-2.0
/* Saves and replays knobs, for the parts that consist of them. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "machine/attachment.h"
#include "machine/settings/knobs.h"

static bool is_sysctl(const char *path)
{
	return lies_in(path, "sys");
}

void knob_add(struct items *items, uint32_t type, const char *path, const char *value)
{
	char *both __autofree = format("%s %s", path, value);
	size_t len = strlen(both);

	both[strlen(path)] = '\0';
	items_add(items, type, both, len);
}

const char *knob_value(const struct item *knob)
{
	return knob->data + strlen(knob->data) + 1;
}

/* As in sysctl(8), a dot in the name of a link becomes a slash. */
char *knob_name(const char *path)
{
	char *name;

	if (!is_sysctl(path))
		return format("/sys/%s", path);
	name = format("%s", path + strlen("sys/"));
	for (char *c = name; (c = strpbrk(c, "./")); c++)
		*c = *c == '/' ? '.' : '/';
	return name;
}

char *keep_choice(char *text)
{
	char *start = text ? strchr(text, '[') : NULL;
	char *end = start ? strchr(start, ']') : NULL;

	if (end) {
		*end = '\0';
		memmove(text, start + 1, end - start);
	}
	return text;
}

static char *read_knob(int root, const char *path)
{
	return is_sysctl(path) ? read_at(root, path) : keep_choice(read_at(root, path));
}

static bool is_writable(int root, const char *path)
{
	struct stat st;

	if (unless_out_of_memory(fstatat(root, path, &st, 0)))
		return false;
	return S_ISREG(st.st_mode) && (st.st_mode & 0600) == 0600;
}

/* A knob that cannot be read has no value, as a stable_secret has none until it is set. */
void knobs_save(struct machine_save *s, int root, uint32_t type, const char *patterns,
		const char *except)
{
	struct items paths __autoitems = find_paths(root, patterns);

	items_for_each(path, paths) {
		char *value __autofree = NULL;

		if (!matches_any_of(except, path->data) && is_writable(root, path->data))
			value = read_knob(root, path->data);
		if (!value)
			continue;
		if (!s->paused)
			check_series(s, path->data, value);
		knob_add(&s->items, type, path->data, value);
	}
}

int knob_replay(int root, const struct item *knob)
{
	char *now __autofree = read_knob(root, knob->data);

	if (now && !strcmp(now, knob_value(knob)))
		return 0;
	if (!write_at(root, knob->data, knob_value(knob)))
		return 0;
	/* It is the value that is unknown, such as the name of an algorithm. */
	if (now && errno == ENOENT)
		errno = EINVAL;
	return errno == ENOENT && is_dispensable(knob->data, knob_value(knob)) ? 0 : -1;
}

int fail_or_lose(struct machine_replay *r, const char *fmt, ...)
{
	char *why __autofree = format_rest(fmt);

	if (r->rehearsal || !is_fallback())
		return replay_fail(r, "%s", why);
	replay_lose(r, "%s", why);
	return 0;
}
