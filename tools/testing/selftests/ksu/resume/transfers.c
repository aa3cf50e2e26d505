// SPDX-License-Identifier: GPL-2.0
/* The calls that move data through pipes, sockets and terminals, or connect them. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pty.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <termios.h>

#include "calls.h"

/* More than any of the channels holds. */
#define BULK		(256 * 1024)
#define SOCKET_BUFFER	(16 * 1024)
/* A reader has been given EARLY bytes of the SMALL ones that it waits for. */
#define SMALL		40
#define EARLY		15
#define BATCH		3
#define SEED		60
#define OTHER_UID	4321

/* The child's end of the channel, and the parent's. */
static int near, far;
static struct sockaddr_storage address;
static socklen_t address_len = sizeof(address);
static char data[BULK];

/* Channels */

static void set_option(int fd, int name, int value)
{
	ASSERT_OK(setsockopt(fd, SOL_SOCKET, name, &value, sizeof(value)));
}

static void set_timeouts(int fd)
{
	struct timeval timeout = timeval_of(call_timeout);

	ASSERT_OK(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)));
	ASSERT_OK(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)));
}

static int small_socket(int family, int type)
{
	int fd = ASSERT_OK(socket(family, type, 0));

	set_option(fd, SO_SNDBUF, SOCKET_BUFFER);
	set_option(fd, SO_RCVBUF, SOCKET_BUFFER);
	return fd;
}

