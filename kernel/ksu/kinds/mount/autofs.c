// SPDX-License-Identifier: GPL-2.0
/*
 * Carries direct automounts with a whole system, and the files that control them.
 *
 * The write end of the daemon's pipe is saved like any other open file, although only
 * the kernel holds it. Until the commit the restored mount is catatonic, so that no
 * lookup waits for a daemon that does not run yet.
 *
 * autofs may be a module, so this uses its structs but none of its functions.
 */

#include <linux/fdtable.h>
#include <linux/major.h>
#include <linux/miscdevice.h>
#include <linux/pipe_fs_i.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/mark.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/task.h>
#include <ksu/schema/fs.h>
#include <ksu/schema/mount.h>

#include "../../../../fs/autofs/autofs_i.h"
#include "internal.h"

#define BUSY_FLAGS (AUTOFS_INF_PENDING | AUTOFS_INF_EXPIRING | AUTOFS_INF_WANT_EXPIRE)

static const char *autofs_blocker(struct autofs_sb_info *sbi)
{
	struct autofs_info *root = autofs_dentry_ino(sbi->sb->s_root);

	lockdep_assert_held(&sbi->wq_mutex);

	if (!autofs_type_direct(sbi->type))
		return "is not a direct automount, and cannot be carried";
	if (!autofs_empty(root))
		return "is not empty, and cannot be carried";
	if (sbi->queues || READ_ONCE(root->flags) & BUSY_FLAGS)
		return "has a request that its daemon has not answered yet";
	return NULL;
}

static void describe_autofs(struct super_block *sb, struct ksu_autofs_rec *rec)
{
	struct autofs_info *root = autofs_dentry_ino(sb->s_root);
	struct autofs_sb_info *sbi = autofs_sbi(sb);

	lockdep_assert_held(&sbi->wq_mutex);

	*rec = (struct ksu_autofs_rec){
		.fd = max(sbi->pipefd, 0),
		.min_protocol = max(sbi->min_proto, 0),
		.max_protocol = sbi->max_proto,
		.timeout = sbi->exp_timeout / HZ,
		.idle = (jiffies - READ_ONCE(root->last_used)) / HZ,
		.strict_expire = sbi->flags & AUTOFS_SBI_STRICTEXPIRE,
		.ignore = sbi->flags & AUTOFS_SBI_IGNORE,
		.uid = from_kuid(&init_user_ns, root->uid),
		.gid = from_kgid(&init_user_ns, root->gid),
		.ino = d_inode(sb->s_root)->i_ino,
	};
}

static void release_pipe(struct ksu_save *s, void *pipe, ksu_id_t id)
{
	fput(pipe);
}

static void save_autofs(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct vfsmount *mnt = live;
	struct autofs_sb_info *sbi = autofs_sbi(mnt->mnt_sb);
	struct ksu_autofs_rec rec;
	struct file *pipe = NULL;
	const char *why;

	mutex_lock(&sbi->wq_mutex);
	why = autofs_blocker(sbi);
	describe_autofs(mnt->mnt_sb, &rec);
	rec.pgrp = ksu_pid_save(s, sbi->oz_pgrp);
	if (sbi->pipe)
		pipe = get_file(sbi->pipe);
	mutex_unlock(&sbi->wq_mutex);

	if (why)
		ksu_refuse_mount(s, mnt, why);
	if (pipe && !ksu_save_on_undo(s, release_pipe, pipe, 0))
		rec.pipe = ksu_file_save(s, pipe);
	ksu_emit(s, autofs, 0, id, &rec);
}

/*
 * Saves the automount @mnt as a child of the record @id. That is deferred, so that a
 * blocker for the pipe names the daemon. The caller must hold @mnt for the whole save.
 */
void ksu_autofs_save(struct ksu_save *s, struct vfsmount *mnt, ksu_id_t id)
{
	ksu_save_later(s, save_autofs, mnt, id);
}

static const char *autofs_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_mount_rec *mount = ksu_rec(obj->parent, mount);

	if (strcmp(mount->type, "autofs") || mount->origin != KSU_MOUNT_DETACHED)
		return "its parent is not an automount";
	if (obj != ksu_first_child(obj->parent, autofs))
		return "its mount has two such records";
	return NULL;
}

/* autofs cannot be mounted without a pipe. Returns the descriptor of one that serves for that. */
static int open_stand_in_pipe(void)
{
	struct file *ends[2];
	int fd, err = create_pipe_files(ends, 0);

	if (err)
		return err;
	fput(ends[0]);
	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		fput(ends[1]);
	else
		fd_install(fd, ends[1]);
	return fd;
}

static void make_catatonic(struct autofs_sb_info *sbi)
{
	guard(mutex)(&sbi->wq_mutex);
	sbi->flags |= AUTOFS_SBI_CATATONIC;
	fput(sbi->pipe);
	sbi->pipe = NULL;
	sbi->pipefd = -1;
}

/* Returns a detached, catatonic mount for the autofs record @obj, or an ERR_PTR(). */
struct vfsmount *ksu_autofs_mount(const struct ksu_object *obj)
{
	const struct ksu_autofs_rec *rec = ksu_rec(obj, autofs);
	const struct ksu_mount_rec *mount = ksu_rec(obj->parent, mount);
	int fd = open_stand_in_pipe();
	struct vfsmount *mnt;
	char options[96];

