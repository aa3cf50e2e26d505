// SPDX-License-Identifier: GPL-2.0
/* What the load holds. Each part leaves state behind as it rests, and then verifies that. */
#include <linux/aio_abi.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/keyctl.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/seccomp.h>
#include <mqueue.h>
#include <netinet/in.h>
#include <pty.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timerfd.h>

#include "load.h"

#define PAGE		4096UL
#define HUGE		(2UL << 20)
#define IDLE_PAGES	4
#define BUSY_PAGES	1024
#define PAGES_A_STEP	4
#define MESSAGE		1000
#define PEER_PORT	7000
#define NOBODY		65534
#define A_YEAR		(365 * 86400)

/* What the parts inherit, and so share. */
void load_parts_begin(void)
{
	closefrom(STDERR_FILENO + 1);
	ASSERT_OK(dup2(ASSERT_OK(open("/dev/null", O_RDONLY)), STDIN_FILENO));
}

static int create(const char *path)
{
	return ASSERT_OK(open(path, O_RDWR | O_CREAT | O_TRUNC, 0600));
}

static int create_deleted(const char *path)
{
	int fd = create(path);

	ASSERT_OK(unlink(path));
	return fd;
}

static void put_bytes(int fd, uint64_t seed, uint64_t offset)
{
	char message[MESSAGE];

	ksu_fill_at(message, sizeof(message), seed, offset);
	ASSERT_EQ(write(fd, message, sizeof(message)), sizeof(message));
}

static void expect_message(int fd, uint64_t seed)
{
	char message[MESSAGE + 1];

	ASSERT_EQ(read(fd, message, sizeof(message)), MESSAGE);
	ksu_verify(message, MESSAGE, seed);
}

/* Memory */

static size_t area_pages(void)
{
	return load_options.busy ? BUSY_PAGES : IDLE_PAGES;
}

static void *map(int flags, int fd)
{
	size_t size = area_pages() * PAGE;

	if (fd < 0)
		flags |= MAP_ANONYMOUS;
	else
		ASSERT_OK(ftruncate(fd, size));
	return ASSERT_OK(mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0));
}

static void *map_huge(void)
{
	char *area = ASSERT_OK(mmap(NULL, BUSY_PAGES * PAGE + HUGE, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	area += -(uintptr_t)area % HUGE;
	ASSERT_OK(madvise(area, BUSY_PAGES * PAGE, MADV_HUGEPAGE));
	return area;
}

static void *map_segment(void)
{
	int id = ASSERT_OK(shmget(IPC_PRIVATE, area_pages() * PAGE, 0600));

	return ASSERT_OK(shmat(id, NULL, 0));
}

/* Verifies one page of each area, unless it is new, and with @renew writes it anew. */
static void visit_page(void **areas, size_t page, bool renew)
{
	static uint64_t seeds[BUSY_PAGES];

	for (size_t i = 0; areas[i]; i++) {
		uint64_t offset = (i * BUSY_PAGES + page) * PAGE;

		if (seeds[page])
			ksu_verify_at(areas[i] + page * PAGE, PAGE, seeds[page], offset);
		if (renew)
			ksu_fill_at(areas[i] + page * PAGE, PAGE, seeds[page] + 1, offset);
	}
	seeds[page] += renew;
}

LOAD_PART(memory)
{
	void *areas[] = {
		map(MAP_PRIVATE, -1),
		map(MAP_SHARED, -1),
		map_huge(),
		map_segment(),
		map(MAP_SHARED, ASSERT_OK(memfd_create("load", 0))),
		map(MAP_SHARED, create("/dev/shm/load")),
		map(MAP_PRIVATE, create("copied")),
		map(MAP_SHARED, create_deleted("mapped")),
		NULL,
	};

	for (size_t page = 0; page < area_pages(); page++)
		visit_page(areas, page, true);
	for (;;) {
		if (load_rest())
			for (size_t page = 0; page < area_pages(); page++)
				visit_page(areas, page, false);
		for (int i = 0; i < PAGES_A_STEP; i++)
			visit_page(areas, random() % area_pages(), true);
	}
}

/* A file cannot be sealed while anyone else holds one of its pages, as a restore does briefly. */
LOAD_PART(unpinned)
{
	for_each_step(n) {
		int fd = ASSERT_OK(memfd_create("unpinned", MFD_ALLOW_SEALING));

		put_bytes(fd, n, 0);
		load_rest();
		WAIT_FOR(!fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE));
		close(fd);
	}
}

/* Files */

static void expect_locks(const char *path)
{
	struct flock lock = { .l_type = F_WRLCK };
	int fd = ASSERT_OK(open(path, O_RDWR));

	ASSERT_ERRNO(flock(fd, LOCK_SH | LOCK_NB), EWOULDBLOCK);
	ASSERT_ERRNO(fcntl(fd, F_OFD_SETLK, &lock), EAGAIN);
	close(fd);
}

static void expect_written(int fd, uint64_t seed, nlink_t links)
{
	struct stat st;

	ASSERT_EQ(lseek(fd, -MESSAGE, SEEK_CUR), 0);
	expect_message(fd, seed);
	ASSERT_OK(lseek(fd, 0, SEEK_SET));
	ASSERT_OK(fstat(fd, &st));
	ASSERT_EQ(st.st_nlink, links);
}

LOAD_PART(files)
{
	int named = create("named"), deleted = create_deleted("deleted");
	int dir = ASSERT_OK(open(".", O_RDONLY | O_DIRECTORY));
	int proc = ASSERT_OK(open("/proc/self/comm", O_RDONLY));
	int watcher = ASSERT_OK(inotify_init1(IN_NONBLOCK));
	int watch = ASSERT_OK(inotify_add_watch(watcher, "named", IN_MODIFY));
	struct inotify_event event;
	char name[8] = "";

	ASSERT_OK(flock(named, LOCK_EX));
	ASSERT_OK(fcntl(named, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }));
	for_each_step(n) {
		put_bytes(named, n, 0);
		put_bytes(deleted, ~n, 0);
		load_rest();
		expect_written(named, n, 1);
		expect_written(deleted, ~n, 0);
		expect_locks("named");
		ASSERT_OK(faccessat(dir, "named", F_OK, 0));
		ASSERT_OK(pread(proc, name, sizeof(name) - 1, 0));
		ASSERT_STREQ(name, "files\n");
		ASSERT_EQ(read(watcher, &event, sizeof(event)), sizeof(event));
		ASSERT_EQ(event.wd, watch);
	}
}

