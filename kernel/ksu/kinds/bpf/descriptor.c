// SPDX-License-Identifier: GPL-2.0
/* Converts between the files that the restore holds and the descriptors that bpf() works on. */

#include <linux/fdtable.h>
#include <linux/file.h>

#include "internal.h"

/* Closes @fd and returns its file. If @fd is an errno, this returns that as an ERR_PTR(). */
struct file *ksu_bpf_take_fd(int fd)
{
	struct file *file;

	if (fd < 0)
		return ERR_PTR(fd);
	file = fget(fd);
	close_fd(fd);
	return file ?: ERR_PTR(-EBADF);
}

/* Returns a descriptor of @file, which the caller must close. @file may be an ERR_PTR(). */
int ksu_bpf_lend_fd(struct file *file)
{
	int fd = PTR_ERR_OR_ZERO(file) ?: get_unused_fd_flags(O_CLOEXEC);

	if (fd >= 0)
		fd_install(fd, get_file(file));
	return fd;
}

void ksu_bpf_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		fput(obj->live);
}
