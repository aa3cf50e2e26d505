// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores open files and directories in sysfs and cgroup2, with the whole system.
 *
 * They are opened again by name. Such a file polls as changed until it has been read. That
 * is left so, because its content may well differ in the new kernel.
 */

#include <linux/cgroup.h>
#include <linux/file.h>
#include <linux/sched/stat.h>
#include <linux/seq_file.h>
#include <ksu/engine/restore.h>
#include <ksu/kinds/cgroup_ns.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/kernel_file.h>
#include <ksu/kinds/kernfs.h>
#include <ksu/schema/kernfs.h>

#include "../../../../fs/kernfs/kernfs-internal.h"
#include "../../../cgroup/cgroup-internal.h"
#include "peak.h"
#include "pressure.h"
#include "seq.h"

bool ksu_kernfs_is_removed(const struct inode *inode)
{
	struct kernfs_node *node = inode->i_private;

	if (!kernfs_get_active(node))
		return true;
	kernfs_put_active(node);
	return false;
}

/* Returns whether @dentry belongs to a link that has left the network namespace of its sysfs. */
static bool has_left(const struct dentry *dentry)
{
	guard(rcu)();
	for (; !IS_ROOT(dentry); dentry = READ_ONCE(dentry->d_parent)) {
		const struct kernfs_node *node = d_inode(dentry)->i_private;

		if (node->ns && node->ns != kernfs_info(dentry->d_sb)->ns)
			return true;
	}
	return false;
}

/* A dentry learns only at its next lookup that the kernel has removed or renamed its node. */
const char *ksu_kernfs_name(struct ksu_save *s, const struct path *path, char *buf)
{
	int len = kernfs_path(kernfs_dentry_node(path->dentry), buf, PATH_MAX);

	if (ksu_kernfs_is_removed(d_inode(path->dentry)))
		ksu_refuse_path(s, "file", path, "has been removed");
	else if (has_left(path->dentry))
		ksu_refuse_path(s, "file", path, "has moved to another network namespace");
	else if (len < 0 || len >= PATH_MAX)
		ksu_refuse_path(s, "file", path, "has too long a name");
	else
		return buf;
	return "/";
}

struct dentry *ksu_kernfs_get_name(struct inode *inode)
{
	if (ksu_kernfs_is_removed(inode))
		return NULL;
	return kernfs_node_dentry(inode->i_private, inode->i_sb);
}

void ksu_kernfs_renotify(struct inode *inode)
{
	/* For cgroup2, cgroup_system.c and cgroup_memory.c report the files that can change. */
	if (inode->i_sb->s_magic == SYSFS_MAGIC && S_ISREG(inode->i_mode))
		kernfs_notify(inode->i_private);
}

static bool can_reopen(const struct inode *inode)
{
	return ksu_is_kernfs(inode->i_sb) && (S_ISREG(inode->i_mode) || S_ISDIR(inode->i_mode));
}

static bool kernfs_owns_file(struct file *file)
{
	return can_reopen(file_inode(file));
}

static const char being_read[] = "is being read";

/*
 * A position in a directory is the hash of a name. If the entries belong to a namespace, the
 * hash includes the address of that namespace, and so means nothing to the next kernel.
 */
static const char *directory_blocker(struct file *file)
{
	if (f_getown(file))
		return "has F_NOTIFY set, which cannot be carried";
	if (kernfs_ns_enabled(file_inode(file)->i_private) && file->f_pos > 2 &&
	    file->f_pos < INT_MAX)
		return being_read;
	return NULL;
}

/* Returns whether @of, whose node must be active, is a list of tasks that is partly read. */
static bool is_amid_tasks(const struct kernfs_open_file *of)
{
	const struct cgroup_file_ctx *ctx = of->priv;

	return file_inode(of->file)->i_sb->s_magic == CGROUP2_SUPER_MAGIC && !of->released &&
	       of->seq_file->read_pos && ctx->procs.started && ctx->procs.iter.cur_task;
}

/* A position among the tasks means nothing to the next kernel, so their rest is kept as text. */
static void read_tasks_ahead(struct ksu_save *s, struct kernfs_open_file *of)
{
	size_t size = 2 * PAGE_SIZE + of->seq_file->count + nr_threads * sizeof("4194304");
	bool is_needed;

	if (s->dry_run || !kernfs_get_active(of->kn))
		return;
	is_needed = is_amid_tasks(of);
	kernfs_put_active(of->kn);
	if (is_needed)
		ksu_seq_read_ahead(of->file, size, s->where.task ? s->where.task->mm : NULL);
}

static const char *save_active(struct ksu_save *s, struct kernfs_open_file *of, ksu_id_t id)
{
	const struct cgroup_file_ctx *ctx = of->priv;

	if (of->released)
		return "has been removed and put back";
	if (of->mmapped)
		return "has been mapped";
	if (file_inode(of->file)->i_sb->s_magic != CGROUP2_SUPER_MAGIC)
		return NULL;
	if (!s->dry_run && is_amid_tasks(of))
		return being_read;
	ksu_cgroup_ns_save_for(s, ctx->ns, id);
	ksu_pressure_save(s, of, id);
	ksu_peak_save(s, of, id);
	return NULL;
}

