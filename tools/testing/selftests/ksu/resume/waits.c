// SPDX-License-Identifier: GPL-2.0
/* The calls that wait for an event and have no partial result. */
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <mqueue.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/personality.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/uio.h>

#include "calls.h"

#define RELEASE_SIGNAL	SIGUSR2
#define NR_FUTEX_WAIT	455

int64_t call_timeout;

static int fds[2], epoll_fd, ipc_id;
static uint32_t futex_word;

static int timeout_ms(void)
{
	return call_timeout / NSEC_PER_MSEC;
}

static struct timespec *timeout_ts(void)
{
	static struct timespec ts;

	ts = timespec_of(call_timeout);
	return &ts;
}

static struct timespec *deadline_ts(clockid_t clock)
{
	static struct timespec ts;

	ts = timespec_of(ksu_now(clock) + call_timeout);
	return &ts;
}

static sigset_t *only(int signal)
{
	static sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	return &set;
}

/* A call that waited with SIGHUP blocked has put the mask back. */
static long check_mask(long ret)
{
	int error = errno;
	sigset_t set;

	ASSERT_OK(sigprocmask(SIG_BLOCK, NULL, &set));
	ASSERT_FALSE(sigismember(&set, SIGHUP));
	errno = error;
	return ret;
}

/* Sleeps */

static long in_nanosleep(void)
{
	struct timespec left;

	return syscall(SYS_nanosleep, timeout_ts(), &left);
}

#define SLEEP_ON(name, clock)							\
	static long in_sleep_##name(void)					\
	{									\
		return syscall(SYS_clock_nanosleep, clock, 0, timeout_ts(), NULL); \
	}

SLEEP_ON(monotonic, CLOCK_MONOTONIC)
SLEEP_ON(realtime, CLOCK_REALTIME)
SLEEP_ON(boottime, CLOCK_BOOTTIME)
SLEEP_ON(tai, CLOCK_TAI)
SLEEP_ON(realtime_alarm, CLOCK_REALTIME_ALARM)
SLEEP_ON(boottime_alarm, CLOCK_BOOTTIME_ALARM)

static long in_sleep_until(void)
{
	return syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME,
		       deadline_ts(CLOCK_MONOTONIC), NULL);
}

static long in_futex(void)
{
	return syscall(SYS_futex, &futex_word, FUTEX_WAIT_PRIVATE, 0, timeout_ts());
}

static long in_futex_until(void)
{
	return syscall(SYS_futex, &futex_word, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0,
		       deadline_ts(CLOCK_REALTIME), NULL, 1);
}

static long in_futex_waitv(void)
{
	struct futex_waitv waiter = { .uaddr = (uintptr_t)&futex_word, .flags = FUTEX_32 };

	return syscall(SYS_futex_waitv, &waiter, 1, 0, deadline_ts(CLOCK_MONOTONIC),
		       CLOCK_MONOTONIC);
}

static long in_futex_wait(void)
{
	return syscall(NR_FUTEX_WAIT, &futex_word, 0, 1, FUTEX_32, deadline_ts(CLOCK_MONOTONIC),
		       CLOCK_MONOTONIC);
}

static uint32_t *pi_lock;

