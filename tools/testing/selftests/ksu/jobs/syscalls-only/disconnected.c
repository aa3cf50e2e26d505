// SPDX-License-Identifier: GPL-2.0
/*
 * Connections that an update is allowed to close. "start" leaves two processes
 * that are connected in every way, and marks one. After the update that one looks
 * at its ends, and "check" waits for its verdict.
 */
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include "harness.h"

#define LOG	"disconnected.log"
#define KEEPER	"disconnected.pid"
#define QUEUED	"queued"

enum { KEPT, PEER };

static int stream[2], packets[2], datagrams[2], unix_listener[2], pipe_ends[2];
static int tcp[2], tcp_full[2], tcp_shut[2], tcp_half[2], tcp_listener[2];
static int *const pairs[] = {
	stream, packets, datagrams, unix_listener, pipe_ends,
	tcp, tcp_full, tcp_shut, tcp_half, tcp_listener,
};

static void listen_and_connect(int pair[2], int family)
{
	struct sockaddr_in6 address = { .sin6_family = family, .sin6_addr = in6addr_loopback };
	socklen_t len = family == AF_UNIX ? sizeof(sa_family_t) : sizeof(address);

	if (family == AF_INET)
		((struct sockaddr_in *)&address)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	pair[KEPT] = ASSERT_OK(socket(family, SOCK_STREAM, 0));
	pair[PEER] = ASSERT_OK(socket(family, SOCK_STREAM, 0));
	ASSERT_OK(bind(pair[KEPT], &address, len));
	ASSERT_OK(listen(pair[KEPT], 1));
	len = sizeof(address);
	ASSERT_OK(getsockname(pair[KEPT], &address, &len));
	ASSERT_OK(connect(pair[PEER], &address, len));
}

static void tcp_pair(int pair[2], int family)
{
	int listener;

	listen_and_connect(pair, family);
	listener = pair[KEPT];
	pair[KEPT] = ASSERT_OK(accept(listener, NULL, NULL));
	close(listener);
}

static void connect_all(void)
{
	static char filler[1 << 16];

	ASSERT_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, stream));
	ASSERT_OK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, packets));
	ASSERT_OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, datagrams));
	ASSERT_OK(pipe(pipe_ends));
	listen_and_connect(unix_listener, AF_UNIX);
	listen_and_connect(tcp_listener, AF_INET);
	tcp_pair(tcp, AF_INET);
	tcp_pair(tcp_full, AF_INET6);
	tcp_pair(tcp_shut, AF_INET);
	tcp_pair(tcp_half, AF_INET);
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		ASSERT_EQ(write(pairs[i][PEER], QUEUED, sizeof(QUEUED)), sizeof(QUEUED));

	ASSERT_EQ(write(stream[KEPT], "unread", 6), 6);
	while (send(tcp_full[KEPT], filler, sizeof(filler), MSG_DONTWAIT) > 0)
		;
	ASSERT_OK(shutdown(tcp_shut[KEPT], SHUT_WR));
	ASSERT_OK(shutdown(tcp_half[PEER], SHUT_WR));
}

static void keep_only(int side)
{
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		close(pairs[i][!side]);
	ASSERT_OK(setsid());
	ASSERT_OK(dup2(ASSERT_OK(open("/dev/null", O_RDONLY)), STDIN_FILENO));
	ASSERT_OK(dup2(ASSERT_OK(open(LOG, O_WRONLY | O_CREAT | O_APPEND, 0644)), STDOUT_FILENO));
	ASSERT_OK(dup2(STDOUT_FILENO, STDERR_FILENO));
}

static int events_of(int fd)
{
	struct pollfd poller = { fd, POLLIN | POLLOUT | POLLRDHUP };

	ASSERT_OK(poll(&poller, 1, 0));
	return poller.revents;
}

static void expect_queued(int fd)
{
	char text[64] = "";

	ASSERT_OK(read(fd, text, sizeof(text)));
	ASSERT_STREQ(text, QUEUED);
}

static void expect_closed(int fd, int events)
{
	char byte;

	ASSERT_EQ(events_of(fd), POLLIN | events);
	expect_queued(fd);
	ASSERT_EQ(read(fd, &byte, 1), 0);
}

static void check_local_ends(void)
{
	const int closed = POLLOUT | POLLRDHUP | POLLHUP;

	expect_closed(stream[KEPT], closed);
	ASSERT_ERRNO(send(stream[KEPT], "x", 1, MSG_NOSIGNAL), EPIPE);
	expect_closed(packets[KEPT], closed);
	expect_closed(ASSERT_OK(accept(unix_listener[KEPT], NULL, NULL)), closed);
	expect_queued(datagrams[KEPT]);
	ASSERT_ERRNO(send(datagrams[KEPT], "x", 1, 0), ECONNREFUSED);
	expect_closed(pipe_ends[KEPT], POLLHUP);
}

static void check_tcp_ends(void)
{
	const int closed = POLLOUT | POLLRDHUP;

	expect_closed(tcp[KEPT], closed);
	expect_closed(tcp_full[KEPT], closed);
	expect_closed(tcp_half[KEPT], closed);
	expect_closed(tcp_shut[KEPT], closed | POLLHUP);
	expect_closed(ASSERT_OK(accept(tcp_listener[KEPT], NULL, NULL)), closed);

	ASSERT_EQ(send(tcp[KEPT], "x", 1, MSG_NOSIGNAL), 1);
	WAIT_FOR(events_of(tcp[KEPT]) & POLLERR);
	ASSERT_ERRNO(send(tcp[KEPT], "x", 1, MSG_NOSIGNAL), EPIPE);
}

static void keeper(void)
{
	keep_only(KEPT);
	ASSERT_OK(raise(SIGSTOP));
	ASSERT_EQ(was_state_restored(0), 1);
	check_local_ends();
	check_tcp_ends();
	dprintf(STDOUT_FILENO, "passed");
}

static void start(void)
{
	struct ksu_disconnect disconnects[2];
	pid_t pid;
	struct ksu_save_attr attr = {
		.pids = (uintptr_t)&pid,
		.nr_pids = 1,
		.disconnects = (uintptr_t)disconnects,
		.nr_disconnects = ARRAY_SIZE(disconnects),
		.disconnect_size = sizeof(disconnects[0]),
	};

	closefrom(STDERR_FILENO + 1);
	connect_all();
	ksu_wait_blocked(CHILD(keep_only(PEER); ksu_idle()), SYS_pause);
	pid = CHILD(keeper());
	WAIT_FOR(ksu_task_state(pid) == 'T');
	ksu_write_file(KEEPER, "%d", pid);
	disconnects[0] = (struct ksu_disconnect){ pid, -1 };
	disconnects[1] = (struct ksu_disconnect){ pid, pipe_ends[KEPT] };
	ASSERT_OK(enable_save_state(&attr, sizeof(attr), 0));
}

/* What has come back can go through the next update, with no permit. */
static void check(void)
{
	pid_t pid = atoi(ksu_read_file(KEEPER));

	ksu_pause(pid);
	ASSERT_OK(kill(pid, SIGCONT));
	WAIT_FOR(!ksu_task_state(pid));
	ASSERT_STREQ(ksu_read_file(LOG), "passed");
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "start"))
		start();
	else
		check();
	return EXIT_SUCCESS;
}
