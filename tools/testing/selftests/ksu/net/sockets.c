// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include "sockets.h"

#define PEER_PORT	7000
#define PATTERN_SEED	0x7c9
#define SMALL_BUFFER	32768

union address address_of(const char *ipv4, const char *ipv6, int port)
{
	union address address = {};

	ASSERT_TRUE(ipv4 && ipv6);
	address.any.sa_family = flavour() == IPV4 ? AF_INET : AF_INET6;
	address.in.sin_port = htons(port);
	if (flavour() == MAPPED)
		ipv6 = ksu_format("::ffff:%s", ipv4);
	if (flavour() == IPV4)
		ASSERT_EQ(inet_pton(AF_INET, ipv4, &address.in.sin_addr), 1);
	else
		ASSERT_EQ(inet_pton(AF_INET6, ipv6, &address.in6.sin6_addr), 1);
	return address;
}

union address loopback(int port)
{
	return address_of("127.0.0.1", "::1", port);
}

union address local_address(int fd)
{
	union address address = {};

	ASSERT_OK(getsockname(fd, &address.any, &(socklen_t){ sizeof(address) }));
	return address;
}

union address remote_address(int fd)
{
	union address address = {};

	ASSERT_OK(getpeername(fd, &address.any, &(socklen_t){ sizeof(address) }));
	return address;
}

int local_port(int fd)
{
	return ntohs(local_address(fd).in.sin_port);
}

void assert_same_address(union address a, union address b)
{
	ASSERT_MEMEQ(&a, &b, a.any.sa_family == AF_INET ? sizeof(a.in) : sizeof(a.in6));
}

int new_socket(int type)
{
	return ASSERT_OK(socket(flavour() == IPV4 ? AF_INET : AF_INET6, type, 0));
}

int bind_to(int fd, union address address)
{
	return bind(fd, &address.any, sizeof(address));
}

int connect_to(int fd, union address address)
{
	return connect(fd, &address.any, sizeof(address));
}

void set_option(int fd, int level, int name, int value)
{
	if (setsockopt(fd, level, name, &value, sizeof(value)))
		FAIL("cannot set option %d of level %d", name, level);
}

int get_option(int fd, int level, int name)
{
	int value = 0;

	if (getsockopt(fd, level, name, &value, &(socklen_t){ sizeof(value) }))
		FAIL("cannot get option %d of level %d", name, level);
	return value;
}

int get_ioctl(int fd, unsigned long request)
{
	int value;

	ASSERT_OK(ioctl(fd, request, &value));
	return value;
}

int events_of(int fd)
{
	struct pollfd item = { .fd = fd, .events = POLLIN | POLLOUT | POLLPRI | POLLRDHUP };

	ASSERT_OK(poll(&item, 1, 0));
	return item.revents;
}

struct received receive(int fd, int flags)
{
	struct received received = {};
	struct msghdr message = {
		.msg_name = &received.from, .msg_namelen = sizeof(received.from),
		.msg_iov = &(struct iovec){ received.data, sizeof(received.data) }, .msg_iovlen = 1,
		.msg_control = received.control, .msg_controllen = sizeof(received.control),
	};

	received.size = ASSERT_OK(recvmsg(fd, &message, flags | MSG_DONTWAIT | MSG_TRUNC));
	received.control_size = message.msg_controllen;
	return received;
}

void assert_same_received(struct received a, struct received b)
{
	ASSERT_EQ(a.size, b.size);
	ASSERT_MEMEQ(a.data, b.data, sizeof(a.data));
	ASSERT_MEMEQ(&a.from, &b.from, sizeof(a.from));
	ASSERT_EQ(a.control_size, b.control_size);
	ASSERT_MEMEQ(a.control, b.control, a.control_size);
}

void assert_refused(int fd, const char *reason)
{
	pid_t child = CHILD({
		ASSERT_OK(dup2(fd, 3));
		closefrom(4);
		ksu_idle();
	});

	close(fd);
	WAIT_FOR(ksu_task_state(child) == 'S');
	ksu_assert_refused(child, KSU_BLOCKER_FD, 3, reason);
	ksu_kill(child);
}

struct tcp_info tcp_info_of(int fd)
{
	struct tcp_info info;

	ASSERT_OK(getsockopt(fd, SOL_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) }));
	return info;
}

int tcp_listener(void)
{
	int fd = new_socket(SOCK_STREAM);

	ASSERT_OK(bind_to(fd, loopback(0)));
	ASSERT_OK(listen(fd, 16));
	return fd;
}

int tcp_client(int listener)
{
	int fd = new_socket(SOCK_STREAM);

	ASSERT_OK(connect_to(fd, loopback(local_port(listener))));
	return fd;
}

static void shrink_buffers(int fd)
{
	set_option(fd, SOL_SOCKET, SO_SNDBUF, SMALL_BUFFER);
	set_option(fd, SOL_SOCKET, SO_RCVBUF, SMALL_BUFFER);
	/* Loopback's own segments would be as large as these buffers. */
	set_option(fd, SOL_TCP, TCP_MAXSEG, 1400);
}

