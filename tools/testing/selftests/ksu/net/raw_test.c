// SPDX-License-Identifier: GPL-2.0
/* Raw IP sockets and ping sockets. Each case has a protocol or an ident of its own. */
#include <assert.h>
#include <net/if.h>
#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip_icmp.h>
#include "sockets.h"

/* This is in <linux/icmp.h>, which cannot be included beside the C library's headers. */
#define ICMP_FILTER	1

#define PING_RANGE	"/proc/sys/net/ipv4/ping_group_range"

enum { QUEUE_PROTOCOL = 240, HEADER_PROTOCOL, CHECKSUM_PROTOCOL, GROUP_PROTOCOL, IDLE_PROTOCOL };

static int family(void)
{
	return flavour() == IPV4 ? AF_INET : AF_INET6;
}

static int raw(int protocol)
{
	return ASSERT_OK(socket(family(), SOCK_RAW | SOCK_NONBLOCK, protocol));
}

static void send_to(int fd, union address to, const void *data, size_t size)
{
	ASSERT_EQ(sendto(fd, data, size, 0, &to.any, sizeof(to)), size);
}

static struct received next(int fd)
{
	WAIT_FOR(events_of(fd) & POLLIN);
	return receive(fd, 0);
}

static void ask_for_details(int fd)
{
	static const int ip[] = { IP_RECVTTL, IP_RECVTOS, IP_RECVORIGDSTADDR };
	static const int ipv6[] = { IPV6_RECVHOPLIMIT, IPV6_RECVPKTINFO, IPV6_RECVORIGDSTADDR };

	for (size_t i = 0; i < ARRAY_SIZE(ip); i++)
		if (flavour() == IPV4)
			set_option(fd, SOL_IP, ip[i], 1);
		else
			set_option(fd, SOL_IPV6, ipv6[i], 1);
	set_option(fd, SOL_SOCKET, SO_TIMESTAMPNS, 1);
}

TEST_CARRY_FAMILIES(queued_packets)
{
	int fd = raw(QUEUE_PROTOCOL), header = flavour() == IPV4 ? sizeof(struct iphdr) : 0;
	struct received first;
	char large[9000];

	ksu_fill(large, sizeof(large), 1);
	ask_for_details(fd);
	ASSERT_OK(bind_to(fd, loopback(0)));
	ASSERT_OK(connect_to(fd, loopback(0)));
	send_text(fd, "first");
	send_to(fd, loopback(0), large, sizeof(large));
	WAIT_FOR(events_of(fd) & POLLIN);
	first = receive(fd, MSG_PEEK);
	ASSERT_GT(first.control_size, 4 * sizeof(struct cmsghdr));
	ksu_update();
	ksu_update();

	send_text(fd, "third");
	assert_same_received(next(fd), first);
	ASSERT_EQ(next(fd).size, header + sizeof(large));
	ASSERT_MEMEQ(next(fd).data + header, "third", 5);
	ASSERT_FALSE(events_of(fd) & POLLIN);
}

TEST_CARRY(header_is_included)
{
	struct iphdr header = {
		.version = 4, .ihl = 5, .ttl = 7, .protocol = HEADER_PROTOCOL,
		.daddr = htonl(INADDR_LOOPBACK),
	};
	int fd = raw(HEADER_PROTOCOL), always = raw(IPPROTO_RAW), never = raw(IPPROTO_RAW);

	set_option(fd, SOL_IP, IP_HDRINCL, 1);
	set_option(fd, SOL_IP, IP_NODEFRAG, 1);
	set_option(never, SOL_IP, IP_HDRINCL, 0);
	ksu_update();

	ASSERT_EQ(get_option(fd, SOL_IP, IP_NODEFRAG), 1);
	ASSERT_EQ(get_option(always, SOL_IP, IP_HDRINCL), 1);
	ASSERT_EQ(get_option(never, SOL_IP, IP_HDRINCL), 0);
	send_to(fd, loopback(0), &header, sizeof(header));
	memcpy(&header, next(fd).data, sizeof(header));
	ASSERT_EQ(header.ttl, 7);
}

TEST_CARRY(ipv6_checksum_and_source)
{
	struct in6_pktinfo source = { IN6ADDR_LOOPBACK_INIT, if_nametoindex("lo") };
	int fd;

	ksu_row = (void *)IPV6;
	fd = raw(CHECKSUM_PROTOCOL);
	set_option(fd, SOL_IPV6, IPV6_CHECKSUM, 2);
	ASSERT_OK(setsockopt(fd, SOL_IPV6, IPV6_PKTINFO, &source, sizeof(source)));
	ksu_update();

	ASSERT_EQ(get_option(fd, SOL_IPV6, IPV6_CHECKSUM), 2);
	send_to(fd, loopback(0), "ab\0\0", 4);
	ASSERT_NE(memcmp(next(fd).data, "ab\0\0", 4), 0);
}

