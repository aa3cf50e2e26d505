// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores an open /dev/hwrng or /dev/mapper/control, with the whole system. Both
 * can simply be opened again.
 */

#include <linux/fs.h>
#include <linux/major.h>
#include <linux/miscdevice.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/schema/device.h>

static bool is_misc(const struct inode *inode, unsigned int minor)
{
	return S_ISCHR(inode->i_mode) && inode->i_rdev == MKDEV(MISC_MAJOR, minor);
}

static bool can_reopen(const struct inode *inode)
{
	return is_misc(inode, HWRNG_MINOR) || is_misc(inode, MAPPER_CTRL_MINOR);
}

static bool misc_owns_file(struct file *file)
{
	return can_reopen(file_inode(file));
}

static ksu_id_t misc_save_file(struct ksu_save *s, struct file *file)
{
	struct ksu_misc_file_rec rec;

	if (!s->whole_system) {
		ksu_refuse_file(s, file);
		return 0;
	}
	if (is_misc(file_inode(file), HWRNG_MINOR))
		ksu_need(s, "hwrng");
	else
		ksu_need(s, "mapper_control");
	rec.path = ksu_path_save(s, &file->f_path);
	return ksu_emit(s, misc_file, 0, 0, &rec);
}

/*
 * The mapped devices have been set up afresh, so the control file polls as changed. Its
 * private data is nothing but the count of the events that its reader has seen.
 */
static void report_mapper_event(struct file *file)
{
	unsigned int *seen = file->private_data;

	--*seen;
}

static struct file *misc_open_file(struct ksu_restore *r, struct ksu_object *obj,
				   unsigned int flags, const struct cred *cred)
{
	const struct path *path = ksu_restore_get(r, ksu_rec(obj, misc_file)->path);
	struct file *file = ERR_PTR(-ENXIO);

	if (IS_ERR(path))
		return ERR_CAST(path);
	if (can_reopen(d_inode(path->dentry)) && !(flags & O_PATH))
		file = dentry_open(path, flags, cred);
	if (IS_ERR(file))
		ksu_restore_fail(r, PTR_ERR(file), "cannot open %pd2: %pe", path->dentry, file);
	else if (is_misc(file_inode(file), MAPPER_CTRL_MINOR))
		report_mapper_event(file);
	return file;
}

static const struct ksu_kind misc_kind = {
	.owns_file	= misc_owns_file,
	.save_file	= misc_save_file,
	.open_file	= misc_open_file,
};

ksu_register_kind(misc_file, misc_kind);
