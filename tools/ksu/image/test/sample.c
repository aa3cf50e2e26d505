// SPDX-License-Identifier: GPL-2.0
/* Leaves a small process tree that has most kinds of object, and prints its pid. */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/keyctl.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <mqueue.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define CGROUP	"/sys/fs/cgroup/sample"
#define DAY	86400
#define PAGE	4096

#define OK(call) ({				\
	__auto_type result_ = (call);		\
						\
	if ((long)result_ == -1)		\
		err(EXIT_FAILURE, "%s", #call);	\
	result_;				\
})

static const struct itimerspec daily = { { DAY, 0 }, { DAY, 0 } };

static void say(int fd, const char *text)
{
	OK(write(fd, text, strlen(text)));
}

static int new_file(const char *path)
{
	int fd = OK(open(path, O_RDWR | O_CREAT, 0640));

	say(fd, path);
	return fd;
}

static void hold_files(void)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = 3, .l_len = 4 };
	char byte;

	OK(inotify_add_watch(OK(inotify_init()), ".", IN_CREATE));
	OK(fcntl(new_file("locked"), F_SETLK, &lock));
	new_file("deleted");
	OK(unlink("deleted"));
	OK(read(OK(open("/proc/self/status", O_RDONLY)), &byte, 1));
}

static void hold_events(void)
{
	struct epoll_event event = { EPOLLIN | EPOLLET, { .u64 = 0x1122334455667788 } };
	int ends[2];

	OK(pipe(ends));
	say(ends[1], "in the pipe");
	OK(fcntl(ends[0], F_SETOWN, getpid()));
	OK(epoll_ctl(OK(epoll_create1(EPOLL_CLOEXEC)), EPOLL_CTL_ADD, ends[0], &event));
	OK(eventfd(42, EFD_SEMAPHORE));
	OK(timerfd_settime(OK(timerfd_create(CLOCK_BOOTTIME, 0)), 0, &daily, NULL));
	OK(syscall(SYS_pidfd_open, getpid(), 0));
}

static void map(int fd, int flags)
{
	*(char *)OK(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, flags, fd, 0)) = 1;
}

static void hold_memory(void)
{
	int memfd = OK(memfd_create("sealed", MFD_ALLOW_SEALING));

	say(memfd, "in the memfd");
	OK(fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK));
	map(memfd, MAP_PRIVATE);
	map(new_file("/dev/shm/sample"), MAP_SHARED);
	map(-1, MAP_SHARED | MAP_ANONYMOUS);
	*(char *)OK(shmat(OK(shmget(1001, PAGE, IPC_CREAT | 0600)), NULL, 0)) = 1;
}

static void hold_ipc(void)
{
	struct { long type; char text[8]; } message = { 7, "message" };
	struct sembuf up = { .sem_num = 1, .sem_op = 3, .sem_flg = SEM_UNDO };
	mqd_t queue = OK(mq_open("/sample", O_RDWR | O_CREAT, 0600, NULL));

	OK(semop(OK(semget(1002, 2, IPC_CREAT | 0600)), &up, 1));
	OK(msgsnd(OK(msgget(1003, IPC_CREAT | 0600)), &message, sizeof(message.text), 0));
	OK(mq_send(queue, message.text, sizeof(message.text), 5));
	OK(mq_notify(queue, &(struct sigevent){ .sigev_signo = SIGUSR2 }));
}

static void hold_signals(void)
{
	struct sigevent event = { .sigev_signo = SIGRTMIN };
	timer_t timer;
	sigset_t set;

	sigfillset(&set);
	OK(sigprocmask(SIG_BLOCK, &set, NULL));
	OK(signalfd(-1, &set, 0));
	OK(signal(SIGHUP, _exit));
	OK(sigqueue(getpid(), SIGUSR1, (union sigval){ .sival_int = -5 }));
	alarm(DAY);
	OK(timer_create(CLOCK_MONOTONIC, &event, &timer));
	OK(timer_settime(timer, 0, &(struct itimerspec){ { DAY, 0 }, { 0, 1 } }, NULL));
	do {
		sigpending(&set);
	} while (!sigismember(&set, SIGRTMIN));
}

/* Binds or connects a new socket on the loopback device. */
static int inet_socket(int type, int port, typeof(bind) how)
{
	struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) }, {} };
	int fd = OK(socket(AF_INET, type, 0));

	OK(how(fd, &address, sizeof(address)));
	return fd;
}

