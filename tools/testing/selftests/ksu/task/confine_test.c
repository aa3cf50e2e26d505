// SPDX-License-Identifier: GPL-2.0
/* Nothing comes back less confined: credentials, seccomp and limits. */
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/securebits.h>
#include <stddef.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include "task.h"

#define NOBODY		65534
#define NR_GROUPS	500
#define CAP(cap)	(1U << (cap))

static char *confinement(void)
{
	static const char * const keys[] = {
		"Uid", "Gid", "Groups", "CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb",
		"NoNewPrivs", "Seccomp", "Seccomp_filters",
	};
	char *text = ksu_format("securebits %#x, dumpable %d", prctl(PR_GET_SECUREBITS),
				prctl(PR_GET_DUMPABLE));

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		text = ksu_format("%s, %s %s", text, keys[i], status_field(gettid(), keys[i]));
	return text;
}

static void update_confined(void)
{
	char *before = confinement();

	ksu_update();
	ASSERT_STREQ(confinement(), before);
}

TEST_CARRY(ids_and_groups)
{
	gid_t groups[NR_GROUPS];

	for (int i = 0; i < NR_GROUPS; i++)
		groups[i] = 5000 + 3 * i;
	ASSERT_OK(setgroups(NR_GROUPS, groups));
	ASSERT_OK(setresgid(201, 202, 203));
	setfsgid(201);
	ASSERT_OK(setresuid(101, 102, 103));
	setfsuid(103);
	update_confined();
	ASSERT_ERRNO(setuid(0), EPERM);
}

TEST_CARRY(capabilities)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[2] = {
		{
			.effective = CAP(CAP_KILL),
			.permitted = CAP(CAP_KILL) | CAP(CAP_NET_RAW) | CAP(CAP_CHOWN),
			.inheritable = CAP(CAP_NET_RAW) | CAP(CAP_SYS_NICE),
		},
		{ .permitted = CAP(CAP_SYSLOG - 32) },
	};

	ASSERT_OK(prctl(PR_CAPBSET_DROP, CAP_SYS_MODULE));
	ASSERT_OK(prctl(PR_CAPBSET_DROP, CAP_BPF));
	ASSERT_OK(prctl(PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED | SECBIT_KEEP_CAPS));
	ASSERT_OK(syscall(SYS_capset, &header, data));
	ASSERT_OK(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_NET_RAW, 0, 0));
	update_confined();
	ASSERT_ERRNO(chroot("/"), EPERM);
}

static void *hold_own_uid(void *unused)
{
	/* The C library would change every thread. */
	ASSERT_OK(syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY));
	ASSERT_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	member_hold(0);
	ASSERT_EQ(geteuid(), NOBODY);
	ASSERT_EQ(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0), 1);
	return NULL;
}

TEST_CARRY(threads_differ)
{
	pthread_t thread = ksu_thread(hold_own_uid, NULL, NULL);

	update_with(1);
	ASSERT_EQ(geteuid(), 0);
	ASSERT_EQ(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0), 0);
	ksu_thread_join(thread);
}

TEST_CARRY(root_child_of_a_confined_parent)
{
	pid_t child = CHILD(char *before = confinement();

			    member_hold(0);
			    ASSERT_STREQ(confinement(), before));

	ASSERT_OK(prctl(PR_CAPBSET_DROP, CAP_SYS_ADMIN));
	ASSERT_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	ASSERT_OK(setuid(NOBODY));
	update_with(1);
	ksu_join(child);
}

TEST_CARRY(root_stays_undumpable)
{
	ASSERT_OK(prctl(PR_SET_DUMPABLE, 0));
	update_confined();
}

TEST_CARRY(plain_user_stays_dumpable)
{
	ASSERT_OK(setuid(NOBODY));
	ASSERT_OK(prctl(PR_SET_DUMPABLE, 1));
	update_confined();
}

/* The same permission as for PTRACE_ATTACH. */
static bool may_trace(pid_t pid)
{
	static char byte;
	struct iovec vec = { &byte, 1 };

	return process_vm_readv(pid, &vec, 1, &vec, 1, 0) == 1;
}

