// SPDX-License-Identifier: GPL-2.0
/*
 * Notes and finishes the socket calls that a pause has cut short.
 *
 * The hooks are in net/socket.c, above the protocols. They do not see why a protocol
 * has returned, so they work out from its result whether a pending signal can have
 * been the cause.
 */
#include <linux/file.h>
#include <linux/net.h>
#include <linux/poll.h>
#include <linux/uaccess.h>
#include <linux/uio.h>
#include <net/sock.h>
#include <ksu/compat/resume.h>

#include "call.h"

static bool is_splicing(void)
{
	ksu_resume_t resume = ksu_resume_of_current();

	return resume == ksu_resume_sendfile || resume == ksu_resume_splice;
}

/*
 * Notes a socket operation that began at @since and has the timeout @timeo, both in
 * jiffies. The call is to return @timeout_errno if the timeout expires.
 */
static void add_socket_note(unsigned long flags, int timeout_errno, long timeo, unsigned long since)
{
	ksu_resume_t resume = ksu_resume_of_current();

	if (timeo == MAX_SCHEDULE_TIMEOUT) {
		ksu_resume_add_note(flags);
		return;
	}

	/* The timeout starts over for each message of a batch and each page of a splice. */
	if (resume == ksu_resume_sendmmsg || resume == ksu_resume_recvmmsg || is_splicing())
		flags |= KSU_RESUME_RENEWS;
	ksu_resume_add_timed_note(flags | FIELD_PREP(KSU_RESUME_ERRNO, timeout_errno),
				  timeo - (jiffies - since));
}

void __ksu_resume_note_input(struct socket *sock, unsigned long since, long ret)
{
	if (ksu_is_interruption(ret))
		add_socket_note(0, EAGAIN, sock_rcvtimeo(sock->sk, false), since);
}

void __ksu_resume_note_output(struct socket *sock, unsigned long since, long ret)
{
	if (ksu_is_interruption(ret))
		add_socket_note(0, EAGAIN, sock_sndtimeo(sock->sk, false), since);
}

void __ksu_resume_note_connect(struct socket *sock, unsigned long since, int ret)
{
	if (ksu_is_interruption(ret))
		add_socket_note(0, sock->state == SS_CONNECTING ? EINPROGRESS : EAGAIN,
				sock_sndtimeo(sock->sk, false), since);
}

/*
 * Returns whether the program itself has asked for this transfer. File systems and
 * block drivers use sockets too, in the course of a task's read() or write().
 */
static bool is_user_message(struct socket *sock, struct msghdr *msg)
{
	return sock->file && (user_backed_iter(&msg->msg_iter) || is_splicing());
}

/*
 * Returns whether a blocking transfer on a stream has moved some, but not all, of the
 * @wanted bytes. A splice is left to the hooks in fs/splice.c.
 */
static bool is_partial(struct socket *sock, int flags, long ret, size_t wanted)
{
	return sock->type == SOCK_STREAM && !(flags & MSG_DONTWAIT) && ret > 0 && ret < wanted &&
	       !is_splicing();
}

void __ksu_resume_note_send(struct socket *sock, struct msghdr *msg, unsigned long since, int ret)
{
	long timeo = sock_sndtimeo(sock->sk, false);

	if (!is_user_message(sock, msg))
		return;
	__ksu_resume_note_output(sock, since, ret);
	if (!is_partial(sock, msg->msg_flags, ret, ret + msg_data_left(msg)))
		return;

	if (msg->msg_flags & MSG_ZEROCOPY && sock_flag(sock->sk, SOCK_ZEROCOPY))
		ksu_resume_note_unresumable(KSU_UNRESUMABLE_SEND_REPORT);
	/* On a Unix stream, the timeout starts over for each buffer. */
	if (sock->sk->sk_family == AF_UNIX)
		add_socket_note(KSU_RESUME_RENEWS, EAGAIN, timeo, jiffies);
	else
		add_socket_note(0, EAGAIN, timeo, since);
}

/*
 * Returns whether a receive has stopped short for another reason than a signal. A
 * stream stops at urgent data. A Unix stream also stops after descriptors and between
 * two senders. It then has a control message to deliver, which it never has when it
 * stops for a signal.
 */
static bool recv_met_boundary(struct socket *sock, struct msghdr *msg, size_t control_len)
{
	if (vfs_poll(sock->file, NULL) & EPOLLPRI)
		return true;
	return sock->sk->sk_family == AF_UNIX &&
	       (msg->msg_controllen != control_len || msg->msg_flags & MSG_CTRUNC);
}

static enum ksu_unresumable why_recv_unresumable(struct socket *sock)
{
	if (ksu_resume_of_current() == ksu_resume_recvmmsg)
		return KSU_UNRESUMABLE_RECV_BATCH;
	if (sock->sk->sk_family == AF_UNIX &&
	    (test_bit(SOCK_PASSCRED, &sock->flags) || ksu_passes_pidfd(sock)))
		return KSU_UNRESUMABLE_RECV_CREDS;
	return KSU_UNRESUMABLE_NONE;
}

