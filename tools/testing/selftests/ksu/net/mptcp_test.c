// SPDX-License-Identifier: GPL-2.0
/* MPTCP listeners, as programs in Go open them. The cases need a kernel with CONFIG_MPTCP. */
#include <sys/epoll.h>

#include "sockets.h"

static int mptcp_socket(void)
{
	if (!ksu_both_have("mptcp_ipv6"))
		ksu_skip("MPTCP is not configured");
	return ASSERT_OK(socket(loopback(0).any.sa_family, SOCK_STREAM, IPPROTO_MPTCP));
}

static int listening(int fd)
{
	ASSERT_OK(bind_to(fd, loopback(0)));
	ASSERT_OK(listen(fd, 16));
	return fd;
}

static int accepted(int listener)
{
	return ASSERT_OK(accept(listener, NULL, NULL));
}

static int multipath_client(int listener)
{
	int fd = mptcp_socket();

	ASSERT_OK(connect_to(fd, local_address(listener)));
	return fd;
}

TEST_CARRY_FLAVOURS(listener_goes_on)
{
	int listener = listening(mptcp_socket()), epoll = ASSERT_OK(epoll_create1(0));
	int old = tcp_client(listener), server = accepted(listener), queued = tcp_client(listener);
	union address address = local_address(listener);
	struct epoll_event event = { .events = EPOLLIN };
	int client, fresh;

	ASSERT_OK(epoll_ctl(epoll, EPOLL_CTL_ADD, listener, &event));
	send_text(old, "unread");
	send_text(queued, "early");
	ksu_update();
	ksu_update();
	ASSERT_EQ(get_option(listener, SOL_SOCKET, SO_PROTOCOL), IPPROTO_MPTCP);
	assert_same_address(local_address(listener), address);
	expect_text(server, "unread");
	assert_talks(old, server);
	expect_text(accepted(listener), "early");

	ASSERT_EQ(epoll_wait(epoll, &event, 1, 0), 0);
	client = multipath_client(listener);
	ASSERT_EQ(epoll_wait(epoll, &event, 1, KSU_WAIT_SECONDS * 1000), 1);
	fresh = accepted(listener);
	ASSERT_EQ(get_option(fresh, SOL_SOCKET, SO_PROTOCOL), IPPROTO_MPTCP);
	assert_talks(client, fresh);
	reset(client);
	reset(fresh);

	ASSERT_OK(close(listener));
	ASSERT_ERRNO(connect_to(new_socket(SOCK_STREAM), address), ECONNREFUSED);
}

static char *options_of(int fd)
{
	return ksu_format("%d %d %d %d %d %d", get_option(fd, SOL_SOCKET, SO_REUSEADDR),
			  get_option(fd, SOL_SOCKET, SO_KEEPALIVE),
			  get_option(fd, SOL_SOCKET, SO_MARK), get_option(fd, SOL_IP, IP_TOS),
			  get_option(fd, SOL_TCP, TCP_NODELAY),
			  get_option(fd, SOL_TCP, TCP_KEEPIDLE));
}

TEST_CARRY_FAMILIES(options_stay_and_are_inherited)
{
	int listener = mptcp_socket(), buffer;
	char *own, *inherited;

	set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
	set_option(listener, SOL_SOCKET, SO_KEEPALIVE, 1);
	set_option(listener, SOL_SOCKET, SO_MARK, 7);
	set_option(listener, SOL_IP, IP_TOS, 0x10);
	set_option(listener, SOL_TCP, TCP_NODELAY, 1);
	set_option(listener, SOL_TCP, TCP_KEEPIDLE, 15);
	tcp_client(listening(listener));
	inherited = options_of(accepted(listener));
	own = options_of(listener);
	buffer = get_option(listener, SOL_SOCKET, SO_SNDBUF);
	ksu_update();
	ASSERT_STREQ(options_of(listener), own);
	ASSERT_EQ(get_option(listener, SOL_SOCKET, SO_SNDBUF), buffer);
	tcp_client(listener);
	ASSERT_STREQ(options_of(accepted(listener)), inherited);
}

TEST_CARRY_FLAVOURS(handshake_is_completed)
{
	int listener = mptcp_socket(), client;

	set_option(listener, SOL_TCP, TCP_DEFER_ACCEPT, 3600);
	client = tcp_client(listening(listener));
	ksu_update();
	send_text(client, "late");
	expect_text(accepted(listener), "late");
}

TEST(multipath_connection_is_refused)
{
	int listener = listening(mptcp_socket()), client = multipath_client(listener);

	assert_refused(listener, "belongs to an MPTCP connection");
	assert_refused(client, "MPTCP");
}