static void hold_tcp(void)
{
	int listener = inet_socket(SOCK_STREAM, 7001, bind);
	int deferring = inet_socket(SOCK_STREAM, 7002, bind);
	int client;

	OK(listen(listener, 9));
	close(inet_socket(SOCK_STREAM, 7001, connect));
	close(OK(accept(listener, NULL, NULL)));

	client = inet_socket(SOCK_STREAM, 7001, connect);
	say(OK(accept(listener, NULL, NULL)), "to the client");
	say(client, "to the server");
	say(inet_socket(SOCK_STREAM, 7001, connect), "not yet accepted");

	OK(setsockopt(deferring, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){ DAY }, sizeof(int)));
	OK(listen(deferring, 1));
	inet_socket(SOCK_STREAM, 7002, connect);
}

static void hold_udp(void)
{
	struct ip_mreq group = { { inet_addr("239.1.2.3") }, { htonl(INADDR_LOOPBACK) } };
	int fd = inet_socket(SOCK_DGRAM, 7003, bind);

	OK(setsockopt(fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &group, sizeof(group)));
	say(inet_socket(SOCK_DGRAM, 7003, connect), "a datagram");
	OK(socket(AF_INET6, SOCK_DGRAM, 0));
}

static void hold_unix(void)
{
	struct sockaddr_un name = { AF_UNIX, "socket" };
	union {
		struct cmsghdr head;
		char room[CMSG_SPACE(sizeof(int))];
	} rights = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = {
		.msg_iov = &(struct iovec){ "with a file", 11 },
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = sizeof(rights),
	};
	int listener = OK(socket(AF_UNIX, SOCK_STREAM, 0));
	int ends[2];

	OK(bind(listener, &name, sizeof(name)));
	OK(listen(listener, 3));
	OK(connect(OK(socket(AF_UNIX, SOCK_STREAM, 0)), &name, sizeof(name)));
	OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
	OK(sendmsg(ends[0], &message, 0));
}

/* The request is empty, and the kernel queues an acknowledgement. */
static void hold_netlink(void)
{
	struct nlmsghdr request = {
		.nlmsg_len = sizeof(request),
		.nlmsg_type = NLMSG_MIN_TYPE,
		.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK,
	};
	int fd = OK(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));

	OK(send(fd, &request, sizeof(request), 0));
}

static void write_file(const char *path, const char *text)
{
	int fd = OK(open(path, O_WRONLY));

	say(fd, text);
	close(fd);
}

static void confine(void)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

	OK(syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, "sample"));
	OK(syscall(SYS_add_key, "user", "key", "no secret", 9, KEY_SPEC_SESSION_KEYRING));
	OK(mkdir(CGROUP, 0755));
	write_file(CGROUP "/pids.max", "99");
	write_file(CGROUP "/cgroup.procs", "0");
	OK(setgroups(2, (gid_t[]){ 10, 20 }));
	OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, &allow }));
}

static void *sleep_a_day(void *unused)
{
	nanosleep(&daily.it_value, NULL);
	return NULL;
}

static void *poll_a_day(void *unused)
{
	poll(NULL, 0, DAY * 1000);
	return NULL;
}

static void *await_futex(void *unused)
{
	syscall(SYS_futex, &(int){ 3 }, FUTEX_WAIT_PRIVATE, 3, &daily.it_value);
	return NULL;
}

static void *await_event(void *unused)
{
	epoll_wait(OK(epoll_create1(0)), &(struct epoll_event){}, 1, DAY * 1000);
	return NULL;
}

static void hold_tasks(void)
{
	void *(*const threads[])(void *) = { sleep_a_day, poll_a_day, await_futex, await_event };
	pid_t zombie = OK(fork());

	if (!zombie)
		_exit(3);
	OK(waitid(P_PID, zombie, &(siginfo_t){}, WEXITED | WNOWAIT));
	if (!OK(fork()))
		_exit(close_range(0, ~0U, 0) ?: nice(5) + pause());
	for (size_t i = 0; i < sizeof(threads) / sizeof(*threads); i++)
		if (pthread_create(&(pthread_t){ 0 }, NULL, threads[i], NULL))
			errx(EXIT_FAILURE, "cannot start a thread");
}

int main(void)
{
	OK(daemon(1, 1));
	hold_files();
	hold_events();
	hold_memory();
	hold_ipc();
	hold_signals();
	hold_tcp();
	hold_udp();
	hold_unix();
	hold_netlink();
	confine();
	hold_tasks();
	printf("%d\n", getpid());
	fclose(stdout);
	pause();
}
