// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the open files that can simply be opened again by their path:
 * regular files on disks, directories, stateless devices, and all O_PATH files.
 */

#include <linux/file.h>
#include <linux/fs.h>
#include <linux/major.h>
#include <linux/pagemap.h>
#include <ksu/compat/fs.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/shmem.h>
#include <ksu/schema/fs.h>

#include "code.h"

/* These are null, zero, full, random and urandom, which keep no state for an open file. */
static bool is_plain_device(const struct inode *inode)
{
	const unsigned long minors = BIT(3) | BIT(5) | BIT(7) | BIT(8) | BIT(9);

	return S_ISCHR(inode->i_mode) && imajor(inode) == MEM_MAJOR &&
	       iminor(inode) < BITS_PER_LONG && minors & BIT(iminor(inode));
}

static bool can_reopen(const struct inode *inode)
{
	enum ksu_storage storage = ksu_storage_of(inode->i_sb);

	if (S_ISREG(inode->i_mode))
		return storage == KSU_STORAGE_DISK;
	if (S_ISDIR(inode->i_mode))
		return storage != KSU_STORAGE_OTHER;
	return is_plain_device(inode);
}

static bool named_owns_file(struct file *file)
{
	return can_reopen(file_inode(file));
}

/* The next fsync() has to report a writeback error, but the new kernel would not know of it. */
static void check_write_errors(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct file *file = live;

	if (filemap_check_wb_err(file->f_mapping, file->f_wb_err))
		ksu_refuse_path(s, "file", &file->f_path, "has an unreported write error");
}

static ksu_id_t named_save_file(struct ksu_save *s, struct file *file)
{
	struct ksu_named_file_rec rec = { .path = ksu_path_save(s, &file->f_path) };
	struct inode *inode = file_inode(file);

	/* A regular file on tmpfs gets here only if it was opened with O_PATH. */
	if (ksu_is_shmem(inode))
		ksu_shmem_save(s, file);

	if (S_ISDIR(inode->i_mode) && file->f_pos &&
	    ksu_storage_of(inode->i_sb) == KSU_STORAGE_MEMORY) {
		ksu_refuse_as_passing(s);
		ksu_refuse_path(s, "directory", &file->f_path, "is on tmpfs and is being read");
	}

	/*
	 * Only dnotify signals the owner of a directory, and the owner is its only
	 * visible trace.
	 */
	if (S_ISDIR(inode->i_mode) && f_getown(file))
		ksu_refuse_path(s, "F_NOTIFY on", &file->f_path, "cannot be carried");

	if (S_ISREG(inode->i_mode) && file->f_mode & FMODE_WRITE)
		ksu_save_on_seal(s, check_write_errors, file, 0);

	ksu_code_save(s, file, &rec);
	return ksu_emit(s, named_file, 0, 0, &rec);
}

/* Returns @file, unless it is code that has changed or cannot be read. Then it closes @file. */
static struct file *verified(struct ksu_restore *r, struct file *file,
			     const struct ksu_named_file_rec *rec)
{
	int err = ksu_code_verify(file, rec);

	if (!err)
		return file;
	if (err == -ESTALE)
		ksu_restore_fail(r, err, "%pD4 has changed", file);
	fput(file);
	return ERR_PTR(err);
}

static struct file *named_open_file(struct ksu_restore *r, struct ksu_object *obj,
				    unsigned int flags, const struct cred *cred)
{
	const struct ksu_named_file_rec *rec = ksu_rec(obj, named_file);
	const struct path *path = ksu_restore_get(r, rec->path);
	struct inode *inode;
	struct file *file;

	if (IS_ERR(path))
		return ERR_CAST(path);
	inode = d_inode(path->dentry);
	if (!(flags & O_PATH) && !can_reopen(inode))
		file = ERR_PTR(-ENXIO);
	else if (S_ISDIR(inode->i_mode) && flags & O_ACCMODE)
		file = ERR_PTR(-EISDIR);
	else
		file = dentry_open(path, flags, cred);
	if (!IS_ERR(file))
		return verified(r, file, rec);
	ksu_restore_fail(r, PTR_ERR(file), "cannot open %pd4: %pe", path->dentry, file);
	return file;
}

static const struct ksu_kind named_kind = {
	.stage		= KSU_STAGE_FILES,
	.prepare	= ksu_code_prepare,
	.owns_file	= named_owns_file,
	.save_file	= named_save_file,
	.open_file	= named_open_file,
};

ksu_register_kind(named_file, named_kind);
