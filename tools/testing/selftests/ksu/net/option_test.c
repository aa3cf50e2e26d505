// SPDX-License-Identifier: GPL-2.0
/* Socket options, and the sockets that are refused. */
#include <linux/filter.h>
#include <linux/net_tstamp.h>
#include <netinet/udp.h>
#include <sched.h>
#include <sys/stat.h>
#include "sockets.h"

struct option_value {
	int level, name, value;
};

static const struct option_value common_options[] = {
	{ SOL_IP, IP_TOS, 0x10 },
	{ SOL_IP, IP_TTL, 33 },
	{ SOL_IP, IP_FREEBIND, 1 },
	{ SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DONT },
	{ SOL_IP, IP_RECVERR, 1 },
	{ SOL_IP, IP_TRANSPARENT, 1 },
	{ SOL_SOCKET, SO_BROADCAST, 1 },
	{ SOL_SOCKET, SO_KEEPALIVE, 1 },
	{ SOL_SOCKET, SO_MARK, 77 },
	{ SOL_SOCKET, SO_MAX_PACING_RATE, 1000000 },
	{ SOL_SOCKET, SO_OOBINLINE, 1 },
	{ SOL_SOCKET, SO_PRIORITY, 0 },
	{ SOL_SOCKET, SO_RCVBUFFORCE, 3000000 },
	{ SOL_SOCKET, SO_RCVLOWAT, 2 },
	{ SOL_SOCKET, SO_REUSEADDR, 1 },
	{ SOL_SOCKET, SO_SNDBUF, 50000 },
	{ SOL_SOCKET, SO_TIMESTAMPNS, 1 },
	{},
};

static const struct option_value ipv6_options[] = {
	{ SOL_IPV6, IPV6_AUTOFLOWLABEL, 0 },
	{ SOL_IPV6, IPV6_DONTFRAG, 1 },
	{ SOL_IPV6, IPV6_RECVERR, 1 },
	{ SOL_IPV6, IPV6_RECVPKTINFO, 1 },
	{ SOL_IPV6, IPV6_TCLASS, 0x20 },
	{ SOL_IPV6, IPV6_UNICAST_HOPS, 44 },
	{},
};

static const struct option_value tcp_options[] = {
	{ SOL_TCP, TCP_INQ, 1 },
	{ SOL_TCP, TCP_KEEPCNT, 4 },
	{ SOL_TCP, TCP_KEEPIDLE, 500 },
	{ SOL_TCP, TCP_KEEPINTVL, 7 },
	{ SOL_TCP, TCP_LINGER2, 9 },
	{ SOL_TCP, TCP_NODELAY, 1 },
	{ SOL_TCP, TCP_NOTSENT_LOWAT, 4096 },
	{ SOL_TCP, TCP_SYNCNT, 3 },
	{ SOL_TCP, TCP_THIN_LINEAR_TIMEOUTS, 1 },
	{ SOL_TCP, TCP_USER_TIMEOUT, 900000 },
	{},
};

static const struct option_value listener_options[] = {
	{ SOL_TCP, TCP_CORK, 1 },
	{ SOL_TCP, TCP_DEFER_ACCEPT, 30 },
	{ SOL_TCP, TCP_FASTOPEN, 5 },
	{ SOL_TCP, TCP_MAXSEG, 1000 },
	{ SOL_TCP, TCP_WINDOW_CLAMP, 20000 },
	{},
};

static const struct option_value udp_options[] = {
	{ SOL_IP, IP_MULTICAST_LOOP, 0 },
	{ SOL_IP, IP_MULTICAST_TTL, 5 },
	{ SOL_IP, IP_PKTINFO, 1 },
	{ SOL_SOCKET, SO_NO_CHECK, 1 },
	{ SOL_SOCKET, SO_PEEK_OFF, 3 },
	{ SOL_UDP, UDP_GRO, 1 },
	{ SOL_UDP, UDP_SEGMENT, 1200 },
	{},
};

static void set_options(int fd, const struct option_value *option)
{
	for (; option->name; option++)
		set_option(fd, option->level, option->name, option->value);
}