/* Queues */

struct queue {
	int out, in;
};

static struct queue pipe_queue(void)
{
	int fds[2];

	ASSERT_OK(pipe(fds));
	return (struct queue){ fds[0], fds[1] };
}

static struct queue fifo_queue(void)
{
	int fd;

	unlink("fifo");
	ASSERT_OK(mkfifo("fifo", 0600));
	fd = ASSERT_OK(open("fifo", O_RDWR));
	return (struct queue){ fd, fd };
}

static struct queue unix_queue(int type)
{
	int fds[2];

	ASSERT_OK(socketpair(AF_UNIX, type, 0, fds));
	return (struct queue){ fds[0], fds[1] };
}

/* The kernel chooses the port or the name. */
static int bound_socket(int family, int type)
{
	struct sockaddr_storage any = { .ss_family = family };
	int fd = ASSERT_OK(socket(family, type, 0));

	ASSERT_OK(bind(fd, (void *)&any, family == AF_UNIX ? sizeof(any.ss_family) : sizeof(any)));
	if (type == SOCK_STREAM)
		ASSERT_OK(listen(fd, 4));
	return fd;
}

static int connect_to(int server, int type)
{
	struct sockaddr_storage address;
	socklen_t size = sizeof(address);
	int fd;

	ASSERT_OK(getsockname(server, (void *)&address, &size));
	fd = ASSERT_OK(socket(address.ss_family, type, 0));
	ASSERT_OK(connect(fd, (void *)&address, size));
	return fd;
}

static struct queue inet_queue(int family, int type)
{
	int server = bound_socket(family, type), client = connect_to(server, type);

	if (type == SOCK_STREAM)
		server = ASSERT_OK(accept(server, NULL, NULL));
	return (struct queue){ server, client };
}

LOAD_PART(queues)
{
	struct queue queues[] = {
		pipe_queue(),
		fifo_queue(),
		unix_queue(SOCK_STREAM),
		unix_queue(SOCK_DGRAM),
		unix_queue(SOCK_SEQPACKET),
		inet_queue(AF_INET, SOCK_STREAM),
		inet_queue(AF_INET6, SOCK_STREAM),
	};

	for_each_step(n) {
		for (size_t i = 0; i < ARRAY_SIZE(queues); i++)
			put_bytes(queues[i].in, n + i, 0);
		load_rest();
		for (size_t i = 0; i < ARRAY_SIZE(queues); i++)
			expect_message(queues[i].out, n + i);
	}
}

