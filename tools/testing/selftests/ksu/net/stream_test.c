// SPDX-License-Identifier: GPL-2.0
/* TCP connections with both ends kept: their queues, and every state that they close through. */
#include <linux/filter.h>
#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include "sockets.h"

TEST_CARRY_FLAVOURS(established)
{
	struct pair pair = tcp_tuned_pair();
	union address client = local_address(pair.client), server = local_address(pair.server);
	struct tcp_info before, after;

	assert_talks(pair.client, pair.server);
	before = tcp_info_of(pair.server);
	for (int i = 0; i < 2; i++) {
		send_text(pair.client, "unread");
		WAIT_FOR(get_ioctl(pair.server, SIOCINQ) == 6);
		ksu_update();
		ASSERT_EQ(get_ioctl(pair.server, SIOCINQ), 6);
		expect_text(pair.server, "unread");
		assert_talks(pair.client, pair.server);
	}
	assert_same_address(local_address(pair.client), client);
	assert_same_address(remote_address(pair.client), server);
	assert_same_address(remote_address(pair.server), client);
	after = tcp_info_of(pair.server);
	ASSERT_EQ(after.tcpi_options, TCPI_OPT_TIMESTAMPS | TCPI_OPT_SACK | TCPI_OPT_WSCALE);
	ASSERT_EQ(after.tcpi_snd_wscale, before.tcpi_snd_wscale);
	ASSERT_EQ(after.tcpi_rcv_wscale, before.tcpi_rcv_wscale);
	ASSERT_EQ(after.tcpi_advmss, before.tcpi_advmss);
	ASSERT_EQ(get_option(pair.client, SOL_SOCKET, SO_ERROR), 0);
	ASSERT_ERRNO(connect_to(pair.client, server), EISCONN);
}

/* Only a route can ask for ECN without a sysctl. A packet that is marked as capable is "seen". */
TEST_CARRY(ecn)
{
	int listener = new_socket(SOCK_STREAM), client = new_socket(SOCK_STREAM), server;

	ASSERT_EQ(system("ip route replace local 127.0.0.77 dev lo table local features ecn"), 0);
	ASSERT_OK(bind_to(listener, address_of("127.0.0.77", "::", 0)));
	ASSERT_OK(listen(listener, 1));
	ASSERT_OK(connect_to(client, local_address(listener)));
	server = ASSERT_OK(accept(listener, NULL, NULL));
	ASSERT_FALSE(tcp_info_of(client).tcpi_options & TCPI_OPT_ECN_SEEN);
	ksu_update();
	assert_talks(client, server);
	ASSERT_TRUE(tcp_info_of(client).tcpi_options & TCPI_OPT_ECN);
	ASSERT_TRUE(tcp_info_of(client).tcpi_options & TCPI_OPT_ECN_SEEN);
	ASSERT_TRUE(tcp_info_of(server).tcpi_options & TCPI_OPT_ECN_SEEN);
}

static unsigned int timestamp_of(int fd)
{
	return get_option(fd, SOL_TCP, TCP_TIMESTAMP);
}

/* The timestamps of @fd have counted the pause, in units of @unit nanoseconds. */
static void carry_timestamps(int fd, int64_t unit)
{
	int64_t early = ksu_now(CLOCK_MONOTONIC), late, least;
	unsigned int ticks = timestamp_of(fd);

	late = ksu_now(CLOCK_MONOTONIC);
	ksu_update();
	least = ksu_now(CLOCK_MONOTONIC) - late;
	ticks = timestamp_of(fd) - ticks;
	ASSERT_GE(ticks + 2, least / unit);
	ASSERT_LE(ticks, (ksu_now(CLOCK_MONOTONIC) - early) / unit + 2);
}

TEST_CARRY(timestamps)
{
	carry_timestamps(tcp_pair().client, NSEC_PER_MSEC);
}

/* In repair mode, the lowest bit of a timestamp chooses its unit. */
TEST_CARRY(microsecond_timestamps)
{
	struct pair pair = tcp_pair();

	ksu_require("tcp_usec_timestamps");
	set_option(pair.client, SOL_TCP, TCP_REPAIR, TCP_REPAIR_ON);
	set_option(pair.client, SOL_TCP, TCP_TIMESTAMP, (timestamp_of(pair.client) + 2) | 1);
	set_option(pair.client, SOL_TCP, TCP_REPAIR, TCP_REPAIR_OFF_NO_WP);
	carry_timestamps(pair.client, 1000);
	assert_talks(pair.client, pair.server);
}

