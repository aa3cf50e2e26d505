// SPDX-License-Identifier: GPL-2.0
/*
 * Reads ksu.conf and its drop-ins into the record.
 *
 * The syntax is systemd's. But what systemd would log and skip is an error
 * here, unless it can mean one thing only: a setting that is silently lost
 * would restart a service that the admin meant to keep.
 */
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "input/config.h"

#define BLANKS		" \t"
#define QUOTES		"\"'"
#define BYTE_ORDER_MARK	"\xef\xbb\xbf"
#define NO_BREAK_SPACE	"\xc2\xa0"
#define NAME_SIGNS	":-_.\\@"
#define PATTERN_SIGNS	"*?[]!^"
#define NEGATIONS	"!^~-"
#define MAX_UNIT_NAME	255

/**
 * struct parser - the state of reading one file
 * @rec: Where the settings, or an error, go.
 * @path: The file.
 * @line: The number of the line that an error is blamed on.
 * @lines_read: The number of the last line that has been read.
 */
struct parser {
	struct record *rec;
	const char *path;
	int line;
	int lines_read;
};

static __printf(2, 3) int reject(struct parser *parser, const char *fmt, ...)
{
	char *reason __autofree = format_rest(fmt);

	return record_conclude(parser->rec, OUTCOME_INVALID, "%s:%d: %s", parser->path,
			       parser->line, reason);
}

static char *trim(char *text)
{
	char *end = strchr(text, '\0');

	while (end > text && strchr(BLANKS, end[-1]))
		*--end = '\0';
	return text + strspn(text, BLANKS);
}

static void blank_out(char *text, const char *what)
{
	while ((text = strstr(text, what)))
		memset(text, ' ', strlen(what));
}

/* No value can hold a quote or a comma, so both merely part the words. */
static int blank_out_punctuation(struct parser *parser, char *value)
{
	for (char *open, *close = value; (open = strpbrk(close, QUOTES));) {
		close = strchr(open + 1, *open);
		if (!close)
			return reject(parser, "a quote is not closed");
		*open = ' ';
		*close = ' ';
	}
	blank_out(value, ",");
	return 0;
}

/* Whether the brackets are in pairs, and the signs that negate are inside them. */
static bool is_sound_pattern(const char *name)
{
	int depth = 0;

	for (const char *s = name; *s && depth >= 0; s++) {
		if (!depth && strchr("!^", *s))
			return false;
		depth += (*s == '[') - (*s == ']');
	}
	return !depth;
}

static int check_name(struct parser *parser, const char *name)
{
	if (*name && strchr(NEGATIONS, *name))
		return reject(parser, "'%s': a list cannot have exceptions, so name only the units that are meant",
			      name);
	for (const char *s = name; *s; s++) {
		if (*s == ';')
			return reject(parser, "part names with spaces, and begin a comment with '#', not with ';'");
		if (*s == '=')
			return reject(parser, "'%s' is not a unit's name: each setting needs a line of its own",
				      name);
		if (!isalnum((unsigned char)*s) && !strchr(NAME_SIGNS PATTERN_SIGNS, *s))
			return reject(parser, "'%s' is not a unit's name, or a pattern for one", name);
	}
	if (!is_sound_pattern(name))
		return reject(parser, "'%s' can match no unit: '[' and ']' go in pairs, and '!' and '^' inside them",
			      name);
	if (strlen(name) > MAX_UNIT_NAME)
		return reject(parser, "a unit's name has at most %d characters", MAX_UNIT_NAME);
	return 0;
}

static int parse_names(struct parser *parser, struct texts *names, char *value)
{
	if (!*value)
		list_clear(names);
	for (char *name; (name = strsep(&value, BLANKS));) {
		if (check_name(parser, name))
			return -1;
		if (*name)
			list_append(names, intern(name));
	}
	return 0;
}

static int parse_units(struct parser *parser, char *value)
{
	return parse_names(parser, &parser->rec->config.units, value);
}

static int parse_restarts(struct parser *parser, char *value)
{
	return parse_names(parser, &parser->rec->config.restart, value);
}

static int parse_automatic(struct parser *parser, char *value)
{
	static const char *const words[] = {
		"no", "yes", "false", "true", "off", "on", "0", "1", "n", "y", "f", "t", "",
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (!strcasecmp(value, words[i])) {
			parser->rec->config.automatic = i % 2;
			return 0;
		}
	}
	return reject(parser, "'%s' is neither yes nor no", value);
}

static const struct {
	const char *key;
	int (*parse)(struct parser *parser, char *value);
} settings[] = {
	{ "Unit",	parse_units },
	{ "Restart",	parse_restarts },
	{ "Automatic",	parse_automatic },
};