static pid_t traceable_by(unsigned long tracer, int member)
{
	return CHILD(ASSERT_OK(prctl(PR_SET_PTRACER, tracer)); member_hold(member); ksu_idle());
}

/* The scope lets a process trace only its descendants, and its siblings are none. */
TEST_CARRY(chosen_tracer_stays_allowed)
{
	pid_t *chooser = ASSERT_OK(mmap(NULL, sizeof(*chooser), PROT_READ | PROT_WRITE,
					MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	pid_t tracer, anybodys, nobodys;

	ksu_at_boot("w /proc/sys/kernel/yama/ptrace_scope - - - - 1");
	ASSERT_OK(setgid(4327));
	ASSERT_OK(setuid(4327));
	ASSERT_OK(prctl(PR_SET_DUMPABLE, 1));
	tracer = CHILD(member_hold(0); ASSERT_TRUE(may_trace(*chooser)));
	anybodys = traceable_by(PR_SET_PTRACER_ANY, 1);
	nobodys = traceable_by(0, 2);
	*chooser = traceable_by(tracer, 3);
	update_with(4);

	ksu_join(tracer);
	ksu_join(CHILD(ASSERT_TRUE(may_trace(anybodys));
		       ASSERT_FALSE(may_trace(nobodys));
		       ASSERT_FALSE(may_trace(*chooser))));
}

TEST_CARRY(keeps_a_file_that_it_could_not_open)
{
	int fd = ASSERT_OK(open("secret", O_RDWR | O_CREAT, 0600));

	ASSERT_OK(setuid(NOBODY));
	update_confined();
	ASSERT_EQ(write(fd, "x", 1), 1);
	ASSERT_ERRNO(open("secret", O_RDONLY), EACCES);
}

/* Adds a filter that answers @action to the system call @nr. */
static long add_filter(int nr, uint32_t action, unsigned int flags)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, nr, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { ARRAY_SIZE(code), code };

	return ASSERT_OK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program));
}

static long deny(int nr, int error, unsigned int flags)
{
	return add_filter(nr, SECCOMP_RET_ERRNO | error, flags);
}

TEST_CARRY(filters_keep_their_order)
{
	ASSERT_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	ASSERT_OK(setuid(NOBODY));
	deny(SYS_getpgid, EDOM, 0);
	deny(SYS_getsid, EXDEV, 0);
	deny(SYS_getsid, ENOTTY, SECCOMP_FILTER_FLAG_LOG);
	update_confined();
	update_confined();

	ASSERT_ERRNO(getpgid(0), EDOM);
	ASSERT_ERRNO(getsid(0), ENOTTY);
	ksu_join(CHILD(ASSERT_ERRNO(getpgid(0), EDOM)));
}

/* Root may install a filter without no_new_privs, and give up root afterwards. */
TEST_CARRY(filter_without_no_new_privs)
{
	deny(SYS_getpgid, EDOM, 0);
	ASSERT_OK(setuid(NOBODY));
	update_confined();
	ASSERT_ERRNO(getpgid(0), EDOM);
}

TEST_CARRY(filter_of_the_parent_only)
{
	pid_t child = CHILD(member_hold(0); ASSERT_OK(getpgid(0)));

	deny(SYS_getpgid, EDOM, 0);
	update_with(1);
	ksu_join(child);
}

TEST_CARRY(filter_still_kills)
{
	pid_t child = CHILD(ASSERT_OK(prctl(PR_SET_DUMPABLE, 0));
			    add_filter(SYS_getpgid, SECCOMP_RET_KILL_PROCESS, 0);
			    member_hold(0);
			    getpgid(0));
	int status;

	update_with(1);
	ASSERT_EQ(waitpid(child, &status, 0), child);
	ASSERT_EQ(status, W_EXITCODE(0, SIGSYS));
}

static void *await_synced_filter(void *unused)
{
	member_hold(0);
	ksu_await("synced");
	ASSERT_ERRNO(getsid(0), EXDEV);
	return NULL;
}