TEST_CARRY(peek_offset)
{
	struct pair pair = tcp_pair();
	char got[3] = {};

	ksu_require("tcp_peek_off");
	set_option(pair.server, SOL_SOCKET, SO_PEEK_OFF, 0);
	send_text(pair.client, "abcd");
	ASSERT_EQ(recv(pair.server, got, 2, MSG_PEEK | MSG_WAITALL), 2);
	ksu_update();
	ASSERT_EQ(recv(pair.server, got, 2, MSG_PEEK | MSG_WAITALL), 2);
	ASSERT_STREQ(got, "cd");
	expect_text(pair.server, "abcd");
}

static void carry_full_queues(struct pair pair)
{
	size_t up = fill_connection(pair.client), down = fill_connection(pair.server);

	/* One queue starts in the middle of a buffer. */
	expect_pattern(pair.server, 0, 7);
	ksu_update();
	expect_pattern(pair.server, 7, up - 7);
	expect_pattern(pair.client, 0, down);
	assert_talks(pair.client, pair.server);
}

TEST_CARRY_FLAVOURS(full_queues)
{
	carry_full_queues(tcp_pair());
}

TEST_CARRY(full_queues_of_megabytes)
{
	carry_full_queues(tcp_tuned_pair());
}

TEST_CARRY_FLAVOURS(sent_but_lost)
{
	struct pair pair = tcp_pair();

	set_deaf(pair.server, true);
	send_pattern(pair.client, 0, 20000);
	ASSERT_GT(tcp_info_of(pair.client).tcpi_unacked, 0);
	ksu_update();
	ASSERT_EQ(get_ioctl(pair.client, SIOCOUTQ), 20000);
	set_deaf(pair.server, false);
	expect_pattern(pair.server, 0, 20000);
	assert_talks(pair.client, pair.server);
}

TEST_CARRY(received_but_unacknowledged)
{
	struct pair pair = tcp_pair();

	set_deaf(pair.client, true);
	send_pattern(pair.client, 0, 5000);
	expect_pattern(pair.server, 0, 3000);
	ksu_update();
	ASSERT_EQ(get_ioctl(pair.client, SIOCOUTQ), 5000);
	set_deaf(pair.client, false);
	expect_pattern(pair.server, 3000, 2000);
	assert_talks(pair.client, pair.server);
	WAIT_FOR(get_ioctl(pair.client, SIOCOUTQ) == 0);
}

static unsigned int receive_memory(int fd)
{
	unsigned int info[SK_MEMINFO_VARS];

	ASSERT_OK(getsockopt(fd, SOL_SOCKET, SO_MEMINFO, info, &(socklen_t){ sizeof(info) }));
	return info[SK_MEMINFO_RMEM_ALLOC];
}

/* Loses each segment whose data starts with @first. */
static void lose_segments(int fd, char first)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 12),
		BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, 2),
		BPF_STMT(BPF_MISC | BPF_TAX, 0),
		BPF_STMT(BPF_LD | BPF_B | BPF_IND, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, first, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, 0),
		BPF_STMT(BPF_RET | BPF_K, ~0U),
	};
	struct sock_fprog program = { ARRAY_SIZE(code), code };

	ASSERT_OK(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)));
}

TEST_CARRY_FLAVOURS(out_of_order)
{
	struct pair pair = tcp_pair();

	set_option(pair.client, SOL_TCP, TCP_NODELAY, 1);
	lose_segments(pair.server, 'l');
	ASSERT_EQ(send(pair.client, "lost,", 5, MSG_MORE | MSG_EOR), 5);
	send_text(pair.client, "early");
	WAIT_FOR(receive_memory(pair.server));
	set_deaf(pair.server, true);
	set_option(pair.server, SOL_SOCKET, SO_DETACH_FILTER, 0);
	ksu_update();
	ASSERT_EQ(get_ioctl(pair.server, SIOCINQ), 0);
	ASSERT_GT(receive_memory(pair.server), 0);
	set_deaf(pair.server, false);
	expect_text(pair.server, "lost,early");
	assert_talks(pair.client, pair.server);
}

TEST_CARRY(urgent_data)
{
	struct pair pair = tcp_pair();
	char byte;

	send_text(pair.client, "before");
	ASSERT_EQ(send(pair.client, "!", 1, MSG_OOB), 1);
	send_text(pair.client, "after");
	WAIT_FOR(get_ioctl(pair.client, SIOCOUTQ) == 0);
	ksu_update();
	ASSERT_TRUE(events_of(pair.server) & POLLPRI);
	ASSERT_EQ(get_ioctl(pair.server, SIOCATMARK), 0);
	expect_text(pair.server, "before");
	ASSERT_EQ(get_ioctl(pair.server, SIOCATMARK), 1);
	ASSERT_EQ(recv(pair.server, &byte, 1, MSG_OOB), 1);
	ASSERT_EQ(byte, '!');
	expect_text(pair.server, "after");
}

