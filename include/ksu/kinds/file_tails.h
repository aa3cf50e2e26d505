/* SPDX-License-Identifier: GPL-2.0 */
/* The wrappers through which the kinds of open file reach private parts of fs/. */
#ifndef _KSU_KINDS_FILE_TAILS_H
#define _KSU_KINDS_FILE_TAILS_H

#include <linux/types.h>

struct file;
struct files_struct;
struct fsnotify_group;
struct inode;
struct seq_file;

/*
 * Makes the descriptor @fd of @files refer to @file, and takes a reference to @file.
 * @flags is O_CLOEXEC or 0. Returns 0, -EEXIST if @fd is open, or another errno.
 */
int ksu_install_fd(struct files_struct *files, unsigned int fd, struct file *file,
		   unsigned int flags);

bool ksu_is_pipe_or_fifo(struct file *file);
/* Returns whether @file, which must be a pipe or a FIFO, is a FIFO. */
bool ksu_is_fifo(const struct file *file);
/* Returns the operations of the buffers that write() adds to a pipe. */
const struct pipe_buf_operations *ksu_anon_pipe_buf_ops(void);

/* Keeps a file in /proc from being removed with its module. Returns false if it has been. */
bool ksu_proc_use(struct file *file);
void ksu_proc_unuse(struct file *file);
/* Returns the seq_file behind @file, which must be in /proc, or NULL if it has none. */
struct seq_file *ksu_proc_seq(struct file *file);

bool ksu_is_inotify(struct file *file);
/* Returns a new inotify file that takes over the reference to @group, or an ERR_PTR(). */
struct file *ksu_inotify_getfile(struct fsnotify_group *group);
/* These three call the functions of inotify_user.c that they are named after. */
struct fsnotify_group *ksu_inotify_new_group(unsigned int max_events);
int ksu_inotify_new_watch(struct fsnotify_group *group, struct inode *inode, u32 mask);
u32 ksu_inotify_mask_to_arg(u32 mask);

#endif /* _KSU_KINDS_FILE_TAILS_H */
