// SPDX-License-Identifier: GPL-2.0
#include <linux/filter.h>
#include <net/if.h>
#include "sockets.h"

static int udp_bound(union address address)
{
	int fd = new_socket(SOCK_DGRAM);

	ASSERT_OK(bind_to(fd, address));
	return fd;
}

static void send_datagram(int fd, union address to, size_t size)
{
	static char buf[65536];

	ksu_fill(buf, size, size);
	ASSERT_EQ(sendto(fd, buf, size, 0, &to.any, sizeof(to)), size);
}

/* Returns the sender. */
static union address expect_datagram(int fd, size_t size)
{
	static char buf[65536];
	union address from = {};

	ASSERT_EQ(recvfrom(fd, buf, sizeof(buf), 0, &from.any, &(socklen_t){ sizeof(from) }), size);
	ksu_verify(buf, size, size);
	return from;
}

TEST_CARRY_FLAVOURS(queued_datagrams)
{
	static const size_t sizes[] = { 10, 0, 1, 4096, 5000, 65000, 3 };
	int fd = udp_bound(loopback(0));
	int senders[] = { udp_bound(loopback(0)), udp_bound(loopback(0)) };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		send_datagram(senders[i % 2], local_address(fd), sizes[i]);
		/* Reading splits the queue in two. */
		if (i == 2)
			expect_datagram(fd, sizes[0]);
	}
	ksu_update();
	ksu_update();
	for (size_t i = 1; i < ARRAY_SIZE(sizes); i++)
		assert_same_address(expect_datagram(fd, sizes[i]), local_address(senders[i % 2]));
	ASSERT_FALSE(events_of(fd) & POLLIN);
	send_datagram(senders[0], local_address(fd), 20);
	expect_datagram(fd, 20);
	ASSERT_ERRNO(bind_to(new_socket(SOCK_DGRAM), local_address(fd)), EADDRINUSE);
}

static size_t peek_control(int fd, char control[static 512])
{
	struct msghdr message = { .msg_control = control, .msg_controllen = 512 };

	memset(control, 0, 512);
	ASSERT_OK(recvmsg(fd, &message, MSG_PEEK));
	return message.msg_controllen;
}

TEST_CARRY_FLAVOURS(control_messages)
{
	static const int ip[] = { IP_PKTINFO, IP_RECVTTL, IP_RECVTOS, IP_RECVORIGDSTADDR };
	static const int ipv6[] = { IPV6_RECVPKTINFO, IPV6_RECVHOPLIMIT, IPV6_RECVTCLASS,
				    IPV6_RECVORIGDSTADDR };
	int fd = udp_bound(address_of("0.0.0.0", "::", 0)), sender = new_socket(SOCK_DGRAM);
	char before[512], after[512];
	size_t size;

	for (size_t i = 0; i < ARRAY_SIZE(ip); i++) {
		set_option(fd, SOL_IP, ip[i], 1);
		if (flavour() != IPV4)
			set_option(fd, SOL_IPV6, ipv6[i], 1);
	}
	set_option(fd, SOL_SOCKET, SO_TIMESTAMPNS, 1);
	set_option(sender, SOL_IP, IP_TOS, 0x28);
	if (flavour() == IPV6)
		set_option(sender, SOL_IPV6, IPV6_TCLASS, 0x28);
	send_datagram(sender, loopback(local_port(fd)), 5);
	size = peek_control(fd, before);
	ASSERT_GT(size, 5 * sizeof(struct cmsghdr));
	ksu_update();
	ASSERT_EQ(peek_control(fd, after), size);
	ASSERT_MEMEQ(after, before, size);
}

TEST_CARRY_FLAVOURS(connected)
{
	int server = udp_bound(loopback(0)), client = new_socket(SOCK_DGRAM);
	union address address;

	ASSERT_OK(connect_to(client, local_address(server)));
	address = local_address(client);
	ksu_update();
	assert_same_address(local_address(client), address);
	assert_same_address(remote_address(client), local_address(server));
	send_datagram(new_socket(SOCK_DGRAM), address, 1);
	send_datagram(server, address, 2);
	expect_datagram(client, 2);
	/* The first finds a route, and the second uses it. */
	for (int i = 0; i < 2; i++) {
		send_text(client, "ping");
		expect_text(server, "ping");
	}
}

