// SPDX-License-Identifier: GPL-2.0
/*
 * Ties and subtrees: what they lift, and how long they last. The job
 * syscalls-only has the update itself, which needs a server outside the case.
 */
#include <limits.h>
#include <sys/stat.h>

#include "sockets.h"

static struct ksu_blocker blocker;

/* Marks or checks @root, with what else @attr has. The first blocker goes to @blocker. */
static long save_with(__u32 flags, pid_t root, struct ksu_save_attr attr)
{
	attr.pids = (uintptr_t)&root;
	attr.nr_pids = !!root;
	attr.blockers = (uintptr_t)&blocker;
	attr.nr_blockers = 1;
	attr.blocker_size = sizeof(blocker);
	return enable_save_state(&attr, sizeof(attr), flags);
}

static long save_tie(__u32 flags, pid_t root, struct ksu_tie tie)
{
	return save_with(flags, root, (struct ksu_save_attr){
		.ties = (uintptr_t)&tie,
		.nr_ties = 1,
		.tie_size = sizeof(tie),
	});
}

static long check_subtree(const char *path, __u64 flags)
{
	struct ksu_subtree subtree = { (uintptr_t)path, flags };

	return save_with(KSU_SAVE_CHECK, 0, (struct ksu_save_attr){
		.subtrees = (uintptr_t)&subtree,
		.nr_subtrees = 1,
		.subtree_size = sizeof(subtree),
	});
}

#define save(flags, root) save_with(flags, root, (struct ksu_save_attr){})
#define check(root, ...) save_tie(KSU_SAVE_CHECK, root, (struct ksu_tie){ __VA_ARGS__ })

/* Returns the client, and leaves this process's end in @server. */
static pid_t client_of(const char *name, int *server)
{
	int listener = bound(SOCK_STREAM, name);
	pid_t client = holder_of(dial(SOCK_STREAM, name));

	*server = ASSERT_OK(accept(listener, NULL, NULL));
	return client;
}

static void assert_needs_tie(pid_t holder, int fd, enum ksu_tie_type type, const char *reason)
{
	ksu_assert_refused(holder, KSU_BLOCKER_FD, HELD_FD, reason);
	ASSERT_EQ(check(holder, getpid(), fd, type), 0);
	ASSERT_EQ(save(KSU_SAVE_CHECK, holder), 1);
}

TEST(connection_is_redelivered)
{
	int server;
	pid_t client = client_of("socket", &server);

	assert_needs_tie(client, server, KSU_TIE_REDELIVER, "is not kept");
	ASSERT_ERRNO(recv(server, &server, 1, MSG_DONTWAIT), EAGAIN);
}

TEST(listener_stands_for_its_queue)
{
	int listener = bound(SOCK_SEQPACKET, "socket");

	assert_needs_tie(holder_of(dial(SOCK_SEQPACKET, "socket")), listener, KSU_TIE_REDELIVER,
			 "is not kept");
}

TEST(held_listener_may_be_shared)
{
	int listener = bound(SOCK_STREAM, "socket");
	pid_t holder = holder_of(ASSERT_OK(dup(listener))), third;

	assert_needs_tie(holder, listener, KSU_TIE_HOLD, "is shared with");
	third = holder_of(ASSERT_OK(dup(listener)));
	ASSERT_EQ(check(holder, getpid(), listener, KSU_TIE_HOLD), 1);
	ASSERT_CONTAINS(blocker.reason, ksu_format("pid %d", third));
}

TEST(held_fifo_may_be_shared)
{
	int reader;

	ASSERT_OK(mkfifo("fifo", 0600));
	reader = ASSERT_OK(open("fifo", O_RDONLY | O_NONBLOCK));
	assert_needs_tie(holder_of(ASSERT_OK(open("fifo", O_WRONLY))), reader, KSU_TIE_HOLD,
			 "is shared with");
}

TEST(held_file_must_be_of_a_kind_that_is_carried)
{
	int fd = ASSERT_OK(socket(AF_PACKET, SOCK_PACKET, 0));

	ASSERT_EQ(check(0, getpid(), fd, KSU_TIE_HOLD), 1);
	ASSERT_EQ(blocker.pid, getpid());
	ASSERT_EQ(blocker.fd, fd);
}

