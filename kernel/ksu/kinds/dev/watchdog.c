// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores open hardware watchdogs, with the whole system.
 *
 * Nothing feeds a watchdog while the tasks are parked, and many count on through a kexec. So
 * each is stopped just before the tasks park, in a dry run too, and is started again just
 * before they go on, in whichever kernel that is.
 */

#define pr_fmt(fmt) "ksu: " fmt

#include <linux/device.h>
#include <linux/file.h>
#include <linux/module.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/device.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/watchdog.h>

/* Holds the watchdog core for a scope. It is NULL if that module is not loaded. */
DEFINE_CLASS(watchdog_core, const struct ksu_watchdog_core *,
	     module_put(_T ? _T->fops->owner : NULL), symbol_get(ksu_watchdog_core), void)

static void refuse_counting(struct ksu_save *s, const char *name, const char *why)
{
	ksu_refuse(s, "the watchdog /dev/%s %s, and could reset the machine during the update",
		   name, why);
}

static void stop_all(struct ksu_save *s)
{
	CLASS(watchdog_core, core)();

	if (core && s->whole_system)
		core->stop_all(s, refuse_counting);
}

static int start_all(void)
{
	CLASS(watchdog_core, core)();

	return core ? core->start_all() : 0;
}

static void undo_stop(struct ksu_save *s, void *live, ksu_id_t id)
{
	if (start_all())
		pr_err("cannot start a watchdog again\n");
}

void ksu_watchdogs_stop(struct ksu_save *s)
{
	if (s->whole_system && !ksu_save_blocked(s) && !ksu_save_on_undo(s, undo_stop, NULL, 0))
		stop_all(s);
}

static bool watchdog_owns_file(struct file *file)
{
	CLASS(watchdog_core, core)();

	return core && core->fops == file->f_op;
}

static ksu_id_t watchdog_save_file(struct ksu_save *s, struct file *file)
{
	CLASS(watchdog_core, core)();
	struct ksu_watchdog_state state;
	struct device *node = core && s->whole_system ? core->describe(file, &state) : NULL;

	if (!node) {
		ksu_refuse_file(s, file);
		return 0;
	}
	ksu_need(s, "watchdog");
	ksu_refuse_shared(s, file, "the open watchdog");
	state.rec.directory = ksu_device_dir_save(s, file, node);
	put_device(node);
	return ksu_emit(s, watchdog_file, 0, 0, &state.rec);
}

static int restore_state(const struct ksu_watchdog_core *core, struct file *file,
			 const struct ksu_watchdog_file_rec *rec)
{
	int err = file->f_op == core->fops ? core->restore(file, rec) : -ENXIO;
	struct ksu_watchdog_state now = {};

	if (err)
		return err;
	put_device(core->describe(file, &now));
	if (now.rec.index != rec->index)
		ksu_not_carried("the number of the watchdog %s, which was %u and is now %u",
				rec->identity, rec->index, now.rec.index);
	return 0;
}

static struct file *find_and_open(struct ksu_restore *r, const struct ksu_watchdog_file_rec *rec,
				  unsigned int flags, const struct cred *cred)
{
	CLASS(watchdog_core, core)();
	struct device *node = core ? core->find(rec) : ERR_PTR(-ENODEV);
	struct file *file;
	int err;

	if (IS_ERR(node))
		return ERR_CAST(node);
	file = ksu_device_open(r, rec->directory, node, flags, cred);
	put_device(node);
	if (IS_ERR(file))
		return file;
	err = restore_state(core, file, rec);
	if (err)
		fput(file);
	return err ? ERR_PTR(err) : file;
}

static struct file *watchdog_open_file(struct ksu_restore *r, struct ksu_object *obj,
				       unsigned int flags, const struct cred *cred)
{
	const struct ksu_watchdog_file_rec *rec = ksu_rec(obj, watchdog_file);
	struct file *file = find_and_open(r, rec, flags, cred);

	if (IS_ERR(file))
		ksu_restore_fail(r, PTR_ERR(file), "cannot open and stop the watchdog %s: %pe",
				 rec->identity, file);
	return file;
}

static void watchdog_cleanup(struct ksu_restore *r)
{
	if (r->committed && start_all())
		ksu_not_carried("a watchdog, which cannot be started again");
}

static const struct ksu_kind watchdog_kind = {
	.stage		= KSU_STAGE_DEVICES,
	.owns_file	= watchdog_owns_file,
	.save_file	= watchdog_save_file,
	/* A task may have started a watchdog just before it parked. */
	.save_all	= stop_all,
	.open_file	= watchdog_open_file,
	.cleanup	= watchdog_cleanup,
};

ksu_register_kind(watchdog_file, watchdog_kind);