bool ksu_defer_pause_recv(struct socket *sock)
{
	return sock && ksu_defer_pause(why_recv_unresumable(sock));
}

void __ksu_resume_note_recv(struct socket *sock, struct msghdr *msg, int flags, size_t len,
			    size_t control_len, unsigned long since, int ret)
{
	struct sock *sk = sock->sk;

	if (!is_user_message(sock, msg) || flags & (MSG_OOB | MSG_ERRQUEUE))
		return;
	__ksu_resume_note_input(sock, since, ret);
	if (!is_partial(sock, flags, ret, sock_rcvlowat(sk, flags & MSG_WAITALL, len)) ||
	    recv_met_boundary(sock, msg, control_len))
		return;

	ksu_resume_note_unresumable(why_recv_unresumable(sock));
	add_socket_note(ksu_resume_room(control_len), EAGAIN, sock_rcvtimeo(sk, false), since);
}

/*
 * A TCP call that has transferred some data returns the count, and leaves an error of
 * the connection for the next call. To TCP, the resumed part looked like that next
 * call, so it has consumed the error. This puts the error back, and returns @ret.
 */
static long put_back_error(struct socket *sock, long ret)
{
	struct sock *sk = sock->sk;

	if (sk->sk_family == AF_UNIX || READ_ONCE(sk->sk_state) != TCP_CLOSE)
		return ret;
	if (ret < 0 && !ksu_is_interruption(ret) && ret != -EPIPE && ret != -EFAULT &&
	    ret != -EAGAIN && ret != -ENOTCONN)
		cmpxchg(&sk->sk_err, 0, -ret);
	return ret;
}

static int add_file_flags(struct socket *sock, int flags)
{
	return sock->file->f_flags & O_NONBLOCK ? flags | MSG_DONTWAIT : flags;
}

/* Sends what follows the first @done bytes. A send that has made progress raises no SIGPIPE. */
static long send_rest(struct socket *sock, struct msghdr *msg, int flags, size_t done)
{
	if (done >= msg_data_left(msg))
		return 0;

	iov_iter_advance(&msg->msg_iter, done);
	flags &= ~(MSG_INTERNAL_SENDMSG_FLAGS | MSG_FASTOPEN);
	msg->msg_flags = add_file_flags(sock, flags | MSG_NOSIGNAL);
	return put_back_error(sock, sock_sendmsg(sock, msg));
}

/* Waits for the rest of what MSG_WAITALL or SO_RCVLOWAT asks for. */
static long recv_rest(struct socket *sock, struct msghdr *msg, int flags, size_t done)
{
	size_t wanted = sock_rcvlowat(sock->sk, flags & MSG_WAITALL, msg_data_left(msg));
	size_t skip = done;
	long ret;

	if (done >= wanted)
		return 0;
	/* Without SO_PEEK_OFF, a peek starts at the first byte again. */
	if (flags & MSG_PEEK && READ_ONCE(sock->sk->sk_peek_off) < 0)
		skip = 0;

	iov_iter_truncate(&msg->msg_iter, wanted);
	iov_iter_advance(&msg->msg_iter, skip);
	ret = sock_recvmsg(sock, msg, add_file_flags(sock, flags | MSG_WAITALL));
	return ret > 0 ? ret - (done - skip) : put_back_error(sock, ret);
}

static long transfer_rest(struct socket *sock, struct msghdr *msg, int flags, size_t done)
{
	if (sock->type != SOCK_STREAM)
		return 0;
	if (iov_iter_rw(&msg->msg_iter) == WRITE)
		return send_rest(sock, msg, flags, done);
	return recv_rest(sock, msg, flags, done);
}

long ksu_resume_socket_io(struct socket *sock, struct iov_iter *iter, size_t done)
{
	struct msghdr msg = { .msg_iter = *iter };

	return transfer_rest(sock, &msg, 0, done);
}

static long transfer_rest_on_fd(int fd, struct msghdr *msg, int flags, size_t done)
{
	struct socket *sock;
	int ret;

	sock = sockfd_lookup(fd, &ret);
	if (!sock)
		return ret;
	ret = transfer_rest(sock, msg, flags, done);
	sockfd_put(sock);
	return ret;
}

static long resume_buffer(struct ksu_call *call, int direction)
{
	struct msghdr msg = {};

	if (!call->done)
		return ksu_resume_repeat(call);
	return import_ubuf(direction, (void __user *)call->args[1], call->args[2], &msg.msg_iter) ?:
	       transfer_rest_on_fd(call->args[0], &msg, call->args[3], call->done);
}

long ksu_resume_sendto(struct ksu_call *call)
{
	return resume_buffer(call, ITER_SOURCE);
}

long ksu_resume_recvfrom(struct ksu_call *call)
{
	return resume_buffer(call, ITER_DEST);
}

/*
 * Fills in @msg from @umsg, without the address, which the first part of the call has
 * dealt with. @iov is as for import_iovec().
 */