	if (fd < 0)
		return ERR_PTR(fd);
	snprintf(options, sizeof(options), "fd=%d,minproto=%u,maxproto=%u,direct%s%s", fd,
		 rec->min_protocol, rec->max_protocol, rec->strict_expire ? ",strictexpire" : "",
		 rec->ignore ? ",ignore" : "");
	mnt = ksu_mount_type("autofs", mount->sb_flags, mount->source, options);
	close_fd(fd);
	if (IS_ERR(mnt))
		return mnt;
	make_catatonic(autofs_sbi(mnt->mnt_sb));
	ksu_set_ino(d_inode(mnt->mnt_root), rec->ino);
	return mnt;
}

static int autofs_link(struct ksu_restore *r, struct ksu_object *obj)
{
	struct file *pipe = ksu_restore_get(r, ksu_rec(obj, autofs)->pipe);

	if (IS_ERR_OR_NULL(pipe))
		return PTR_ERR_OR_ZERO(pipe);
	if (!(pipe->f_mode & FMODE_CAN_WRITE) || !S_ISFIFO(file_inode(pipe)->i_mode))
		return ksu_restore_fail(r, -EINVAL, "automount %u has no pipe to write to",
					obj->id);
	return 0;
}

/* Connects the mount to its daemon, as AUTOFS_DEV_IOCTL_SETPIPEFD does. */
static void autofs_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_autofs_rec *rec = ksu_rec(obj, autofs);
	struct file *pipe = ksu_restore_get(r, rec->pipe);
	struct vfsmount *mnt = obj->parent->live;
	struct autofs_sb_info *sbi;
	struct autofs_info *root;

	if (!mnt)
		return;
	sbi = autofs_sbi(mnt->mnt_sb);
	root = autofs_dentry_ino(mnt->mnt_root);

	guard(mutex)(&sbi->wq_mutex);
	root->uid = make_kuid(&init_user_ns, rec->uid);
	root->gid = make_kgid(&init_user_ns, rec->gid);
	root->last_used = jiffies - rec->idle * HZ;
	sbi->exp_timeout = rec->timeout * HZ;
	put_pid(xchg(&sbi->oz_pgrp, get_pid(ksu_restore_get(r, rec->pgrp))));
	if (!pipe)
		return;
	sbi->pipe = get_file(pipe);
	sbi->pipefd = rec->fd;
	sbi->flags &= ~AUTOFS_SBI_CATATONIC;
}

static const struct ksu_kind autofs_kind = {
	.validate	= autofs_validate,
	.link		= autofs_link,
	.commit		= autofs_commit,
};

ksu_register_kind(autofs, autofs_kind);

/* Neither /dev/autofs nor the root of an automount keeps any state for an open file. */
static bool is_control_file(const struct inode *inode)
{
	if (S_ISCHR(inode->i_mode))
		return inode->i_rdev == MKDEV(MISC_MAJOR, AUTOFS_MINOR);
	return S_ISDIR(inode->i_mode) && inode->i_sb->s_magic == AUTOFS_SUPER_MAGIC;
}

static bool control_owns_file(struct file *file)
{
	return is_control_file(file_inode(file)) && ksu_init_is_kept();
}

static ksu_id_t control_save_file(struct ksu_save *s, struct file *file)
{
	const struct path *path = &file->f_path;
	struct ksu_autofs_file_rec rec;

	ksu_need_member(s, "system-fs", "autofs");
	if (d_is_dir(path->dentry))
		rec.path = ksu_place_save(s, path, ksu_mount_save(s, path->mnt), false);
	else
		rec.path = ksu_path_save(s, path);
	return ksu_emit(s, autofs_file, 0, 0, &rec);
}

static struct file *control_open_file(struct ksu_restore *r, struct ksu_object *obj,
				      unsigned int flags, const struct cred *cred)
{
	/* This loads the module if need be, which creates /dev/autofs. */
	struct file_system_type *type = get_fs_type("autofs");
	struct file *file = ERR_PTR(-ENXIO);
	const struct path *path;

	if (!type)
		return ERR_PTR(ksu_restore_fail(r, -ENODEV, "this kernel has no autofs"));
	put_filesystem(type);

	path = ksu_restore_get(r, ksu_rec(obj, autofs_file)->path);
	if (IS_ERR(path))
		return ERR_CAST(path);
	if (is_control_file(d_inode(path->dentry)) &&
	    !(d_is_dir(path->dentry) && flags & O_ACCMODE))
		file = dentry_open(path, flags, cred);
	if (IS_ERR(file))
		ksu_restore_fail(r, PTR_ERR(file), "cannot open %pd4 on %s: %pe", path->dentry,
				 path->dentry->d_sb->s_id, file);
	return file;
}

static const struct ksu_kind control_kind = {
	.owns_file	= control_owns_file,
	.save_file	= control_save_file,
	.open_file	= control_open_file,
};

ksu_register_kind(autofs_file, control_kind);