static void *pour(void *fd)
{
	static char data[128 * MESSAGE];

	for (uint64_t offset = 0;; offset += sizeof(data)) {
		ksu_fill_at(data, sizeof(data), 0, offset);
		ASSERT_EQ(write((long)fd, data, sizeof(data)), sizeof(data));
	}
}

/* A thread is always in the middle of a write. */
LOAD_PART(stream)
{
	struct queue queue = pipe_queue();
	char data[MESSAGE];

	ksu_thread(pour, (void *)(long)queue.in, NULL);
	for (uint64_t offset = 0;; offset += sizeof(data)) {
		load_rest();
		ASSERT_EQ(read(queue.out, data, sizeof(data)), sizeof(data));
		ksu_verify_at(data, sizeof(data), 0, offset);
	}
}

/* Sockets */

static void expect_client(int listener, int client, uint64_t seed)
{
	struct linger at_once = { .l_onoff = 1 };
	int fd = ASSERT_OK(accept(listener, NULL, NULL));

	expect_message(fd, seed);
	/* Otherwise there would be ever more in TIME_WAIT. */
	ASSERT_OK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once)));
	close(fd);
	close(client);
}

LOAD_PART(unaccepted)
{
	int listeners[] = { bound_socket(AF_UNIX, SOCK_STREAM), bound_socket(AF_INET, SOCK_STREAM) };
	int clients[ARRAY_SIZE(listeners)];

	for_each_step(n) {
		for (size_t i = 0; i < ARRAY_SIZE(listeners); i++) {
			clients[i] = connect_to(listeners[i], SOCK_STREAM);
			put_bytes(clients[i], n, 0);
		}
		load_rest();
		for (size_t i = 0; i < ARRAY_SIZE(listeners); i++)
			expect_client(listeners[i], clients[i], n);
	}
}

/* Sends @fd, or receives one if that is -1. */
static int pass_descriptor(int sock, int fd)
{
	char byte = 0, control[CMSG_SPACE(sizeof(fd))] __attribute__((aligned));
	struct msghdr message = {
		.msg_iov = &(struct iovec){ &byte, 1 },
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);

	*header = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	ASSERT_EQ(fd < 0 ? recvmsg(sock, &message, 0) : sendmsg(sock, &message, 0), 1);
	memcpy(&fd, CMSG_DATA(header), sizeof(fd));
	return fd;
}

LOAD_PART(in_flight)
{
	struct queue carrier = unix_queue(SOCK_DGRAM), cargo = pipe_queue();

	for_each_step(n) {
		put_bytes(cargo.in, n, 0);
		close(pass_descriptor(carrier.in, cargo.out));
		load_rest();
		cargo.out = pass_descriptor(carrier.out, -1);
		expect_message(cargo.out, n);
	}
}

LOAD_PART(datagrams)
{
	struct queue udp = inet_queue(AF_INET, SOCK_DGRAM);
	int netlink = ASSERT_OK(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));

	for_each_step(n) {
		struct nlmsghdr header = { sizeof(header), NLMSG_NOOP, NLM_F_REQUEST | NLM_F_ACK, n };

		put_bytes(udp.in, n, 0);
		ASSERT_OK(send(netlink, &header, sizeof(header), 0));
		load_rest();
		expect_message(udp.out, n);
		ASSERT_OK(recv(netlink, &header, sizeof(header), MSG_DONTWAIT));
		ASSERT_EQ(header.nlmsg_seq, (uint32_t)n);
	}
}

static void *echo(void *fd)
{
	char data[16 * PAGE];
	ssize_t size;

	while ((size = ASSERT_OK(read((long)fd, data, sizeof(data)))))
		ASSERT_EQ(write((long)fd, data, size), size);
	return NULL;
}

static long accept_peer(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(PEER_PORT) };
	int listener = ASSERT_OK(socket(AF_INET, SOCK_STREAM, 0));

	ASSERT_OK(bind(listener, (void *)&address, sizeof(address)));
	ASSERT_OK(listen(listener, 1));
	return ASSERT_OK(accept(listener, NULL, NULL));
}

/* The peer verifies the bytes. */
LOAD_PART(peer)
{
	if (load_options.peer)
		ksu_thread(echo, (void *)accept_peer(), NULL);
	for (;;)
		load_rest();
}

