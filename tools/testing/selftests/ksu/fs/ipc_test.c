// SPDX-License-Identifier: GPL-2.0
/* System V semaphores and message queues, and POSIX message queues. */

#include <mqueue.h>
#include <sys/msg.h>
#include <sys/resource.h>
#include <sys/sem.h>

#include "fs.h"

#define KEY (0x46530000 + getpid())

static void change(int id, int index, int amount, int flags)
{
	struct sembuf op = { index, amount, flags };

	ASSERT_OK(semop(id, &op, 1));
}

TEST_CARRY(semaphores)
{
	int id = ASSERT_OK(semget(KEY, 300, IPC_CREAT | IPC_EXCL | 0640));
	struct semid_ds before = {}, after = {};

	change(id, 0, 32767, 0);
	change(id, 299, 2, 0);
	ASSERT_OK(semctl(id, 0, IPC_STAT, &before));
	before.sem_perm.uid = 4321;
	ASSERT_OK(semctl(id, 0, IPC_SET, &before));
	ASSERT_OK(semctl(id, 0, IPC_STAT, &before));
	ksu_update();
	ASSERT_EQ(semget(KEY, 0, 0), id);
	ASSERT_OK(semctl(id, 0, IPC_STAT, &after));
	ASSERT_MEMEQ(&after, &before, sizeof(after));
	ASSERT_EQ(semctl(id, 0, GETVAL), 32767);
	ASSERT_EQ(semctl(id, 1, GETVAL), 0);
	ASSERT_EQ(semctl(id, 299, GETVAL), 2);
	ASSERT_EQ(semctl(id, 299, GETPID), getpid());
	ASSERT_OK(semctl(id, 0, IPC_RMID));
}

TEST_CARRY(an_exit_undoes_and_wakes)
{
	int id = ASSERT_OK(semget(IPC_PRIVATE, 2, 0600));
	pid_t holder, waiter;

	change(id, 1, 1, 0);
	holder = HOLDER(change(id, 1, -1, SEM_UNDO); change(id, 0, 5, SEM_UNDO));
	waiter = CHILD(change(id, 1, -1, 0));
	WAIT_FOR(semctl(id, 1, GETNCNT) == 1);
	ksu_update();
	WAIT_FOR(semctl(id, 1, GETNCNT) == 1);
	ASSERT_EQ(semctl(id, 0, GETVAL), 5);
	ksu_kill(holder);
	ksu_join(waiter);
	ASSERT_EQ(semctl(id, 0, GETVAL), 0);
	ASSERT_OK(semctl(id, 0, IPC_RMID));
}

static void *raise_and_end(void *id)
{
	ksu_await("updated");
	change((long)id, 0, 1, SEM_UNDO);
	return NULL;
}

TEST_CARRY(threads_share_their_undo_list)
{
	long id = ASSERT_OK(semget(IPC_PRIVATE, 1, 0600));
	pid_t tid;
	pthread_t thread = ksu_thread(raise_and_end, (void *)id, &tid);

	ksu_update();
	ksu_post("updated");
	ksu_thread_join(thread);
	WAIT_FOR(!ksu_task_state(tid));
	ASSERT_EQ(semctl(id, 0, GETVAL), 1);
	ASSERT_OK(semctl(id, 0, IPC_RMID));
}

struct message {
	long type;
	char data[8192];
};

static const size_t sizes[] = { 5, 0, 8192, 4049 };

TEST_CARRY(system_v_messages)
{
	int id = ASSERT_OK(msgget(KEY, IPC_CREAT | IPC_EXCL | 0620));
	struct msqid_ds before = {}, after = {};
	struct message message;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		message.type = 9 - i;
		ksu_fill(message.data, sizes[i], i);
		ASSERT_OK(msgsnd(id, &message, sizes[i], 0));
	}
	ASSERT_OK(msgctl(id, IPC_STAT, &before));
	before.msg_qbytes = 100000;
	ASSERT_OK(msgctl(id, IPC_SET, &before));
	ASSERT_OK(msgctl(id, IPC_STAT, &before));
	ksu_update();
	ASSERT_EQ(msgget(KEY, 0), id);
	ASSERT_OK(msgctl(id, IPC_STAT, &after));
	ASSERT_MEMEQ(&after, &before, sizeof(after));
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		ASSERT_EQ(msgrcv(id, &message, sizeof(message.data), 0, IPC_NOWAIT), sizes[i]);
		ASSERT_EQ(message.type, 9 - i);
		ksu_verify(message.data, sizes[i], i);
	}
	ASSERT_ERRNO(msgrcv(id, &message, sizeof(message.data), 0, IPC_NOWAIT), ENOMSG);
	ASSERT_OK(msgctl(id, IPC_RMID, NULL));
}

