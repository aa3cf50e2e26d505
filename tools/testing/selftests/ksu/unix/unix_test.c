// SPDX-License-Identifier: GPL-2.0
/* Unix sockets: names, peers, queues and the files that they carry. */
#include <grp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "sockets.h"

#ifndef SO_PASSPIDFD
#define SO_PASSPIDFD	76
#define SCM_PIDFD	4
#endif

static void assert_name(struct name *name, const char *text)
{
	struct name expected = name_of(text);

	ASSERT_EQ(name->len, expected.len);
	ASSERT_MEMEQ(&name->addr, &expected.addr, name->len);
}

TEST_CARRY(full_stream_keeps_its_bytes)
{
	static char buf[1 << 20];
	ssize_t sent;
	int pair[2];

	ASSERT_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	ksu_fill(buf, sizeof(buf), 1);
	sent = ASSERT_OK(send(pair[0], buf, sizeof(buf), MSG_DONTWAIT));
	ASSERT_EQ(read(pair[1], buf, 7), 7);
	ksu_update();
	ASSERT_EQ(poll(&(struct pollfd){ pair[0], POLLOUT }, 1, 0), 0);
	ksu_update();

	ASSERT_EQ(recv(pair[1], buf, sizeof(buf), MSG_DONTWAIT), sent - 7);
	ksu_verify_at(buf, sent - 7, 1, 7);
	say(pair[1], "back");
	hear(pair[0], "back");
}

TEST_CARRY(packets_keep_their_boundaries)
{
	static char big[150000];
	int pair[2];

	ASSERT_OK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair));
	ksu_fill(big, sizeof(big), 2);
	say(pair[0], "one");
	say(pair[0], "");
	ASSERT_EQ(write(pair[0], big, sizeof(big)), sizeof(big));
	ksu_update();

	hear(pair[1], "one");
	hear(pair[1], "");
	memset(big, 0, sizeof(big));
	ASSERT_EQ(read(pair[1], big, sizeof(big)), sizeof(big));
	ksu_verify(big, sizeof(big), 2);
}

TEST_CARRY(datagram_names_a_sender_that_has_closed)
{
	int server = bound(SOCK_DGRAM, "server"), client = bound(SOCK_DGRAM, "@ksu-gone");
	struct name to = name_of("server"), from = { .len = sizeof(from.addr) };
	char byte;

	ASSERT_EQ(sendto(client, "x", 1, 0, (void *)&to.addr, to.len), 1);
	close(client);
	ksu_update();

	ASSERT_EQ(recvfrom(server, &byte, 1, MSG_DONTWAIT, (void *)&from.addr, &from.len), 1);
	assert_name(&from, "@ksu-gone");
	bound(SOCK_DGRAM, "@ksu-gone");
	say(dial(SOCK_DGRAM, "server"), "new");
	hear(server, "new");
}

static void listener_holds(int type, const char *text)
{
	int listener = bound(type, text), client = dial(type, text);
	int accepted = ASSERT_OK(accept(listener, NULL, NULL));
	struct name name = { .len = sizeof(name.addr) };

	say(dial(type, text), "waiting");
	ksu_update();
	ASSERT_OK(getpeername(client, (void *)&name.addr, &name.len));
	assert_name(&name, text);
	say(client, "old");
	hear(accepted, "old");

	say(dial(type, text), "new");
	hear(ASSERT_OK(accept(listener, NULL, NULL)), "waiting");
	hear(ASSERT_OK(accept(listener, NULL, NULL)), "new");
}

TEST_CARRY(listener_on_disk)
{
	listener_holds(SOCK_STREAM, "socket");
}

TEST_CARRY(listener_with_abstract_name)
{
	listener_holds(SOCK_STREAM, "@ksu-listener");
}

TEST_CARRY(packet_listener_on_disk)
{
	listener_holds(SOCK_SEQPACKET, "socket");
}

TEST_CARRY(packet_listener_with_abstract_name)
{
	listener_holds(SOCK_SEQPACKET, "@ksu-listener");
}

TEST_CARRY(listener_on_tmpfs)
{
	struct stat st;

	ASSERT_OK(mkdir("/run/ksu-unix", 0755));
	umask(0117);
	listener_holds(SOCK_STREAM, "/run/ksu-unix/socket");
	ASSERT_OK(stat("/run/ksu-unix/socket", &st));
	ASSERT_EQ(st.st_mode, S_IFSOCK | 0660);
}

TEST_CARRY(datagrams_to_an_abstract_name)
{
	int server = bound(SOCK_DGRAM, "@ksu-datagrams"), client = dial(SOCK_DGRAM, "@ksu-datagrams");

	say(client, "one");
	say(client, "two");
	ksu_update();

	say(client, "three");
	say(dial(SOCK_DGRAM, "@ksu-datagrams"), "four");
	hear(server, "one");
	hear(server, "two");
	hear(server, "three");
	hear(server, "four");
}

