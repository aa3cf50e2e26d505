// SPDX-License-Identifier: GPL-2.0
/* Packet sockets. Each case has an Ethernet type of its own. */
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include "sockets.h"

enum { QUEUE_TYPE = 0x7a00, COOKED_TYPE, LATE_TYPE, GONE_TYPE, UNBOUND_TYPE };

static struct sockaddr_ll link_address(const char *link, int type)
{
	return (struct sockaddr_ll){
		.sll_family = AF_PACKET, .sll_protocol = htons(type),
		.sll_ifindex = if_nametoindex(link), .sll_halen = ETH_ALEN,
	};
}

static int packet_socket(int kind, const char *link, int type)
{
	struct sockaddr_ll address = link_address(link, type);
	int fd = ASSERT_OK(socket(AF_PACKET, kind | SOCK_NONBLOCK, 0));

	ASSERT_OK(bind(fd, (void *)&address, sizeof(address)));
	return fd;
}

static struct sockaddr_ll binding_of(int fd)
{
	struct sockaddr_ll address = {};

	ASSERT_OK(getsockname(fd, (void *)&address, &(socklen_t){ sizeof(address) }));
	return address;
}

static void send_frame(const char *link, int type, const char *text)
{
	struct sockaddr_ll to = link_address(link, type);
	int fd = ASSERT_OK(socket(AF_PACKET, SOCK_DGRAM, 0));

	ASSERT_EQ(sendto(fd, text, strlen(text), 0, (void *)&to, sizeof(to)), strlen(text));
	close(fd);
}

static struct received next(int fd, int flags)
{
	WAIT_FOR(events_of(fd) & POLLIN);
	return receive(fd, flags);
}

/* The filter drops a frame whose text begins with '-', and cuts the others short. */
static void carry_queue(int kind, int type, int header)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, header),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, '-', 0, 1),
		BPF_STMT(BPF_RET | BPF_K, 0),
		BPF_STMT(BPF_RET | BPF_K, header + 5),
	};
	struct sock_fprog filter = { ARRAY_SIZE(code), code };
	int fd = packet_socket(kind, "lo", type);
	struct tpacket_stats stats;
	struct received first, last;

	ASSERT_OK(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)));
	set_option(fd, SOL_SOCKET, SO_LOCK_FILTER, 1);
	set_option(fd, SOL_PACKET, PACKET_AUXDATA, 1);
	/* A peek would not do, because the kernel overwrites the frame's length in it. */
	send_frame("lo", type, "twin frame");
	first = next(fd, 0);
	ASSERT_GT(first.control_size, sizeof(struct tpacket_auxdata));
	send_frame("lo", type, "twin frame");
	WAIT_FOR(events_of(fd) & POLLIN);
	ksu_update();
	ksu_update();

	send_frame("lo", type, "-dropped");
	send_frame("lo", type, "third frame");
	assert_same_received(next(fd, 0), first);
	last = next(fd, 0);
	ASSERT_EQ(last.size, header + 5);
	ASSERT_MEMEQ(last.data + header, "third", 5);
	ASSERT_OK(getsockopt(fd, SOL_PACKET, PACKET_STATISTICS, &stats,
			     &(socklen_t){ sizeof(stats) }));
	ASSERT_EQ(stats.tp_packets, 3);
}

TEST_CARRY(queued_frames)
{
	carry_queue(SOCK_RAW, QUEUE_TYPE, ETH_HLEN);
}

TEST_CARRY(queued_frames_without_their_headers)
{
	carry_queue(SOCK_DGRAM, COOKED_TYPE, 0);
}

TEST_CARRY(socket_on_all_interfaces)
{
	int fd = ASSERT_OK(socket(AF_PACKET, SOCK_DGRAM, htons(UNBOUND_TYPE)));
	struct received stamped;

	set_option(fd, SOL_SOCKET, SO_TIMESTAMPNS, 1);
	send_frame("lo", UNBOUND_TYPE, "stamped");
	stamped = next(fd, MSG_PEEK);
	ksu_update();

	assert_same_received(next(fd, 0), stamped);
	ASSERT_EQ(binding_of(fd).sll_ifindex, 0);
	send_frame("lo", UNBOUND_TYPE, "hello");
	ASSERT_EQ(next(fd, 0).size, 5);
}

