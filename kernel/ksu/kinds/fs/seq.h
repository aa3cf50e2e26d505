/* SPDX-License-Identifier: GPL-2.0 */
/* The read position of a seq_file, which files in /proc, sysfs and cgroup2 all have. */
#ifndef _KSU_FS_SEQ_H
#define _KSU_FS_SEQ_H

#include <ksu/image/schema.h>

struct file;
struct inode;
struct mm_struct;
struct seq_file;

/* Returns whether a file with this @release has a seq_file, and holds nothing else. */
bool ksu_releases_only_seq(int (*release)(struct inode *inode, struct file *file));
/*
 * Makes @file produce the rest of its text now, into a buffer of @size bytes from which the
 * next reads are served. The file's records must be shorter than a page, and @size longer.
 * The buffer lasts as long as the file, so it is charged to the cgroup of @payer, or with NULL
 * to the caller's. If there is no memory for it, the file stays as it is.
 */
void ksu_seq_read_ahead(struct file *file, size_t size, struct mm_struct *payer);
/* Makes the next read of @m at @read_pos return @unread, and then go on from @index. */
int ksu_seq_restore(struct seq_file *m, loff_t index, loff_t read_pos,
		    const struct ksu_blob *unread);

#endif /* _KSU_FS_SEQ_H */
