// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the /dev/rfkill on which PID 1 listens.
 *
 * The new file reports each switch as added. The new kernel has indeed set the switches up
 * afresh, and that event is what makes user space give them their old state.
 */

#include <linux/fs.h>
#include <linux/major.h>
#include <linux/miscdevice.h>
#include <linux/poll.h>
#include <linux/sched.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/schema/fs.h>

static bool is_rfkill(const struct inode *inode)
{
	return S_ISCHR(inode->i_mode) && inode->i_rdev == MKDEV(MISC_MAJOR, RFKILL_MINOR);
}

static bool rfkill_owns_file(struct file *file)
{
	return is_rfkill(file_inode(file));
}

/*
 * Only the driver, which may be a module, knows what ioctl() has set for a file. systemd is
 * known to set nothing, so only the file of PID 1 is carried.
 */
static ksu_id_t rfkill_save_file(struct ksu_save *s, struct file *file)
{
	struct ksu_rfkill_file_rec rec;

	if (!s->whole_system || !s->where.task || !is_global_init(s->where.task)) {
		ksu_refuse_file(s, file);
		return 0;
	}
	if (vfs_poll(file, NULL) & EPOLLIN)
		ksu_refuse_path(s, "device", &file->f_path, "has events that have not been read");
	ksu_need(s, "rfkill");
	rec.path = ksu_path_save(s, &file->f_path);
	return ksu_emit(s, rfkill_file, 0, 0, &rec);
}

static struct file *rfkill_open_file(struct ksu_restore *r, struct ksu_object *obj,
				     unsigned int flags, const struct cred *cred)
{
	const struct path *path = ksu_restore_get(r, ksu_rec(obj, rfkill_file)->path);
	struct file *file;

	if (IS_ERR(path))
		return ERR_CAST(path);
	file = is_rfkill(d_inode(path->dentry)) ? dentry_open(path, flags, cred) : ERR_PTR(-ENXIO);
	if (IS_ERR(file))
		ksu_restore_fail(r, PTR_ERR(file), "cannot open %pd2: %pe", path->dentry, file);
	return file;
}

static const struct ksu_kind rfkill_kind = {
	.owns_file	= rfkill_owns_file,
	.save_file	= rfkill_save_file,
	.open_file	= rfkill_open_file,
};

ksu_register_kind(rfkill_file, rfkill_kind);
