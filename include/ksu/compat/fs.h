/* SPDX-License-Identifier: GPL-2.0 */
/* What the file kinds need that depends on the kernel's series or configuration. */
#ifndef _KSU_COMPAT_FS_H
#define _KSU_COMPAT_FS_H

#include <linux/anon_inodes.h>
#include <linux/fdtable.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/pipe_fs_i.h>
#include <linux/task_work.h>
#include <ksu/compat/core.h>

#if KSU_LINUX_6_12

#include <linux/filelock.h>
#include <linux/pidfs.h>

/* A field that locks and leases have in common. */
#define ksu_flc(lock, field) ((lock)->c.flc_##field)

/* The writer count that a reader of a FIFO has last seen. */
#define ksu_pipe_version(file) ((file)->f_pipe)

/* Whether pipes honour RWF_NOWAIT. */
#define KSU_PIPE_NOWAIT true

#define ksu_close_on_exec(fd, files) close_on_exec(fd, files)
#define ksu_fput_sync(file) __fput_sync(file)

/* The type of a mount's id mapping. */
#define ksu_idmap mnt_idmap
#define ksu_fillattr(idmap, mask, inode, stat) generic_fillattr(idmap, mask, inode, stat)

/* The inode number of the pidfds of a pid. 0 stands for one that is not known. */
static inline u64 ksu_pid_ino(const struct pid *pid)
{
	return pid->ino;
}

static inline void ksu_set_pid_ino(struct pid *pid, u64 ino)
{
	pid->ino = ino ?: pid->ino;
}

/* For kernel/pid.c. */
#define ksu_pidfs_last_ino() pidfs_ino
#define ksu_pidfs_skip_to(ino) (pidfs_ino = max(pidfs_ino, ino))

#else /* 6.1 */

#define ksu_flc(lock, field) ((lock)->fl_##field)
#define ksu_pipe_version(file) ((file)->f_version)
#define KSU_PIPE_NOWAIT false
#define ksu_close_on_exec(fd, files) close_on_exec(fd, files_fdtable(files))

/* __fput_sync() is for kernel threads only. This runs the work that fput() has queued. */
static inline void ksu_fput_sync(struct file *file)
{
	struct callback_head *work = &file->f_rcuhead;

	fput(file);
	if (task_work_cancel(current, work))
		work->func(work);
}

/* The lookup takes no reference. */
static inline struct file *task_lookup_next_fdget_rcu(struct task_struct *task, unsigned int *fd)
{
	struct file *file;

	do {
		file = task_lookup_next_fd_rcu(task, fd);
	} while (file && !get_file_rcu(file));
	return file;
}

/* POSIX_FADV_NOREUSE does nothing. */
#define FMODE_NOREUSE ((__force fmode_t)0)

/* Every file has room for an owner. */
#define file_f_owner(file) (&(file)->f_owner)
#define file_f_owner_allocate(file) ((void)(file), 0)

/* A lease is a lock. */
#define file_lease file_lock
#define for_each_file_lock(lock, head) list_for_each_entry(lock, head, fl_list)

/* Other names, and helpers that came later. */
#define epnested_mutex epmutex
#define inode_get_mtime_sec(inode) ((inode)->i_mtime.tv_sec)
#define inode_get_mtime_nsec(inode) ((inode)->i_mtime.tv_nsec)
#define pipe_buf(pipe, slot) (&(pipe)->bufs[(slot) & ((pipe)->ring_size - 1)])
#ifndef MAX_PAGE_ORDER
#define MAX_PAGE_ORDER (MAX_ORDER - 1)
#endif

/* The children of a dentry are on a circular list. */
static inline struct dentry *d_first_child(struct dentry *dentry)
{
	return list_first_entry_or_null(&dentry->d_subdirs, struct dentry, d_child);
}

static inline struct dentry *d_next_sibling(struct dentry *dentry)
{
	if (list_is_last(&dentry->d_child, &dentry->d_parent->d_subdirs))
		return NULL;
	return list_entry(dentry->d_child.next, struct dentry, d_child);
}

#define ksu_idmap user_namespace
#define ksu_fillattr(idmap, mask, inode, stat) ((void)(mask), generic_fillattr(idmap, inode, stat))

/* A pidfd is an anonymous file, and has the inode that all of those share. */
static inline u64 ksu_pid_ino(const struct pid *pid) { return 0; }
static inline void ksu_set_pid_ino(struct pid *pid, u64 ino) { }
static inline u64 ksu_pidfs_last_ino(void) { return 0; }
static inline void ksu_pidfs_skip_to(u64 ino) { }

static inline struct file *pidfs_alloc_file(struct pid *pid, unsigned int flags)
{
	struct file *file = anon_inode_getfile("[pidfd]", &pidfd_fops, pid, flags);

	if (!IS_ERR(file))
		get_pid(pid);
	return file;
}

#endif /* 6.1 */

/* The file at the first descriptor from *@fd on, with a reference, or NULL. */
static inline struct file *ksu_next_file(struct task_struct *task, unsigned int *fd)
{
	struct file *file;

	rcu_read_lock();
	file = task_lookup_next_fdget_rcu(task, fd);
	rcu_read_unlock();
	return file;
}

#if defined(CONFIG_NET_RX_BUSY_POLL) && KSU_LINUX_6_12
#define ksu_epoll_busy_polls(ep) \
	((ep)->busy_poll_usecs || (ep)->busy_poll_budget || (ep)->prefer_busy_poll)
#else
#define ksu_epoll_busy_polls(ep) ((void)(ep), false)
#endif

#endif /* _KSU_COMPAT_FS_H */
