// SPDX-License-Identifier: GPL-2.0
/* Netlink sockets. The job system-daemons has those that need the whole system. */
#include <arpa/inet.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/genetlink.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <poll.h>
#include <stddef.h>
#include <sys/epoll.h>

#include "sockets.h"

/* The kernel reports nothing to these in the guest. One lies beyond the reach of bind(). */
#define QUIET_GROUP	RTNLGRP_PHONET_ROUTE
#define HIGH_GROUP	RTNLGRP_MCTP_IFADDR
#define UEVENT_GROUP	1

static struct sockaddr_nl address(__u32 port, int group)
{
	return (struct sockaddr_nl){ AF_NETLINK, 0, port, group ? 1U << (group - 1) : 0 };
}

static int netlink(int protocol, int group)
{
	int fd = ASSERT_OK(socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK, protocol));
	struct sockaddr_nl own = address(0, group);

	ASSERT_OK(bind(fd, (void *)&own, sizeof(own)));
	return fd;
}

static struct sockaddr_nl name_of_socket(int fd)
{
	struct sockaddr_nl name;

	ASSERT_OK(getsockname(fd, (void *)&name, &(socklen_t){ sizeof(name) }));
	return name;
}

#define port_of(fd) (name_of_socket(fd).nl_pid)

static void connect_to(int fd, __u32 port)
{
	struct sockaddr_nl peer = address(port, 0);

	ASSERT_OK(connect(fd, (void *)&peer, sizeof(peer)));
}

static void ask_for_links(int fd, int flags, __u32 seq)
{
	struct {
		struct nlmsghdr header;
		struct ifinfomsg link;
	} request = {
		{ sizeof(request), RTM_GETLINK, NLM_F_REQUEST | flags, seq },
		{ .ifi_index = !flags },
	};

	ASSERT_EQ(send(fd, &request, sizeof(request), 0), sizeof(request));
}

static void expect_link(int fd, __u32 seq)
{
	struct sockaddr_nl from = address(1, 0);
	struct nlmsghdr header;

	ASSERT_EQ(recvfrom(fd, &header, sizeof(header), 0, (void *)&from,
			   &(socklen_t){ sizeof(from) }), sizeof(header));
	ASSERT_EQ(from.nl_pid, 0);
	ASSERT_EQ(header.nlmsg_type, RTM_NEWLINK);
	ASSERT_EQ(header.nlmsg_seq, seq);
	ASSERT_EQ(header.nlmsg_pid, port_of(fd));
}

static void expect_error(int fd, int error)
{
	ASSERT_ERRNO(recv(fd, NULL, 0, 0), error);
}

TEST_CARRY(client_keeps_its_port_and_answers)
{
	int first = netlink(NETLINK_ROUTE, 0), second = netlink(NETLINK_ROUTE, 0);
	int unbound = ASSERT_OK(socket(AF_NETLINK, SOCK_DGRAM, NETLINK_ROUTE));
	__u32 drawn = port_of(second);

	ask_for_links(second, 0, 1);
	ask_for_links(second, 0, 2);
	ksu_update();
	ksu_update();

	ASSERT_EQ(port_of(first), getpid());
	ASSERT_EQ(port_of(second), drawn);
	ASSERT_EQ(port_of(unbound), 0);
	ask_for_links(second, 0, 3);
	for (int seq = 1; seq <= 3; seq++)
		expect_link(second, seq);
	expect_error(second, EAGAIN);
	ask_for_links(unbound, 0, 4);
	expect_link(unbound, 4);
}

TEST_CARRY(options_hold)
{
	static const int names[] = {
		NETLINK_PKTINFO, NETLINK_BROADCAST_ERROR, NETLINK_NO_ENOBUFS, NETLINK_CAP_ACK,
		NETLINK_EXT_ACK, NETLINK_GET_STRICT_CHK,
	};
	int fds[ARRAY_SIZE(names)];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		fds[i] = netlink(NETLINK_ROUTE, 0);
		set_option(fds[i], SOL_NETLINK, names[i], 1);
	}
	set_option(fds[0], SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20);
	ksu_update();

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		for (size_t j = 0; j < ARRAY_SIZE(names); j++)
			ASSERT_EQ(get_option(fds[i], SOL_NETLINK, names[j]), i == j);
	ASSERT_EQ(get_option(fds[0], SOL_SOCKET, SO_RCVBUF), 128 << 20);
}

