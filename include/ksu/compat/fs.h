/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how files, locks, pipes and the VFS differ between kernels and configurations. */
#ifndef _KSU_COMPAT_FS_H
#define _KSU_COMPAT_FS_H

#include <linux/anon_inodes.h>
#include <linux/fdtable.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/pipe_fs_i.h>
#include <linux/task_work.h>
#include <ksu/compat/core.h>

/* Older kernels declare file locks in <linux/fs.h>. */
#ifdef CONFIG_KSU_HAS_FILELOCK_H
#include <linux/filelock.h>
#endif

/* Names a field that locks and leases share. Newer kernels keep those in a struct of their own. */
#ifdef CONFIG_KSU_HAS_FILE_LOCK_CORE
#define ksu_flc(lock, field) ((lock)->c.flc_##field)
#else
#define ksu_flc(lock, field) ((lock)->fl_##field)
#endif

/* In older kernels, a lease is a struct file_lock. */
#ifndef CONFIG_KSU_HAS_FILE_LEASE
#define file_lease file_lock
#endif

/* Older kernels lack this iterator. */
#ifndef for_each_file_lock
#define for_each_file_lock(lock, head) list_for_each_entry(lock, head, fl_list)
#endif

/*
 * Names the field in which the reader of a FIFO notes the pipe's w_counter, if there
 * is no writer when it opens the FIFO. Older kernels use f_version for that.
 */
#ifdef CONFIG_KSU_HAS_FILE_F_PIPE
#define ksu_pipe_version(file) ((file)->f_pipe)
#else
#define ksu_pipe_version(file) ((file)->f_version)
#endif

/* Only in newer kernels do pipes support RWF_NOWAIT. */
#ifdef CONFIG_KSU_HAS_PIPE_NOWAIT
#define KSU_PIPE_NOWAIT true
#else
#define KSU_PIPE_NOWAIT false
#endif

/* Older kernels index a pipe's ring directly. */
#ifndef CONFIG_KSU_HAS_PIPE_BUF
#define pipe_buf(pipe, slot) (&(pipe)->bufs[(slot) & ((pipe)->ring_size - 1)])
#endif

/* In older kernels, close_on_exec() takes the struct fdtable. */
#ifdef CONFIG_KSU_HAS_CLOSE_ON_EXEC_FILES
#define ksu_close_on_exec(fd, files) close_on_exec(fd, files)
#else
#define ksu_close_on_exec(fd, files) close_on_exec(fd, files_fdtable(files))
#endif

/* In older kernels, the lookup takes no reference to the file. */
#ifndef CONFIG_KSU_HAS_LOOKUP_NEXT_FDGET
static inline struct file *task_lookup_next_fdget_rcu(struct task_struct *task, unsigned int *fd)
{
	struct file *file;

	RCU_LOCKDEP_WARN(!rcu_read_lock_held(), "descriptor looked up outside of RCU");
	do {
		file = task_lookup_next_fd_rcu(task, fd);
	} while (file && !get_file_rcu(file));
	return file;
}
#endif

/*
 * Finds the first open descriptor of @task from *@fd on, and stores its number in *@fd.
 * Returns a reference to its file, or NULL if there is no such descriptor.
 */
static inline struct file *ksu_next_file(struct task_struct *task, unsigned int *fd)
{
	struct file *file;

	rcu_read_lock();
	file = task_lookup_next_fdget_rcu(task, fd);
	rcu_read_unlock();
	return file;
}

/*
 * Drops a reference to @file, and releases the file at once if that was the last.
 * Older kernels allow __fput_sync() only in kernel threads, so there this runs the
 * task work that fput() has queued.
 */
#ifdef CONFIG_KSU_HAS_FPUT_SYNC_IN_ANY_TASK
#define ksu_fput_sync(file) __fput_sync(file)
#else
static inline void ksu_fput_sync(struct file *file)
{
	struct callback_head *work = &file->f_rcuhead;

	fput(file);
	if (task_work_cancel(current, work))
		work->func(work);
}
#endif

