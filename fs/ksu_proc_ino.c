// SPDX-License-Identifier: GPL-2.0
/* The inode numbers of kept files in /proc. Compiled as the tail of proc/generic.c. */

#include <ksu/number.h>

/* It is never given back, since only entries that last can be kept. */
int ksu_proc_reserve_ino(u64 ino)
{
	unsigned int index = ino - PROC_DYNAMIC_FIRST;

	if (ino < PROC_DYNAMIC_FIRST || ino > UINT_MAX)
		return 0;
	return ida_alloc_range(&proc_inum_ida, index, index, GFP_KERNEL) == -ENOMEM ? -ENOMEM : 0;
}

/* What has no entry, such as the files of a task, has its number only while it is in use. */
void ksu_proc_set_ino(struct inode *inode, u64 ino)
{
	if (PDE(inode) && ino >= PROC_DYNAMIC_FIRST && ino <= UINT_MAX)
		PDE(inode)->low_ino = ino;
	ksu_set_ino(inode, ino);
}