TEST_CARRY(urgent_data_unsent)
{
	struct pair pair = tcp_pair();
	char byte;

	set_deaf(pair.server, true);
	send_text(pair.client, "before");
	ASSERT_EQ(send(pair.client, "!", 1, MSG_OOB), 1);
	ksu_update();
	set_deaf(pair.server, false);
	WAIT_FOR(events_of(pair.server) & POLLPRI);
	ASSERT_EQ(recv(pair.server, &byte, 1, MSG_OOB), 1);
	ASSERT_EQ(byte, '!');
	expect_text(pair.server, "before");
}

TEST_CARRY_FLAVOURS(half_closed)
{
	struct pair pair = tcp_pair();

	send_text(pair.client, "last words");
	ASSERT_OK(shutdown(pair.client, SHUT_WR));
	WAIT_FOR(tcp_state(pair.client) == TCP_FIN_WAIT2);
	ksu_update();
	ASSERT_EQ(tcp_state(pair.client), TCP_FIN_WAIT2);
	ASSERT_EQ(tcp_state(pair.server), TCP_CLOSE_WAIT);
	ASSERT_EQ(get_ioctl(pair.server, SIOCINQ), 10);
	ASSERT_TRUE(events_of(pair.server) & POLLRDHUP);
	expect_text(pair.server, "last words");
	expect_eof(pair.server);
	ASSERT_ERRNO(send(pair.client, "x", 1, MSG_NOSIGNAL), EPIPE);

	/* Now the FIN has been read. */
	ksu_update();
	expect_eof(pair.server);
	send_text(pair.server, "reply");
	ASSERT_OK(close(pair.server));
	expect_text(pair.client, "reply");
	expect_eof(pair.client);
}

static void expect_rest(int fd, size_t size)
{
	expect_pattern(fd, 0, size);
	expect_eof(fd);
}

TEST_CARRY(fin_wait1_with_unsent_fin)
{
	struct pair pair = tcp_pair();
	size_t size = fill_connection(pair.client);

	ASSERT_OK(shutdown(pair.client, SHUT_WR));
	ksu_update();
	ASSERT_EQ(tcp_state(pair.client), TCP_FIN_WAIT1);
	expect_rest(pair.server, size);
	WAIT_FOR(tcp_state(pair.client) == TCP_FIN_WAIT2);
}

TEST_CARRY_FLAVOURS(fin_wait1_with_lost_fin)
{
	struct pair pair = tcp_pair();

	set_deaf(pair.server, true);
	ASSERT_OK(shutdown(pair.client, SHUT_WR));
	ksu_update();
	ASSERT_EQ(tcp_state(pair.client), TCP_FIN_WAIT1);
	set_deaf(pair.server, false);
	expect_eof(pair.server);
	WAIT_FOR(tcp_state(pair.client) == TCP_FIN_WAIT2);
}

static void carry_both_shut(bool client_first, int state)
{
	struct pair pair = tcp_pair();
	size_t size = fill_connection(pair.client);

	if (client_first)
		ASSERT_OK(shutdown(pair.client, SHUT_WR));
	ASSERT_OK(shutdown(pair.server, SHUT_WR));
	expect_eof(pair.client);
	ASSERT_OK(shutdown(pair.client, SHUT_WR));
	ksu_update();
	ASSERT_EQ(tcp_state(pair.client), state);
	expect_rest(pair.server, size);
	WAIT_FOR(tcp_state(pair.client) == TCP_CLOSE);
	ASSERT_EQ(get_option(pair.client, SOL_SOCKET, SO_ERROR), 0);
}

TEST_CARRY_FLAVOURS(closing)
{
	carry_both_shut(true, TCP_CLOSING);
}

TEST_CARRY_FLAVOURS(last_ack)
{
	carry_both_shut(false, TCP_LAST_ACK);
}

TEST_CARRY(closed_with_unread_data)
{
	struct pair pair = tcp_pair();

	ASSERT_OK(shutdown(pair.client, SHUT_WR));
	expect_eof(pair.server);
	send_text(pair.server, "reply");
	ASSERT_OK(close(pair.server));
	WAIT_FOR(tcp_state(pair.client) == TCP_CLOSE);
	ksu_update();
	expect_text(pair.client, "reply");
	expect_eof(pair.client);
}

