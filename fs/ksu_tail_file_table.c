// SPDX-License-Identifier: GPL-2.0
/* Gives ksu_without_limit() access to the sysctl fs.file-max, in the host's files_stat. */

#include <ksu/kinds/without_limit.h>

unsigned long *ksu_file_max(void)
{
	return &files_stat.max_files;
}