static void take_pi_lock(void)
{
	pi_lock = ASSERT_OK(mmap(NULL, sizeof(*pi_lock), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	*pi_lock = gettid();
}

static long in_lock_pi(void)
{
	long ret = syscall(SYS_futex, pi_lock, FUTEX_LOCK_PI, 0, deadline_ts(CLOCK_REALTIME));

	if (!ret)
		ASSERT_EQ(*pi_lock & FUTEX_TID_MASK, gettid());
	return ret;
}

static void drop_pi_lock(pid_t child)
{
	ASSERT_OK(syscall(SYS_futex, pi_lock, FUTEX_UNLOCK_PI));
}

/* Descriptors */

static void make_pipe(void)
{
	ASSERT_OK(pipe(fds));
}

static void write_byte(pid_t child)
{
	ASSERT_EQ(write(fds[1], "x", 1), 1);
}

static long in_read(void)
{
	char bytes[8];

	return read(fds[0], bytes, sizeof(bytes));
}

static long move_bytes(long nr)
{
	int to[2];

	ASSERT_OK(pipe(to));
	return nr == SYS_tee ? tee(fds[0], to[1], 8, 0) : splice(fds[0], NULL, to[1], NULL, 8, 0);
}

static long in_tee(void)
{
	return move_bytes(SYS_tee);
}

static long in_splice(void)
{
	return move_bytes(SYS_splice);
}

static long in_vmsplice(void)
{
	char bytes[8];

	return vmsplice(fds[0], &(struct iovec){ bytes, sizeof(bytes) }, 1, 0);
}

static long in_read_event(void)
{
	struct signalfd_siginfo largest;

	return read(fds[0], &largest, sizeof(largest));
}

static void make_eventfd(void)
{
	fds[0] = ASSERT_OK(eventfd(0, 0));
}

static void post_eventfd(pid_t child)
{
	ASSERT_OK(eventfd_write(fds[0], 1));
}

static void make_full_eventfd(void)
{
	make_eventfd();
	ASSERT_OK(eventfd_write(fds[0], UINT64_MAX - 1));
}

static long in_write_eventfd(void)
{
	return eventfd_write(fds[0], 1);
}

static void take_event(pid_t child)
{
	ASSERT_OK(in_read_event());
}

static void make_timerfd(void)
{
	fds[0] = ASSERT_OK(timerfd_create(CLOCK_MONOTONIC, 0));
}

static void fire_timerfd(pid_t child)
{
	ASSERT_OK(timerfd_settime(fds[0], 0, &(struct itimerspec){ .it_value.tv_nsec = 1 }, NULL));
}

static void make_inotify(void)
{
	fds[0] = ASSERT_OK(inotify_init());
}

static void drop_a_watch(pid_t child)
{
	ASSERT_OK(inotify_rm_watch(fds[0], inotify_add_watch(fds[0], ".", IN_DELETE_SELF)));
}

static long in_poll(void)
{
	struct pollfd fd = { fds[0], POLLIN };

	return syscall(SYS_poll, &fd, 1, timeout_ms());
}

static long in_ppoll(void)
{
	struct pollfd fd = { fds[0], POLLIN };

	return check_mask(syscall(SYS_ppoll, &fd, 1, timeout_ts(), only(SIGHUP), _NSIG / 8));
}

static long select_on(long nr, const void *timeout, const void *mask)
{
	fd_set set;
	long ret;

	FD_ZERO(&set);
	FD_SET(fds[0], &set);
	ret = syscall(nr, fds[0] + 1, &set, NULL, NULL, timeout, mask);
	if (ret >= 0)
		ASSERT_EQ(!!FD_ISSET(fds[0], &set), ret);
	return ret;
}

static long in_select(void)
{
	struct timeval timeout = timeval_of(call_timeout);

	return select_on(SYS_select, &timeout, NULL);
}

static long in_sticky_select(void)
{
	ASSERT_OK(personality(STICKY_TIMEOUTS));
	return in_select();
}

static long in_pselect(void)
{
	uintptr_t mask[] = { (uintptr_t)only(SIGHUP), _NSIG / 8 };

	return check_mask(select_on(SYS_pselect6, timeout_ts(), mask));
}

static void make_epoll(void)
{
	struct epoll_event event = { .events = EPOLLIN };

	make_pipe();
	epoll_fd = ASSERT_OK(epoll_create1(0));
	ASSERT_OK(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fds[0], &event));
}

static long in_epoll_forever(void)
{
	struct epoll_event event;

	return syscall(SYS_epoll_wait, epoll_fd, &event, 1, -1);
}

static long in_epoll_wait(void)
{
	struct epoll_event event;

	return syscall(SYS_epoll_wait, epoll_fd, &event, 1, timeout_ms());
}

static long in_epoll_pwait(void)
{
	struct epoll_event event;

	return check_mask(epoll_pwait(epoll_fd, &event, 1, timeout_ms(), only(SIGHUP)));
}

static long in_epoll_pwait2(void)
{
	struct epoll_event event;

	return check_mask(epoll_pwait2(epoll_fd, &event, 1, timeout_ts(), only(SIGHUP)));
}

/* Of two events, one is there at once. */
static long get_events(long nr, const void *mask)
{
	struct iocb ready = { .aio_lio_opcode = IOCB_CMD_POLL, .aio_buf = POLLOUT };
	struct iocb later = { .aio_lio_opcode = IOCB_CMD_POLL, .aio_buf = POLLIN };
	struct iocb *requests[] = { &ready, &later };
	struct io_event events[2];
	aio_context_t context = 0;
	long ret;

	ready.aio_fildes = fds[1];
	later.aio_fildes = fds[0];
	ASSERT_OK(syscall(SYS_io_setup, 2, &context));
	ASSERT_EQ(syscall(SYS_io_submit, context, 2, requests), 2);
	ret = syscall(nr, context, 2, 2, events, timeout_ts(), mask);
	for (int i = 0; i < ret; i++)
		ASSERT_EQ(events[i].obj, requests[i]);
	return ret;
}

static long in_io_getevents(void)
{
	return get_events(SYS_io_getevents, NULL);
}

static long in_io_pgetevents(void)
{
	uintptr_t mask[] = { (uintptr_t)only(SIGHUP), _NSIG / 8 };

	return check_mask(get_events(SYS_io_pgetevents, mask));
}

/* Returns the completions: having submitted something, the call does not tell why it ends. */
static long in_submit_and_wait(void)
{
	struct io_uring_getevents_arg arg = { .ts = (uintptr_t)timeout_ts() };
	struct ring ring = ring_with_poll(fds[0], 0);

	ASSERT_EQ(syscall(SYS_io_uring_enter, ring.fd, 1, 1,
			  IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, &arg, sizeof(arg)), 1);
	errno = EINTR;
	return *ring.completed ?: -1L;
}

static long in_io_uring_enter(void)
{
	struct io_uring_getevents_arg arg = {
		.sigmask = (uintptr_t)only(SIGHUP),
		.sigmask_sz = _NSIG / 8,
		.ts = (uintptr_t)timeout_ts(),
	};
	struct ring ring = ring_with_poll(fds[0], 0);

	ASSERT_EQ(syscall(SYS_io_uring_enter, ring.fd, 1, 0, 0, NULL, 0), 1);
	return check_mask(syscall(SYS_io_uring_enter, ring.fd, 0, 1,
				  IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, &arg, sizeof(arg)));
}

static void make_fifo(void)
{
	ASSERT_OK(mkfifo("fifo", 0600));
}

static long in_open_fifo(void)
{
	return open("fifo", O_RDONLY) < 0 ? -1 : 0;
}

static void open_fifo(pid_t child)
{
	ASSERT_OK(open("fifo", O_WRONLY));
}

static void make_lock(void)
{
	fds[0] = ASSERT_OK(open("lock", O_CREAT | O_RDWR, 0600));
	fds[1] = ASSERT_OK(open("lock", O_RDWR));
	ASSERT_OK(flock(fds[1], LOCK_EX));
	ASSERT_OK(lockf(fds[1], F_LOCK, 0));
}

static long in_flock(void)
{
	return flock(fds[0], LOCK_EX);
}

static long in_lockf(void)
{
	return lockf(fds[0], F_LOCK, 0);
}

static void unlock(pid_t child)
{
	ASSERT_OK(flock(fds[1], LOCK_UN));
	ASSERT_OK(lockf(fds[1], F_ULOCK, 0));
}

/* Signals and children */

static void block_signal(void)
{
	ASSERT_OK(sigprocmask(SIG_BLOCK, only(RELEASE_SIGNAL), NULL));
}

static void send_signal(pid_t child)
{
	ASSERT_OK(kill(child, RELEASE_SIGNAL));
}

static void make_signalfd(void)
{
	block_signal();
	fds[0] = ASSERT_OK(signalfd(-1, only(RELEASE_SIGNAL), 0));
}

static long in_sigwaitinfo(void)
{
	return sigwaitinfo(only(RELEASE_SIGNAL), NULL);
}

static long in_sigtimedwait(void)
{
	return sigtimedwait(only(RELEASE_SIGNAL), NULL, timeout_ts());
}

static long in_sigsuspend(void)
{
	return check_mask(sigsuspend(only(SIGHUP)));
}

static long in_pause(void)
{
	return pause();
}

static long in_wait(void)
{
	pid_t grandchild = CHILD(in_read());

	return wait(NULL) == grandchild ? 0 : -1;
}

static long in_waitid(void)
{
	siginfo_t info;

	return waitid(P_PIDFD, syscall(SYS_pidfd_open, CHILD(in_read()), 0), &info, WEXITED);
}

/* System V and POSIX IPC */

static void make_semaphore(void)
{
	ipc_id = ASSERT_OK(semget(IPC_PRIVATE, 1, 0600));
}

static long in_semop(void)
{
	return syscall(SYS_semop, ipc_id, &(struct sembuf){ .sem_op = -1 }, 1);
}

static long in_semtimedop(void)
{
	return syscall(SYS_semtimedop, ipc_id, &(struct sembuf){ .sem_op = -1 }, 1, timeout_ts());
}

static void post_semaphore(pid_t child)
{
	ASSERT_OK(semop(ipc_id, &(struct sembuf){ .sem_op = 1 }, 1));
}

static void make_msg_queue(void)
{
	ipc_id = ASSERT_OK(msgget(IPC_PRIVATE, 0600));
}

static long in_msgrcv(void)
{
	return msgrcv(ipc_id, &(struct msgbuf){}, 1, 0, 0);
}

static void send_msg(pid_t child)
{
	ASSERT_OK(msgsnd(ipc_id, &(struct msgbuf){ .mtype = 1 }, 1, 0));
}

static void make_full_msg_queue(void)
{
	struct msqid_ds state;

	make_msg_queue();
	ASSERT_OK(msgctl(ipc_id, IPC_STAT, &state));
	state.msg_qbytes = 1;
	ASSERT_OK(msgctl(ipc_id, IPC_SET, &state));
	send_msg(0);
}

static long in_msgsnd(void)
{
	return msgsnd(ipc_id, &(struct msgbuf){ .mtype = 1 }, 1, 0);
}

static void take_msg(pid_t child)
{
	ASSERT_OK(in_msgrcv());
}

static void make_mqueue(void)
{
	struct mq_attr attr = { .mq_maxmsg = 1, .mq_msgsize = 1 };
	char *name = ksu_format("/ksu-resume-%d", getpid());

	fds[0] = ASSERT_OK(mq_open(name, O_CREAT | O_EXCL | O_RDWR, 0600, &attr));
	ASSERT_OK(mq_unlink(name));
}

static long in_mq_receive(void)
{
	char byte;

	return mq_timedreceive(fds[0], &byte, 1, NULL, deadline_ts(CLOCK_REALTIME));
}

static void send_mq(pid_t child)
{
	ASSERT_OK(mq_send(fds[0], "x", 1, 0));
}

static void make_full_mqueue(void)
{
	make_mqueue();
	send_mq(0);
}

static long in_mq_send(void)
{
	return mq_timedsend(fds[0], "y", 1, 0, deadline_ts(CLOCK_REALTIME));
}

static void take_mq(pid_t child)
{
	ASSERT_OK(in_mq_receive());
}

#define SLEEP(name, nr, block, expiry) { name, nr, NULL, block, NULL, 0, CALL_TIMED, expiry }

const struct call wait_calls[] = {
	SLEEP("nanosleep", SYS_nanosleep, in_nanosleep, 0),
	SLEEP("sleep_monotonic", SYS_clock_nanosleep, in_sleep_monotonic, 0),
	SLEEP("sleep_realtime", SYS_clock_nanosleep, in_sleep_realtime, 0),
	SLEEP("sleep_boottime", SYS_clock_nanosleep, in_sleep_boottime, 0),
	SLEEP("sleep_tai", SYS_clock_nanosleep, in_sleep_tai, 0),
	SLEEP("sleep_realtime_alarm", SYS_clock_nanosleep, in_sleep_realtime_alarm, 0),
	SLEEP("sleep_boottime_alarm", SYS_clock_nanosleep, in_sleep_boottime_alarm, 0),
	SLEEP("sleep_until", SYS_clock_nanosleep, in_sleep_until, 0),
	SLEEP("futex", SYS_futex, in_futex, ETIMEDOUT),
	SLEEP("futex_until", SYS_futex, in_futex_until, ETIMEDOUT),
	SLEEP("futex_waitv", SYS_futex_waitv, in_futex_waitv, ETIMEDOUT),
	{ "futex_wait", NR_FUTEX_WAIT, NULL, in_futex_wait, NULL, 0, CALL_TIMED, ETIMEDOUT,
	  "sys_futex_wait" },
	{ "lock_pi", SYS_futex, take_pi_lock, in_lock_pi, drop_pi_lock, 0, CALL_TIMED | CALL_DEAF,
	  ETIMEDOUT },

	{ "read_pipe", SYS_read, make_pipe, in_read, write_byte, 1 },
	{ "tee", SYS_tee, make_pipe, in_tee, write_byte, 1 },
	{ "splice_pipes", SYS_splice, make_pipe, in_splice, write_byte, 1 },
	{ "vmsplice", SYS_vmsplice, make_pipe, in_vmsplice, write_byte, 1 },
	{ "read_eventfd", SYS_read, make_eventfd, in_read_event, post_eventfd, 8 },
	{ "write_eventfd", SYS_write, make_full_eventfd, in_write_eventfd, take_event, 0 },
	{ "read_timerfd", SYS_read, make_timerfd, in_read_event, fire_timerfd, 8 },
	{ "read_signalfd", SYS_read, make_signalfd, in_read_event, send_signal,
	  sizeof(struct signalfd_siginfo) },
	{ "read_inotify", SYS_read, make_inotify, in_read_event, drop_a_watch,
	  sizeof(struct inotify_event) },
	{ "poll", SYS_poll, make_pipe, in_poll, write_byte, 1, CALL_TIMED },
	{ "ppoll", SYS_ppoll, make_pipe, in_ppoll, write_byte, 1, CALL_TIMED },
	{ "select", SYS_select, make_pipe, in_select, write_byte, 1, CALL_TIMED },
	{ "sticky_select", SYS_select, make_pipe, in_sticky_select, write_byte, 1, CALL_TIMED },
	{ "pselect", SYS_pselect6, make_pipe, in_pselect, write_byte, 1, CALL_TIMED },
	{ "epoll_forever", SYS_epoll_wait, make_epoll, in_epoll_forever, write_byte, 1 },
	{ "epoll_wait", SYS_epoll_wait, make_epoll, in_epoll_wait, write_byte, 1, CALL_TIMED },
	{ "epoll_pwait", SYS_epoll_pwait, make_epoll, in_epoll_pwait, write_byte, 1, CALL_TIMED },
	{ "epoll_pwait2", SYS_epoll_pwait2, make_epoll, in_epoll_pwait2, write_byte, 1,
	  CALL_TIMED },
	{ "io_getevents", SYS_io_getevents, make_pipe, in_io_getevents, write_byte, 2,
	  CALL_TIMED | CALL_PARTIAL | CALL_NO_UPDATE },
	{ "io_pgetevents", SYS_io_pgetevents, make_pipe, in_io_pgetevents, write_byte, 2,
	  CALL_TIMED | CALL_PARTIAL | CALL_NO_UPDATE },
	{ "io_uring_enter", SYS_io_uring_enter, make_pipe, in_io_uring_enter, write_byte, 0,
	  CALL_TIMED | CALL_NO_UPDATE, ETIME },
	{ "submit_and_wait", SYS_io_uring_enter, make_pipe, in_submit_and_wait, write_byte, 1,
	  CALL_NO_UPDATE },
	{ "open_fifo", SYS_openat, make_fifo, in_open_fifo, open_fifo, 0 },
	{ "flock", SYS_flock, make_lock, in_flock, unlock, 0 },
	{ "lockf", SYS_fcntl, make_lock, in_lockf, unlock, 0 },

	{ "sigwaitinfo", SYS_rt_sigtimedwait, block_signal, in_sigwaitinfo, send_signal,
	  RELEASE_SIGNAL },
	{ "sigtimedwait", SYS_rt_sigtimedwait, block_signal, in_sigtimedwait, send_signal,
	  RELEASE_SIGNAL, CALL_TIMED, EAGAIN },
	{ "sigsuspend", SYS_rt_sigsuspend, NULL, in_sigsuspend },
	{ "pause", SYS_pause, NULL, in_pause },
	{ "wait", SYS_wait4, make_pipe, in_wait, write_byte, 0 },
	{ "waitid", SYS_waitid, make_pipe, in_waitid, write_byte, 0 },

	{ "semop", SYS_semop, make_semaphore, in_semop, post_semaphore, 0 },
	{ "semtimedop", SYS_semtimedop, make_semaphore, in_semtimedop, post_semaphore, 0,
	  CALL_TIMED, EAGAIN },
	{ "msgrcv", SYS_msgrcv, make_msg_queue, in_msgrcv, send_msg, 1 },
	{ "msgsnd", SYS_msgsnd, make_full_msg_queue, in_msgsnd, take_msg, 0 },
	{ "mq_receive", SYS_mq_timedreceive, make_mqueue, in_mq_receive, send_mq, 1,
	  CALL_TIMED, ETIMEDOUT },
	{ "mq_send", SYS_mq_timedsend, make_full_mqueue, in_mq_send, take_mq, 0,
	  CALL_TIMED, ETIMEDOUT },
	{}
};
