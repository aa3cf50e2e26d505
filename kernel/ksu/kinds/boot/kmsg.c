// SPDX-License-Identifier: GPL-2.0
/* Saves and restores an open /dev/kmsg. Its position is in the log that log.c carries. */

#include <linux/file.h>
#include <linux/fs.h>
#include <linux/major.h>
#include <linux/printk.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/boot.h>
#include <ksu/kinds/file.h>
#include <ksu/schema/boot.h>

#define KMSG_DEVICE MKDEV(MEM_MAJOR, 11)

static bool kmsg_owns_file(struct file *file)
{
	return file->f_op == &kmsg_fops;
}

static ksu_id_t kmsg_save_file(struct ksu_save *s, struct file *file)
{
	struct ksu_kmsg_file_rec rec = { .next = atomic64_read(ksu_kmsg_next(file)) };

	if (!s->whole_system) {
		ksu_refuse_file(s, file);
		return 0;
	}
	rec.path = ksu_path_save(s, &file->f_path);
	return ksu_emit(s, kmsg_file, 0, 0, &rec);
}

static const char *kmsg_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_object *log = ksu_image_next(image, NULL, KSU_TYPE_kernel_log);

	if (!log || ksu_rec(obj, kmsg_file)->next > ksu_rec(log, kernel_log)->next)
		return "the kernel log is missing, or ends before its position";
	return NULL;
}

static struct file *kmsg_open_file(struct ksu_restore *r, struct ksu_object *obj,
				   unsigned int flags, const struct cred *cred)
{
	const struct ksu_kmsg_file_rec *rec = ksu_rec(obj, kmsg_file);
	const struct path *path = ksu_restore_get(r, rec->path);
	struct file *file = ERR_PTR(-ENXIO);
	struct inode *inode;

	if (IS_ERR(path))
		return ERR_CAST(path);
	inode = d_inode(path->dentry);
	if (!(flags & O_PATH) && S_ISCHR(inode->i_mode) && inode->i_rdev == KMSG_DEVICE)
		file = dentry_open(path, flags, cred);

	if (IS_ERR(file))
		ksu_restore_fail(r, PTR_ERR(file), "cannot open %pd4 as the kernel log: %pe",
				 path->dentry, file);
	else
		atomic64_set(ksu_kmsg_next(file), rec->next);
	return file;
}

static const struct ksu_kind kmsg_kind = {
	.owns_file	= kmsg_owns_file,
	.save_file	= kmsg_save_file,
	.validate	= kmsg_validate,
	.open_file	= kmsg_open_file,
};

ksu_register_kind(kmsg_file, kmsg_kind);
