/* SPDX-License-Identifier: GPL-2.0 */
/* Hides how leases and fanotify differ between kernels. */
#ifndef _KSU_COMPAT_NOTIFY_H
#define _KSU_COMPAT_NOTIFY_H

#include <linux/fanotify.h>
#include <linux/fsnotify.h>
#include <ksu/compat/fs.h>

/* Returns the part of a lease that the lists of locks link. In older kernels that is all of it. */
#ifdef CONFIG_KSU_HAS_FILE_LOCK_CORE
#define ksu_lease_core(lease) (&(lease)->c)
#else
#define ksu_lease_core(lease) (lease)
#endif

#ifndef CONFIG_KSU_HAS_FILE_LEASE
#define locks_free_lease locks_free_lock
#endif

#ifndef CONFIG_KSU_HAS_FAN_REPORT_FD_ERROR
#define FAN_REPORT_FD_ERROR 0x2000
#endif

/*
 * Newer kernels decide when a file is opened whether it will cause permission events. In
 * older ones, every file does that causes events at all.
 */
#ifndef FMODE_FSNOTIFY_MASK
#define FMODE_FSNOTIFY_MASK FMODE_NONOTIFY
#define FMODE_NONOTIFY_PERM ((__force fmode_t)0)
#define FMODE_FSNOTIFY_NONE(mode) ((mode) & FMODE_NONOTIFY)
#define file_set_fsnotify_mode(file) ((void)(file))
#define ksu_escapes_permissions(file) ((void)(file), false)
#else
/* Returns whether @file was opened before the marks of a listener that decides on access. */
static inline bool ksu_escapes_permissions(const struct file *file)
{
	return (file->f_mode & FMODE_FSNOTIFY_MASK) == FMODE_NONOTIFY_PERM &&
	       fsnotify_sb_has_priority_watchers(file_inode(file)->i_sb, FSNOTIFY_PRIO_CONTENT);
}
#endif

/* Older kernels name the object of a mark by the place where it keeps its marks. */
#ifdef CONFIG_KSU_HAS_FSNOTIFY_OBJECT
#define ksu_markable_inode(inode) ((void *)(inode))
#define ksu_markable_mount(mnt) ((void *)(mnt))
#define ksu_markable_sb(sb) ((void *)(sb))
#else
#define ksu_markable_inode(inode) ((void *)&(inode)->i_fsnotify_marks)
#define ksu_markable_mount(mnt) ((void *)&real_mount(mnt)->mnt_fsnotify_marks)
#define ksu_markable_sb(sb) ((void *)&(sb)->s_fsnotify_marks)
#endif

/* These are for fanotify_user.c, which in newer kernels knows more about an fsid than its value. */
#ifdef CONFIG_KSU_HAS_FAN_FSID
#define ksu_fan_fsid struct fan_fsid
#define ksu_fanotify_test_fsid(dentry, flags, fsid) fanotify_test_fsid(dentry, flags, fsid)
#else
#define ksu_fan_fsid __kernel_fsid_t
#define ksu_fanotify_test_fsid(dentry, flags, fsid) \
	((void)(flags), fanotify_test_fsid(dentry, fsid))
#endif

#endif /* _KSU_COMPAT_NOTIFY_H */
