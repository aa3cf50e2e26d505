// SPDX-License-Identifier: GPL-2.0
/* The sysctl fs.file-max, for ksu_without_limit(). Compiled as the tail of file_table.c. */

#include <ksu/kinds/without_limit.h>

unsigned long *ksu_file_max(void)
{
	return &files_stat.max_files;
}
