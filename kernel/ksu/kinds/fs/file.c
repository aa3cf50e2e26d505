// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores what all open files have in common, such as their flags, offset
 * and owner. The kind that owns a file saves the object behind it.
 */

#include <linux/backing-dev.h>
#include <linux/cdev.h>
#include <linux/cred.h>
#include <linux/fadvise.h>
#include <linux/file.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <linux/module.h>
#include <linux/net.h>
#include <linux/pipe_fs_i.h>
#include <linux/signal.h>
#include <ksu/compat/fs.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/fanotify.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/mount.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/overlay.h>
#include <ksu/kinds/path.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/kinds/task.h>
#include <ksu/kinds/tty.h>
#include <ksu/schema/fs.h>

#include "lock.h"

static const enum pid_type owner_types[] = {
	[F_OWNER_TID]	= PIDTYPE_PID,
	[F_OWNER_PID]	= PIDTYPE_TGID,
	[F_OWNER_PGRP]	= PIDTYPE_PGID,
};

static bool is_terminal(const struct inode *inode)
{
	unsigned int major = imajor(inode);

	return major == TTY_MAJOR || major == TTYAUX_MAJOR ||
	       in_range(major, UNIX98_PTY_SLAVE_MAJOR, UNIX98_PTY_MAJOR_COUNT);
}

/* Refuses an anonymous file by the name of its dentry, such as "[io_uring]" or "bpf-map". */
static void refuse_anonymous(struct ksu_save *s, const struct file *file)
{
	const char *name = file->f_path.dentry->d_name.name;

	if (*name == '[')
		name++;
	if (!*name)
		name = file_inode(file)->i_sb->s_type->name;
	ksu_refuse(s, "%.*s cannot be carried", (int)strcspn(name, "]"), name);
}

/*
 * Returns a name for the driver of a character device: that of its module, or else the
 * name that its device numbers are registered under, or else that of its device.
 */
static const char *driver_of(const struct file *file)
{
	const struct cdev *cdev = file_inode(file)->i_cdev;
	struct module *owner = file->f_op->owner;

	if (owner)
		return module_name(owner);
	if (cdev && kobject_name(&cdev->kobj))
		return kobject_name(&cdev->kobj);
	return cdev && cdev->kobj.parent ? kobject_name(cdev->kobj.parent) : "unknown";
}

void ksu_refuse_file(struct ksu_save *s, const struct file *file)
{
	const struct inode *inode = file_inode(file);
	char why[KSU_REASON_LEN];

	if (S_ISSOCK(inode->i_mode)) {
		ksu_refuse(s, "a %pD socket cannot be carried", file);
	} else if (inode->i_sb->s_magic == NSFS_MAGIC) {
		ksu_refuse(s, "a descriptor of a namespace cannot be carried");
	} else if (file->f_path.mnt->mnt_flags & MNT_INTERNAL) {
		refuse_anonymous(s, file);
	} else if (S_ISCHR(inode->i_mode) && is_terminal(inode)) {
		ksu_refuse_path(s, "terminal", &file->f_path, "cannot be carried");
	} else if (S_ISCHR(inode->i_mode)) {
		snprintf(why, sizeof(why), "cannot be carried (driver %s)", driver_of(file));
		ksu_refuse_path(s, "device", &file->f_path, why);
	} else if (S_ISBLK(inode->i_mode)) {
		ksu_refuse_path(s, "device", &file->f_path, "cannot be carried");
	} else if (!ksu_refuse_filesystem(s, file->f_path.mnt)) {
		snprintf(why, sizeof(why), "on %s cannot be carried", inode->i_sb->s_type->name);
		ksu_refuse_path(s, "file", &file->f_path, why);
	}
}

static const struct ksu_kind *kind_of_file(struct file *file)
{
	const struct ksu_kind *kind;

	/* An O_PATH file gives no access to the object that it names, whatever its type. */
	if (file->f_mode & FMODE_PATH)
		return ksu_kind_of(KSU_TYPE_named_file);

	ksu_for_each_kind(kind)
		if (kind->owns_file && kind->owns_file(file))
			return kind;
	return NULL;
}

/*
 * Returns the descriptor through which O_ASYNC was set. Only the driver's fasync list
 * records that, so the descriptor that is being saved is the default.
 */
