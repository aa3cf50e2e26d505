// SPDX-License-Identifier: GPL-2.0
/* Lists the modules that are loaded, and finds for each what does its job in the next kernel. */
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "machine/settings/modules.h"

/* They are read-only, but no options: the module shows its statistics in them. */
#define COUNTERS	"module/dm_*/*allocated*"

struct survey {
	struct machine_save *save;
	struct kmod_ctx *next;
	int sys;
};

/* Returns whether the next kernel has anything for @alias, and adds that to any @items. */
static bool find_successors(struct survey *v, const char *alias, struct items *items)
{
	struct kmod_list *found __autolist = look_up_modules(v->next, alias), *entry;

	kmod_list_foreach(entry, found) {
		struct kmod_module *module = kmod_module_get_module(entry);

		if (items)
			items_add_text(items, MODULE_SUCCESSOR, kmod_module_get_name(module));
		kmod_module_unref(module);
	}
	return found;
}

/* Goes by the names under which the kernel asks for the module, such as "crypto-crc32c". */
static bool find_by_aliases(struct survey *v, struct kmod_module *module, struct items *items)
{
	struct kmod_list *info = NULL, *entry;
	bool found = false;

	kmod_module_get_info(module, &info);
	kmod_list_foreach(entry, info) {
		const char *alias = kmod_module_info_get_value(entry);

		if (!strcmp(kmod_module_info_get_key(entry), "alias") && !strchr(alias, '*'))
			found |= find_successors(v, alias, items);
	}
	kmod_module_info_free_list(info);
	return found;
}

static struct items find_in_module(struct survey *v, const char *name, const char *pattern)
{
	char *whole __autofree = format("module/%s/%s", name, pattern);

	return find_paths(v->sys, whole);
}

/* Other modules do not count, since their successors bring along what they need. */
static bool is_in_use(struct survey *v, const char *name, int users)
{
	struct items holders __autoitems = find_in_module(v, name, "holders/*");

	items_for_each(holder, holders)
		users--;
	return users > 0;
}

static void refuse_module(struct survey *v, const char *name, const char *why)
{
	char *reason __autofree = lack_of_module(v->save->next_release, name, why);

	machine_refuse(v->save, "%s, or unload it from this kernel", reason);
}

static void refuse_driver(struct survey *v, const char *name, const char *modalias_path)
{
	char *copy __autofree = format("%s", modalias_path);
	char *why __autofree = format("drives the device %s", basename(dirname(copy)));

	refuse_module(v, name, why);
}

static void check_devices(struct survey *v, const char *name, struct items modaliases)
{
	items_for_each(path, modaliases) {
		char *modalias __autofree = read_at(v->sys, path->data);

		if (!modalias || !find_successors(v, modalias, NULL)) {
			refuse_driver(v, name, path->data);
			return;
		}
	}
}

static void save_parameters(struct survey *v, const char *name, struct items *items)
{
	struct items paths __autoitems = find_in_module(v, name, "parameters/*");
	struct stat st;

	items_for_each(path, paths) {
		char *value __autofree = NULL;

		if (!fstatat(v->sys, path->data, &st, 0) && !(st.st_mode & 0200) &&
		    !matches_any_of(COUNTERS, path->data))
			value = read_at(v->sys, path->data);
		if (value)
			knob_add(items, MODULE_PARAMETER, path->data, value);
	}
}

static bool has_taint(struct survey *v, const char *name, char flag)
{
	char *path __autofree = format("module/%s/taint", name);
	char *flags __autofree = read_at(v->sys, path);

	return flags && strchr(flags, flag);
}

static void save_module(struct survey *v, struct kmod_module *module)
{
	const char *name = kmod_module_get_name(module);
	struct items devices __autoitems = find_in_module(v, name, "drivers/*/*/modalias");
	bool in_use = is_in_use(v, name, kmod_module_get_refcnt(module));
	struct items items = {};

	/* A live patch is meant for this kernel alone. */
	if (has_taint(v, name, 'K'))
		return;
	items_add_text(&items, MODULE_NAME, name);
	if (in_use || devices.len)
		items_add(&items, MODULE_NEEDED, NULL, 0);
	if (has_taint(v, name, 'O'))
		items_add(&items, MODULE_FOREIGN, NULL, 0);
	if (!find_successors(v, name, &items) &&
	    !find_successors(v, heir_of_module(name), &items)) {
		if (!find_by_aliases(v, module, &items) && in_use && !devices.len)
			refuse_module(v, name, "is in use");
		check_devices(v, name, devices);
	}
	save_parameters(v, name, &items);
	module_options_save(module, &items);
	items_add_list(&v->save->items, MODULE, &items);
}

static void save_loaded(struct survey *v)
{
	struct kmod_list *loaded = NULL, *entry;

	kmod_module_new_from_loaded(running_modules(), &loaded);
	kmod_list_foreach_reverse(entry, loaded) {
		struct kmod_module *module = kmod_module_get_module(entry);

		save_module(v, module);
		kmod_module_unref(module);
	}
	kmod_module_unref_list(loaded);
}

/* What is built in here may be a module there. It has to be loaded if it has any settings. */
static void save_built_in(struct survey *v)
{
	struct items paths __autoitems = find_paths(v->sys, "module/*");

	items_for_each(path, paths) {
		char *state __autofree = format("%s/initstate", path->data);
		struct items items = {};

		if (exists_at(v->sys, state))
			continue;
		items_add_text(&items, MODULE_NAME, path->data + strlen("module/"));
		items_add_list(&v->save->items, MODULE, &items);
	}
}

static void save_modules(struct machine_save *s)
{
	int proc __autofd = mount_to_save(s, "proc"), sys __autofd = mount_to_save(s, "sysfs");
	/* The index alone says what a kernel has, so it is read without modprobe.d. */
	struct survey v = { .save = s, .next = open_modules(s->next_release, false), .sys = sys };

	kmod_load_resources(v.next);
	knobs_save(s, proc, MODPROBE, "sys/kernel/modprobe", "");
	save_built_in(&v);
	save_loaded(&v);
	drivers_save(s, sys);
	kmod_unref(v.next);
}

static const struct part modules = {
	.name = "the modules",
	.save = save_modules,
	.replay[STEP_MODULES] = modules_replay,
};

register_part(modules);
