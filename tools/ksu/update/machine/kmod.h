/* SPDX-License-Identifier: GPL-2.0 */
/* Loads modules for the parts of the machine. It never runs an install command of modprobe.d. */
#ifndef KSU_KMOD_H
#define KSU_KMOD_H

#include <libkmod.h>

#include "lib/util.h"

#define MODULE_DIR	"/lib/modules/"
#define __autolist	__attr(cleanup(unref_list))
#define __automodule	__attr(cleanup(unref_module))

static inline void unref_list(struct kmod_list **list)
{
	kmod_module_unref_list(*list);
}

static inline void unref_module(struct kmod_module **module)
{
	kmod_module_unref(*module);
}

/* Returns the modules of @release, with or without modprobe.d. It may have none at all. */
struct kmod_ctx *open_modules(const char *release, bool configured);
/* Returns the modules that have the name or the alias @name, be they built in or not. */
struct kmod_list *look_up_modules(struct kmod_ctx *kmod, const char *name);
/* Returns whether @release has a module with that @name or @alias, be it built in or not. */
bool release_has_module(const char *release, const char *name, const char *alias);
/* Returns the reason for a blocker. @why ends the sentence, as "the disk sda needs" does. */
char *lack_of_module(const char *release, const char *name, const char *why);
/* Returns whether both reasons come from lack_of_module(), for the same module. */
bool is_same_lack(const char *a, const char *b);
/* Returns the running kernel's modules, with modprobe.d. They stay open. */
struct kmod_ctx *running_modules(void);
/* Returns NULL unless the running kernel has a file for the module @name. */
struct kmod_module *find_module(const char *name);
/* Returns 0, also if it is there already, or a negative errno. @options may be NULL. */
int insert_module(struct kmod_module *module, const char *options);
/* Loads whatever has the name or alias @alias, unless that is blacklisted, as udev would. */
void load_module(const char *alias);

#endif /* KSU_KMOD_H */