static const int levels[] = { SOL_SOCKET, SOL_IP, SOL_IPV6, SOL_TCP, SOL_UDP };

#define NR_OPTIONS (ARRAY_SIZE(levels) * 128)

/* Every option that can be read, whether KSU knows it or not, but for those that move. */
static char **describe(int fd)
{
	static const struct option_value moving[] = {
		{ SOL_SOCKET, SO_COOKIE }, { SOL_SOCKET, SO_INCOMING_CPU },
		{ SOL_SOCKET, SO_MEMINFO }, { SOL_SOCKET, SO_NETNS_COOKIE },
		{ SOL_IP, IP_MTU }, { SOL_IP, IP_MULTICAST_TTL }, { SOL_IP, IP_PKTOPTIONS },
		{ SOL_IPV6, IPV6_2292PKTOPTIONS }, { SOL_IPV6, IPV6_MTU },
		{ SOL_IPV6, IPV6_MULTICAST_HOPS }, { SOL_IPV6, IPV6_MULTICAST_IF },
		{ SOL_IPV6, IPV6_PATHMTU }, { SOL_TCP, TCP_INFO }, { SOL_TCP, TCP_QUICKACK },
		{ SOL_TCP, TCP_TIMESTAMP }, { SOL_TCP, TCP_ZEROCOPY_RECEIVE },
	};
	char **texts = calloc(NR_OPTIONS, sizeof(*texts));

	for (size_t i = 0; i < NR_OPTIONS; i++) {
		int level = levels[i / 128], name = i % 128;
		uint64_t value[2] = {};
		bool moves = false;

		for (size_t j = 0; j < ARRAY_SIZE(moving); j++)
			moves |= moving[j].level == level && moving[j].name == name;
		if (!moves && !getsockopt(fd, level, name, value, &(socklen_t){ sizeof(value) }))
			texts[i] = ksu_format("%d/%d=%lx,%lx", level, name, value[0], value[1]);
	}
	return texts;
}

/* Kernels differ in which options they can read, but not in those that the case sets. */
static void assert_same_options(char **before, char **after)
{
	int common = 0;

	for (size_t i = 0; i < NR_OPTIONS; i++) {
		if (!before[i] || !after[i])
			continue;
		ASSERT_STREQ(after[i], before[i]);
		common++;
	}
	ASSERT_GT(common, 64);
}

static void set_common_options(int fd)
{
	struct timeval timeout = { .tv_sec = 1000, .tv_usec = 500000 };
	struct linger linger = { .l_onoff = 1, .l_linger = 3 };

	set_options(fd, common_options);
	if (flavour() != IPV4)
		set_options(fd, ipv6_options);
	ASSERT_OK(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)));
	ASSERT_OK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)));
	ASSERT_OK(setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", 2));
}

TEST_CARRY_FLAVOURS(options)
{
	struct pair pair = tcp_pair();
	int listener = tcp_listener(), udp = new_socket(SOCK_DGRAM);
	int fds[] = { pair.client, pair.server, listener, udp, new_socket(SOCK_STREAM),
		      new_socket(SOCK_DGRAM) };
	char **before[ARRAY_SIZE(fds)];

	set_common_options(pair.client);
	set_options(pair.client, tcp_options);
	ASSERT_OK(setsockopt(pair.client, SOL_TCP, TCP_CONGESTION, "reno", 4));
	set_common_options(listener);
	set_options(listener, listener_options);
	set_common_options(udp);
	set_options(udp, udp_options);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		before[i] = describe(fds[i]);
	ksu_update();
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		assert_same_options(before[i], describe(fds[i]));
	ASSERT_EQ(get_option(udp, SOL_IP, IP_MULTICAST_TTL), 5);
	assert_talks(pair.client, pair.server);
}

TEST_CARRY(owner)
{
	int fd = tcp_listener();
	struct stat st;

	ASSERT_OK(fchown(fd, 1234, 5678));
	ASSERT_OK(fchmod(fd, 0640));
	ksu_update();
	ASSERT_OK(fstat(fd, &st));
	ASSERT_EQ(st.st_uid, 1234);
	ASSERT_EQ(st.st_gid, 5678);
	ASSERT_EQ(st.st_mode, S_IFSOCK | 0640);
}