/* TSYNC compares filters by identity: equal copies would not do. */
TEST_CARRY(threads_share_their_filter)
{
	pthread_t thread;

	deny(SYS_getpgid, EDOM, 0);
	thread = ksu_thread(await_synced_filter, NULL, NULL);
	deny(SYS_getpgrp, EDOM, 0);
	update_with(1);
	ASSERT_EQ(deny(SYS_getsid, EXDEV, SECCOMP_FILTER_FLAG_TSYNC), 0);
	ksu_post("synced");
	ksu_thread_join(thread);
}

static void *hold_own_filter(void *unused)
{
	deny(SYS_getpgid, EDOM, 0);
	member_hold(0);
	ksu_idle();
}

TEST_CARRY(equal_filters_stay_apart)
{
	pid_t tid;

	ksu_thread(hold_own_filter, NULL, &tid);
	deny(SYS_getpgid, EDOM, 0);
	update_with(1);
	ASSERT_EQ(deny(SYS_getsid, EXDEV, SECCOMP_FILTER_FLAG_TSYNC), tid);
}

static void read_strictly(int fd)
{
	char byte;

	ASSERT_OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
	if (read(fd, &byte, 1) == 1)
		getppid();
	syscall(SYS_exit, 1);
}

TEST_CARRY(strict_mode)
{
	int fds[2], status;
	pid_t child;

	ASSERT_OK(pipe(fds));
	child = CHILD(read_strictly(fds[0]));
	ksu_wait_blocked(child, SYS_read);
	ksu_update();

	ASSERT_STREQ(status_field(child, "Seccomp"), "1");
	ASSERT_EQ(write(fds[1], "x", 1), 1);
	ASSERT_EQ(waitpid(child, &status, 0), child);
	ASSERT_EQ(status, W_EXITCODE(0, SIGKILL));
}

/* The listener is in the hands of a process that is not kept. */
TEST(notifying_filter_is_refused)
{
	int listener = add_filter(SYS_getpgid, SECCOMP_RET_USER_NOTIF,
				  SECCOMP_FILTER_FLAG_NEW_LISTENER);
	pid_t child = CHILD(close(listener); ksu_post("closed"); ksu_idle());

	ksu_await("closed");
	ksu_assert_refused(child, KSU_BLOCKER_TASK, 0, "seccomp");
}

TEST_CARRY(every_limit)
{
	char *limits;

	for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
		struct rlimit limit;

		ASSERT_OK(getrlimit(resource, &limit));
		if (limit.rlim_max == RLIM_INFINITY)
			limit.rlim_max = (1ULL << 33) + resource;
		else if (limit.rlim_max)
			limit.rlim_max--;
		limit.rlim_cur = limit.rlim_max - limit.rlim_max / 4;
		ASSERT_OK(setrlimit(resource, &limit));
	}
	limits = ksu_read_file("/proc/self/limits");
	ksu_update();
	ASSERT_STREQ(ksu_read_file("/proc/self/limits"), limits);
}

static void set_limit(int resource, rlim_t value)
{
	ASSERT_OK(setrlimit(resource, &(struct rlimit){ value, value }));
}

/* A limit that was lowered below what the process has binds only what is new. */
TEST_CARRY(already_over_its_limits)
{
	const size_t size = 64 << 20;
	int fd = ASSERT_OK(dup2(STDIN_FILENO, 900));
	char *area = ASSERT_OK(mmap(NULL, size, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	pid_t child;

	ASSERT_OK(setuid(4321));
	child = CHILD(member_hold(0));
	set_limit(RLIMIT_NOFILE, 16);
	set_limit(RLIMIT_NPROC, 2);
	set_limit(RLIMIT_AS, size / 2);
	area[size - 1] = 1;
	WAIT_FOR(ksu_posted("member0"));
	ksu_update();

	ASSERT_OK(fcntl(fd, F_GETFD));
	ASSERT_EQ(area[size - 1], 1);
	ASSERT_ERRNO(dup2(fd, fd + 1), EBADF);
	ASSERT_ERRNO(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), ENOMEM);
	/* Both processes count against their user again, so a third is too many. */
	ASSERT_ERRNO(fork(), EAGAIN);
	ksu_post("updated");
	ksu_join(child);
}
