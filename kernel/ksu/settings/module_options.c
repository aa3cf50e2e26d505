// SPDX-License-Identifier: GPL-2.0
/*
 * Many parameters of modules cannot be read, and the kernel takes the options apart as it
 * parses them. So /proc/ksu_module_options has a line for each module whose last load had any
 * options, with its name and those. User space loads the module with them after an update.
 */

#include <linux/ksu_settings.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/slab.h>

struct module_options {
	struct list_head link;
	char name[MODULE_NAME_LEN];
	char *text;
};

/* The hook fills the list from the boot on. */
static DEFINE_MUTEX(options_lock);
static LIST_HEAD(all_options);

static struct module_options *find_options(const char *name)
{
	struct module_options *options;

	lockdep_assert_held(&options_lock);
	list_for_each_entry(options, &all_options, link)
		if (!strcmp(options->name, name))
			return options;
	options = kzalloc(sizeof(*options), GFP_KERNEL | __GFP_NOFAIL);
	strscpy(options->name, name, sizeof(options->name));
	list_add_tail(&options->link, &all_options);
	return options;
}

void ksu_note_module_options(const struct module *mod)
{
	struct module_options *options;

	guard(mutex)(&options_lock);
	options = find_options(mod->name);
	kfree(options->text);
	options->text = kstrndup(mod->args, PAGE_SIZE - 1, GFP_KERNEL | __GFP_NOFAIL);
}

static int module_options_show(struct seq_file *m, void *unused)
{
	const struct module_options *options;

	guard(mutex)(&options_lock);
	list_for_each_entry(options, &all_options, link)
		if (*options->text)
			seq_printf(m, "%s %s\n", options->name, options->text);
	return 0;
}

static int __init module_options_init(void)
{
	return proc_create_single("ksu_module_options", 0400, NULL, module_options_show) ?
	       0 : -ENOMEM;
}
late_initcall(module_options_init);