/* Returns why the regular @file cannot be carried, or NULL. */
static const char *save_regular(struct ksu_save *s, struct file *file, ksu_id_t id,
				struct ksu_kernfs_file_rec *rec)
{
	struct seq_file *m = file->private_data;
	struct kernfs_open_file *of = m->private;
	const char *why = NULL;

	read_tasks_ahead(s, of);
	guard(mutex)(&m->lock);
	if (kernfs_get_active(of->kn)) {
		why = save_active(s, of, id);
		kernfs_put_active(of->kn);
	}
	rec->index = m->index;
	rec->read_pos = m->read_pos;
	if (m->count)
		ksu_blob_append(s, &rec->unread, m->buf + m->from, m->count);
	return why;
}

static ksu_id_t kernfs_save_file(struct ksu_save *s, struct file *file)
{
	struct inode *inode = file_inode(file);
	struct ksu_kernfs_file_rec rec = {};
	const char *why;
	ksu_id_t id;

	if (!s->whole_system) {
		ksu_refuse_file(s, file);
		return 0;
	}
	rec.path = ksu_path_save(s, &file->f_path);
	id = ksu_save_new_id(s);
	why = S_ISDIR(inode->i_mode) ? directory_blocker(file) : save_regular(s, file, id, &rec);
	if (why == being_read)
		ksu_refuse_as_passing(s);
	if (why)
		ksu_refuse_path(s, "file", &file->f_path, why);
	return ksu_emit(s, kernfs_file, id, 0, &rec);
}

static const char *kernfs_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_kernfs_file_rec *rec = ksu_rec(obj, kernfs_file);

	if (rec->index < 0 || rec->read_pos < 0 || rec->unread.len > MAX_RW_COUNT)
		return "bad position";
	return NULL;
}

static int restore_position(struct file *file, const struct ksu_kernfs_file_rec *rec)
{
	struct seq_file *m = file->private_data;
	struct kernfs_open_file *of = m->private;
	loff_t end = 0;

	/* A list of tasks was read to its end, so its own iterator must be moved there too. */
	if (rec->index && m->op && of->kn->attr.ops->seq_start)
		end = seq_lseek(file, LLONG_MAX, SEEK_SET);
	return end < 0 ? end : ksu_seq_restore(m, rec->index, rec->read_pos, &rec->unread);
}

/* The namespace in which a cgroup's file was opened limits what may be written to it. */
static int restore_namespace(struct ksu_restore *r, struct ksu_object *obj, struct file *file)
{
	struct kernfs_open_file *of = ((struct seq_file *)file->private_data)->private;
	struct cgroup_file_ctx *ctx = of->priv;

	if (file_inode(file)->i_sb->s_magic != CGROUP2_SUPER_MAGIC || !ctx)
		return 0;
	return ksu_cgroup_ns_assign(r, obj, &ctx->ns);
}

static struct file *reopen(struct ksu_restore *r, const struct path *path, struct ksu_object *obj,
			   unsigned int flags, const struct cred *cred)
{
	struct file *file;
	int err;

	if (flags & O_PATH || !can_reopen(d_inode(path->dentry)))
		return ERR_PTR(-ENXIO);
	if (d_is_dir(path->dentry))
		return flags & O_ACCMODE ? ERR_PTR(-EISDIR) : dentry_open(path, flags, cred);

	file = ksu_kernfs_open(path, flags, cred);
	if (IS_ERR(file))
		return file;
	err = ksu_pressure_restore(obj, file) ?: ksu_peak_restore(obj, file) ?:
	      restore_position(file, ksu_rec(obj, kernfs_file)) ?: restore_namespace(r, obj, file);
	if (!err)
		return file;
	fput(file);
	return ERR_PTR(err);
}

static struct file *kernfs_open(struct ksu_restore *r, struct ksu_object *obj, unsigned int flags,
				const struct cred *cred)
{
	const struct ksu_kernfs_file_rec *rec = ksu_rec(obj, kernfs_file);
	const struct path *path = ksu_restore_get(r, rec->path);
	struct file *file;

	if (IS_ERR(path))
		return ERR_CAST(path);
	file = reopen(r, path, obj, flags, cred);
	if (IS_ERR(file))
		ksu_restore_fail(r, PTR_ERR(file), "cannot open %pd4 on %s: %pe", path->dentry,
				 path->dentry->d_sb->s_id, file);
	return file;
}

static const struct ksu_kind kernfs_file_kind = {
	.owns_file	= kernfs_owns_file,
	.save_file	= kernfs_save_file,
	.validate	= kernfs_validate,
	.open_file	= kernfs_open,
};

ksu_register_kind(kernfs_file, kernfs_file_kind);