TEST_CARRY_FAMILIES(icmp_filter)
{
	int fd = raw(flavour() == IPV4 ? IPPROTO_ICMP : IPPROTO_ICMPV6);
	int level = flavour() == IPV4 ? SOL_RAW : SOL_ICMPV6;
	socklen_t size = flavour() == IPV4 ? sizeof(uint32_t) : sizeof(struct icmp6_filter);
	struct icmp6_filter before, after;

	static_assert(ICMP_FILTER == ICMP6_FILTER);
	ksu_fill(&before, size, 2);
	ASSERT_OK(setsockopt(fd, level, ICMP_FILTER, &before, size));
	ksu_update();
	ASSERT_OK(getsockopt(fd, level, ICMP_FILTER, &after, &size));
	ASSERT_MEMEQ(&after, &before, size);
}

TEST_CARRY_FAMILIES(multicast_membership)
{
	union address group = address_of("239.255.9.9", "ff05::9:9", 0);
	struct group_req request = { .gr_interface = if_nametoindex("eth0") };
	int fd = raw(GROUP_PROTOCOL), level = flavour() == IPV4 ? SOL_IP : SOL_IPV6;

	memcpy(&request.gr_group, &group, sizeof(group));
	ASSERT_OK(setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "eth0", 5));
	ASSERT_OK(setsockopt(fd, level, MCAST_JOIN_GROUP, &request, sizeof(request)));
	ksu_update();

	send_to(fd, group, "hello", 5);
	ASSERT_GE(next(fd).size, 5);
	ASSERT_OK(setsockopt(fd, level, MCAST_LEAVE_GROUP, &request, sizeof(request)));
}

/* dhcpcd sends through such a socket, and never reads it. */
TEST_CARRY(raw_socket_for_udp)
{
	int fd = raw(IPPROTO_UDP), udp = new_socket(SOCK_DGRAM);

	ASSERT_OK(bind_to(udp, loopback(0)));
	ksu_update();
	while (events_of(fd) & POLLIN)
		receive(fd, 0);
	send_to(udp, local_address(udp), "x", 1);
	ASSERT_EQ(next(udp).size, 1);
	ASSERT_TRUE(events_of(fd) & POLLIN);
}

static void send_echo(int fd, int sequence)
{
	struct icmphdr request = { flavour() == IPV4 ? ICMP_ECHO : ICMP6_ECHO_REQUEST };

	request.un.echo.sequence = htons(sequence);
	send_to(fd, loopback(0), &request, sizeof(request));
}

static void expect_reply(struct received reply, int ident, int sequence)
{
	const struct icmphdr *header = (void *)reply.data;

	ASSERT_EQ(ntohs(header->un.echo.id), ident);
	ASSERT_EQ(ntohs(header->un.echo.sequence), sequence);
}

/* The next boot lets nobody create a ping socket, and must go on doing so. */
TEST_CARRY_FAMILIES(ping_keeps_its_ident)
{
	int protocol = flavour() == IPV4 ? IPPROTO_ICMP : IPPROTO_ICMPV6, fd, unused, ident;
	struct received first;

	ksu_write_file(PING_RANGE, "0 0");
	fd = ASSERT_OK(socket(family(), SOCK_DGRAM, protocol));
	unused = ASSERT_OK(socket(family(), SOCK_DGRAM, protocol));
	ask_for_details(fd);
	send_echo(fd, 1);
	ident = local_port(fd);
	WAIT_FOR(events_of(fd) & POLLIN);
	first = receive(fd, MSG_PEEK);
	ksu_update();
	ksu_update();

	ASSERT_ERRNO(socket(family(), SOCK_DGRAM, protocol), EACCES);
	send_echo(fd, 2);
	assert_same_received(next(fd), first);
	expect_reply(next(fd), ident, 2);
	send_echo(unused, 3);
	ASSERT_NE(local_port(unused), ident);
	expect_reply(next(unused), local_port(unused), 3);
}

TEST(raw_states_are_refused)
{
	union address to = loopback(0);
	int fd = raw(IDLE_PROTOCOL);

	ASSERT_EQ(sendto(fd, "x", 1, MSG_MORE, &to.any, sizeof(to)), 1);
	assert_refused(fd, "corked");

	fd = raw(IDLE_PROTOCOL);
	set_option(fd, SOL_IP, IP_ROUTER_ALERT, 1);
	assert_refused(fd, "multicast routing or alerts");
}
