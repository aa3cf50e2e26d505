// SPDX-License-Identifier: GPL-2.0
/* Time stamps, and the error queue. */
#include "sockets.h"
#include <linux/errqueue.h>
#include <linux/net_tstamp.h>

static int udp_to_self(void)
{
	int fd = new_socket(SOCK_DGRAM);

	ASSERT_OK(bind_to(fd, loopback(0)));
	ASSERT_OK(connect_to(fd, local_address(fd)));
	return fd;
}

static void *control_of(struct received *received, int level, int type)
{
	struct msghdr message = {
		.msg_control = received->control, .msg_controllen = received->control_size
	};

	for (struct cmsghdr *c = CMSG_FIRSTHDR(&message); c; c = CMSG_NXTHDR(&message, c))
		if (c->cmsg_level == level && c->cmsg_type == type)
			return CMSG_DATA(c);
	FAIL("there is no control message %d of level %d", type, level);
}

static struct received next_report(int fd)
{
	WAIT_FOR(events_of(fd) & POLLERR);
	return receive(fd, MSG_ERRQUEUE);
}

static struct sock_extended_err error_of(struct received report)
{
	void *error = flavour() == IPV4 ? control_of(&report, SOL_IP, IP_RECVERR) :
					  control_of(&report, SOL_IPV6, IPV6_RECVERR);

	return *(struct sock_extended_err *)error;
}

static int64_t stamp_of(struct received report)
{
	struct timespec *stamp = control_of(&report, SOL_SOCKET, SO_TIMESTAMPING);

	return stamp->tv_sec * NSEC_PER_SEC + stamp->tv_nsec;
}

static void ask_for_details(int fd)
{
	set_option(fd, SOL_IP, IP_PKTINFO, 1);
	if (flavour() != IPV4)
		set_option(fd, SOL_IPV6, IPV6_RECVPKTINFO, 1);
}

TEST_CARRY_FLAVOURS(stamps_keep_their_flags_and_key)
{
	const int flags = SOF_TIMESTAMPING_SOFTWARE | SOF_TIMESTAMPING_RX_SOFTWARE |
			  SOF_TIMESTAMPING_TX_SOFTWARE | SOF_TIMESTAMPING_OPT_ID |
			  SOF_TIMESTAMPING_OPT_CMSG;
	struct received first, report, datagram;
	int fd = udp_to_self();
	int64_t paused;

	ask_for_details(fd);
	set_option(fd, SOL_SOCKET, SO_TIMESTAMPING, flags);
	send_text(fd, "0");
	first = next_report(fd);
	send_text(fd, "1");
	datagram = receive(fd, MSG_PEEK);
	paused = ksu_now(CLOCK_REALTIME);
	ksu_update();
	ksu_update();

	ASSERT_EQ(get_option(fd, SOL_SOCKET, SO_TIMESTAMPING), flags);
	assert_same_received(receive(fd, 0), datagram);
	send_text(fd, "2");
	for (int key = 1; key <= 2; key++) {
		report = next_report(fd);
		ASSERT_EQ(error_of(report).ee_origin, SO_EE_ORIGIN_TIMESTAMPING);
		ASSERT_EQ(error_of(report).ee_data, key);
		ASSERT_EQ(report.control_size, first.control_size);
		ASSERT_EQ(report.data[report.size - 1], '0' + key);
		ASSERT_GE(stamp_of(report), stamp_of(first));
		ASSERT_EQ(stamp_of(report) > paused, key == 2);
	}
}

TEST_CARRY(hardware_flags_stay_and_give_software_stamps)
{
	const int flags = SOF_TIMESTAMPING_SOFTWARE | SOF_TIMESTAMPING_RX_SOFTWARE |
			  SOF_TIMESTAMPING_RAW_HARDWARE | SOF_TIMESTAMPING_RX_HARDWARE |
			  SOF_TIMESTAMPING_TX_HARDWARE | SOF_TIMESTAMPING_TX_SOFTWARE |
			  SOF_TIMESTAMPING_OPT_TX_SWHW;
	int fd = udp_to_self();

	set_option(fd, SOL_SOCKET, SO_TIMESTAMPING, flags);
	ksu_update();
	ASSERT_EQ(get_option(fd, SOL_SOCKET, SO_TIMESTAMPING), flags);
	send_text(fd, "0");
	ASSERT_GT(stamp_of(next_report(fd)), 0);
}

#define STREAM_STAMPS (SOF_TIMESTAMPING_SOFTWARE | SOF_TIMESTAMPING_TX_ACK | \
		       SOF_TIMESTAMPING_OPT_ID | SOF_TIMESTAMPING_OPT_TSONLY)

TEST_CARRY_FAMILIES(stream_counts_its_bytes_on)
{
	struct pair pair = tcp_pair();

	set_option(pair.client, SOL_SOCKET, SO_TIMESTAMPING, STREAM_STAMPS);
	send_text(pair.client, "012");
	ASSERT_EQ(error_of(next_report(pair.client)).ee_data, 2);
	ksu_update();
	ksu_update();
	ASSERT_EQ(get_option(pair.client, SOL_SOCKET, SO_TIMESTAMPING), STREAM_STAMPS);
	send_text(pair.client, "345");
	ASSERT_EQ(error_of(next_report(pair.client)).ee_data, 5);
}

TEST(stream_that_is_owed_a_stamp_is_refused)
{
	struct pair pair = tcp_pair();

	set_option(pair.client, SOL_SOCKET, SO_TIMESTAMPING, STREAM_STAMPS);
	set_deaf(pair.server, true);
	send_text(pair.client, "lost");
	assert_refused(pair.client, "time stamps");
}

/* Makes the same error twice, and compares the report that is carried with the other. */
static void carry_error(int fd, void (*cause)(int fd), int origin)
{
	struct received first;

	ask_for_details(fd);
	set_option(fd, SOL_IP, IP_RECVERR, 1);
	if (flavour() != IPV4)
		set_option(fd, SOL_IPV6, IPV6_RECVERR, 1);
	cause(fd);
	first = next_report(fd);
	ASSERT_EQ(error_of(first).ee_origin, origin);
	cause(fd);
	WAIT_FOR(events_of(fd) & POLLERR);
	ksu_update();
	ksu_update();

	assert_same_received(next_report(fd), first);
	ASSERT_FALSE(events_of(fd) & POLLERR);
}

static void send_briefly(int fd)
{
	send_text(fd, "x");
}

/* A connected socket is deaf to others, who are told that the port is unreachable. */
TEST_CARRY_FLAVOURS(unreachable_port)
{
	int fd = new_socket(SOCK_DGRAM);

	ASSERT_OK(connect_to(fd, local_address(udp_to_self())));
	carry_error(fd, send_briefly, flavour() == IPV6 ? SO_EE_ORIGIN_ICMP6 : SO_EE_ORIGIN_ICMP);
}

static void send_too_much(int fd)
{
	static char data[65535];

	ASSERT_ERRNO(send(fd, data, sizeof(data), 0), EMSGSIZE);
}

TEST_CARRY_FLAVOURS(datagram_that_is_too_long)
{
	carry_error(udp_to_self(), send_too_much, SO_EE_ORIGIN_LOCAL);
}
