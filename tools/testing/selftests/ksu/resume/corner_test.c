// SPDX-License-Identifier: GPL-2.0
/* Interrupted calls that do not fit the table, and those that are refused. */
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <linux/net_tstamp.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "calls.h"

#define BULK	(2 * 1024 * 1024)
#define PAUSES	8
#define HITS	3

static char data[BULK];
static volatile sig_atomic_t handled;

static void handler(int signal)
{
	handled++;
}

static void catch(int signal)
{
	ASSERT_OK(sigaction(signal, &(struct sigaction){ .sa_handler = handler }, NULL));
}

static void make_tcp(int fds[2])
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int listener = ASSERT_OK(socket(AF_INET, SOCK_STREAM, 0));
	socklen_t len = sizeof(address);
	int size = 16 * 1024;

	fds[0] = ASSERT_OK(socket(AF_INET, SOCK_STREAM, 0));
	ASSERT_OK(setsockopt(fds[0], SOL_SOCKET, SO_SNDBUF, &size, sizeof(size)));
	ASSERT_OK(setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size)));
	ASSERT_OK(bind(listener, (void *)&address, len));
	ASSERT_OK(getsockname(listener, (void *)&address, &len));
	ASSERT_OK(listen(listener, 1));
	ASSERT_OK(connect(fds[0], (void *)&address, len));
	fds[1] = ASSERT_OK(accept(listener, NULL, NULL));
	close(listener);
}

/* Calls that never sleep, but look for signals as they go */

/* Not every series lets a signal interrupt fallocate(). */
static bool pause_falls_in(pid_t child, long nr)
{
	char *image = ksu_pause_and_show(child);
	bool inside = ksu_paused_in(image) == nr &&
		      (nr == SYS_fallocate || ksu_count_records(image, "call"));

	free(image);
	return inside;
}

static void stays_whole(long nr, ssize_t (*transfer)(int fd), int fd)
{
	pid_t child = CHILD(
		ksu_post("started");
		while (!ksu_posted("enough"))
			ASSERT_EQ(transfer(fd), BULK));

	close(fd);
	ksu_await("started");
	for (int i = 0; i < PAUSES - HITS; i++) {
		ksu_sleep_ms(10);
		pause_tree(child);
	}
	for (int i = 0; i < HITS; i++)
		WAIT_FOR(pause_falls_in(child, nr));
	ksu_post("enough");
	ksu_join(child);
}

static ssize_t get_random(int fd)
{
	static const char zeros[16];
	ssize_t ret;

	memset(data + BULK - sizeof(zeros), 0, sizeof(zeros));
	ret = getrandom(data, BULK, 0);
	ASSERT_NE(memcmp(data + BULK - sizeof(zeros), zeros, sizeof(zeros)), 0);
	return ret;
}

static ssize_t read_bulk(int fd)
{
	return read(fd, data, BULK);
}

static ssize_t read_zeros(int fd)
{
	ssize_t ret;

	data[BULK - 1] = 1;
	ret = read_bulk(fd);
	ASSERT_EQ(data[BULK - 1], 0);
	return ret;
}

static ssize_t preadv_bulk(int fd)
{
	return preadv(fd, (struct iovec[]){ { data, 1 }, { data + 1, BULK - 1 } }, 2, 0);
}

static ssize_t write_bulk(int fd)
{
	return write(fd, data, BULK);
}

static int make_source(void)
{
	int fd = ASSERT_OK(open("source", O_CREAT | O_RDWR, 0600));

	ksu_fill(data, BULK, 1);
	ASSERT_EQ(write_bulk(fd), BULK);
	return fd;
}

static ssize_t copy_with(int in, bool by_sendfile)
{
	int out = ASSERT_OK(open("copy", O_CREAT | O_WRONLY, 0600));
	off_t offset = 0;
	ssize_t ret = by_sendfile ? sendfile(out, in, &offset, BULK) :
				    copy_file_range(in, &offset, out, NULL, BULK, 0);

	ASSERT_EQ(offset, ret);
	ASSERT_EQ(lseek(out, 0, SEEK_CUR), ret);
	close(out);
	return ret;
}