static int async_fd(struct ksu_save *s, struct file *file)
{
	struct pipe_inode_info *pipe = get_pipe_info(file, false);
	struct socket *sock = sock_from_file(file);
	struct fasync_struct *entry = NULL;

	guard(rcu)();
	if (sock)
		entry = READ_ONCE(sock->wq.fasync_list);
	else if (IS_ENABLED(CONFIG_TTY) && ksu_kind_of(KSU_TYPE_tty_file)->owns_file(file))
		entry = READ_ONCE(ksu_file_tty(file)->fasync);
	else if (pipe && file->f_mode & FMODE_READ)
		entry = READ_ONCE(pipe->fasync_readers);
	else if (pipe)
		entry = READ_ONCE(pipe->fasync_writers);

	for (; entry; entry = READ_ONCE(entry->fa_next))
		if (entry->fa_file == file)
			return entry->fa_fd;
	return s->where.fd;
}

static bool is_set(const struct fown_struct *owner)
{
	return owner && (owner->pid || owner->pid_type != PIDTYPE_PID || owner->signum);
}

static void save_owner(struct ksu_save *s, struct file *file, ksu_id_t id)
{
	struct fown_struct *owner = file_f_owner(file);
	struct ksu_file_owner_rec rec = {};
	struct pid *pid = NULL;

	if (!is_set(owner) && !(file->f_flags & FASYNC))
		return;
	if (owner) {
		read_lock_irq(&owner->lock);
		/* If the owner has exited, another process may have its pid by now. */
		if (owner->pid && pid_has_task(owner->pid, owner->pid_type))
			pid = get_pid(owner->pid);
		for (unsigned int i = 0; i < ARRAY_SIZE(owner_types); i++)
			if (owner_types[i] == owner->pid_type)
				rec.type = i;
		rec.uid = from_kuid(&init_user_ns, owner->uid);
		rec.euid = from_kuid(&init_user_ns, owner->euid);
		rec.signal = owner->signum;
		read_unlock_irq(&owner->lock);
	}
	rec.fd = async_fd(s, file);
	rec.pid = ksu_pid_save(s, pid);
	put_pid(pid);
	ksu_emit(s, file_owner, 0, id, &rec);
}

/*
 * Returns whether @file is on an internal file system, as sockets and rings are. Such
 * an inode gets a new number when it is created, so the old number has to be carried. A
 * pidfd is the exception, because its inode number belongs to the pid.
 */
static bool has_pseudo_ino(struct file *file)
{
	return file->f_path.mnt->mnt_flags & MNT_INTERNAL && IS_ERR(pidfd_pid(file));
}

/* The only trace of POSIX_FADV_SEQUENTIAL is that the read-ahead has been doubled. */
static bool is_sequential(const struct file *file)
{
	return S_ISREG(file_inode(file)->i_mode) && file->f_ra.ra_pages &&
	       file->f_ra.ra_pages == 2 * inode_to_bdi(file->f_mapping->host)->ra_pages;
}

ksu_id_t ksu_file_save(struct ksu_save *s, struct file *file)
{
	const struct ksu_kind *kind;
	struct ksu_file_rec rec = {};
	ksu_id_t id;

	if (!file)
		return 0;
	if (!ksu_save_once(s, file, file, &id))
		return id;
	s->nr_files++;

	kind = kind_of_file(file);
	if (!kind) {
		ksu_refuse_file(s, file);
		return id;
	}
	rec.body = kind->save_file(s, file);
	rec.flags = file->f_flags & VALID_OPEN_FLAGS;
	rec.pos = file->f_pos;
	rec.cred = ksu_cred_save(s, file->f_cred);
	rec.random_access = !!(file->f_mode & FMODE_RANDOM);
	if (has_pseudo_ino(file))
		rec.ino = file_inode(file)->i_ino;
	rec.sequential_access = is_sequential(file);
	rec.no_reuse = !!(file->f_mode & FMODE_NOREUSE);
	save_owner(s, file, id);
	ksu_locks_save(s, file, id);
	ksu_tree_handle_save(s, file, id);
	ksu_overlay_save_file(s, file, id);
	if (IS_ENABLED(CONFIG_FANOTIFY))
		ksu_fanotify_save_quiet(s, file, id);
	if (IS_ENABLED(CONFIG_SECURITY_APPARMOR))
		ksu_apparmor_save_file(s, file, id);
	return ksu_emit(s, file, id, 0, &rec);
}

