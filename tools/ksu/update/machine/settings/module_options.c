// SPDX-License-Identifier: GPL-2.0
/*
 * The options that a module was given by hand, as the kernel has noted them. Nothing else tells
 * of a parameter that cannot be read, or that matters only as the module starts.
 */
#include <string.h>

#include "machine/settings/modules.h"

#define MODULE_OPTIONS	"/proc/ksu_module_options"

/* Like strsep(), but leaves the spaces within quotes alone. */
static char *next_word(char **rest)
{
	char *word = *rest, *end = word;

	for (bool quoted = false; end && *end && (quoted || *end != ' '); end++)
		quoted ^= *end == '"';
	*rest = end && *end ? end + 1 : NULL;
	if (*rest)
		*end = '\0';
	return word;
}

/* Returns a knob for each of the @words, with the parameter's path and the whole word. */
static struct items parse_options(const char *module, const char *words)
{
	char *copy __autofree = format("%s", words ?: "");
	struct items options = {};

	for (char *rest = copy, *word; (word = next_word(&rest));) {
		char *path __autofree = format("module/%s/parameters/%.*s", module,
					       (int)strcspn(word, "="), word);

		if (*word)
			knob_add(&options, MODULE_OPTION, path, word);
	}
	return options;
}

static struct items options_at_load(const char *module)
{
	char *list __autofree = read_file(MODULE_OPTIONS);

	for (char *rest = list, *line; (line = strsep(&rest, "\n"));)
		if (!strcmp(strsep(&line, " "), module))
			return parse_options(module, line);
	return (struct items){};
}

/* modprobe.d has had its say, even if it has been edited since the module was loaded. */
static bool is_configured(const struct item *option, struct items configured, struct items given)
{
	items_for_each(other, configured)
		if (!strcmp(other->data, option->data) && !items_contain(given, other))
			return true;
	return items_contain(configured, option);
}

void module_options_save(struct kmod_module *module, struct items *items)
{
	const char *name = kmod_module_get_name(module);
	struct items configured __autoitems = parse_options(name, kmod_module_get_options(module));
	struct items given __autoitems = options_at_load(name);

	items_for_each(option, given)
		if (!is_configured(option, configured, given))
			items_add(items, MODULE_OPTION, option->data, option->len);
}

static char *join_options(const struct machine_replay *r, struct items saved, struct items except)
{
	char *words = NULL;

	items_for_each(option, saved)
		if (option->type == MODULE_OPTION && !items_contain(except, option) &&
		    !is_overridden(r, option->data))
			append(&words, " %s", knob_value(option));
	return words;
}

char *module_options_given(const struct machine_replay *r, struct items saved)
{
	return join_options(r, saved, (struct items){});
}

char *module_options_missing(const struct machine_replay *r, struct items saved)
{
	struct items present __autoitems = {};

	if (items_find(saved, MODULE_OPTION))
		present = options_at_load(items_text(saved, MODULE_NAME));
	return join_options(r, saved, present);
}