/* The kernel picks the port, or the abstract name. */
static int bound_socket(int family, int type)
{
	struct sockaddr_in any = { .sin_family = family, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int fd = small_socket(family, type);

	ASSERT_OK(bind(fd, (void *)&any, family == AF_INET ? sizeof(any) : sizeof(sa_family_t)));
	ASSERT_OK(getsockname(fd, (void *)&address, &address_len));
	return fd;
}

static int connected_socket(int type)
{
	int fd = small_socket(address.ss_family, type);

	ASSERT_OK(connect(fd, (void *)&address, address_len));
	return fd;
}

static void make_listener(int family)
{
	near = bound_socket(family, SOCK_STREAM);
	ASSERT_OK(listen(near, 0));
}

static void make_stream(int family)
{
	int listener;

	make_listener(family);
	listener = near;
	near = connected_socket(SOCK_STREAM);
	far = ASSERT_OK(accept(listener, NULL, NULL));
	close(listener);
}

static void make_pipe(void)
{
	int fds[2];

	ASSERT_OK(pipe(fds));
	near = fds[1];
	far = fds[0];
}

static void make_tcp(void)
{
	make_stream(AF_INET);
}

static void make_unix(void)
{
	make_stream(AF_UNIX);
}

static void make_timed_tcp(void)
{
	make_tcp();
	set_timeouts(near);
}

static void make_timed_unix(void)
{
	make_unix();
	set_timeouts(near);
}

static void make_udp(void)
{
	near = bound_socket(AF_INET, SOCK_DGRAM);
	far = connected_socket(SOCK_DGRAM);
}

static void make_timed_udp(void)
{
	make_udp();
	set_timeouts(near);
}

static void make_terminal(int min, int tenths)
{
	struct termios termios = { .c_cflag = CREAD };

	cfmakeraw(&termios);
	termios.c_cc[VMIN] = min;
	termios.c_cc[VTIME] = tenths;
	ASSERT_OK(openpty(&far, &near, NULL, &termios, NULL));
}

static void make_pty(void)
{
	make_terminal(SMALL, 0);
}

/* Connecting */

static void make_timed_listener(void)
{
	make_listener(AF_INET);
	set_timeouts(near);
}

static long in_accept(void)
{
	return accept(near, NULL, NULL) < 0 ? -1 : 0;
}

static void dial(pid_t child)
{
	connected_socket(SOCK_STREAM);
}

static void make_full_listener(int family)
{
	make_listener(family);
	dial(0);
	ASSERT_EQ(poll(&(struct pollfd){ near, POLLIN }, 1, -1), 1);
}

static void make_full_tcp_listener(void)
{
	make_full_listener(AF_INET);
}

static void make_full_unix_listener(void)
{
	make_full_listener(AF_UNIX);
}

static long in_connect(void)
{
	int fd = small_socket(address.ss_family, SOCK_STREAM);

	/* The handshake must outlast however long the other cases take. */
	if (address.ss_family == AF_INET)
		ASSERT_OK(setsockopt(fd, IPPROTO_TCP, TCP_SYNCNT, &(int){ 127 }, sizeof(int)));
	set_timeouts(fd);
	return connect(fd, (void *)&address, address_len);
}

static void make_room(pid_t child)
{
	ASSERT_OK(in_accept());
}

/* Sending */

/* Three uneven pieces of the first @len bytes of data[]. */
static struct iovec *pieces(size_t len)
{
	static struct iovec iov[BATCH];

	iov[0] = (struct iovec){ data, 7 };
	iov[1] = (struct iovec){ data + 7, len - 12 };
	iov[2] = (struct iovec){ data + len - 5, 5 };
	return iov;
}

/* Only once, so that a call which is timed again and again begins without delay. */
static void *filled(void)
{
	static pid_t filler;

	if (filler != getpid())
		ksu_fill(data, BULK, SEED);
	filler = getpid();
	return data;
}

static long in_write(void)
{
	return write(near, filled(), BULK);
}

static long in_writev(void)
{
	filled();
	return writev(near, pieces(BULK), BATCH);
}

static long in_send(void)
{
	return send(near, filled(), BULK, 0);
}

static long in_send_urgent(void)
{
	return send(near, filled(), BULK, MSG_OOB);
}

static long in_sendmsg(void)
{
	filled();
	return sendmsg(near, &(struct msghdr){ .msg_iov = pieces(BULK), .msg_iovlen = BATCH }, 0);
}

/* Returns the bytes, so that half a message counts as a partial result. */
static long in_sendmmsg(void)
{
	struct mmsghdr batch[BATCH] = {};
	struct iovec *iov = pieces(BULK);
	long count, bytes = 0;

	filled();
	for (int i = 0; i < BATCH; i++)
		batch[i].msg_hdr = (struct msghdr){ .msg_iov = &iov[i], .msg_iovlen = 1 };
	count = sendmmsg(near, batch, BATCH, 0);
	for (int i = 0; i < count; i++)
		bytes += batch[i].msg_len;
	return count < 0 ? count : bytes;
}

static long in_sendfile(void)
{
	int fd = ASSERT_OK(open("data", O_CREAT | O_RDWR, 0600));
	off_t offset = 0;
	long ret;

	ASSERT_EQ(write(fd, filled(), BULK), BULK);
	ret = sendfile(near, fd, &offset, BULK);
	ASSERT_EQ(offset, ret);
	return ret;
}

/* It asks for more than the pipe has, and does not wait for that. */
static long in_splice(void)
{
	int fds[2];

	ASSERT_OK(pipe(fds));
	ASSERT_OK(fcntl(fds[1], F_SETPIPE_SZ, BULK));
	ASSERT_EQ(write(fds[1], filled(), BULK), BULK);
	return splice(fds[0], NULL, near, NULL, 2 * BULK, 0);
}

static void drain(pid_t child)
{
	for (size_t done = 0; done < BULK;)
		done += ASSERT_OK(read(far, data + done, BULK - done));
	ksu_verify(data, BULK, SEED);
}

/* The last byte, and no other, is urgent. */
static void drain_to_mark(pid_t child)
{
	for (size_t done = 0; done < BULK - 1;)
		done += ASSERT_OK(read(far, data + done, BULK - 1 - done));
	WAIT_FOR(recv(far, data + BULK - 1, 1, MSG_OOB) == 1);
	ksu_verify(data, BULK, SEED);
}

/* Passing a descriptor or credentials */

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(struct ucred))];
};

static struct msghdr *with_control(struct iovec *iov, size_t iov_len)
{
	static union control control;
	static struct msghdr msg;

	memset(&control, 0, sizeof(control));
	msg = (struct msghdr){
		.msg_iov = iov, .msg_iovlen = iov_len,
		.msg_control = &control, .msg_controllen = sizeof(control),
	};
	return &msg;
}

static long send_with_fd(int fd, void *bytes, size_t len)
{
	struct iovec iov = { bytes, len };
	struct msghdr *msg = with_control(&iov, 1);

	*CMSG_FIRSTHDR(msg) = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	msg->msg_controllen = CMSG_SPACE(sizeof(int));
	return sendmsg(fd, msg, 0);
}

static long in_send_fd(void)
{
	return send_with_fd(near, filled(), BULK);
}

static void drain_one_fd(pid_t child)
{
	int nr_fds = 0;

	for (size_t done = 0; done < BULK;) {
		struct iovec iov = { data + done, BULK - done };
		struct msghdr *msg = with_control(&iov, 1);

		done += ASSERT_OK(recvmsg(far, msg, 0));
		nr_fds += !!msg->msg_controllen;
	}
	ksu_verify(data, BULK, SEED);
	ASSERT_EQ(nr_fds, 1);
}