static ssize_t copy_by_sendfile(int fd)
{
	return copy_with(fd, true);
}

static ssize_t copy_by_range(int fd)
{
	return copy_with(fd, false);
}

static ssize_t allocate_bulk(int fd)
{
	ASSERT_OK(ftruncate(fd, 0));
	ASSERT_OK(fallocate(fd, 0, 0, 4 * BULK));
	return lseek(fd, 0, SEEK_END) / 4;
}

TEST(fallocate_in_memory_is_whole)
{
	stays_whole(SYS_fallocate, allocate_bulk, ASSERT_OK(memfd_create("data", 0)));
}

TEST(getrandom_is_whole)
{
	stays_whole(SYS_getrandom, get_random, -1);
}

TEST(read_of_urandom_is_whole)
{
	stays_whole(SYS_read, read_bulk, ASSERT_OK(open("/dev/urandom", O_RDONLY)));
}

TEST(write_to_urandom_is_whole)
{
	stays_whole(SYS_write, write_bulk, ASSERT_OK(open("/dev/urandom", O_WRONLY)));
}

TEST(read_of_zero_is_whole)
{
	stays_whole(SYS_read, read_zeros, ASSERT_OK(open("/dev/zero", O_RDONLY)));
}

TEST(preadv_of_zero_is_whole)
{
	stays_whole(SYS_preadv, preadv_bulk, ASSERT_OK(open("/dev/zero", O_RDONLY)));
}

TEST(sendfile_to_file_is_whole)
{
	stays_whole(SYS_sendfile, copy_by_sendfile, make_source());
}

TEST(copy_file_range_is_whole)
{
	stays_whole(SYS_copy_file_range, copy_by_range, make_source());
}

/* Restart blocks */

static void forbid_restart_syscall(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	ASSERT_OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
			&(struct sock_fprog){ ARRAY_SIZE(code), code }));
}

/* The time that is left comes out right, wherever the sleep is interrupted. */
static void sleep_until_signal(void)
{
	struct timespec day = { 24 * 3600 }, left = {};

	catch(SIGUSR1);
	ASSERT_ERRNO(syscall(SYS_nanosleep, &day, &left), EINTR);
	ASSERT_EQ(handled, 1);
	ASSERT_GT(left.tv_sec, 0);
	ASSERT_LT(left.tv_sec, day.tv_sec);
}

TEST(seccomp_sees_no_restart_syscall)
{
	pid_t child = CHILD(forbid_restart_syscall(); sleep_until_signal());

	pause_in(child, SYS_nanosleep, 1);
	ASSERT_OK(kill(child, SIGUSR1));
	ksu_join(child);
}

static void stop(pid_t child)
{
	ASSERT_OK(kill(child, SIGSTOP));
	ASSERT_EQ(waitpid(child, NULL, WUNTRACED), child);
}

TEST_CARRY(sleep_in_restart_syscall_goes_on)
{
	pid_t child = CHILD(sleep_until_signal());

	ksu_wait_blocked(child, SYS_nanosleep);
	stop(child);
	ASSERT_OK(kill(child, SIGCONT));
	ksu_wait_blocked(child, SYS_restart_syscall);
	ksu_update();
	ksu_wait_blocked(child, SYS_restart_syscall);
	ASSERT_OK(kill(child, SIGUSR1));
	ksu_join(child);
}

static uint32_t futex_word;

static void *wait_on_futex(void *op)
{
	struct timespec day = { 24 * 3600 };

	ASSERT_OK(syscall(SYS_futex, &futex_word, (long)op, 0, &day));
	return NULL;
}

/* A private wake-up finds only private waiters, so the flag has come through. */
TEST_CARRY(timed_futex_wait_can_be_woken)
{
	pid_t tid;
	pthread_t thread = ksu_thread(wait_on_futex, (void *)FUTEX_WAIT_PRIVATE, &tid);

	ksu_wait_blocked(tid, SYS_futex);
	ksu_update();
	WAIT_FOR(syscall(SYS_futex, &futex_word, FUTEX_WAKE_PRIVATE, 1) == 1);
	ksu_thread_join(thread);
}