/* The kernel gets a copy too, and ignores one that is shorter than a header. */
static void broadcast(int fd, int group, const char *text)
{
	struct sockaddr_nl to = address(0, group);

	ASSERT_OK(sendto(fd, text, strlen(text), 0, (void *)&to, sizeof(to)));
}

TEST_CARRY(listener_hears_of_no_loss)
{
	int listener = netlink(NETLINK_ROUTE, QUIET_GROUP), sender = netlink(NETLINK_ROUTE, 0);
	int epoll = ASSERT_OK(epoll_create1(0));
	struct epoll_event event = { EPOLLIN };
	struct nl_pktinfo info;
	__u64 groups = 0;

	set_option(listener, SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, HIGH_GROUP);
	set_option(listener, SOL_NETLINK, NETLINK_PKTINFO, 1);
	ASSERT_OK(epoll_ctl(epoll, EPOLL_CTL_ADD, listener, &event));
	broadcast(sender, QUIET_GROUP, "x");
	ksu_update();

	ASSERT_EQ(epoll_wait(epoll, &event, 1, 0), 1);
	ASSERT_EQ(event.events, EPOLLIN);
	take(listener, NETLINK_PKTINFO, &info, sizeof(info));
	ASSERT_EQ(info.group, QUIET_GROUP);
	broadcast(sender, QUIET_GROUP, "new");
	hear(listener, "new");
	expect_error(listener, EAGAIN);
	ASSERT_OK(getsockopt(listener, SOL_NETLINK, NETLINK_LIST_MEMBERSHIPS, &groups,
			     &(socklen_t){ sizeof(groups) }));
	ASSERT_EQ(groups, 1ULL << (QUIET_GROUP - 1) | 1ULL << (HIGH_GROUP - 1));
}

/* Other cases change the network too, so this has every group but expects no silence. */
TEST_CARRY(listener_to_every_group_hears_of_no_loss)
{
	int fd = netlink(NETLINK_ROUTE, 0);

	set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, 16 << 20);
	for (int group = 1; group <= RTNLGRP_STATS; group++)
		set_option(fd, SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, group);
	ksu_update();
	ASSERT_EQ(get_option(fd, SOL_SOCKET, SO_ERROR), 0);
}

/* The type of the next message that has these bytes in it, or 0. */
static int next_about(int fd, const void *bytes, size_t size)
{
	static union {
		struct nlmsghdr header;
		char bytes[8192];
	} message;
	ssize_t len;

	while ((len = recv(fd, &message, sizeof(message), 0)) != -1)
		if (memmem(&message, len, bytes, size))
			return message.header.nlmsg_type;
	ASSERT_EQ(errno, EAGAIN);
	return 0;
}

static int next_about_address(int fd, const char *text)
{
	in_addr_t address = inet_addr(text);

	return next_about(fd, &address, sizeof(address));
}

TEST_CARRY(listener_hears_nothing_of_what_is_the_same)
{
	int addresses = netlink(NETLINK_ROUTE, RTNLGRP_IPV4_IFADDR);
	int routes = netlink(NETLINK_ROUTE, RTNLGRP_IPV4_ROUTE);
	int links = netlink(NETLINK_ROUTE, RTNLGRP_LINK);
	int rules = netlink(NETLINK_ROUTE, RTNLGRP_IPV4_RULE);

	ksu_update();
	ksu_update();
	ASSERT_EQ(next_about_address(addresses, "127.0.0.1"), 0);
	ASSERT_EQ(next_about_address(routes, getenv("KSU_GUEST")), 0);
	ASSERT_EQ(next_about(links, "eth0", sizeof("eth0")), 0);
	expect_error(rules, EAGAIN);
}

/* The boot undoes all this. */
TEST_CARRY(listener_hears_what_has_changed)
{
	int addresses = netlink(NETLINK_ROUTE, RTNLGRP_IPV4_IFADDR), links, routes;

	ASSERT_EQ(system("ip address add 192.0.2.201/32 dev lo"), 0);
	ASSERT_EQ(system("ip link set lo alias before"), 0);
	ASSERT_EQ(system("ip route delete broadcast 127.255.255.255 table local"), 0);
	links = netlink(NETLINK_ROUTE, RTNLGRP_LINK);
	routes = netlink(NETLINK_ROUTE, RTNLGRP_IPV4_ROUTE);
	ksu_update();

	ASSERT_EQ(next_about_address(addresses, "192.0.2.201"), RTM_NEWADDR);
	ASSERT_EQ(next_about_address(addresses, "192.0.2.201"), RTM_DELADDR);
	ASSERT_EQ(next_about_address(addresses, "192.0.2.201"), 0);
	ASSERT_EQ(next_about(links, "lo", sizeof("lo")), RTM_NEWLINK);
	ASSERT_EQ(next_about_address(routes, "192.0.2.201"), RTM_DELROUTE);
	ASSERT_EQ(next_about_address(routes, "127.255.255.255"), RTM_NEWROUTE);
}

