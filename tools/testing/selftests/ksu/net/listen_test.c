// SPDX-License-Identifier: GPL-2.0
/* TCP before accept(): bound sockets, listeners, handshakes and accept queues. */
#include <linux/filter.h>
#include <linux/sockios.h>
#include <stddef.h>
#include "sockets.h"

#define queue_length(listener)	(tcp_info_of(listener).tcpi_unacked)
#define backlog(listener)	(tcp_info_of(listener).tcpi_sacked)

static int accept_from(int listener, int client)
{
	int fd = ASSERT_OK(accept(listener, NULL, NULL));

	ASSERT_EQ(ntohs(remote_address(fd).in.sin_port), local_port(client));
	return fd;
}

static void assert_serves(int listener)
{
	int client = tcp_client(listener);

	assert_talks(client, accept_from(listener, client));
}

TEST_CARRY_FLAVOURS(listener)
{
	int listener = tcp_listener(), other = new_socket(SOCK_STREAM);
	union address address = local_address(listener);

	ksu_update();
	assert_same_address(local_address(listener), address);
	ASSERT_EQ(backlog(listener), 16);
	assert_serves(listener);
	set_option(other, SOL_SOCKET, SO_REUSEADDR, 1);
	ASSERT_ERRNO(bind_to(other, address), EADDRINUSE);
}

TEST_CARRY_FLAVOURS(unconnected)
{
	int fresh = new_socket(SOCK_STREAM), bound = new_socket(SOCK_STREAM);
	int other = new_socket(SOCK_STREAM);

	ASSERT_OK(bind_to(bound, loopback(0)));
	ksu_update();
	set_option(other, SOL_SOCKET, SO_REUSEADDR, 1);
	ASSERT_ERRNO(bind_to(other, local_address(bound)), EADDRINUSE);
	ASSERT_EQ(local_port(fresh), 0);
	ASSERT_OK(listen(bound, 1));
	ASSERT_OK(connect_to(fresh, local_address(bound)));
	assert_talks(fresh, accept_from(bound, fresh));
}

/* As memcached does. */
TEST_CARRY(two_families_share_a_port)
{
	struct sockaddr_in6 any6 = { .sin6_family = AF_INET6 };
	int ipv4 = new_socket(SOCK_STREAM), ipv6 = ASSERT_OK(socket(AF_INET6, SOCK_STREAM, 0));

	any6.sin6_port = htons(7001);
	set_option(ipv6, SOL_IPV6, IPV6_V6ONLY, 1);
	ASSERT_OK(bind_to(ipv4, address_of("0.0.0.0", "::", 7001)));
	ASSERT_OK(bind_to(ipv6, (union address){ .in6 = any6 }));
	ASSERT_OK(listen(ipv4, 1));
	ASSERT_OK(listen(ipv6, 1));
	ksu_update();
	assert_serves(ipv4);
	ksu_row = (void *)IPV6;
	assert_serves(ipv6);
}

TEST_CARRY_FLAVOURS(accept_queue)
{
	int listener = tcp_listener(), idle, talker, gone, broken, fd;

	set_option(listener, SOL_TCP, TCP_NODELAY, 1);
	idle = tcp_client(listener);
	WAIT_FOR(queue_length(listener) == 1);
	talker = tcp_client(listener);
	WAIT_FOR(queue_length(listener) == 2);
	gone = tcp_client(listener);
	WAIT_FOR(queue_length(listener) == 3);
	broken = tcp_client(listener);
	WAIT_FOR(queue_length(listener) == 4);
	send_text(talker, "request");
	send_text(gone, "goodbye");
	close(gone);
	reset(broken);
	ksu_update();
	ksu_update();

	ASSERT_EQ(queue_length(listener), 4);
	fd = accept_from(listener, idle);
	ASSERT_EQ(get_option(fd, SOL_TCP, TCP_NODELAY), 1);
	assert_talks(fd, idle);
	fd = accept_from(listener, talker);
	expect_text(fd, "request");
	assert_talks(fd, talker);
	fd = ASSERT_OK(accept(listener, NULL, NULL));
	expect_text(fd, "goodbye");
	expect_eof(fd);
	fd = ASSERT_OK(accept(listener, NULL, NULL));
	ASSERT_ERRNO(recv(fd, &(char){ 0 }, 1, 0), ECONNRESET);
	assert_serves(listener);
}

TEST_CARRY(closing_a_listener_resets_its_queue)
{
	int listener = tcp_listener(), client = tcp_client(listener);

	WAIT_FOR(queue_length(listener) == 1);
	ksu_update();
	close(listener);
	ASSERT_ERRNO(recv(client, &(char){ 0 }, 1, 0), ECONNRESET);
}

static void assert_agree(int server, int client)
{
	ASSERT_EQ(tcp_info_of(server).tcpi_options, tcp_info_of(client).tcpi_options);
	ASSERT_EQ(tcp_info_of(server).tcpi_snd_wscale, tcp_info_of(client).tcpi_rcv_wscale);
	ASSERT_EQ(tcp_info_of(server).tcpi_rcv_wscale, tcp_info_of(client).tcpi_snd_wscale);
}