static const char *file_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_file_rec *rec = ksu_rec(obj, file);

	if (!ksu_kind_of(ksu_image_object(image, rec->body)->type)->open_file)
		return "this kernel cannot open such a file";
	if (rec->pos < 0)
		return "negative offset";
	return NULL;
}

/* Gives @file the state that open() does not set, or that has been changed since. */
static int adjust_file(struct file *file, const struct ksu_file_rec *rec, const struct cred *cred)
{
	if ((file->f_flags ^ rec->flags) & (O_ACCMODE | O_PATH))
		return -EINVAL;
	if (rec->flags & O_DIRECT && !(file->f_mode & FMODE_CAN_ODIRECT) &&
	    !S_ISFIFO(file_inode(file)->i_mode))
		return -EINVAL;

	/* If the driver has a fasync(), that sets FASYNC when owner_link() calls it. */
	file->f_flags = rec->flags & ~(file->f_op->fasync ? FASYNC : 0);
	file->f_iocb_flags = iocb_flags(file);
	if (rec->sequential_access)
		vfs_fadvise(file, 0, 0, POSIX_FADV_SEQUENTIAL);
	if (rec->no_reuse)
		vfs_fadvise(file, 0, 0, POSIX_FADV_NOREUSE);
	if (rec->random_access)
		file->f_mode |= FMODE_RANDOM;
	file->f_pos = rec->pos;
	if (has_pseudo_ino(file))
		ksu_set_ino(file_inode(file), rec->ino);
	put_cred(xchg(&file->f_cred, get_cred(cred)));
	return 0;
}

static void *file_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_file_rec *rec = ksu_rec(obj, file);
	struct ksu_object *body = ksu_image_object(&r->image, rec->body);
	const struct cred *cred = ksu_restore_get(r, rec->cred);
	struct file *file;
	int err;

	if (IS_ERR(cred))
		return ERR_CAST(cred);
	file = ksu_kind_of(body->type)->open_file(r, body, rec->flags & ~FASYNC, cred);
	if (IS_ERR(file))
		return file;

	err = adjust_file(file, rec, cred);
	if (err) {
		fput(file);
		return ERR_PTR(ksu_restore_fail(r, err, "file %u has impossible flags", obj->id));
	}
	return file;
}

/*
 * Drops the restore's reference to each file. The users of a file have their own
 * references by now, so &ksu_object.live stays valid for the stages that follow.
 */
static void file_commit_all(struct ksu_restore *r)
{
	struct ksu_object *obj;

	ksu_for_each_object(obj, &r->image, file)
		fput(obj->live);
}

static void file_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live && !r->committed)
		fput(obj->live);
}

static const struct ksu_kind file_kind = {
	.stage		= KSU_STAGE_FILES,
	.validate	= file_validate,
	.create		= file_create,
	.commit_all	= file_commit_all,
	.put		= file_put,
	.outlives_users	= true,
};

ksu_register_kind(file, file_kind);

static const char *owner_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	return valid_signal(ksu_rec(obj, file_owner)->signal) ? NULL : "bad signal";
}

static int owner_link(struct ksu_restore *r, struct ksu_object *obj)
{
	struct file *file = obj->parent->live;
	int err = file_f_owner_allocate(file);

	if (!err && ksu_rec(obj->parent, file)->flags & FASYNC && file->f_op->fasync)
		err = file->f_op->fasync(ksu_rec(obj, file_owner)->fd, file, 1);
	/* The fasync() of a terminal makes the current task, the loader, the owner. */
	if (err >= 0)
		f_delown(file);
	return min(err, 0);
}

/* The owner is set only at the commit, so that the restore itself signals nobody. */
static void owner_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_file_owner_rec *rec = ksu_rec(obj, file_owner);
	struct file *file = obj->parent->live;
	struct fown_struct *owner = file_f_owner(file);

	__f_setown(file, ksu_restore_get(r, rec->pid), owner_types[rec->type], true);
	write_lock_irq(&owner->lock);
	owner->uid = make_kuid(&init_user_ns, rec->uid);
	owner->euid = make_kuid(&init_user_ns, rec->euid);
	owner->signum = rec->signal;
	write_unlock_irq(&owner->lock);
}

static const struct ksu_kind owner_kind = {
	.validate	= owner_validate,
	.link		= owner_link,
	.commit		= owner_commit,
};

ksu_register_kind(file_owner, owner_kind);