/* In older kernels, POSIX_FADV_NOREUSE does nothing. */
#ifndef FMODE_NOREUSE
#define FMODE_NOREUSE ((__force fmode_t)0)
#endif

/* In older kernels the owner is embedded in struct file, and need not be allocated. */
#ifndef CONFIG_KSU_HAS_FILE_F_OWNER
#define file_f_owner(file) (&(file)->f_owner)
#define file_f_owner_allocate(file) ((void)(file), 0)
#endif

/* "struct ksu_idmap" is the type of a mount's id mapping, a user namespace in older kernels. */
#ifdef CONFIG_KSU_HAS_MNT_IDMAP
#define ksu_idmap mnt_idmap
#else
#define ksu_idmap user_namespace
#endif

/* In older kernels, generic_fillattr() takes no mask of the requested fields. */
#ifdef CONFIG_KSU_HAS_FILLATTR_MASK
#define ksu_fillattr(idmap, mask, inode, stat) generic_fillattr(idmap, mask, inode, stat)
#else
#define ksu_fillattr(idmap, mask, inode, stat) ((void)(mask), generic_fillattr(idmap, inode, stat))
#endif

/* Older kernels read and write an inode's times directly. */
#ifndef CONFIG_KSU_HAS_INODE_TIME_ACCESSORS
#define inode_get_mtime_sec(inode) ((inode)->i_mtime.tv_sec)
#define inode_get_mtime_nsec(inode) ((inode)->i_mtime.tv_nsec)
#define inode_get_atime(inode) ((inode)->i_atime)
#define inode_get_mtime(inode) ((inode)->i_mtime)
#define inode_set_atime(inode, sec, nsec) ((inode)->i_atime = (struct timespec64){ sec, nsec })
#define inode_set_mtime(inode, sec, nsec) ((inode)->i_mtime = (struct timespec64){ sec, nsec })
#endif

/* Older kernels keep the children of a dentry on a circular list, and lack these helpers. */
#ifndef CONFIG_KSU_HAS_D_FIRST_CHILD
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
#endif

/*
 * With pidfs, the pidfds of each pid have an inode number of their own. In older
 * kernels a pidfd is an anonymous file, and has the inode that all such files share.
 * The number 0 stands for "unknown", and setting it changes nothing.
 */
#ifdef CONFIG_KSU_HAS_PIDFS
#include <linux/pidfs.h>

static inline u64 ksu_pid_ino(const struct pid *pid)
{
	return pid->ino;
}

static inline void ksu_set_pid_ino(struct pid *pid, u64 ino)
{
	pid->ino = ino ?: pid->ino;
}

/* These use a static variable of kernel/pid.c. The caller must hold pidmap_lock. */
#define ksu_pidfs_last_ino() ({ lockdep_assert_held(&pidmap_lock); pidfs_ino; })
#define ksu_pidfs_skip_to(ino) \
	({ lockdep_assert_held(&pidmap_lock); pidfs_ino = max(pidfs_ino, ino); })
#else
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
#endif

/* Older kernels have another name for the mutex that guards the nesting of epolls. */
#ifndef CONFIG_KSU_HAS_EPNESTED_MUTEX
#define epnested_mutex epmutex
#endif

/* Returns whether @ep has busy poll parameters of its own, which only newer kernels allow. */
#if defined(CONFIG_KSU_HAS_EPOLL_BUSY_POLL_PARAMS) && defined(CONFIG_NET_RX_BUSY_POLL)
#define ksu_epoll_busy_polls(ep) \
	((ep)->busy_poll_usecs || (ep)->busy_poll_budget || (ep)->prefer_busy_poll)
#else
#define ksu_epoll_busy_polls(ep) ((void)(ep), false)
#endif

/* Older kernels have MAX_ORDER instead, which is one more than the highest order. */
#ifndef MAX_PAGE_ORDER
#define MAX_PAGE_ORDER (MAX_ORDER - 1)
#endif

#endif /* _KSU_COMPAT_FS_H */
