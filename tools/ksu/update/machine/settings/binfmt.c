// SPDX-License-Identifier: GPL-2.0
/* The entries of binfmt_misc, and its switch. An entry lasts only while that is mounted. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "machine/settings/knobs.h"

/* Any character can part the fields of an entry. Unlike the usual colon, this is in no path. */
#define FIELD		"\x1f%s"
#define MAX_ENTRY	1920

/* An ENTRY is a knob whose value is what "register" takes. The others name a file. */
enum { ENTRY, DISABLED };

/* Returns the rest of the line of @text that begins with @key, which may be empty. */
static char *field(const char *text, const char *key)
{
	char *wanted __autofree = format("\n%s", key);
	const char *start = strstr(text, wanted);

	start = start ? start + strlen(wanted) : "";
	return must(strndup(start, strcspn(start, "\n")));
}

static char *escaped_field(const char *text, const char *key)
{
	char *hex __autofree = field(text, key);
	char *escaped = format("%s", "");

	for (size_t i = 0; i < strlen(hex); i += 2)
		append(&escaped, "\\x%.2s", hex + i);
	return escaped;
}

/* With the flag F, the kernel opens the interpreter as the entry is registered. */
static void check_interpreter(struct machine_save *s, const char *name, const char *interpreter)
{
	char *real __autofree = realpath(interpreter, NULL);

	if (*interpreter != '/' || !real || is_in_memory(real) || is_in_memory(interpreter))
		machine_refuse(s, "the binfmt_misc entry %s holds the interpreter %s open, which is not on a disk by that name. Remove the entry",
			       name, interpreter);
}

static void save_entry(struct machine_save *s, const char *name, const char *text)
{
	char *interpreter __autofree = field(text, "interpreter ");
	char *extension __autofree = field(text, "extension .");
	char *magic __autofree = escaped_field(text, "magic ");
	char *mask __autofree = escaped_field(text, "mask ");
	char *offset __autofree = field(text, "offset ");
	char *flags __autofree = field(text, "flags: ");
	char *line __autofree = format(FIELD FIELD FIELD FIELD FIELD FIELD FIELD, name,
				       *magic ? "M" : "E", offset, *magic ? magic : extension, mask,
				       interpreter, flags);

	if (strlen(line) >= MAX_ENTRY)
		machine_refuse(s, "the binfmt_misc entry %s is too long to be carried", name);
	if (strchr(flags, 'F'))
		check_interpreter(s, name, interpreter);
	knob_add(&s->items, ENTRY, name, line);
}

/* Other mount namespaces come back too late to hold the entries. */
static void check_mounted(struct machine_save *s)
{
	char *mounts __autofree = read_file("/proc/self/mounts");

	if (items_find(s->items, ENTRY) && mounts && !strstr(mounts, " binfmt_misc "))
		machine_refuse(s, "binfmt_misc has entries, but is mounted only in another namespace. Mount it on /proc/sys/fs/binfmt_misc");
}

/* The directory lists the newest entry first, which is also the first that is tried. */
static void save_from(struct machine_save *s, int root, struct items names, const struct item *name)
{
	char *text __autofree = NULL;

	if (!name)
		return;
	save_from(s, root, names, items_next(names, name));
	text = read_at(root, name->data);
	if (!text) {
		machine_refuse(s, "cannot read the binfmt_misc entry %s: %m", name->data);
		return;
	}
	if (strcmp(name->data, "status"))
		save_entry(s, name->data, text);
	if (!strncmp(text, "disabled", strlen("disabled")))
		items_add_text(&s->items, DISABLED, name->data);
}

static void save_binfmt(struct machine_save *s)
{
	int root __autofd = mount_privately("binfmt_misc");
	struct items names __autoitems = find_paths(root, "!(register)");

	save_from(s, root, names, items_next(names, NULL));
	check_mounted(s);
}

static int replay_binfmt(struct machine_replay *r, struct items items)
{
	int root __autofd = items.len ? mount_to_replay(r, "binfmt_misc") : -1;

	if (items.len && root < 0)
		return -1;
	items_for_each(item, items) {
		int ret = item->type == ENTRY ? write_at(root, "register", knob_value(item)) :
						write_at(root, item->data, "0");

		if (ret && fail_or_lose(r, "cannot set up %s in binfmt_misc: %m", item->data))
			return -1;
	}
	return 0;
}

static const struct part binfmt = {
	.name = "binfmt_misc",
	.save = save_binfmt,
	.replay[STEP_SETTINGS] = replay_binfmt,
};

register_part(binfmt);
