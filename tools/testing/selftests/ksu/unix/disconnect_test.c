// SPDX-License-Identifier: GPL-2.0
/*
 * Permits to close connections: what they cover, and how long they last. The job
 * syscalls-only has the update itself, which needs a peer outside the case.
 */
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "sockets.h"

#define ANY_SOCKET -1

static struct ksu_blocker blocker;

/* Marks or checks @root, with one permit unless @pid is 0. The first blocker goes to @blocker. */
static long save(__u32 flags, pid_t root, pid_t pid, int fd)
{
	struct ksu_disconnect disconnect = { pid, fd };
	struct ksu_save_attr attr = {
		.pids = (uintptr_t)&root,
		.nr_pids = !!root,
		.blockers = (uintptr_t)&blocker,
		.nr_blockers = 1,
		.blocker_size = sizeof(blocker),
		.disconnects = (uintptr_t)&disconnect,
		.nr_disconnects = !!pid,
		.disconnect_size = sizeof(disconnect),
	};

	return enable_save_state(&attr, sizeof(attr), flags);
}

#define check(root, pid, fd) save(KSU_SAVE_CHECK, root, pid, fd)

/* Returns one end, and leaves the other in @peer. */
static int unix_pair(int *peer)
{
	int pair[2];

	ASSERT_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	*peer = pair[1];
	return pair[0];
}

/* Returns the listener, with @peer in its queue. */
static int tcp_listener(int *peer, bool deferred)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int listener = ASSERT_OK(socket(AF_INET, SOCK_STREAM, 0));

	set_option(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, deferred * 1000);
	ASSERT_OK(bind(listener, &address, sizeof(address)));
	ASSERT_OK(listen(listener, 1));
	ASSERT_OK(getsockname(listener, &address, &(socklen_t){ sizeof(address) }));
	*peer = ASSERT_OK(socket(AF_INET, SOCK_STREAM, 0));
	ASSERT_OK(connect(*peer, &address, sizeof(address)));
	return listener;
}

static int tcp_pair(int *peer)
{
	return ASSERT_OK(accept(tcp_listener(peer, false), NULL, NULL));
}

static int borrow(pid_t holder)
{
	int pidfd = ASSERT_OK(syscall(SYS_pidfd_open, holder, 0));

	return ASSERT_OK(syscall(SYS_pidfd_getfd, pidfd, HELD_FD, 0));
}

static void assert_talks(int from, int to)
{
	char byte;

	ASSERT_EQ(write(from, "x", 1), 1);
	ASSERT_EQ(read(to, &byte, 1), 1);
}

static void assert_needs_permit(pid_t holder)
{
	ASSERT_EQ(check(holder, 0, 0), 1);
	ASSERT_EQ(blocker.pid, holder);
	ASSERT_EQ(blocker.fd, HELD_FD);
	ASSERT_EQ(blocker.flags, KSU_BLOCKER_DISCONNECTABLE);
}

static pid_t permit_lifts_blocker(int fd)
{
	pid_t holder = holder_of(fd);

	assert_needs_permit(holder);
	ASSERT_EQ(check(holder, holder, HELD_FD), 0);
	ASSERT_EQ(check(holder, holder, ANY_SOCKET), 0);
	assert_needs_permit(holder);
	return holder;
}

TEST(dry_run_leaves_connections_alone)
{
	int (*const pairs[])(int *peer) = { unix_pair, tcp_pair };

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		int peer, end = borrow(permit_lifts_blocker(pairs[i](&peer)));

		assert_talks(peer, end);
		assert_talks(end, peer);
	}
}

TEST(listener_stands_for_its_queue)
{
	int listener = bound(SOCK_STREAM, "socket"), peer;

	dial(SOCK_STREAM, "socket");
	permit_lifts_blocker(listener);
	permit_lifts_blocker(tcp_listener(&peer, false));
	permit_lifts_blocker(tcp_listener(&peer, true));
}

TEST(pipe_must_be_named)
{
	pid_t holder;
	int ends[2];

	ASSERT_OK(pipe(ends));
	holder = holder_of(ends[1]);
	assert_needs_permit(holder);
	ASSERT_EQ(check(holder, holder, ANY_SOCKET), 1);
	ASSERT_EQ(check(holder, holder, HELD_FD), 0);
	assert_talks(borrow(holder), ends[0]);
}

TEST(process_stands_for_its_descendants_only)
{
	int peer, own = unix_pair(&peer), other = unix_pair(&peer);
	pid_t child, parent;

	parent = CHILD({
		ksu_write_file("child", "%d", holder_of(other));
		ASSERT_OK(dup2(own, HELD_FD));
		closefrom(HELD_FD + 1);
		ksu_idle();
	});
	ksu_wait_blocked(parent, SYS_pause);
	child = atoi(ksu_read_file("child"));

	ASSERT_EQ(check(parent, parent, ANY_SOCKET), 0);
	ASSERT_EQ(check(parent, child, ANY_SOCKET), 1);
	ASSERT_EQ(blocker.pid, parent);
	ASSERT_EQ(check(parent, parent, HELD_FD), 1);
	ASSERT_EQ(blocker.pid, child);
}