static void assert_peer(int fd, pid_t pid, uid_t uid)
{
	struct ucred cred;
	socklen_t len = sizeof(cred);

	ASSERT_OK(getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &cred, &len));
	ASSERT_EQ(cred.pid, pid);
	ASSERT_EQ(cred.uid, uid);
}

TEST_CARRY(unaccepted_connections_name_their_users)
{
	int listener = bound(SOCK_STREAM, "@ksu-users"), fd;
	pid_t gone = CHILD(ASSERT_OK(setuid(USER)); say(dial(SOCK_STREAM, "@ksu-users"), "gone"));

	ksu_join(gone);
	say(dial(SOCK_STREAM, "@ksu-users"), "here");
	ksu_update();
	ksu_update();

	fd = ASSERT_OK(accept(listener, NULL, NULL));
	assert_peer(fd, gone, USER);
	hear(fd, "gone");
	hear(fd, "");
	fd = ASSERT_OK(accept(listener, NULL, NULL));
	assert_peer(fd, getpid(), 0);
	hear(fd, "here");
}

TEST_CARRY(both_ends_know_their_peer)
{
	int listener = bound(SOCK_STREAM, "@ksu-peers"), accepted;
	gid_t groups[2], own[] = { USER, USER + 1 };
	pid_t parent = getpid(), child;

	child = CHILD({
		int fd;

		ASSERT_OK(setgroups(ARRAY_SIZE(own), own));
		ASSERT_OK(setuid(USER));
		fd = dial(SOCK_STREAM, "@ksu-peers");
		ksu_await("updated");
		assert_peer(fd, parent, 0);
	});
	accepted = ASSERT_OK(accept(listener, NULL, NULL));
	ksu_update();

	assert_peer(accepted, child, USER);
	ASSERT_OK(getsockopt(accepted, SOL_SOCKET, SO_PEERGROUPS, groups,
			     &(socklen_t){ sizeof(groups) }));
	ASSERT_MEMEQ(groups, own, sizeof(own));
	assert_peer(dial(SOCK_STREAM, "@ksu-peers"), parent, 0);
	ksu_post("updated");
	ksu_join(child);
}

TEST_CARRY(message_brings_a_pidfd)
{
	int pair[2], pidfd;

	ksu_require("SO_PASSPIDFD");
	ASSERT_OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
	set_option(pair[1], SOL_SOCKET, SO_PASSPIDFD, 1);
	say(pair[0], "x");
	ksu_update();

	take(pair[1], SCM_PIDFD, &pidfd, sizeof(pidfd));
	ASSERT_EQ(atoi(ksu_field(ksu_read_file("/proc/self/fdinfo/%d", pidfd), "Pid")), getpid());
}

TEST_CARRY(message_keeps_its_credentials)
{
	struct ucred cred;
	int pair[2];
	pid_t sender;

	ASSERT_OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
	ASSERT_OK(setsockopt(pair[1], SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)));
	sender = CHILD(ASSERT_OK(setuid(USER)); say(pair[0], "x"));
	ksu_join(sender);
	ksu_update();

	take(pair[1], SCM_CREDENTIALS, &cred, sizeof(cred));
	ASSERT_EQ(cred.pid, sender);
	ASSERT_EQ(cred.uid, USER);
}

TEST_CARRY(files_that_exist_only_in_flight)
{
	int outer[2], inner[2], ends[2];
	char byte;

	ASSERT_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, outer));
	ASSERT_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, inner));
	ASSERT_OK(pipe(ends));
	ASSERT_EQ(write(ends[1], "p", 1), 1);
	pass(inner[0], ends[0]);
	pass(outer[0], inner[1]);
	ksu_update();

	ASSERT_EQ(read(take_file(take_file(outer[1])), &byte, 1), 1);
	ASSERT_EQ(byte, 'p');
}

/* Only the garbage collector can close a socket that is in its own queue. */
TEST_CARRY(cycle_in_flight_is_collected)
{
	int pair[2], ends[2];

	ASSERT_OK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair));
	ASSERT_OK(pipe(ends));
	pass(pair[0], ends[1]);
	pass(pair[0], ASSERT_OK(dup(pair[1])));
	ksu_update();

	ASSERT_EQ(poll(&(struct pollfd){ ends[0] }, 1, 0), 0);
	close(pair[1]);
	close(pair[0]);
	/* The close of any Unix socket sets it going. */
	WAIT_FOR(!close(socket(AF_UNIX, SOCK_DGRAM, 0)) && poll(&(struct pollfd){ ends[0] }, 1, 0));
}

