// SPDX-License-Identifier: GPL-2.0
/* Sockets whose peer is outside the guest, and goes on all through the update. */
#include "sockets.h"

#define BLOCK		3000
#define RESPONSE	100000

static void assert_no_errors_sent(int port)
{
	ASSERT_EQ(peer_saw(port, "reset"), 0);
	ASSERT_EQ(peer_saw(port, "icmp"), 0);
}

static void assert_echoes(int fd)
{
	send_text(fd, "hello");
	expect_text(fd, "hello");
}

/* The peer sends nothing, so the window opens without being asked, and in case of loss again. */
TEST_CARRY_FLAVOURS(window_shuts_and_opens)
{
	int fd = call_peer("echo"), port = local_port(fd);

	assert_echoes(fd);
	ksu_update();
	WAIT_FOR(peer_saw(port, "reopened") > 1);
	assert_echoes(fd);
	assert_no_errors_sent(port);
}

static void read_lines(int fd)
{
	for (;;)
		free(read_line(fd));
}

/* Only the answer to a probe shows that the last of what a peer has sent was lost. */
TEST_CARRY_BUSY(sending_peer_is_probed)
{
	int fd = call_peer("tick");

	free(read_line(fd));
	CHILD(read_lines(fd));
	ksu_update();
	ASSERT_GT(peer_saw(local_port(fd), "probe"), 0);
	assert_no_errors_sent(local_port(fd));
}

TEST_CARRY(addresses_are_announced)
{
	int arp = peer_saw(0, "arp"), advertisements = peer_saw(0, "advertisement");
	int fd = call_peer("echo");

	ksu_update();
	WAIT_FOR(peer_saw(0, "arp") > arp);
	WAIT_FOR(peer_saw(0, "advertisement") > advertisements);
	assert_echoes(fd);
}

static void stream_to(int fd)
{
	size_t offset = 0;

	for (int after = 0; after < 20; after += ksu_posted("updated")) {
		send_pattern(fd, offset, BLOCK);
		offset += BLOCK;
		ksu_sleep_ms(20);
	}
	ASSERT_OK(shutdown(fd, SHUT_WR));
}

static void stream_from(int fd)
{
	size_t offset = 0;

	for (; ASSERT_OK(recv(fd, &(char){ 0 }, 1, MSG_PEEK)); offset += BLOCK) {
		expect_pattern(fd, offset, BLOCK);
		ksu_post("streaming");
	}
	ASSERT_TRUE(ksu_posted("updated"));
}

static void carry_stream(int out, int in)
{
	pid_t writer = CHILD(stream_to(out)), reader = CHILD(stream_from(in));

	ksu_await("streaming");
	ksu_update();
	ksu_post("updated");
	ksu_join(writer);
	ksu_join(reader);
}

TEST_FLAVOURS(stream, KSU_CASE_BUSY)
{
	int fd = call_peer("echo"), port = local_port(fd);

	carry_stream(fd, fd);
	assert_no_errors_sent(port);
}

TEST_CARRY_BUSY(stream_over_loopback)
{
	struct pair pair = tcp_tuned_pair();

	carry_stream(pair.client, pair.server);
}

/* Answers and closes, as a web server does. It is slow enough for a queue to form. */
static void serve(int listener)
{
	static const char response[RESPONSE];

	for (;;) {
		int fd = ASSERT_OK(accept(listener, NULL, NULL));

		expect_text(fd, "request");
		ASSERT_EQ(write(fd, response, sizeof(response)), sizeof(response));
		close(fd);
		ksu_post(ksu_posted("updated") ? "served again" : "served");
		ksu_sleep_ms(100);
	}
}

TEST_FLAVOURS(churn, KSU_CASE_BUSY)
{
	int listener = new_socket(SOCK_STREAM), port = 7030 + flavour(), control;

	ASSERT_OK(bind_to(listener, address_of("0.0.0.0", "::", port)));
	ASSERT_OK(listen(listener, 64));
	CHILD(serve(listener));
	control = call_peer("churn %d %d", port, RESPONSE);
	ksu_await("served");
	ksu_update();
	ksu_post("updated");
	ksu_await("served again");
	send_text(control, "stop\n");
	ASSERT_STREQ(read_line(control), "ok");
	assert_no_errors_sent(port);
}

TEST_FLAVOURS(datagrams_draw_no_error, KSU_CASE_BUSY)
{
	int fd = new_socket(SOCK_DGRAM), port = 7040 + flavour(), control;

	ASSERT_OK(bind_to(fd, address_of("0.0.0.0", "::", port)));
	control = call_peer("datagrams %d", port);
	expect_text(fd, "datagram");
	ksu_update();
	while (events_of(fd) & POLLIN)
		expect_text(fd, "datagram");
	expect_text(fd, "datagram");
	send_text(control, "stop\n");
	ASSERT_STREQ(read_line(control), "ok");
	assert_no_errors_sent(port);
}
