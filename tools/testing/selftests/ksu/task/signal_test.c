// SPDX-License-Identifier: GPL-2.0
/* Signal actions, masks, queues and stacks. */
#include <sys/resource.h>

#include "task.h"

#define ALT_STACK_SIZE	(64 * 1024)
#define STACK_AUTODISARM (1U << 31)
#define NR_QUEUED	100

/* What rt_sigaction() takes. The C library's struct hides the restorer. */
struct raw_action {
	unsigned long handler, flags, restorer, mask;
};

static volatile sig_atomic_t handled;

static void count(int sig)
{
	handled++;
}

static void block_all(void)
{
	sigset_t all;

	sigfillset(&all);
	ASSERT_EQ(pthread_sigmask(SIG_BLOCK, &all, NULL), 0);
}

/* Raw, because the C library rewrites si_code. si_signo is 0 if none is pending. */
static siginfo_t take_any(void)
{
	uint64_t all = ~0ULL;
	siginfo_t info = {};

	if (syscall(SYS_rt_sigtimedwait, &all, &info, &(struct timespec){}, sizeof(all)) < 0)
		ASSERT_EQ(errno, EAGAIN);
	return info;
}

static void read_actions(struct raw_action *actions)
{
	for (int sig = 1; sig < NSIG; sig++)
		ASSERT_OK(syscall(SYS_rt_sigaction, sig, NULL, &actions[sig], sizeof(uint64_t)));
}

TEST_CARRY(actions)
{
	static const int flags[] = {
		0, SA_RESTART, SA_SIGINFO | SA_ONSTACK, SA_NODEFER, SA_NOCLDSTOP | SA_NOCLDWAIT,
		SA_RESETHAND,
	};
	struct raw_action before[NSIG] = {}, after[NSIG] = {};

	for (int sig = 1; sig < NSIG; sig++) {
		struct sigaction action = {
			.sa_handler = sig % 7 ? count : SIG_IGN,
			.sa_flags = flags[sig % ARRAY_SIZE(flags)],
		};

		sigaddset(&action.sa_mask, NSIG - sig);
		if (sig != SIGSEGV && sigaction(sig, &action, NULL))
			ASSERT_EQ(errno, EINVAL);
	}
	read_actions(before);
	ksu_update();

	read_actions(after);
	ASSERT_MEMEQ(after, before, sizeof(before));
	ASSERT_EQ(handled, 0);
	raise(SIGUSR1);
	raise(SIGRTMAX);
	ASSERT_EQ(handled, 2);
}

static void *hold_mask(void *member)
{
	sigset_t set;
	char *mask;

	sigemptyset(&set);
	sigaddset(&set, SIGHUP + (long)member);
	sigaddset(&set, SIGRTMAX - (long)member);
	ASSERT_EQ(pthread_sigmask(SIG_SETMASK, &set, NULL), 0);
	mask = status_field(gettid(), "SigBlk");
	member_hold((long)member);
	ASSERT_STREQ(status_field(gettid(), "SigBlk"), mask);
	return NULL;
}

TEST_CARRY(masks_of_threads)
{
	pthread_t first = ksu_thread(hold_mask, (void *)0, NULL);
	pthread_t second = ksu_thread(hold_mask, (void *)1, NULL);

	update_with(2);
	ASSERT_STREQ(status_field(gettid(), "SigBlk"), "0000000000000000");
	ksu_thread_join(first);
	ksu_thread_join(second);
}

TEST_CARRY(update_sends_no_signal)
{
	pid_t child;

	block_all();
	child = CHILD(member_hold(0); ASSERT_EQ(take_any().si_signo, 0); ksu_await("looked"));
	update_with(1);
	ASSERT_EQ(take_any().si_signo, 0);
	ksu_post("looked");
	ksu_join(child);
}

TEST_CARRY(queue_keeps_order_and_values)
{
	block_all();
	for (int i = 0; i < NR_QUEUED; i++)
		ASSERT_OK(sigqueue(getpid(), SIGRTMIN, (union sigval){ .sival_int = i }));
	ksu_update();
	ksu_update();

	for (int i = 0; i < NR_QUEUED; i++) {
		siginfo_t info = take_any();

		ASSERT_EQ(info.si_signo, SIGRTMIN);
		ASSERT_EQ(info.si_code, SI_QUEUE);
		ASSERT_EQ(info.si_pid, getpid());
		ASSERT_EQ(info.si_int, i);
	}
	ASSERT_EQ(take_any().si_signo, 0);
}

TEST_CARRY(siginfo_names_the_sender)
{
	pid_t self = getpid(), child;
	siginfo_t info;

	block_all();
	child = CHILD(ASSERT_OK(setresuid(1234, 0, 0)); ASSERT_OK(kill(self, SIGUSR1)));
	ksu_join(child);
	ksu_update();

	info = take_any();
	ASSERT_EQ(info.si_signo, SIGUSR1);
	ASSERT_EQ(info.si_code, SI_USER);
	ASSERT_EQ(info.si_pid, child);
	ASSERT_EQ(info.si_uid, 1234);
	info = take_any();
	ASSERT_EQ(info.si_signo, SIGCHLD);
	ASSERT_EQ(info.si_code, CLD_EXITED);
	ASSERT_EQ(info.si_pid, child);
}

