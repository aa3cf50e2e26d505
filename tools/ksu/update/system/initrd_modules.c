// SPDX-License-Identifier: GPL-2.0
/*
 * Chooses the modules of the initrd from the index of the kernel that is to load them, and
 * puts them in the order in which modprobe would.
 *
 * Names change between kernels, and so does what is built in. Therefore a driver is looked up
 * by its alias as well as by its name. It is missing only if the running kernel knows it as a
 * module: much that is asked for here, such as proc, has never been one.
 */
#include <string.h>
#include <sys/utsname.h>

#include "init/modules.h"
#include "machine/disks/disks.h"
#include "machine/kmod.h"
#include "record/blocker.h"
#include "system/initrd.h"

/**
 * struct choice - the modules that are being chosen for one kernel
 * @archive: Takes their files.
 * @rec: Takes the blockers.
 * @driver: The driver in hand.
 * @release: The release of that kernel.
 * @cmdline: Its command line.
 * @index: Its modules, and the configuration in modprobe.d.
 * @unpacks: That kernel can load compressed modules, as far as is known.
 * @seen: The names of the modules that have been looked at.
 * @list: What ksu-init is to load.
 */
struct choice {
	struct archive *archive;
	struct record *rec;
	const struct driver *driver;
	const char *release;
	const char *cmdline;
	struct kmod_ctx *index;
	bool unpacks;
	struct items seen;
	struct items list;
};

/* Returns false if @name has been seen before. */
static bool see(struct choice *c, const char *name)
{
	items_for_each(seen, c->seen)
		if (!strcmp(seen->data, name))
			return false;
	items_add_text(&c->seen, 0, name);
	return true;
}

static void block_for_lack(struct choice *c, const char *module)
{
	char *why __autofree = format("%s needs", c->driver->user);
	char *reason __autofree = lack_of_module(c->release, module, why);

	record_block(c->rec, BLOCKER_SYSTEM, "%s", reason);
}

static void block_for_compression(struct choice *c, const char *path)
{
	char *reason __autofree =
		format("Linux %s cannot unpack %s by itself. Unpack it and run depmod",
		       c->release, path);

	record_block(c->rec, BLOCKER_SYSTEM, "%s", reason);
}

/* Drivers name all the firmware that they could use, so some may well not be installed. */
static void add_firmware(struct choice *c, struct kmod_module *module)
{
	struct kmod_list *info = NULL, *entry;

	kmod_module_get_info(module, &info);
	kmod_list_foreach(entry, info) {
		glob_t files __autoglob = {};

		if (strcmp(kmod_module_info_get_key(entry), "firmware"))
			continue;
		files = glob_paths("/lib/firmware/{updates/,}{%s/,}%s{,.xz,.zst}", c->release,
				   kmod_module_info_get_value(entry));
		for (size_t i = 0; i < files.gl_pathc; i++)
			if (file_exists("%s", files.gl_pathv[i]))
				archive_add_file(c->archive, files.gl_pathv[i], files.gl_pathv[i]);
	}
	kmod_module_info_free_list(info);
}

/* libkmod reads the running kernel's command line. This adds what only the next one's says. */
static char *options_of(struct choice *c, struct kmod_module *module)
{
	char *words __autofree = format("%s", c->cmdline);
	char *options = format("%s", kmod_module_get_options(module) ?: "");

	for (char *option, *rest = words, *word; (word = strsep(&rest, " "));) {
		option = strchr(word, '.');
		if (!option || strchr(option, '"'))
			continue;
		*option++ = '\0';
		for (char *dash; (dash = strchr(word, '-'));)
			*dash = '_';
		if (!strcmp(word, kmod_module_get_name(module)))
			append(&options, " %s", option);
	}
	return options;
}

static void list_module(struct choice *c, struct kmod_module *module, enum module_need need)
{
	char *options __autofree = options_of(c, module);
	char *entry __autofree = format("%s%c%s", kmod_module_get_path(module), '\0', options);
	const char *path = entry;

	if (!c->unpacks && !ends_with(path, ".ko"))
		block_for_compression(c, path);
	if (file_exists("%s", path)) {
		archive_add_file(c->archive, path, path);
		items_add(&c->list, need, entry, strlen(path) + 1 + strlen(options));
	} else if (need == MODULE_REQUIRED) {
		block_for_lack(c, kmod_module_get_name(module));
	}
}