/* ENOBUFS would deafen named. */
TEST_CARRY(listener_with_a_small_buffer_hears_every_change)
{
	const int nr_rules = 8;
	int fd;

	for (int i = 0; i < nr_rules; i++)
		ASSERT_EQ(system(ksu_format("ip -6 rule add priority %d table 7", 100 + i)), 0);
	fd = netlink(NETLINK_ROUTE, RTNLGRP_IPV6_RULE);
	set_option(fd, SOL_SOCKET, SO_RCVBUF, 1);
	ksu_update();
	for (int i = 0; i < nr_rules; i++)
		ASSERT_EQ(next_about(fd, "", 0), RTM_DELRULE);
	expect_error(fd, EAGAIN);
}

TEST_CARRY(blocked_listener_waits_on)
{
	pid_t child = CHILD({
		int fd = netlink(NETLINK_ROUTE, RTNLGRP_PHONET_IFADDR);

		ASSERT_OK(fcntl(fd, F_SETFL, 0));
		ASSERT_EQ(recv(fd, NULL, 0, MSG_TRUNC), strlen("news"));
	});

	ksu_wait_blocked(child, SYS_recvfrom);
	ksu_pause(child);
	ksu_update();
	ksu_wait_blocked(child, SYS_recvfrom);
	broadcast(netlink(NETLINK_ROUTE, 0), RTNLGRP_PHONET_IFADDR, "news");
	ksu_join(child);
}

/* Uevents begin with their action, and this lets through those that go "offline". */
static void filter_offline(int fd)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 1),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 'f', 0, 1),
		BPF_STMT(BPF_RET | BPF_K, 0xffff),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	struct sock_fprog program = { ARRAY_SIZE(steps), steps };

	ASSERT_OK(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)));
}

/* Other cases may take a CPU offline. */
static void expect_uevent(int fd, const char *first_line)
{
	char text[512];

	do {
		ASSERT_OK(recv(fd, text, sizeof(text), 0));
	} while (!strncmp(text, "offline@/devices/system/", strlen("offline@/devices/system/")));
	ASSERT_STREQ(text, first_line);
}

TEST_CARRY(uevents_old_and_new_pass_the_filter)
{
	int fd = netlink(NETLINK_KOBJECT_UEVENT, 0);

	filter_offline(fd);
	set_option(fd, SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, UEVENT_GROUP);
	ksu_write_file("/sys/class/mem/full/uevent", "offline");
	/* This device is gone after the first update. The second changes none. */
	ASSERT_EQ(system("ip tuntap add ksu-uevent mode tun"), 0);
	ksu_update();
	expect_error(fd, ENOBUFS);
	ksu_update();

	ksu_write_file("/sys/class/mem/zero/uevent", "change");
	ksu_write_file("/sys/class/mem/zero/uevent", "offline");
	expect_uevent(fd, "offline@/devices/virtual/mem/full");
	expect_uevent(fd, "offline@/devices/virtual/mem/zero");
}

TEST_CARRY(messages_between_programs_keep_their_sender)
{
	int receiver = netlink(NETLINK_ROUTE, 0), sender = netlink(NETLINK_ROUTE, 0);
	static char big[100000];
	struct sockaddr_nl from;
	struct ucred cred;

	set_option(receiver, SOL_SOCKET, SO_PASSCRED, 1);
	connect_to(sender, port_of(receiver));
	ksu_join(CHILD(ASSERT_OK(setgid(USER)); say(sender, "x")));
	ksu_fill(big, sizeof(big), 1);
	ASSERT_EQ(write(sender, big, sizeof(big)), sizeof(big));
	ksu_update();

	take(receiver, SCM_CREDENTIALS, &cred, sizeof(cred));
	ASSERT_GT(cred.pid, 0);
	ASSERT_NE(cred.pid, getpid());
	ASSERT_EQ(cred.gid, USER);
	memset(big, 0, sizeof(big));
	ASSERT_EQ(recvfrom(receiver, big, sizeof(big), 0, (void *)&from,
			   &(socklen_t){ sizeof(from) }), sizeof(big));
	ksu_verify(big, sizeof(big), 1);
	ASSERT_EQ(from.nl_pid, port_of(sender));
	say(sender, "new");
	hear(receiver, "new");
}

