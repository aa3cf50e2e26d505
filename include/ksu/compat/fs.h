/* SPDX-License-Identifier: GPL-2.0 */
/* What the file kinds need that depends on the kernel's series or configuration. */
#ifndef _KSU_COMPAT_FS_H
#define _KSU_COMPAT_FS_H

#include <linux/fdtable.h>
#include <linux/fs.h>

/* The file at the first descriptor from *@fd on, with a reference, or NULL. */
static inline struct file *ksu_next_file(struct task_struct *task, unsigned int *fd)
{
	struct file *file;

	rcu_read_lock();
	file = task_lookup_next_fdget_rcu(task, fd);
	rcu_read_unlock();
	return file;
}

/* The writer count that a reader of a FIFO has last seen. */
#define ksu_pipe_version(file) ((file)->f_pipe)

/* For tmpfs, where the cache is all there is. */
#ifdef CONFIG_FS_POSIX_ACL
#define ksu_has_cached_acl(inode) ((inode)->i_acl || (inode)->i_default_acl)
#else
#define ksu_has_cached_acl(inode) ((void)(inode), false)
#endif

#ifdef CONFIG_NET_RX_BUSY_POLL
#define ksu_epoll_busy_polls(ep) \
	((ep)->busy_poll_usecs || (ep)->busy_poll_budget || (ep)->prefer_busy_poll)
#else
#define ksu_epoll_busy_polls(ep) ((void)(ep), false)
#endif

#endif /* _KSU_COMPAT_FS_H */
