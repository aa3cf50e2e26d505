// SPDX-License-Identifier: GPL-2.0
/*
 * Gives the kinds for fanotify access to the host's fanotify_fops, to the body of
 * fanotify_init(), and to the functions that add a mark.
 */

#include <ksu/compat/notify.h>
#include <ksu/kinds/fanotify.h>

bool ksu_is_fanotify(struct file *file)
{
	return file->f_op == &fanotify_fops;
}

struct file *ksu_fanotify_new_file(unsigned int flags, unsigned int event_flags)
{
	int fd = __do_sys_fanotify_init(flags, event_flags);
	struct file *file;

	if (fd < 0)
		return ERR_PTR(fd);
	file = fget(fd);
	close_fd(fd);
	if (file && ksu_is_fanotify(file))
		return file;
	/* Another thread of the loader has closed the descriptor. */
	if (file)
		fput(file);
	return ERR_PTR(-EBADF);
}

int ksu_fanotify_expect_errors(struct fsnotify_group *group)
{
	int err;

	fsnotify_group_lock(group);
	err = fanotify_group_init_error_pool(group);
	fsnotify_group_unlock(group);
	return err;
}

struct fsnotify_mark *ksu_fanotify_new_mark(struct fsnotify_group *group, const struct path *path,
					    unsigned int flags)
{
	bool by_handle = FAN_GROUP_FLAG(group, FANOTIFY_FID_BITS);
	void *object = ksu_markable_inode(d_inode(path->dentry));
	unsigned int type = FSNOTIFY_OBJ_TYPE_INODE;
	struct fsnotify_mark *mark;
	ksu_fan_fsid fsid;
	int err = by_handle ? ksu_fanotify_test_fsid(path->dentry, flags, &fsid) : 0;

	if (err)
		return ERR_PTR(err);
	if (flags & FAN_MARK_MOUNT) {
		object = ksu_markable_mount(path->mnt);
		type = FSNOTIFY_OBJ_TYPE_VFSMOUNT;
	} else if (flags & FAN_MARK_FILESYSTEM) {
		object = ksu_markable_sb(path->mnt->mnt_sb);
		type = FSNOTIFY_OBJ_TYPE_SB;
	}
	/* A mark takes note of the flags for its ignore mask only when that is added to. */
	if (!(flags & FAN_MARK_IGNORE))
		flags |= FAN_MARK_IGNORED_MASK;

	fsnotify_group_lock(group);
	mark = fanotify_add_new_mark(group, object, type, flags, by_handle ? &fsid : NULL);
	if (!IS_ERR(mark))
		fanotify_mark_add_to_mask(mark, 0, flags);
	fsnotify_group_unlock(group);
	return mark;
}
