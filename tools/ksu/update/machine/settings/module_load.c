// SPDX-License-Identifier: GPL-2.0
/*
 * Loads the modules again, with their options from modprobe.d. All are loaded in the pause,
 * since any of them may have a device, a file or a setting that a process relies on.
 */
#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "machine/settings/modules.h"

/* Most of a driver's start is spent waiting for its device, so this can exceed the CPUs. */
#define PARALLEL_LOADS	16

struct loader {
	struct machine_replay *replay;
	int sys;
	/* The modules that were loaded before this step. The disks may depend on them. */
	struct items early;
};

static bool is_early(struct loader *l, const char *name)
{
	char *path __autofree = format("module/%s/initstate", name);

	items_for_each(early, l->early)
		if (!strcmp(early->data, path))
			return true;
	return false;
}

/*
 * Watchdogs and input devices are numbered in the order in which their drivers start. So those
 * drivers must be loaded one by one, in their old order.
 */
static bool needs_its_turn(struct kmod_module *module)
{
	return matches_any_of("*/drivers/@(acpi|hid|input|watchdog)/*",
			      kmod_module_get_path(module));
}

/* This only saves time. What fails here is tried again, and reported then. */
static void load_in_parallel(struct loader *l, struct items items)
{
	int running = 0;

	items_for_each(item, items) {
		struct items saved = item_children(item);
		struct kmod_module *module __automodule = NULL;
		const char *name;
		pid_t child;

		if (item->type != MODULE)
			continue;
		name = items_text(saved, MODULE_NAME);
		module = is_early(l, name) ? NULL : find_module(name);
		if (!module || needs_its_turn(module))
			continue;
		if (running == PARALLEL_LOADS && wait(NULL) > 0)
			running--;
		child = fork();
		if (!child)
			_exit(!!insert_module(module, module_options_given(l->replay, saved)));
		running += child > 0;
	}
	while (running--)
		wait(NULL);
}

/* Returns @options, with those read-only parameters added that differ now; or NULL. */
static char *add_differing(struct loader *l, struct items saved, char *options)
{
	items_for_each(knob, saved) {
		char *now __autofree = NULL;

		if (knob->type == MODULE_PARAMETER && !is_overridden(l->replay, knob->data))
			now = read_at(l->sys, knob->data);
		if (now && strcmp(now, knob_value(knob)) && strcmp(knob_value(knob), "(null)"))
			append(&options, " %s=\"%s\"", basename(knob->data), knob_value(knob));
	}
	return options;
}

/* Returns the options that the module would have to be given to be as it was, or NULL. */
static char *differing_options(struct loader *l, struct items saved)
{
	return add_differing(l, saved, module_options_missing(l->replay, saved));
}

/* The modules that use it come later in the list, and are loaded again in their turn. */
static void unload(struct kmod_module *module)
{
	struct kmod_list *holders = kmod_module_get_holders(module), *entry;

	kmod_list_foreach(entry, holders) {
		struct kmod_module *holder = kmod_module_get_module(entry);

		unload(holder);
		kmod_module_unref(holder);
	}
	kmod_module_unref_list(holders);
	kmod_module_remove_module(module, 0);
}

/* It may have been loaded without its options, for another module's sake. */
static int load_as_before(struct loader *l, struct kmod_module *module, struct items saved)
{
	char *options __autofree = module_options_given(l->replay, saved);
	char *differing __autofree = NULL;
	int ret = insert_module(module, options) ? insert_module(module, NULL) : 0;

	if (ret || is_early(l, kmod_module_get_name(module)))
		return ret;
	differing = differing_options(l, saved);
	if (!differing)
		return 0;
	options = add_differing(l, saved, options);
	unload(module);
	return insert_module(module, options) ? insert_module(module, NULL) : 0;
}

/* Several modules may offer the same, and not all of them fit the machine. */
static void load_successors(struct items saved)
{
	items_for_each(name, saved)
		if (name->type == MODULE_SUCCESSOR)
			load_module(name->data);
}

static int replay_module(struct loader *l, struct items saved)
{
	char *options __autofree = NULL;
	const char *name = items_text(saved, MODULE_NAME);
	struct kmod_module *module = find_module(name);
	int ret = 0;

	if (module)
		ret = load_as_before(l, module, saved);
	else if (items_find(saved, MODULE_SUCCESSOR))
		load_successors(saved);
	else if (items_find(saved, MODULE_FOREIGN))
		ret = -ENOENT;
	kmod_module_unref(module);

	if (ret && items_find(saved, MODULE_NEEDED))
		return fail_or_lose(l->replay, "cannot load the module %s: %s", name,
				    strerror(-ret));
	if (ret)
		replay_warn(l->replay, "cannot load the module %s, which was not in use: %s", name,
			    strerror(-ret));
	options = differing_options(l, saved);
	if (options)
		replay_warn(l->replay, "the module %s no longer has%s", name, options);
	return 0;
}

/* Even a module that is being loaded may make the kernel start this program. */
static int replay_modprobe(struct machine_replay *r, const struct item *knob)
{
	int proc __autofd = mount_privately("proc");

	if (!knob || is_overridden(r, knob->data) || !knob_replay(proc, knob) || errno == ENOENT)
		return 0;
	return fail_or_lose(r, "cannot set kernel.modprobe: %m");
}

int modules_replay(struct machine_replay *r, struct items items)
{
	int sys __autofd = mount_to_replay(r, "sysfs");
	struct loader l = { .replay = r, .sys = sys };
	int ret = 0;

	if (sys < 0 || replay_modprobe(r, items_find(items, MODPROBE)))
		return -1;
	l.early = find_paths(sys, "module/*/initstate");
	kmod_load_resources(running_modules());

	load_in_parallel(&l, items);
	items_for_each(item, items)
		if (!ret && item->type == MODULE)
			ret = replay_module(&l, item_children(item));
	ret = ret ?: drivers_replay(r, sys, items);

	items_free(&l.early);
	return ret;
}