static int import_msghdr(struct msghdr *msg, int direction, struct user_msghdr __user *umsg,
			 struct iovec **iov)
{
	struct user_msghdr header;

	if (copy_from_user(&header, umsg, sizeof(header)))
		return -EFAULT;

	*msg = (struct msghdr){
		.msg_control_user	= header.msg_control,
		.msg_controllen		= header.msg_controllen,
		.msg_control_is_user	= true,
	};
	return min(import_iovec(direction, header.msg_iov, header.msg_iovlen, UIO_FASTIOV, iov,
				&msg->msg_iter), 0);
}

/*
 * Replaces the control messages of @msg with a kernel copy, for the rest of a send.
 * Descriptors were sent with the first byte and must not be sent again, but other
 * control messages apply to all the data. Returns the copy for the caller to free, or
 * NULL, or an ERR_PTR().
 */
static void *import_control(struct msghdr *msg)
{
	struct cmsghdr *cmsg;
	void *control;

	if (!msg->msg_controllen)
		return NULL;
	control = memdup_user(msg->msg_control_user, msg->msg_controllen);
	if (IS_ERR(control))
		return control;
	msg->msg_control = control;
	msg->msg_control_is_user = false;

	/* Every protocol skips a control message of an unknown level. */
	for (cmsg = CMSG_FIRSTHDR(msg); cmsg && CMSG_OK(msg, cmsg); cmsg = CMSG_NXTHDR(msg, cmsg))
		if (cmsg->cmsg_level == SOL_SOCKET && cmsg->cmsg_type == SCM_RIGHTS)
			cmsg->cmsg_level = -1;
	return control;
}

/* Sends the rest of a message, and sets @whole if all of the message has then been sent. */
static long sendmsg_rest(int fd, struct user_msghdr __user *umsg, int flags, size_t done,
			 bool *whole)
{
	struct iovec fast[UIO_FASTIOV], *iov = fast;
	struct msghdr msg;
	void *control;
	size_t len;
	long ret;

	ret = import_msghdr(&msg, ITER_SOURCE, umsg, &iov);
	if (ret)
		return ret;

	len = msg_data_left(&msg);
	control = import_control(&msg);
	if (IS_ERR(control)) {
		ret = PTR_ERR(control);
	} else {
		ret = transfer_rest_on_fd(fd, &msg, flags, done);
		kfree(control);
	}
	*whole = ret >= 0 && done + ret >= len;
	kfree(iov);
	return ret;
}

long ksu_resume_sendmsg(struct ksu_call *call)
{
	bool whole;

	if (!call->done)
		return ksu_resume_repeat(call);
	return sendmsg_rest(call->args[0], (void __user *)call->args[1], call->args[2],
			    call->done, &whole);
}

/* The first part of the call has overwritten msg_controllen, so @call->room stands in for it. */
long ksu_resume_recvmsg(struct ksu_call *call)
{
	struct user_msghdr __user *umsg = (void __user *)call->args[1];
	int flags = call->args[2];
	struct iovec fast[UIO_FASTIOV], *iov = fast;
	struct msghdr msg;
	long ret;

	if (!call->done)
		return ksu_resume_repeat(call);

	ret = import_msghdr(&msg, ITER_DEST, umsg, &iov);
	if (ret)
		return ret;

	msg.msg_controllen = call->room;
	msg.msg_flags = flags & MSG_CMSG_CLOEXEC;
	ret = transfer_rest_on_fd(call->args[0], &msg, flags, call->done);
	kfree(iov);

	if (ret > 0 && (put_user(msg.msg_flags, &umsg->msg_flags) ||
			put_user(call->room - msg.msg_controllen, &umsg->msg_controllen)))
		return -EFAULT;
	return ret;
}

static long resume_batch(struct ksu_call *call, unsigned int len)
{
	if (len <= call->done)
		return 0;

	call->args[1] += call->done * sizeof(struct mmsghdr);
	call->args[2] = len - call->done;
	return ksu_resume_repeat(call);
}

long ksu_resume_sendmmsg(struct ksu_call *call)
{
	struct mmsghdr __user *last = (struct mmsghdr __user *)call->args[1] + call->done - 1;
	bool whole = false;
	unsigned int sent;
	long ret;

	if (!call->done)
		return ksu_resume_repeat(call);

	/* On a stream, the last message that was counted may have been sent only in part. */
	if (get_user(sent, &last->msg_len))
		return -EFAULT;
	ret = sendmsg_rest(call->args[0], &last->msg_hdr, call->args[3], sent, &whole);
	if (ret > 0 && put_user(sent + ret, &last->msg_len))
		return -EFAULT;
	if (!whole)
		return min(ret, 0);

	return resume_batch(call, min_t(unsigned int, call->args[2], UIO_MAXIOV));
}

long ksu_resume_recvmmsg(struct ksu_call *call)
{
	return resume_batch(call, call->args[2]);
}