TEST(other_blockers_stay)
{
	int peer, fd = tcp_pair(&peer);
	pid_t holder;

	set_option(fd, SOL_SOCKET, SO_ZEROCOPY, 1);
	holder = holder_of(fd);
	ASSERT_EQ(check(holder, holder, HELD_FD), 1);
	ASSERT_CONTAINS(blocker.reason, "SO_ZEROCOPY");
	ASSERT_EQ(blocker.flags, 0);
}

TEST(permits_that_name_nothing)
{
	int peer;
	pid_t holder = holder_of(unix_pair(&peer));

	ASSERT_ERRNO(check(holder, INT_MAX, ANY_SOCKET), ESRCH);
	ASSERT_ERRNO(check(holder, -1, ANY_SOCKET), ESRCH);
	ASSERT_ERRNO(check(holder, getpid(), peer), ECHILD);
	ASSERT_ERRNO(check(holder, holder, HELD_FD + 1), EBADF);
	ASSERT_ERRNO(check(holder, holder, -2), EBADF);
	ASSERT_ERRNO(check(holder, holder, STDIN_FILENO), ENOTSOCK);
	ASSERT_ERRNO(save(KSU_SAVE_UNMARK, holder, holder, HELD_FD), EINVAL);
	ASSERT_ERRNO(save(KSU_SAVE_REFUSAL, 0, holder, HELD_FD), EINVAL);
}

TEST(sizes_and_pointers)
{
	int peer;
	pid_t holder = holder_of(unix_pair(&peer));
	struct {
		struct ksu_disconnect known;
		uint64_t future;
	} permits[] = { { { holder, ANY_SOCKET } }, { { holder, HELD_FD } } };
	struct ksu_save_attr attr = {
		.pids = (uintptr_t)&holder,
		.nr_pids = 1,
		.nr_disconnects = ARRAY_SIZE(permits),
		.disconnect_size = sizeof(permits[0]),
	};

	ASSERT_ERRNO(enable_save_state(&attr, sizeof(attr), KSU_SAVE_CHECK), EFAULT);
	attr.disconnects = (uintptr_t)permits;
	ASSERT_EQ(enable_save_state(&attr, sizeof(attr), KSU_SAVE_CHECK), 0);
	permits[1].future = 1;
	ASSERT_ERRNO(enable_save_state(&attr, sizeof(attr), KSU_SAVE_CHECK), E2BIG);
	attr.disconnect_size = sizeof(struct ksu_disconnect) - 1;
	ASSERT_ERRNO(enable_save_state(&attr, sizeof(attr), KSU_SAVE_CHECK), EINVAL);
	attr.nr_disconnects = UINT_MAX;
	ASSERT_ERRNO(enable_save_state(&attr, sizeof(attr), KSU_SAVE_CHECK), E2BIG);
}

TEST_ALONE(permit_lasts_as_long_as_its_mark)
{
	int peer;
	pid_t holder = holder_of(unix_pair(&peer));

	ASSERT_ERRNO(save(0, holder, holder, HELD_FD + 1), EBADF);
	ASSERT_EQ(check(0, 0, 0), 0);
	ASSERT_EQ(save(0, holder, 0, 0), 0);
	ASSERT_EQ(check(0, holder, HELD_FD), 0);
	ASSERT_EQ(check(0, 0, 0), 1);
	ASSERT_EQ(save(0, 0, holder, HELD_FD), 0);
	ASSERT_EQ(check(0, 0, 0), 0);
	ASSERT_EQ(save(KSU_SAVE_UNMARK, holder, 0, 0), 0);
	assert_needs_permit(holder);
}

TEST_ALONE(permit_does_not_pass_to_the_next_connection)
{
	int peer, other_peer, first = unix_pair(&peer), second = unix_pair(&other_peer);
	pid_t child = CHILD({
		close(peer);
		close(other_peer);
		ksu_await("permitted");
		ASSERT_OK(dup2(second, first));
		ksu_idle();
	});

	close(first);
	close(second);
	ASSERT_EQ(save(0, child, child, first), 0);
	ksu_post("permitted");
	ksu_wait_blocked(child, SYS_pause);
	hear(peer, "");
	ASSERT_EQ(check(0, 0, 0), 1);
	ASSERT_EQ(blocker.fd, first);
}

TEST_ALONE(aborted_update_leaves_connections_alone)
{
	int peers[2];
	pid_t holders[] = { holder_of(unix_pair(&peers[0])), holder_of(tcp_pair(&peers[1])) };
	pid_t blocked = holder_of(ASSERT_OK(socket(AF_PACKET, SOCK_PACKET, 0)));

	for (int i = 0; i < 2; i++)
		ASSERT_EQ(save(0, holders[i], holders[i], HELD_FD), 0);
	ASSERT_EQ(save(0, blocked, 0, 0), 0);
	ksu_load_next(NULL);
	ASSERT_ERRNO(ksu_reboot(), EBUSY);
	ASSERT_EQ(save(KSU_SAVE_REFUSAL, 0, 0, 0), 1);
	ASSERT_EQ(blocker.pid, blocked);

	for (int i = 0; i < 2; i++) {
		assert_talks(peers[i], borrow(holders[i]));
		assert_talks(borrow(holders[i]), peers[i]);
	}
}