static void *sleep_on_cpu_clock(void *span)
{
	int64_t start = ksu_now(CLOCK_PROCESS_CPUTIME_ID);
	struct timespec ts = timespec_of((long)span);

	ASSERT_EQ(clock_nanosleep(CLOCK_PROCESS_CPUTIME_ID, 0, &ts, NULL), 0);
	ASSERT_GE(ksu_now(CLOCK_PROCESS_CPUTIME_ID) - start, span);
	return NULL;
}

/* The sleeper and the clock are in a child, which uses no CPU until it is told to. */
static void sleep_then_spin(void)
{
	sigset_t go;
	pthread_t thread;
	pid_t tid;

	sigemptyset(&go);
	sigaddset(&go, SIGUSR1);
	ASSERT_OK(sigprocmask(SIG_BLOCK, &go, NULL));
	thread = ksu_thread(sleep_on_cpu_clock, (void *)(2 * NSEC_PER_SEC), &tid);
	ksu_wait_blocked(tid, SYS_clock_nanosleep);
	ksu_post("sleeping");

	ASSERT_EQ(sigwaitinfo(&go, NULL), SIGUSR1);
	while (pthread_tryjoin_np(thread, NULL))
		;
}

TEST_CARRY(sleep_on_cpu_clock_goes_on)
{
	pid_t child = CHILD(sleep_then_spin());

	ksu_await("sleeping");
	ksu_update();
	ASSERT_OK(kill(child, SIGUSR1));
	ksu_join(child);
}

TEST(sleep_on_cpu_clock_of_outsider_is_refused)
{
	struct timespec day = { 24 * 3600 };
	clockid_t clock;
	pid_t child;

	ASSERT_EQ(clock_getcpuclockid(getpid(), &clock), 0);
	child = CHILD(clock_nanosleep(clock, 0, &day, NULL));
	ksu_wait_blocked(child, SYS_clock_nanosleep);
	ksu_assert_refused(child, KSU_BLOCKER_TASK, 0, "CPU clock");
	ksu_kill(child);
}

/* What comes after a pause */

/* Linux ends an epoll_wait() that is stopped and continued. That stays so. */
TEST(stop_still_interrupts_epoll)
{
	int fd = ASSERT_OK(epoll_create1(0));
	struct epoll_event event;
	pid_t child = CHILD(ASSERT_ERRNO(syscall(SYS_epoll_wait, fd, &event, 1, -1), EINTR));

	pause_in(child, SYS_epoll_wait, 1);
	stop(child);
	ASSERT_OK(kill(child, SIGCONT));
	ksu_join(child);
}

static void wait_twice(int epoll_fd)
{
	struct epoll_event event;
	int64_t start;

	catch(SIGUSR1);
	ASSERT_ERRNO(syscall(SYS_epoll_wait, epoll_fd, &event, 1, INT32_MAX), EINTR);
	start = ksu_now(CLOCK_MONOTONIC);
	ASSERT_EQ(syscall(SYS_epoll_wait, epoll_fd, &event, 1, 10), 0);
	ASSERT_GE(ksu_now(CLOCK_MONOTONIC) - start, 10 * NSEC_PER_MSEC);
}

TEST(deadline_ends_with_its_call)
{
	pid_t child = CHILD(wait_twice(ASSERT_OK(epoll_create1(0))));

	pause_in(child, SYS_epoll_wait, 1);
	ASSERT_OK(kill(child, SIGUSR1));
	ksu_join(child);
}

/* The write reports what it sent, raises no SIGPIPE, and leaves the error for the next. */
static void write_until_reset(int fd)
{
	ssize_t ret = write_bulk(fd);

	ASSERT_GT(ret, 0);
	ASSERT_LT(ret, BULK);
	ASSERT_ERRNO(write_bulk(fd), ECONNRESET);
}