static void add_modules(struct choice *c, struct kmod_list *modules, enum module_need need);

static void add_module(struct choice *c, struct kmod_module *module, enum module_need need)
{
	struct kmod_list *before __autolist = NULL, *after __autolist = NULL;
	struct kmod_list *dependencies __autolist = NULL;

	if (!see(c, kmod_module_get_name(module)))
		return;
	kmod_module_get_softdeps(module, &before, &after);
	dependencies = kmod_module_get_dependencies(module);
	add_modules(c, before, MODULE_OPTIONAL);
	add_modules(c, dependencies, need);
	add_firmware(c, module);
	/* One that is built in has no file. */
	if (kmod_module_get_path(module))
		list_module(c, module, need);
	add_modules(c, after, MODULE_OPTIONAL);
}

static void add_modules(struct choice *c, struct kmod_list *modules, enum module_need need)
{
	struct kmod_list *entry;

	kmod_list_foreach(entry, modules) {
		struct kmod_module *module __automodule = kmod_module_get_module(entry);

		add_module(c, module, need);
	}
}

/* Returns whether there are any @modules. If there are several, none of them is required. */
static bool add_candidates(struct choice *c, struct kmod_list *modules)
{
	add_modules(c, modules,
		    kmod_list_next(modules, modules) ? MODULE_OPTIONAL : MODULE_REQUIRED);
	return modules;
}

static bool add_by_name(struct choice *c, const char *name)
{
	struct kmod_list *found __autolist = look_up_modules(c->index, name);

	return add_candidates(c, found);
}

/* As for modprobe, a blacklist keeps a module from being found by an alias. */
static bool add_by_alias(struct choice *c, const char *alias)
{
	struct kmod_list *found __autolist = look_up_modules(c->index, alias);
	struct kmod_list *allowed __autolist = NULL;

	kmod_module_apply_filter(c->index, KMOD_FILTER_BLACKLIST, found, &allowed);
	return add_candidates(c, allowed);
}

/* Returns the name that @driver has as a module of the running kernel, or NULL. */
static char *running_name(struct choice *c, const struct driver *driver)
{
	struct kmod_list *found __autolist = look_up_modules(running_modules(), driver->module) ?:
					     look_up_modules(running_modules(), driver->alias);
	struct kmod_module *module __automodule = found ? kmod_module_get_module(found) : NULL;

	if (file_exists("/sys/module/%s/initstate", driver->module))
		return format("%s", driver->module);
	/* Without an index there is no telling what is built in, so that is taken on trust. */
	if (!module || (!kmod_module_get_path(module) && !file_exists(MODULE_DIR "%s", c->release)))
		return NULL;
	return format("%s", kmod_module_get_name(module));
}

/*
 * The driver that is in use comes first, so that it gets the device if it still can. The
 * alias finds it if it has been renamed or split, and finds all implementations of a cipher.
 */
static void add_driver(struct choice *c, const struct driver *driver)
{
	char *name __autofree = running_name(c, driver);
	bool found;

	c->driver = driver;
	found = add_by_name(c, driver->module);
	found |= add_by_alias(c, driver->alias);
	if (!found && name && !add_by_name(c, name) && see(c, name))
		block_for_lack(c, name);
}

void initrd_add_modules(struct archive *a, struct record *rec, const struct boot_files *files)
{
	bool for_fallback = files == &rec->fallback;
	struct items drivers = disks_choose_drivers(for_fallback);
	struct choice c = { .archive = a, .rec = rec };
	struct utsname running;

	uname(&running);
	c.release = for_fallback ? running.release : rec->to.release;
	c.cmdline = files->command_line;
	c.index = open_modules(c.release, true);
	c.unpacks = !for_fallback || file_exists("/sys/module/compression");
	items_for_each(driver, drivers)
		add_driver(&c, (const struct driver *)driver->data);
	archive_add_data(a, MODULE_LIST, c.list.data, c.list.len);

	kmod_unref(c.index);
	items_free(&c.seen);
	items_free(&c.list);
}