/* Returns the error that audit answers with. */
static int tell_audit(int fd, int type, const void *data, size_t size)
{
	struct {
		struct nlmsghdr header;
		union {
			char data[64];
			struct nlmsgerr ack;
		};
	} message = { .header = { NLMSG_LENGTH(size), type, NLM_F_REQUEST | NLM_F_ACK } };

	memcpy(message.data, data, size);
	ASSERT_OK(send(fd, &message, message.header.nlmsg_len, 0));
	do {
		ASSERT_OK(recv(fd, &message, sizeof(message), 0));
	} while (message.header.nlmsg_type != NLMSG_ERROR);
	return -message.ack.error;
}

/* This type is logged even while auditing is off. */
static int log_to_audit(int fd, const char *text)
{
	return tell_audit(fd, AUDIT_USER_AVC, text, strlen(text) + 1);
}

static void await_record(int fd, const char *text)
{
	while (!next_about(fd, text, strlen(text)))
		ASSERT_EQ(poll(&(struct pollfd){ fd, POLLIN }, 1, -1), 1);
}

static int audit_listener(void)
{
	int fd = netlink(NETLINK_AUDIT, AUDIT_NLGRP_READLOG);

	/* Other cases cause records too. */
	set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, 16 << 20);
	return fd;
}

/* The devices change in the first update, for the sake of another case. That is no news here. */
TEST_CARRY(audit_listener_hears_old_and_new_records)
{
	int listener = audit_listener(), witness = audit_listener();
	int sender = netlink(NETLINK_AUDIT, 0);

	ASSERT_EQ(log_to_audit(sender, "ksu-before"), 0);
	await_record(witness, "ksu-before");
	ksu_update();
	ksu_update();

	ASSERT_EQ(get_option(listener, SOL_SOCKET, SO_ERROR), 0);
	ASSERT_EQ(log_to_audit(sender, "ksu-after"), 0);
	await_record(listener, "ksu-before");
	await_record(listener, "ksu-after");
}

TEST_CARRY(audit_socket_has_the_rights_of_its_opener)
{
	int of_root = ASSERT_OK(socket(AF_NETLINK, SOCK_RAW, NETLINK_AUDIT)), of_user;

	ASSERT_OK(seteuid(USER));
	of_user = ASSERT_OK(socket(AF_NETLINK, SOCK_RAW, NETLINK_AUDIT));
	ASSERT_OK(seteuid(0));
	ksu_update();

	ASSERT_EQ(log_to_audit(of_root, "ksu-rights"), 0);
	ASSERT_EQ(log_to_audit(of_user, "ksu-rights"), EPERM);
}

static void set_audit_daemon(int fd, pid_t pid)
{
	struct audit_status status = { .mask = AUDIT_STATUS_PID, .pid = pid };

	ASSERT_EQ(tell_audit(fd, AUDIT_SET, &status, sizeof(status)), 0);
}

TEST_ALONE(audit_daemon_is_refused_while_it_is_registered)
{
	int fd = netlink(NETLINK_AUDIT, 0);
	pid_t child = holder_of(dup(fd));

	set_audit_daemon(fd, getpid());
	ksu_assert_refused(child, KSU_BLOCKER_FD, HELD_FD, "socket of the audit daemon");
	set_audit_daemon(fd, 0);
	ksu_pause(child);
}

static void ask_for_family(int fd)
{
	struct {
		struct nlmsghdr header;
		struct genlmsghdr command;
		struct nlattr attribute;
		char name[12];
	} request = {
		{ sizeof(request), GENL_ID_CTRL, NLM_F_REQUEST }, { CTRL_CMD_GETFAMILY, 1 },
		{ NLA_HDRLEN + sizeof(request.name), CTRL_ATTR_FAMILY_NAME }, "tcp_metrics",
	};

	ASSERT_EQ(send(fd, &request, sizeof(request), 0), sizeof(request));
}