static struct pair make_pair(bool small)
{
	struct pair pair = { .client = new_socket(SOCK_STREAM) };
	int listener = tcp_listener();

	if (small) {
		shrink_buffers(listener);
		shrink_buffers(pair.client);
	}
	ASSERT_OK(connect_to(pair.client, local_address(listener)));
	pair.server = ASSERT_OK(accept(listener, NULL, NULL));
	close(listener);
	return pair;
}

struct pair tcp_pair(void)
{
	return make_pair(true);
}

struct pair tcp_tuned_pair(void)
{
	return make_pair(false);
}

static int fresh;

static void *refresh(void *make)
{
	long updates = was_state_restored(0);

	for (int i = 0; !ksu_posted("updated"); i++) {
		int made = i % 50 ? fresh : ((int (*)(void))make)();

		if (was_state_restored(0) == updates)
			fresh = made;
		ksu_post("made");
		ksu_sleep_ms(100);
	}
	return NULL;
}

int update_with_fresh(int (*make)(void))
{
	pthread_t thread = ksu_thread(refresh, make, NULL);

	ksu_await("made");
	ksu_update();
	ksu_post("updated");
	ksu_thread_join(thread);
	return fresh;
}

/* No packet has as many hops left as this asks for. */
void set_deaf(int fd, bool deaf)
{
	if (flavour() == IPV6)
		set_option(fd, SOL_IPV6, IPV6_MINHOPCOUNT, deaf ? 255 : 0);
	else
		set_option(fd, SOL_IP, IP_MINTTL, deaf ? 255 : 0);
}

void reset(int fd)
{
	struct linger at_once = { .l_onoff = 1 };

	ASSERT_OK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once)));
	ASSERT_OK(close(fd));
}

void send_text(int fd, const char *text)
{
	ASSERT_EQ(send(fd, text, strlen(text), MSG_NOSIGNAL), strlen(text));
}

void expect_text(int fd, const char *text)
{
	char got[128] = {};

	ASSERT_EQ(recv(fd, got, strlen(text), MSG_WAITALL), strlen(text));
	ASSERT_STREQ(got, text);
}

void expect_eof(int fd)
{
	ASSERT_EQ(recv(fd, &(char){ 0 }, 1, 0), 0);
}

void assert_talks(int a, int b)
{
	send_text(a, "ping");
	expect_text(b, "ping");
	send_text(b, "pong");
	expect_text(a, "pong");
}

static ssize_t send_some(int fd, size_t offset, size_t size, int flags)
{
	char buf[16384];

	size = size < sizeof(buf) ? size : sizeof(buf);
	ksu_fill_at(buf, size, PATTERN_SEED, offset);
	return send(fd, buf, size, flags | MSG_NOSIGNAL);
}

void send_pattern(int fd, size_t offset, size_t size)
{
	for (size_t end = offset + size; offset < end;)
		offset += ASSERT_OK(send_some(fd, offset, end - offset, 0));
}

void expect_pattern(int fd, size_t offset, size_t size)
{
	char buf[16384];

	while (size) {
		ssize_t got = ASSERT_OK(recv(fd, buf, size < sizeof(buf) ? size : sizeof(buf), 0));

		ASSERT_GT(got, 0);
		ksu_verify_at(buf, got, PATTERN_SEED, offset);
		offset += got;
		size -= got;
	}
}

/* TCP backs off only once it has probed a window that stays shut. */
size_t fill_connection(int fd)
{
	struct ksu_wait wait = {};
	size_t total = 0;
	ssize_t sent;

	do {
		while ((sent = send_some(fd, total, SIZE_MAX, MSG_DONTWAIT)) > 0)
			total += sent;
		ASSERT_EQ(errno, EAGAIN);
		if (tcp_info_of(fd).tcpi_backoff)
			return total;
	} while (ksu_wait_more(&wait));
	FAIL("the connection does not fill");
}

int call_peer(const char *format, ...)
{
	int fd = new_socket(SOCK_STREAM);
	va_list args;

	ASSERT_OK(connect_to(fd, address_of(getenv("KSU_PEER"), getenv("KSU_PEER6"), PEER_PORT)));
	va_start(args, format);
	ASSERT_GT(vdprintf(fd, format, args), 0);
	va_end(args);
	send_text(fd, "\n");
	return fd;
}

char *read_line(int fd)
{
	char line[256];
	size_t len = 0;

	do {
		ASSERT_LT(len, sizeof(line));
		ASSERT_EQ(read(fd, &line[len], 1), 1);
	} while (line[len++] != '\n');
	return strndup(line, len - 1);
}

int peer_saw(int port, const char *key)
{
	int fd = call_peer("saw %d %s", port, key), count = atoi(read_line(fd));

	expect_eof(fd);
	close(fd);
	return count;
}