/* Events and timers */

static int blocked_signal_fd(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	ASSERT_OK(sigprocmask(SIG_BLOCK, &set, NULL));
	return ASSERT_OK(signalfd(-1, &set, SFD_NONBLOCK));
}

LOAD_PART(events)
{
	int counter = ASSERT_OK(eventfd(0, EFD_NONBLOCK)), poller = ASSERT_OK(epoll_create1(0));
	int self = ASSERT_OK(syscall(SYS_pidfd_open, getpid(), 0));
	int signals = blocked_signal_fd(SIGRTMIN);
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	struct signalfd_siginfo info;
	eventfd_t count;

	ASSERT_OK(epoll_ctl(poller, EPOLL_CTL_ADD, counter, &event));
	for_each_step(n) {
		ASSERT_OK(eventfd_write(counter, n));
		ASSERT_OK(sigqueue(getpid(), SIGRTMIN, (union sigval){ .sival_ptr = (void *)n }));
		load_rest();
		ASSERT_EQ(epoll_wait(poller, &event, 1, 0), 1);
		ASSERT_OK(eventfd_read(counter, &count));
		ASSERT_EQ(count, n);
		ASSERT_EQ(read(signals, &info, sizeof(info)), sizeof(info));
		ASSERT_EQ(info.ssi_ptr, n);
		ASSERT_OK(syscall(SYS_pidfd_send_signal, self, 0, NULL, 0));
	}
}

static void expect_armed(time_t left)
{
	ASSERT_GT(left, 0);
	ASSERT_LE(left, A_YEAR);
}

LOAD_PART(timers)
{
	const struct itimerspec soon = { .it_value.tv_nsec = NSEC_PER_MSEC };
	struct itimerspec far = { .it_value.tv_sec = A_YEAR };
	int fd = ASSERT_OK(timerfd_create(CLOCK_MONOTONIC, 0));
	uint64_t ticks;
	timer_t timer;

	ASSERT_OK(timer_create(CLOCK_BOOTTIME, NULL, &timer));
	ASSERT_OK(timer_settime(timer, 0, &far, NULL));
	for (;;) {
		int64_t before = ksu_now(CLOCK_MONOTONIC);

		alarm(A_YEAR);
		ASSERT_OK(timerfd_settime(fd, 0, &soon, NULL));
		load_rest();
		ASSERT_GT(ksu_now(CLOCK_MONOTONIC), before);
		ASSERT_EQ(read(fd, &ticks, sizeof(ticks)), sizeof(ticks));
		ASSERT_EQ(ticks, 1);
		ASSERT_OK(timer_gettime(timer, &far));
		expect_armed(far.it_value.tv_sec);
		expect_armed(alarm(0));
	}
}

/* System V and POSIX IPC */

LOAD_PART(ipc)
{
	struct mq_attr attr = { .mq_maxmsg = 1, .mq_msgsize = MESSAGE };
	mqd_t posix = ASSERT_OK(mq_open(ksu_format("/load-%d", getpid()),
					O_RDWR | O_CREAT | O_NONBLOCK, 0600, &attr));
	int queue = ASSERT_OK(msgget(IPC_PRIVATE, 0600));
	int set = ASSERT_OK(semget(IPC_PRIVATE, 1, 0600));
	struct {
		long type;
		char text[MESSAGE];
	} message = { .type = 1 };

	for_each_step(n) {
		ksu_fill(message.text, MESSAGE, n);
		ASSERT_OK(msgsnd(queue, &message, MESSAGE, 0));
		ASSERT_OK(mq_send(posix, message.text, MESSAGE, 0));
		ASSERT_OK(semop(set, &(struct sembuf){ 0, 1, SEM_UNDO }, 1));
		load_rest();
		ASSERT_EQ(msgrcv(queue, &message, MESSAGE, 0, IPC_NOWAIT), MESSAGE);
		ksu_verify(message.text, MESSAGE, n);
		ASSERT_EQ(mq_receive(posix, message.text, MESSAGE, NULL), MESSAGE);
		ksu_verify(message.text, MESSAGE, n);
		ASSERT_OK(semop(set, &(struct sembuf){ 0, -1, SEM_UNDO | IPC_NOWAIT }, 1));
	}
}

/* Terminals and rings */

