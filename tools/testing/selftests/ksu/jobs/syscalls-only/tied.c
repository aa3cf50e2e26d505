// SPDX-License-Identifier: GPL-2.0
/*
 * Ties. "start" leaves a client, which it marks, and a server, which is not kept.
 * "load" is the next boot's server: it binds the names again, restores the
 * client, and looks at what arrives.
 */
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "unix/sockets.c"

#define LOG		"tied.log"
#define CLIENT		"tied.pid"
#define PORT		20010
#define FLOOD_BYTES	(4 << 20)

enum { SHARED_PORT = PORT, IDLE_PORT, UNCLAIMED_PORT };

static struct ksu_tie ties[16];
static size_t nr_ties;

/* The client's descriptors. */
static int stream, flood, waiting, orphaned, datagrams, shared_tcp, shared_unix, fifo;

static void tie(int fd, enum ksu_tie_type type, const char *greeting)
{
	ties[nr_ties++] = (struct ksu_tie){
		.fd = fd,
		.type = type,
		.greeting = (uintptr_t)greeting,
		.greeting_len = strlen(greeting),
	};
}

static struct sockaddr_in loopback(int port)
{
	return (struct sockaddr_in){ AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
}

/* Returns the listener, or -1. */
static int listen_on(int port)
{
	int fd = ASSERT_OK(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
	struct sockaddr_in address = loopback(port);

	return bind(fd, &address, sizeof(address)) ?: listen(fd, 8) ?: fd;
}

static int connect_to(int port)
{
	int fd = ASSERT_OK(socket(AF_INET, SOCK_STREAM, 0));
	struct sockaddr_in address = loopback(port);

	return connect(fd, &address, sizeof(address)) ?: fd;
}

static int dial_as_user(int type, const char *name)
{
	int fd;

	ASSERT_OK(seteuid(USER));
	fd = dial(type, name);
	ASSERT_OK(seteuid(0));
	return fd;
}

static int converse(int listener, const char *name, const char *greeting)
{
	int fd = dial_as_user(SOCK_STREAM, name);

	tie(ASSERT_OK(accept(listener, NULL, NULL)), KSU_TIE_REDELIVER, greeting);
	return fd;
}

static int pipe_with(const char *text)
{
	int ends[2];

	ASSERT_OK(pipe(ends));
	ASSERT_EQ(write(ends[1], text, strlen(text)), strlen(text));
	close(ends[1]);
	return ends[0];
}

static void open_redelivered(void)
{
	int listener = bound(SOCK_STREAM, "server"), exited;

	stream = converse(listener, "server", "stream:");
	say(stream, "read");
	hear(ties[0].fd, "read");
	say(stream, "unread");
	pass(stream, pipe_with("in the stream"));
	flood = converse(listener, "server", "flood:");
	exited = converse(listener, "server", "exited:");
	say(exited, "last words");
	close(exited);
	waiting = dial_as_user(SOCK_STREAM, "server");
	say(waiting, "waiting");
	tie(listener, KSU_TIE_REDELIVER, "");
	listener = bound(SOCK_STREAM, "@ksu-gone");
	orphaned = converse(listener, "@ksu-gone", "");
	close(listener);

	tie(bound(SOCK_DGRAM, ksu_format("%s/datagrams", getcwd(NULL, 0))), KSU_TIE_REDELIVER, "");
	datagrams = dial(SOCK_DGRAM, "datagrams");
	say(datagrams, "first");
	pass(datagrams, pipe_with("in a datagram"));
}

static void open_held(void)
{
	shared_tcp = ASSERT_OK(listen_on(SHARED_PORT));
	shared_unix = bound(SOCK_STREAM, "shared");
	ASSERT_OK(mkfifo("fifo", 0600));
	tie(ASSERT_OK(dup(shared_tcp)), KSU_TIE_HOLD, "");
	tie(ASSERT_OK(dup(shared_unix)), KSU_TIE_HOLD, "");
	tie(ASSERT_OK(listen_on(IDLE_PORT)), KSU_TIE_HOLD, "");
	tie(ASSERT_OK(listen_on(UNCLAIMED_PORT)), KSU_TIE_HOLD, "");
	tie(ASSERT_OK(open("fifo", O_RDONLY | O_NONBLOCK)), KSU_TIE_HOLD, "");
	fifo = ASSERT_OK(open("fifo", O_WRONLY));
}

static void keep_only(bool tied)
{
	for (int fd = STDERR_FILENO + 1; fd < 64; fd++) {
		bool is_tied = false;

		for (size_t i = 0; i < nr_ties; i++)
			is_tied |= ties[i].fd == fd;
		if (is_tied != tied)
			close(fd);
	}
	ASSERT_OK(setsid());
	ASSERT_OK(dup2(ASSERT_OK(open("/dev/null", O_RDONLY)), STDIN_FILENO));
	ASSERT_OK(dup2(ASSERT_OK(open(LOG, O_WRONLY | O_CREAT | O_APPEND, 0644)), STDOUT_FILENO));
	ASSERT_OK(dup2(STDOUT_FILENO, STDERR_FILENO));
}

static void *write_flood(void *unused)
{
	static char data[FLOOD_BYTES];

	ksu_fill(data, sizeof(data), 1);
	ASSERT_EQ(write(flood, data, sizeof(data)), sizeof(data));
	return NULL;
}

/* It sleeps through the update in epoll_wait(), and its thread in write(). */
static void client(void)
{
	struct epoll_event event = { EPOLLIN };
	pthread_t thread;
	int epoll;
	pid_t tid;

	keep_only(false);
	thread = ksu_thread(write_flood, NULL, &tid);
	ksu_wait_blocked(tid, SYS_write);
	epoll = ASSERT_OK(epoll_create1(0));
	ASSERT_OK(epoll_ctl(epoll, EPOLL_CTL_ADD, stream, &event));
	ASSERT_EQ(epoll_wait(epoll, &event, 1, -1), 1);

	ASSERT_EQ(event.events, EPOLLIN);
	ASSERT_EQ(was_state_restored(0), 1);
	hear(stream, "answer");
	say(stream, "later");
	say(datagrams, "later");
	ASSERT_ERRNO(send(orphaned, "x", 1, MSG_NOSIGNAL), EPIPE);
	ASSERT_EQ(write(fifo, "x", 1), 1);
	ksu_thread_join(thread);
	dprintf(STDOUT_FILENO, "passed");
	ksu_idle();
}

static void start(void)
{
	pid_t pid, server;
	struct ksu_save_attr attr = {
		.pids = (uintptr_t)&pid,
		.nr_pids = 1,
		.ties = (uintptr_t)ties,
		.tie_size = sizeof(ties[0]),
	};

	closefrom(STDERR_FILENO + 1);
	umask(0);
	open_redelivered();
	open_held();
	server = CHILD(keep_only(true); ksu_idle());
	pid = CHILD(client());
	ksu_wait_blocked(server, SYS_pause);
	ksu_wait_blocked(pid, SYS_epoll_wait);
	ksu_write_file(CLIENT, "%d", pid);
	for (size_t i = 0; i < nr_ties; i++)
		ties[i].pid = server;
	attr.nr_ties = nr_ties;
	ASSERT_OK(enable_save_state(&attr, sizeof(attr), 0));
}

static void expect(int fd, const char *text)
{
	char buf[64] = "";

	ASSERT_EQ(recv(fd, buf, strlen(text), MSG_WAITALL), strlen(text));
	ASSERT_STREQ(buf, text);
}

static void expect_pipe(int fd, const char *text)
{
	char buf[64] = "";

	ASSERT_OK(read(take_file(fd), buf, sizeof(buf) - 1));
	ASSERT_STREQ(buf, text);
}

/* They come in no particular order, and are told by their first letters. */
static void accept_all(int listener, int *by_letter)
{
	for (int i = 0; i < 4; i++) {
		int fd = ASSERT_OK(accept(listener, NULL, NULL));
		unsigned char letter;
		struct ucred peer;

		ASSERT_OK(getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }));
		ASSERT_EQ(peer.uid, USER);
		ASSERT_EQ(recv(fd, &letter, 1, MSG_PEEK | MSG_DONTWAIT), 1);
		by_letter[letter] = fd;
	}
	ASSERT_EQ(poll(&(struct pollfd){ listener, POLLIN }, 1, 0), 0);
}

