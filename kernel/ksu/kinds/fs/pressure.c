// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the pressure triggers of cgroups. Since version 254, systemd and each of
 * its daemons have one on memory.pressure.
 */

#include <linux/cgroup.h>
#include <linux/file.h>
#include <linux/magic.h>
#include <linux/seq_file.h>
#include <ksu/compat/psi.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/kernfs.h>

#include "../../../cgroup/cgroup-internal.h"
#include "pressure.h"

/* A trigger is released with its file, even an open one, if the cgroup is removed. */
static struct psi_trigger *trigger_of(const struct kernfs_open_file *of)
{
	const struct cgroup_file_ctx *ctx = of->priv;

	return ctx ? ctx->psi.trigger : NULL;
}

void ksu_pressure_save(struct ksu_save *s, struct kernfs_open_file *of, ksu_id_t id)
{
	struct psi_trigger *trigger = trigger_of(of);
	struct ksu_pressure_trigger_rec rec = {};

	if (!trigger)
		return;
	rec.is_full = !ksu_psi_is_some(trigger);
	rec.threshold_us = div_u64(ksu_psi_threshold_ns(trigger), NSEC_PER_USEC);
	rec.window_us = div_u64(ksu_psi_window_ns(trigger), NSEC_PER_USEC);
	rec.has_fired = ksu_psi_has_fired(trigger);
	ksu_need(s, "cgroup:pressure");
	if (rec.window_us < USEC_PER_SEC / 2)
		ksu_need(s, "short_pressure_window");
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
	const struct ksu_pressure_trigger_rec *rec;
	char text[32];
	loff_t pos = 0;
	ssize_t len;

	if (!child)
		return 0;
	if (child->live || !is_pressure_file(file))
		return -EINVAL;
	rec = ksu_rec(child, pressure_trigger);
	len = scnprintf(text, sizeof(text), "%s %u %u", rec->is_full ? "full" : "some",
			rec->threshold_us, rec->window_us);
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
