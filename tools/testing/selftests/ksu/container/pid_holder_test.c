// SPDX-License-Identifier: GPL-2.0
/* The objects that hold a pid give its number in the namespace of the process that asks. */
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>

#include "box.h"

static pid_t sender_on(int sock)
{
	char byte, control[CMSG_SPACE(sizeof(struct ucred))];
	struct iovec iov = { &byte, 1 };
	struct msghdr msg = {
		.msg_iov = &iov, .msg_iovlen = 1,
		.msg_control = control, .msg_controllen = sizeof(control),
	};

	ASSERT_EQ(recvmsg(sock, &msg, MSG_DONTWAIT), 1);
	return ((struct ucred *)CMSG_DATA(CMSG_FIRSTHDR(&msg)))->pid;
}

static pid_t peer_of(int sock)
{
	socklen_t len = sizeof(struct ucred);
	struct ucred cred;

	ASSERT_OK(getsockopt(sock, SOL_SOCKET, SO_PEERCRED, &cred, &len));
	return cred.pid;
}

static int start_listening(void)
{
	int sock = ASSERT_OK(socket(AF_UNIX, SOCK_STREAM, 0));

	ASSERT_OK(bind(sock, &(struct sockaddr){ AF_UNIX, "socket" }, sizeof(struct sockaddr)));
	ASSERT_OK(listen(sock, 1));
	return sock;
}

/* Leaves the caller's pid in a connection, a signal to init, a segment and a semaphore set. */
static void leave_traces(int segment, int semaphores)
{
	int sock = ASSERT_OK(socket(AF_UNIX, SOCK_STREAM, 0));

	ASSERT_OK(setsockopt(sock, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)));
	ASSERT_OK(connect(sock, &(struct sockaddr){ AF_UNIX, "socket" }, sizeof(struct sockaddr)));
	ASSERT_EQ(write(sock, "x", 1), 1);
	ASSERT_OK(kill(1, SIGUSR1));
	ASSERT_OK(shmdt(ASSERT_OK(shmat(segment, NULL, 0))));
	ASSERT_OK(semop(semaphores, &(struct sembuf){ .sem_op = 1 }, 1));
}

static void remember_the_dead(void)
{
	int segment = ASSERT_OK(shmget(IPC_PRIVATE, 56, 0600));
	int semaphores = ASSERT_OK(semget(IPC_PRIVATE, 1, 0600));
	int sock = start_listening(), pidfd;
	struct shmid_ds state;
	siginfo_t info;
	sigset_t usr1;

	sigemptyset(&usr1);
	sigaddset(&usr1, SIGUSR1);
	ASSERT_OK(sigprocmask(SIG_BLOCK, &usr1, NULL));
	set_next_pid(77);
	pidfd = ASSERT_OK(syscall(SYS_pidfd_open, CHILD(leave_traces(segment, semaphores)), 0));
	ksu_join(77);
	sock = ASSERT_OK(accept(sock, NULL, NULL));
	ASSERT_OK(setsockopt(sock, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)));
	set_next_pid(77);
	ASSERT_EQ(CHILD(ksu_idle()), 77);

	hold("init");
	ASSERT_EQ(peer_of(sock), 77);
	ASSERT_EQ(sender_on(sock), 77);
	ASSERT_EQ(sigtimedwait(&usr1, &info, &(struct timespec){}), SIGUSR1);
	ASSERT_EQ(info.si_pid, 77);
	ASSERT_OK(shmctl(segment, IPC_STAT, &state));
	ASSERT_EQ(state.shm_cpid, 1);
	ASSERT_EQ(state.shm_lpid, 77);
	ASSERT_EQ(semctl(semaphores, 0, GETPID), 77);
	ASSERT_ERRNO(syscall(SYS_pidfd_send_signal, pidfd, SIGKILL, NULL, 0), ESRCH);
	ksu_kill(77);
	ASSERT_OK(shmctl(segment, IPC_RMID, NULL));
	ASSERT_OK(semctl(semaphores, 0, IPC_RMID));
}

TEST_CARRY(a_dead_pid_keeps_a_number_that_is_in_use_again)
{
	pid_t box = BOX(remember_the_dead());

	update_with("init");
	ksu_join(box);
}

static pthread_mutex_t *shared_mutex(void)
{
	pthread_mutex_t *mutex = ASSERT_OK(mmap(NULL, sizeof(*mutex), PROT_READ | PROT_WRITE,
						MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	pthread_mutexattr_t attr;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setprotocol(&attr, PTHREAD_PRIO_INHERIT);
	pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
	ASSERT_EQ(pthread_mutex_init(mutex, &attr), 0);
	return mutex;
}

static void take_locks(int fd, pthread_mutex_t *mutex)
{
	ASSERT_OK(fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }));
	ASSERT_EQ(pthread_mutex_lock(mutex), 0);
	ksu_post("locked");
	ksu_await("spin");
	for (;;)
		;
}

static timer_t start_cpu_timer(pid_t pid)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };
	struct itimerspec far = { .it_value.tv_sec = 1000 };
	clockid_t clock;
	timer_t timer;

	ASSERT_EQ(clock_getcpuclockid(pid, &clock), 0);
	ASSERT_OK(timer_create(clock, &event, &timer));
	ASSERT_OK(timer_settime(timer, 0, &far, NULL));
	return timer;
}

static int64_t time_left(timer_t timer)
{
	struct itimerspec left;

	ASSERT_OK(timer_gettime(timer, &left));
	return left.it_value.tv_sec * NSEC_PER_SEC + left.it_value.tv_nsec;
}

static void refer_to_the_living(void)
{
	int fd = ASSERT_OK(open("file", O_RDWR | O_CREAT, 0600)), pidfd;
	pthread_mutex_t *mutex = shared_mutex();
	struct flock lock = { .l_type = F_WRLCK };
	pid_t holder, waiter;
	timer_t timer;
	int64_t left;

	set_next_pid(88);
	holder = CHILD(take_locks(fd, mutex));
	ksu_await("locked");
	waiter = CHILD(ASSERT_EQ(pthread_mutex_lock(mutex), EOWNERDEAD));
	WAIT_FOR(mutex->__data.__lock < 0);
	ASSERT_OK(fcntl(fd, F_SETOWN, holder));
	pidfd = ASSERT_OK(syscall(SYS_pidfd_open, holder, 0));
	timer = start_cpu_timer(holder);

	hold("init");
	ASSERT_EQ(fcntl(fd, F_GETOWN), 88);
	ASSERT_OK(fcntl(fd, F_GETLK, &lock));
	ASSERT_EQ(lock.l_pid, 88);
	left = time_left(timer);
	ksu_post("spin");
	WAIT_FOR(time_left(timer) < left - 10 * NSEC_PER_MSEC);
	ASSERT_OK(syscall(SYS_pidfd_send_signal, pidfd, SIGKILL, NULL, 0));
	ASSERT_EQ(status_of(holder), SIGKILL);
	ksu_join(waiter);
}

TEST_CARRY(locks_owners_timers_and_pidfds_name_the_same_process)
{
	pid_t box = BOX(refer_to_the_living());

	update_with("init");
	ksu_join(box);
}