TEST(reset_comes_after_the_partial_count)
{
	pid_t child;
	int fds[2];

	make_tcp(fds);
	child = CHILD(close(fds[1]); write_until_reset(fds[0]));
	pause_in(child, SYS_write, 1);
	close(fds[1]);
	ksu_join(child);
}

TEST(urgent_byte_of_tcp_is_the_last)
{
	int fds[2], on = 1;
	size_t done = 0;
	pid_t child;

	make_tcp(fds);
	ASSERT_OK(setsockopt(fds[1], SOL_SOCKET, SO_OOBINLINE, &on, sizeof(on)));
	child = CHILD(ASSERT_EQ(send(fds[0], data, BULK / 8, MSG_OOB), BULK / 8));
	pause_in(child, SYS_sendto, 1);
	while (done < BULK / 8 - 1)
		done += ASSERT_OK(read(fds[1], data, BULK / 8 - 1 - done));
	WAIT_FOR(sockatmark(fds[1]) == 1);
	ksu_join(child);
}

TEST(end_of_stream_ends_waitall)
{
	pid_t child;
	int fds[2];

	make_tcp(fds);
	ASSERT_EQ(write(fds[1], "abc", 3), 3);
	child = CHILD(ASSERT_EQ(recv(fds[0], data, BULK, MSG_WAITALL), 3));
	pause_in(child, SYS_recvfrom, 1);
	ASSERT_OK(shutdown(fds[1], SHUT_WR));
	ksu_join(child);
}

/* Calls that cannot be resumed */

/* Each pause is refused, and leaves @child in its call. ksu_assert_refused() would stop it. */
static void assert_holds_out(pid_t child, long nr, const char *reason)
{
	struct ksu_blocker blocker;

	for (int i = 0; i < 2; i++) {
		ksu_wait_blocked(child, nr);
		ASSERT_EQ(ksu_check(&child, 1, &blocker, 1), 1);
		ASSERT_EQ(blocker.pid, child);
		ASSERT_CONTAINS(blocker.reason, reason);
	}
	ksu_wait_blocked(child, nr);
}

/* Once its call has ended, it pauses as any other. */
static void assert_gives_in(pid_t child)
{
	ksu_await("returned");
	pause_tree(child);
	ksu_kill(child);
}

#define THEN_IDLE(...) CHILD(__VA_ARGS__; ksu_post("returned"); ksu_idle())

static void close_lingering(int fd)
{
	struct linger linger = { 1, 3600 };

	ASSERT_OK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)));
	while (send(fd, data, BULK, MSG_DONTWAIT) > 0)
		;
	ksu_await("last");
	ASSERT_OK(syscall(SYS_close_range, fd, fd, 0));
	ASSERT_TRUE(ksu_posted("reading"));
}

TEST(lingering_close_holds_out)
{
	pid_t child;
	int fds[2];

	make_tcp(fds);
	child = THEN_IDLE(close_lingering(fds[0]));
	close(fds[0]);
	ksu_post("last");
	assert_holds_out(child, SYS_close_range, "close() that lingers");
	ksu_post("reading");
	while (ASSERT_OK(read_bulk(fds[1])))
		;
	assert_gives_in(child);
}

/* It would be reported twice, once for each part. */
static void send_holds_out(int option, int value, int flags)
{
	pid_t child;
	int fds[2];

	make_tcp(fds);
	ASSERT_OK(setsockopt(fds[0], SOL_SOCKET, option, &value, sizeof(value)));
	child = THEN_IDLE(ASSERT_EQ(send(fds[0], data, BULK / 8, flags), BULK / 8));
	assert_holds_out(child, SYS_sendto, "MSG_ZEROCOPY or timestamps");
	ASSERT_EQ(recv(fds[1], data, BULK / 8, MSG_WAITALL), BULK / 8);
	assert_gives_in(child);
}

TEST(partial_zerocopy_send_holds_out)
{
	send_holds_out(SO_ZEROCOPY, 1, MSG_ZEROCOPY);
}

