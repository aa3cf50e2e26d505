// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the pressure triggers of cgroups, and those of the whole system. Since
 * version 254, systemd and each of its daemons have one on memory.pressure.
 */

#include <linux/cgroup.h>
#include <linux/file.h>
#include <linux/magic.h>
#include <linux/seq_file.h>
#include <ksu/compat/psi.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/kernel_file.h>
#include <ksu/schema/kernfs.h>

#include "../../../cgroup/cgroup-internal.h"
#include "pressure.h"

#define TRIGGER_LEN 32

/* A trigger is released with its file, even an open one, if the cgroup is removed. */
static struct psi_trigger *trigger_of(const struct kernfs_open_file *of)
{
	const struct cgroup_file_ctx *ctx = of->priv;

	return ctx ? ctx->psi.trigger : NULL;
}

static struct ksu_pressure_trigger_rec describe(struct ksu_save *s, struct psi_trigger *trigger)
{
	struct ksu_pressure_trigger_rec rec = {
		.is_full = !ksu_psi_is_some(trigger),
		.threshold_us = div_u64(ksu_psi_threshold_ns(trigger), NSEC_PER_USEC),
		.window_us = div_u64(ksu_psi_window_ns(trigger), NSEC_PER_USEC),
		.has_fired = ksu_psi_has_fired(trigger),
	};

	if (rec.window_us < USEC_PER_SEC / 2)
		ksu_need(s, "short_pressure_window");
	return rec;
}

static int print_trigger(char text[TRIGGER_LEN], const struct ksu_pressure_trigger_rec *rec)
{
	return scnprintf(text, TRIGGER_LEN, "%s %u %u", rec->is_full ? "full" : "some",
			 rec->threshold_us, rec->window_us);
}

void ksu_pressure_save(struct ksu_save *s, struct kernfs_open_file *of, ksu_id_t id)
{
	struct ksu_pressure_trigger_rec rec;

	if (!trigger_of(of))
		return;
	rec = describe(s, trigger_of(of));
	ksu_need(s, "cgroup:pressure");
	ksu_emit(s, pressure_trigger, 0, id, &rec);
}

static bool is_pressure_file(const struct file *file)
{
	const struct dentry *dentry = file->f_path.dentry;

	return dentry->d_sb->s_magic == CGROUP2_SUPER_MAGIC && d_is_reg(dentry) &&
	       file->f_mode & FMODE_WRITE && strstr(dentry->d_name.name, ".pressure");
}

/* The trigger must exist before an epoll polls the file, which otherwise reports an error. */
int ksu_pressure_restore(struct ksu_object *obj, struct file *file)
{
	struct ksu_object *child = ksu_first_child(obj, pressure_trigger);
	char text[TRIGGER_LEN];
	loff_t pos = 0;
	ssize_t len;

	if (!child)
		return 0;
	if (child->live || !is_pressure_file(file))
		return -EINVAL;
	len = print_trigger(text, ksu_rec(child, pressure_trigger));
	len = kernel_write(file, text, len, &pos);
	if (len < 0)
		return len;
	child->live = get_file(file);
	return 0;
}

/* A poll consumes the event, so it is set only when no more epolls are being put together. */
static void trigger_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	struct file *file = obj->live;
	struct kernfs_open_file *of;

	if (!file || !ksu_rec(obj, pressure_trigger)->has_fired)
		return;
	of = ((struct seq_file *)file->private_data)->private;
	if (!trigger_of(of))
		return;
	ksu_psi_set_fired(trigger_of(of));
	kernfs_notify(of->kn);
}

static void trigger_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		fput(obj->live);
}

static const struct ksu_kind trigger_kind = {
	.commit	= trigger_commit,
	.put	= trigger_put,
};

ksu_register_kind(pressure_trigger, trigger_kind);

void ksu_system_trigger_save(struct ksu_save *s, struct seq_file *m, ksu_id_t id)
{
	struct ksu_pressure_trigger_rec trigger;
	struct ksu_system_trigger_rec rec;
	char text[TRIGGER_LEN];

	if (!m->private)
		return;
	trigger = describe(s, m->private);
	print_trigger(text, &trigger);
	rec = (struct ksu_system_trigger_rec){ .text = text, .has_fired = trigger.has_fired };
	ksu_emit(s, system_trigger, 0, id, &rec);
}

/* This cannot write to the file, which takes its text only from user memory. */
int ksu_system_trigger_restore(struct ksu_object *obj, struct file *file)
{
	/* These are in the order of enum psi_res. */
	static const char *const names[] = { "io", "memory", "cpu", "irq" };
	int resource = match_string(names, ARRAY_SIZE(names), file->f_path.dentry->d_name.name);
	struct seq_file *m = file->private_data;
	struct psi_trigger *trigger;
	char text[TRIGGER_LEN];

	if (resource < 0)
		return resource;
	strscpy(text, ksu_rec(obj, system_trigger)->text, sizeof(text));
	trigger = ksu_psi_create_for_system(file, resource, text);
	if (IS_ERR(trigger))
		return PTR_ERR(trigger);
	m->private = trigger;
	obj->live = get_file(file);
	return 0;
}

static void system_trigger_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	struct file *file = obj->live;

	if (file && ksu_rec(obj, system_trigger)->has_fired)
		ksu_psi_fire(((struct seq_file *)file->private_data)->private);
}

static const struct ksu_kind system_trigger_kind = {
	.commit	= system_trigger_commit,
	.put	= trigger_put,
};

ksu_register_kind(system_trigger, system_trigger_kind);
