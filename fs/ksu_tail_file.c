// SPDX-License-Identifier: GPL-2.0
/*
 * Installs a descriptor in a table that no task uses yet. It needs the host's
 * expand_files(), fd_is_open() and do_dup2().
 */

#include <ksu/kinds/file_tails.h>

int ksu_install_fd(struct files_struct *files, unsigned int fd, struct file *file,
		   unsigned int flags)
{
	int err;

	spin_lock(&files->file_lock);
	err = expand_files(files, fd);
	/* do_dup2() releases the lock. */
	if (err >= 0 && !fd_is_open(fd, files_fdtable(files)))
		return min(do_dup2(files, file, fd, flags), 0);
	spin_unlock(&files->file_lock);
	return err < 0 ? err : -EEXIST;
}
