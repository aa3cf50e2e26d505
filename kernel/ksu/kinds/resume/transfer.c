// SPDX-License-Identifier: GPL-2.0
/* Finishes the transfers that a pause has cut short, except those of the socket calls. */
#include <linux/aio_abi.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/net.h>
#include <linux/splice.h>
#include <linux/uio.h>
#include <ksu/compat/resume.h>

#include "call.h"

/* VTIME starts over with each byte. When it expires, the read returns 0 and not an errno. */
void __ksu_resume_note_tty_read(size_t wanted, long timeout)
{
	if (timeout == MAX_SCHEDULE_TIMEOUT)
		ksu_resume_add_note(ksu_resume_room(wanted));
	else
		ksu_resume_add_timed_note(ksu_resume_room(wanted) | KSU_RESUME_RENEWS, timeout);
}

/*
 * Only pipes, sockets and character devices give up for a signal that is not fatal,
 * and none of those that have a hook uses the file position. If @file is of another
 * type, another thread has reused the descriptor.
 */
static long resume_file_io(struct ksu_call *call, struct file *file, struct iov_iter *iter)
{
	struct socket *sock = sock_from_file(file);
	umode_t mode = file_inode(file)->i_mode;

	if (sock)
		return ksu_resume_socket_io(sock, iter, call->done);
	if (!S_ISFIFO(mode) && !S_ISCHR(mode))
		return -EBADF;

	iov_iter_advance(iter, call->done);
	if (iov_iter_rw(iter) == WRITE)
		return vfs_iter_write(file, iter, NULL, 0);

	if (call->room)
		iov_iter_truncate(iter, call->room);
	return vfs_iter_read(file, iter, NULL, 0);
}

static long resume_io(struct ksu_call *call, struct iov_iter *iter)
{
	struct file *file = fget(call->args[0]);
	long ret;

	if (!file)
		return -EBADF;
	ret = resume_file_io(call, file, iter);
	fput(file);
	return ret;
}

static long resume_buffer(struct ksu_call *call, int direction)
{
	struct iov_iter iter;

	if (!call->done)
		return ksu_resume_repeat(call);
	return import_ubuf(direction, (void __user *)call->args[1], call->args[2], &iter) ?:
	       resume_io(call, &iter);
}

static long resume_vector(struct ksu_call *call, int direction)
{
	struct iovec fast[UIO_FASTIOV], *iov = fast;
	struct iov_iter iter;
	long ret;

	if (!call->done)
		return ksu_resume_repeat(call);

	ret = import_iovec(direction, (void __user *)call->args[1], call->args[2],
			   ARRAY_SIZE(fast), &iov, &iter);
	if (ret < 0)
		return ret;
	ret = resume_io(call, &iter);
	kfree(iov);
	return ret;
}

long ksu_resume_read(struct ksu_call *call)
{
	return resume_buffer(call, ITER_DEST);
}

long ksu_resume_readv(struct ksu_call *call)
{
	return resume_vector(call, ITER_DEST);
}

long ksu_resume_write(struct ksu_call *call)
{
	return resume_buffer(call, ITER_SOURCE);
}

long ksu_resume_writev(struct ksu_call *call)
{
	return resume_vector(call, ITER_SOURCE);
}

/* Repeats the call for what is left of the length in @call->args[@index]. */
static long repeat_for_rest(struct ksu_call *call, unsigned int index)
{
	size_t len = min_t(size_t, call->args[index], MAX_RW_COUNT);

	if (!call->done)
		return ksu_resume_repeat(call);
	if (len <= call->done)
		return 0;
	call->args[index] = len - call->done;
	return ksu_resume_repeat(call);
}

/* sendfile(), copy_file_range() and splice() have already advanced their offsets. */
long ksu_resume_sendfile(struct ksu_call *call)
{
	return repeat_for_rest(call, 3);
}

long ksu_resume_copy_file_range(struct ksu_call *call)
{
	return repeat_for_rest(call, 4);
}

long ksu_resume_splice(struct ksu_call *call)
{
	/* Once splice() has moved some data, it does not wait for the pipe any more. */
	if (call->done)
		call->args[5] |= SPLICE_F_NONBLOCK;
	return repeat_for_rest(call, 4);
}

long ksu_resume_getrandom(struct ksu_call *call)
{
	call->args[0] += call->done;
	return repeat_for_rest(call, 1);
}

long ksu_resume_io_getevents(struct ksu_call *call)
{
	call->args[1] -= call->done;
	call->args[2] -= call->done;
	call->args[3] += call->done * sizeof(struct io_event);
	return ksu_resume_repeat(call);
}

/* io_uring_enter() waits only after it has submitted everything, so submit nothing again. */
long ksu_resume_io_uring_enter(struct ksu_call *call)
{
	call->args[1] = 0;
	return ksu_resume_repeat(call);
}