static void expect_bytes(int fd, uint64_t seed)
{
	char message[MESSAGE];

	for (size_t got = 0; got < sizeof(message);)
		got += ASSERT_OK(read(fd, message + got, sizeof(message) - got));
	ksu_verify(message, sizeof(message), seed);
}

LOAD_PART(terminal)
{
	struct termios raw = { .c_cflag = CREAD };
	int master, slave;

	cfmakeraw(&raw);
	ASSERT_OK(openpty(&master, &slave, NULL, &raw, NULL));
	for_each_step(n) {
		put_bytes(master, n, 0);
		put_bytes(slave, ~n, 0);
		load_rest();
		expect_bytes(slave, n);
		expect_bytes(master, ~n);
	}
}

static void *map_ring(int fd, off_t offset)
{
	return ASSERT_OK(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset));
}

LOAD_PART(io_uring)
{
	struct io_uring_params params = {};
	int fd = ASSERT_OK(syscall(SYS_io_uring_setup, 1, &params));
	struct io_uring_sqe *request = map_ring(fd, IORING_OFF_SQES);
	void *ring = map_ring(fd, IORING_OFF_SQ_RING);
	uint32_t *submitted = ring + params.sq_off.tail, *taken = ring + params.cq_off.head;
	struct io_uring_cqe *completions = ring + params.cq_off.cqes;

	for_each_step(n) {
		*request = (struct io_uring_sqe){ .opcode = IORING_OP_NOP, .user_data = n };
		++*submitted;
		ASSERT_EQ(syscall(SYS_io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0), 1);
		load_rest();
		ASSERT_EQ(completions[*taken % params.cq_entries].user_data, n);
		++*taken;
	}
}

LOAD_PART(aio)
{
	struct iocb request = { .aio_lio_opcode = IOCB_CMD_PREAD, .aio_fildes = create("empty") };
	aio_context_t context = 0;
	struct io_event event;

	ASSERT_OK(syscall(SYS_io_setup, 1, &context));
	for_each_step(n) {
		request.aio_data = n;
		ASSERT_EQ(syscall(SYS_io_submit, context, 1, (struct iocb *[]){ &request }), 1);
		load_rest();
		ASSERT_EQ(syscall(SYS_io_getevents, context, 1, 1, &event, NULL), 1);
		ASSERT_EQ(event.data, n);
	}
}

/* Tasks */

LOAD_PART(namespaces)
{
	char name[8];
	int fd;

	ASSERT_OK(unshare(CLONE_NEWNS));
	ASSERT_OK(mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL));
	ASSERT_OK(mount("load", "/mnt", "tmpfs", 0, NULL));
	ASSERT_OK(unshare(CLONE_NEWUSER | CLONE_NEWUTS));
	ksu_write_file("/proc/self/setgroups", "deny");
	ksu_write_file("/proc/self/uid_map", "0 0 1");
	ksu_write_file("/proc/self/gid_map", "0 0 1");
	ASSERT_OK(sethostname("load", 4));
	for_each_step(n) {
		fd = create("/mnt/closed");
		put_bytes(fd, n, 0);
		close(fd);
		load_rest();
		fd = ASSERT_OK(open("/mnt/closed", O_RDONLY));
		expect_message(fd, n);
		close(fd);
		ASSERT_OK(gethostname(name, sizeof(name)));
		ASSERT_STREQ(name, "load");
	}
}

static void deny_call(int nr)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, nr, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDOM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	ASSERT_OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
			&(struct sock_fprog){ ARRAY_SIZE(code), code }));
}

LOAD_PART(confined)
{
	pid_t zombie = CHILD(), stopped = CHILD(raise(SIGSTOP));
	siginfo_t info;
	long keyring;

	ASSERT_OK(waitid(P_PID, stopped, &info, WSTOPPED | WNOWAIT));
	keyring = ASSERT_OK(syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL));
	deny_call(SYS_getpriority);
	ASSERT_OK(setuid(NOBODY));
	for (;;) {
		load_rest();
		ASSERT_EQ(geteuid(), NOBODY);
		ASSERT_ERRNO(syscall(SYS_getpriority, 0, 0), EDOM);
		ASSERT_EQ(syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_SESSION_KEYRING, 0),
			  keyring);
		ASSERT_OK(waitid(P_PID, zombie, &info, WEXITED | WNOWAIT));
		ASSERT_OK(waitid(P_PID, stopped, &info, WSTOPPED | WNOWAIT));
	}
}