TEST_CARRY(options)
{
	static const int values[][2] = {
		{ PACKET_IGNORE_OUTGOING, 1 }, { PACKET_LOSS, 1 }, { PACKET_ORIGDEV, 1 },
		{ PACKET_QDISC_BYPASS, 1 }, { PACKET_RESERVE, 12 }, { PACKET_TIMESTAMP, 16 },
		{ PACKET_TX_HAS_OFF, 1 }, { PACKET_VERSION, TPACKET_V3 },
	};
	int fd = ASSERT_OK(socket(AF_PACKET, SOCK_RAW, 0));

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		set_option(fd, SOL_PACKET, values[i][0], values[i][1]);
	ksu_update();
	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		ASSERT_EQ(get_option(fd, SOL_PACKET, values[i][0]), values[i][1]);
}

static bool is_member(void)
{
	return strstr(ksu_read_file("/proc/net/dev_mcast"), "0180c200007a");
}

static void change_membership(int fd, const char *link, int how)
{
	struct packet_mreq request = {
		if_nametoindex(link), PACKET_MR_MULTICAST, ETH_ALEN, { 1, 0x80, 0xc2, 0, 0, 0x7a }
	};

	ASSERT_OK(setsockopt(fd, SOL_PACKET, how, &request, sizeof(request)));
}

static void add_pair(const char *link)
{
	ASSERT_EQ(system(ksu_format("ip link add %1$s up type veth peer name %1$s-peer", link)), 0);
	ASSERT_EQ(system(ksu_format("ip link set %s-peer up", link)), 0);
}

static bool hears_peer(int fd)
{
	send_frame("late-peer", LATE_TYPE, "hello");
	return events_of(fd) & POLLIN;
}

/* The interface is deleted again, so that the devices do not change in a later update. */
TEST_CARRY(socket_waits_for_its_interface)
{
	int fd;

	add_pair("late");
	fd = packet_socket(SOCK_DGRAM, "late", LATE_TYPE);
	change_membership(fd, "late", PACKET_ADD_MEMBERSHIP);
	change_membership(fd, "late", PACKET_ADD_MEMBERSHIP);
	ksu_update();

	ASSERT_FALSE(is_member());
	add_pair("late");
	WAIT_FOR(hears_peer(fd));
	ASSERT_EQ(get_option(fd, SOL_SOCKET, SO_ERROR), 0);
	ASSERT_EQ(binding_of(fd).sll_ifindex, if_nametoindex("late"));
	change_membership(fd, "late", PACKET_DROP_MEMBERSHIP);
	ASSERT_TRUE(is_member());
	change_membership(fd, "late", PACKET_DROP_MEMBERSHIP);
	ASSERT_FALSE(is_member());
	ASSERT_EQ(system("ip link delete late"), 0);
}

TEST_CARRY(interface_that_was_gone_stays_gone)
{
	int fd;

	add_pair("gone");
	fd = packet_socket(SOCK_RAW, "gone", GONE_TYPE);
	ASSERT_EQ(system("ip link delete gone"), 0);
	ksu_update();

	ASSERT_EQ(get_option(fd, SOL_SOCKET, SO_ERROR), ENETDOWN);
	ASSERT_EQ(binding_of(fd).sll_ifindex, -1);
	ASSERT_EQ(binding_of(fd).sll_protocol, htons(GONE_TYPE));
}

TEST(packet_states_are_refused)
{
	int fd = packet_socket(SOCK_RAW, "lo", GONE_TYPE);

	set_option(fd, SOL_PACKET, PACKET_FANOUT, GONE_TYPE);
	assert_refused(fd, "PACKET_FANOUT");

	fd = ASSERT_OK(socket(AF_PACKET, SOCK_RAW, 0));
	set_option(fd, SOL_PACKET, PACKET_VNET_HDR, 1);
	assert_refused(fd, "PACKET_VNET_HDR");
}
