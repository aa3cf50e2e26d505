// SPDX-License-Identifier: GPL-2.0
/*
 * Works out from a file in sysfs, debugfs or tracefs what to write to it to get the same setting.
 *
 * A file that shows one word, or a list of choices with one in brackets, takes that word. Any
 * other text is more likely a report, unless the file is known here.
 */
#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "machine/settings/knobs.h"

#define MAX_VALUE	(64 << 10)

/* Even reading a device's registers may do harm. The other takes more than it shows. */
#define NOT_TO_READ	"devices/pci*/@(config|resource[0-9]*) */block/zram*/recomp_algorithm"

/* These take the whole line that they show, with any spaces and brackets. */
#define TEXTS \
	"*/@(cache_type|write_cache|ifalias|node_desc|*label|reset_method) kernel/tracing/set_*pid"

/* Returns the one line that the file shows, or NULL. In tracefs, "#" begins a comment. */
static char *read_line(int root, const char *name, bool has_comments)
{
	char *text __autofree = must(malloc(MAX_VALUE + 1));
	int fd __autofd = openat(root, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char *start = text;
	ssize_t len = 0, got = unless_out_of_memory(fd);

	while (got >= 0 && len < MAX_VALUE && (got = read(fd, text + len, MAX_VALUE - len)) > 0)
		len += got;
	if (unless_out_of_memory(got) < 0)
		return NULL;
	text[len] = '\0';
	while (has_comments && *start == '#' && strchr(start, '\n'))
		start = strchr(start, '\n') + 1;
	while (text + len > start && isspace(text[len - 1]))
		text[--len] = '\0';
	for (const char *c = start; c < text + len; c++)
		if (!isprint(*c) && *c != '\t')
			return NULL;
	return format("%s", start);
}

/* It shows a count and some flags. One that is both disabled and masked would take two writes. */
static const char *state_of_acpi_event(const char *line)
{
	if (strstr(line, " enabled "))
		return strstr(line, " unmasked") ? "enable" : "mask";
	return strstr(line, " disabled ") && strstr(line, " unmasked") ? "disable" : NULL;
}

/* Returns the value, which may be a part of @line, or NULL. */
static const char *value_in(char *line, const char *path)
{
	if (matches_any_of(TEXTS, path))
		return line;
	if (lies_in(path, "firmware/acpi/interrupts"))
		return state_of_acpi_event(line);
	if (!strcmp(path, "kernel/debug/sched/preempt") && strsep(&line, "("))
		return strsep(&line, ")");
	/* That is the size if the CPUs differ in theirs. */
	if (!strcmp(path, "kernel/tracing/buffer_size_kb") && !strcmp(line, "X"))
		return NULL;
	line = keep_choice(line + strspn(line, " \t"));
	return !strpbrk(line, " \t") || lies_in(path, "module") ? line : NULL;
}

char *read_value(int root, const char *name, const char *path)
{
	char *line __autofree = NULL;
	const char *value;

	if (!matches_any_of(NOT_TO_READ, path))
		line = read_line(root, name, lies_in(path, "kernel/tracing"));
	value = line ? value_in(line, path) : NULL;
	return value ? format("%s", value) : NULL;
}