TEST(ties_that_name_nothing)
{
	int listener = bound(SOCK_STREAM, "listener"), server, pair[2];
	const __u64 text = (uintptr_t)"hello";
	pid_t self = getpid();

	client_of("socket", &server);
	ASSERT_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	ASSERT_ERRNO(check(0, INT_MAX, server), ESRCH);
	ASSERT_ERRNO(check(0, self, -1), EBADF);
	ASSERT_ERRNO(check(0, self, STDIN_FILENO), ENOTSOCK);
	ASSERT_ERRNO(check(0, self, pair[0]), ENOTSOCK);
	ASSERT_ERRNO(check(0, self, server, KSU_TIE_HOLD + 1), EINVAL);
	ASSERT_ERRNO(check(0, self, server, KSU_TIE_HOLD, 5, text), EINVAL);
	ASSERT_ERRNO(check(0, self, listener, KSU_TIE_REDELIVER, 5, text), EINVAL);
	ASSERT_ERRNO(check(0, self, server, KSU_TIE_REDELIVER, KSU_MAX_GREETING + 1, text), E2BIG);
	ASSERT_ERRNO(check(0, self, server, KSU_TIE_REDELIVER, 5, 0), EFAULT);
	ASSERT_ERRNO(save_tie(KSU_SAVE_UNMARK, 0, (struct ksu_tie){ self, server }), EINVAL);
	ASSERT_ERRNO(save_with(KSU_SAVE_CHECK, 0, (struct ksu_save_attr){ .nr_ties = 1 }), EINVAL);
	ASSERT_ERRNO(save_with(KSU_SAVE_CHECK, 0, (struct ksu_save_attr){ .nr_ties = -1 }), E2BIG);
	ASSERT_ERRNO(load_saved_state(NULL, 0, KSU_LOAD_RELEASE | KSU_LOAD_DISCARD), EINVAL);
}

TEST(subtrees_that_name_nothing)
{
	ASSERT_ERRNO(check_subtree("missing", 0), ENOENT);
	ASSERT_EQ(check_subtree("missing", KSU_SUBTREE_OMIT), 0);
	ASSERT_ERRNO(check_subtree(".", KSU_SUBTREE_OMIT << 1), EINVAL);
	ASSERT_ERRNO(check_subtree(NULL, 0), EFAULT);
}

TEST_ALONE(tie_lasts_as_long_as_any_mark)
{
	int server;
	pid_t client = client_of("socket", &server);

	ASSERT_EQ(save_tie(0, client, (struct ksu_tie){ getpid(), server }), 0);
	ASSERT_EQ(save(KSU_SAVE_CHECK, 0), 0);
	ASSERT_EQ(save(KSU_SAVE_UNMARK, client), 0);
	ASSERT_EQ(save(KSU_SAVE_CHECK, client), 1);
}

TEST_ALONE(tie_does_not_pass_to_the_next_connection)
{
	int first, second;
	pid_t client = client_of("second", &second);

	client_of("first", &first);
	ASSERT_EQ(save_tie(0, client, (struct ksu_tie){ getpid(), first }), 0);
	ASSERT_OK(dup2(second, first));
	ASSERT_EQ(save(KSU_SAVE_CHECK, 0), 1);
}

TEST_ALONE(aborted_update_delivers_nothing)
{
	int listener = bound(SOCK_STREAM, "socket"), fd = dial(SOCK_STREAM, "socket");
	int server = ASSERT_OK(accept(listener, NULL, NULL));
	struct ksu_tie tie = { getpid(), server, KSU_TIE_REDELIVER, 5, (uintptr_t)"hello" };

	say(fd, "unread");
	ASSERT_EQ(save_tie(0, holder_of(fd), tie), 0);
	ASSERT_EQ(save(0, holder_of(ASSERT_OK(socket(AF_PACKET, SOCK_PACKET, 0)))), 0);
	ksu_load_next(NULL);
	ASSERT_ERRNO(ksu_reboot(), EBUSY);
	ASSERT_EQ(save(KSU_SAVE_REFUSAL, 0), 1);
	hear(server, "unread");
}
