// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the open directories and plain files of debugfs, tracefs and securityfs,
 * with the whole system. A file is plain if it keeps nothing but a read position.
 */

#include <linux/debugfs.h>
#include <linux/file.h>
#include <linux/seq_file.h>
#include <ksu/engine/restore.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/kernel_file.h>

#include "seq.h"

void ksu_plain_check_name(struct ksu_save *s, const struct path *path, const char *name)
{
	if (d_unlinked(path->dentry))
		ksu_refuse_path(s, "file", path, "has been removed");
	else if (path->dentry->d_sb->s_magic == TRACEFS_MAGIC && strstarts(name, "instances/"))
		ksu_refuse_path(s, "file", path, "belongs to a tracing instance");
}

static bool can_reopen(const struct inode *inode)
{
	return ksu_has_plain_files(inode->i_sb) &&
	       (S_ISREG(inode->i_mode) || S_ISDIR(inode->i_mode));
}

static bool plain_owns_file(struct file *file)
{
	return can_reopen(file_inode(file));
}

static struct seq_file *seq_by_operations(struct file *file, const struct file_operations *fops)
{
	if (!fops->release)
		return NULL;
	return ksu_releases_only_seq(fops->release) ? file->private_data : ERR_PTR(-EOPNOTSUPP);
}

/* Returns the seq_file of @file, or NULL if it has none, or an ERR_PTR() if it is not plain. */
static struct seq_file *plain_seq(struct file *file)
{
	struct dentry *dentry = file->f_path.dentry;
	struct seq_file *m;

	if (d_is_dir(dentry))
		return NULL;
	if (!IS_ENABLED(CONFIG_DEBUG_FS) || dentry->d_sb->s_magic != DEBUGFS_MAGIC)
		return seq_by_operations(file, file->f_op);
	if (debugfs_file_get(dentry))
		return ERR_PTR(-EIO);
	m = seq_by_operations(file, debugfs_real_fops(file));
	debugfs_file_put(dentry);
	return m;
}

static ksu_id_t plain_save_file(struct ksu_save *s, struct file *file)
{
	struct ksu_plain_file_rec rec = {};
	struct seq_file *m = plain_seq(file);

	if (!s->whole_system || IS_ERR(m)) {
		ksu_refuse_file(s, file);
		return 0;
	}
	if (d_is_dir(file->f_path.dentry) && file->f_pos) {
		ksu_refuse_as_passing(s);
		ksu_refuse_path(s, "directory", &file->f_path, "is being read");
	}
	rec.path = ksu_path_save(s, &file->f_path);
	if (m) {
		guard(mutex)(&m->lock);
		rec.index = m->index;
		rec.read_pos = m->read_pos;
		if (m->count)
			ksu_blob_append(s, &rec.unread, m->buf + m->from, m->count);
	}
	return ksu_emit(s, plain_file, 0, 0, &rec);
}

static const char *plain_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_plain_file_rec *rec = ksu_rec(obj, plain_file);

	if (rec->index < 0 || rec->read_pos < 0 || rec->unread.len > MAX_RW_COUNT)
		return "bad position";
	return NULL;
}

static struct file *reopen(const struct path *path, const struct ksu_plain_file_rec *rec,
			   unsigned int flags, const struct cred *cred)
{
	struct seq_file *m;
	struct file *file;
	int err;

	if (flags & O_PATH || !can_reopen(d_inode(path->dentry)) ||
	    (d_is_dir(path->dentry) && flags & O_ACCMODE))
		return ERR_PTR(-ENXIO);
	file = dentry_open(path, flags, cred);
	if (IS_ERR(file))
		return file;
	m = plain_seq(file);
	err = IS_ERR_OR_NULL(m) ? PTR_ERR_OR_ZERO(m) :
				  ksu_seq_restore(m, rec->index, rec->read_pos, &rec->unread);
	if (!err)
		return file;
	fput(file);
	return ERR_PTR(err);
}

static struct file *plain_open_file(struct ksu_restore *r, struct ksu_object *obj,
				    unsigned int flags, const struct cred *cred)
{
	const struct ksu_plain_file_rec *rec = ksu_rec(obj, plain_file);
	const struct path *path = ksu_restore_get(r, rec->path);
	struct file *file;

	if (IS_ERR(path))
		return ERR_CAST(path);
	file = reopen(path, rec, flags, cred);
	if (IS_ERR(file))
		ksu_restore_fail(r, PTR_ERR(file), "cannot open %pd4 on %s: %pe", path->dentry,
				 path->dentry->d_sb->s_id, file);
	return file;
}

static const struct ksu_kind plain_file_kind = {
	.owns_file	= plain_owns_file,
	.save_file	= plain_save_file,
	.validate	= plain_validate,
	.open_file	= plain_open_file,
};

ksu_register_kind(plain_file, plain_file_kind);
