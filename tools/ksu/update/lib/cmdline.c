// SPDX-License-Identifier: GPL-2.0
/* The kernel's command line: its own words, and after "--" those for init. */
#include <ctype.h>
#include <string.h>

#include "lib/cmdline.h"

struct span {
	const char *start;
	int len;
};

/* Takes the first word off @text. As in the kernel, double quotes bind spaces. */
static struct span take_word(struct span *text)
{
	const char *s = text->start, *end = s + text->len;
	bool quoted = false;
	struct span word;

	while (s < end && isspace((unsigned char)*s))
		s++;
	for (word.start = s; s < end && (quoted || !isspace((unsigned char)*s)); s++)
		quoted ^= *s == '"';
	word.len = s - word.start;
	*text = (struct span){ s, end - s };
	return word;
}

static bool same(struct span a, struct span b)
{
	return a.len == b.len && !memcmp(a.start, b.start, a.len);
}

static bool has_word(struct span text, struct span wanted)
{
	while (text.len)
		if (same(take_word(&text), wanted))
			return true;
	return false;
}

static void split(const char *line, struct span *kernel, struct span *init)
{
	*kernel = (struct span){ line, strlen(line) };
	for (*init = *kernel; init->len;) {
		struct span word = take_word(init);

		if (same(word, (struct span){ "--", 2 })) {
			kernel->len = word.start - line;
			break;
		}
	}
}

static void put_words(FILE *out, struct span text, struct span except)
{
	for (struct span word; (word = take_word(&text)).len;)
		if (!has_word(except, word))
			fprintf(out, "%s%.*s", ftell(out) ? " " : "", word.len, word.start);
}

/* A word that is there already moves to the end, where it has the last say. */
static void put_merged(FILE *out, struct span old, struct span extra)
{
	put_words(out, old, extra);
	put_words(out, extra, (struct span){ "", 0 });
}

bool cmdline_is_valid(const char *text)
{
	bool quoted = false;

	for (; *text; text++) {
		if (iscntrl((unsigned char)*text))
			return false;
		quoted ^= *text == '"';
	}
	return !quoted;
}

char *cmdline_append(const char *line, const char *extra)
{
	struct span kernel, init, extra_kernel, extra_init;
	char *result;
	size_t size;
	FILE *out;

	if (!*extra)
		return format("%s", line);

	split(line, &kernel, &init);
	split(extra, &extra_kernel, &extra_init);
	out = must(open_memstream(&result, &size));
	put_merged(out, kernel, extra_kernel);
	if (init.len || extra_init.len) {
		fputs(" --", out);
		put_merged(out, init, extra_init);
	}
	return must(fclose(out) ? NULL : result);
}

/*
 * Returns the value that the kernel would take for the parameter @name, without quotes.
 * It is "" for a parameter without one, and NULL if @line lacks the parameter.
 */
char *cmdline_value(const char *line, const char *name)
{
	size_t len = strlen(name);
	struct span kernel, init;
	char *value = NULL;

	split(line, &kernel, &init);
	for (struct span word; (word = take_word(&kernel)).len;) {
		char *bare __autofree = format("%s", "");

		for (int i = 0; i < word.len; i++)
			append(&bare, "%.*s", word.start[i] != '"', word.start + i);
		if (strncmp(bare, name, len) || (bare[len] && bare[len] != '='))
			continue;
		free(value);
		value = format("%s", bare + len + (bare[len] == '='));
	}
	return value;
}