static char *queue_name(void)
{
	return ksu_format("/ksu-%d", getpid());
}

static mqd_t make_queue(int flags)
{
	struct mq_attr attr = { .mq_maxmsg = ARRAY_SIZE(sizes), .mq_msgsize = 8192 };

	return ASSERT_OK(mq_open(queue_name(), O_CREAT | O_EXCL | O_RDWR | flags, 0640, &attr));
}

static void expect(mqd_t queue, const char *text, unsigned int priority)
{
	char data[8192] = {};
	unsigned int got;

	ASSERT_OK(mq_receive(queue, data, sizeof(data), &got));
	ASSERT_STREQ(data, text);
	ASSERT_EQ(got, priority);
}

TEST_CARRY(posix_messages_keep_their_order)
{
	mqd_t queue = make_queue(O_NONBLOCK);

	ASSERT_OK(mq_send(queue, "third", 5, 0));
	ASSERT_OK(mq_send(queue, "first", 5, 7));
	ASSERT_OK(mq_send(queue, "fourth", 6, 0));
	ASSERT_OK(mq_send(queue, "second", 6, 7));
	ksu_update();
	ASSERT_ERRNO(mq_send(queue, "", 0, 0), EAGAIN);
	ASSERT_EQ(stat_of(queue).st_mode, S_IFREG | 0640);
	expect(queue, "first", 7);
	expect(ASSERT_OK(mq_open(queue_name(), O_RDONLY)), "second", 7);
	expect(queue, "third", 0);
	expect(queue, "fourth", 0);
	ASSERT_OK(mq_unlink(queue_name()));
}

TEST_CARRY(an_unlinked_queue_and_its_closed_successor)
{
	mqd_t unlinked = make_queue(0), closed;

	ASSERT_OK(mq_unlink(queue_name()));
	closed = make_queue(0);
	ASSERT_OK(mq_send(unlinked, "old", 3, 1));
	ASSERT_OK(mq_send(closed, "new", 3, 2));
	ASSERT_OK(mq_close(closed));
	ksu_update();
	expect(unlinked, "old", 1);
	ASSERT_EQ(stat_of(unlinked).st_nlink, 0);
	expect(ASSERT_OK(mq_open(queue_name(), O_RDONLY | O_NONBLOCK)), "new", 2);
	ASSERT_OK(mq_unlink(queue_name()));
}

TEST_CARRY(a_queue_notifies_once)
{
	struct sigevent event = {
		.sigev_notify = SIGEV_SIGNAL,
		.sigev_signo = SIGUSR2,
		.sigev_value.sival_int = 7,
	};
	mqd_t queue = make_queue(0);
	struct timespec now = {};
	siginfo_t info;
	sigset_t set;

	ASSERT_OK(mq_unlink(queue_name()));
	sigfillset(&set);
	ASSERT_OK(sigprocmask(SIG_BLOCK, &set, NULL));
	ASSERT_OK(mq_notify(queue, &event));
	ksu_update();
	ASSERT_ERRNO(sigtimedwait(&set, &info, &now), EAGAIN);
	ASSERT_OK(mq_send(queue, "", 0, 0));
	ASSERT_EQ(sigtimedwait(&set, &info, &now), SIGUSR2);
	ASSERT_EQ(info.si_value.sival_int, 7);
}

/* Together they take more than the default RLIMIT_MSGQUEUE, which is the loader's. */
TEST_CARRY(queues_beyond_the_limit_of_the_loader)
{
	struct mq_attr attr = { .mq_maxmsg = 128, .mq_msgsize = 8192 };
	mqd_t queues[2];

	/* They count against root, so the other cases make their queues first. */
	ksu_update();
	ASSERT_OK(setrlimit(RLIMIT_MSGQUEUE, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }));
	for (size_t i = 0; i < ARRAY_SIZE(queues); i++) {
		queues[i] = ASSERT_OK(mq_open(queue_name(), O_CREAT | O_EXCL | O_RDWR, 0600, &attr));
		ASSERT_OK(mq_unlink(queue_name()));
		ASSERT_OK(mq_send(queues[i], "text", 5, 1));
	}
	ksu_update();
	for (size_t i = 0; i < ARRAY_SIZE(queues); i++)
		expect(queues[i], "text", 1);
}