static long in_send_credentials(void)
{
	struct ucred cred = { getpid(), OTHER_UID };
	struct iovec iov = { filled(), BULK };
	struct msghdr *msg = with_control(&iov, 1);
	struct cmsghdr *header = CMSG_FIRSTHDR(msg);

	*header = (struct cmsghdr){ CMSG_LEN(sizeof(cred)), SOL_SOCKET, SCM_CREDENTIALS };
	memcpy(CMSG_DATA(header), &cred, sizeof(cred));
	return sendmsg(near, msg, 0);
}

static void drain_credentials(pid_t child)
{
	set_option(far, SO_PASSCRED, 1);
	for (size_t done = 0; done < BULK;) {
		struct iovec iov = { data + done, BULK - done };
		struct msghdr *msg = with_control(&iov, 1);

		done += ASSERT_OK(recvmsg(far, msg, 0));
		ASSERT_EQ(((struct ucred *)CMSG_DATA(CMSG_FIRSTHDR(msg)))->uid, OTHER_UID);
	}
	ksu_verify(data, BULK, SEED);
}

/* Receiving */

/* The child gives itself the first part. */
static void give_early(void)
{
	ASSERT_EQ(write(far, filled(), EARLY), EARLY);
	memset(data, 0, SMALL);
}

static void give_rest(pid_t child)
{
	ASSERT_EQ(write(far, filled() + EARLY, SMALL - EARLY), SMALL - EARLY);
}

static void give_rest_with_fd(pid_t child)
{
	ASSERT_EQ(send_with_fd(far, filled() + EARLY, SMALL - EARLY), SMALL - EARLY);
}

static void give_all(pid_t child)
{
	ASSERT_EQ(write(far, filled(), SMALL), SMALL);
}

static long received(long ret)
{
	if (ret > 0)
		ksu_verify(data, ret, SEED);
	return ret;
}

static long in_recv(void)
{
	return received(recv(near, data, BULK, 0));
}

static long in_read(void)
{
	return received(read(near, data, BULK));
}

static long in_read_more(void)
{
	give_early();
	return in_read();
}

static long in_waitall(void)
{
	give_early();
	return received(recv(near, data, SMALL, MSG_WAITALL));
}

static long in_peek(void)
{
	give_early();
	return received(recv(near, data, SMALL, MSG_WAITALL | MSG_PEEK));
}

static long in_readv_lowat(void)
{
	set_option(near, SO_RCVLOWAT, SMALL);
	give_early();
	return received(readv(near, pieces(BULK), BATCH));
}

static long in_recv_fd(void)
{
	struct msghdr *msg = with_control(pieces(SMALL), BATCH);
	long ret;

	give_early();
	ret = recvmsg(near, msg, MSG_WAITALL);
	ASSERT_EQ(msg->msg_controllen, ret == SMALL ? CMSG_SPACE(sizeof(int)) : 0);
	ASSERT_EQ(msg->msg_flags, 0);
	return received(ret);
}

static long in_splice_from(void)
{
	int fds[2];

	ASSERT_OK(pipe(fds));
	return splice(near, NULL, fds[1], NULL, BULK, 0);
}

static long in_recvmmsg(void)
{
	struct mmsghdr batch[2] = {
		{ .msg_hdr = { .msg_iov = &(struct iovec){ data, EARLY }, .msg_iovlen = 1 } },
		{ .msg_hdr = { .msg_iov = &(struct iovec){ data + EARLY, SMALL }, .msg_iovlen = 1 } },
	};
	socklen_t len = sizeof(int);
	int error;
	long ret;

	give_early();
	ret = recvmmsg(near, batch, 2, 0, NULL);
	if (ret == 2) {
		ASSERT_OK(getsockopt(near, SOL_SOCKET, SO_ERROR, &error, &len));
		ASSERT_EQ(error, 0);
	}
	return ret < 0 ? ret : received(batch[0].msg_len + batch[1].msg_len);
}

/* A terminal's timer cannot be set long enough to wait for a release. */
static void make_timed_pty(int min)
{
	int64_t tenths = call_timeout / (100 * NSEC_PER_MSEC);

	if (tenths > 255)
		make_terminal(SMALL, 0);
	else
		make_terminal(min, tenths);
}

static void make_pty_with_timer(void)
{
	make_timed_pty(0);
}

static void make_pty_with_byte_timer(void)
{
	make_timed_pty(SMALL);
}

#define TIMED		CALL_TIMED
#define PARTIAL		CALL_PARTIAL