TEST_CARRY(siginfo_of_a_fault)
{
	siginfo_t sent = { .si_signo = SIGBUS, .si_errno = EIO, .si_code = BUS_ADRERR }, info;

	sent.si_addr = &sent;
	block_all();
	ASSERT_OK(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGBUS, &sent));
	ksu_update();
	info = take_any();
	ASSERT_MEMEQ(&info, &sent, sizeof(sent));
}

static void *take_own_signal(void *unused)
{
	siginfo_t info;

	member_hold(0);
	ksu_await("looked");
	info = take_any();
	ASSERT_EQ(info.si_signo, SIGUSR2);
	ASSERT_EQ(info.si_code, SI_TKILL);
	ASSERT_EQ(take_any().si_signo, 0);
	return NULL;
}

TEST_CARRY(thread_and_process_queues_stay_apart)
{
	pthread_t thread;
	pid_t tid;

	block_all();
	thread = ksu_thread(take_own_signal, NULL, &tid);
	ASSERT_OK(tgkill(getpid(), tid, SIGUSR2));
	ASSERT_OK(kill(getpid(), SIGUSR1));
	update_with(1);

	ASSERT_STREQ(status_field(gettid(), "SigPnd"), "0000000000000000");
	ASSERT_EQ(take_any().si_signo, SIGUSR1);
	ASSERT_EQ(take_any().si_signo, 0);
	ksu_post("looked");
	ksu_thread_join(thread);
}

TEST_CARRY(pending_signal_runs_its_handler)
{
	sigset_t none;

	signal(SIGUSR1, count);
	block_all();
	raise(SIGUSR1);
	ksu_update();

	ASSERT_EQ(handled, 0);
	sigemptyset(&none);
	ASSERT_OK(sigprocmask(SIG_SETMASK, &none, NULL));
	ASSERT_EQ(handled, 1);
}

/* Setting these actions again, or sending these signals again, would drop them. */
TEST_CARRY(ignored_and_stop_signals_stay_pending)
{
	signal(SIGUSR1, SIG_IGN);
	block_all();
	raise(SIGUSR1);
	raise(SIGTSTP);
	raise(SIGWINCH);
	ksu_update();
	ASSERT_EQ(take_any().si_signo, SIGUSR1);
	ASSERT_EQ(take_any().si_signo, SIGTSTP);
	ASSERT_EQ(take_any().si_signo, SIGWINCH);
}

TEST_CARRY(queue_outgrows_its_limit)
{
	block_all();
	ASSERT_OK(sigqueue(getpid(), SIGRTMIN, (union sigval){ .sival_int = 5 }));
	ASSERT_OK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){}));
	/* Over the limit, this one is pending without a siginfo. */
	ASSERT_OK(kill(getpid(), SIGRTMIN + 1));
	ksu_update();
	ASSERT_EQ(take_any().si_int, 5);
	ASSERT_EQ(take_any().si_signo, SIGRTMIN + 1);
	ASSERT_EQ(take_any().si_signo, 0);
}

static __thread char *handler_frame;

static void note_frame(int sig)
{
	handler_frame = __builtin_frame_address(0);
}

static stack_t set_alt_stack(void (*handler)(int), int flags)
{
	stack_t stack = { malloc(ALT_STACK_SIZE), flags, ALT_STACK_SIZE };
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_ONSTACK };

	ASSERT_OK(sigaltstack(&stack, NULL));
	ASSERT_OK(sigaction(SIGUSR1, &action, NULL));
	return stack;
}

static void *hold_alt_stack(void *member)
{
	stack_t set = set_alt_stack(note_frame, member ? STACK_AUTODISARM : 0), found;

	member_hold((long)member);
	ASSERT_OK(sigaltstack(NULL, &found));
	ASSERT_EQ(found.ss_sp, set.ss_sp);
	ASSERT_EQ(found.ss_size, set.ss_size);
	ASSERT_EQ(found.ss_flags, set.ss_flags);
	raise(SIGUSR1);
	ASSERT_LT((size_t)(handler_frame - (char *)set.ss_sp) / ALT_STACK_SIZE, 1);
	return NULL;
}

TEST_CARRY(alternate_stacks)
{
	pthread_t plain = ksu_thread(hold_alt_stack, (void *)0, NULL);
	pthread_t disarming = ksu_thread(hold_alt_stack, (void *)1, NULL);
	stack_t none;

	update_with(2);
	ASSERT_OK(sigaltstack(NULL, &none));
	ASSERT_EQ(none.ss_flags, SS_DISABLE);
	ksu_thread_join(plain);
	ksu_thread_join(disarming);
}

static void update_in_handler(int sig)
{
	stack_t stack;

	ksu_update();
	ASSERT_OK(sigaltstack(NULL, &stack));
	ASSERT_EQ(stack.ss_flags, SS_ONSTACK);
	handled++;
}

TEST_CARRY(update_inside_a_handler)
{
	set_alt_stack(update_in_handler, 0);
	raise(SIGUSR1);
	ASSERT_EQ(handled, 1);
	ASSERT_STREQ(status_field(gettid(), "SigBlk"), "0000000000000000");
}