/* An orphan that cannot send gives up after some minutes, so this one starts late. */
TEST_FLAVOURS(orphan_with_unsent_data, KSU_CASE_BUSY)
{
	struct pair pair = tcp_pair();
	size_t size = fill_connection(pair.server);

	ASSERT_OK(close(pair.server));
	ksu_update();
	expect_rest(pair.client, size);
}

/* Returns a socket whose peer has been closed, and waits for its FIN. */
static int abandoned(void)
{
	struct pair pair = tcp_pair();

	ASSERT_OK(close(pair.client));
	expect_eof(pair.server);
	return pair.server;
}

/* Returns a deaf socket whose peer, in TIME_WAIT, has acknowledged its FIN in vain. */
static int unacknowledged(void)
{
	int fd = abandoned();

	set_deaf(fd, true);
	ASSERT_OK(shutdown(fd, SHUT_WR));
	return fd;
}

/* Had its peer been forgotten, the FIN would draw a reset. */
static void assert_closes_cleanly(int fd)
{
	WAIT_FOR(tcp_state(fd) == TCP_CLOSE);
	ASSERT_EQ(get_option(fd, SOL_SOCKET, SO_ERROR), 0);
}

TEST_FLAVOURS(orphan_in_fin_wait2, KSU_CASE_BUSY)
{
	int fd = update_with_fresh(abandoned);

	ASSERT_OK(shutdown(fd, SHUT_WR));
	assert_closes_cleanly(fd);
}

TEST_FLAVOURS(time_wait, KSU_CASE_BUSY)
{
	int fd = update_with_fresh(unacknowledged);

	ASSERT_EQ(tcp_state(fd), TCP_LAST_ACK);
	set_deaf(fd, false);
	assert_closes_cleanly(fd);
}

TEST_CARRY(reset_is_reported_once)
{
	struct pair pair = tcp_pair();
	int port = local_port(pair.client);

	send_text(pair.server, "unread");
	WAIT_FOR(get_ioctl(pair.client, SIOCINQ));
	reset(pair.server);
	WAIT_FOR(events_of(pair.client) & POLLERR);
	ksu_update();
	ASSERT_EQ(local_port(pair.client), port);
	ASSERT_TRUE(events_of(pair.client) & POLLERR);
	expect_text(pair.client, "unread");
	ASSERT_ERRNO(recv(pair.client, &(char){ 0 }, 1, 0), ECONNRESET);
	expect_eof(pair.client);
}

TEST_CARRY(keepalive_finds_a_dead_peer)
{
	struct pair pair = tcp_pair();

	set_option(pair.client, SOL_TCP, TCP_KEEPIDLE, 1);
	set_option(pair.client, SOL_TCP, TCP_KEEPINTVL, 2);
	set_option(pair.client, SOL_TCP, TCP_KEEPCNT, 5);
	set_option(pair.client, SOL_SOCKET, SO_KEEPALIVE, 1);
	ksu_update();
	assert_talks(pair.server, pair.client);
	set_deaf(pair.server, true);
	ASSERT_ERRNO(recv(pair.client, &(char){ 0 }, 1, 0), ETIMEDOUT);
}

static void transfer(struct pair pair, size_t size)
{
	pid_t sender = CHILD(send_pattern(pair.client, 0, size));

	expect_pattern(pair.server, 0, size);
	ksu_join(sender);
}

TEST_CARRY(buffers_tune_unless_set)
{
	struct pair tuned = tcp_tuned_pair(), fixed = tcp_pair();
	int size = get_option(fixed.server, SOL_SOCKET, SO_RCVBUF);

	ksu_update();
	ASSERT_EQ(get_option(tuned.server, SOL_SOCKET, SO_BUF_LOCK), 0);
	ASSERT_EQ(get_option(fixed.server, SOL_SOCKET, SO_BUF_LOCK), 3);
	transfer(fixed, 1 << 20);
	ASSERT_EQ(get_option(fixed.server, SOL_SOCKET, SO_RCVBUF), size);
	size = get_option(tuned.server, SOL_SOCKET, SO_RCVBUF);
	WAIT_FOR((transfer(tuned, 1 << 20), get_option(tuned.server, SOL_SOCKET, SO_RCVBUF) > size));
}

TEST(check_consumes_nothing)
{
	pid_t child = CHILD({
		struct pair pair = tcp_pair();
		size_t size = fill_connection(pair.client);

		ksu_post("full");
		ksu_await("checked");
		expect_pattern(pair.server, 0, size);
		assert_talks(pair.client, pair.server);
	});

	ksu_await("full");
	ksu_pause(child);
	ksu_post("checked");
	ksu_join(child);
}