TEST(partial_timestamped_send_holds_out)
{
	send_holds_out(SO_TIMESTAMPING, SOF_TIMESTAMPING_TX_SCHED, 0);
}

/* One of two bytes is there. */
static void receive_holds_out(int fds[2], void (*receive)(int fd), long nr, const char *reason)
{
	pid_t child;

	ASSERT_EQ(write(fds[1], "x", 1), 1);
	child = THEN_IDLE(receive(fds[0]));
	assert_holds_out(child, nr, reason);
	ASSERT_EQ(write(fds[1], "y", 1), 1);
	assert_gives_in(child);
}

static void receive_credentials(int fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))];
	struct msghdr msg = {
		.msg_iov = &(struct iovec){ data, 2 }, .msg_iovlen = 1,
		.msg_control = control, .msg_controllen = sizeof(control),
	};

	ASSERT_EQ(recvmsg(fd, &msg, MSG_WAITALL), 2);
	ASSERT_EQ(((struct ucred *)CMSG_DATA(CMSG_FIRSTHDR(&msg)))->pid, getppid());
}

TEST(partial_receive_of_credentials_holds_out)
{
	int fds[2], on = 1;

	ASSERT_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	ASSERT_OK(setsockopt(fds[0], SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)));
	receive_holds_out(fds, receive_credentials, SYS_recvmsg, "SO_PASSCRED");
}

static void receive_batch(int fd)
{
	struct mmsghdr batch = { { .msg_iov = &(struct iovec){ data, 2 }, .msg_iovlen = 1 } };

	ASSERT_EQ(recvmmsg(fd, &batch, 1, MSG_WAITALL, NULL), 1);
	ASSERT_EQ(batch.msg_len, 2);
}

TEST(partial_message_of_unix_batch_holds_out)
{
	int fds[2];

	ASSERT_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	receive_holds_out(fds, receive_batch, SYS_recvmmsg, "recvmmsg()");
}

TEST(partial_message_of_tcp_batch_holds_out)
{
	int fds[2];

	make_tcp(fds);
	receive_holds_out(fds, receive_batch, SYS_recvmmsg, "recvmmsg()");
}

static void break_until_signal(void)
{
	int fd = ASSERT_OK(open("/dev/ttyS0", O_WRONLY | O_NOCTTY));

	catch(SIGUSR1);
	ASSERT_ERRNO(ioctl(fd, TCSBRKP, 36000), EINTR);
	ASSERT_EQ(handled, 1);
}

/* Nobody can write to the console meanwhile. */
TEST_ALONE(break_holds_out_until_a_signal)
{
	pid_t child = THEN_IDLE(break_until_signal());

	/* It first waits for the line to drain, and that is resumed. */
	ksu_wait_blocked(child, SYS_ioctl);
	WAIT_FOR(!strstr(ksu_read_file("/proc/%d/wchan", child), "wait_until_sent"));
	assert_holds_out(child, SYS_ioctl, "a break on a serial line");
	ASSERT_OK(kill(child, SIGUSR1));
	assert_gives_in(child);
}

/* It waits for the request that uses the file. */
static void unregister_busy_file(void)
{
	struct ring ring = ring_with_poll(0, IOSQE_FIXED_FILE);
	int fds[2];

	ASSERT_OK(pipe(fds));
	ASSERT_OK(syscall(SYS_io_uring_register, ring.fd, IORING_REGISTER_FILES, fds, 1));
	ASSERT_EQ(syscall(SYS_io_uring_enter, ring.fd, 1, 0, 0, NULL, 0), 1);
	ksu_post("submitted");
	syscall(SYS_io_uring_register, ring.fd, IORING_UNREGISTER_FILES, NULL, 0);
}

TEST(call_without_a_hook_is_refused)
{
	pid_t child = THEN_IDLE(unregister_busy_file());

	ksu_await("submitted");
	ksu_wait_blocked(child, SYS_io_uring_register);
	ksu_assert_refused(child, KSU_BLOCKER_TASK, 0,
			   ksu_format("system call %d ", SYS_io_uring_register));
	ksu_kill(child);
}