static void check_redelivered(int listener, int inbox)
{
	static char data[FLOOD_BYTES];
	int fds[256] = {};

	accept_all(listener, fds);
	expect(fds['e'], "exited:last words");
	hear(fds['e'], "");
	expect(fds['w'], "waiting");
	expect(fds['s'], "stream:unread");
	expect_pipe(fds['s'], "in the stream");
	say(fds['s'], "answer");
	expect(fds['s'], "later");

	expect(inbox, "first");
	expect_pipe(inbox, "in a datagram");
	expect(inbox, "later");

	expect(fds['f'], "flood:");
	ASSERT_EQ(recv(fds['f'], data, sizeof(data), MSG_WAITALL), sizeof(data));
	ksu_verify(data, sizeof(data), 1);
}

static void assert_shared(pid_t pid, int fd)
{
	char *link = ksu_format("/proc/self/fd/%d", fd);

	ASSERT_EQ(system(ksu_format("readlink /proc/%d/fd/* | grep -qxF \"$(readlink %s)\"", pid,
				    link)), 0);
}

static void check_held(pid_t pid)
{
	int early = ASSERT_OK(connect_to(IDLE_PORT)), fd;

	say(early, "early");
	ksu_join(CHILD(ASSERT_OK(setuid(USER)); ASSERT_ERRNO(listen_on(IDLE_PORT), EADDRINUSE)));
	fd = ASSERT_OK(listen_on(IDLE_PORT));
	ASSERT_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
	expect(ASSERT_OK(accept(fd, NULL, NULL)), "early");
	ASSERT_ERRNO(listen_on(IDLE_PORT), EADDRINUSE);

	assert_shared(pid, ASSERT_OK(dup(ASSERT_OK(listen_on(SHARED_PORT)))));
	assert_shared(pid, bound(SOCK_STREAM, "shared"));

	ASSERT_EQ(load_saved_state(NULL, 0, KSU_LOAD_RELEASE), 1);
	ASSERT_ERRNO(connect_to(UNCLAIMED_PORT), ECONNREFUSED);
	ASSERT_ERRNO(open("fifo", O_WRONLY | O_NONBLOCK), ENXIO);
}

static void load(void)
{
	pid_t pid = atoi(ksu_read_file(CLIENT));
	int listener, inbox;

	alarm(KSU_WAIT_SECONDS);
	ASSERT_OK(unlink("server"));
	ASSERT_OK(unlink("datagrams"));
	listener = bound(SOCK_STREAM, "server");
	inbox = bound(SOCK_DGRAM, "datagrams");
	ASSERT_EQ(load_saved_state(NULL, 0, 0), 0);

	check_redelivered(listener, inbox);
	WAIT_FOR(*ksu_read_file(LOG));
	ASSERT_STREQ(ksu_read_file(LOG), "passed");
	check_held(pid);
	ASSERT_OK(kill(pid, SIGKILL));
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "start"))
		start();
	else
		load();
	return EXIT_SUCCESS;
}
