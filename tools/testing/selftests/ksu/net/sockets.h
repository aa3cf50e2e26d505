/* SPDX-License-Identifier: GPL-2.0 */
/* What the cases of this area share. The kernel draws every port, so none collide. */
#ifndef KSU_SELFTESTS_SOCKETS_H
#define KSU_SELFTESTS_SOCKETS_H

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include "harness.h"

/* How the sockets of a case talk. MAPPED is IPv4 on IPv6 sockets. */
enum flavour { IPV4, IPV6, MAPPED };

static inline enum flavour flavour(void)
{
	return (uintptr_t)ksu_row;
}

/* One case for each flavour. */
#define TEST_FLAVOURS(name, kind)						\
	static void case_##name(void);						\
	static void __attribute__((constructor)) add_##name(void)		\
	{									\
		ksu_add_case(#name ".ipv4", kind, case_##name, (void *)IPV4);	\
		ksu_add_case(#name ".ipv6", kind, case_##name, (void *)IPV6);	\
		ksu_add_case(#name ".mapped", kind, case_##name, (void *)MAPPED); \
	}									\
	static void case_##name(void)

#define TEST_CARRY_FLAVOURS(name) TEST_FLAVOURS(name, KSU_CASE_CARRY)

/* The same for sockets that cannot talk IPv4 if they are of IPv6. */
#define TEST_CARRY_FAMILIES(name)							\
	static void case_##name(void);							\
	static void __attribute__((constructor)) add_##name(void)			\
	{										\
		ksu_add_case(#name ".ipv4", KSU_CASE_CARRY, case_##name, (void *)IPV4);	\
		ksu_add_case(#name ".ipv6", KSU_CASE_CARRY, case_##name, (void *)IPV6);	\
	}										\
	static void case_##name(void)

union address {
	struct sockaddr any;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

/* The address of the case's flavour, out of these two. */
union address address_of(const char *ipv4, const char *ipv6, int port);
union address loopback(int port);
union address local_address(int fd);
union address remote_address(int fd);
int local_port(int fd);
void assert_same_address(union address a, union address b);

int new_socket(int type);
int bind_to(int fd, union address address);
int connect_to(int fd, union address address);
void set_option(int fd, int level, int name, int value);
int get_option(int fd, int level, int name);
int get_ioctl(int fd, unsigned long request);
/* The events of @fd right now. */
int events_of(int fd);

/* All that one recvmsg() reports. @size is the full size, and @data the beginning. */
struct received {
	size_t size, control_size;
	char data[128], control[512];
	struct sockaddr_storage from;
};

/* Does not wait. */
struct received receive(int fd, int flags);
void assert_same_received(struct received a, struct received b);

/* A child that has just @fd is refused with @reason. This closes @fd. */
void assert_refused(int fd, const char *reason);

struct tcp_info tcp_info_of(int fd);
#define tcp_state(fd) (tcp_info_of(fd).tcpi_state)

/* These use the loopback address. */
int tcp_listener(void);
int tcp_client(int listener);

struct pair {
	int client, server;
};

/* A connection with small, fixed buffers, or with those that tune themselves. */
struct pair tcp_pair(void);
struct pair tcp_tuned_pair(void);

/*
 * For state that expires, since minutes may pass in ksu_update(): calls @make
 * every few seconds, updates, and returns its last result from before that.
 */
int update_with_fresh(int (*make)(void));

/* While a TCP socket is deaf, all that arrives for it is lost. */
void set_deaf(int fd, bool deaf);
/* Closes @fd with a reset. */
void reset(int fd);

void send_text(int fd, const char *text);
void expect_text(int fd, const char *text);
void expect_eof(int fd);
void assert_talks(int a, int b);

/* One direction of a connection is a pattern, and these take the offset in it. */
void send_pattern(int fd, size_t offset, size_t size);
void expect_pattern(int fd, size_t offset, size_t size);
/* Sends until the peer's window and the send buffer are full. Returns how much. */
size_t fill_connection(int fd);

/* Connects to the peer outside the guest and gives it a command: see "peer". */
__printf(1, 2) int call_peer(const char *format, ...);
char *read_line(int fd);
/* How many packets of the kind @key the peer has seen about @port of the guest. */
int peer_saw(int port, const char *key);

#endif /* KSU_SELFTESTS_SOCKETS_H */