static int socket_with(int type, int level, int name, const void *value, size_t size)
{
	int fd = new_socket(type);

	ASSERT_OK(setsockopt(fd, level, name, value, size));
	return fd;
}

#define SOCKET_WITH(type, level, name, ...) \
	socket_with(type, level, name, &(__VA_ARGS__), sizeof(__VA_ARGS__))

TEST(options_are_refused)
{
	struct sock_filter accept_all = BPF_STMT(BPF_RET | BPF_K, 0xffff);
	struct sock_fprog program = { 1, &accept_all };
	struct tcp_md5sig key = { .tcpm_addr.ss_family = AF_INET, .tcpm_keylen = 1 };
	int fd;

	assert_refused(SOCKET_WITH(SOCK_STREAM, SOL_SOCKET, SO_ZEROCOPY, (int){ 1 }), "SO_ZEROCOPY");
	assert_refused(SOCKET_WITH(SOCK_DGRAM, SOL_SOCKET, SO_TXTIME,
				   (struct sock_txtime){ CLOCK_MONOTONIC }), "SO_TXTIME");
	assert_refused(SOCKET_WITH(SOCK_STREAM, SOL_TCP, TCP_REPAIR, (int){ 1 }), "repair mode");
	assert_refused(SOCKET_WITH(SOCK_STREAM, SOL_TCP, TCP_FASTOPEN_KEY, "fifteen letters"),
		       "TCP_FASTOPEN_KEY");
	assert_refused(SOCKET_WITH(SOCK_STREAM, SOL_TCP, TCP_MD5SIG, key), "MD5");
	assert_refused(SOCKET_WITH(SOCK_STREAM, SOL_IP, IP_OPTIONS, "\1\1\1"), "IP_OPTIONS");

	fd = SOCKET_WITH(SOCK_DGRAM, SOL_SOCKET, SO_REUSEPORT, (int){ 1 });
	ASSERT_OK(setsockopt(fd, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof(program)));
	assert_refused(fd, "reuseport program");
}

TEST(udp_states_are_refused)
{
	int fd = new_socket(SOCK_DGRAM), sink = new_socket(SOCK_DGRAM);
	struct ip_mreq_source source = {
		.imr_interface.s_addr = htonl(INADDR_LOOPBACK),
		.imr_sourceaddr.s_addr = htonl(INADDR_LOOPBACK),
	};

	ASSERT_OK(bind_to(sink, loopback(0)));
	ASSERT_OK(connect_to(fd, local_address(sink)));
	ASSERT_EQ(send(fd, "x", 1, MSG_MORE), 1);
	assert_refused(fd, "corked");

	source.imr_multiaddr.s_addr = inet_addr("232.1.1.1");
	assert_refused(SOCKET_WITH(SOCK_DGRAM, SOL_IP, IP_ADD_SOURCE_MEMBERSHIP, source),
		       "multicast source filter");
}

TEST(other_sockets_are_refused)
{
	int own = ASSERT_OK(open("/proc/self/ns/net", O_RDONLY)), fd;

	assert_refused(ASSERT_OK(socket(AF_PACKET, SOCK_PACKET, 0)), "PACKET");
	ASSERT_OK(unshare(CLONE_NEWNET));
	fd = new_socket(SOCK_STREAM);
	ASSERT_OK(setns(own, CLONE_NEWNET));
	assert_refused(fd, "another network namespace");
}

TEST_FLAVOURS(local_peer_is_refused, KSU_CASE_PLAIN)
{
	int listener = tcp_listener();

	assert_refused(tcp_pair().client, "on this machine and is not kept");
	assert_refused(tcp_client(listener), "on this machine and is not kept");
	listener = tcp_listener();
	tcp_client(listener);
	WAIT_FOR(events_of(listener) & POLLIN);
	assert_refused(listener, "on this machine and is not kept");
}
