// SPDX-License-Identifier: GPL-2.0
/*
 * Writes the image of a dry run to a file. Nothing in the kernel reads one.
 *
 * The image is copied while the tasks are parked, and written once they run
 * again: the write may take long, or even depend on one of them.
 */

#include <linux/file.h>
#include <linux/fs.h>
#include <linux/security.h>
#include <linux/slab.h>

#include "dump.h"
#include "header.h"

static int check_file(struct file *file)
{
	struct inode *inode = file_inode(file);

	if (!(file->f_mode & FMODE_WRITE))
		return -EBADF;
	if (!S_ISREG(inode->i_mode) || i_size_read(inode))
		return -EINVAL;
	/* kernel_write() does not work on such files. */
	if (!file->f_op->write_iter || file->f_op->write || (file->f_flags & O_DIRECT))
		return -EINVAL;
	return inode->i_mode & 0077 ? -EACCES : 0;
}

/* Call ksu_dump_close() afterwards, whatever this returns. */
int ksu_dump_open(struct ksu_dump *dump, int fd)
{
	/* An image tells where things lie in physical memory, and holds keys. */
	int err = security_locked_down(LOCKDOWN_DEV_MEM);

	if (err)
		return err;
	dump->file = fget(fd);
	return dump->file ? check_file(dump->file) : -EBADF;
}

void ksu_dump_take(struct ksu_dump *dump, const struct ksu_source *source)
{
	if (dump->file)
		dump->data = ksu_header_dump(source, &dump->size);
}

int ksu_dump_write(struct ksu_dump *dump)
{
	loff_t pos = 0;

	if (dump->file && !dump->data)
		return -ENOMEM;

	while (pos < dump->size) {
		ssize_t done = kernel_write(dump->file, dump->data + pos, dump->size - pos, &pos);

		if (done <= 0)
			return done ?: -EIO;
	}
	return 0;
}

void ksu_dump_close(struct ksu_dump *dump)
{
	kvfree_sensitive(dump->data, dump->size);
	if (dump->file)
		fput(dump->file);
}