static int parse_setting(struct parser *parser, char *line)
{
	char *value = line, *key = trim(strsep(&value, "="));

	if (!value)
		return reject(parser, "'%s' is not of the form Setting=value", key);
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		if (!strcasecmp(key, settings[i].key))
			return blank_out_punctuation(parser, value) ?:
			       settings[i].parse(parser, trim(value));
	return reject(parser, "unknown setting '%s': there are Unit, Restart and Automatic", key);
}

/* There is one section, so its heading may as well be left out. */
static int parse_heading(struct parser *parser, char *line)
{
	char *rest = line + 1, *name = trim(strsep(&rest, "]"));

	if (!rest)
		return reject(parser, "the heading lacks its ']'");
	if (strcasecmp(name, "Update"))
		return reject(parser, "unknown section [%s]: there is only [Update]", name);
	return *rest ? reject(parser, "[Update] needs a line of its own") : 0;
}

/* Returns the next line that is not a comment, trimmed; or NULL. */
static char *next_line(struct parser *parser, char **text)
{
	while (*text) {
		char *end = strpbrk(*text, "\r\n");
		bool two_bytes = end && !strncmp(end, "\r\n", 2);
		char *line = trim(strsep(text, "\r\n"));

		if (two_bytes)
			++*text;
		parser->lines_read++;
		if (*line != '#' && *line != ';')
			return line;
	}
	return NULL;
}

/* A '#' inside a word is left for the value's parser to reject. */
static char *drop_comment(char *line)
{
	for (char *s = line; (s = strchr(s, '#')); s++) {
		if (s > line && strchr(BLANKS, s[-1])) {
			*s = '\0';
			break;
		}
	}
	return trim(line);
}

/* Joins @line with those that continue it. */
static char *whole_line(struct parser *parser, char *line, char **text)
{
	char *whole = format("%s", drop_comment(line));

	while (ends_with(whole, "\\")) {
		char *start __autofree = whole;

		line = next_line(parser, text);
		whole = format("%.*s %s", (int)strlen(start) - 1, start,
			       line ? drop_comment(line) : "");
	}
	return whole;
}

static int parse_text(struct parser *parser, char *text)
{
	blank_out(text, BYTE_ORDER_MARK);
	blank_out(text, NO_BREAK_SPACE);
	for (char *line; (line = next_line(parser, &text));) {
		char *whole __autofree = NULL;

		parser->line = parser->lines_read;
		whole = whole_line(parser, line, &text);
		line = trim(whole);
		if (*line && (*line == '[' ? parse_heading : parse_setting)(parser, line))
			return -1;
	}
	return 0;
}

static int cannot_read(struct record *rec, const char *path)
{
	return record_conclude(rec, OUTCOME_INVALID, "cannot read %s: %m", path);
}

static int parse_stream(struct parser *parser, FILE *file)
{
	char *text __autofree = NULL;
	size_t size;
	ssize_t len = getdelim(&text, &size, '\0', file);

	if (ferror(file))
		return cannot_read(parser->rec, parser->path);
	if (len < 0)
		return 0;
	if (text[len - 1])
		return parse_text(parser, text);
	for (const char *s = text; *s; s++)
		parser->line += *s == '\n';
	return reject(parser, "there is a NUL byte: save the file as UTF-8 text");
}

static int parse_file(struct record *rec, const char *path)
{
	struct parser parser = { .rec = rec, .path = path, .line = 1 };
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	FILE *file;
	int ret;

	if (fd < 0)
		return cannot_read(rec, path);
	file = must(fdopen(fd, "r"));
	ret = parse_stream(&parser, file);
	fclose(file);
	return ret;
}

/* A symbolic link that leads nowhere is there, and is an error to read. */
static bool is_absent(const char *path)
{
	struct stat st;

	return lstat(path, &st) && errno == ENOENT;
}

static int is_drop_in(const struct dirent *entry)
{
	return *entry->d_name != '.' && ends_with(entry->d_name, ".conf");
}

static int parse_drop_ins(struct record *rec, const char *dir)
{
	struct dirent **entries __autofree = NULL;
	int count = scandir(dir, &entries, is_drop_in, alphasort);
	int ret = count < 0 ? cannot_read(rec, dir) : 0;

	for (int i = 0; i < count; i++) {
		char *path __autofree = format("%s/%s", dir, entries[i]->d_name);

		ret = ret ?: parse_file(rec, path);
		free(entries[i]);
	}
	return ret;
}

int config_read_from(struct record *rec, const char *dir)
{
	char *path __autofree = format("%s/ksu.conf", dir);
	char *drop_ins __autofree = format("%s.d", path);

	if (!is_absent(path) && parse_file(rec, path))
		return -1;
	return is_absent(drop_ins) ? 0 : parse_drop_ins(rec, drop_ins);
}