/* With TCP_DEFER_ACCEPT, the listener stays in the handshake until data comes. */
TEST_CARRY_FLAVOURS(handshake_in_progress)
{
	int listener = tcp_listener(), client, server;

	set_option(listener, SOL_TCP, TCP_DEFER_ACCEPT, 3600);
	client = tcp_client(listener);
	ksu_update();
	ASSERT_EQ(queue_length(listener), 0);
	send_text(client, "request");
	server = accept_from(listener, client);
	expect_text(server, "request");
	assert_talks(server, client);
	assert_agree(server, client);
}

static void lose_all_but_syn(int fd)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, offsetof(struct tcphdr, th_flags)),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, TH_SYN, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, ~0U),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	struct sock_fprog program = { ARRAY_SIZE(code), code };

	ASSERT_OK(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)));
}

static int flooded;

static int get_cookie(void)
{
	return tcp_client(flooded);
}

/* One handshake that never ends fills a backlog of 0, and later clients get cookies. */
TEST_FLAVOURS(syn_cookie, KSU_CASE_BUSY)
{
	int client, server;

	flooded = tcp_listener();
	ASSERT_OK(listen(flooded, 0));
	set_option(flooded, SOL_TCP, TCP_SYNCNT, 127);
	lose_all_but_syn(flooded);
	tcp_client(flooded);
	client = update_with_fresh(get_cookie);

	ASSERT_OK(listen(flooded, 128));
	set_option(flooded, SOL_SOCKET, SO_DETACH_FILTER, 0);
	send_text(client, "request");
	WAIT_FOR(!get_ioctl(client, SIOCOUTQ) || tcp_state(client) != TCP_ESTABLISHED);
	ASSERT_EQ(get_option(client, SOL_SOCKET, SO_ERROR), 0);
	do {
		server = ASSERT_OK(accept(flooded, NULL, NULL));
	} while (ntohs(remote_address(server).in.sin_port) != local_port(client));
	expect_text(server, "request");
	assert_talks(server, client);
	assert_agree(server, client);
	/* A cookie has no room for loopback's segment size. */
	ASSERT_LT(tcp_info_of(server).tcpi_snd_mss, 9000);
}

static int start_connecting(int fd, int listener)
{
	set_option(fd, SOL_TCP, TCP_SYNCNT, 127);
	return connect_to(fd, local_address(listener));
}

TEST_CARRY_FLAVOURS(connecting)
{
	int listener = tcp_listener(), client = new_socket(SOCK_STREAM | SOCK_NONBLOCK);

	set_deaf(listener, true);
	ASSERT_ERRNO(start_connecting(client, listener), EINPROGRESS);
	ksu_update();
	ASSERT_EQ(tcp_state(client), TCP_SYN_SENT);
	ASSERT_ERRNO(connect_to(client, local_address(listener)), EALREADY);
	set_deaf(listener, false);
	WAIT_FOR(events_of(client) & POLLOUT);
	ASSERT_EQ(get_option(client, SOL_SOCKET, SO_ERROR), 0);
	ASSERT_OK(fcntl(client, F_SETFL, 0));
	assert_talks(client, accept_from(listener, client));
}

TEST_CARRY(blocked_in_connect)
{
	int listener = tcp_listener(), client = new_socket(SOCK_STREAM);
	pid_t child;

	set_deaf(listener, true);
	child = CHILD(ASSERT_OK(start_connecting(client, listener)));
	ksu_wait_blocked(child, SYS_connect);
	ksu_update();
	set_deaf(listener, false);
	ksu_join(child);
	assert_talks(client, accept_from(listener, client));
}

TEST_CARRY(connection_refused)
{
	int closed = new_socket(SOCK_STREAM), client = new_socket(SOCK_STREAM | SOCK_NONBLOCK);
	int listener = tcp_listener();

	ASSERT_OK(bind_to(closed, loopback(0)));
	ASSERT_ERRNO(start_connecting(client, closed), EINPROGRESS);
	WAIT_FOR(events_of(client) & POLLERR);
	ksu_update();
	ASSERT_ERRNO(connect_to(client, local_address(closed)), ECONNREFUSED);
	ASSERT_OK(fcntl(client, F_SETFL, 0));
	ASSERT_OK(connect_to(client, local_address(listener)));
	assert_talks(client, accept_from(listener, client));
}

static int join_group(int port)
{
	int fd = new_socket(SOCK_STREAM);

	set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1);
	ASSERT_OK(bind_to(fd, loopback(port)));
	ASSERT_OK(listen(fd, 128));
	return fd;
}

TEST_CARRY_FLAVOURS(reuseport_group)
{
	int port = 7010 + flavour(), group[3] = { join_group(port), join_group(port) };

	ksu_update();
	group[2] = join_group(port);
	for (int i = 0; i < 100; i++)
		tcp_client(group[0]);
	WAIT_FOR(queue_length(group[0]) + queue_length(group[1]) + queue_length(group[2]) == 100);
	for (size_t i = 0; i < ARRAY_SIZE(group); i++)
		ASSERT_GT(queue_length(group[i]), 0);
}