TEST_CARRY(pending_error)
{
	int deaf = udp_bound(loopback(0)), fd = new_socket(SOCK_DGRAM);

	ASSERT_OK(connect_to(deaf, local_address(deaf)));
	ASSERT_OK(connect_to(fd, local_address(deaf)));
	send_text(fd, "x");
	WAIT_FOR(events_of(fd) & POLLERR);
	ksu_update();
	ASSERT_EQ(get_option(fd, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
	ASSERT_EQ(get_option(fd, SOL_SOCKET, SO_ERROR), 0);
}

TEST_CARRY(filter)
{
	struct sock_filter only_five_bytes[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_LEN, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 8 + 5, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, ~0U),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	struct sock_fprog program = { ARRAY_SIZE(only_five_bytes), only_five_bytes };
	int fd = udp_bound(loopback(0));

	ASSERT_OK(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)));
	set_option(fd, SOL_SOCKET, SO_LOCK_FILTER, 1);
	ksu_update();
	ksu_update();
	send_datagram(fd, local_address(fd), 4);
	send_datagram(fd, local_address(fd), 5);
	expect_datagram(fd, 5);
	ASSERT_ERRNO(setsockopt(fd, SOL_SOCKET, SO_DETACH_FILTER, &fd, sizeof(fd)), EPERM);
}

TEST_CARRY(reuseport_group)
{
	int group[2];

	for (size_t i = 0; i < ARRAY_SIZE(group); i++) {
		group[i] = new_socket(SOCK_DGRAM);
		set_option(group[i], SOL_SOCKET, SO_REUSEPORT, 1);
		ASSERT_OK(bind_to(group[i], loopback(7020)));
	}
	ksu_update();
	for (int i = 0; i < 64; i++)
		send_datagram(new_socket(SOCK_DGRAM), loopback(7020), 1);
	for (size_t i = 0; i < ARRAY_SIZE(group); i++) {
		expect_datagram(group[i], 1);
		ASSERT_EQ(get_option(group[i], SOL_SOCKET, SO_REUSEADDR), 0);
	}
}

static int change_membership(int fd, union address group, int how)
{
	struct group_req request = { .gr_interface = if_nametoindex("eth0") };

	memcpy(&request.gr_group, &group, sizeof(group));
	return setsockopt(fd, flavour() == IPV4 ? SOL_IP : SOL_IPV6, how, &request, sizeof(request));
}

static void carry_membership(void)
{
	int fd = udp_bound(address_of("0.0.0.0", "::", 0)), sender = new_socket(SOCK_DGRAM);
	union address group = address_of("239.255.7.7", "ff05::7:7", local_port(fd));
	struct ip_mreqn interface = { .imr_ifindex = if_nametoindex("eth0") };

	ASSERT_OK(change_membership(fd, group, MCAST_JOIN_GROUP));
	if (flavour() == IPV4)
		ASSERT_OK(setsockopt(sender, SOL_IP, IP_MULTICAST_IF, &interface, sizeof(interface)));
	else
		set_option(sender, SOL_IPV6, IPV6_MULTICAST_IF, interface.imr_ifindex);
	ksu_update();
	send_datagram(sender, group, 9);
	expect_datagram(fd, 9);
	ASSERT_OK(change_membership(fd, group, MCAST_LEAVE_GROUP));
}

static union address nth_group(int n)
{
	return address_of(ksu_format("239.255.8.%d", n), ksu_format("ff05::8:%x", n), 0);
}

/* They are more than igmp_max_memberships allows by default, and than 4 KiB of options hold. */
static void carry_many_memberships(void)
{
	int fd = new_socket(SOCK_DGRAM), count = 100;

	if (flavour() == IPV4)
		ksu_write_file("/proc/sys/net/ipv4/igmp_max_memberships", "%d", count);
	else
		ksu_at_boot("w /proc/sys/net/core/optmem_max - - - - 4096");
	for (int i = 0; i < count; i++)
		ASSERT_OK(change_membership(fd, nth_group(i), MCAST_JOIN_GROUP));
	ksu_update();

	ASSERT_ERRNO(change_membership(fd, nth_group(count), MCAST_JOIN_GROUP),
		     flavour() == IPV4 ? ENOBUFS : ENOMEM);
	for (int i = 0; i < count; i++)
		ASSERT_OK(change_membership(fd, nth_group(i), MCAST_LEAVE_GROUP));
}

static void __attribute__((constructor)) add_membership(void)
{
	ksu_add_case("many_groups.ipv4", KSU_CASE_CARRY, carry_many_memberships, (void *)IPV4);
	ksu_add_case("many_groups.ipv6", KSU_CASE_CARRY, carry_many_memberships, (void *)IPV6);
	ksu_add_case("multicast.ipv4", KSU_CASE_CARRY, carry_membership, (void *)IPV4);
	ksu_add_case("multicast.ipv6", KSU_CASE_CARRY, carry_membership, (void *)IPV6);
}
