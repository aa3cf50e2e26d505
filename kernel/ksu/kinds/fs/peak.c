// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the peak of an open memory.peak or memory.swap.peak. A write resets the
 * peak for that open file alone.
 */

#include <linux/cgroup.h>
#include <linux/magic.h>
#include <linux/seq_file.h>
#include <ksu/compat/peak.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/kernel_file.h>

#include "../../../cgroup/cgroup-internal.h"
#include "peak.h"

static unsigned long *peak_of(const struct file *file)
{
	static const char *const names[] = { "memory.peak", "memory.swap.peak" };
	const struct kernfs_open_file *of = ((struct seq_file *)file->private_data)->private;
	struct cgroup_file_ctx *ctx = of->priv;

	if (file_inode(file)->i_sb->s_magic != CGROUP2_SUPER_MAGIC || !ctx ||
	    !(file->f_mode & FMODE_WRITE) ||
	    match_string(names, ARRAY_SIZE(names), of->kn->name) < 0)
		return NULL;
	return ksu_own_peak(ctx);
}

/* The value in the open file is brought up to date only now and then, so this asks the file. */
void ksu_peak_save(struct ksu_save *s, struct kernfs_open_file *of, ksu_id_t id)
{
	const unsigned long *peak = peak_of(of->file);
	char text[32] = "";
	struct seq_file m = { .buf = text, .size = sizeof(text) - 1, .private = of };
	struct ksu_own_peak_rec rec;
	int err;

	if (!peak || READ_ONCE(*peak) == ULONG_MAX || !ksu_need(s, "cgroup:own_peak"))
		return;
	err = of->kn->attr.ops->seq_show(&m, NULL) ?: kstrtou64(text, 10, &rec.bytes);
	if (!ksu_refuse_error(s, err, "read the peak of a cgroup"))
		ksu_emit(s, own_peak, 0, id, &rec);
}

int ksu_peak_restore(struct ksu_object *obj, struct file *file)
{
	const struct ksu_object *child = ksu_first_child(obj, own_peak);
	unsigned long *peak = peak_of(file);
	loff_t pos = 0;
	ssize_t len;

	if (!child)
		return 0;
	len = peak ? kernel_write(file, "0", 1, &pos) : -EINVAL;
	if (len < 0)
		return len;
	WRITE_ONCE(*peak, ksu_rec(child, own_peak)->bytes >> PAGE_SHIFT);
	return 0;
}

static const struct ksu_kind peak_kind = {};

ksu_register_kind(own_peak, peak_kind);
