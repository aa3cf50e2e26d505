// SPDX-License-Identifier: GPL-2.0
/* Every kind of socket that this kernel can make is carried, or is refused by its name. */
#include <linux/if_packet.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/xattr.h>

#include "sockets.h"

#define PING_RANGE "/proc/sys/net/ipv4/ping_group_range"

static bool is_carried(int family, int type, int protocol)
{
	switch (family) {
	case AF_UNIX:
		return true;
	case AF_NETLINK:
		return protocol != NETLINK_RDMA;
	case AF_PACKET:
		return type != SOCK_PACKET;
	case AF_INET:
	case AF_INET6:
		if (type == SOCK_DGRAM)
			return protocol == IPPROTO_UDP || protocol == IPPROTO_ICMP ||
			       protocol == IPPROTO_ICMPV6;
		return type == SOCK_RAW || (type == SOCK_STREAM && protocol == IPPROTO_TCP);
	}
	return false;
}

/* The kernel's name for the protocol, such as "UDPLITEv6". */
static char *protocol_name(int fd)
{
	static char name[64];

	ASSERT_OK(fgetxattr(fd, "system.sockprotoname", name, sizeof(name)));
	return name;
}

static void check_kind(int family, int type, int protocol)
{
	int fd = socket(family, type, protocol);

	if (fd < 0)
		return;
	ksu_log("family %d, type %d, protocol %d: %s", family, type, protocol, protocol_name(fd));
	if (is_carried(get_option(fd, SOL_SOCKET, SO_DOMAIN), get_option(fd, SOL_SOCKET, SO_TYPE),
		       get_option(fd, SOL_SOCKET, SO_PROTOCOL))) {
		pid_t child = holder_of(fd);

		ksu_pause(child);
		ksu_kill(child);
	} else {
		assert_refused(fd, protocol_name(fd));
	}
}

TEST(every_family)
{
	for (int family = 0; family < AF_MAX; family++)
		for (int type = SOCK_STREAM; type <= SOCK_PACKET; type++)
			check_kind(family, type, 0);
}

/* Alone, because nobody may make a ping socket by default. */
TEST_ALONE(every_ip_protocol)
{
	char *range = ksu_read_file(PING_RANGE);

	ksu_write_file(PING_RANGE, "0 0");
	for (int protocol = 1; protocol <= IPPROTO_MPTCP; protocol++) {
		for (int type = SOCK_STREAM; type <= SOCK_DCCP; type++) {
			/* Raw sockets take any protocol, and are all alike. */
			if (type == SOCK_RAW && protocol != IPPROTO_TCP && protocol != IPPROTO_UDP)
				continue;
			check_kind(AF_INET, type, protocol);
			check_kind(AF_INET6, type, protocol);
		}
	}
	ksu_write_file(PING_RANGE, "%s", range);
}

TEST(every_netlink_protocol)
{
	for (int protocol = 0; protocol < MAX_LINKS; protocol++)
		check_kind(AF_NETLINK, SOCK_RAW, protocol);
}

TEST(packet_ring)
{
	struct tpacket_req ring = { 4096, 1, 4096, 1 };
	int fd = ASSERT_OK(socket(AF_PACKET, SOCK_RAW, 0));
	pid_t child;
	void *map;

	ASSERT_OK(setsockopt(fd, SOL_PACKET, PACKET_RX_RING, &ring, sizeof(ring)));
	map = ASSERT_OK(mmap(NULL, ring.tp_block_size, PROT_READ, MAP_SHARED, fd, 0));
	child = holder_of(fd);
	ksu_assert_refused(child, KSU_BLOCKER_FD, HELD_FD, "PACKET_RX_RING");
	ksu_assert_refused(child, KSU_BLOCKER_MAPPING, map, "cannot be carried");
}