/* Every kernel puts the family's name first, and its id after that. */
static int read_family_id(int fd)
{
	struct {
		struct nlmsghdr header;
		struct genlmsghdr command;
		struct nlattr name_attribute;
		char name[12];
		struct nlattr id_attribute;
		__u16 id;
	} reply;

	ASSERT_EQ(recv(fd, &reply, sizeof(reply), 0), sizeof(reply));
	ASSERT_EQ(reply.header.nlmsg_type, GENL_ID_CTRL);
	ASSERT_EQ(reply.id_attribute.nla_type, CTRL_ATTR_FAMILY_ID);
	return reply.id;
}

TEST_CARRY(generic_family_keeps_its_id)
{
	int fd = netlink(NETLINK_GENERIC, 0);

	ask_for_family(fd);
	ksu_update();
	ksu_update();
	ask_for_family(fd);
	ASSERT_EQ(read_family_id(fd), read_family_id(fd));
}

TEST_CARRY(sockets_of_other_protocols_keep_their_replies)
{
	struct nlmsghdr message = { sizeof(message), NLMSG_NOOP, NLM_F_REQUEST | NLM_F_ACK, 7 };
	int fd = netlink(NETLINK_SOCK_DIAG, 0), netfilter = netlink(NETLINK_NETFILTER, 0);
	__u32 port = port_of(netfilter);

	ASSERT_OK(send(fd, &message, sizeof(message), 0));
	ksu_update();
	ASSERT_OK(recv(fd, &message, sizeof(message), 0));
	ASSERT_EQ(message.nlmsg_type, NLMSG_ERROR);
	ASSERT_EQ(message.nlmsg_seq, 7);
	ASSERT_EQ(port_of(netfilter), port);
}

TEST(listeners_of_other_protocols_need_the_whole_system)
{
	assert_refused(netlink(NETLINK_GENERIC, GENL_ID_CTRL), "without the whole system");
	assert_refused(netlink(NETLINK_NETFILTER, NFNLGRP_NFTABLES), "without the whole system");
	assert_refused(netlink(NETLINK_SOCK_DIAG, SKNLGRP_INET_UDP_DESTROY),
		       "without the whole system");
}

TEST(pause_loses_nothing_and_says_nothing)
{
	int fd = netlink(NETLINK_ROUTE, RTNLGRP_PHONET_IFADDR);

	ask_for_links(fd, 0, 1);
	ksu_pause(getpid());
	expect_link(fd, 1);
	expect_error(fd, EAGAIN);
}

/* However few the links, the kernel holds back the dump's end until they have been read. */
TEST_CARRY(dump_is_read_to_its_end)
{
	int fd = netlink(NETLINK_ROUTE, 0);
	struct nlmsghdr header;

	ask_for_links(fd, NLM_F_DUMP, 1);
	ksu_update();
	expect_link(fd, 1);
	do {
		ASSERT_EQ(recv(fd, &header, sizeof(header), 0), sizeof(header));
		ASSERT_EQ(header.nlmsg_seq, 1);
	} while (header.nlmsg_type == RTM_NEWLINK);
	ASSERT_EQ(header.nlmsg_type, NLMSG_DONE);
	expect_error(fd, EAGAIN);
}

TEST_CARRY(processes_talk_over_usersock)
{
	int a = netlink(NETLINK_USERSOCK, 0), b = netlink(NETLINK_USERSOCK, 0);

	connect_to(a, port_of(b));
	say(a, "before");
	ksu_update();
	say(a, "after");
	hear(b, "before");
	hear(b, "after");
}

TEST(dump_that_does_not_fit_is_refused_until_it_has_been_read)
{
	int fd = netlink(NETLINK_ROUTE, 0);
	pid_t child = holder_of(dup(fd));

	set_option(fd, SOL_SOCKET, SO_RCVBUF, 1);
	ask_for_links(fd, NLM_F_DUMP, 1);
	ksu_assert_refused(child, KSU_BLOCKER_FD, HELD_FD, "in the middle of a long dump");
	while (recv(fd, NULL, 0, 0) != -1)
		;
	ksu_pause(child);
}

TEST(peer_that_is_not_kept_is_named)
{
	int peer = netlink(NETLINK_ROUTE, 0), fd = netlink(NETLINK_ROUTE, 0);

	connect_to(fd, port_of(peer));
	assert_refused(fd, ksu_format("netlink peer, port %u, is not kept", port_of(peer)));
}