const struct call transfer_calls[] = {
	{ "accept", SYS_accept, make_timed_listener, in_accept, dial, 0, TIMED, EAGAIN },
	{ "connect_tcp", SYS_connect, make_full_tcp_listener, in_connect, make_room, 0,
	  TIMED, EINPROGRESS },
	{ "connect_unix", SYS_connect, make_full_unix_listener, in_connect, make_room, 0,
	  TIMED, EAGAIN },

	{ "write_pipe", SYS_write, make_pipe, in_write, drain, BULK, PARTIAL },
	{ "writev_pipe", SYS_writev, make_pipe, in_writev, drain, BULK, PARTIAL },
	{ "write_pty", SYS_write, make_pty, in_write, drain, BULK, PARTIAL },
	{ "write_tcp", SYS_write, make_tcp, in_write, drain, BULK, PARTIAL },
	{ "writev_tcp", SYS_writev, make_tcp, in_writev, drain, BULK, PARTIAL },
	{ "send_tcp", SYS_sendto, make_timed_tcp, in_send, drain, BULK, PARTIAL | TIMED, EAGAIN },
	{ "sendmsg_tcp", SYS_sendmsg, make_tcp, in_sendmsg, drain, BULK, PARTIAL },
	{ "sendmmsg_tcp", SYS_sendmmsg, make_tcp, in_sendmmsg, drain, BULK, PARTIAL },
	{ "sendfile_tcp", SYS_sendfile, make_tcp, in_sendfile, drain, BULK, PARTIAL },
	{ "timed_sendfile", SYS_sendfile, make_timed_tcp, in_sendfile, drain, BULK,
	  PARTIAL | TIMED | CALL_RENEWS, EAGAIN },
	{ "sendfile_unix", SYS_sendfile, make_unix, in_sendfile, drain, BULK, PARTIAL },
	{ "splice_to_tcp", SYS_splice, make_tcp, in_splice, drain, BULK, PARTIAL },
	{ "send_unix", SYS_sendto, make_timed_unix, in_send, drain, BULK, PARTIAL | TIMED,
	  EAGAIN },
	{ "send_fd", SYS_sendmsg, make_unix, in_send_fd, drain_one_fd, BULK, PARTIAL },
	{ "send_credentials", SYS_sendmsg, make_unix, in_send_credentials, drain_credentials, BULK,
	  PARTIAL },
	{ "send_urgent", SYS_sendto, make_unix, in_send_urgent, drain_to_mark, BULK, PARTIAL },

	{ "read_tcp", SYS_read, make_timed_tcp, in_read, give_all, SMALL, TIMED, EAGAIN },
	{ "recv_tcp", SYS_recvfrom, make_timed_tcp, in_recv, give_all, SMALL, TIMED, EAGAIN },
	{ "recv_udp", SYS_recvfrom, make_timed_udp, in_recv, give_all, SMALL, TIMED, EAGAIN },
	{ "recv_unix", SYS_recvfrom, make_timed_unix, in_recv, give_all, SMALL, TIMED,
	  EAGAIN },
	{ "splice_from_tcp", SYS_splice, make_timed_tcp, in_splice_from, give_all, SMALL, TIMED,
	  EAGAIN },
	{ "splice_from_udp", SYS_splice, make_timed_udp, in_splice_from, give_all, SMALL, TIMED,
	  EAGAIN },
	{ "waitall_tcp", SYS_recvfrom, make_timed_tcp, in_waitall, give_rest, SMALL,
	  PARTIAL | TIMED, EAGAIN },
	{ "peek_tcp", SYS_recvfrom, make_tcp, in_peek, give_rest, SMALL, PARTIAL },
	{ "lowat_unix", SYS_readv, make_unix, in_readv_lowat, give_rest, SMALL, PARTIAL },
	{ "recv_fd", SYS_recvmsg, make_unix, in_recv_fd, give_rest_with_fd, SMALL, PARTIAL },
	{ "recvmmsg", SYS_recvmmsg, make_udp, in_recvmmsg, give_rest, SMALL, PARTIAL },
	{ "timed_recvmmsg", SYS_recvmmsg, make_timed_udp, in_recvmmsg, give_rest, SMALL,
	  PARTIAL | TIMED, EAGAIN },
	{ "vmin", SYS_read, make_pty, in_read_more, give_rest, SMALL, PARTIAL },
	{ "vtime", SYS_read, make_pty_with_timer, in_read, give_all, SMALL, TIMED },
	{ "vmin_vtime", SYS_read, make_pty_with_byte_timer, in_read_more, give_rest, SMALL,
	  PARTIAL | TIMED },
	{}
};
