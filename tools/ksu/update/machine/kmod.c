// SPDX-License-Identifier: GPL-2.0
/* Loads modules, on top of libkmod. */
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "machine/kmod.h"

struct kmod_ctx *open_modules(const char *release, bool configured)
{
	char *dir __autofree = format(MODULE_DIR "%s", release);
	static const char *const no_configuration[] = { NULL };
	struct kmod_ctx *kmod = must(kmod_new(dir, configured ? NULL : no_configuration));

	kmod_set_log_priority(kmod, 0);
	return kmod;
}

struct kmod_list *look_up_modules(struct kmod_ctx *kmod, const char *name)
{
	struct kmod_list *found = NULL;

	if (*name && kmod_module_new_from_lookup(kmod, name, &found) == -ENOMEM)
		must(NULL);
	return found;
}

bool release_has_module(const char *release, const char *name, const char *alias)
{
	struct kmod_list *found;
	struct kmod_ctx *kmod;
	bool has;

	/* Of a kernel without modules nothing is known. It may well have what this one has. */
	if (!file_exists(MODULE_DIR "%s/modules.dep.bin", release))
		return !file_exists("/sys/module/%s/initstate", name);
	kmod = open_modules(release, true);
	found = look_up_modules(kmod, name) ?: look_up_modules(kmod, alias);
	has = found;
	kmod_module_unref_list(found);
	kmod_unref(kmod);
	return has;
}

char *lack_of_module(const char *release, const char *name, const char *why)
{
	return format("Linux %s lacks the module %s, which %s. Install it", release, name, why);
}

bool is_same_lack(const char *a, const char *b)
{
	return !fnmatch("Linux * lacks the module *", a, 0) && !strncmp(a, b, strcspn(a, ",") + 1);
}

struct kmod_ctx *running_modules(void)
{
	static struct kmod_ctx *kmod;

	if (!kmod) {
		kmod = must(kmod_new(NULL, NULL));
		kmod_set_log_priority(kmod, 0);
	}
	return kmod;
}

struct kmod_module *find_module(const char *name)
{
	struct kmod_module *module;

	if (kmod_module_new_from_name(running_modules(), name, &module))
		return NULL;
	if (kmod_module_get_path(module))
		return module;
	kmod_module_unref(module);
	return NULL;
}

/*
 * An install command cannot run before the processes are back, and what it has loaded is among
 * the modules anyway. So a module that has one is loaded only if it is asked for by itself.
 */
static int skip_command(struct kmod_module *module __attr(unused),
			const char *command __attr(unused), void *data __attr(unused))
{
	return 0;
}

static int probe(struct kmod_module *module, int flags, const char *options)
{
	return kmod_module_probe_insert_module(module, flags, options, skip_command, NULL, NULL);
}

int insert_module(struct kmod_module *module, const char *options)
{
	return probe(module, KMOD_PROBE_IGNORE_COMMAND, options);
}

void load_module(const char *alias)
{
	struct kmod_list *found __autolist = look_up_modules(running_modules(), alias), *entry;

	kmod_list_foreach(entry, found) {
		struct kmod_module *module __automodule = kmod_module_get_module(entry);

		probe(module, KMOD_PROBE_APPLY_BLACKLIST, NULL);
	}
}