TEST_CARRY(file_waits_in_an_unaccepted_connection)
{
	int listener = bound(SOCK_STREAM, "socket"), ends[2];
	char byte;

	ASSERT_OK(pipe(ends));
	pass(dial(SOCK_STREAM, "socket"), ends[1]);
	ksu_update();

	ASSERT_EQ(write(take_file(ASSERT_OK(accept(listener, NULL, NULL))), "p", 1), 1);
	ASSERT_EQ(read(ends[0], &byte, 1), 1);
}

TEST_CARRY(closed_datagram_peer_refuses)
{
	int pair[2];

	ASSERT_OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
	close(pair[1]);
	ksu_update();
	ASSERT_ERRNO(send(pair[0], "x", 1, 0), ECONNREFUSED);
}

TEST_CARRY(closed_peer_resets_once)
{
	int pair[2];
	char byte;

	ASSERT_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	say(pair[0], "unread");
	close(pair[1]);
	ksu_update();

	ASSERT_ERRNO(read(pair[0], &byte, 1), ECONNRESET);
	hear(pair[0], "");
	ASSERT_ERRNO(send(pair[0], "x", 1, MSG_NOSIGNAL), EPIPE);
}

/* What this kernel says of a socket that has come through no update. */
static int mark_outlasts_its_byte(void)
{
	int pair[2];
	char byte;

	ASSERT_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	ASSERT_EQ(send(pair[0], "!", 1, MSG_OOB), 1);
	ASSERT_EQ(recv(pair[1], &byte, 1, MSG_OOB), 1);
	return sockatmark(pair[1]);
}

TEST_CARRY(half_closed_stream_with_an_urgent_byte)
{
	int pair[2];
	char byte;

	ASSERT_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	ASSERT_EQ(send(pair[0], "ab!", 3, MSG_OOB), 3);
	ASSERT_OK(shutdown(pair[0], SHUT_WR));
	ksu_update();

	ASSERT_EQ(recv(pair[1], &byte, 1, MSG_OOB), 1);
	ASSERT_EQ(byte, '!');
	ksu_update();
	hear(pair[1], "ab");
	ASSERT_EQ(sockatmark(pair[1]), mark_outlasts_its_byte());
	say(pair[1], "open");
	hear(pair[0], "open");
}

TEST_CARRY(epoll_sees_old_and_new_data)
{
	int epoll = ASSERT_OK(epoll_create1(0)), pair[2];
	struct epoll_event event = { .events = EPOLLIN };

	ASSERT_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	ASSERT_OK(epoll_ctl(epoll, EPOLL_CTL_ADD, pair[1], &event));
	say(pair[0], "old");
	ksu_update();

	ASSERT_EQ(epoll_wait(epoll, &event, 1, 0), 1);
	ASSERT_EQ(event.events, EPOLLIN);
	hear(pair[1], "old");
	ASSERT_EQ(epoll_wait(epoll, &event, 1, 0), 0);
	say(pair[0], "new");
	ASSERT_EQ(epoll_wait(epoll, &event, 1, 0), 1);
}

TEST_CARRY(syslog_reaches_the_new_journal)
{
	int fd = dial(SOCK_DGRAM, "/dev/log");

	ksu_update();
	say(fd, "<14>ksu-unix: carried");
	ASSERT_EQ(system("journalctl --sync && journalctl -b -t ksu-unix | grep -q carried"), 0);
}

TEST(peer_that_is_not_kept_is_named)
{
	int pair[2];
	pid_t child;

	ASSERT_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	child = CHILD(close(pair[0]); ksu_post("ready"); ksu_idle());
	close(pair[1]);
	say(pair[0], "queued");
	ksu_await("ready");
	ksu_assert_refused(child, KSU_BLOCKER_FD, pair[1], ksu_format("pid %d ", getpid()));
}

TEST(listener_that_is_not_kept_is_named)
{
	bound(SOCK_STREAM, "socket");
	assert_refused(dial(SOCK_STREAM, "socket"), ksu_format("belongs to pid %d ", getpid()));
}

TEST(name_shared_with_an_outsider_is_refused)
{
	int listener = bound(SOCK_STREAM, "socket");

	ksu_assert_refused(CHILD(ksu_idle()), KSU_BLOCKER_FD, listener, "named Unix socket");
}

TEST(pause_consumes_nothing)
{
	int pair[2];

	ASSERT_OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
	pass(pair[0], ASSERT_OK(open("/dev/null", O_RDONLY)));
	say(pair[0], "after");
	ksu_pause(getpid());

	ASSERT_OK(fcntl(take_file(pair[1]), F_GETFL));
	hear(pair[1], "after");
}
