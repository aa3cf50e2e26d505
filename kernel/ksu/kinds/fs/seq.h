/* SPDX-License-Identifier: GPL-2.0 */
/* The read position of a seq_file, which files in /proc, sysfs and cgroup2 all have. */
#ifndef _KSU_FS_SEQ_H
#define _KSU_FS_SEQ_H

#include <ksu/image/schema.h>

struct seq_file;

/* Makes the next read of @m at @read_pos return @unread, and then go on from @index. */
int ksu_seq_restore(struct seq_file *m, loff_t index, loff_t read_pos,
		    const struct ksu_blob *unread);

#endif /* _KSU_FS_SEQ_H */
